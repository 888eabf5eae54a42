"""Which rules each kernel class of the known revisions has."""

from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.rules.support.checks import AnyQuestion, Check, Checks, Rules
from ck_explorer.rules.support.families import (
    backward_data,
    backward_weight,
    forward,
    gemm,
    ungrouped,
)

MODELLED: dict[str, Rules] = {
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle": forward.xdl,
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3": forward.xdl_v3,
    "DeviceGroupedConvFwdMultipleD_Xdl_CShuffle_Large_Tensor": forward.xdl_large,
    "DeviceGroupedConvFwdMultipleD_Wmma_CShuffle": forward.wmma,
    "DeviceGroupedConvFwdMultipleABD_Wmma_CShuffle_V3": forward.wmma_v3,
    "DeviceGroupedConvFwdMultipleD_Wmma_CShuffle_V3_Large_Tensor": forward.wmma_large,
    "DeviceGroupedConvFwdDlMultipleD_NHWC_KYXC_NHWK": forward.dl,
    "DeviceGroupedConvBwdDataMultipleD_Xdl_CShuffle_v1": backward_data.xdl,
    "DeviceGroupedConvBwdDataMultipleD_Wmma_CShuffle": backward_data.wmma,
    "DeviceGroupedConvBwdDataMultipleD_Wmma_CShuffleV3": backward_data.wmma_v3,
    "DeviceGroupedConvBwdWeight_Xdl_CShuffle": backward_weight.xdl,
    "DeviceGroupedConvBwdWeight_Xdl_CShuffleV3": backward_weight.xdl_v3,
    "DeviceGroupedConvBwdWeightTwoStage_Xdl_CShuffle": backward_weight.two_stage_xdl,
    "DeviceGroupedConvBwdWeight_Wmma_CShuffle": backward_weight.wmma,
    "DeviceGroupedConvBwdWeight_Wmma_CShuffleV3": backward_weight.wmma_v3,
    "DeviceGroupedConvBwdWeightTwoStage_Wmma_CShuffleV3": backward_weight.two_stage_wmma,
    "DeviceGroupedConvBwdWeight_Dl": backward_weight.dl,
    "DeviceConv2dFwdXdl_Input_N_Hi_Wi_C_Weight_K_Y_X_C_Output_N_Ho_Wo_K": ungrouped.forward_xdl,
    "DeviceConv2dFwdXdl_C_Shuffle_Input_N_Hi_Wi_C_Weight_K_Y_X_C_Output_N_Ho_Wo_K": (
        ungrouped.forward_xdl
    ),
    "DeviceConv2dBwdDataXdl_Input_N_Hi_Wi_C_Weight_K_Y_X_C_Output_N_Ho_Wo_K": (
        ungrouped.backward_data_xdl
    ),
    "DeviceConvNdBwdDataNwcKxcNwk_Xdl": ungrouped.backward_data_xdl,
    "DeviceConvNdBwdDataNwcKxcNwk_Dl": ungrouped.backward_data_dl,
    "DeviceGemmXdl": gemm.xdl,
    "DeviceGemm_Xdl_CShuffle": gemm.xdl_cshuffle,
    "DeviceGemm_Xdl_CShuffleV2": gemm.xdl_cshuffle_v2,
    "DeviceGemm_Xdl_CShuffle_LdsDirectLoad": gemm.direct_load,
    "DeviceGemmWmma_CShuffle": gemm.wmma,
    "DeviceGemmDl": gemm.dl,
    "DeviceGemmDpp": gemm.dpp,
    "DeviceGemmXdlSplitKCShuffle": gemm.split_k,
    "DeviceGemmXdlSplitKCShuffle_LdsDirectLoad": gemm.split_k_direct_load,
    "DeviceGemmXdlStreamK": gemm.stream_k,
    "DeviceGemm_Xdl_CShuffleV3": gemm.xdl_v3,
    "DeviceGemm_Xdl_CShuffleV3R1": gemm.xdl_v3_reduce,
    "DeviceGemm_Xdl_CShuffle_Streamk_V3": gemm.stream_k_v3,
    "DeviceGemm_Wmma_CShuffleV3": gemm.wmma_v3,
    "DeviceGemm_Wmma_CShuffleV3R1": gemm.wmma_v3_reduce,
}

# The explicit backward-weight class, by the GEMM that it wraps.
EXPLICIT = "DeviceGroupedConvBwdWeight_Explicit"
WRAPPED: dict[str, Rules] = {
    "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3": backward_weight.explicit_xdl,
    "DeviceBatchedGemmMultiD_Wmma_CShuffleV3": backward_weight.explicit_wmma,
}


def no_rules(name: str) -> Rules:
    """Make the rules of a class that has none: every verdict is unknown."""

    def rules(_: AnyQuestion) -> Checks:
        yield Check("not_modelled", True, "the checks of {} are not modelled", (name,))

    return rules


def rules_for(kernel: KernelClass, wrapped: KernelClass | None = None) -> Rules | None:
    """Look up the rules by the class's name. They hold only for a known revision's source."""
    if wrapped:
        return WRAPPED.get(wrapped.name) if kernel.name == EXPLICIT else None
    # The universal GEMM with a scaled B is another class of the same name.
    return None if "BScaleDataType" in kernel.names else MODELLED.get(kernel.name)

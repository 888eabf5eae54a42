"""Parameter roles: one name for what CK's classes call `MPerXDL`, `MPerXdl` or `MPerWmma`.

A role has the name of its column in `Catalog.instances`, if it has one. It ends in its GEMM
operand (`vector_a`) or axis (`tile_m`). Names, descriptions, support and lint all use these.
"""

import re
from functools import cache
from typing import NamedTuple

from ck_explorer.model.enums import Direction
from ck_explorer.reflect.families import family_of

_OP = "Elementwise(?:Op|Operation)"


class Operand(NamedTuple):
    """The roles of A, which spans M, or of B, which spans N: `A.vector` is `vector_a`."""

    name: str
    axis: str
    k1: str
    per_thread: str
    tile: str
    warp: str
    repeat: str
    shuffle: str
    threads: str
    cluster: str
    cluster_order: str
    access_order: str
    contiguous_order: str
    slice: str
    vector: str
    vector_dim: str
    lds_vector: str
    lds_padding: str
    lds_type: str
    compute: str
    layout: str
    #: The layout, in the WMMA GEMMs that let a K-major operand bypass LDS.
    bypass_layout: str

    @property
    def other(self) -> "Operand":
        return B if self is A else A


def _operand(name: str, axis: str) -> Operand:
    """Name an operand's roles. Those up to `cluster` end in its axis, and the rest in its name."""
    first, cluster = Operand._fields.index("tile"), Operand._fields.index("cluster")
    along = (f"{part}_{axis}" for part in Operand._fields[first:cluster])
    own = (f"{part}_{name}" for part in Operand._fields[cluster:])
    return Operand(name.upper(), axis.upper(), f"{name}k1", f"{axis}_per_thread", *along, *own)


A, B = OPERANDS = _operand("a", "m"), _operand("b", "n")
#: The roles that LDS and lint read. Instances that agree in these build the same kernel.
GRIDWISE_ROLES = frozenset(A[2:] + B[2:]) | {
    *("block_size", "tile_k", "tile_k0", "cluster_c", "vector_c", "accumulator_type"),
    *("block_scheduler", "block_version", "gridwise_version", "prefetch"),
    *("direct_load", "groups_merged", "k_per_thread", "access_order_c", "vector_dim_c"),
    *("atomic_type", "atomic_op"),
}


def _tensor(role: str, names: str) -> dict[str, str]:
    """Write the patterns of one tensor's parameters, which begin with one of `names`."""
    return {
        f"{role}_layout": f"(?:{names})[Ll]ayout",
        f"{role}_type": f"(?:{names})DataType",
        f"{role}_op": f"(?:{names}){_OP}",
    }


def _transfer(side: Operand) -> dict[str, str]:
    """Write the patterns of the parameters that copy A or B to LDS."""
    start = f"{side.name}0?BlockTransfer"
    return {
        side.k1: f"{side.name}0?K1|ABK1|K1",
        side.cluster: rf"{start}ThreadClusterLengths\w*",
        side.cluster_order: f"{start}ThreadClusterArrangeOrder",
        side.access_order: f"{start}SrcAccessOrder",
        side.vector_dim: f"{start}SrcVectorDim",
        side.vector: rf"{start}(?:Src)?ScalarPerVector|{start}SrcVectorTensorLengths\w*",
        side.lds_vector: rf"{start}DstScalarPerVector\w*|{start}DstVectorTensorLengths\w*",
        side.lds_padding: f"{side.name}0?BlockLds(?:Add)?Extra[MNL]",
        side.contiguous_order: f"{start}SrcVectorTensorContiguousDimOrder",
        side.slice: rf"{start}ThreadSliceLengths\w*",
        side.per_thread: rf"{side.axis}1PerThread\w*",
        side.threads: rf"M1+N1+ThreadCluster{side.axis}\w*",
    }


_OUTPUT = "C(?:DE1?)?(?:Shuffle)?BlockTransfer"
_INSTRUCTION = "(?:X[Dd][Ll]|Wmma|WMMA|Dpp)"
_COMMON = {
    "spatial_dim": "NDimSpatial",
    "specialization": r"Conv\w*Specialization",
    "gemm_padding": "GemmSpec",
    "accumulator_type": "(?:Gemm)?Acc0?DataType",
    "compute_a": "AComputeDataType|AComputeType|ComputeTypeA|ComputeDataType|ComputeType",
    "compute_b": "BComputeDataType|BComputeType|ComputeTypeB|ComputeDataType|ComputeType",
    "d_types": "D0?sDataType",
    "d_layouts": "D0?sLayout",
    "block_size": "BlockSize",
    "tile_m": "(?:Gemm0?)?MPerBlock",
    "tile_n": "(?:Gemm0?)?NPerBlock|LPerBlock",
    "tile_k": "(?:Gemm0?)?KPerBlock",
    "tile_k0": "K0PerBlock",
    "warp_m": f"(?:Gemm0)?MPer{_INSTRUCTION}",
    "warp_n": f"(?:Gemm0)?NPer{_INSTRUCTION}|LPerWmma",
    "repeat_m": f"(?:Gemm0)?M{_INSTRUCTION}PerWave|MRepeat",
    "repeat_n": f"(?:Gemm0)?N{_INSTRUCTION}PerWave|LRepeat|NRepeat",
    **_transfer(A),
    **_transfer(B),
    "shuffle_m": r"C1?ShuffleM\w*PerShuffle",
    "shuffle_n": r"C1?Shuffle(?:Gemm0)?N\w*PerShuffle",
    "cluster_c": rf"{_OUTPUT}ClusterLengths\w*",
    "vector_c": rf"{_OUTPUT}ScalarPerVector\w*|CThreadTransferDstScalarPerVector",
    "access_order_c": "CThreadTransferSrcDstAccessOrder",
    "vector_dim_c": "CThreadTransferSrcDstVectorDim",
    "k_per_thread": "KPerThread",
    "block_scheduler": "BlkGemmPipeSched",
    "block_version": "BlkGemmPipelineVer",
    "loop_scheduler": "LoopSched",
    "gridwise_version": "PipelineVer",
    "prefetch": "NumGemm0?KPrefetchStage|NumPrefetch",
    "direct_load": "DirectLoad",
    "groups_merged": "NumGroupsToMerge",
    "transpose_src": "(?:Max)?TransposeTransfer(?:Src|In)ScalarPerVector",
    "transpose_dst": "(?:Max)?TransposeTransfer(?:Dst|Out)ScalarPerVector",
    "pad_m": "DoPadGemmM",
    "pad_n": "DoPadGemmN",
    "gemm": r"DeviceGemm\w*Op",
}
_A_NAMES, _B_NAMES, _C_NAMES = "A|As|A0", "B|Bs|B0", "C|E|E1|H|CDE|CDE1|C1DE"
# In backward data the GEMM's A is the output gradient, and its result is the input gradient.
_BACKWARD_DATA = _tensor("input", f"In|{_C_NAMES}") | _tensor("output", f"Out|{_A_NAMES}")
_FORWARD = _tensor("input", f"In|{_A_NAMES}") | _tensor("output", f"Out|{_C_NAMES}")
_OTHER = {
    "input_type": "(?:In|Input|X|DOut|DY)DataType(?:Tuple)?",
    "output_type": "(?:Out|Output|Y|DIn|Dx|DX|DGamma)DataType(?:Tuple)?",
    "input_layout": "ImageLayout",
    "output_op": r"(?:Y|Dy|Acc|)ElementwiseOp(?:eration)?",
    "spatial_dim": "NDimSpatial",
    "block_size": "BlockSize",
}

#: The classes that add up the parts of a split K with atomics, and the role of the type they add.
_ATOMIC = {
    "BwdWeight(MultipleD|TwoStage)_(Xdl|Wmma_CShuffleV3)": "accumulator_type",
    "BwdWeight_(Xdl|Wmma_CShuffleV3)": "weight_type",
    "BwdDataMultipleD_(Xdl|Wmma_CShuffleV3)": "input_type",
    r"Gemm(MultiD)?_(Xdl|Wmma)_CShuffle_?(Streamk_)?V3(_BPreshuffle|_BScale)?$": "output_type",
    "GemmMultipleABD_Xdl_CShuffle$|GemmXdlSplitKCShuffle$|Fixed_NK$": "output_type",
}


@cache
def roles_of(template: str, names: tuple[str, ...]) -> dict[str, str]:
    """Map each role that the class has to the first parameter whose name fits it."""
    family = family_of(template)
    patterns = _OTHER
    if family.operation in ("conv", "gemm"):
        tensors = _BACKWARD_DATA if family.direction is Direction.BACKWARD_DATA else _FORWARD
        patterns = _COMMON | tensors | _tensor("weight", f"Wei|{_B_NAMES}")
    lines = "\n".join(names)
    found = {role: re.search(f"^(?:{text})$", lines, re.M) for role, text in patterns.items()}
    roles = {role: match[0] for role, match in found.items() if match}
    # A block-GEMM pipeline takes the whole K tile, even where its class calls that K0PerBlock.
    if "tile_k0" in roles and "block_version" in roles:
        roles["tile_k"] = roles.pop("tile_k0")
    if re.search("Gemm(MultipleD_)?Wmma_CShuffle$", template):
        layouts = {A.bypass_layout: "input_layout", B.bypass_layout: "weight_layout"}
        roles |= {role: roles[same] for role, same in layouts.items() if same in roles}
    added = next((role for kind, role in _ATOMIC.items() if re.search(kind, template)), None)
    if added in roles:
        roles["atomic_type"] = roles[added]
        # Backward data splits K only where no operation is fused into the result.
        if added == "input_type" and "input_op" in roles:
            roles["atomic_op"] = roles["input_op"]
    return roles

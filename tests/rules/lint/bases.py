"""Library instances that the tests break, and the way a fix is applied."""

import pytest

import ck_explorer as ckx
from ck_explorer.rules.lint.rules import NOT_CHECKED, RULES

FORWARD = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
_USUAL = {"data_type": "fp16", "weight_type": "fp16", "fused_op": "PassThrough", "block_size": 256}
_SQUARE = {**_USUAL, "tile_m": 128, "tile_n": 128}
_XDL = {**_SQUARE, "warp_m": 32, "repeat_m": 2, "ak1": 8, "bk1": 8, "vector_a": 8}
_CONV = {**_XDL, "input_layout": "NHWGC", "specialization": "Default"}
_BASES = {
    "conv": {**_CONV, "template": FORWARD, "tile_k": 32},
    "conv_v3": {**_CONV, "template": f"{FORWARD}_V3", "pipeline_version": "v3", "tile_k": 64},
    "gemm": {
        **_XDL,
        "template": "DeviceGemm_Xdl_CShuffleV3",
        "pipeline_version": "v3",
        "input_layout": "RowMajor",
        "weight_layout": "ColumnMajor",
        "tile_k": 64,
    },
    "direct": {**_USUAL, "template": f"{FORWARD}_V3", "input_layout": "NHWGC"},
    "plain_gemm": {**_XDL, "template": "DeviceGemmXdl", "weight_layout": "ColumnMajor"},
    "dl": {**_SQUARE, "template": "DeviceGemmDl", "tile_k": 32},
    "wmma": {**_SQUARE, "template": "DeviceGemm_Wmma_CShuffleV3", "pipeline_version": "v3"},
    "older_wmma": {**_SQUARE, "template": "DeviceGemmWmma_CShuffle"},
    "tf32": {"template": FORWARD, "compute_type": "tf32", "tile_k": 16, "warp_m": 16},
    "fp8": {"template": "DeviceGemm_Xdl_CShuffleV3", "data_type": "fp8", "weight_type": "fp8"},
    "explicit": {"template": "DeviceGroupedConvBwdWeight_Explicit", "instruction": "xdl"},
}


def base(catalog, name):
    found = catalog.filter(**_BASES[name])
    if not len(found):
        pytest.fail(f"{catalog.name} has no instance like {_BASES[name]}")
    fitting = (one for one in found if one.params.get("DirectLoad", False) == (name == "direct"))
    return min(fitting, key=lambda one: one.id)


def fixed(instance, fix):
    """As a user pastes it."""
    return eval(f"instance.replace({fix})", {"instance": instance})


def faults(what, gpu, **keywords):
    """Lint's findings on whether it compiles and runs, without the advice on its speed."""
    found = ckx.lint(what, gpu, **keywords)
    return found[found["rule"].isin([NOT_CHECKED, *(rule.name for rule in RULES)])].reset_index()

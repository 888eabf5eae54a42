"""Kernel families. A new one is a row of `FAMILIES`; its traits are found by parameter name."""

import re
from dataclasses import dataclass
from functools import cache

from ck_explorer.model.enums import Direction

#: Where a checkout's includes are looked for.
INCLUDE_FOLDERS = ("include", "library/include")
#: The header of a kernel class counts on these having been included.
FIRST_HEADERS = (
    "include/ck/ck.hpp",
    "include/ck/tensor_operation/gpu/device/tensor_layout.hpp",
    "include/ck/tensor_operation/gpu/element/element_wise_operation.hpp",
)


@dataclass(frozen=True)
class Family:
    """The classes that compute one operation in one way."""

    #: Searched for in the class's name, after `Device`. The first row that fits counts.
    pattern: str
    name: str
    operation: str
    direction: Direction | None = None
    #: For a class with no layout parameters: its input, weight and output layouts in 2-D.
    layouts: tuple[str, str, str] | None = None


_PLAIN = ("NHWC", "KYXC", "NHWK")
_GROUPS_FIRST = ("GNHWC", "GKYXC", "GNHWK")

FAMILIES = (
    Family("GroupedConvFwd|GroupedConvolutionForward", "grouped_conv", "conv", Direction.FORWARD),
    Family("GroupedConv.*(Bwd|Backward)Data", "grouped_conv", "conv", Direction.BACKWARD_DATA),
    Family("BwdWeightGnwc", "grouped_conv", "conv", Direction.BACKWARD_WEIGHT, _GROUPS_FIRST),
    Family("GroupedConv.*(Bwd|Backward)Weight", "grouped_conv", "conv", Direction.BACKWARD_WEIGHT),
    Family("^Conv.dFwd", "conv", "conv", Direction.FORWARD, _PLAIN),
    Family("^Conv.dBwdData", "conv", "conv", Direction.BACKWARD_DATA, _PLAIN),
    Family("^Conv.dBwdWeight", "conv", "conv", Direction.BACKWARD_WEIGHT, _PLAIN),
    Family("Mo[eE]Gemm", "moe", "gemm"),
    Family("Flatmm", "gemm_preshuffle", "gemm"),
    Family("^StreamKKernel", "gemm_streamk", "gemm"),
    Family("Contraction", "contraction", "gemm"),
    Family("SoftmaxGemm", "gemm_softmax_gemm", "gemm"),
    Family("Gemm.*Gemm", "gemm_gemm", "gemm"),
    Family("GroupedGemm", "grouped_gemm", "gemm"),
    Family("Gemm.*Reduce", "gemm_reduce", "gemm"),
    Family("BatchedGemm", "batched_gemm", "gemm"),
    Family("Gemm.*Layernorm", "gemm_layernorm", "gemm"),
    Family("Gemm.*(Scale|MX)", "gemm_scaled", "gemm"),
    Family("Gemm.*Preshuffle", "gemm_preshuffle", "gemm"),
    Family("GemmMulti", "gemm_multi_d", "gemm"),
    Family("Gemm.*Stream[kK]", "gemm_streamk", "gemm"),
    Family("Gemm.*SplitK", "gemm_splitk", "gemm"),
    Family("Gemm.*(V3R1|UniversalReduce)", "gemm_universal_reduce", "gemm"),
    Family("Gemm.*(V3|Universal)", "gemm_universal", "gemm"),
    Family("Gemm", "gemm", "gemm"),
    Family("Reduce", "reduce", "reduce"),
    Family("BatchNorm", "batchnorm", "normalization"),
    Family("Normalization", "normalization", "normalization"),
    Family("Softmax", "softmax", "softmax"),
    Family("Pool", "pool", "pool"),
    Family("ImageToColumn|ColumnToImage", "image_to_column", "rearrange"),
    Family("Elementwise|Permute|Transpose", "elementwise", "elementwise"),
    Family("", "other", "other"),
)


@cache
def family_of(template: str) -> Family:
    """Find the family of a class by its name."""
    name = template.removeprefix("Device")
    return next(family for family in FAMILIES if re.search(family.pattern, name))


def are_kin(template: str, other: str) -> bool:
    """Tell whether two classes have the same family, direction and kind of instruction."""
    ours, theirs = ((family_of(one), instruction_of(one)) for one in (template, other))
    return ours == theirs


def instruction_of(template: str) -> str | None:
    """Name the kind of instruction that a class multiplies with: xdl, wmma, dpp or dl."""
    if family_of(template).name == "moe":  # These classes are XDL ones, and do not say so.
        return "xdl"
    found = re.search(r"Xdl|Wmma|Dpp|Dl(?![a-z])", template)
    return found[0].lower() if found else None

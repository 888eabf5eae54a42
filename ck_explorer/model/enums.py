"""The vocabulary of CK's reflection.

A member's value is the spelling in CK's logs and in our frames. Its name is the one that CK's own
descriptions print.
"""

from enum import StrEnum
from typing import TypeVar

from ck_explorer.io.errors import unknown

_SYNONYMS = {
    **dict.fromkeys(("f16", "half", "half_t", "float16"), "fp16"),
    **dict.fromkeys(("bfp16", "bhalf", "bhalf_t", "bfloat16"), "bf16"),
    **dict.fromkeys(("f32", "float", "float32"), "fp32"),
    **dict.fromkeys(("f64", "double", "float64"), "fp64"),
    **dict.fromkeys(("int4", "i4", "int4_t"), "s4"),
    **dict.fromkeys(("int8", "i8", "int8_t"), "s8"),
    **dict.fromkeys(("int32", "i32", "int32_t"), "s32"),
    **dict.fromkeys(("f8", "f8_t"), "fp8"),
    **dict.fromkeys(("bfp8", "bf8_t"), "bf8"),
    "fwd": "forward",
    **dict.fromkeys(("bwd", "bwd_data"), "backward_data"),
    **dict.fromkeys(("wrw", "bwd_weight", "backward_weights"), "backward_weight"),
    "row": "rowmajor",
    "col": "columnmajor",
}


def fold(text: object) -> str:
    """Reduce a value to what all its spellings have in common.

    >>> fold("Half") == fold("f16") == fold("FP16")
    True
    """
    lowered = str(text).strip().lower().replace(" ", "_").replace("-", "_")
    return _SYNONYMS.get(lowered, lowered).replace("_", "")


class Spelling(StrEnum):
    """A word of CK's vocabulary."""


_Word = TypeVar("_Word", bound=Spelling)


def parse_member(enum: type[_Word], text: object, field: str) -> _Word:
    """Return the member that a user means, in any letter case or usual synonym."""
    for member in enum:
        if fold(text) in (fold(member.value), fold(member.name)):
            return member
    raise unknown(field, text, enum)


def source_member(enum: type[_Word], text: str) -> _Word:
    """Return the member that CK's source names. A newer CK's word is kept as it is spelled."""
    known = enum._value2member_map_.get(text)
    if isinstance(known, enum):
        return known
    word = str.__new__(enum, text)
    word._name_, word._value_ = text.upper(), text
    return word


class Direction(Spelling):
    """The pass of a convolution: forward, or the gradient of its data or its weights.

    Examples
    --------
    >>> Direction("backward_data").name
    'BACKWARD_DATA'
    """

    FORWARD = "forward"
    BACKWARD_DATA = "backward_data"
    BACKWARD_WEIGHT = "backward_weight"


class DataType(Spelling):
    """The element type of a tensor, or the type that a kernel multiplies in.

    Examples
    --------
    >>> DataType("s8").name
    'I8'
    """

    FP16 = "fp16"
    BF16 = "bf16"
    FP32 = "fp32"
    TF32 = "tf32"
    FP64 = "fp64"
    FP8 = "fp8"
    BF8 = "bf8"
    FP4 = "fp4"
    I4 = "s4"
    I8 = "s8"
    U8 = "u8"
    I32 = "s32"


class PipelineVersion(Spelling):
    """A block-GEMM or a gridwise pipeline version. `PipelineKind` says which.

    Examples
    --------
    >>> PipelineVersion("v3").name
    'V3'
    """

    V1 = "v1"
    V2 = "v2"
    V3 = "v3"
    V4 = "v4"
    V5 = "v5"
    WEIGHT_ONLY = "weight_only"


class PipelineScheduler(Spelling):
    """A block-GEMM or a loop scheduler. `PipelineKind` says which.

    Examples
    --------
    >>> PipelineScheduler("Intrawave").name
    'INTRAWAVE'
    """

    DEFAULT = "Default"
    INTRAWAVE = "Intrawave"
    INTERWAVE = "Interwave"


class PipelineKind(Spelling):
    """Which of CK's two sets of pipelines an instance uses. `v2` differs between them.

    Examples
    --------
    >>> PipelineKind("gridwise").name
    'GRIDWISE'
    """

    BLOCK_GEMM = "block_gemm"
    GRIDWISE = "gridwise"


class ConvFwdSpecialization(Spelling):
    """The filters, strides and paddings that a forward instance is compiled for.

    Examples
    --------
    >>> ConvFwdSpecialization("OddC").name
    'ODD_C'
    """

    DEFAULT = "Default"
    FILTER_1X1_PAD0 = "Filter1x1Pad0"
    FILTER_1X1_STRIDE1_PAD0 = "Filter1x1Stride1Pad0"
    FILTER_3x3 = "Filter3x3"
    ODD_C = "OddC"


class ConvBwdDataSpecialization(Spelling):
    """The filters, strides and paddings that a backward-data instance is compiled for.

    Examples
    --------
    >>> ConvBwdDataSpecialization("Default").name
    'DEFAULT'
    """

    DEFAULT = "Default"
    FILTER_1X1_STRIDE1_PAD0 = "Filter1x1Stride1Pad0"


class ConvBwdWeightSpecialization(Spelling):
    """The filters, strides and paddings that a backward-weight instance is compiled for.

    Examples
    --------
    >>> ConvBwdWeightSpecialization("Filter1x1Pad0").name
    'FILTER_1X1_PAD0'
    """

    DEFAULT = "Default"
    FILTER_1X1_PAD0 = "Filter1x1Pad0"
    FILTER_1X1_STRIDE1_PAD0 = "Filter1x1Stride1Pad0"
    ODD_C = "OddC"


ConvSpecialization = ConvFwdSpecialization | ConvBwdDataSpecialization | ConvBwdWeightSpecialization


class GemmPadding(Spelling):
    """The GEMM lengths that an instance pads to whole tiles: CK's `GemmSpecialization`.

    Examples
    --------
    >>> GemmPadding("MNPadding").name
    'MN_PADDING'
    """

    DEFAULT = "Default"
    M_PADDING = "MPadding"
    N_PADDING = "NPadding"
    K_PADDING = "KPadding"
    MN_PADDING = "MNPadding"
    MK_PADDING = "MKPadding"
    NK_PADDING = "NKPadding"
    MNK_PADDING = "MNKPadding"
    O_PADDING = "OPadding"
    MO_PADDING = "MOPadding"
    NO_PADDING = "NOPadding"
    KO_PADDING = "KOPadding"
    MNO_PADDING = "MNOPadding"
    MKO_PADDING = "MKOPadding"
    NKO_PADDING = "NKOPadding"
    MNKO_PADDING = "MNKOPadding"

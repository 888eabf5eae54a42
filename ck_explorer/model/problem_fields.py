"""Checking the fields of a problem, and giving each one spelling."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache
from typing import SupportsIndex

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.enums import DataType, Direction, fold, parse_member

# CK indexes lengths with 32 or 64 bits. Products of several such sizes still fit a float.
LARGEST_SIZE = 2**40

ELEMENT_BYTES: Mapping[str, float] = {
    "fp64": 8,
    **dict.fromkeys(("fp32", "tf32", "s32"), 4),
    **dict.fromkeys(("fp16", "bf16"), 2),
    **dict.fromkeys(("fp8", "bf8", "s8", "u8"), 1),
    **dict.fromkeys(("fp4", "s4"), 0.5),
}

_INPUT_LETTERS = {1: "W", 2: "HW", 3: "DHW"}
_FILTER_LETTERS = {1: "X", 2: "YX", 3: "ZYX"}
#: The star stands for the spatial dimensions.
_INPUT_LAYOUTS = ("N*GC", "NC*", "GN*C", "NGC*", "GNC*")
_TYPES = {member.value: member for member in DataType}
#: PyTorch's names go on with a suffix such as `fnuz`, which differs between GPUs.
_NARROW_TORCH_TYPES = {
    "float8_e4m3": DataType.FP8,
    "float8_e5m2": DataType.BF8,
    "float4_e2m1": DataType.FP4,
}
_DIRECTIONS = {member.value: member for member in Direction}


def whole(value: object, field: str, least: int = 1) -> int:
    if type(value) is int and least <= value <= LARGEST_SIZE:
        return value
    shown = None
    if isinstance(value, SupportsIndex) and not isinstance(value, bool):
        try:
            number = operator.index(value)
        except TypeError:
            pass  # An array has `__index__`, which works only if it holds one integer.
        else:
            if least <= number <= LARGEST_SIZE:
                return number
            if number.bit_length() > 256:
                shown = "huge"
    raise InputError(
        f"{field} is {shown or quoted(value)}; it must be a whole number from {least} to 2**40."
    )


def truth(value: object, field: str) -> bool:
    if value not in (True, False):
        raise unknown(field, value, (True, False))
    return bool(value)


def choice(value: object, field: str, valid: Sequence[str]) -> str:
    """Return the one of the `valid` lower-case words that `value` spells."""
    word = str(value).lower()
    if word not in valid:
        raise unknown(field, value, valid)
    return word


def listed(value: object) -> tuple[object, ...] | None:
    """Return the items of a tuple, list or array, and None for anything else."""
    if isinstance(value, tuple | list):
        return tuple(value)
    if isinstance(value, str | bytes | Mapping | Set) or getattr(value, "ndim", 1) == 0:
        return None
    return tuple(value) if isinstance(value, Iterable) else None


def per_axis(value: object, field: str, rank: int, least: int = 1) -> tuple[int, ...]:
    items = listed(value)
    if items is None:
        return (whole(value, field, least),) * rank
    if len(items) != rank:
        raise InputError(
            f"{field} has {len(items)} values, but the convolution is {rank}-D. "
            f"Give one number, or {rank}."
        )
    return tuple([whole(item, field, least) for item in items])


def element_type(value: object, field: str) -> DataType:
    if isinstance(value, str) and value in _TYPES:
        return _TYPES[value]
    name = str(value).removeprefix("torch.")
    for prefix, data_type in _NARROW_TORCH_TYPES.items():
        if name.startswith(prefix):
            return data_type
    return parse_member(DataType, name, field)


def direction(value: object) -> Direction:
    if isinstance(value, str) and value in _DIRECTIONS:
        return _DIRECTIONS[value]
    return parse_member(Direction, value, "direction")


def layout_rank(layout: object) -> int:
    text = str(layout).upper()
    if "DHW" in text:
        return 3
    return 2 if "HW" in text else 1


def input_layout(layout: object, rank: int) -> str:
    """Return CK's name of a layout. A 2-D name stands for its kind in any rank.

    >>> input_layout("nhwc", 3)
    'NDHWGC'
    """
    return _input_layout(str(layout), rank)


@lru_cache(maxsize=256)
def _input_layout(layout: str, rank: int) -> str:
    text = layout.strip().upper()
    pattern = re.sub("DHW|HW|W", "*", text)
    if pattern == "N*C":
        pattern = "N*GC"
    valid = [name.replace("*", _INPUT_LETTERS[rank]) for name in _INPUT_LAYOUTS]
    if pattern not in _INPUT_LAYOUTS or "*" in text or layout_rank(text) not in (2, rank):
        raise unknown(f"{rank}-D layout", layout, valid)
    return valid[_INPUT_LAYOUTS.index(pattern)]


def kernel_layout(layout: str) -> str:
    """Return the layout that CK's kernel sees: MIOpen transposes NCHW to NHWGC first."""
    return f"N{layout[2:]}GC" if layout.startswith("NC") else layout


def weight_layouts(layout: str, rank: int) -> list[str]:
    """List the weight layouts that CK pairs with a kernel's input layout, the usual one first."""
    channels_last = f"GK{_FILTER_LETTERS[rank]}C"
    channels_first = f"GKC{_FILTER_LETTERS[rank]}"
    if layout.startswith("GNC"):
        return [channels_first]
    if layout.startswith("NGC"):
        return [channels_last, channels_first]
    return [channels_last]


def gemm_layout(layout: object) -> str:
    """Return the initials of the layouts of A, B and C.

    >>> gemm_layout(("row", "ColumnMajor", "RowMajor")), gemm_layout("rr")
    ('RCR', 'RRR')
    """
    initials = {"rowmajor": "R", "columnmajor": "C", "r": "R", "c": "C"}
    parts = layout.strip() if isinstance(layout, str) else listed(layout) or ()
    text = "".join(initials.get(fold(part), "?") for part in parts)
    if "?" in text or len(text) not in (2, 3):
        raise InputError(
            f"layout is {quoted(layout)}; give R (row-major) or C (column-major) for each of "
            "A, B and C, as in 'RCR'."
        )
    return text.ljust(3, "R")

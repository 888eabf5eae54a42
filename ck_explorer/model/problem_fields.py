"""Checking the fields of a problem, and giving each one spelling."""

import operator
import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.enums import DataType, fold, parse_member

# CK indexes lengths with 32 or 64 bits. Products of several such sizes still fit a float.
LARGEST_SIZE = 2**40

ELEMENT_BYTES: Mapping[str, float] = {
    "fp64": 8,
    **dict.fromkeys(("fp32", "tf32", "s32"), 4),
    **dict.fromkeys(("fp16", "bf16"), 2),
    **dict.fromkeys(("fp8", "bf8", "s8", "u8"), 1),
    "fp4": 0.5,
}

_SPATIAL = {1: ("W", "X"), 2: ("HW", "YX"), 3: ("DHW", "ZYX")}
_INPUT_LAYOUTS = ("N*GC", "NC*", "GN*C", "NGC*", "GNC*")
_TYPES = {member.value: member for member in DataType}


def whole(value: Any, field: str, least: int = 1) -> int:
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or not least <= number <= LARGEST_SIZE:
        shown = "huge" if number is not None and number.bit_length() > 256 else quoted(value)
        raise InputError(f"{field} is {shown}; it must be a whole number from {least} to 2**40.")
    return number


def listed(value: Any) -> tuple[Any, ...] | None:
    """The items of a tuple, list or array. None for anything else."""
    plain = isinstance(value, str | bytes | Mapping | Set) or getattr(value, "ndim", 1) == 0
    return tuple(value) if isinstance(value, Iterable) and not plain else None


def per_axis(value: Any, field: str, rank: int, least: int = 1) -> tuple[int, ...]:
    items = listed(value)
    if items is None:
        return (whole(value, field, least),) * rank
    if len(items) != rank:
        raise InputError(
            f"{field} has {len(items)} values, but the convolution is {rank}-D. "
            f"Give one number, or {rank}."
        )
    return tuple(whole(item, field, least) for item in items)


def element_type(value: object, field: str) -> DataType:
    if isinstance(value, str) and value in _TYPES:
        return _TYPES[value]
    return parse_member(DataType, str(value).removeprefix("torch."), field)


def layout_rank(layout: object) -> int:
    text = str(layout).upper()
    return 3 if "DHW" in text else 2 if "HW" in text else 1


def input_layout(layout: object, rank: int) -> str:
    """CK's name of a layout. A 2-D name stands for its kind in any rank.

    >>> input_layout("nhwc", 3)
    'NDHWGC'
    """
    text = str(layout).strip().upper()
    pattern = re.sub("DHW|HW|W", "*", text)
    pattern = "N*GC" if pattern == "N*C" else pattern
    valid = [name.replace("*", _SPATIAL[rank][0]) for name in _INPUT_LAYOUTS]
    if pattern not in _INPUT_LAYOUTS or "*" in text or layout_rank(text) not in (2, rank):
        raise unknown(f"{rank}-D layout", layout, valid)
    return valid[_INPUT_LAYOUTS.index(pattern)]


def weight_layouts(layout: str, rank: int) -> list[str]:
    """The weight layouts that CK pairs with a kernel's input layout, the usual one first."""
    last, first = f"GK{_SPATIAL[rank][1]}C", f"GKC{_SPATIAL[rank][1]}"
    if layout.startswith("GNC"):
        return [first]
    return [last, first] if layout.startswith("NGC") else [last]


def gemm_layout(layout: object) -> str:
    """The initials of the layouts of A, B and C.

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

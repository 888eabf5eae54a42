"""Whether two rows of timings name one kernel, and in which traits they differ if not."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices, Mask
from ck_explorer.reflect.names.logged_name import MAX_NAME_LENGTH, read_name
from ck_explorer.timings.groups import distinct

TRAITS = (
    "template",
    "tile",
    "specialization",
    "scheduler",
    "pipeline_version",
    "gemm_padding",
    "block_size",
    "ak1",
    "bk1",
    "warp_m",
    "warp_n",
    "repeat_m",
    "repeat_n",
    "vector_a",
    "vector_b",
    "vector_c",
    "groups_merged",
)
#: For each trait that differs, its value before and after.
TraitChanges = Mapping[str, tuple[object, object]]


@dataclass(frozen=True)
class KernelChanges:
    """The result for two frames, row by row. Row i has the changes `traits[which[i]]`."""

    is_same: Mask
    traits: list[TraitChanges]
    which: Indices


def kernel_changes(a: pd.DataFrame, b: pd.DataFrame) -> KernelChanges:
    """Compare the kernels of two equally long frames. Each distinct pair is compared once.

    Traits come from the names, and from the columns of `join` where a frame has them.
    """
    kernels_a, in_a = _distinct_kernels(a)
    kernels_b, in_b = _distinct_kernels(b)
    pairs, which = np.unique(in_a * len(kernels_b) + in_b, return_inverse=True)
    is_same: list[bool] = []
    traits: list[TraitChanges] = []
    for pair in pairs:
        position_a, position_b = divmod(pair, len(kernels_b))
        before, after = kernels_a[position_a], kernels_b[position_b]
        is_same.append(_is_same_kernel(str(before["kernel"]), str(after["kernel"])))
        traits.append({} if is_same[-1] else _changed_traits(_traits(before), _traits(after)))
    return KernelChanges(np.array(is_same, dtype=bool)[which], traits, which)


def _distinct_kernels(rows: pd.DataFrame) -> tuple[list[dict[str, object]], Indices]:
    """Return the name and the joined traits of each distinct kernel, and which one each row has."""
    joined = [name for name in TRAITS if name in rows]
    columns = rows[joined].assign(kernel=rows["kernel"].astype("string").fillna(""))
    return distinct(columns, list(columns.columns))


@lru_cache(maxsize=4096)
def _traits_in_name(name: str) -> Mapping[str, object]:
    return read_name(name).columns() if len(name) <= MAX_NAME_LENGTH else {}


def _traits(kernel: Mapping[str, object]) -> dict[str, object]:
    joined = {trait: value for trait, value in kernel.items() if value is not None}
    return {**_traits_in_name(str(kernel["kernel"])), **joined}


def _is_same_kernel(a: str, b: str) -> bool:
    """Compare two names. CK's versions spell one instance in several ways; others have one name."""
    if a == b:
        return bool(a)
    are_instances = a.startswith("Device") and b.startswith("Device")
    if not are_instances or max(len(a), len(b)) > MAX_NAME_LENGTH:
        return False
    first, second = read_name(a), read_name(b)
    return bool(first.template) and first.means(second) and second.means(first)


def _changed_traits(a: Mapping[str, object], b: Mapping[str, object]) -> TraitChanges:
    known = [trait for trait in TRAITS if trait in a and trait in b]
    return {trait: (a[trait], b[trait]) for trait in known if a[trait] != b[trait]}

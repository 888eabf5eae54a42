"""Instances in groups that build the same kernel, as far as LDS and lint can tell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.model.gpus import ARCHITECTURES, knows
from ck_explorer.reflect.gridwise import RoleBinding, Values, parameter_binder
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import NO_HEADERS, REWIRED

Wired = tuple[RoleBinding, Values]


_GRIDWISE_GEMM = re.compile(r"/grid/(gridwise_gemm(?!_pipeline)|gridwise_ab_transfer|epilogue)")


@dataclass(frozen=True)
class Group:
    """`gemm` is the class, or the GEMM that it wraps. `wired` is None if no rule holds for that."""

    template: str
    ids: list[str]
    gemm: KernelClass
    wired: Wired | None
    #: The arguments of `gemm` for each id. Empty where `wired` tells all that lint needs.
    rows: list[Values]


def gemm_changes(kernel_class: KernelClass) -> list[str]:
    """What makes the class's gridwise GEMM another than that of the known revision."""
    changed = kernel_class.changed
    return [
        name for name in changed if name in (REWIRED, NO_HEADERS) or _GRIDWISE_GEMM.search(name)
    ]


def is_modelled(classes: Iterable[KernelClass], arch: str) -> bool:
    """Whether LDS and lint have any answer for the architecture, in the CK of these classes."""
    known = knows((kernel_class.facts for kernel_class in classes), arch)
    return known and ARCHITECTURES[arch].instructions is not None


def instance_group(instance: Instance) -> Group:
    return next(_groups(class_of(instance), [instance.id], np.array([instance.args], dtype=object)))


def catalog_groups(catalog: Catalog) -> Iterator[Group]:
    for kernel_class, ids, arguments in library_of(catalog).groups(catalog.instances.index):
        yield from _groups(kernel_class, ids.tolist(), arguments)


def _groups(outer: KernelClass, ids: list[str], arguments: NDArray[np.object_]) -> Iterator[Group]:
    if not outer.inner:
        yield from _split(outer.name, outer, ids, arguments)
        return
    gemms: dict[KernelClass, dict[str, Values]] = defaultdict(dict)
    for instance_id, row in zip(ids, arguments.tolist(), strict=True):
        gemm, args = outer.wrapped(row[-1]) or (outer, row)
        gemms[gemm][instance_id] = args
    for gemm, rows in gemms.items():
        yield from _split(outer.name, gemm, list(rows), np.array([*rows.values()], dtype=object))


def _split(
    template: str, gemm: KernelClass, ids: list[str], arguments: NDArray[np.object_]
) -> Iterator[Group]:
    if "lint_kind" not in gemm.facts or gemm_changes(gemm):
        yield Group(template, ids, gemm, None, list(map(tuple, arguments.tolist())))
        return
    splitter = parameter_binder(gemm.name, gemm.names, gemm.facts, gemm.changed)
    read = arguments[:, [gemm.names.index(name) for name in splitter.read]]
    members: dict[Wired, list[int]] = defaultdict(list)
    for place, row in enumerate(read.tolist()):
        members[splitter.split(tuple(row))].append(place)
    for wired, places in members.items():
        rows = list(map(tuple, arguments[places].tolist())) if gemm.changed else []
        yield Group(template, [ids[place] for place in places], gemm, wired, rows)

"""Instances in groups that build the same kernel, as far as LDS and lint can tell.

Most instances of a class differ only in layouts and element-wise operations, which no rule reads.
A rule is therefore checked once for each group, and not once for each instance.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.model.gpus import ARCHITECTURES, knows
from ck_explorer.reflect.gridwise import ParameterBinder, RoleBinding, Values, parameter_binder
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import NO_HEADERS, REWIRED, lint_revision

#: The parameter of each role, and the arguments of those parameters.
BoundArguments = tuple[RoleBinding, Values]

_GRIDWISE_GEMM = re.compile(r"/grid/(gridwise_gemm(?!_pipeline)|gridwise_ab_transfer|epilogue)")


@dataclass(frozen=True)
class Group:
    """Instances of one class whose arguments agree in every role that a rule reads."""

    kernel_class: KernelClass
    ids: list[str]
    #: The class itself, or the GEMM that it wraps.
    gemm: KernelClass
    #: None if no rule holds for `gemm`.
    bound: BoundArguments | None
    #: The arguments of `gemm` for each id. Empty on a known revision, where `bound` tells all.
    rows: list[Values]


def gemm_changes(changed: Sequence[str]) -> list[str]:
    """Pick the changed headers that make a gridwise GEMM differ from the known revision's."""
    return [
        name for name in changed if name in (REWIRED, NO_HEADERS) or _GRIDWISE_GEMM.search(name)
    ]


def is_modelled(classes: Iterable[KernelClass], arch: str) -> bool:
    """Tell whether LDS and lint have any answer for an architecture, in these classes' CK."""
    known = knows((kernel_class.facts for kernel_class in classes), arch)
    return known and ARCHITECTURES[arch].instructions is not None


def instance_group(instance: Instance, *, borrow_rules: bool = False) -> Group:
    """Make the group of one instance. See `class_groups`."""
    arguments = np.array([instance.args], dtype=object)
    return next(class_groups(class_of(instance), [instance.id], arguments, borrow_rules))


def catalog_groups(catalog: Catalog, *, borrow_rules: bool = False) -> Iterator[Group]:
    """Split a catalogue into groups. See `class_groups`."""
    for kernel_class, ids, arguments in library_of(catalog).groups(catalog.instances.index):
        yield from class_groups(kernel_class, ids.tolist(), arguments, borrow_rules)


def class_groups(
    kernel_class: KernelClass, ids: list[str], arguments: NDArray[np.object_], borrow_rules: bool
) -> Iterator[Group]:
    """Split the instances of one class, which have a row of `arguments` each, into groups.

    With `borrow_rules`, a gridwise GEMM of another revision is taken for the nearest known one.
    """
    if not kernel_class.inner:
        yield from _split(kernel_class, kernel_class, ids, arguments, borrow_rules)
        return
    by_gemm: dict[KernelClass, dict[str, Values]] = defaultdict(dict)
    for instance_id, row in zip(ids, arguments.tolist(), strict=True):
        gemm, args = kernel_class.wrapped(row[-1]) or (kernel_class, row)
        by_gemm[gemm][instance_id] = args
    for gemm, rows in by_gemm.items():
        inner_arguments = np.array([*rows.values()], dtype=object)
        yield from _split(kernel_class, gemm, list(rows), inner_arguments, borrow_rules)


def _split(
    kernel_class: KernelClass,
    gemm: KernelClass,
    ids: list[str],
    arguments: NDArray[np.object_],
    borrow_rules: bool,
) -> Iterator[Group]:
    binder, changed = _binder(gemm)
    if binder is None or (gemm_changes(changed) and not borrow_rules):
        yield Group(kernel_class, ids, gemm, None, list(map(tuple, arguments.tolist())))
        return
    read = arguments[:, [gemm.names.index(name) for name in binder.read]]
    members: dict[BoundArguments, list[int]] = defaultdict(list)
    for position, row in enumerate(read.tolist()):
        members[binder.split(tuple(row))].append(position)
    for bound, positions in members.items():
        rows = list(map(tuple, arguments[positions].tolist())) if changed else []
        yield Group(kernel_class, [ids[position] for position in positions], gemm, bound, rows)


@lru_cache(maxsize=512)
def _binder(gemm: KernelClass) -> tuple[ParameterBinder | None, tuple[str, ...]]:
    """Bind a class by the facts that suit it, and list how it differs from their revision."""
    chosen = lint_revision(gemm) if gemm.is_whole else None
    if chosen is None:
        return None, gemm.changed
    revision, facts = chosen
    changed = gemm.changed if revision == gemm.revision else (*gemm.changed, REWIRED)
    return parameter_binder(gemm.name, gemm.names, facts, changed), changed

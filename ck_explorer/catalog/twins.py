"""Twins: instances that differ from a `Default` one only in a specialization that does nothing.

For example, most forward classes never test for `OddC`. Their `OddC` instance is then the same
kernel as their `Default` one under another name, and a timing of either stands for both.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ck_explorer.catalog.catalog import Catalog, bundled_names, library_of, load_catalog
from ck_explorer.model.gpus import RDNA_WAVE
from ck_explorer.reflect.families import instruction_of
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import WAVE_SIZE, Formula, KernelClass
from ck_explorer.reflect.revisions import known_revision
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.waves import native_wave_size

#: The key of `Library.extras` that has, by class, the specializations that it never tests for.
IDLE = "idle_specializations"


@dataclass(frozen=True)
class Twin:
    """The `Default` instance that compiles to the same kernel as a specialized one."""

    #: The same instance with `Default`. The catalogue need not have it.
    default: Instance
    #: False where the label changes the instruction for waves of 32. None if that is not known.
    is_same_on_rdna: bool | None


def idle_specializations(catalog: Catalog, kernel_class: KernelClass) -> Sequence[str]:
    """List the specializations that a class never tests for.

    A file that was saved without them has those of its revision, if that is a bundled one.
    """
    extras = library_of(catalog).extras
    if IDLE not in extras and (revision := known_revision(kernel_class)) in bundled_names():
        extras = _bundled_extras(revision)
    idle: Sequence[str] = extras.get(IDLE, {}).get(kernel_class.name, ())
    return idle


@cache
def _bundled_extras(name: str) -> Mapping[str, Any]:
    return library_of(load_catalog(name)).extras


def has_idle_label(catalog: Catalog, template: object, specialization: object) -> bool:
    """Tell whether a specialization does nothing, in a kernel of which only the class is known."""
    classes = (one for one in library_of(catalog).classes if one.name == template)
    return specialization != "Default" and any(
        specialization in idle_specializations(catalog, one) for one in classes
    )


def twin_of(catalog: Catalog, instance: Instance) -> Twin | None:
    """Return the `Default` twin, if the specialization changes nothing on the instance's GPUs."""
    own = class_of(instance)
    parameter = roles_of(own.name, own.names).get("specialization", "")
    if instance.params.get(parameter) not in idle_specializations(catalog, own):
        return None
    default = Instance(own, tuple((instance.params | {parameter: "Default"}).values()))

    def is_same(wave_size: int) -> bool:
        return _launched(instance, parameter, wave_size) == _launched(default, parameter, wave_size)

    if not is_same(native_wave_size(instruction_of(own.name))):
        return None
    return Twin(default, is_same(RDNA_WAVE) if own.gridwise else None)


def _launched(instance: Instance, parameter: str, wave_size: int) -> list[list[object]]:
    """Evaluate the arguments that depend on a parameter, for each launched gridwise class."""
    given = instance.params | {WAVE_SIZE: wave_size}
    values: list[list[object]] = []
    for condition, formulas in _formulas(class_of(instance), parameter):
        is_launched = condition.value(given)
        if is_launched is None or is_launched:
            values.append([formula.value(given) for formula in formulas])
    return values


@lru_cache(maxsize=256)
def _formulas(kernel_class: KernelClass, parameter: str) -> list[tuple[Formula, list[Formula]]]:
    """Return each gridwise class's condition, with its arguments that depend on a parameter."""

    def depends(formula: Formula) -> bool:
        return any(parameter in needs for _, needs in formula.pieces)

    return [(one.condition, list(filter(depends, one.arguments))) for one in kernel_class.gridwise]


def twins(catalog: Catalog) -> Iterator[tuple[Instance, Twin]]:
    """Yield the instances whose `Default` twin is in the catalogue, or in its unfiltered whole."""
    library, labels = library_of(catalog), catalog.instances["specialization"]
    idle = {label for one in library.classes for label in idle_specializations(catalog, one)}
    labelled = catalog.instances.index[np.asarray(labels.isin(idle))]
    for instance in map(library.instance, labelled):
        if (twin := twin_of(catalog, instance)) and twin.default.id in library.ids:
            yield instance, twin

"""Figures for the instances whose kernels could not be traced, from what kernel names show.

A kernel's name holds the arguments of its gridwise class, but not all those of its instance. So one
name can fit several instances, and then a figure is kept only if it holds for all of them. For
example, two instances that differ only in their layout may have kernels with 96 and with 104
registers. Both kernels fit both instances, so both get the LDS that the kernels agree on, and no
register count.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.io.errors import InputError
from ck_explorer.parallel import progress
from ck_explorer.reflect.names.symbols import read_symbol
from ck_explorer.scanner.compiled.code_objects import CodeObject, Figures, common_to, worst_of

#: Matching one name takes about 10 ms.
MOST_MATCHED_KERNELS = 3_000


class _Variant(NamedTuple):
    """Kernels that differ only in what their names do not tell of their instances."""

    #: The rows of the instances that they fit.
    rows: tuple[int, ...]
    function: str
    #: The function's own numbers and flags, such as whether it has a main loop.
    flags: tuple[str, ...]


def match_by_symbol(
    catalog: Catalog, code_objects: Sequence[CodeObject], is_whole: bool
) -> dict[int, dict[str, Figures]]:
    """Return the figures for each target, by row of `catalog.instances`.

    Unless the binary `is_whole`, an instance's own kernels may be lost and its twin's left. Then a
    code object counts for an instance only if it has a kernel that fits no other.
    """
    names = list(dict.fromkeys(name for code in code_objects for name in code.kernels))
    variants = {name: _variant_of(catalog, name) for name in progress(names, "Matching", "kernels")}
    alternatives: dict[int, dict[str, set[Figures]]] = defaultdict(lambda: defaultdict(set))
    for code in code_objects:
        by_row: dict[int, dict[_Variant, set[Figures]]] = defaultdict(lambda: defaultdict(set))
        for name, figures in code.kernels.items():
            if variant := variants[name]:
                for row in variant.rows:
                    by_row[row][variant].add(figures)
        for row, fitting in by_row.items():
            if is_whole or any(len(variant.rows) == 1 for variant in fitting):
                alternatives[row][code.target].add(_figures_of_instance(fitting))
    return {
        row: {target: common_to(figures) for target, figures in by_target.items()}
        for row, by_target in alternatives.items()
    }


def _variant_of(catalog: Catalog, name: str) -> _Variant | None:
    try:
        symbol = read_symbol(name)
    except InputError:  # The name is past the limit of length.
        return None
    if symbol is None or symbol.is_cut:
        return None
    fit = name_index_of(catalog).symbols.fit(symbol)
    if not fit.is_exact or not len(fit.rows):
        return None
    flags = tuple(argument for argument in symbol.arguments if "<" not in argument)
    return _Variant(tuple(fit.rows.tolist()), symbol.function, flags)


def _figures_of_instance(fitting: dict[_Variant, set[Figures]]) -> Figures:
    """Combine the figures of the kernels whose names fit one instance.

    A variant that fits only this instance counts with all its kernels. Of a variant that fits
    several, the instance has just one kernel, so only the figures common to them all count.
    """
    kernels = [
        worst_of(figures) if len(variant.rows) == 1 else common_to(figures)
        for variant, figures in fitting.items()
    ]
    return worst_of(kernels)

"""Kernel symbols to the rows of a catalogue.

A symbol shows a `__global__` function, a gridwise class and its arguments, but no device class.
This module chooses the device classes that can have launched it, and `launchers` compares their
instances with the arguments. First come the classes that launch this very function. If none of
those fits, CK may have renamed it, and the related classes are tried: never one of another
instruction or another variant of GEMM, whose parameters would put wrong labels on the arguments.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.launchers import NO_ROWS, Launcher, Rows, SymbolFit, consistent_fields
from ck_explorer.catalog.library import Library
from ck_explorer.model.enums import Direction
from ck_explorer.model.gpus import CDNA_WAVE, RDNA_WAVE
from ck_explorer.reflect.families import family_of, instruction_of
from ck_explorer.reflect.kernel_class import GridwiseTemplate, KernelClass
from ck_explorer.reflect.names.moe_symbols import read_moe_gridwise
from ck_explorer.reflect.names.symbols import KernelSymbol, Window
from ck_explorer.reflect.spelling import Arg

#: CK's longest gridwise class has about 80 parameters.
_MOST_ARGUMENTS = 200
_MOST_REMEMBERED = 4096
#: Gridwise classes that differ in one of these words have parameters that the others lack.
_VARIANT = re.compile("moe|scale|(?-i:MX)|preshuffle|softmax|reduce|layernorm|streamk", re.I)
_NO_CLASS = "No class is known to launch such a kernel."


class _ClassRows(NamedTuple):
    """The library's rows of one class, and the arguments of each."""

    rows: Rows
    arguments: NDArray[np.object_]


@dataclass(frozen=True)
class _LaunchSite:
    """A gridwise template of a class, or of a GEMM inside it. `code` is the outer class's."""

    code: int
    direction: Direction | None
    kernel_class: KernelClass
    position: int

    @property
    def template(self) -> GridwiseTemplate:
        return self.kernel_class.gridwise[self.position]

    def launches(self, symbol: KernelSymbol) -> bool:
        return any(map(symbol.may_be, self.template.kernels))

    def is_related_to(self, symbol: KernelSymbol) -> bool:
        """Tell whether the symbol can be this site's in another version of CK."""
        if symbol.instruction not in (None, instruction_of(self.kernel_class.name)):
            return False
        return _variant(self.template.name) == _variant(symbol.gridwise)


def _variant(gridwise: str) -> set[str]:
    return {word.lower() for word in _VARIANT.findall(gridwise[:200])}


class SymbolIndex:
    """Fits symbols to one catalogue. `bundled_classes` lend formulas to a file that has none."""

    def __init__(
        self,
        instances: pd.DataFrame,
        library: Library,
        bundled_classes: Callable[[], list[KernelClass]],
    ) -> None:
        self._instances = instances
        self._library = library
        self._bundled_classes = bundled_classes
        self._class_rows: dict[int, dict[str, _ClassRows]] = {}
        self._launchers: dict[_LaunchSite, list[Launcher]] = {}
        self._fits: dict[tuple[object, ...], SymbolFit] = {}

    def fit(self, symbol: KernelSymbol) -> SymbolFit:
        """Find the catalogue's rows that can have launched a symbol."""
        function = symbol.library, symbol.function, symbol.function_length
        key = function, symbol.arguments, symbol.is_cut
        if key not in self._fits:
            if len(self._fits) == _MOST_REMEMBERED:
                self._fits.clear()
            self._fits[key] = replace(self._fit(symbol), is_cut=symbol.is_cut)
        return self._fits[key]

    def _fit(self, symbol: KernelSymbol) -> SymbolFit:
        is_main = symbol.library == "ck" and symbol.role == "main"
        if not is_main or any(len(one) > _MOST_ARGUMENTS for one in symbol.classes.values()):
            return SymbolFit(NO_ROWS)
        fits: list[SymbolFit] = []
        for sites in self._likely_sites(symbol):
            fits += [self._in_catalog(fit, symbol.window) for fit in self._fits_at(sites, symbol)]
            found = [fit for fit in fits if len(fit.rows)]
            if found := [fit for fit in found if fit.is_exact] or found:
                rows = np.unique(np.concatenate([fit.rows for fit in found]))
                return replace(max(found, key=lambda fit: fit.rank), rows=rows)
        if any(fit.fields for fit in fits):
            return max(fits, key=lambda fit: fit.rank)
        return self._labelled_only(symbol)

    def _labelled_only(self, symbol: KernelSymbol) -> SymbolFit:
        """Read the tile of a symbol that no class launches, if a related class can label it."""
        if moe := read_moe_gridwise(symbol):
            template, fields = moe
            return SymbolFit(NO_ROWS, (_NO_CLASS,), consistent_fields(fields), template)
        related = [site for site in self._sites() if site.is_related_to(symbol)]
        near = get_close_matches(symbol.gridwise[:200], {site.template.name for site in related}, 2)
        fits = self._fits_at([site for site in related if site.template.name in near], symbol)
        best = max(fits, key=lambda fit: fit.rank, default=SymbolFit(NO_ROWS))
        return replace(best, rows=NO_ROWS, notes=(_NO_CLASS,))

    def _likely_sites(self, symbol: KernelSymbol) -> Iterator[list[_LaunchSite]]:
        """Yield the sites in groups, the most likely first."""
        mentioning = self._sites(symbol.function.removesuffix("_2lds"))
        launching = [site for site in mentioning if site.launches(symbol)]
        same = [site for site in launching if site.template.name == symbol.gridwise]
        if same or not symbol.gridwise:
            yield same or launching
            return
        related = [site for site in self._sites() if site.is_related_to(symbol)]
        yield [site for site in related if site in launching]
        yield [
            site
            for site in related
            if site.direction is symbol.direction
            and site not in launching
            and (symbol.direction or site.template.name == symbol.gridwise)
        ]

    def _fits_at(self, sites: list[_LaunchSite], symbol: KernelSymbol) -> list[SymbolFit]:
        return [launcher.fit(symbol) for site in sites for launcher in self._launchers_of(site)]

    def _launchers_of(self, site: _LaunchSite) -> list[Launcher]:
        if site not in self._launchers:
            self._launchers[site] = []
            outer = self._library.classes[site.code].name
            if own := self._rows_by_class(site.code).get(site.kernel_class.name):
                self._launchers[site] = [
                    Launcher(outer, site.kernel_class, own.rows, own.arguments, site.template, size)
                    for size in (CDNA_WAVE, RDNA_WAVE)
                ]
        return self._launchers[site]

    def _sites(self, word: str = "") -> list[_LaunchSite]:
        """List the sites of the classes whose record holds a word. Decoding all takes a while."""
        sites = []
        for code, outer in enumerate(self._library.classes):
            # The sites of a class that wraps GEMMs are those of the GEMMs.
            for launching in map(self._with_formulas, outer.inner.values() or [outer]):
                if word in launching.launched:
                    direction = family_of(outer.name).direction
                    for position in range(len(launching.gridwise)):
                        sites.append(_LaunchSite(code, direction, launching, position))
        return sites

    def _with_formulas(self, own: KernelClass) -> KernelClass:
        if own.launched:
            return own
        same = (one for one in self._bundled_classes() if one.name == own.name)
        return next((one for one in same if one.names == own.names), own)

    def _rows_by_class(self, code: int) -> dict[str, _ClassRows]:
        """Return the rows of a class under its own name, and under those of the GEMMs it wraps."""
        if code in self._class_rows:
            return self._class_rows[code]
        rows = np.flatnonzero(self._library.class_codes == code)
        found = self._class_rows[code] = {}
        for outer, _, arguments in self._library.groups(self._library.ids[rows]):
            found[outer.name] = _ClassRows(rows, arguments)
            if not outer.inner:
                continue
            gemms: dict[str, dict[int, tuple[Arg, ...]]] = defaultdict(dict)
            for row, args in zip(rows.tolist(), arguments, strict=True):
                if wrapped := outer.wrapped(args[-1]):
                    gemms[wrapped[0].name][row] = wrapped[1]
            for name, own in gemms.items():
                found[name] = _ClassRows(np.array([*own]), np.array([*own.values()], dtype=object))
        return found

    def _in_catalog(self, fit: SymbolFit, window: Window | None) -> SymbolFit:
        """Turn the library's rows into the catalogue's, and keep those that have the window."""
        if not len(fit.rows):
            return fit
        rows = self._instances.index.get_indexer(self._library.ids[fit.rows])
        rows = rows[rows >= 0]
        if window is None or not len(rows):
            return replace(fit, rows=rows)
        columns = self._instances[["direction", "specialization", "spatial_dim", "groups_merged"]]
        values = columns.iloc[rows].to_numpy(dtype=object, na_value=0)
        rows = rows[[_has_window(window, *row) for row in values]]
        if len(rows):
            return replace(fit, rows=rows)
        note = "The instances with these arguments have another dimension or specialization."
        return replace(fit, rows=rows, notes=(*fit.notes, note))


def _has_window(
    window: Window, direction: str, specialization: str, dimensions: int, merged: int
) -> bool:
    """Follow the branches of the transform_conv_*_to_gemm.hpp headers. A missing value is 0."""
    if not direction:
        return window.kind == "plain"
    kinds = {"Filter1x1Stride1Pad0": "plain", "Filter3x3": "3x3"}
    if direction == Direction.FORWARD:
        kinds["Filter1x1Pad0"] = "strided"
    if kinds.get(specialization, "padded") != window.kind:
        return False
    # Merged groups add an axis to those that a plain window merges.
    shows_dimensions = window.spatial_dim and (window.kind != "plain" or merged <= 1)
    return not shows_dimensions or dimensions == window.spatial_dim

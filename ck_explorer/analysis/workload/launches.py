"""Each launch's library, role and tile, and the catalogue's instances that a CK kernel can be."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import pandas as pd

from ck_explorer.catalog.catalog import (
    AITER,
    Catalog,
    bundled_catalogs,
    load_catalog,
    name_index_of,
)
from ck_explorer.catalog.name_index import Match
from ck_explorer.catalog.signature import Signature
from ck_explorer.io.columns import TEXT, WHOLE, typed
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import MoeProblem, Problem
from ck_explorer.reflect.names.symbols import read_symbol
from ck_explorer.rules.support import judge
from ck_explorer.timings.groups import distinct
from ck_explorer.traces.kernel_names import COMPUTE, KernelName, read_kernel_name
from ck_explorer.traces.trace import Trace

#: A launch does not state its split-K, so these are tried.
_SPLITS = (1, 2, 8, 32)
_TILE = ("tile_m", "tile_n", "tile_k")
_COLUMNS = [
    *("correlation", "kernel", "time_ms", "library", "role", "op", "problem", *_TILE, "id"),
    *("workgroups", "block_size", "lds_bytes", "scratch_bytes", "vgprs", "agprs", "sgprs"),
    *("source", "kind", "tile", "calls"),
]
#: A kernel's name, and the text of the problem that it ran, if that is known.
KernelUse = tuple[str, str | None]


@dataclass(frozen=True)
class Matches:
    """The ids for each use of a CK kernel. `inexact` kernels are of another version of CK."""

    ids: Mapping[KernelUse, tuple[str, ...]]
    inexact: frozenset[str]
    tiles: Mapping[str, tuple[int, ...]]

    def name(self, kernel: str) -> KernelName:
        name = read_kernel_name(kernel)
        return replace(name, tile=self.tiles[kernel]) if kernel in self.tiles else name


def with_roles(events: pd.DataFrame) -> pd.DataFrame:
    kernels = events["kernel"].cat
    names = [read_kernel_name(kernel) for kernel in kernels.categories]
    codes = kernels.codes.to_numpy()
    return events.assign(
        library=typed([name.library for name in names], TEXT).take(codes),
        role=typed([name.role for name in names], TEXT).take(codes),
    )


def _ck_uses(trace: Trace) -> list[KernelUse]:
    uses = []
    for row in distinct(trace.events, ("kernel", "problem"))[0]:
        name = read_kernel_name(row["kernel"])
        if name.library == "ck" and name.role == COMPUTE:
            uses.append((row["kernel"], row["problem"]))
    return uses


def _look_up(trace: Trace, uses: list[KernelUse], catalog: Catalog) -> dict[KernelUse, Match]:
    find = cache(name_index_of(catalog).match)
    return {
        (kernel, text): find(kernel, Signature.of(trace.problems[text]) if text else None)
        for kernel, text in uses
    }


def best_fitting(trace: Trace, catalogs: Iterable[Catalog]) -> Catalog:
    """Choose the first catalogue that has the most of the trace's kernels, exactly if it can."""
    uses = _ck_uses(trace)
    scored = []
    for catalog in catalogs:
        matches = _look_up(trace, uses, catalog).values()
        exact = sum(match.as_logged for match in matches)
        if exact == len(uses):
            return catalog
        scored.append(((sum(bool(match.ids) for match in matches), exact), catalog))
    return max(scored, key=lambda each: each[0])[1]


def _narrowed(
    ids: tuple[str, ...], problem: Problem, catalog: Catalog, gpu: Gpu
) -> tuple[str, ...]:
    """Drop the instances that cannot have run, unless that leaves none."""
    rows = catalog.instances.index.get_indexer(pd.Index(ids))
    judged = judge(catalog, [problem], 0, rows[:, None], gpu, _SPLITS)
    may_run = judged["runs"].to_numpy(dtype=bool, na_value=True)
    # The kernel did run, so perhaps its build had more instances than the default one.
    is_accepted = (judged["verdict"] != "no").to_numpy()
    for possible in (may_run, is_accepted):
        splits_of_each = possible.reshape(len(ids), -1)
        if kept := tuple(compress(ids, map(any, splits_of_each))):
            return kept
    return ids


def _with_bundled(catalog: Catalog) -> Iterator[Catalog]:
    yield catalog
    yield from bundled_catalogs()
    yield load_catalog(AITER)


def _stated_tile(kernel: str, catalog: Catalog) -> tuple[int, ...] | None:
    """Read a symbol's tile. A catalogue of part of CK may lack the class that tells where it is."""
    if symbol := read_symbol(kernel):
        for each in _with_bundled(catalog):
            columns = name_index_of(each).symbols.fit(symbol).columns()
            if all(columns.get(name) for name in _TILE):
                return tuple(int(columns[name]) for name in _TILE)
    return None


def match(trace: Trace, catalog: Catalog, gpu: Gpu | None) -> Matches:
    found = _look_up(trace, _ck_uses(trace), catalog)
    ids = {}
    for (kernel, text), each in found.items():
        ids[kernel, text] = each.ids
        if len(each.ids) > 1 and text and gpu and not isinstance(trace.problems[text], MoeProblem):
            ids[kernel, text] = _narrowed(each.ids, trace.problems[text], catalog, gpu)
    inexact = frozenset(kernel for (kernel, _), each in found.items() if not each.as_logged)
    kernels = {kernel for kernel, _ in found}
    tiles = {kernel: tile for kernel in kernels if (tile := _stated_tile(kernel, catalog))}
    return Matches(ids, inexact, tiles)


def _gemm_tile(name: KernelName) -> tuple[int | None, ...]:
    if name.tile_kernel:
        return name.tile_kernel.gemm_tile
    return name.tile or (None, None, None)


def launch_frame(kernels: pd.DataFrame, matches: Matches) -> pd.DataFrame:
    uses, use_of_row = distinct(kernels, ("kernel", "problem"))
    candidates = [matches.ids.get((use["kernel"], use["problem"]), ()) for use in uses]
    ids = typed([each[0] if len(each) == 1 else None for each in candidates], TEXT)

    names = [matches.name(kernel) for kernel in kernels["kernel"].cat.categories]
    by_name = {
        "kind": typed([name.tile_kernel and name.tile_kernel.kind for name in names], TEXT),
        "tile": typed([name.tile_text for name in names], TEXT),
    }
    for axis, column in enumerate(_TILE):
        by_name[column] = typed([_gemm_tile(name)[axis] for name in names], WHOLE)
    name_of_row = kernels["kernel"].cat.codes.to_numpy()
    columns = {column: values.take(name_of_row) for column, values in by_name.items()}
    return kernels.assign(id=ids.take(use_of_row), **columns)[_COLUMNS]

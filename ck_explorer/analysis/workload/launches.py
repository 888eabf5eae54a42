"""Each launch's library, role and tile, and the catalogue's instances that a CK kernel can be."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import Any

import pandas as pd

from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import (
    AITER,
    Catalog,
    bundled_catalogs,
    load_catalog,
    name_index_of,
)
from ck_explorer.catalog.name_index import Match
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.names.symbols import read_symbol
from ck_explorer.rules.support import judge
from ck_explorer.timings import schema
from ck_explorer.timings.groups import distinct
from ck_explorer.traces.kernel_names import COMPUTE, KernelName, read_kernel_name

# A launch does not state its split-K.
_SPLITS = (1, 2, 8, 32)
_TILE = ("tile_m", "tile_n", "tile_k")
_COLUMNS = [
    *("correlation", "kernel", "time_ms", "library", "role", "op", "problem", *_TILE, "id"),
    *(
        "workgroups",
        "block_size",
        "lds_bytes",
        "scratch_bytes",
        "vgprs",
        "agprs",
        "sgprs",
        "source",
        "kind",
        "tile",
    ),
]


@dataclass(frozen=True)
class Matches:
    """The ids for each CK kernel and problem. `inexact` kernels are of another version of CK."""

    catalog: Catalog
    ids: Mapping[tuple[str | None, str | None], tuple[str, ...]]
    inexact: frozenset[str]
    tiles: Mapping[str, tuple[int, ...]]

    def name(self, kernel: str) -> KernelName:
        name = read_kernel_name(kernel)
        return replace(name, tile=self.tiles[kernel]) if kernel in self.tiles else name


def with_roles(events: pd.DataFrame) -> pd.DataFrame:
    kernels = events["kernel"].cat
    names, codes = list(map(read_kernel_name, kernels.categories)), kernels.codes.to_numpy()
    return events.assign(
        library=schema.typed([name.library for name in names], schema.TEXT).take(codes),
        role=schema.typed([name.role for name in names], schema.TEXT).take(codes),
    )


def _narrowed(
    ids: tuple[str, ...], problem: Problem, catalog: Catalog, gpu: Gpu
) -> tuple[str, ...]:
    """Without those that cannot have run, unless that leaves none."""
    rows = catalog.instances.index.get_indexer(pd.Index(ids))
    verdicts = judge(catalog, [problem], 0, rows[:, None], gpu, _SPLITS)["verdict"]
    possible: Any = (verdicts != "no").to_numpy().reshape(len(ids), -1).any(axis=1)
    built = available(catalog, gpu.arch).to_numpy()[rows]
    return tuple(compress(ids, possible & built)) or tuple(compress(ids, possible)) or ids


def _with_bundled(catalog: Catalog) -> Iterator[Catalog]:
    yield catalog
    yield from bundled_catalogs()


def _tiles(kernels: set[str], catalog: Catalog) -> Iterator[tuple[str, tuple[int, ...]]]:
    """As each symbol states it. A catalogue of part of CK may lack the class that tells."""
    for kernel in kernels:
        symbol = read_symbol(kernel)
        for lender in _with_bundled(catalog):
            told = name_index_of(lender).symbols.fit(symbol).columns() if symbol else {}
            if all(told.get(name) for name in _TILE):
                yield kernel, tuple(told[name] for name in _TILE)
                break


def match(events: pd.DataFrame, catalog: Catalog | None, gpu: Gpu | None) -> Matches:
    """With no catalogue: in the newest bundled one, unless another fits more kernels."""
    own = events[(events["library"] == "ck") & (events["role"] == COMPUTE)]
    keys = [(each["kernel"], each["problem"]) for each in distinct(own, ("kernel", "problem"))[0]]
    problems = {text: parse_problem(text) for _, text in keys if text}
    signatures = {text: Signature.of(problem) for text, problem in problems.items()}

    def look_up(catalog: Catalog) -> tuple[Catalog, list[Match]]:
        find = cache(name_index_of(catalog).match)
        return catalog, [find(kernel, signatures.get(text)) for kernel, text in keys]

    def fit(found: tuple[Catalog, list[Match]]) -> tuple[int, int]:
        return sum(bool(each.ids) for each in found[1]), sum(each.as_logged for each in found[1])

    best = look_up(load_catalog() if catalog is None else catalog)
    if catalog is None and not all(each.as_logged for each in best[1]):
        best = max(best, *map(look_up, (*bundled_catalogs()[1:], load_catalog(AITER))), key=fit)
    catalog, found = best[0], dict(zip(keys, best[1], strict=True))
    ids = {
        (kernel, text): _narrowed(each.ids, problems[text], catalog, gpu)
        if len(each.ids) > 1 and text and gpu
        else each.ids
        for (kernel, text), each in found.items()
    }
    inexact = frozenset(key[0] for key in keys if not found[key].as_logged)
    return Matches(catalog, ids, inexact, dict(_tiles({key[0] for key in keys}, catalog)))


def launch_frame(events: pd.DataFrame, matches: Matches) -> pd.DataFrame:
    kernels = events[events["is_kernel"].to_numpy(dtype=bool)].reset_index(drop=True)
    pairs, codes = distinct(kernels, ("kernel", "problem"))
    found = (matches.ids.get((each["kernel"], each["problem"]), ()) for each in pairs)
    ids = schema.typed([each[0] if len(each) == 1 else None for each in found], schema.TEXT)
    names = list(map(matches.name, kernels["kernel"].cat.categories))
    tiles = [n.tile_kernel.gemm_tile if n.tile_kernel else n.tile or (None,) * 3 for n in names]
    own = kernels["kernel"].cat.codes.to_numpy()
    for at, name in enumerate(_TILE):
        kernels[name] = schema.typed([tile[at] for tile in tiles], schema.WHOLE).take(own)
    whole = (n.tile_kernel.tile if n.tile_kernel else n.tile or () for n in names)
    texts = {
        "kind": [n.tile_kernel and n.tile_kernel.kind for n in names],
        "tile": ["x".join(map(str, tile)) or None for tile in whole],
    }
    for name, values in texts.items():
        kernels[name] = schema.typed(values, schema.TEXT).take(own)
    return kernels.assign(id=ids.take(codes))[_COLUMNS]

"""For a tile that CK lacks, the nearest new instance that lints clean and runs a given problem."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.analysis.gaps.retiling import Tile, retiled
from ck_explorer.catalog.build_groups import instance_group
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.catalog.library import instance_frame
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.instance_table import tabulate
from ck_explorer.reflect.paste.declarations import write_declarations
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.cautions import unsafe
from ck_explorer.rules.support import judge
from ck_explorer.timings.groups import Codes

_BASES_TRIED, _ROUNDS = 12, 6
_PARTLY_CHECKED = "// This CK differs from those that lint knows, so some rules may not have run.\n"


@dataclass(frozen=True)
class Wanted:
    """`bases` are the rows of the catalogue that run `problem`. `winner` is the class that won."""

    problem: Problem
    tile: Tile
    bases: Codes
    winner: object


@dataclass(frozen=True)
class Proposal:
    base: Instance
    instance: Instance

    def cpp(self, gpu: Gpu) -> str:
        changed = [n for n, value in self.instance.params.items() if value != self.base.params[n]]
        return (
            f"// Proposed, not measured. It lints clean for {gpu.arch} and supports the example.\n"
            f"// It is instance {self.base.id} with {counted(len(changed), 'argument')} changed.\n"
            + _PARTLY_CHECKED * bool(class_of(self.instance).changed)
            + write_declarations((self.instance,))
        )


class _Nearness:
    """Ranks a catalogue's instances as bases for a tile."""

    def __init__(self, catalog: Catalog) -> None:
        frame = catalog.instances

        def doublings(*names: str) -> NDArray[np.float64]:
            sizes = frame[list(names)].to_numpy(dtype=float, na_value=np.nan)
            return np.asarray(np.log2(sizes.clip(1)))

        self._tiles = doublings("tile_m", "tile_n", "tile_k")
        self._widths = doublings("vector_a", "vector_b", "vector_c").sum(axis=1)
        self._classes = frame["template"].to_numpy(dtype=object)
        merged = frame["groups_merged"].fillna(1).to_numpy(dtype=int) > 1
        self._plain = (frame["instruction"] == "xdl").to_numpy(dtype=bool) & ~merged

    def first(self, wanted: Wanted) -> Codes:
        """Near in tile, with wide vectors, and of the class that won; then two of each class."""
        rows = wanted.bases[self._plain[wanted.bases]]
        distance = np.abs(self._tiles[rows] - np.log2(wanted.tile)).sum(axis=1)
        distance += 2 * (self._classes[rows] != wanted.winner) - self._widths[rows]
        rows = rows[np.argsort(distance, kind="stable")]
        repeat = pd.Series(self._classes[rows]).groupby(self._classes[rows]).cumcount().to_numpy()
        return rows[np.argsort(repeat // 2, kind="stable")][:_BASES_TRIED]


def any_linted(catalog: Catalog, rows: Codes) -> bool:
    """Whether lint has rules for an XDL instance of these, as a proposal's base needs."""
    own = catalog.instances[["template", "instruction"]].iloc[rows].drop_duplicates()
    return any(instance_group(catalog[key]).wired for key in own.index[own["instruction"] == "xdl"])


def _variants(catalog: Catalog, bases: Codes, tile: Tile, gpu: Gpu) -> Iterator[Proposal]:
    for row in bases:
        base = catalog[catalog.instances.index[row]]
        yield from (Proposal(base, each) for each in islice(retiled(base, tile, gpu.arch), 1))


def _catalog_of(instances: Sequence[Instance], like: Catalog) -> Catalog:
    """These distinct instances, of the CK that `like` is of, with no registrations."""
    library = library_of(like)
    numbers = {kernel_class.name: at for at, kernel_class in enumerate(library.classes)}
    ordered = sorted(instances, key=lambda each: numbers[each.template])
    frame = instance_frame(
        tabulate(library.classes[at], rows)
        for name, at in numbers.items()
        if (rows := [each.args for each in ordered if each.template == name])
    )
    codes = np.zeros((len(ordered), library.codes.shape[1]), dtype=np.int32)
    values: list[Arg] = []
    for row, each in zip(codes, ordered, strict=True):
        row[: len(each.args)] = np.arange(len(each.args)) + len(values)
        values += each.args
    classes = np.array([numbers[class_of(each).name] for each in ordered], dtype=np.int32)
    own = replace(library, ids=frame.index, class_codes=classes, codes=codes, values=tuple(values))
    return Catalog(like.name, frame, like.registrations.iloc[:0], like.skipped, own)


def propose(wanted: Mapping[int, Wanted], catalog: Catalog, gpu: Gpu) -> dict[int, Proposal]:
    """Each round judges the next variant of all that have none yet, in one call."""
    nearness = _Nearness(catalog)
    pending = {key: _variants(catalog, nearness.first(w), w.tile, gpu) for key, w in wanted.items()}
    found: dict[int, Proposal] = {}
    for _ in range(_ROUNDS):
        tried = {key: each for key, more in pending.items() if (each := next(more, None))}
        if not tried:
            break
        trial = _catalog_of(list({each.instance for each in tried.values()}), catalog)
        rows = trial.instances.index.get_indexer(pd.Index([p.instance.id for p in tried.values()]))
        problems = [wanted[key].problem for key in tried]
        verdicts = judge(trial, problems, np.arange(len(rows)), rows, gpu)["verdict"]
        tiles = trial.instances["tile"].to_numpy(dtype=object)
        for (key, each), problem, row, verdict in zip(
            tried.items(), problems, rows, verdicts, strict=True
        ):
            fits = verdict == "yes" and tiles[row] == "x".join(map(str, wanted[key].tile))
            if fits and not unsafe(trial, array_of([problem]), [0], [row])[0]:
                found[key] = each
        pending = {key: pending[key] for key in tried if key not in found}
    return found

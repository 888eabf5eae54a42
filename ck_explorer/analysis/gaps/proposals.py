"""For a tile that CK lacks, the nearest new instance that lints clean and runs a given problem.

A proposal is an existing instance, its base, with the wanted tile (see `retiling`). Variants that
do not risk spilling registers are tried first, from the nearest base on. One that does risk it is
proposed only where no other runs the problem.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices, Reals
from ck_explorer.analysis.gaps.retiling import Tile, Variant, retiled
from ck_explorer.catalog.build_groups import instance_group
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.edited import catalog_of
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.instance import Instance
from ck_explorer.rules.cautions import unsafe
from ck_explorer.rules.support import judge

_BASES_TRIED = 12
#: Once this many bases have given only variants with a drawback, the best of those is tried.
_MOST_WAITING = 3
#: A base of another class than the winner's is as far away as two doublings of the tile.
_OTHER_CLASS = 2


@dataclass(frozen=True)
class Wanted:
    problem: Problem
    tile: Tile
    #: These are the rows of the catalogue that run the problem.
    bases: Indices
    #: This is the class of CK's fastest kernel on the problem.
    winning_class: str | None


@dataclass(frozen=True)
class Proposal:
    base: Instance
    variant: Variant

    @property
    def instance(self) -> Instance:
        return self.variant.instance


class _BaseRanking:
    """Ranks a catalogue's instances as bases for a tile."""

    def __init__(self, catalog: Catalog) -> None:
        frame = catalog.instances

        def doublings(*names: str) -> Reals:
            sizes = frame[list(names)].to_numpy(dtype=float, na_value=np.nan)
            return np.asarray(np.log2(sizes.clip(1)))

        self._tiles = doublings("tile_m", "tile_n", "tile_k")
        self._vector_widths = doublings("vector_a", "vector_b", "vector_c").sum(axis=1)
        self._classes = frame["template"].to_numpy(dtype=object)
        merges_groups = frame["groups_merged"].fillna(1).to_numpy(dtype=int) > 1
        self._is_plain = (frame["instruction"] == "xdl").to_numpy(dtype=bool) & ~merges_groups

    def best(self, wanted: Wanted) -> Indices:
        """Prefer a near tile, wide vectors and the winner's class, but take two a class in turn."""
        rows = wanted.bases[self._is_plain[wanted.bases]]
        distance = np.abs(self._tiles[rows] - np.log2(wanted.tile)).sum(axis=1)
        distance += np.where(self._classes[rows] == wanted.winning_class, 0, _OTHER_CLASS)
        distance -= self._vector_widths[rows]
        rows = rows[np.argsort(distance, kind="stable")]
        classes = pd.Series(self._classes[rows])
        rank_in_class = classes.groupby(classes).cumcount().to_numpy()
        return rows[np.argsort(rank_in_class // 2, kind="stable")][:_BASES_TRIED]


def has_lint_rules(catalog: Catalog, rows: Indices) -> bool:
    """Tell whether lint has rules for some XDL instance of these, as a proposal's base needs."""
    classes = catalog.instances[["template", "instruction"]].iloc[rows].drop_duplicates()
    examples = classes.index[classes["instruction"] == "xdl"]
    return any(instance_group(catalog[key], borrow_rules=True).bound for key in examples)


def propose(wanted: Sequence[Wanted], catalog: Catalog, gpu: Gpu) -> dict[int, Proposal]:
    """Find proposals, keyed by their positions in `wanted`.

    Each round judges the next variant of all that have none yet, in one call.
    """
    if not wanted:
        return {}
    ranking = _BaseRanking(catalog)
    pending = {
        key: _candidates(catalog, ranking.best(each), each.tile, gpu)
        for key, each in enumerate(wanted)
    }
    found: dict[int, Proposal] = {}
    while tried := {key: each for key, more in pending.items() if (each := next(more, None))}:
        trial = catalog_of([each.instance for each in tried.values()], catalog)
        ids = pd.Index([each.instance.id for each in tried.values()])
        rows = trial.instances.index.get_indexer(ids)
        problems = [wanted[key].problem for key in tried]
        verdicts = judge(trial, problems, np.arange(len(rows)), rows, gpu)
        runs = verdicts["runs"].to_numpy(dtype=bool, na_value=False)
        tiles = trial.instances["tile"].to_numpy(dtype=object)
        for key, problem, row, does_run in zip(tried, problems, rows, runs, strict=True):
            has_tile = tiles[row] == "x".join(map(str, wanted[key].tile))
            if does_run and has_tile and not unsafe(trial, array_of([problem]), [0], [row])[0]:
                found[key] = tried[key]
        pending = {key: pending[key] for key in tried if key not in found}
    return found


def _candidates(catalog: Catalog, bases: Indices, tile: Tile, gpu: Gpu) -> Iterator[Proposal]:
    """Yield the best variant of each base. Those with a drawback wait until a few have gathered."""
    waiting: list[Proposal] = []
    for number, row in enumerate(bases, start=1):
        base = catalog[catalog.instances.index[row]]
        variant = _best(retiled(base, tile, gpu.arch))
        if variant and not any(_drawbacks(variant)):
            yield Proposal(base, variant)
        elif variant:
            waiting.append(Proposal(base, variant))
        if len(waiting) == _MOST_WAITING or number == len(bases):
            yield from sorted(waiting, key=lambda proposal: _drawbacks(proposal.variant))
            waiting = []


def _drawbacks(variant: Variant) -> tuple[bool, bool, bool]:
    """Return a key that sorts a certain spill last, before it a likely one, then other advice."""
    must_spill = variant.registers is not None and variant.registers.must_spill
    return must_spill, variant.may_spill is not False, bool(variant.advice)


def _best(variants: Iterator[Variant]) -> Variant | None:
    """Return the first variant that does not risk spilling, or else the one that risks it least."""
    risky = []
    for variant in variants:
        if variant.may_spill is False:
            return variant
        risky.append(variant)
    return min(risky, key=_drawbacks, default=None)

"""The times and support verdicts that pruning rests on, and the loss against the kernels kept."""

import time
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ck_explorer.analysis.problem_sets import NO, UNKNOWN, YES, problem_sets, verdict_grid
from ck_explorer.analysis.prune.set_cover import Cover, Mask, Matrix, matrix, smallest_cover
from ck_explorer.analysis.timed_kernels import TimedKernel, timed_kernels
from ck_explorer.analysis.tolerance import ROUNDING
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.parallel import usable_processors
from ck_explorer.rules.support import candidate_rows
from ck_explorer.rules.support.verdicts import source_run
from ck_explorer.timings.groups import (
    Codes,
    distinct,
    fastest_positions,
    first_rows,
    group_codes,
    problem_codes,
    usable,
)

Counts = NDArray[np.int64]
Grid = NDArray[np.int8]
_MOST_SOLVES = 200
# About a minute of one processor.
_MANY_RUNS = 50_000


@dataclass(frozen=True)
class Evidence:
    """Kernels are numbered: the catalogue's instances, then those in `named`.

    `unit` gives each the number of the one that stands for it. It differs from its own where a
    logged name fits several instances, which then stay or go together.

    A contest is a problem on one GPU under one solver. `times` has a row for each contest and unit
    that was timed, with its `loss` against the best. `swept` says which contests have more than a
    winner. `could_run` counts the contests that a kernel was timed on or, where only the winner is
    known, must have taken part in. `needs` has a row for each set of units of which one must stay,
    lest a problem lose its last instance. `undecided` marks the kernels with an `unknown` verdict,
    and `unclear` counts the contests that have one.
    """

    named: list[TimedKernel]
    unit: Codes
    times: pd.DataFrame
    swept: Mask
    could_run: Counts
    needs: Matrix
    measured_signature: Mask
    undecided: Mask
    problems: int
    unclear: int
    unjudged: int
    other_version: int

    @property
    def sizes(self) -> Counts:
        return np.bincount(self.unit, minlength=len(self.unit))

    @property
    def wins(self) -> Counts:
        """By unit. Kernels that tie all win."""
        winners = self.times["unit"][self.times["loss"] <= ROUNDING]
        return np.bincount(winners, minlength=len(self.unit))


def _units(kernels: list[TimedKernel], instances: int) -> tuple[Codes, Codes]:
    """The unit of each kernel in the numbering of `Evidence`, and of each of `kernels`."""
    outside = np.array([not len(each.rows) for each in kernels], dtype=bool)
    unit = np.arange(instances + outside.sum())
    for each in kernels:
        if len(each.rows) > 1:
            unit[np.isin(unit, unit[each.rows])] = unit[each.rows].min()
    first = np.array([each.rows[0] if len(each.rows) else 0 for each in kernels], dtype=np.intp)
    first[outside] = np.arange(instances, len(unit))
    return unit, unit[first]


def _times(contests: Codes, units: Codes, times: NDArray[np.float64]) -> pd.DataFrame:
    least = np.full(contests.max() + 1, np.inf)
    np.minimum.at(least, contests, times)
    own = fastest_positions(pd.factorize(contests * (units.max() + 1) + units)[0], times)
    losses = times[own] / least[contests[own]] - 1
    return pd.DataFrame({"contest": contests[own], "unit": units[own], "loss": losses})


def _by_gpu(problems: pd.DataFrame) -> Iterator[tuple[Gpu, Codes, ProblemArray]]:
    archs, codes = distinct(problems, ("arch",))
    for code, stated in enumerate(archs):
        try:
            gpu = find_gpu(stated["arch"])
        except InputError:
            continue
        own = np.flatnonzero(codes == code)
        yield from ((gpu, own[at], each) for at, each in problem_sets(problems.iloc[own]))


def _supporters(problems: pd.DataFrame, catalog: Catalog) -> Iterator[tuple[Codes, Codes, Grid]]:
    """Some problems, the instances of their signature, and each verdict. Unavailable is no."""
    sets = [*_by_gpu(problems)]
    offered = {gpu: available(catalog, gpu.arch).to_numpy() for gpu in {each[0] for each in sets}}
    runs = sum(
        len(at) * int((source_run(catalog, each.like) & offered[gpu]).sum())
        for gpu, at, each in sets
    )
    if runs > _MANY_RUNS:
        warnings.warn(
            f"{catalog.name} is no known revision, so its own checks are run {runs:,} times, on "
            f"{counted(usable_processors(), 'processor')} and a signature at a time. To wait less, "
            "give the timings of fewer problems, or a catalogue filtered to fewer instances.",
            stacklevel=4,
        )
    for gpu, at, each in sets:
        rows = candidate_rows(catalog, each.like)
        present = offered[gpu][rows]
        verdicts = np.full((len(at), len(rows)), NO, dtype=np.int8)
        verdicts[:, present] = verdict_grid(each, catalog, rows[present], gpu)
        yield at, rows, verdicts


def _distinct_rows(table: Mask) -> Mask:
    packed = np.packbits(table, axis=1)
    return table[list({row.tobytes(): at for at, row in enumerate(packed)}.values())]


def gather(timings: pd.DataFrame, catalog: Catalog) -> Evidence:
    sweep = (timings["kind"] == "sweep").to_numpy(dtype=bool, na_value=False)
    # Two databases can name two winners for one problem. Neither has beaten the other.
    winner = np.where(sweep, -1, group_codes(timings, ("kernel",)))
    contests = problem_codes(timings.assign(_winner=winner), ["solver", "_winner"])
    good = usable(timings)
    if not good.any():
        raise InputError(
            f"None of the {len(timings):,} rows has a usable time, so nothing can be pruned. "
            "Rows that failed, were unsupported or are flagged do not count."
        )
    kernels, which = timed_kernels(timings[good], catalog)
    unit, units = _units(kernels, len(catalog))
    ran, by = contests[good], units[which]
    times = _times(ran, by, timings["time_ms"].to_numpy(dtype=float)[good])
    problems = timings.iloc[first_rows(contests)]
    swept = np.zeros(len(problems), dtype=bool)
    swept[ran[sweep[good]]] = True

    # A tuner tries one family, such as the grouped convolutions. Its winner tells which.
    families = catalog.instances["family"].cat.codes.to_numpy()
    family = np.full(len(problems), -2)
    family[ran[by < len(catalog)]] = families[by[by < len(catalog)]]
    timed = matrix(times["contest"], times["unit"], (len(problems), len(unit))).tocsr()
    could_run = np.bincount(times["unit"], minlength=len(unit))[unit]
    signature, judged = np.zeros(len(unit), dtype=bool), 0
    needs: list[Codes] = []
    undecided, unclear = np.zeros(len(unit), dtype=bool), 0
    for at, rows, verdicts in _supporters(problems, catalog):
        runs, maybe = verdicts == YES, verdicts == UNKNOWN
        signature[rows], judged = True, judged + len(at)
        seen = timed[at][:, unit[rows]].astype(bool).toarray()
        rivals = runs & (family[at, None] == families[rows]) & ~swept[at, None]
        could_run[rows] += (rivals & ~seen).sum(axis=0)
        # Whatever is within the tolerance was timed, so it is an instance unless a name was timed.
        outside = np.diff(timed[at][:, len(catalog) :].indptr) > 0
        exposed = (outside | (family[at] == -2)) & (runs | seen).any(axis=1)
        needs += [unit[rows[row]] for row in _distinct_rows((runs | seen)[exposed])]
        # Where no instance is known to run a problem, any undecided one may be its last.
        last = maybe[~(runs | seen).any(axis=1)].any(axis=0)
        needs += [unit[[row]] for row in rows[last]]
        undecided[rows] |= maybe.any(axis=0)
        unclear += int((maybe & ~seen).any(axis=1).sum())

    in_play = np.bincount(unit, could_run, len(unit)) > 0
    needs = [units for units in needs if in_play[units].all()]
    places = np.repeat(np.arange(len(needs)), [len(units) for units in needs])
    return Evidence(
        named=[each for each in kernels if not len(each.rows)],
        unit=unit,
        times=times,
        swept=swept,
        could_run=could_run,
        needs=matrix(places, np.concatenate([[], *needs]), (len(needs), len(unit))),
        measured_signature=signature,
        problems=int(problem_codes(timings[good]).max()) + 1,
        undecided=undecided,
        unclear=unclear,
        unjudged=len(problems) - judged,
        other_version=sum(each.other_version for each in kernels),
    )


def cover_within(evidence: Evidence, tolerance: float, seconds: float) -> Cover:
    """The fewest kernels that leave each problem a time within the tolerance, and an instance."""
    times = evidence.times[evidence.times["loss"] <= tolerance + ROUNDING]
    contests, seen = pd.factorize(times["contest"].to_numpy())
    near = matrix(contests, times["unit"], (len(seen), len(evidence.unit)))
    rows = sparse.vstack([near, evidence.needs], format="csr")
    return smallest_cover(rows, evidence.sizes, evidence.wins, seconds)


def losses(evidence: Evidence, chosen: Mask) -> "pd.Series[float]":
    """By contest, of those that keep a kernel that was timed on them."""
    times = evidence.times
    return times[chosen[times["unit"]]].groupby("contest")["loss"].min()


def _point(evidence: Evidence, cover: Cover) -> dict[str, object]:
    lost = losses(evidence, cover.chosen)
    known = lost[evidence.swept[lost.index]]
    return {
        "kept": cover.size,
        "worst_loss": known.max(),
        "mean_loss": np.expm1(np.log1p(known).mean()),
        "wins_kept": (lost <= ROUNDING).mean(),
        "minimal": cover.minimal,
    }


def _frontier(evidence: Evidence, tolerance: float, chosen: Cover, seconds: float) -> pd.DataFrame:
    """The smallest cover changes only at a loss that was measured, so this bisects among those."""
    deadline = time.monotonic() + seconds
    steps = np.unique(evidence.times["loss"])
    given = int(np.searchsorted(steps, tolerance + ROUNDING, side="right")) - 1
    covers = {given: chosen}

    def size(step: int) -> int:
        if step not in covers:
            share = (deadline - time.monotonic()) / 4
            covers[step] = cover_within(evidence, steps[step], share)
        return covers[step].size

    spans = deque([(0, given), (given, len(steps) - 1)])
    size(0), size(len(steps) - 1)
    while spans and len(covers) < _MOST_SOLVES and time.monotonic() < deadline:
        low, high = spans.popleft()
        if high - low > 1 and size(low) > size(high):
            size(middle := (low + high) // 2)
            spans += (low, middle), (middle, high)
    points = pd.DataFrame([_point(evidence, cover) for cover in covers.values()])
    points = points.sort_values(["kept", "worst_loss", "mean_loss"]).drop_duplicates("kept")
    return points[points["worst_loss"] < points["worst_loss"].cummin().shift(fill_value=np.inf)]


def _by_wins(evidence: Evidence, chosen: Cover) -> pd.DataFrame:
    """Without rivals' times, all that can be counted is the problems that keep their winner."""
    units = np.flatnonzero(chosen.chosen)
    units = units[np.argsort(-evidence.wins[units], kind="stable")]
    rank = np.full(len(evidence.unit), len(units))
    rank[units] = np.arange(len(units))
    winners = evidence.times[evidence.times["loss"] <= ROUNDING]
    first = pd.Series(rank[winners["unit"]]).groupby(winners["contest"].to_numpy()).min()
    kept = np.bincount(first, minlength=len(units))[: len(units)].cumsum() / len(first)
    unknown = dict.fromkeys(("worst_loss", "mean_loss"), np.nan)
    sizes = evidence.sizes[units].cumsum()
    return pd.DataFrame({"kept": sizes, **unknown, "wins_kept": kept, "minimal": False})


def curve(evidence: Evidence, tolerance: float, chosen: Cover, seconds: float) -> pd.DataFrame:
    if not evidence.swept.any():
        return _by_wins(evidence, chosen)
    return _frontier(evidence, tolerance, chosen, seconds).reset_index(drop=True)

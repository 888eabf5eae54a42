"""The times and support verdicts that pruning rests on.

Three terms are used throughout:

- A *kernel* is an instance of the catalogue, or a timed name that fits none. They are numbered in
  that order.
- A *unit* is a set of kernels that stay or go together, because one logged name fits them all. It
  has the number of its first kernel, so most kernels are their own unit.
- A *contest* is one problem on one GPU under one solver. A sweep has a time for each kernel that
  took part. A tuning database has only the winner's, and the others are those that could have run.

An instance can go only if it took part in some contest. On a scan of an unknown revision each
verdict means running CK's source, so only one such contest is confirmed for each instance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ck_explorer.analysis.arrays import Counts, Indices, Mask, Reals
from ck_explorer.analysis.problem_sets import problem_sets, verdict_grid
from ck_explorer.analysis.prune.set_cover import matrix
from ck_explorer.analysis.timed_kernels import TimedKernel, timed_kernels
from ck_explorer.analysis.tolerance import ROUNDING
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.rules.support import candidate_rows, judge_columns, runnable_rows
from ck_explorer.rules.support.verdicts import source_run
from ck_explorer.timings.groups import (
    distinct,
    fastest_positions,
    first_rows,
    group_codes,
    problem_codes,
    usable,
)

#: This is the family of a contest that no instance of the catalogue was timed on.
_NO_FAMILY = -2
#: Up to this many pairs of a signature, CK's source judges them all. Each takes a millisecond.
_FEW_PAIRS = 500
#: At most this many pairs of a signature are searched for the last instance of some problems.
_MOST_SEARCHED = 5_000


@dataclass(frozen=True)
class Contests:
    """What was measured."""

    #: It has the first row of the timings for each contest.
    problems: pd.DataFrame
    #: It has a row for each `contest` and `unit` that was timed, with its `loss` against the best.
    times: pd.DataFrame
    #: These two have a value for each contest. A tuner tries one family, which its winner tells.
    is_swept: Mask
    family: Indices
    unit_of_kernel: Indices
    #: These are the timed kernels that the catalogue lacks, in the order of their numbers.
    outside: list[TimedKernel]
    problem_count: int
    names_of_other_version: int

    @property
    def kernel_count(self) -> int:
        return len(self.unit_of_kernel)

    @property
    def unit_sizes(self) -> Counts:
        return np.bincount(self.unit_of_kernel, minlength=self.kernel_count)

    @property
    def unit_wins(self) -> Counts:
        """The contests that each unit won. Units that tie all win."""
        winners = self.times["unit"][self.times["loss"] <= ROUNDING]
        return np.bincount(winners, minlength=self.kernel_count)


@dataclass
class Evidence:
    """What the verdicts add to the measurements. The arrays have a value for each kernel."""

    contests: Contests
    #: It counts the contests that a kernel was timed on or must have taken part in.
    could_run: Counts
    #: It marks the kernels whose `could_run` is only a lower bound.
    partly_judged: Mask
    has_measured_signature: Mask
    has_unknown_verdict: Mask
    #: Of each of these sets of units one must stay, lest a problem lose its last instance.
    needs: list[Indices]
    #: These count the contests with an unknown verdict, and those with no known problem or GPU.
    unclear_contests: int
    unjudged_contests: int

    @property
    def took_part(self) -> Mask:
        """Whether each kernel's unit took part in any contest."""
        units = self.contests.unit_of_kernel
        return np.asarray(np.bincount(units, self.could_run, len(units))[units] > 0)

    def need_matrix(self) -> csr_array:
        """Return the needs as rows. One that holds a unit which stays anyway is met already."""
        took_part = self.took_part
        needs = [units for units in self.needs if took_part[units].all()]
        rows = np.repeat(np.arange(len(needs)), [len(units) for units in needs])
        shape = len(needs), self.contests.kernel_count
        return matrix(rows, np.concatenate([[], *needs]), shape)


def gather_evidence(timings: pd.DataFrame, catalog: Catalog) -> Evidence:
    contests = _contests(timings, catalog)
    count = contests.kernel_count
    evidence = Evidence(
        contests,
        could_run=np.bincount(contests.times["unit"], minlength=count)[contests.unit_of_kernel],
        partly_judged=np.zeros(count, dtype=bool),
        has_measured_signature=np.zeros(count, dtype=bool),
        has_unknown_verdict=np.zeros(count, dtype=bool),
        needs=[],
        unclear_contests=0,
        unjudged_contests=len(contests.problems),
    )
    times = contests.times
    timed = matrix(times["contest"], times["unit"], (len(contests.problems), count))
    for gpu, numbers, problems in _by_gpu_and_signature(contests.problems):
        _add_verdicts(evidence, catalog, gpu, numbers, problems, timed[numbers])
    return evidence


def _contests(timings: pd.DataFrame, catalog: Catalog) -> Contests:
    is_sweep = (timings["kind"] == "sweep").to_numpy(dtype=bool, na_value=False)
    # Two databases can name two winners for one problem. Neither has beaten the other.
    winners = np.where(is_sweep, -1, group_codes(timings, ("kernel",)))
    contest_of_row = problem_codes(timings.assign(_winner=winners), ["solver", "_winner"])
    is_usable = usable(timings) & timings["kernel"].notna().to_numpy()
    if not is_usable.any():
        raise InputError(
            f"None of the {len(timings):,} rows has a kernel and a usable time, so nothing can be "
            "pruned. Rows that failed, were unsupported or are flagged do not count."
        )
    rows, contests = timings[is_usable], contest_of_row[is_usable]
    kernels, kernel_of_row = timed_kernels(rows, catalog)
    unit_of_kernel, unit_of_timed = _units(kernels, len(catalog))
    units = unit_of_timed[kernel_of_row]

    problems = timings.iloc[first_rows(contest_of_row)]
    is_swept = np.zeros(len(problems), dtype=bool)
    is_swept[contests[is_sweep[is_usable]]] = True
    family = np.full(len(problems), _NO_FAMILY)
    is_instance = units < len(catalog)
    family[contests[is_instance]] = _families(catalog)[units[is_instance]]
    return Contests(
        problems,
        _losses(contests, units, rows["time_ms"].to_numpy(dtype=float)),
        is_swept,
        family,
        unit_of_kernel,
        outside=[each for each in kernels if not len(each.rows)],
        problem_count=int(problem_codes(rows).max()) + 1,
        names_of_other_version=sum(each.other_version for each in kernels),
    )


def _families(catalog: Catalog) -> Indices:
    return np.asarray(catalog.instances["family"].cat.codes, dtype=np.intp)


def _units(kernels: list[TimedKernel], instance_count: int) -> tuple[Indices, Indices]:
    """Return the unit of each numbered kernel, and the unit of each of these timed ones."""
    outside_count = sum(not len(each.rows) for each in kernels)
    units = np.arange(instance_count + outside_count)
    outside_numbers = iter(range(instance_count, len(units)))
    numbers = []
    for kernel in kernels:
        numbers.append(kernel.rows[0] if len(kernel.rows) else next(outside_numbers))
        if len(kernel.rows) > 1:
            merged = units[kernel.rows]
            units[np.isin(units, merged)] = merged.min()
    return units, units[numbers]


def _losses(contests: Indices, units: Indices, times: Reals) -> pd.DataFrame:
    """Return how much slower than the winner each unit's best time is, in each contest."""
    best_times = np.full(contests.max() + 1, np.inf)
    np.minimum.at(best_times, contests, times)
    pairs, _ = pd.factorize(contests * (units.max() + 1) + units)
    rows = fastest_positions(pairs, times)
    losses = times[rows] / best_times[contests[rows]] - 1
    return pd.DataFrame({"contest": contests[rows], "unit": units[rows], "loss": losses})


def _by_gpu_and_signature(problems: pd.DataFrame) -> Iterator[tuple[Gpu, Indices, ProblemArray]]:
    """Yield the contests that state their problem and a known architecture, in batches."""
    archs, codes = distinct(problems, ("arch",))
    for code, stated in enumerate(archs):
        try:
            gpu = find_gpu(stated["arch"])
        except InputError:
            continue
        numbers = np.flatnonzero(codes == code)
        for positions, batch in problem_sets(problems.iloc[numbers]):
            yield gpu, numbers[positions], batch


class _LazyVerdicts:
    """Verdicts with a row for each problem and a column for each of these rows of the catalogue.

    A verdict is pending while it waits for a run of CK's source. `confirm` updates them in place.
    """

    def __init__(self, catalog: Catalog, gpu: Gpu, problems: ProblemArray, rows: Indices) -> None:
        self._catalog, self._gpu, self._problems, self._rows = catalog, gpu, problems, rows
        needs_source = source_run(catalog, problems.like)[rows]
        judges_all = needs_source.sum() * len(problems) <= _FEW_PAIRS
        grid = verdict_grid(problems, catalog, rows, gpu, run_source=judges_all)
        self.runs, self.is_unknown = grid.runs, grid.unknown
        self.is_pending: Mask = grid.unknown & needs_source & (not judges_all)
        #: The nearest known revision's rules accept these pending pairs.
        self.is_likely: Mask = grid.likely & self.is_pending

    def confirm(self, pairs: Mask, enough: int | None = None) -> None:
        """Run the source on these pairs, or until `enough` of each problem's are known to run."""
        which, columns = np.nonzero(pairs)
        rows = self._rows[columns]
        table = judge_columns(self._catalog, self._problems, which, rows, self._gpu, enough=enough)
        is_unknown = table["runs"].isna().to_numpy()
        self.runs[which, columns] = table["runs"].to_numpy(dtype=bool, na_value=False)
        self.is_unknown[which, columns] = is_unknown
        self.is_pending[which, columns] = is_unknown & (enough is not None)


def _add_verdicts(
    evidence: Evidence,
    catalog: Catalog,
    gpu: Gpu,
    numbers: Indices,
    problems: ProblemArray,
    timed: csr_array,
) -> None:
    """Add one batch of contests. The grids here have a row a contest and a column an instance."""
    contests = evidence.contests
    evidence.has_measured_signature[candidate_rows(catalog, problems.like)] = True
    evidence.unjudged_contests -= len(numbers)
    rows = runnable_rows(catalog, problems.like, gpu)
    units = contests.unit_of_kernel[rows]
    was_timed = timed[:, units].astype(bool).toarray()
    family = contests.family[numbers]
    # An instance lost a contest that it could run, if its family was tuned and the losers unlogged.
    was_eligible = (family[:, None] == _families(catalog)[rows]) & ~was_timed
    was_eligible &= ~contests.is_swept[numbers, None]
    # The cover keeps a timed unit of each contest. Where that may be no instance, one must be kept.
    has_outside_time = np.diff(timed[:, len(catalog) :].indptr) > 0
    is_exposed = has_outside_time | (family == _NO_FAMILY)

    verdicts = _LazyVerdicts(catalog, gpu, problems, rows)
    runs, is_unknown, is_pending = verdicts.runs, verdicts.is_unknown, verdicts.is_pending
    if is_pending.any():
        lacks_instance = is_exposed & ~(runs | was_timed).any(axis=1)
        wins = contests.unit_wins[units]
        verdicts.confirm(_witnesses(verdicts.is_likely, was_eligible, lacks_instance, wins))
        # For these the nearest revision's rules found no instance, or a wrong one.
        still_lacking = is_pending & (lacks_instance & ~runs.any(axis=1))[:, None]
        if still_lacking.sum() <= _MOST_SEARCHED:
            verdicts.confirm(still_lacking, enough=1)
        evidence.partly_judged[rows] |= (is_pending & was_eligible).any(axis=0)

    evidence.could_run[rows] += (runs & was_eligible).sum(axis=0)
    evidence.has_unknown_verdict[rows] |= is_unknown.any(axis=0)
    evidence.unclear_contests += int((is_unknown & ~is_pending & ~was_timed).any(axis=1).sum())
    supports = runs | was_timed
    is_supported = supports.any(axis=1)
    evidence.needs += [units[row] for row in _distinct_rows(supports[is_exposed & is_supported])]
    # Where no instance is known to run a problem, any whose verdict is unknown may be its last.
    may_be_last = is_unknown[~is_supported].any(axis=0)
    evidence.needs += [np.array([unit]) for unit in units[may_be_last]]


def _witnesses(is_likely: Mask, was_eligible: Mask, lacks_instance: Mask, wins: Counts) -> Mask:
    """Choose the pairs to confirm, among those that the nearest revision's rules accept.

    Each instance gets one contest that it lost. Each contest that lacks an instance gets the one
    with the most wins elsewhere, since that one stays in any case.
    """
    asked = np.zeros_like(is_likely)
    lost = is_likely & was_eligible
    columns = np.flatnonzero(lost.any(axis=0))
    asked[lost.argmax(axis=0)[columns], columns] = True
    contests = np.flatnonzero(lacks_instance & is_likely.any(axis=1))
    asked[contests, np.where(is_likely[contests], wins, -1).argmax(axis=1)] = True
    return asked


def _distinct_rows(table: Mask) -> Mask:
    packed = np.packbits(table, axis=1)
    last_position = {row.tobytes(): position for position, row in enumerate(packed)}
    return table[list(last_position.values())]

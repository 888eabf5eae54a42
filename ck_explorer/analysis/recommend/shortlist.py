"""The kernels to try on a problem, best first, each with the measurement that speaks for it."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
import pandas as pd

from ck_explorer.analysis.aiter import catalog_for, tuned_names, verdicts_by_name
from ck_explorer.analysis.arrays import Indices
from ck_explorer.analysis.recommend.candidates import (
    AiterCandidates,
    Candidates,
    Identity,
    LibraryCandidates,
    MoeCandidates,
)
from ck_explorer.analysis.recommend.learning import Models, trained
from ck_explorer.analysis.recommend.pool import Pool
from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.formats.aiter import MOE, Family, family_of_problem
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import MoeProblem, Problem
from ck_explorer.rules.support import judge, runnable_rows

#: This many of the nearest problems vote on a kernel's split-K.
_SPLIT_VOTERS = 25


@dataclass(frozen=True)
class Measurement:
    """One kernel's result on one problem of the pool."""

    problem: str
    #: This is NaN for a win whose time is flagged.
    time_ms: float
    split_k: int
    #: This is the share by which it was slower than CK's best.
    loss: float
    as_twin: bool
    includes_transposes: bool


@dataclass(frozen=True)
class Suggestion:
    kernel: Identity
    split_k: int
    #: If this is true, `example` is of this very problem and GPU. Otherwise it is of a similar one.
    is_measured: bool
    example: Measurement
    score: float
    #: These count its wins on the most similar problems and on all related ones.
    similar_wins: int
    wins: int
    counts_twin: bool


@dataclass(frozen=True)
class Supporters:
    """How many kernels run a problem, whether they were ever timed or not."""

    running: int
    unknown: int
    total: int


@dataclass(frozen=True)
class Shortlist:
    problem: Problem
    gpu: Gpu
    #: This is the catalogue that judged the kernels, which is aiter's if `family` is set.
    catalog: Catalog
    family: Family | None
    models: Models
    pool: Pool | None
    suggestions: list[Suggestion]

    @property
    def is_from_other_gpu(self) -> bool:
        return self.pool is not None and self.pool.gpu.cus != self.gpu.cus

    def supporters(self) -> Supporters | None:
        """Count the kernels that run the problem. None means that nothing can judge them."""
        catalog, problem, gpu = self.catalog, self.problem, self.gpu
        if isinstance(problem, MoeProblem):
            return None
        if self.family:
            names = tuned_names(catalog, self.family)
            verdicts = verdicts_by_name(catalog, problem, gpu, names)["verdict"]
            return Supporters(int((verdicts == "yes").sum()), 0, len(names))
        rows = runnable_rows(catalog, problem, gpu)
        runs = judge(catalog, [problem], 0, rows, gpu)["runs"]
        return Supporters(int(runs.sum()), int(runs.isna().sum()), len(rows))


def similar_count(pool: Pool) -> int:
    """Return how many of the pool's problems count as the most similar."""
    problems = len(pool.problems)
    return min(problems, max(isqrt(problems), 10), 100)


def shortlist(
    problem: Problem, timings: pd.DataFrame, catalog: Catalog, gpu: Gpu, top: int
) -> Shortlist:
    models, pool = trained(timings, catalog, gpu, problem)
    family = _aiter_family(problem, catalog, pool)
    if family:
        catalog = catalog_for(catalog)
    suggestions = []
    if pool:
        candidates: Candidates
        if isinstance(problem, MoeProblem):
            candidates = MoeCandidates(pool, problem, catalog, gpu, timings)
        elif family:
            candidates = AiterCandidates(pool, problem, catalog, gpu)
        else:
            candidates = LibraryCandidates(pool, problem, catalog, gpu)
        suggestions = _best(candidates, pool, problem, gpu, top)
    return Shortlist(problem, gpu, catalog, family, models, pool, suggestions)


def _aiter_family(problem: Problem, catalog: Catalog, pool: Pool | None) -> Family | None:
    """Return the problem's family, if it is aiter's kernels that are to be listed."""
    if isinstance(problem, MoeProblem):
        return MOE
    family = family_of_problem(problem)
    if family is None or (pool and not pool.kernels.is_aiter):
        return None
    # CK's own library serves a plain batched GEMM too.
    return family if pool or family.variant or is_aiter(library_of(catalog)) else None


def _best(
    candidates: Candidates, pool: Pool, problem: Problem, gpu: Gpu, top: int
) -> list[Suggestion]:
    """Take the kernels by their time on this very problem, and then by their score."""
    if not candidates.possible.any():
        return []
    ranks = pool.similarity_ranks(problem, gpu)
    allowed = candidates.likely if candidates.likely.any() else candidates.possible
    scores = pool.scores(problem, gpu, allowed, ranks)

    # Another GPU's time on this problem is no measurement of it.
    nearest = int(ranks.argmin())
    was_measured = (
        pool.problems["problem"].iloc[nearest] == str(problem) and pool.gpu.cus == gpu.cus
    )
    own_number = nearest if was_measured else -1
    own_times = pool.times[pool.times["problem"].to_numpy() == own_number]
    # NaN sorts last, so a win with a flagged time comes between the times and the estimates.
    times = np.full(len(scores), np.nan)
    times[own_times["kernel"].to_numpy()] = own_times["time_ms"].fillna(np.inf).to_numpy()
    order = np.lexsort((-scores, times))
    waiting = order[candidates.possible[order]]

    found: list[Suggestion] = []
    while len(waiting) and len(found) < top:
        tried, waiting = np.split(waiting, [top - len(found)])
        for kernel, passes in zip(tried.tolist(), candidates.passes(tried), strict=True):
            if passes.any():
                history = pool.times[pool.times["kernel"].to_numpy() == kernel]
                record = _KernelRecord(pool, history, ranks, pool.splits[passes])
                found.append(
                    record.suggestion(candidates, kernel, own_number, float(scores[kernel]))
                )
    return found


class _KernelRecord:
    """One kernel's times in a pool. `valid_splits` are those that it takes on the new problem."""

    def __init__(
        self, pool: Pool, times: pd.DataFrame, ranks: Indices, valid_splits: Indices
    ) -> None:
        self._pool, self._valid_splits = pool, valid_splits
        self._times = {str(name): column.to_numpy() for name, column in times.items()}
        self._ranks = ranks[self._times["problem"]]

    def suggestion(
        self, candidates: Candidates, kernel: int, own_number: int, score: float
    ) -> Suggestion:
        """Sum up the kernel's record, with one example and the split-K to try.

        `own_number` is the new problem's position in the pool, or -1 if it was not measured.
        """
        times = self._times
        has_won = times["loss"] == 0
        is_similar_win = has_won & (self._ranks < similar_count(self._pool))
        has_time = ~np.isnan(times["time_ms"])
        is_own = (times["problem"] == own_number) & np.isin(times["split_k"], self._valid_splits)
        # The example is the nearest problem of the first of these kinds that has any.
        kinds = is_own, is_similar_win & has_time, is_similar_win, has_time, np.ones_like(has_won)
        rows = np.flatnonzero(next(kind for kind in kinds if kind.any()))
        example = self._measurement(rows[self._ranks[rows].argmin()])
        split_k = example.split_k if is_own.any() else self._usual_split()
        return Suggestion(
            kernel=candidates.identity(kernel, split_k),
            split_k=split_k,
            is_measured=bool(is_own.any()),
            example=example,
            score=score,
            similar_wins=int(is_similar_win.sum()),
            wins=int(has_won.sum()),
            counts_twin=bool(times["is_twin"].any()),
        )

    def _measurement(self, row: int) -> Measurement:
        times, problems = self._times, self._pool.problems
        number = times["problem"][row]
        return Measurement(
            problem=problems["problem"].iloc[number],
            time_ms=float(times["time_ms"][row]),
            split_k=int(times["split_k"][row]),
            loss=float(times["loss"][row]),
            as_twin=bool(times["is_twin"][row]),
            includes_transposes=bool(problems["includes_transposes"].iloc[number]),
        )

    def _usual_split(self) -> int:
        """Return the valid split that this kernel took most on the nearest problems."""
        nearest = np.argsort(self._ranks, kind="stable")[:_SPLIT_VOTERS]
        influence = self._times["share"][nearest] / np.sqrt(1 + np.arange(len(nearest)))
        # Where the very split is not valid, its vote goes to the one that is nearest by ratio.
        taken = self._times["split_k"][nearest].clip(1)
        choices = np.abs(np.log2(taken[:, None] / self._valid_splits)).argmin(axis=1)
        return int(self._valid_splits[np.bincount(choices, influence).argmax()])

"""Verdicts on many pairs of a problem and an instance at once.

The hand-written rules judge whole arrays of pairs in microseconds each. A class of an unknown
revision is judged by running its source, which takes about a millisecond a pair. So a caller whose
answer rests on only a few verdicts says how many running instances are `enough`. The nearest known
revision's rules then estimate every verdict, and the source confirms the caller's first choices.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.problem_array import ProblemArray, array_of
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support.candidates import ClassInstances, Kind, candidates, kind_key
from ck_explorer.rules.support.checks import RULES, AnyQuestion, Ints, Mask
from ck_explorer.rules.support.evaluation import (
    NOT_MODELLED,
    OTHER_SIGNATURE,
    PASSES,
    failures,
    first_rules,
    is_refusal,
    rule_column,
    sentences,
    verdict_column,
)
from ck_explorer.rules.support.mismatches import mismatches
from ck_explorer.rules.support.source import has_runnable_checks, source_of, source_verdicts
from ck_explorer.rules.support.usability import build_of, decide_runs

#: This bounds the memory that a rule's temporary arrays take.
_PAIRS_AT_ONCE = 100_000
_NOT_RUN = "its checks were not run, since the answer does not depend on them"


def candidate_rows(catalog: Catalog, problem: Problem) -> Ints:
    """Return the rows of `catalog.instances` that have the problem's signature."""
    return np.flatnonzero(candidates(catalog, Kind.of(problem)).class_number >= 0)


def runnable_rows(catalog: Catalog, problem: Problem, gpu: str | Gpu) -> Ints:
    """Return the `candidate_rows` without those that run no problem at all on the GPU."""
    build, rows = build_of(catalog, find_gpu(gpu).arch), candidate_rows(catalog, problem)
    build.examine(catalog, rows[~build.absent[rows]])
    not_ruled_out: Mask = build.usable(rows).to_numpy(dtype=bool, na_value=True)
    return rows[not_ruled_out]


def source_run(catalog: Catalog, problem: Problem) -> Mask:
    """Tell for each instance whether it has the signature, and only its source can judge it."""
    source, found = source_of(library_of(catalog)), candidates(catalog, Kind.of(problem))
    is_slow = [not each.is_known and has_runnable_checks(source, each) for each in found.classes]
    return np.array([*is_slow, False])[found.class_number]


def judge(
    catalog: Catalog,
    problems: Sequence[Problem],
    which: ArrayLike,
    rows: ArrayLike,
    gpu: str | Gpu,
    split_k: ArrayLike = 1,
    *,
    reasons: bool = False,
    enough: int | None = None,
) -> pd.DataFrame:
    """Return `verdict`, `rule`, `runs`, `likely` and, if asked for, `reason` for each pair.

    Pair i is `problems[which[i]]` and row `rows[i]` of `catalog.instances`. The two arrays and
    `split_k` broadcast together and are flattened. A split_k below 1 means CK's automatic one.

    `verdict` is CK's own. `runs` also needs a working kernel in the GPU's default build, and is
    missing where it is unknown. `likely` is `runs`, with an estimate in place of what is missing.

    With `enough`, the source is run for each problem only until that many of its pairs are known
    to run, from the first pair on. The pairs that it does not reach stay `unknown`.

    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10")
    >>> layers = [ckx.ConvProblem(8, c, 64, (56, 56), 3) for c in (3, 64)]
    >>> rows = candidate_rows(catalog, layers[0])
    >>> runs = judge(catalog, layers, [[0], [1]], rows, "MI300X")["runs"]
    >>> few, many = runs.to_numpy(dtype=bool).reshape(2, -1).sum(axis=1)
    >>> bool(few < many)
    True
    """
    device, pairs = find_gpu(gpu), _Pairs.of(which, rows, split_k)
    by_kind: dict[object, list[int]] = defaultdict(list)
    for number, problem in enumerate(problems):
        by_kind[kind_key(problem)].append(number)
    if len(by_kind) == 1:
        only = _Judge(catalog, array_of(problems), pairs, device, reasons)
        return only.verdicts(enough).frame(catalog, device, pairs.rows)

    kind_of, place_in_kind = np.zeros((2, len(problems)), dtype=np.int64)
    for kind, members in enumerate(by_kind.values()):
        kind_of[members] = kind
        place_in_kind[members] = range(len(members))

    verdicts, kinds = _Verdicts(len(pairs.rows), reasons), kind_of[pairs.which]
    for kind, members in enumerate(by_kind.values()):
        places = np.flatnonzero(kinds == kind)
        if len(places):
            sizes = array_of([problems[member] for member in members])
            own = _Pairs(
                place_in_kind[pairs.which[places]], pairs.rows[places], pairs.split_k[places]
            )
            verdicts.put(places, _Judge(catalog, sizes, own, device, reasons).verdicts(enough))
    return verdicts.frame(catalog, device, pairs.rows)


def judge_columns(
    catalog: Catalog,
    problems: ProblemArray,
    which: ArrayLike,
    rows: ArrayLike,
    gpu: str | Gpu,
    split_k: ArrayLike = 1,
    *,
    reasons: bool = False,
    enough: int | None = None,
) -> pd.DataFrame:
    """Do what `judge` does, for more problems than are worth making into objects."""
    device, pairs = find_gpu(gpu), _Pairs.of(which, rows, split_k)
    verdicts = _Judge(catalog, problems, pairs, device, reasons).verdicts(enough)
    return verdicts.frame(catalog, device, pairs.rows)


@dataclass(frozen=True)
class _Pairs:
    """For each pair: the number of its problem, the row of its instance, and its split-K."""

    which: Ints
    rows: Ints
    split_k: Ints
    #: The pairs are a grid of some problems by this many instances, with one split-K, if not 0.
    grid_width: int = 0

    @classmethod
    def of(cls, which: ArrayLike, rows: ArrayLike, split_k: ArrayLike) -> "_Pairs":
        which, rows, split_k = (np.asarray(each, dtype=np.int64) for each in (which, rows, split_k))
        is_grid = which.shape[1:] == (1,) and rows.ndim == 1 and split_k.ndim == 0
        which_flat, rows_flat, splits = map(np.ravel, np.broadcast_arrays(which, rows, split_k))
        return cls(which_flat, rows_flat, splits, len(rows) if is_grid else 0)


class _Verdicts:
    """For each pair: the code of its verdict, the code of an estimate, and perhaps its reason."""

    def __init__(self, count: int, with_reasons: bool) -> None:
        self.codes = np.full(count, OTHER_SIGNATURE, dtype=np.int8)
        self.estimates = self.codes.copy()
        self.reasons = np.full(count, "", dtype=object) if with_reasons else None

    def put(self, places: Ints, part: "_Verdicts") -> None:
        self.codes[places] = part.codes
        self.estimates[places] = part.estimates
        if self.reasons is not None:
            self.reasons[places] = part.reasons

    def frame(self, catalog: Catalog, gpu: Gpu, rows: Ints) -> pd.DataFrame:
        runs = decide_runs(catalog, gpu.arch, rows, self.codes)
        likely = runs.to_numpy(dtype=bool, na_value=True) & (self.estimates == PASSES)
        columns = {
            "verdict": verdict_column(self.codes),
            "rule": rule_column(self.codes),
            "runs": runs,
            "likely": likely,
        }
        if self.reasons is not None:
            hindered = (self.codes == PASSES) & ~runs.to_numpy(dtype=bool, na_value=False)
            _, self.reasons[hindered] = build_of(catalog, gpu.arch).obstacles(rows[hindered])
            columns["reason"] = self.reasons
        return pd.DataFrame(columns)


class _Judge:
    """Judges pairs whose problems are all of one kind."""

    def __init__(
        self, catalog: Catalog, problems: ProblemArray, pairs: _Pairs, gpu: Gpu, reasons: bool
    ) -> None:
        self._catalog, self._problems, self._pairs, self._gpu = catalog, problems, pairs, gpu
        self._kind = Kind.of(problems.like)
        self._candidates = candidates(catalog, self._kind)
        self._class_numbers = self._candidates.class_number[pairs.rows]
        self._source = source_of(library_of(catalog))
        self._found = _Verdicts(len(pairs.rows), reasons)
        #: The pairs that the rules leave open and that the source could decide.
        self._pending = np.zeros(len(pairs.rows), dtype=bool)

    def verdicts(self, enough: int | None) -> _Verdicts:
        self._explain_mismatches()
        if self._pairs.grid_width and len(self._pending) and self._found.reasons is None:
            self._apply_rules_to_grid()
        else:
            self._apply_rules_to_pairs()
        if self._pending.any():
            if enough is None:
                self._run_source(self._pending.copy())
            elif enough > 0:
                self._run_source_until(enough)
        return self._found

    def _by_class(self, chosen: Mask) -> Iterator[tuple[ClassInstances, Ints]]:
        for number, instances in enumerate(self._candidates.classes):
            places = np.flatnonzero(chosen & (self._class_numbers == number))
            if len(places):
                yield instances, places

    def _question(self, instances: ClassInstances, places: Ints) -> AnyQuestion:
        rows = self._candidates.row_in_class[self._pairs.rows[places]]
        sizes = self._problems.take(self._pairs.which[places])
        return instances.ask(rows, sizes, self._pairs.split_k[places], self._gpu)

    def _explain_mismatches(self) -> None:
        if self._found.reasons is not None and (self._class_numbers < 0).any():
            codes, texts = mismatches(self._catalog, self._kind)
            self._found.reasons[:] = np.array(texts, dtype=object)[codes[self._pairs.rows]]

    def _apply_rules_to_pairs(self) -> None:
        for instances, all_places in self._by_class(np.ones(len(self._pending), dtype=bool)):
            for start in range(0, len(all_places), _PAIRS_AT_ONCE):
                places = all_places[start : start + _PAIRS_AT_ONCE]
                self._apply_rules(instances, self._question(instances, places), places)

    def _apply_rules_to_grid(self) -> None:
        """Broadcast the problems against the instances, so that the terms of each are shared."""
        pairs, width = self._pairs, self._pairs.grid_width
        row_starts = np.arange(0, len(pairs.rows), width)
        for number, instances in enumerate(self._candidates.classes):
            columns = np.flatnonzero(self._class_numbers[:width] == number)
            if not len(columns):
                continue
            rows = self._candidates.row_in_class[pairs.rows[columns]]
            step = max(_PAIRS_AT_ONCE // len(columns), 1)
            for first in range(0, len(row_starts), step):
                starts = row_starts[first : first + step]
                sizes = self._problems.take(pairs.which[starts])
                upright = sizes.map(lambda size: np.reshape(size, (-1, 1)))
                question = instances.ask(rows, upright, pairs.split_k[:1], self._gpu)
                self._apply_rules(instances, question, starts[:, None] + columns)

    def _apply_rules(self, instances: ClassInstances, question: AnyQuestion, places: Ints) -> None:
        found, checks = self._found, instances.failures(question)
        codes = estimates = first_rules(checks, places.shape)
        if instances.has_rules and not instances.is_known:
            estimates = first_rules(failures(instances.rules, question), places.shape)
        found.codes[places], found.estimates[places] = codes, estimates
        if has_runnable_checks(self._source, instances):
            self._pending[places] = codes == NOT_MODELLED
        if found.reasons is not None:
            for check in checks:
                first_failed = np.flatnonzero(check.failed & (found.reasons[places] == ""))
                found.reasons[places[first_failed]] = sentences(check, first_failed)
            found.reasons[places[self._pending[places]]] = _NOT_RUN

    def _run_source(self, chosen: Mask) -> None:
        assert self._source is not None
        found, parts = self._found, list(self._by_class(chosen))
        asked = [(instances, self._question(instances, places)) for instances, places in parts]
        answers = source_verdicts(self._source, asked, explain=found.reasons is not None)
        for (_, places), verdicts in zip(parts, answers, strict=True):
            codes = np.array([each.code for each in verdicts])
            if found.reasons is None:
                # Tracing a refusal takes longer than its run, so the estimate names its rule.
                estimates = found.estimates[places]
                is_unnamed = (codes == RULES.index("other")) & is_refusal(estimates)
                codes[is_unnamed] = estimates[is_unnamed]
            else:
                found.reasons[places] = [each.reason for each in verdicts]
            found.codes[places] = found.estimates[places] = codes
        self._pending &= ~chosen

    def _run_source_until(self, enough: int) -> None:
        """Run the source in rounds, until no problem has a pending pair among its best `enough`.

        A problem's best pairs are its first that run or may run. Pairs that the estimate refuses
        come last. Each round reaches twice as far, so that wrong estimates cost few rounds.
        """
        found, which = self._found, self._pairs.which
        runs = decide_runs(self._catalog, self._gpu.arch, self._pairs.rows, found.codes)
        not_ruled_out = runs.to_numpy(dtype=bool, na_value=True)
        reach = enough
        while True:
            is_accepted = found.codes == PASSES
            hopeful = np.flatnonzero(not_ruled_out & (self._pending | is_accepted))
            hopeful = hopeful[np.lexsort((is_refusal(found.estimates[hopeful]), which[hopeful]))]
            problems, is_pending = which[hopeful], self._pending[hopeful]
            ranks = np.arange(len(hopeful)) - np.searchsorted(problems, problems)
            unsettled = problems[is_pending & (ranks < enough)]
            if not len(unsettled):
                return
            chosen = np.zeros(len(which), dtype=bool)
            chosen[hopeful[is_pending & (ranks < reach) & np.isin(problems, unsettled)]] = True
            self._run_source(chosen)
            reach *= 2

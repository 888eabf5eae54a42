"""How many instances can run one problem, and what change of the problem would let more run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog, subset
from ck_explorer.catalog.selection import mask
from ck_explorer.model.cautions import Caution
from ck_explorer.model.fix import Fix
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.rules.cautions import cautions
from ck_explorer.rules.support import candidate_rows, judge
from ck_explorer.rules.support.fixes import apply_fix
from ck_explorer.rules.support.status import FAULTY, Status, is_in_build, needing, needs_option
from ck_explorer.rules.support.usability import build_of
from ck_explorer.rules.support.verdict_table import VerdictTable, verdict_table

_FIXES_TRIED = 6
_MOST_CHANGES = 3
#: More instances are not more speed, so a change must at least multiply their number by this.
_LEAST_GAIN = 2
#: A further change is worth naming if it multiplies an earlier one's count by this.
_LEAST_IMPROVEMENT = 1.1


@dataclass(frozen=True)
class Tally:
    """The instances that have a problem's signature, each counted once."""

    runs: int
    unknown: int
    refused: int
    #: The kernel of each of these is empty or unusable, or does not compile.
    faulty: int
    #: These would run in a build with a CMake option that is off by default.
    optional: int
    not_built: int

    @classmethod
    def of(cls, verdicts: pd.DataFrame) -> "Tally":
        counts = Counter({str(name): n for name, n in verdicts["status"].value_counts().items()})
        return cls(
            runs=counts[Status.RUNS],
            unknown=counts[Status.UNKNOWN],
            refused=counts[Status.REFUSED],
            faulty=sum(counts[status] for status in FAULTY),
            optional=sum(count for status, count in counts.items() if needs_option(status)),
            not_built=counts[Status.NOT_BUILT],
        )

    @property
    def matching(self) -> int:
        """The instances that a default build for the GPU has, or may have."""
        return self.runs + self.unknown + self.refused + self.faulty

    @property
    def none_can_run(self) -> bool:
        return not self.runs and not self.unknown


@dataclass(frozen=True)
class Change:
    """A fix, with the number of instances that run the problem before and after it."""

    fix: Fix
    before: int
    after: int


@dataclass(frozen=True, eq=False)
class Why:
    """The verdicts of a catalogue's instances on one problem, and what follows from them."""

    catalog: Catalog
    problem: Problem
    gpu: Gpu
    split_k: int
    table: VerdictTable = field(repr=False)
    #: The filters that left no matching instance, where there were some.
    emptying_filters: Mapping[str, object] = field(default_factory=dict)

    @property
    def verdicts(self) -> pd.DataFrame:
        return self.table.frame

    def with_verdicts(self, verdicts: pd.DataFrame) -> "Why":
        """Return the same answer on a copy of the frame, which no user can have edited."""
        return replace(self, table=self.table._replace(frame=verdicts))

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.verdicts)

    @property
    def needed_options(self) -> Counter[str]:
        """For each CMake option that is off by default, the instances that it would let run."""
        options, statuses = (
            build_of(self.catalog, self.gpu.arch).options,
            self.verdicts["status"].to_numpy(),
        )
        return Counter(
            option for row, option in options.items() if statuses[row] == needing(option)
        )

    @cached_property
    def cautions(self) -> list[Caution]:
        return cautions(self.problem)

    @cached_property
    def changes(self) -> list[Change]:
        """The changes of the problem that are worth making, the commonest fix first."""
        kept: list[Change] = []
        for change in self.tried_changes():
            gains = change.after > change.before and change.after >= _LEAST_GAIN * change.before
            if gains and all(_improves_on(change, earlier) for earlier in kept):
                kept.append(change)
        return kept[:_MOST_CHANGES]

    def tried_changes(self) -> list[Change]:
        """Judge the commonest fixes on all matching instances.

        A fix also serves instances whose own least fix is another, and may lose some that ran.
        """
        rows = np.flatnonzero(is_in_build(self.verdicts["status"]))
        if len(rows) < _LEAST_GAIN * self.tally.runs:
            return []
        named = Counter(fix for row in rows.tolist() for fix in self.table.fixes.get(row, ()))
        changes = []
        for fix, _ in named.most_common(_FIXES_TRIED):
            problem, split_k = apply_fix(fix, self.problem, self.split_k)
            runs = judge(self.catalog, [problem], 0, rows, self.gpu, split_k)["runs"]
            changes.append(Change(fix, self.tally.runs, int(runs.sum())))
        return changes


def why(
    catalog: Catalog,
    problem: Problem,
    gpu: Gpu,
    split_k: int,
    filters: Mapping[str, object] | None = None,
) -> Why:
    """Judge the instances that pass the `filters`, which are arguments of `Catalog.filter`."""
    emptying: Mapping[str, object] = {}
    if filters:
        emptying = _emptying_filters(catalog, problem, gpu, filters)
        catalog = subset(catalog, mask(catalog.instances, filters))
    table = verdict_table(catalog, problem, gpu, split_k)
    return Why(catalog, problem, gpu, split_k, table, emptying)


def _emptying_filters(
    catalog: Catalog, problem: Problem, gpu: Gpu, filters: Mapping[str, object]
) -> Mapping[str, object]:
    """Find the filters that each remove every matching instance, or all if they do so together."""
    rows = candidate_rows(catalog, problem)
    candidates = catalog.instances.iloc[rows[~build_of(catalog, gpu.arch).absent[rows]]]
    if candidates.empty or mask(candidates, filters).any():
        return {}
    alone = {
        name: value for name, value in filters.items() if not mask(candidates, {name: value}).any()
    }
    return alone or filters


def _improves_on(change: Change, other: Change) -> bool:
    """Tell whether a change gains clearly more instances than another, or touches fewer sizes."""
    is_smaller = len(change.fix.changes) < len(other.fix.changes)
    return is_smaller or change.after > other.after * _LEAST_IMPROVEMENT

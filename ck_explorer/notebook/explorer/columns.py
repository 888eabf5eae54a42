"""The table's columns: the catalogue's, timing statistics and support verdicts.

Each is dictionary-encoded, which is what makes filtering, counting and sorting quick.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import ck_explorer as ckx
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.problems import Problem
from ck_explorer.timings.catalog_join import join
from ck_explorer.timings.groups import fastest_positions, problem_codes, usable

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Value = str | int | float | bool | None
#: The values that a column may have, or the whole numbers between which it must lie.
Allowed = tuple[Value, ...] | range


def allows(allowed: Allowed, value: Value) -> bool:
    # A range would compare anything but a whole number with each of its members in turn.
    return (isinstance(allowed, tuple) or isinstance(value, int)) and value in allowed


def _natural(value: Value) -> Any:
    """A key under which 32x64 comes before 128x64."""
    if not isinstance(value, str):
        return value
    parts = re.split(r"([0-9]{1,18})", value.lower())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


@dataclass(frozen=True, eq=False)
class Coded:
    """Row `i` has `values[codes[i]]`. The last value is None, for "does not apply"."""

    codes: Rows
    values: Sequence[Value]

    @classmethod
    def of(cls, column: "pd.Series[Any] | pd.Index[Any]") -> "Coded":
        codes, values = pd.factorize(column)
        return cls(np.where(codes < 0, len(values), codes), [*values.tolist(), None])

    def mask(self, allowed: Allowed) -> Mask:
        if isinstance(allowed, range):
            fits = [allows(allowed, value) for value in self.values]
        else:
            wanted = set(allowed)
            fits = [value in wanted for value in self.values]
        return np.array(fits).take(self.codes)

    def counts(self, rows: Rows) -> Rows:
        if len(rows) == len(self.codes):
            return self.totals
        return np.bincount(self.codes.take(rows), minlength=len(self.values))

    @cached_property
    def totals(self) -> Rows:
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def ascending(self) -> list[int]:
        """The codes in the order of their values."""
        last = len(self.values) - 1
        return [*sorted(range(last), key=lambda code: _natural(self.values[code])), last]

    def ranks(self, descending: bool) -> Rows:
        """A number for each row to sort by. Missing values come last in either direction."""
        *present, missing = self.ascending
        order = [*(reversed(present) if descending else present), missing]
        return np.argsort(order).take(self.codes)

    def at(self, rows: Rows) -> list[Value]:
        return [self.values[code] for code in self.codes.take(rows).tolist()]


class Columns:
    """A frame whose columns are coded when first used. Its index counts as the column `id`."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.names = frozenset(frame.columns)
        self._coded: dict[str, Coded] = {}

    def __getitem__(self, name: str) -> Coded:
        if name not in self._coded:
            self._coded[name] = Coded.of(
                self.frame[name] if name in self.names else self.frame.index
            )
        return self._coded[name]


_STATISTICS = ("measured", "problems", "wins", "best_tflops", "rival_ratio")


@dataclass(frozen=True, eq=False)
class Results:
    """`owners` has the row of each timing's instance, or -1. `summary` has a row an instance."""

    timings: Columns
    owners: Rows
    summary: Columns


def results(timings: pd.DataFrame, catalog: Catalog, gpu: str) -> Results:
    """Timings that state no GPU count for any, since nothing else would ever show them."""
    label, ids = timings["gpu"], catalog.instances.index
    rows = join(timings[(label == gpu) | label.isna() | (label == "")], catalog)
    named = rows["id"].cat
    owners = np.append(ids.get_indexer(named.categories), -1)[named.codes]

    good = usable(rows)
    timed, owner = rows[good], owners[good]
    problems = problem_codes(timed)
    winners = owner[fastest_positions(problems, timed["time_ms"].to_numpy(dtype=float))]
    pairs = pd.DataFrame({"owner": owner, "problem": problems}).drop_duplicates()["owner"]

    def tally(positions: Rows) -> Rows:
        return np.bincount(positions[positions >= 0], minlength=len(ids))

    tried = tally(pairs.to_numpy())
    best = np.full(len(ids) + 1, np.nan)
    np.fmax.at(best, owner, timed["tflops"].to_numpy(dtype=float))
    ratios = (timed["rival_ms"] / timed["time_ms"]).groupby(owner).median()
    values = (
        tried > 0,
        pd.arrays.IntegerArray(tried, tried == 0),
        pd.arrays.IntegerArray(tally(winners), tried == 0),
        best[:-1],
        ratios.reindex(range(len(ids))).to_numpy(),
    )
    summary = pd.DataFrame(dict(zip(_STATISTICS, values, strict=True)), index=ids)
    return Results(Columns(rows), owners, Columns(summary))


SUPPORT_COLUMNS = (
    *("verdict", "available", "rule", "reason", "fix"),
    *("all_rules", "all_reasons", "workgroups_per_cu"),
)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """`rank` puts what runs first, and what is meant for other problems last."""

    problem: Problem
    answers: pd.DataFrame
    columns: Columns
    rank: Rows
    label: str
    conclusion: str
    remarks: str

    @property
    def summary(self) -> str:
        return f"{self.conclusion} {self.remarks}"


def verdicts(catalog: Catalog, text: str, gpu: str, split_k: int) -> Verdicts:
    # Imported this late so that an explorer starts without the rules.
    from ck_explorer.analysis.workload.layers import label_with_types
    from ck_explorer.rules.support.answer import summary

    problem = parse_problem(text)
    answers = ckx.support(catalog, problem, gpu, split_k)
    frame = answers[[name for name in SUPPORT_COLUMNS if name in answers]].reindex(
        catalog.instances.index
    )
    yes, unknown = ((frame["verdict"] == word).to_numpy(dtype=bool) for word in ("yes", "unknown"))
    foreign = (frame["rule"] == "signature").to_numpy(dtype=bool, na_value=False)
    runs = yes & frame["available"].to_numpy(dtype=bool, na_value=False)
    rank = np.select([runs, yes, unknown, ~foreign], [0, 1, 2, 3], 4)
    m, n, k = problem.gemm_shape
    told = summary(catalog, problem, gpu, split_k, answers)
    # Its first line restates the question, which the boxes show.
    _, *notes = (part for part in told.parts if isinstance(part, str))
    if problem.kernel_layout != problem.layout:
        notes.insert(
            0,
            f"MIOpen transposes {problem.layout} tensors, which takes time, and runs an "
            f"{problem.kernel_layout} instance.",
        )
    remarks = " ".join([*notes, f"GEMM M {m:,}, N {n:,}, K {k:,}, on {gpu}."])
    label = label_with_types(problem)
    return Verdicts(problem, answers, Columns(frame), rank, label, told.conclusion, remarks)


def instance_columns(catalog: Catalog, arch: str | None) -> Columns:
    """With the LDS of that architecture. With none, the catalogue's own figures stay."""
    if arch is None:
        return Columns(catalog.instances)
    from ck_explorer.rules.occupancy import occupancy

    return Columns(catalog.instances.assign(lds_bytes=occupancy(catalog, arch)["lds_bytes"]))

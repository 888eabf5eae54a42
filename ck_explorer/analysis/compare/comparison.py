"""The tables of a comparison of two sets of timings.

A side's time for a problem is that of its fastest solver, since that is the one that MIOpen runs.
Where that solver is CK's on both sides, the table also says whether the kernel changed.
"""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ck_explorer.analysis.arrays import Counts, Indices, Reals, Texts
from ck_explorer.analysis.compare.kernel_changes import KernelChanges, kernel_changes
from ck_explorer.analysis.compare.pairing import TimedSide, pair
from ck_explorer.analysis.tolerance import exceeds
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.timings.groups import fastest_positions, usable

_DESCRIBING = ("direction", "data_type", "layout", "includes_transposes")


class WinnerChange(StrEnum):
    """What runs a problem in b, against what ran it in a."""

    SAME_KERNEL = "same kernel"
    OTHER_SPLIT_K = "other split-K"
    OTHER_KERNEL = "other kernel"
    #: One solver that is not CK's is the fastest on both sides.
    SAME_SOLVER = "same solver"
    OTHER_SOLVER = "other solver"
    #: CK is the fastest on both sides, but one does not name its kernel.
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False, repr=False)
class Speedups:
    """The members of `Comparison`, which documents them."""

    frame: pd.DataFrame
    regressions: pd.DataFrame
    failures: pd.DataFrame
    only_a: pd.DataFrame
    only_b: pd.DataFrame
    speedup: float
    tolerance: float
    ck_only: bool


@dataclass(frozen=True)
class TimingComparison:
    speedups: Speedups
    a: TimedSide
    b: TimedSide
    #: For each trait, the number of problems on which another kernel won and differs in it.
    changed_traits: Counter[str]


def compare_timings(
    a: pd.DataFrame, b: pd.DataFrame, tolerance: float, ck_only: bool
) -> TimingComparison:
    first, second = pair(a, b, ck_only)
    frame, changed_traits = _common_problems(first, second)
    only_a = _only_in(first, second)
    speedups = Speedups(
        frame=frame,
        regressions=frame[exceeds(1 / frame["speedup"], tolerance)],
        failures=only_a[only_a["other_side"] != "absent"],
        only_a=only_a,
        only_b=_only_in(second, first),
        speedup=geometric_mean(frame["speedup"]),
        tolerance=tolerance,
        ck_only=ck_only,
    )
    return TimingComparison(speedups, first, second, changed_traits)


def geometric_mean(speedups: "pd.Series[float]") -> float:
    return float(np.exp(np.log(speedups.to_numpy()).mean()))


def _fastest(side: TimedSide, problems: Indices) -> pd.DataFrame:
    """Return a row for each of these problems, with the fastest solver's time and CK's kernel."""
    rows = side.rows.iloc[side.shown_row[problems]].reset_index(drop=True)
    rival_wins, has_ck = side.rival_wins[problems], side.best_ck[problems] >= 0
    time_ms = side.time_ms[problems]
    rivals = typed(side.rows["rival"], TEXT).take(side.best_rival[problems], allow_fill=True)
    # The first half has CK's solver of each problem, and the second half its rival.
    solvers = union_categoricals([typed(rows["solver"], TEXT), rivals])
    own = np.arange(len(rows))
    return rows.assign(
        time_ms=time_ms,
        tflops=rows["tflops"].mask(rival_wins, rows["flop"] / time_ms / 1e9),
        solver=solvers.take(np.where(rival_wins, own + len(rows), own)),
        runs_ck=~rival_wins,
        ck_ms=side.ck_ms[problems],
        kernel=rows["kernel"].where(has_ck),
        split_k=rows["split_k"].where(has_ck),
    )


def _splits(rows: pd.DataFrame) -> Counts:
    """Return each row's split-K. A source that logs none did not split."""
    return rows["split_k"].to_numpy(dtype=np.int64, na_value=1)


def _common_problems(a: TimedSide, b: TimedSide) -> tuple[pd.DataFrame, Counter[str]]:
    problems = np.flatnonzero(a.timed & b.timed)
    first, second = _fastest(a, problems), _fastest(b, problems)
    kernels = kernel_changes(first, second)
    change = _change(first, second, kernels)
    columns = {
        "problem": first["problem"],
        "speedup": first["time_ms"] / second["time_ms"],
        "change": change,
        "changed_traits": typed(_trait_texts(first, second, kernels), TEXT),
        "time_ms_a": first["time_ms"],
        "time_ms_b": second["time_ms"],
        "ck_speedup": first["ck_ms"] / second["ck_ms"],
        "same_kernel_speedup": first["ck_ms"] / _time_of_same_kernel(first, problems, b),
    }
    for name in ("ck_ms", "runs_ck", "solver", "gpu", "kernel", "split_k", "tflops"):
        columns |= {f"{name}_a": first[name], f"{name}_b": second[name]}
    columns |= {name: first[name] for name in _DESCRIBING}
    frame = pd.DataFrame(columns).sort_values("speedup", kind="stable", ignore_index=True)

    trait_counts: Counter[str] = Counter()
    pairs = np.bincount(
        kernels.which[change == WinnerChange.OTHER_KERNEL], minlength=len(kernels.traits)
    )
    for traits, count in zip(kernels.traits, pairs.tolist(), strict=True):
        trait_counts += Counter(dict.fromkeys(traits, count))
    return frame, trait_counts


def _change(first: pd.DataFrame, second: pd.DataFrame, kernels: KernelChanges) -> "pd.Series[str]":
    both_ck = first["runs_ck"] & second["runs_ck"]
    neither_ck = ~first["runs_ck"] & ~second["runs_ck"]
    same_solver = first["solver"].astype(object) == second["solver"].astype(object)
    # The first condition that holds decides.
    conditions = {
        WinnerChange.SAME_SOLVER: neither_ck & same_solver,
        WinnerChange.OTHER_SOLVER: ~both_ck,
        WinnerChange.UNKNOWN: first["kernel"].isna() | second["kernel"].isna(),
        WinnerChange.OTHER_KERNEL: ~kernels.is_same,
        WinnerChange.OTHER_SPLIT_K: _splits(first) != _splits(second),
    }
    changes = list(WinnerChange)
    masks = [np.asarray(mask) for mask in conditions.values()]
    codes = np.select(
        masks,
        [changes.index(change) for change in conditions],
        default=changes.index(WinnerChange.SAME_KERNEL),
    )
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index([str(each) for each in changes])))


def _trait_texts(first: pd.DataFrame, second: pd.DataFrame, kernels: KernelChanges) -> Texts:
    """Write each row's changes to CK's kernel, as in `tile: 64x64x32 -> 128x64x32`."""
    distinct_texts = [
        "; ".join(f"{trait}: {old} -> {new}" for trait, (old, new) in traits.items())
        for traits in kernels.traits
    ]
    texts = np.array(distinct_texts, dtype=object)[kernels.which]
    before, after = _splits(first), _splits(second)
    are_named = (first["kernel"].notna() & second["kernel"].notna()).to_numpy()
    for row in np.flatnonzero((before != after) & are_named):
        split = f"split_k: {before[row]} -> {after[row]}"
        texts[row] = f"{texts[row]}; {split}" if texts[row] else split
    return texts


def _time_of_same_kernel(winners: pd.DataFrame, problems: Indices, b: TimedSide) -> Reals:
    """Return the least time in b of each of a's winners, with the same split-K, where b has one."""
    winner_of_problem = np.full(len(b.tried), -1)
    winner_of_problem[problems] = np.arange(len(problems))
    winner_of_row = winner_of_problem[b.problem_of_row]
    rows = np.flatnonzero(usable(b.rows) & (winner_of_row >= 0))
    found = np.full(len(problems), np.nan)
    if not len(rows):
        return found
    in_a, in_b = winners.iloc[winner_of_row[rows]], b.rows.iloc[rows]
    is_same = kernel_changes(in_a[["kernel"]], in_b[["kernel"]]).is_same
    is_same &= _splits(in_a) == _splits(in_b)
    which = winner_of_row[rows][is_same]
    times = in_b["time_ms"].to_numpy(dtype=float)[is_same]
    least = fastest_positions(which, times)
    found[which[least]] = times[least]
    return found


def _only_in(side: TimedSide, other: TimedSide) -> pd.DataFrame:
    problems = np.flatnonzero(side.timed & ~other.timed)
    names = ["problem", "gpu", "solver", "kernel", "split_k", "time_ms", "source", *_DESCRIBING]
    rows = _fastest(side, problems)[names]
    states = np.where(other.tried[problems], "no usable time", "absent")
    rows.insert(1, "other_side", pd.Series(pd.Categorical(states, ["absent", "no usable time"])))
    return rows

"""Which rows of two frames of timings are of one problem, and which row is each side's best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices, Mask, Reals
from ck_explorer.io.columns import concat
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.timings.groups import (
    distinct,
    fastest_positions,
    group_codes,
    problem_codes,
    usable,
)

#: These columns are what a log tells of a problem that it does not state in full.
_OUTLINE = (
    "operation",
    "direction",
    "data_type",
    "layout",
    "gemm_m",
    "gemm_n",
    "gemm_k",
    "flop",
    "bytes",
)
_GPU = ("gpu", "cus")


@dataclass(frozen=True)
class TimedSide:
    """One side's timings, with the problems of both sides numbered alike.

    `problem_of_row` has a value for each row. The other arrays have one for each problem.
    """

    rows: pd.DataFrame
    gpus: tuple[str, ...]
    problem_of_row: Indices
    #: The row of CK's fastest usable time, and that of the fastest rival. -1 means none.
    best_ck: Indices
    best_rival: Indices
    #: Whether the side has any row of the problem, even one that failed.
    tried: Mask

    @property
    def ck_ms(self) -> Reals:
        return self._times("time_ms", self.best_ck)

    @property
    def rival_ms(self) -> Reals:
        return self._times("rival_ms", self.best_rival)

    @property
    def time_ms(self) -> Reals:
        """The time of the fastest solver, which is the one that MIOpen runs."""
        return np.fmin(self.ck_ms, self.rival_ms)

    @property
    def rival_wins(self) -> Mask:
        return np.asarray(self.rival_ms < np.nan_to_num(self.ck_ms, nan=np.inf))

    @property
    def timed(self) -> Mask:
        return (self.best_ck >= 0) | (self.best_rival >= 0)

    @property
    def shown_row(self) -> Indices:
        """The row that describes each timed problem. It is CK's best, where CK has a time."""
        return np.where(self.best_ck >= 0, self.best_ck, self.best_rival)

    def _times(self, column: str, rows: Indices) -> Reals:
        times = self.rows[column].to_numpy(dtype=float, na_value=np.nan)
        return np.where(rows >= 0, times[rows], np.nan)


def unstated(rows: pd.DataFrame) -> Mask:
    """Mark the rows whose source does not state the problem."""
    return (rows["problem"].isna() | (rows["problem"] == "")).to_numpy(dtype=bool)


def pair(a: pd.DataFrame, b: pd.DataFrame, ck_only: bool) -> tuple[TimedSide, TimedSide]:
    """Match sides of one GPU each by problem, and sides of several by problem and GPU.

    With `ck_only`, the rivals' times are not looked at.
    """
    gpus = {"a": _gpus(a), "b": _gpus(b)}
    for name, own in gpus.items():
        if not own:
            raise InputError(f"{name} has no rows, so the runs have no problem in common.")
    with_several = [name for name, own in gpus.items() if len(own) > 1]
    if len(with_several) == 1:
        name = with_several[0]
        raise InputError(
            f"{name} has timings of several GPUs ({', '.join(gpus[name])}), and the other side of "
            f"one. Select one with gpu=, or as in {name}[{name}['gpu'] == {quoted(gpus[name][0])}]."
        )
    problems = _number_problems(a, b, by_gpu=bool(with_several))
    count = problems.max() + 1
    first = _side(a, gpus["a"], problems[: len(a)], count, ck_only)
    second = _side(b, gpus["b"], problems[len(a) :], count, ck_only)
    if not (first.timed & second.timed).any():
        raise _nothing_in_common(first, second)
    return first, second


def _gpus(rows: pd.DataFrame) -> tuple[str, ...]:
    """Name the GPUs of these rows. The number of CUs tells two of one name apart."""
    gpus, _ = distinct(rows, _GPU)
    names = [gpu["gpu"] or "an unstated GPU" for gpu in gpus]
    labels = []
    for name, gpu in zip(names, gpus, strict=True):
        is_ambiguous = names.count(name) > 1 and gpu["cus"]
        labels.append(f"{name} ({gpu['cus']} CUs)" if is_ambiguous else name)
    return tuple(labels)


def _number_problems(a: pd.DataFrame, b: pd.DataFrame, by_gpu: bool) -> Indices:
    """Give the rows of a, and then those of b, one number for each problem.

    A run that does not state its problem is known by its outline, provided that neither side has
    a second run with that outline. Otherwise it keeps a number of its own, and pairs with nothing.
    """
    context = ["includes_transposes", *_GPU] if by_gpu else ["includes_transposes"]
    columns = ["problem", *context, *_OUTLINE]
    both = concat([a[columns], b[columns]])
    stated = group_codes(both, ["problem", *context])
    is_vague = unstated(both)
    if not is_vague.any():
        return stated

    outlines = group_codes(both, [*context, *_OUTLINE])
    runs = np.concatenate([problem_codes(a), problem_codes(b) + len(a)])
    is_of_b = np.arange(len(both)) >= len(a)
    vague_runs = pd.DataFrame({"outline": outlines, "side": is_of_b, "run": runs})[is_vague]
    vague_runs = vague_runs.drop_duplicates()
    repeated = vague_runs["outline"][vague_runs.duplicated(["outline", "side"])]
    keys = pd.DataFrame(
        {
            "stated": np.where(is_vague, -1, stated),
            "outline": np.where(is_vague, outlines, -1),
            "run": np.where(is_vague & np.isin(outlines, repeated), runs, -1),
        }
    )
    return group_codes(keys, list(keys.columns))


def _side(
    rows: pd.DataFrame, gpus: tuple[str, ...], problems: Indices, count: int, ck_only: bool
) -> TimedSide:
    def fastest(column: str, counts: Mask) -> Indices:
        eligible = np.flatnonzero(counts)
        times = rows[column].to_numpy(dtype=float, na_value=np.nan)[eligible]
        winners = eligible[fastest_positions(problems[eligible], times)]
        best = np.full(count, -1, dtype=np.intp)
        best[problems[winners]] = winners
        return best

    has_rival = np.zeros(len(rows), dtype=bool)
    if not ck_only:
        is_good = (rows["rival_ms"] > 0) & rows["flag"].isna()
        has_rival = is_good.to_numpy(dtype=bool, na_value=False)
    return TimedSide(
        rows,
        gpus,
        problems,
        best_ck=fastest("time_ms", usable(rows)),
        best_rival=fastest("rival_ms", has_rival),
        tried=np.bincount(problems, minlength=count) > 0,
    )


def _example(name: str, side: TimedSide) -> str:
    timed = side.shown_row[side.timed]
    if not len(timed):
        return f"{name} has no usable time: its rows failed, were unsupported or are flagged."
    problem = side.rows["problem"].iloc[timed[0]]
    if unstated(side.rows)[timed[0]]:
        problem = "one that its source does not state"
    return f"{name} has {len(timed):,} on {', '.join(side.gpus)}, such as {quoted(problem)}."


def _nothing_in_common(a: TimedSide, b: TimedSide) -> InputError:
    sentences = ["The runs have no timed problem in common.", _example("a", a), _example("b", b)]
    in_a, in_b = (set(side.rows["includes_transposes"].dropna()) for side in (a, b))
    if in_a and in_b and in_a.isdisjoint(in_b):
        sentences.append(
            "Only one side's times include layout transposes, so they cannot be compared."
        )
    if unstated(a.rows).any() or unstated(b.rows).any():
        sentences.append("A ckProfiler log states its problem only if the command line is in it.")
    return InputError(" ".join(sentences))

"""The tables and the summary of a comparison."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.analysis.compare.pairing import Side, differences, pair, unstated
from ck_explorer.analysis.rivals import rivals_sentence
from ck_explorer.analysis.tolerance import ROUNDING, checked_tolerance
from ck_explorer.io.wording import counted, percent
from ck_explorer.report.answer import Answer, Column, Part, Table, first_of
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes, fastest_positions, usable
from ck_explorer.timings.readers.own_table import conform

_DESCRIBED = ("direction", "data_type", "layout", "includes_transposes")
_SIDED = ("gpu", "kernel", "split_k", "tflops")
CHANGES = ("same kernel", "other split-K", "other kernel")
_LABELS = ("Same kernel and split-K", "Same kernel, other split-K", "Another kernel won")
_MOST_LISTED = 5
_FIGURES = (
    Column("", "word", "  {}:"),
    Column("Problems", "word", " {},"),
    Column("Speed-up", "number", " {};"),
    Column("Faster", "number", " {} faster,"),
    Column("Slower", "number", " {} slower"),
)
_REGRESSIONS = (
    Column("Speed", "number", "  {},"),
    Column("a, ms", "number", " {} ->"),
    Column("b, ms", "number", " {} ms:"),
    Column("Problem", "code", " {}"),
    Column("", "prose", "\n    {}", under=True),
    Column("In a", "code", under=True),
    Column("In b", "code", under=True),
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. `str()` gives a summary.

    Attributes
    ----------
    frame, regressions : DataFrame
        The problems that both sides timed, the worst first, and those slower beyond `tolerance`.
    only_a, only_b : DataFrame
        The problems that one side alone timed.
    speedup : float
        The geometric mean of a's time over b's.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.compare(timings := ckx.load_timings().head(50), timings).speedup
    1.0
    """

    frame: pd.DataFrame
    regressions: pd.DataFrame
    only_a: pd.DataFrame
    only_b: pd.DataFrame
    speedup: float
    tolerance: float
    _answer: Answer

    def __repr__(self) -> str:
        return self._answer.text()

    def _repr_html_(self) -> str:
        return self._answer.html()


def _splits(rows: pd.DataFrame) -> NDArray[np.int64]:
    """A source that logs no split-K did not split."""
    return rows["split_k"].to_numpy(dtype=np.int64, na_value=1)


def _time_of_same_kernel(winners: pd.DataFrame, codes: Codes, b: Side) -> NDArray[np.float64]:
    """For each of a's winners, its least time in b with the same split-K, where b has one."""
    place = np.full(len(b.best), -1)
    place[codes] = np.arange(len(codes))
    rows = np.flatnonzero(usable(b.rows) & (place[b.codes] >= 0))
    theirs, ours = b.rows.iloc[rows], winners.iloc[place[b.codes[rows]]]
    same = differences(ours[["kernel"]], theirs[["kernel"]])[0] & (_splits(ours) == _splits(theirs))
    which, times = place[b.codes[rows]][same], theirs["time_ms"].to_numpy(dtype=float)[same]
    least = fastest_positions(which, times)
    found = np.full(len(codes), np.nan)
    found[which[least]] = times[least]
    return found


def _common(a: Side, b: Side) -> tuple[pd.DataFrame, Counter[str]]:
    """The main table, and how often each trait differs where another kernel won."""
    codes = np.flatnonzero((a.best >= 0) & (b.best >= 0))
    first, second = (side.rows.iloc[side.best[codes]].reset_index(drop=True) for side in (a, b))
    same, changes, which = differences(first, second)
    texts = ["; ".join(f"{t}: {x} -> {y}" for t, (x, y) in each.items()) for each in changes]
    resplit = _splits(first) != _splits(second)
    changed = np.array(texts, dtype=object)[which]
    changed[resplit] = [
        f"{text}{'; ' * bool(text)}split_k: {x} -> {y}"
        for text, x, y in zip(
            changed[resplit], _splits(first)[resplit], _splits(second)[resplit], strict=True
        )
    ]
    counts: Counter[str] = Counter()
    for each, count in zip(changes, np.bincount(which), strict=True):
        counts.update(dict.fromkeys(each, int(count)))
    before, after = (rows["time_ms"].to_numpy(dtype=float) for rows in (first, second))
    change = np.where(same, np.where(resplit, 1, 0), 2)
    columns = {
        "problem": first["problem"],
        "speedup": before / after,
        "change": pd.Categorical.from_codes(change, pd.Index(CHANGES)),
        "changed_traits": schema.typed(changed, schema.TEXT),
        "time_ms_a": before,
        "time_ms_b": after,
        "same_kernel_speedup": before / _time_of_same_kernel(first, codes, b),
        **{
            f"{name}_{letter}": rows[name]
            for name in _SIDED
            for letter, rows in (("a", first), ("b", second))
        },
        **{name: first[name] for name in _DESCRIBED},
    }
    frame = pd.DataFrame(columns).sort_values("speedup", kind="stable", ignore_index=True)
    return frame, counts


def _only(side: Side, other: Side) -> pd.DataFrame:
    codes = np.flatnonzero((side.best >= 0) & (other.best < 0))
    names = ["problem", "gpu", "kernel", "split_k", "time_ms", "source", *_DESCRIBED]
    rows = side.rows.iloc[side.best[codes]][names].reset_index(drop=True)
    states = pd.Index(["absent", "no usable time"])
    tried = (other.any[codes] >= 0).astype(np.int8)
    rows.insert(1, "other_side", pd.Series(pd.Categorical.from_codes(tried, states)))
    return rows


def compare(a: pd.DataFrame, b: pd.DataFrame, *, tolerance: float = 0.05) -> Comparison:
    """The speed-up of `b` over `a`, problem by problem, and whether the same kernel won.

    Parameters
    ----------
    a, b : DataFrame
        Timings, joined or not. Each side's fastest usable row stands for a problem.
    tolerance : float
        A problem that takes more than `1 + tolerance` times as long in `b` is a regression.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> tuned = ckx.load_timings().query("source == 'AMD diffusion database'")
    >>> result = ckx.compare(tuned.query("gpu == 'MI300X'"), tuned.query("gpu == 'MI355X'"))
    >>> len(result.frame), result.speedup > 1
    (350, True)
    """
    tolerance = checked_tolerance(tolerance)
    first, second = pair(conform(a), conform(b))
    frame, traits = _common(first, second)
    regressions = frame[_slower(frame["speedup"], tolerance)]
    only = _only(first, second), _only(second, first)
    answer = _summary(frame, traits, (first, second), only, tolerance)
    mean = geometric_mean(frame["speedup"])
    return Comparison(frame, regressions, *only, mean, tolerance, answer)


def geometric_mean(speedups: "pd.Series[float]") -> float:
    return float(np.exp(np.log(speedups.to_numpy()).mean()))


def _slower(speedups: "pd.Series[float]", tolerance: float) -> "pd.Series[bool]":
    return 1 / speedups > 1 + tolerance + ROUNDING


def _figures(title: str, groups: Mapping[str, pd.DataFrame], tolerance: float) -> Table:
    rows = [
        (
            label,
            counted(len(own), "problem"),
            f"{geometric_mean(own['speedup']):.3f}x",
            f"{_slower(1 / own['speedup'], tolerance).sum():,}",
            f"{_slower(own['speedup'], tolerance).sum():,}",
        )
        for label, own in groups.items()
        if len(own)
    ]
    return Table(title, _FIGURES, rows)


def _parts(frame: pd.DataFrame, tolerance: float) -> Iterator[Part]:
    kinds = zip(_LABELS, CHANGES, strict=True)
    yield _figures("", {label: frame[frame["change"] == each] for label, each in kinds}, tolerance)
    transposed = frame["includes_transposes"].to_numpy(dtype=bool, na_value=False)
    if transposed.all():
        yield "All these times include layout transposes."
    elif transposed.any():
        groups = {"With": frame[transposed], "Without": frame[~transposed]}
        yield _figures("Some times include layout transposes, on both sides", groups, tolerance)


def _regression(row: Mapping[Hashable, Any]) -> tuple[str, ...]:
    story = "the same kernel got slower"
    if row["change"] != CHANGES[0]:
        what = "another split-K" if row["change"] == CHANGES[1] else "another kernel"
        traits = f" ({row['changed_traits']})" * bool(row["changed_traits"])
        own = row["same_kernel_speedup"]
        story = f"{what} won{traits}" + (f"; a's own ran at {own:.3f}x" if own > 0 else "")
    return (
        f"{row['speedup']:.3f}x",
        *(f"{row[f'time_ms_{side}']:.4g}" for side in "ab"),
        row["problem"] or "a problem that is not stated",
        story,
        row["kernel_a"] or "",
        (row["kernel_b"] or "") * (row["change"] == CHANGES[2]),
    )


def _left_out(sides: tuple[Side, Side], only: tuple[pd.DataFrame, pd.DataFrame]) -> Iterator[str]:
    for name, other, rows in zip("ab", "ba", only, strict=True):
        tried = int((rows["other_side"] != "absent").sum())
        detail = f", of which {other} tried {tried:,} and has no usable time" * bool(tried)
        yield f"Only in {name}: {counted(len(rows), 'problem')}{detail}." * bool(len(rows))
    if neither := int(((sides[0].best < 0) & (sides[1].best < 0)).sum()):
        yield f"With no usable time on either side: {counted(neither, 'problem')}."
    for name, side in zip("ab", sides, strict=True):
        if flagged := int(side.rows["flag"].notna().sum()):
            yield f"Left out of {name}: {counted(flagged, 'flagged row')}."
    if any(unstated(side.rows).any() for side in sides):
        yield (
            "Runs that do not state their problem were paired by what they do state (direction, "
            "type, layout, sizes), where that fits one run a side. Check that they are one problem."
        )


def _summary(
    frame: pd.DataFrame,
    traits: Counter[str],
    sides: tuple[Side, Side],
    only: tuple[pd.DataFrame, pd.DataFrame],
    tolerance: float,
) -> Answer:
    a, b = (", ".join(side.gpus) for side in sides)
    regressions = frame[_slower(frame["speedup"], tolerance)]
    conclusion = (
        f"b ({b}) runs at {geometric_mean(frame['speedup']):.3f}x the speed of a ({a}): the "
        f"geometric mean over {counted(len(frame), 'problem')} in common. "
        f"{counted(len(regressions), 'regression') if len(regressions) else 'No regressions'}."
    )
    lines: list[Part] = [f"Faster and slower mean by more than {percent(tolerance)}."]
    lines += _parts(frame, tolerance)
    if traits:
        often = ", ".join(f"{name} ({count:,})" for name, count in traits.most_common(_MOST_LISTED))
        lines.append(f"Where another kernel won, what changed most often: {often}.")
    if worst := [*map(_regression, regressions.head(_MOST_LISTED).to_dict("records"))]:
        rest = first_of(_MOST_LISTED, len(regressions), "`regressions`")
        lines.append(Table("Regressions, worst first", _REGRESSIONS, worst, rest))
    lines.append("Each side's time is that of its fastest CK kernel.")
    for name, side in zip("ab", sides, strict=True):
        if side.rows["rival_ms"].notna().any():
            lines.append(f"  In {name}: {rivals_sentence(side.rows)}")
    return Answer(conclusion, [*lines, *_left_out(sides, only)])

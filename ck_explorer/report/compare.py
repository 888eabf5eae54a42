"""A comparison of two sets of timings in words."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ck_explorer.analysis.compare.comparison import (
    TimingComparison,
    WinnerChange,
    geometric_mean,
)
from ck_explorer.analysis.compare.pairing import TimedSide, unstated
from ck_explorer.analysis.tolerance import exceeds
from ck_explorer.io.wording import counted, percent
from ck_explorer.report.answer import Answer, CautionNote, Part
from ck_explorer.report.problem_labels import problem_labels
from ck_explorer.report.rivals import other_releases, rivals_sentence
from ck_explorer.report.table import Column, Table, first_of
from ck_explorer.timings.releases import release_label

_TITLES = {
    WinnerChange.SAME_KERNEL: "Same CK kernel and split-K",
    WinnerChange.OTHER_SPLIT_K: "Same CK kernel, other split-K",
    WinnerChange.OTHER_KERNEL: "Another CK kernel won",
    WinnerChange.SAME_SOLVER: "Same solver, outside CK",
    WinnerChange.OTHER_SOLVER: "Another solver won",
    WinnerChange.UNKNOWN: "CK, with a kernel that is not named",
}
_MOST_LISTED = 5
_FIGURES = (
    Column("", "word", "  {}:"),
    Column("Problems", "word", " {},"),
    Column("Speed-up", "number", " {};"),
    Column("Faster", "number", " {} faster,"),
    Column("Slower", "number", " {} slower"),
)
_FAILURES = (Column("Problem", "prose", "  {},"), Column("a, ms", "number", " {} ms in a"))
_REGRESSIONS = (
    Column("Speed", "number", "  {},"),
    Column("a, ms", "number", " {} ->"),
    Column("b, ms", "number", " {} ms:"),
    Column("Problem", "prose", " {}"),
    Column("", "prose", "\n    {}", under=True),
    Column("In a", "code", under=True),
    Column("In b", "code", under=True),
)


def comparison_answer(
    result: TimingComparison, older_a: Sequence[str], older_b: Sequence[str]
) -> Answer:
    """Sum up a comparison. `older_a` and `older_b` name the releases that each side left out."""
    speedups = result.speedups
    parts: list[Part] = [
        *_basis(result),
        other_releases(older_a, "The timings of a"),
        other_releases(older_b, "The timings of b"),
        *_breakdown(speedups.frame, speedups.tolerance),
    ]
    if result.changed_traits:
        counts = result.changed_traits.most_common(_MOST_LISTED)
        listed = ", ".join(f"{trait} ({count:,})" for trait, count in counts)
        parts.append(f"Where another CK kernel won, these traits changed most often: {listed}.")
    if len(speedups.failures):
        parts.append(_failures(speedups.failures))
    if len(speedups.regressions):
        parts.append(_regressions(speedups.regressions))
    for name, side in (("a", result.a), ("b", result.b)):
        if side.rows["rival_ms"].notna().any():
            parts.append(f"In {name}: {rivals_sentence(side.rows)}")
    return Answer(_conclusion(result), [*parts, *_left_out(result)])


def _described(side: TimedSide) -> str:
    release = release_label(side.rows)
    return ", ".join([*side.gpus, release] if release else side.gpus)


def _conclusion(result: TimingComparison) -> str:
    speedups = result.speedups
    count = len(speedups.regressions)
    regressions = counted(count, "regression") if count else "no regressions"
    sentence = "By CK's own times, b" if speedups.ck_only else "b"
    sentence += f" ({_described(result.b)})"
    if len(speedups.failures):
        sentence += (
            f" fails on {counted(len(speedups.failures), 'problem')} that a ran, and otherwise"
        )
    sentence += (
        f" runs at {speedups.speedup:.3f}x the speed of a ({_described(result.a)}), with "
        f"{regressions} among {counted(len(speedups.frame), 'problem')} in common"
    )
    if absent := len(speedups.only_a) - len(speedups.failures):
        sentence += f"; it has no time for {absent:,} more of a's"
    return f"{sentence}."


def _basis(result: TimingComparison) -> Iterator[str]:
    """Say what the figures mean, and what CK's own times would give."""
    speedups = result.speedups
    yield (
        "The speed-up is a geometric mean, and faster or slower means by more than "
        f"{percent(speedups.tolerance)}."
    )
    frame = speedups.frame
    if (frame["runs_ck_a"] & frame["runs_ck_b"]).all():
        yield "Each side's time is that of its fastest CK kernel."
        return
    yield "Each side's time is that of its fastest solver, in CK or not, since that one runs."
    own = frame["ck_speedup"].dropna()
    if len(own):
        slower = int(exceeds(1 / own, speedups.tolerance).sum())
        yield (
            f"CK's own kernels run at {geometric_mean(own):.3f}x, and are slower on {slower:,} of "
            f"{counted(len(own), 'problem')}. To compare those, use `ck_only` or --ck-only."
        )


def _figures(title: str, groups: Mapping[str, pd.DataFrame], tolerance: float) -> Table:
    rows = [
        (
            label,
            counted(len(problems), "problem"),
            f"{geometric_mean(problems['speedup']):.3f}x",
            f"{exceeds(problems['speedup'], tolerance).sum():,}",
            f"{exceeds(1 / problems['speedup'], tolerance).sum():,}",
        )
        for label, problems in groups.items()
        if len(problems)
    ]
    return Table(title, _FIGURES, rows)


def _breakdown(frame: pd.DataFrame, tolerance: float) -> Iterator[Part]:
    by_change = {title: frame[frame["change"] == change] for change, title in _TITLES.items()}
    yield _figures("", by_change, tolerance)
    is_transposed = frame["includes_transposes"].to_numpy(dtype=bool, na_value=False)
    if is_transposed.all():
        yield "All these times include layout transposes."
    elif is_transposed.any():
        groups = {"With": frame[is_transposed], "Without": frame[~is_transposed]}
        yield _figures("Some times include layout transposes, on both sides", groups, tolerance)


def _runner(row: Mapping[Hashable, Any], side: str) -> str:
    if row[f"runs_ck_{side}"]:
        return "CK"
    solver = row[f"solver_{side}"]
    return solver if isinstance(solver, str) else "another solver"


def _cause(row: Mapping[Hashable, Any]) -> str:
    match row["change"]:
        case WinnerChange.SAME_KERNEL:
            return "The same kernel got slower."
        case WinnerChange.SAME_SOLVER:
            return f"{_runner(row, 'a')} got slower."
        case WinnerChange.OTHER_SOLVER:
            return f"The fastest was {_runner(row, 'a')}, and is now {_runner(row, 'b')}."
        case WinnerChange.UNKNOWN:
            return "CK got slower, with a kernel that is not named."
    text = (
        "Another split-K won"
        if row["change"] == WinnerChange.OTHER_SPLIT_K
        else "Another kernel won"
    )
    if row["changed_traits"]:
        text += f" ({row['changed_traits']})"
    if row["same_kernel_speedup"] > 0:
        text += f", and a's kernel ran at {row['same_kernel_speedup']:.3f}x"
    return f"{text}."


def _regressions(regressions: pd.DataFrame) -> Table:
    worst = regressions.head(_MOST_LISTED)
    labels = problem_labels(worst["problem"].tolist())
    rows = []
    for row, label in zip(worst.to_dict("records"), labels, strict=True):
        kernel_a = row["kernel_a"] if row["runs_ck_a"] and pd.notna(row["kernel_a"]) else ""
        kernel_b = row["kernel_b"] if row["runs_ck_b"] and pd.notna(row["kernel_b"]) else ""
        if row["change"] in (WinnerChange.SAME_KERNEL, WinnerChange.OTHER_SPLIT_K):
            kernel_b = ""
        figures = f"{row['speedup']:.3f}x", f"{row['time_ms_a']:.4g}", f"{row['time_ms_b']:.4g}"
        rows.append((*figures, label, _cause(row), kernel_a, kernel_b))
    remark = first_of(len(rows), len(regressions), "`regressions`")
    return Table("Regressions, worst first", _REGRESSIONS, rows, remark)


def _failures(failures: pd.DataFrame) -> Table:
    first = failures.head(_MOST_LISTED)
    labels = problem_labels(first["problem"].tolist())
    rows = [(label, f"{time:.4g}") for label, time in zip(labels, first["time_ms"], strict=True)]
    remark = first_of(len(rows), len(failures), "`failures`")
    return Table("Failed, unsupported or flagged in b", _FAILURES, rows, remark)


def _only_in(name: str, other: str, rows: pd.DataFrame) -> str:
    if rows.empty:
        return ""
    sentence = f"Only {name} has a time for {counted(len(rows), 'problem')}"
    if tried := int((rows["other_side"] != "absent").sum()):
        sentence += f"; {other} tried {tried:,} of them and has no usable time"
    return f"{sentence}."


def _left_out(result: TimingComparison) -> Iterator[Part]:
    speedups = result.speedups
    yield _only_in("a", "b", speedups.only_a)
    yield _only_in("b", "a", speedups.only_b)
    if neither := int((~result.a.timed & ~result.b.timed).sum()):
        yield f"Neither side has a usable time for {counted(neither, 'problem')}."
    for name, side in (("a", result.a), ("b", result.b)):
        if flagged := int(side.rows["flag"].notna().sum()):
            yield f"The comparison leaves out {counted(flagged, 'flagged row')} of {name}."
    if unstated(result.a.rows).any() or unstated(result.b.rows).any():
        yield CautionNote(
            "Runs that do not state their problem were paired by what they do state (direction, "
            "type, layout, sizes), where that fits one run a side. Check that they are one problem."
        )

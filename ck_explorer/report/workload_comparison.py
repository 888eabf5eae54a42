"""A comparison of two workloads as an answer."""

from collections.abc import Iterator

import pandas as pd

from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.analysis.workload.comparison import Changes
from ck_explorer.io.wording import counted, percent
from ck_explorer.report.answer import Answer, CautionNote, Drawing, Part
from ck_explorer.report.table import Table
from ck_explorer.report.workload import MOST_ROWS, Shown, frame_table, listed
from ck_explorer.report.workload_advice import milliseconds
from ck_explorer.report.workload_bars import Bar, bar_chart

_MOST_NAMED_OPS, _MOST_BARS = 3, 12
_KEY = {"op": Shown("Op", "code"), "shape": Shown("Shape", "prose")}
_TIMES = {
    "a_ms": Shown("a ms", format=",.3f"),
    "b_ms": Shown("b ms", format=",.3f"),
    "change_ms": Shown("Change", format="+,.3f"),
}


def _signed(change_ms: float) -> str:
    return f"+{milliseconds(change_ms)}" if change_ms > 0 else milliseconds(change_ms)


def _side(name: str, side: Breakdown) -> str:
    where = f" on {side.gpu_name}" if side.gpu_name else ""
    return f"{milliseconds(side.total_ms)} in {name}{where}"


def _conclusion(changes: Changes) -> str:
    a, b = changes.a, changes.b
    totals = f"Kernels took {_side('a', a)}, and {_side('b', b)}"
    if not changes.frame["change_ms"].any():
        return f"{totals}. No op or layer differs in its time."
    change_ms = b.total_ms - a.total_ms
    size = milliseconds(abs(change_ms))
    if a.total_ms:
        size += f" ({percent(abs(change_ms) / a.total_ms)})"
    text = f"{totals}, which is {size} {'more' if change_ms > 0 else 'less'}."
    largest = changes.ops[changes.ops["change_ms"] != 0].head(_MOST_NAMED_OPS)
    named = [
        f"{op} ({_signed(change)})"
        for op, change in zip(largest["op"], largest["change_ms"], strict=True)
    ]
    return f"{text} The largest changes are in {listed(named)}." if named else text


def _step_cautions(changes: Changes) -> Iterator[CautionNote]:
    a_ms, b_ms = changes.a.total_ms, changes.b.total_ms
    steps, ratio = changes.marked_steps, changes.call_ratio
    if steps and steps[0] != steps[1]:
        yield CautionNote(
            f"The two hold different numbers of steps: {steps[0]:,} in a and {steps[1]:,} in b. "
            f"One step took {milliseconds(a_ms / steps[0])} in a and "
            f"{milliseconds(b_ms / steps[1])} in b. The figures here are totals."
        )
    elif ratio and ratio != 1:
        yield CautionNote(
            f"The two seem to hold different numbers of steps: b calls most ops {float(ratio):.3g} "
            f"times as often as a. For as many calls as a, b took {milliseconds(b_ms / ratio)}. "
            "The figures here are totals."
        )


def _kernels_without_op(changes: Changes) -> str:
    a_ms, b_ms = (
        side.kernels.loc[side.kernels["op"].isna(), "time_ms"].sum()
        for side in (changes.a, changes.b)
    )
    if not a_ms and not b_ms:
        return ""
    return (
        f"Kernels under no op took {milliseconds(a_ms)} in a and {milliseconds(b_ms)} in b. They "
        "are matched by name, and may be of a step that was recorded only in part."
    )


def _chart(changes: Changes) -> Drawing:
    bars = []
    for row in changes.ops.head(_MOST_BARS).to_dict("records"):
        if change := row["change_ms"]:
            bars.append(Bar(row["op"], (max(-change, 0), max(change, 0)), _signed(change)))
    return bar_chart("Change by op", bars, ("less in b", "more in b"))


def _matched_table(frame: pd.DataFrame, most: int) -> Table:
    both = frame[frame["only_in"].isna()]
    rows = both[(both["change_ms"] != 0) | both["kernel_changed"]]
    after = rows["b_kernel"].mask(rows["a_kernel"] == rows["b_kernel"], "another of its kind")
    kernels = (rows["a_kernel"] + " → " + after).where(rows["kernel_changed"])
    shown = {**_KEY, **_TIMES, "kernels": Shown("Changed kernel", "prose")}
    title = "Ops and layers that both have"
    return frame_table(title, rows.assign(kernels=kernels), shown, most, "comparison.frame")


def _one_sided_table(frame: pd.DataFrame, side: str, most: int) -> Table:
    rows = frame[frame["only_in"].fillna("") == side]
    time = f"{side}_ms"
    shown = {**_KEY, time: _TIMES[time], f"{side}_kernel": Shown("Kernel", "prose")}
    title = f"Only in {side}: {counted(len(rows), 'row')} with {milliseconds(rows[time].sum())}"
    return frame_table(title, rows, shown, most, "comparison.frame")


def answer(changes: Changes, most: int = MOST_ROWS) -> Answer:
    frame = changes.frame
    parts: list[Part] = [
        *_step_cautions(changes),
        _chart(changes),
        _matched_table(frame, most),
        _one_sided_table(frame, "a", most),
        _one_sided_table(frame, "b", most),
        _kernels_without_op(changes) if frame["change_ms"].any() else "",
    ]
    for name, side in (("a", changes.a), ("b", changes.b)):
        parts += [f"In {name}: {note}" for note in side.trace.notes]
    return Answer(_conclusion(changes), parts)

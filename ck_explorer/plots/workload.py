"""The charts of a workload, and of a comparison of two."""

from typing import TYPE_CHECKING

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.workload.layers import TIME_PARTS
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import whole
from ck_explorer.plots.style import BLUE, GREY, ORANGE, empty, figure, safe

if TYPE_CHECKING:
    import ck_explorer as ckx

_LONGEST_LABEL = 70


def _frame(result: object, name: str, column: str, origin: str) -> pd.DataFrame:
    frame = None if isinstance(result, pd.DataFrame) else getattr(result, name, None)
    if not isinstance(frame, pd.DataFrame) or column not in frame:
        raise InputError(f"This chart takes the result of {origin}.")
    return frame


def _numbered(labels: "pd.Series[str]") -> list[str]:
    """Number the labels, since plotly would draw equal ones on one row."""
    return [safe(f"{rank}. {label[:_LONGEST_LABEL]}") for rank, label in enumerate(labels, start=1)]


def _hover(rows: pd.DataFrame, *columns: str) -> list[str]:
    cells = rows[list(columns)].fillna("").itertuples(index=False)
    return ["<br>".join(safe(cell) for cell in row if cell) for row in cells]


def _bars(
    name: str, colour: str, labels: list[str], times: "pd.Series[float]", hover: list[str]
) -> go.Bar:
    return go.Bar(
        x=times.tolist(),
        y=labels,
        name=name,
        orientation="h",
        marker_color=colour,
        hovertext=hover,
        hovertemplate=f"%{{x:.3g}} ms, {name}<br>%{{hovertext}}<extra></extra>",
    )


def _bar_figure(bars: list[go.Bar], title: str, caption: str, axis: str) -> go.Figure:
    return figure(
        bars,
        title,
        caption,
        24 + 22 * len(bars[0].y),
        barmode="relative",
        xaxis={"title_text": axis},
        yaxis={"autorange": "reversed", "type": "category", "automargin": True},
    )


def op_times(workload: "ckx.Workload", top: int = 20) -> go.Figure:
    """Draw a bar for the kernel time of each op of the whole trace.

    Parameters
    ----------
    workload : Workload
    top : int
        How many of the heaviest ops to draw.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.plots.op_times(ckx.load_workload(), top=1).data[0].y
    ('1. record_param_comms',)
    """
    ops = _frame(workload, "ops", "is_op", "ckx.read_workload()")
    rows = ops.head(whole(top, "top"))
    if rows.empty:
        return empty("Time by op", "The workload has no times. Those take a profiler's trace.")
    labels, hover = _numbered(rows["op"]), _hover(rows, "served_by", "shape")
    bars = [
        _bars("an op", BLUE, labels, rows["time_ms"].where(rows["is_op"], 0), hover),
        _bars("a kernel under no op", GREY, labels, rows["time_ms"].mask(rows["is_op"], 0), hover),
    ]
    caption = (
        f"The heaviest {len(rows):,} of {counted(len(ops), 'op')} take {rows['share'].sum():.0%} "
        "of all kernel time."
    )
    return _bar_figure(bars, "Time by op", caption, "Kernel time (ms)")


def layer_times(workload: "ckx.Workload", top: int = 20) -> go.Figure:
    """Draw a bar for each layer's GPU time, stacked by compute kernel, transposes and the rest.

    Parameters
    ----------
    workload : Workload
    top : int
        How many of the heaviest layers to draw.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> [bars.name for bars in ckx.plots.layer_times(ckx.load_workload()).data]
    ['compute kernel', 'transposes', 'the rest']
    """
    timed = _frame(workload, "layers", "kernel_ms", "ckx.read_workload()").dropna(subset="time_ms")
    rows = timed.head(whole(top, "top"))
    if rows.empty:
        return empty("Time by layer", "No layer has a time. That takes a trace with shapes.")
    labels, hover = _numbered(rows["layer"]), _hover(rows, "problem", "served_by")
    bars = [
        _bars(name, colour, labels, rows[column], hover)
        for (column, name), colour in zip(TIME_PARTS.items(), (BLUE, ORANGE, GREY), strict=True)
    ]
    caption = (
        f"The heaviest {len(rows):,} of {counted(len(timed), 'layer')} take "
        f"{rows['share'].sum():.0%} of all kernel time. The rest of a layer is clearing, casts, "
        "im2col and bias."
    )
    return _bar_figure(bars, "Time by layer", caption, "GPU time (ms)")


def workload_changes(comparison: "ckx.WorkloadComparison", top: int = 20) -> go.Figure:
    """Draw a bar for the milliseconds that each op and layer gained or lost between two traces.

    Parameters
    ----------
    comparison : WorkloadComparison
        What `compare` returns for two workloads.
    top : int
        How many of the largest changes to draw.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> same = ckx.compare(ckx.load_workload(), ckx.load_workload())
    >>> len(ckx.plots.workload_changes(same).data)
    0
    """
    frame = _frame(comparison, "frame", "a_kernel", "ckx.compare() of two workloads")
    changed = frame[frame["change_ms"] != 0]
    rows = changed.head(whole(top, "top"))
    if rows.empty:
        return empty("Change by op and layer", "No op or layer differs in its time.")
    labels = _numbered((rows["op"] + " " + rows["shape"].fillna("")).str.strip())
    hover = _hover(rows.assign(a="a: " + rows["a_kernel"], b="b: " + rows["b_kernel"]), "a", "b")
    bars = [
        _bars("less in b", BLUE, labels, rows["change_ms"].clip(upper=0), hover),
        _bars("more in b", ORANGE, labels, rows["change_ms"].clip(lower=0), hover),
    ]
    caption = (
        f"These are the largest {len(rows):,} of {counted(len(changed), 'change')}. All of them "
        f"add up to {frame['change_ms'].sum():+.3g} ms."
    )
    return _bar_figure(bars, "Change by op and layer", caption, "Kernel time of b less a (ms)")

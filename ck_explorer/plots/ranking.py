"""Draws the kernels that ran one problem, fastest first."""

from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import whole
from ck_explorer.model.problems import Problem
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.groups import TimingGroup, group_timings
from ck_explorer.plots.hover import hover_and_ids
from ck_explorer.plots.marks import mark_each_row
from ck_explorer.plots.style import PALETTE, empty, safe
from ck_explorer.timings.groups import IDENTITY, problem_codes
from ck_explorer.timings.schema import require

_TITLE = "Candidates, fastest first"
_NAMING = ("tile", "scheduler", "pipeline_version", "specialization", "split_k")


class _Subplot(NamedTuple):
    column: str
    title: str
    number_format: str
    #: Its left and right edge, as shares of the figure's width.
    domain: tuple[float, float]
    #: plotly's suffix for its x axis.
    suffix: str


_SUBPLOTS = (
    _Subplot("time_ms", "time (ms)", ".3g", (0, 0.44), ""),
    _Subplot("padding_waste", "padding waste", ".0%", (0.49, 0.69), "2"),
    _Subplot("cu_use", "CU use", ".0%", (0.76, 0.96), "3"),
)


def _bar_names(rows: pd.DataFrame) -> list[str]:
    """Name each row by its rank, its tile, and whichever other traits tell the rows apart."""
    columns = ["tile", *(name for name in _NAMING[1:] if rows[name].nunique() > 1)]
    names = []
    for rank, (_, row) in enumerate(rows.iterrows(), start=1):
        words = []
        for column, value in row[columns].dropna().items():
            words.append(f"split-K {value}" if column == "split_k" else str(value))
        name = " ".join(words) or str(row["kernel"])[:40]
        names.append(safe(f"{rank}. {name}"))
    return names


def _bars(rows: pd.DataFrame) -> list[dict[str, Any]]:
    names = _bar_names(rows)
    hover = hover_and_ids(rows)
    traces = []
    for subplot, colour in zip(_SUBPLOTS, PALETTE, strict=False):
        values = rows[subplot.column].to_numpy(dtype=float, na_value=float("nan")).tolist()
        texts = ["" if pd.isna(value) else format(value, subplot.number_format) for value in values]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": subplot.title,
                "x": values,
                "y": names,
                "xaxis": f"x{subplot.suffix}",
                "marker": {"color": colour},
                "text": texts,
                "textposition": "outside",
                "textangle": 0,
                "cliponaxis": False,
                **hover,
            }
        )
    return traces


def _remarks(rows: pd.DataFrame, group: TimingGroup) -> list[str]:
    first = rows.iloc[0]
    sizes = {axis.upper(): first[f"gemm_{axis}"] for axis in "mnk"}
    shape = ", ".join(f"{axis} {size:,}" for axis, size in sizes.items() if pd.notna(size))
    remarks = [f"Problem: {first['problem'] or 'not stated'}; GEMM {shape or 'unknown'}."]
    if len(rows) < len(group.rows):
        remarks.append(f"The fastest {len(rows)} kernels are drawn.")
    if rows["cu_use"].isna().all() or rows["padding_waste"].isna().all():
        remarks.append("The figures of an empty panel are unknown for this problem and GPU.")
    elif rows["gpu_assumed"].any():
        remarks.append(f"CU use assumes {first['cus']} CUs.")
    return remarks


def _view(group: TimingGroup, top: int) -> View:
    rows = mark_each_row(group.rows.sort_values("time_ms", kind="stable").head(top))
    times = rows["time_ms"].tolist()
    summary = f"The fastest of {counted(len(group.rows), 'timing')} takes {times[0]:.3g} ms"
    if len(times) > 1:
        summary += f", and the next {times[1] / times[0] - 1:.1%} longer"
    ranges = {"xaxis.range": [0, 1.15 * times[-1]], "yaxis.range": [len(rows) - 0.5, -0.5]}
    height = max(24 * len(rows), 60)
    return View(_TITLE, f"{summary}.", _bars(rows), _remarks(rows, group), ranges, height=height)


def candidates_chart(top: int = 25) -> Chart:
    layout: dict[str, Any] = {
        "showlegend": False,
        "yaxis": {"type": "category", "automargin": True},
    }
    for subplot in _SUBPLOTS:
        axis = {"title": {"text": subplot.title}, "domain": subplot.domain, "anchor": "y"}
        if subplot.column == "time_ms":
            ticks: dict[str, Any] = {"nticks": 6}
        else:
            ticks = {"range": [0, 1], "tickformat": subplot.number_format, "dtick": 0.5}
        layout[f"xaxis{subplot.suffix}"] = {**axis, **ticks, "tickangle": 0}
    return Chart(_TITLE, group_timings, partial(_view, top=top), layout)


def candidates(
    frame: pd.DataFrame, problem: "str | Problem | None" = None, top: int = 25
) -> go.Figure:
    """Draw one problem's kernels by time, with their padding waste and use of the CUs.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`
    problem : str, ConvProblem or GemmProblem, optional
        The problem to draw. It is needed where the frame holds several.
    top : int
        How many of the fastest to draw.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> sweep = ckx.join(ckx.load_timings().query("kind == 'sweep'"), ckx.load_catalog())
    >>> len(candidates(sweep, sweep["problem"].iloc[0]).data[0].x)
    10
    """
    top = whole(top, "top")
    needed = (*IDENTITY, *_NAMING, "kernel", "data_type", "gemm_m", "gemm_n", "gemm_k", "cu_use")
    rows = require(frame, (*needed, "padding_waste"), "ckx.join")
    if problem is not None:
        wanted = str(parse_problem(problem))
        rows = rows[rows["problem"] == wanted]
        if rows.empty:
            return empty(_TITLE, f"None of the {counted(len(frame), 'row')} is of {wanted}.")
    count = len(set(problem_codes(rows.assign(gpu=None, cus=None))))
    if count > 1:
        raise InputError(
            f"The frame holds {count:,} problems. Name one with problem=, or select the rows of "
            "one run, as in frame[frame.run == 1]."
        )
    return candidates_chart(top).figure(rows)

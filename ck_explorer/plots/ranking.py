"""One problem's candidates."""

from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.chart_data import Group, select
from ck_explorer.analysis.chart_marks import one_each
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.formats.problems import Problem
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import whole
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.hover import details
from ck_explorer.plots.style import PALETTE, empty, safe
from ck_explorer.timings.groups import IDENTITY, problem_codes
from ck_explorer.timings.schema import require

_TITLE = "Candidates, fastest first"
_NAMING = ("tile", "scheduler", "pipeline_version", "specialization", "split_k")
# Each panel's column, axis title, number format and share of the width.
_PANELS = (
    ("time_ms", "time (ms)", ".3g", (0, 0.44)),
    ("padding_waste", "padding waste", ".0%", (0.49, 0.69)),
    ("cu_use", "CU use", ".0%", (0.76, 0.96)),
)


def _names(rows: pd.DataFrame) -> list[str]:
    """The tile, and whichever other traits tell these rows apart."""
    columns = ["tile", *(name for name in _NAMING[1:] if rows[name].nunique() > 1)]
    names = []
    for rank, (_, row) in enumerate(rows.iterrows(), start=1):
        words = [
            f"split-K {v}" if k == "split_k" else str(v) for k, v in row[columns].dropna().items()
        ]
        names.append(safe(f"{rank}. {' '.join(words) or str(row['kernel'])[:40]}"))
    return names


def _view(group: Group, top: int) -> View:
    rows = one_each(group.rows.sort_values("time_ms", kind="stable").head(top))
    names, hover = _names(rows), details(rows)
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": title,
            "x": (values := rows[column].to_numpy(dtype=float, na_value=float("nan")).tolist()),
            "y": names,
            "xaxis": f"x{at + 1}" if at else "x",
            "marker": {"color": PALETTE[at]},
            "text": ["" if pd.isna(value) else format(value, number) for value in values],
            "textposition": "outside",
            "textangle": 0,
            "cliponaxis": False,
            **hover,
        }
        for at, (column, title, number, _) in enumerate(_PANELS)
    ]
    first = rows.iloc[0]
    shape = [
        f"{axis.upper()} {first[f'gemm_{axis}']:,}"
        for axis in "mnk"
        if pd.notna(first[f"gemm_{axis}"])
    ]
    remarks = [
        f"Problem: {first['problem'] or 'not stated'}; GEMM {', '.join(shape) or 'unknown'}."
    ]
    if len(rows) < len(group.rows):
        remarks.append(f"The fastest {len(rows)} are drawn.")
    if rows["cu_use"].isna().all() or rows["padding_waste"].isna().all():
        remarks.append("An empty panel is not known for this problem and GPU.")
    elif rows["gpu_assumed"].any():
        remarks.append(f"CU use assumes {first['cus']} CUs.")
    summary = f"The fastest of {counted(len(group.rows), 'row')} takes {first['time_ms']:.3g} ms"
    if len(rows) > 1:
        summary += f", and the next {rows['time_ms'].iloc[1] / first['time_ms'] - 1:.1%} longer"
    ranges = {
        "xaxis.range": [0, 1.15 * float(rows["time_ms"].max())],
        "yaxis.range": [len(rows) - 0.5, -0.5],
    }
    return View(_TITLE, f"{summary}.", traces, remarks, ranges, height=max(24 * len(rows), 60))


def candidates_chart(top: int = 25) -> Chart:
    layout: dict[str, Any] = {
        "showlegend": False,
        "yaxis": {"type": "category", "automargin": True},
    }
    for at, (_, title, number, domain) in enumerate(_PANELS):
        shares = {"range": [0, 1], "tickformat": number, "dtick": 0.5} if at else {"nticks": 6}
        axis = {"title": {"text": title}, "domain": domain, "anchor": "y", "tickangle": 0}
        layout[f"xaxis{at + 1}" if at else "xaxis"] = axis | shares
    return Chart(_TITLE, select, partial(_view, top=top), layout)


def candidates(
    frame: pd.DataFrame, problem: "str | Problem | None" = None, top: int = 25
) -> go.Figure:
    """One problem's kernels by time, with their padding waste and use of the CUs.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`
    problem : str, ConvProblem or GemmProblem, optional
        Needed where the frame holds several.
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
    elif (count := len(set(problem_codes(rows.assign(gpu=None, cus=None))))) > 1:
        raise InputError(
            f"The frame holds {count:,} problems. Name one with problem=, or select the rows of "
            "one run, as in frame[frame.run == 1]."
        )
    return candidates_chart(top).figure(rows)

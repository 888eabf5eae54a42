"""Charts with a point for each problem's fastest row, coloured by its tile."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.chart_data import Group, select, usual_winners
from ck_explorer.analysis.chart_marks import thinned
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.hover import details
from ck_explorer.plots.style import GREY, PALETTE, log_axis, log_ticks, size_ticks
from ck_explorer.timings.derived_columns import peak, product
from ck_explorer.timings.groups import distinct

_MOST_POINTS = 3000
# With more tiles than these tell apart, the legend would scroll.
_SYMBOLS = ("circle", "diamond")
_MARKERS = [{"color": colour, "symbol": symbol} for symbol in _SYMBOLS for colour in PALETTE]
_A_POINT = "A point is a problem's fastest row."
_TILE = ("tile_m", "tile_n")


def _points(
    group: Group, rows: pd.DataFrame, x: str, y: str, once: bool = False
) -> tuple[list[Any], list[str]]:
    """Traces of `rows`, whose legend counts all the group's wins, and remarks on them."""
    wins = group.winners.value_counts(list(_TILE))
    drawn = thinned(rows, (x, y), _TILE, _MOST_POINTS, once)
    ranks = wins.index.get_indexer(pd.MultiIndex.from_frame(drawn[list(_TILE)]))
    names = [f"{m}x{n} ({wins[m, n]:,})" for m, n in wins.index[: len(_MARKERS)]]
    names.append(f"other ({wins.iloc[len(_MARKERS) :].sum():,})")
    hover = details(drawn)
    columns = {"x": drawn[x].tolist(), "y": drawn[y].tolist()}
    columns |= {key: hover[key] for key in ("hovertext", "customdata")}
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": names[rank],
            "marker": marker | {"size": 6 if len(drawn) > 300 else 9, "opacity": 0.85},
            "hoverinfo": "text",
            **{key: [values[each] for each in at] for key, values in columns.items()},
        }
        for rank, marker in enumerate([*_MARKERS, {"color": GREY}])
        if (at := np.flatnonzero(np.minimum(ranks, len(_MARKERS)) == rank).tolist())
    ]
    merged = f"Close points of one tile are merged: {len(drawn):,} are drawn."
    return traces, [merged] * bool(drawn["merged"].notna().any())


def _chart(title: str, needs: tuple[str, ...], draw: Any, x: str, y: str) -> Chart:
    legend = {"title": {"text": "tile MxN (wins)"}, "font": {"size": 11}, "itemsizing": "constant"}
    layout = {"xaxis": log_axis(x), "yaxis": log_axis(y), "legend": legend, "showlegend": True}
    return Chart(title, partial(select, needs=(*_TILE, *needs, "kernel")), draw, layout)


def _throughput(group: Group) -> View:
    rows = group.winners.assign(gflop=lambda winners: winners["flop"] / 1e9)
    traces, remarks = _points(group, rows, "gflop", "tflops")
    summary = f"The fastest of CK's kernels on each of {counted(len(rows), 'problem')}."
    ticks = log_ticks("xaxis", rows["gflop"]) | log_ticks("yaxis", rows["tflops"])
    return View(THROUGHPUT.name, summary, traces, [_A_POINT, *remarks], ticks)


THROUGHPUT: Chart = _chart(
    "Rate against problem size", ("flop", "tflops"), _throughput, "problem size (GFLOP)", "TFLOP/s"
)


def throughput(frame: pd.DataFrame) -> go.Figure:
    """TFLOP/s against the size of the problem.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> figure = throughput(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10")))
    >>> figure.layout.yaxis.title.text
    'TFLOP/s'
    """
    return THROUGHPUT.figure(frame)


def _winner_map(group: Group) -> View:
    rows = usual_winners(group)
    traces, remarks = _points(group, rows, "gemm_m", "gemm_n", once=True)
    shared = "Where problems share M and N, the point is the tile that wins most of them."
    summary = f"CK's usual winner at each M and N of {counted(len(group.winners), 'problem')}."
    ticks = size_ticks("xaxis", rows["gemm_m"]) | size_ticks("yaxis", rows["gemm_n"])
    return View(WINNER_MAP.name, summary, traces, [shared, *remarks], ticks)


WINNER_MAP: Chart = _chart(
    "The winning tile by GEMM shape",
    ("gemm_m", "gemm_n"),
    _winner_map,
    "GEMM M (elements)",
    "GEMM N (elements)",
)


def winner_map(frame: pd.DataFrame) -> go.Figure:
    """The winning tile over the M and N of each problem's GEMM.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> winner_map(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))).layout.xaxis.type
    'log'
    """
    return WINNER_MAP.figure(frame)


def _roof(group: Group) -> tuple[list[Mapping[str, Any]], str]:
    kinds, _ = distinct(group.rows, ("gpu", "data_type", "weight_type", "compute_type"))
    gpu, top = product(kinds[0]["gpu"]), max(peak(kind) or 0 for kind in kinds)
    if gpu is None or not top:
        return [], "No roof is drawn: no peak is known for this GPU and data type."
    least, most = group.rows["intensity"].min() / 1.5, group.rows["intensity"].max() * 1.5
    slope = (gpu.bandwidth or np.inf) / 1000
    ridge = top / slope or least
    xs = [min(least, ridge), ridge, max(most, ridge * 2)]
    ys = [min(top, slope * x) for x in xs]
    line = {
        "type": "scatter",
        "mode": "lines",
        "name": "roof",
        "showlegend": False,
        "x": xs,
        "y": ys,
        "line": {"color": GREY, "width": 2},
        "hovertext": [f"{y:.4g} TFLOP/s at {x:.3g} FLOP/byte" for x, y in zip(xs, ys, strict=True)],
        "hoverinfo": "text",
    }
    memory = f"{gpu.bandwidth:,.0f} GB/s" if gpu.bandwidth else "an unknown bandwidth"
    assumed = ", an assumed product" if group.rows["gpu_assumed"].any() else ""
    return [line], f"The roof is {top:,.0f} TFLOP/s and {memory} ({gpu.name}{assumed})."


def _roofline(group: Group) -> View:
    traces, remarks = _points(group, group.winners, "intensity", "tflops")
    roof, remark = _roof(group)
    sizes = (
        "Bytes are tensor sizes, not traffic, so caches or a stride that skips input can lift "
        "a point above the slope."
    )
    traces += roof
    xs, ys = ([value for trace in traces for value in trace[axis]] for axis in "xy")
    ticks = log_ticks("xaxis", xs) | log_ticks("yaxis", ys)
    return View(ROOFLINE.name, remark, traces, [_A_POINT, *remarks, remark, sizes], ticks)


ROOFLINE: Chart = _chart(
    "Roofline", ("intensity", "tflops"), _roofline, "arithmetic intensity (FLOP/byte)", "TFLOP/s"
)


def roofline(frame: pd.DataFrame) -> go.Figure:
    """TFLOP/s against arithmetic intensity, under the GPU's peak rate and bandwidth.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> figure = roofline(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10")))
    >>> max(next(figure.select_traces({"name": "roof"})).y)
    1307.4
    """
    return ROOFLINE.figure(frame)

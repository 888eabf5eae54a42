"""Charts with a point for each problem's fastest row, coloured by its tile."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.groups import TimingGroup, group_timings
from ck_explorer.plots.hover import hover_and_ids
from ck_explorer.plots.marks import merge_close_points
from ck_explorer.plots.style import GREY, PALETTE, log_axis, log_ticks, size_ticks
from ck_explorer.timings.derived_columns import peak, product
from ck_explorer.timings.groups import distinct, first_rows, group_codes

_MOST_POINTS = 3000
# With more tiles than these tell apart, the legend would scroll.
_SYMBOLS = ("circle", "diamond")
_MARKERS = [{"color": colour, "symbol": symbol} for symbol in _SYMBOLS for colour in PALETTE]
_A_POINT = "A point is a problem's fastest row."
_TILE = ("tile_m", "tile_n")


def _points(
    group: TimingGroup, rows: pd.DataFrame, x: str, y: str, merge_equal: bool = False
) -> tuple[list[Mapping[str, Any]], list[str]]:
    """Return a trace for each tile of `rows`, and remarks. The legend counts the group's wins."""
    wins = group.winners.value_counts(list(_TILE))
    names = [f"{m}x{n} ({wins[m, n]:,})" for m, n in wins.index[: len(_MARKERS)]]
    names.append(f"other ({wins.iloc[len(_MARKERS) :].sum():,})")

    drawn = merge_close_points(rows, (x, y), _TILE, _MOST_POINTS, merge_equal)
    ranks = wins.index.get_indexer(pd.MultiIndex.from_frame(drawn[list(_TILE)]))
    ranks = np.minimum(ranks, len(_MARKERS))  # The rarer tiles share the last trace.
    hover = hover_and_ids(drawn)
    attributes = {
        "x": drawn[x].tolist(),
        "y": drawn[y].tolist(),
        "hovertext": hover["hovertext"],
        "customdata": hover["customdata"],
    }
    size = 6 if len(drawn) > 300 else 9
    traces: list[Mapping[str, Any]] = []
    for rank, marker in enumerate([*_MARKERS, {"color": GREY}]):
        members = np.flatnonzero(ranks == rank).tolist()
        if not members:
            continue
        trace: dict[str, Any] = {
            "type": "scatter",
            "mode": "markers",
            "name": names[rank],
            "marker": marker | {"size": size, "opacity": 0.85},
            "hoverinfo": "text",
        }
        for name, values in attributes.items():
            trace[name] = [values[member] for member in members]
        traces.append(trace)

    remarks = []
    if drawn["merged"].notna().any():
        remarks.append(f"Close points of one tile are merged: {len(drawn):,} are drawn.")
    return traces, remarks


def _chart(
    title: str, needs: tuple[str, ...], draw: Callable[[TimingGroup], View], x: str, y: str
) -> Chart:
    legend = {"title": {"text": "tile MxN (wins)"}, "font": {"size": 11}, "itemsizing": "constant"}
    layout = {"xaxis": log_axis(x), "yaxis": log_axis(y), "legend": legend, "showlegend": True}
    return Chart(title, partial(group_timings, needs=(*_TILE, *needs, "kernel")), draw, layout)


def _throughput(group: TimingGroup) -> View:
    rows = group.winners.assign(gflop=lambda winners: winners["flop"] / 1e9)
    traces, remarks = _points(group, rows, "gflop", "tflops")
    summary = f"A point is CK's fastest kernel on one of {counted(len(rows), 'problem')}."
    ticks = log_ticks("xaxis", rows["gflop"]) | log_ticks("yaxis", rows["tflops"])
    return View(THROUGHPUT.name, summary, traces, [_A_POINT, *remarks], ticks)


THROUGHPUT: Chart = _chart(
    "Rate against problem size", ("flop", "tflops"), _throughput, "problem size (GFLOP)", "TFLOP/s"
)


def throughput(frame: pd.DataFrame) -> go.Figure:
    """Draw TFLOP/s against the size of the problem.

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


def _usual_winners(group: TimingGroup) -> pd.DataFrame:
    """For each GEMM M and N, keep the rows of the tile that wins most often there.

    That tile won `shape_wins` of the `shape_problems` that share the M and N.
    """
    shape = ["gemm_m", "gemm_n"]
    rows = group.winners
    rows = rows.assign(
        shape_problems=rows.groupby(shape)["wins"].transform("size"),
        shape_wins=rows.groupby([*shape, *_TILE])["wins"].transform("size"),
    )
    rows = rows.sort_values("shape_wins", ascending=False, kind="stable")
    shapes, tiles = group_codes(rows, shape), group_codes(rows, _TILE)
    usual_tile_of_shape = tiles[first_rows(shapes)]
    return rows.iloc[np.flatnonzero(tiles == usual_tile_of_shape[shapes])]


def _winner_map(group: TimingGroup) -> View:
    rows = _usual_winners(group)
    traces, remarks = _points(group, rows, "gemm_m", "gemm_n", merge_equal=True)
    shared = "Where problems share M and N, the point is the tile that wins most of them."
    summary = f"Colours show the tile that usually wins, over {counted(group.problems, 'problem')}."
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
    """Draw the winning tile over the M and N of each problem's GEMM.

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


def _roof(group: TimingGroup) -> tuple[list[Mapping[str, Any]], str]:
    """Return the trace of the roof, if the GPU's peak is known, and a sentence about it."""
    kinds, _ = distinct(group.rows, ("gpu", "data_type", "weight_type", "compute_type"))
    gpu = product(kinds[0]["gpu"])
    top = max(peak(kind) or 0 for kind in kinds)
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


def _roofline(group: TimingGroup) -> View:
    traces, remarks = _points(group, group.winners, "intensity", "tflops")
    roof, remark = _roof(group)
    sizes = (
        "Bytes are tensor sizes, not traffic, so caches or a stride that skips input can lift "
        "a point above the slope."
    )
    traces += roof
    xs = [x for trace in traces for x in trace["x"]]
    ys = [y for trace in traces for y in trace["y"]]
    ticks = log_ticks("xaxis", xs) | log_ticks("yaxis", ys)
    return View(ROOFLINE.name, remark, traces, [_A_POINT, *remarks, remark, sizes], ticks)


ROOFLINE: Chart = _chart(
    "Roofline", ("intensity", "tflops"), _roofline, "arithmetic intensity (FLOP/byte)", "TFLOP/s"
)


def roofline(frame: pd.DataFrame) -> go.Figure:
    """Draw TFLOP/s against arithmetic intensity, under the GPU's peak rate and bandwidth.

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

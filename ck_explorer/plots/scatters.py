"""Charts with a point for each problem's fastest row, coloured by its tile."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.selection import Group, select
from ck_explorer.analysis.tile_scores import thinned
from ck_explorer.plots.hover import details
from ck_explorer.plots.style import GREY, PALETTE, View, chart
from ck_explorer.timings.completing import peak, product
from ck_explorer.timings.groups import distinct

_MOST_POINTS = 3000
_SYMBOLS = ("circle", "diamond", "triangle-up")
_MARKERS = [{"color": colour, "symbol": symbol} for symbol in _SYMBOLS for colour in PALETTE]
_TILE = ("tile_m", "tile_n")


def _points(group: Group, title: str, x: str, y: str, x_unit: float = 1) -> View:
    winners = group.winners
    tile = winners["tile_m"].astype(str) + "x" + winners["tile_n"].astype(str)
    wins = tile.value_counts()
    series = tile.where(tile.isin(wins.index[: len(_MARKERS)]), "other")
    drawn = thinned(winners.assign(series=series), (x, y), _MOST_POINTS)
    markers = dict(zip(wins.index, _MARKERS, strict=False)) | {"other": {"color": GREY}}
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": f"{name} ({(series == name).sum():,})",
            "x": (rows[x].to_numpy(dtype=float) / x_unit).tolist(),
            "y": rows[y].to_numpy(dtype=float).tolist(),
            "marker": marker | {"size": 6 if len(drawn) > 300 else 9, "opacity": 0.8},
            **details(rows),
        }
        for name, marker in markers.items()
        if len(rows := drawn[drawn["series"] == name])
    ]
    remarks = ["A point is a problem's fastest row."]
    if len(drawn) < len(winners):
        remarks.append(f"Close points of one tile are merged: {len(drawn):,} are drawn.")
    return View(title, traces, remarks)


def _layout(x: str, y: str) -> dict[str, Any]:
    def axis(text: str) -> dict[str, Any]:
        return {
            "title": {"text": text},
            "type": "log",
            "exponentformat": "none",
            "separatethousands": True,
        }

    legend = {"title": {"text": "tile MxN (wins)"}, "font": {"size": 11}, "itemsizing": "constant"}
    return {"xaxis": axis(x), "yaxis": axis(y), "legend": legend, "showlegend": True}


def throughput(frame: pd.DataFrame) -> go.Figure:
    """TFLOP/s against the size of the problem.

    >>> import ck_explorer as ckx
    >>> figure = throughput(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10")))
    >>> figure.layout.yaxis.title.text
    'TFLOP/s'
    """
    title = "Rate against problem size"
    selection = select(frame, (*_TILE, "flop", "tflops", "kernel"))
    layout = _layout("problem size (GFLOP)", "TFLOP/s")
    return chart(
        title, selection, lambda group: _points(group, title, "flop", "tflops", 1e9), layout
    )


def winner_map(frame: pd.DataFrame) -> go.Figure:
    """The winning tile over the M and N of each problem's GEMM.

    >>> import ck_explorer as ckx
    >>> winner_map(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))).layout.xaxis.type
    'log'
    """
    title = "The winning tile by GEMM shape"

    def draw(group: Group) -> View:
        view = _points(group, title, "gemm_m", "gemm_n")
        return View(title, view.traces, [*view.remarks, "Problems that differ only in K overlap."])

    selection = select(frame, (*_TILE, "gemm_m", "gemm_n", "kernel"))
    return chart(title, selection, draw, _layout("GEMM M (elements)", "GEMM N (elements)"))


def _roof(group: Group) -> tuple[list[Mapping[str, Any]], str]:
    kinds, _ = distinct(group.rows, ("gpu", "data_type", "weight_type", "compute_type"))
    gpu, top = product(kinds[0]["gpu"]), max(peak(kind) or 0 for kind in kinds)
    if gpu is None or not top:
        return [], "No roof is drawn: no peak is known for this GPU and data type."
    least, most = group.rows["intensity"].min() / 1.5, group.rows["intensity"].max() * 1.5
    slope = (gpu.bandwidth or np.inf) / 1000
    ridge = top / slope or least
    xs = [min(least, ridge), ridge, max(most, ridge * 2)]
    line = {
        "type": "scatter",
        "mode": "lines",
        "name": "roof",
        "x": xs,
        "y": [min(top, slope * x) for x in xs],
        "line": {"color": GREY, "width": 2},
        "hovertemplate": "%{y:.4g} TFLOP/s at %{x:.3g} FLOP/byte<extra></extra>",
    }
    memory = f"{gpu.bandwidth:,.0f} GB/s" if gpu.bandwidth else "an unknown bandwidth"
    assumed = ", an assumed product" if group.rows["gpu_assumed"].any() else ""
    return [line], f"The roof is {top:,.0f} TFLOP/s and {memory} ({gpu.name}{assumed})."


def roofline(frame: pd.DataFrame) -> go.Figure:
    """TFLOP/s against arithmetic intensity, under the GPU's peak rate and bandwidth.

    >>> import ck_explorer as ckx
    >>> figure = roofline(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10")))
    >>> max(next(figure.select_traces({"name": "roof"})).y)
    1307.4
    """

    def draw(group: Group) -> View:
        view = _points(group, "Roofline", "intensity", "tflops")
        roof, remark = _roof(group)
        sizes = "Bytes are tensor sizes, not measured traffic."
        return View(view.title, [*view.traces, *roof], [*view.remarks, remark, sizes])

    selection = select(frame, (*_TILE, "intensity", "tflops", "kernel"))
    return chart(
        "Roofline", selection, draw, _layout("arithmetic intensity (FLOP/byte)", "TFLOP/s")
    )

"""Charts of CK against its rival: the fastest other solver that MIOpen timed on a problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.chart_data import Group, ratio_cells, select_rivals
from ck_explorer.analysis.chart_marks import evenly
from ck_explorer.analysis.rivals import data_age
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.hover import details
from ck_explorer.plots.style import BLUE, GREY, RED, log_axis, safe, size_ticks

_RATIO = "CK's speed over the rival's"
_MOST_TILES, _MOST_POINTS, _MOST_CELLS = 16, 200, 3000
_TILES = {"type": "category", "automargin": True, "tickangle": 0, "tickfont": {"size": 10}}
# In doublings. A scale that is the same in every view can be compared across them.
_REACH = 2
_DIVERGING = {
    "colorscale": [[0, RED], [0.5, "#D9D9D9"], [1, BLUE]],
    "opacity": 1,
    "cmin": -_REACH,
    "cmax": _REACH,
    "colorbar": {
        "title": {"text": _RATIO, "side": "right"},
        "thickness": 14,
        "tickvals": [-2, -1, 0, 1, 2],
        "ticktext": ["≤ ¼×", "½×", "1×", "2×", "≥ 4×"],
    },
    "line": {"color": GREY, "width": 0.5},
}


def _chart(
    title: str,
    needs: Sequence[str],
    draw: Callable[[Group], View],
    layout: dict[str, Any],
) -> Chart:
    def dated(group: Group) -> View:
        view = draw(group)
        remarks = [*view.remarks, data_age(group.rows["source"].unique())]
        return replace(view, remarks=remarks, shows_margins=True)

    return Chart(title, partial(select_rivals, needs=needs), dated, {"showlegend": False, **layout})


def _losses(medians: Any, noun: str) -> str:
    lost = int((np.asarray(medians) < 1).sum())
    return f"By the median, CK loses at {lost:,} of {counted(len(medians), noun)}, in orange."


def _stacked(tile: str) -> str:
    """M over N, which fits under a narrow column without a slant."""
    return tile.replace("x", "<br>")


def _by_size(tiles: Any) -> list[str]:
    return sorted(set(tiles), key=lambda tile: [size.zfill(9) for size in tile.split("x")])


def _column(tile: str, problems: int) -> str:
    count = f"{problems / 1000:.0f}k" if problems >= 10_000 else problems
    return f"{'all<br>else' if tile == 'other' else _stacked(tile)}<br><i>{count}</i>"


def _ratio_ticks(ratios: "pd.Series[float]") -> dict[str, Any]:
    """At powers of two, as fractions, where the ratios span enough of them."""
    doublings = np.ptp(np.log2([1, ratios.min(), ratios.max()]))
    step = int(doublings // 12) + 1
    powers = range(-12 * step, 13 * step, step)
    ticks = {
        "yaxis.tickvals": [2.0**power for power in powers],
        "yaxis.ticktext": [f"{'1/' * (power < 0)}{2 ** abs(power):,}×" for power in powers],
    }
    return ticks if doublings >= 2 else dict.fromkeys(ticks)


def _by_tile(group: Group) -> View:
    tiles = group.rows["tile_m"].astype(str) + "x" + group.rows["tile_n"].astype(str)
    usual = _by_size(tiles.value_counts().index[:_MOST_TILES])
    traces = []
    for tile, rows in group.rows.groupby(tiles.where(tiles.isin(usual), "other")):
        drawn = evenly(rows, "rival_ratio", _MOST_POINTS)
        colour = RED if rows["rival_ratio"].median() < 1 else BLUE
        box = {"type": "box", "boxpoints": "all", "pointpos": 0, "jitter": 0.7}
        marks = {"marker": {"color": colour, "size": 4, "opacity": 0.6}, "hoveron": "points"}
        values = {"name": f"{tile} ({len(rows):,})", "y": drawn["rival_ratio"].tolist()}
        traces.append((tile, box | marks | values | details(drawn)))
    traces.sort(key=lambda each: [*usual, "other"].index(str(each[0])))
    remarks = [
        "A point is a problem. Below the dashed line CK loses. A box has the median and the "
        "quartiles, and is orange if the median is a loss. Each tile has problems of its own."
    ]
    if tiles.value_counts().max() > _MOST_POINTS:
        remarks.append(f"Of each tile, {_MOST_POINTS} points of evenly spaced rank stand for all.")
    sizes = tiles.where(tiles.isin(usual), "other").value_counts()
    ticks = {
        "xaxis.tickvals": [trace["name"] for _, trace in traces],
        "xaxis.ticktext": [_column(str(tile), int(sizes[str(tile)])) for tile, _ in traces],
        **_ratio_ticks(group.rows["rival_ratio"]),
    }
    boxes = [trace for _, trace in traces]
    medians = group.rows["rival_ratio"].groupby(tiles).median()[usual]
    return View(
        BY_TILE.name,
        _losses(medians, "common tile" if "other" in sizes else "tile"),
        boxes,
        remarks,
        ticks,
    )


BY_TILE: Chart = _chart(
    "CK against its rival, by CK's tile",
    ("tile_m", "tile_n", "kernel"),
    _by_tile,
    {
        "xaxis": _TILES | {"title": {"text": "CK's tile, M over N, and its problems"}},
        "yaxis": log_axis(_RATIO, tickformat=".3~r", ticksuffix="×"),
        "shapes": [
            {
                "type": "line",
                "xref": "paper",
                "x0": 0,
                "x1": 1,
                "y0": 1,
                "y1": 1,
                "line": {"color": GREY, "dash": "dash"},
            }
        ],
    },
)


def rival_by_tile(frame: pd.DataFrame) -> go.Figure:
    """CK's speed over its rival's, by the tile of CK's fastest kernel, with its spread.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> rival_by_tile(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))).data[0].type
    'box'
    """
    return BY_TILE.figure(frame)


def _cells_trace(cells: pd.DataFrame, x: str, y: str, heading: str, sizes: Any) -> dict[str, Any]:
    """`heading` is formatted with a cell's y and x. A mark selects all the cell's instances."""
    xs, ys = ([v if isinstance(v, int) else safe(v) for v in cells[n].tolist()] for n in (x, y))
    hover = [
        f"<b>{heading.format(x=at_x, y=at_y)}</b><br>CK loses {cell['losses']:,} of "
        f"{counted(cell['problems'], 'problem')}<br>at a median {cell['median']:.2f}× the "
        f"rival's speed, from {cell['least']:.2f}× to {cell['most']:.2f}×"
        for at_x, at_y, cell in zip(xs, ys, cells.to_dict("records"), strict=True)
    ]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": xs,
        "y": ys,
        "marker": {"color": np.log2(cells["median"]).tolist(), "size": sizes, **_DIVERGING},
        "hovertext": hover,
        "hoverinfo": "text",
        "customdata": cells["ids"].tolist(),
    }


def _by_shape(group: Group) -> View:
    rows, heading, shape = group.rows, "GEMM M {x:,}, N {y:,}", ["gemm_m", "gemm_n"]
    remarks = ["Orange is a loss. Problems that share M and N are one point: their median."]
    if len(rows.drop_duplicates(shape)) > _MOST_CELLS:
        steps = np.log2(rows[shape].to_numpy(dtype=float)) * 2
        rounded = np.exp2(steps.round() / 2).round().astype(np.int64)
        rows = rows.assign(gemm_m=rounded[:, 0], gemm_n=rounded[:, 1])
        heading = "GEMM M about {x:,}, N about {y:,}"
        remarks.append("M and N are rounded to two steps a doubling.")
    cells = ratio_cells(rows, shape)
    trace = _cells_trace(cells, "gemm_m", "gemm_n", heading, 7 if len(cells) > 300 else 10)
    ticks = size_ticks("xaxis", cells["gemm_m"]) | size_ticks("yaxis", cells["gemm_n"])
    return View(BY_SHAPE.name, _losses(cells["median"], "shape"), [trace], remarks, ticks)


BY_SHAPE: Chart = _chart(
    "CK against its rival, by GEMM shape",
    ("gemm_m", "gemm_n"),
    _by_shape,
    {"xaxis": log_axis("GEMM M (elements)"), "yaxis": log_axis("GEMM N (elements)")},
)


def rival_map(frame: pd.DataFrame) -> go.Figure:
    """CK's speed over its rival's, across the M and N of each problem's GEMM.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> marker = rival_map(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))).data[0].marker
    >>> marker.cmin, marker.cmax
    (-2, 2)
    """
    return BY_SHAPE.figure(frame)


def _both_tiles(group: Group) -> View:
    rows = group.rows.assign(
        ours=group.rows["tile_m"].astype(str) + "x" + group.rows["tile_n"].astype(str),
        theirs=group.rows["rival_tile"].astype(str).str.rpartition("x")[0],
    )
    cells = ratio_cells(rows, ["theirs", "ours"])
    sizes = 6 + 16 * np.sqrt(cells["problems"] / cells["problems"].max())
    trace = _cells_trace(cells, "theirs", "ours", "CK {y}, rival {x}", sizes.tolist())
    remark = (
        f"A mark grows with its problems, up to {cells['problems'].max():,}, and has the "
        "colour of their median. Orange is a loss. Only the assembly solver states a tile."
    )
    theirs, ours = _by_size(trace["x"]), _by_size(trace["y"])
    order = {
        "xaxis.categoryarray": theirs,
        "xaxis.tickvals": theirs,
        "xaxis.ticktext": list(map(_stacked, theirs)),
        "yaxis.categoryarray": ours,
    }
    height = 40 + 19 * len(ours)
    return View(
        BOTH_TILES.name,
        _losses(cells["median"], "tile pair"),
        [trace],
        [remark],
        order,
        height=height,
    )


BOTH_TILES: Chart = _chart(
    "CK's tile against the rival's",
    ("tile_m", "tile_n", "rival_tile"),
    _both_tiles,
    {
        "xaxis": _TILES | {"title": {"text": "the rival's tile, M over N"}},
        "yaxis": _TILES | {"title": {"text": "CK's tile MxN"}, "dtick": 1},
    },
)


def rival_tiles(frame: pd.DataFrame) -> go.Figure:
    """CK's tile against the rival's: how many problems have each pair, and who is faster there.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> figure = rival_tiles(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10")))
    >>> "256x256" in figure.data[0].x
    True
    """
    return BOTH_TILES.figure(frame)

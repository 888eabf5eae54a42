"""Charts of CK against its rival: the fastest other solver that MIOpen timed on a problem."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.rivals import against_rivals
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.groups import REQUIRED_COLUMNS, Grouping, TimingGroup, group_timings
from ck_explorer.plots.hover import hover_and_ids
from ck_explorer.plots.marks import ids_by_group, sample_by_rank
from ck_explorer.plots.style import BLUE, GREY, RED, log_axis, safe, size_ticks
from ck_explorer.report.rivals import data_age
from ck_explorer.timings.groups import group_codes, problem_codes, usable
from ck_explorer.timings.releases import release_of_rows
from ck_explorer.timings.schema import require

_RATIO = "CK's speed / rival's"
#: The labels of this many boxes fit a third of a screen. Rarer tiles share one more box.
_MOST_TILES = 10
_MOST_POINTS = 200
_MOST_CELLS = 3000
#: The axis of ratios ends here, since a naive solver as the rival is thousands of times slower.
_WIDEST_RATIO = 16
_TILE_AXIS = {"type": "category", "automargin": True, "tickangle": 0, "tickfont": {"size": 10}}
#: The colour scale ends this many doublings from a tie, in every view, so that views compare.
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


def _group_against_rivals(frame: object, needs: Sequence[str]) -> Grouping:
    """Group CK's fastest row of each problem that a rival ran. The rows gain `rival_ratio`."""
    columns = dict.fromkeys((*REQUIRED_COLUMNS, *needs, "rival_ms", "id"))
    rows = require(frame, list(columns), "ckx.join")
    # A problem's fastest row and its rival must be of one release.
    releases = group_codes(release_of_rows(rows).to_frame(), ["release"])
    parts = [rows[releases == release] for release in np.unique(releases)] or [rows]
    fastest = pd.concat([against_rivals(part) for part in parts])
    timed = rows[usable(rows)]
    problems = sum(len(set(problem_codes(part[usable(part)]))) for part in parts)
    grouping = group_timings(fastest, needs)
    left_out = {
        "with no usable time": len(rows) - len(timed),
        "with no rival's time": problems - len(fastest),
        "slower than another of CK's kernels": len(timed) - problems,
        **grouping.left_out,
    }
    return Grouping(grouping.groups, {reason: count for reason, count in left_out.items() if count})


def _ratio_cells(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Count the problems and CK's losses for each value of `by`, with the spread of the ratio."""
    groups = rows.assign(lost=rows["rival_ratio"] < 1).groupby(by, observed=True)
    cells = groups.agg(
        problems=("rival_ratio", "size"),
        median=("rival_ratio", "median"),
        least=("rival_ratio", "min"),
        most=("rival_ratio", "max"),
        losses=("lost", "sum"),
    )
    return cells.assign(
        ids=ids_by_group(rows, groups.ngroup().to_numpy(), cells.index)
    ).reset_index()


def _chart(
    title: str,
    needs: Sequence[str],
    draw: Callable[[TimingGroup], View],
    layout: dict[str, Any],
) -> Chart:
    def dated(group: TimingGroup) -> View:
        view = draw(group)
        remarks = [*view.remarks, data_age(group.rows["source"].unique())]
        return replace(view, remarks=remarks, shows_margins=True)

    group = partial(_group_against_rivals, needs=needs)
    return Chart(title, group, dated, {"showlegend": False, **layout})


def _losses(medians: "pd.Series[float]", noun: str) -> str:
    lost = int((medians < 1).sum())
    return f"By the median, CK loses at {lost:,} of {counted(len(medians), noun)}, in orange."


def _tile_names(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows["tile_m"].astype(str) + "x" + rows["tile_n"].astype(str)


def _stacked(tile: str) -> str:
    """Write a tile as M over N, which fits under a narrow column without a slant."""
    return tile.replace("x", "<br>")


def _by_size(tiles: Iterable[str]) -> list[str]:
    return sorted(set(tiles), key=lambda tile: [size.zfill(9) for size in tile.split("x")])


def _box_label(tile: str, problems: int) -> str:
    name = "all<br>else" if tile == "other" else _stacked(tile)
    count = f"{problems / 1000:.0f}k" if problems >= 1000 else str(problems)
    return f"{name}<br><i>{count}</i>"


def _ratio_ticks(ratios: "pd.Series[float]") -> dict[str, Any]:
    """Put ticks such as 1/4× and 4× at powers of two, where the ratios span enough of them."""
    least = min(max(ratios.min(), 1 / _WIDEST_RATIO), 1)
    most = max(min(ratios.max(), _WIDEST_RATIO), 1)
    ends = {"yaxis.range": [math.log10(least / 1.15), math.log10(most * 1.15)]}
    doublings = math.log2(most / least)
    if doublings < 2:
        return ends | {"yaxis.tickvals": None, "yaxis.ticktext": None}
    step = 1 if doublings < 6 else 2
    powers = range(-12 * step, 13 * step, step)
    labels = [f"1/{2**-power:,}×" if power < 0 else f"{2**power:,}×" for power in powers]
    return ends | {"yaxis.tickvals": [2.0**power for power in powers], "yaxis.ticktext": labels}


def _box(tile: str, rows: pd.DataFrame) -> dict[str, Any]:
    drawn = sample_by_rank(rows, "rival_ratio", _MOST_POINTS)
    colour = RED if rows["rival_ratio"].median() < 1 else BLUE
    return {
        "type": "box",
        "name": f"{tile} ({len(rows):,})",
        "y": drawn["rival_ratio"].tolist(),
        "boxpoints": "all",
        "pointpos": 0,
        "jitter": 0.7,
        "marker": {"color": colour, "size": 4, "opacity": 0.6},
        "hoveron": "points",
        **hover_and_ids(drawn),
    }


def _by_tile(group: TimingGroup) -> View:
    tiles = _tile_names(group.rows)
    common = _by_size(tiles.value_counts().index[:_MOST_TILES])
    rows_of_box = {tile: group.rows[tiles == tile] for tile in common}
    rare = group.rows[~tiles.isin(common)]
    if len(rare):
        rows_of_box["other"] = rare
    boxes = [_box(tile, rows) for tile, rows in rows_of_box.items()]

    remarks = [
        "A point is a problem. Below the dashed line CK loses. A box has the median and the "
        "quartiles, and is orange if the median is a loss. Each tile has problems of its own."
    ]
    if tiles.value_counts().max() > _MOST_POINTS:
        remarks.append(f"Each box draws at most {_MOST_POINTS} points, of evenly spaced rank.")
    beyond = int((~group.rows["rival_ratio"].between(1 / _WIDEST_RATIO, _WIDEST_RATIO)).sum())
    if beyond:
        remarks.append(
            f"The axis ends at {_WIDEST_RATIO} times either way, "
            f"which hides {counted(beyond, 'problem')}."
        )
    ticks = {
        "xaxis.tickvals": [box["name"] for box in boxes],
        "xaxis.ticktext": [_box_label(tile, len(rows)) for tile, rows in rows_of_box.items()],
        **_ratio_ticks(group.rows["rival_ratio"]),
    }
    medians = group.rows["rival_ratio"].groupby(tiles).median()[common]
    summary = _losses(medians, "common tile" if len(rare) else "tile")
    return View(BY_TILE.name, summary, boxes, remarks, ticks)


BY_TILE: Chart = _chart(
    "CK against its rival, by CK's tile",
    ("tile_m", "tile_n", "kernel"),
    _by_tile,
    {
        "xaxis": _TILE_AXIS | {"title": {"text": "CK's tile, M over N, and its problems"}},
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
    """Draw CK's speed over its rival's, by the tile of CK's fastest kernel, with its spread.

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


def _coordinates(values: "pd.Series[Any]") -> list[int | str]:
    return [value if isinstance(value, int) else safe(value) for value in values.tolist()]


def _cells_trace(
    cells: pd.DataFrame, x: str, y: str, heading: str, sizes: int | list[float]
) -> dict[str, Any]:
    """Draw a mark for each cell. Its hover text starts with `heading`, filled with its x and y."""
    xs, ys = _coordinates(cells[x]), _coordinates(cells[y])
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


def _by_shape(group: TimingGroup) -> View:
    rows = group.rows
    shape = ["gemm_m", "gemm_n"]
    heading = "GEMM M {x:,}, N {y:,}"
    remarks = ["Orange is a loss. Problems that share M and N are one point: their median."]
    if len(rows.drop_duplicates(shape)) > _MOST_CELLS:
        steps = np.log2(rows[shape].to_numpy(dtype=float)) * 2
        rounded = np.exp2(steps.round() / 2).round().astype(np.int64)
        rows = rows.assign(gemm_m=rounded[:, 0], gemm_n=rounded[:, 1])
        heading = "GEMM M about {x:,}, N about {y:,}"
        remarks.append("M and N are rounded to two steps a doubling.")
    cells = _ratio_cells(rows, shape)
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
    """Draw CK's speed over its rival's, across the M and N of each problem's GEMM.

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


def _both_tiles(group: TimingGroup) -> View:
    rows = group.rows.assign(
        ours=_tile_names(group.rows),
        theirs=group.rows["rival_tile"].astype(str).str.rpartition("x")[0],
    )
    cells = _ratio_cells(rows, ["theirs", "ours"])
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
        "xaxis": _TILE_AXIS | {"title": {"text": "the rival's tile, M over N"}},
        "yaxis": _TILE_AXIS | {"title": {"text": "CK's tile MxN"}, "dtick": 1},
    },
)


def rival_tiles(frame: pd.DataFrame) -> go.Figure:
    """Draw CK's tile against the rival's, with each pair's problems and who is faster there.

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

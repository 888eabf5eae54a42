"""Draws heat maps of tile M by tile N."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.io.errors import unknown
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.groups import TimingGroup, group_timings
from ck_explorer.plots.hover import kernel_text
from ck_explorer.plots.marks import ids_by_group
from ck_explorer.plots.style import SCALE


class _Metric(NamedTuple):
    title: str
    unit: str
    number_format: str
    remark: str


_METRICS = {
    "wins": _Metric(
        "Wins by tile", "problems won", ",.0f", "A problem counts once, for its fastest row."
    ),
    "tflops": _Metric(
        "Highest measured rate by tile",
        "TFLOP/s",
        ",.4~r",
        "Each cell has problems of its own, so rates do not rank tiles.",
    ),
    "relative": _Metric(
        "Speed of each tile, relative to the problem's best",
        "share of the best speed",
        ".0%",
        "A cell is the geometric mean, over the problems that the tile ran, of its fastest kernel.",
    ),
}
_TILE = ["tile_m", "tile_n"]
#: From this share of the colour scale up, black contrasts more than white. Both exceed 4.5 to 1.
_LIGHT_FROM = 0.431


class _Score(NamedTuple):
    """How one tile did. On each problem, the tile's fastest instance stands for it."""

    tile_m: int
    tile_n: int
    wins: int
    #: The problems that the tile ran, and its highest rate on any.
    problems: int
    tflops: float
    #: The geometric mean of its speed over each problem's best.
    relative: float
    #: The instances that stand for it, those of them that win, and their commonest name.
    ids: list[str]
    winner_ids: list[str]
    kernel: str


def _tile_scores(group: TimingGroup) -> list[_Score]:
    rows = group.rows.sort_values(["wins", "relative"], ascending=False, kind="stable")
    rows = rows.drop_duplicates([*_TILE, "problem_number"])
    tiles = rows.assign(log_relative=np.log(rows["relative"])).groupby(_TILE)
    scores = tiles.agg(
        wins=("wins", "sum"),
        problems=("wins", "size"),
        tflops=("tflops", "max"),
        relative=("log_relative", "mean"),
    )
    tile_numbers = np.asarray(tiles.ngroup(), dtype=np.intp)
    won = rows["wins"].to_numpy()
    name_counts = rows.groupby([*_TILE, "kernel"], observed=True).size().sort_values(kind="stable")
    commonest = name_counts.reset_index().drop_duplicates(_TILE, keep="last").set_index(_TILE)
    scores = scores.assign(
        relative=np.exp(scores["relative"]),
        ids=ids_by_group(rows, tile_numbers, scores.index),
        winner_ids=ids_by_group(rows[won], tile_numbers[won], scores.index),
        kernel=commonest["kernel"],
    ).reset_index()
    return [_Score(*row) for row in scores[list(_Score._fields)].itertuples(index=False)]


def _cell_text(value: float, metric: str, low: float, high: float) -> str:
    if metric != "tflops":
        text = format(value, _METRICS[metric].number_format)
    elif value >= 100:
        text = f"{value:,.0f}"
    elif value >= 1:
        text = f"{value:.3g}"
    else:
        text = f"{value:.2g}"
    ink = "#000000" if value - low >= _LIGHT_FROM * (high - low) else "#FFFFFF"
    return f'<span style="color:{ink}">{text}</span>'


def _summary(scores: list[_Score], metric: str, group: TimingGroup) -> str:
    values = [getattr(score, metric) for score in scores]
    best = scores[values.index(max(values))]
    tile = f"{best.tile_m}x{best.tile_n}"
    ties = values.count(max(values)) - 1
    if ties:
        tile += f", level with {ties:,} more,"
    if metric == "wins":
        among = f"{best.wins:,} of {counted(group.problems, 'problem')}"
        return f"Of CK's tiles, {tile} wins most: {among}."
    if metric == "tflops":
        return f"{tile} reaches {best.tflops:,.4g} TFLOP/s. Rates do not rank tiles."
    ran = counted(best.problems, "problem")
    return f"{tile} leads, at {best.relative:.0%} of CK's best speed on the {ran} that it ran."


def _hover(score: _Score, kind: str, problems: int) -> str:
    lines = [
        f"<b>Tile {score.tile_m}x{score.tile_n}</b>",
        f"wins {score.wins:,} of {counted(problems, 'problem')}",
    ]
    if pd.notna(score.tflops):
        lines.append(f"at most {score.tflops:.4g} TFLOP/s")
    if kind == "sweep":
        ran = counted(score.problems, "problem")
        lines.append(f"{score.relative:.0%} of the best speed on the {ran} that it ran")
    return "<br>".join([*lines, "most often as:", kernel_text(str(score.kernel))])


def _view(group: TimingGroup, metric: str) -> View:
    title, unit, number_format, remark = _METRICS[metric]
    # In a database of winners, a problem's second row is another solver's winner, and no runner-up.
    scored = group if group.kind == "sweep" else replace(group, rows=group.winners)
    scores = _tile_scores(scored)
    if not scores:
        return View(title, "No winner has a known tile.", [])
    values = [float(getattr(score, metric)) for score in scores]
    if metric == "relative":
        low, high = min(0.5, *values), 1.0
    else:
        low, high = 0.0, max(values) or 1.0
    id_column = "winner_ids" if metric == "wins" else "ids"
    problems = group.problems
    cells = {(score.tile_m, score.tile_n): score for score in scores}
    ms = sorted({int(m) for m, _ in cells})
    ns = sorted({int(n) for _, n in cells})

    def grid(value_of: Callable[[_Score], object], blank: object) -> list[list[object]]:
        return [[value_of(cells[m, n]) if (m, n) in cells else blank for n in ns] for m in ms]

    colorbar = {"title": {"text": unit, "side": "right"}, "thickness": 14}
    colorbar["tickformat"] = number_format
    if metric == "wins" and high < 8:
        colorbar["dtick"] = 1
    trace = {
        "type": "heatmap",
        "name": "",
        "x": list(map(str, ns)),
        "y": list(map(str, ms)),
        "z": grid(lambda score: float(getattr(score, metric)), None),
        "zmin": low,
        "zmax": high,
        "text": grid(lambda score: _cell_text(getattr(score, metric), metric, low, high), ""),
        "hovertext": grid(lambda score: _hover(score, group.kind, problems), ""),
        "customdata": [[[m, n] for n in ns] for m in ms],
        "meta": grid(lambda score: getattr(score, id_column), []),
        "hoverinfo": "text",
        "hoverongaps": False,
        "texttemplate": "%{text}",
        "textfont": {"size": 12},
        "colorscale": SCALE,
        "colorbar": colorbar,
        "xgap": 2,
        "ygap": 2,
    }
    order = {"xaxis.categoryarray": trace["x"], "yaxis.categoryarray": trace["y"]}
    return View(title, _summary(scores, metric, group), [trace], [remark], order)


def heatmap_chart(metric: str) -> Chart:
    needs = [*_TILE, "kernel"]
    if metric == "tflops":
        needs.append("tflops")
    axes = {
        axis: {"title": {"text": text}, "type": "category", "showgrid": False, "tickangle": 0}
        for axis, text in (("xaxis", "tile N (NPerBlock)"), ("yaxis", "tile M (MPerBlock)"))
    }
    group = partial(group_timings, needs=needs, sweeps_only=metric == "relative")
    return Chart(_METRICS[metric].title, group, partial(_view, metric=metric), axes, 320)


def tile_heatmap(frame: pd.DataFrame, metric: str = "wins") -> go.Figure:
    """Draw a heat map of tile M by tile N.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`
    metric : {"wins", "tflops", "relative"}
        Problems won, the highest rate, or speed relative to each problem's best (needs a sweep).

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> tile_heatmap(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))).layout.title.text
    'Wins by tile'
    """
    if not isinstance(metric, str) or metric not in _METRICS:
        raise unknown("metric", metric, _METRICS)
    return heatmap_chart(metric).figure(frame)

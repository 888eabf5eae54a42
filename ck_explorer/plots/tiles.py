"""The tile heat map."""

from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.chart_data import Group, select, tile_scores
from ck_explorer.io.errors import unknown
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.hover import kernel_text
from ck_explorer.plots.style import SCALE

# Each metric's title, unit, number format and remark.
_METRICS = {
    "wins": ("Wins by tile", "problems won", ",.0f", "A problem counts once, for its fastest row."),
    "tflops": (
        "Highest measured rate by tile",
        "TFLOP/s",
        ",.4~r",
        "Each cell has problems of its own, so rates do not rank tiles.",
    ),
    "relative": (
        "Speed of each tile, relative to the problem's best",
        "share of the best speed",
        ".0%",
        "Geometric mean, over the problems that a tile ran, of its fastest kernel.",
    ),
}
# From here up the scale, black contrasts more than white does. Either is at least 4.5 to 1.
_LIGHT_FROM = 0.431


def _number(value: float, metric: str, low: float, high: float) -> str:
    ink = "#000000" if value - low >= _LIGHT_FROM * (high - low) else "#FFFFFF"
    rate = f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"
    text = rate if metric == "tflops" else format(value, _METRICS[metric][2])
    return f'<span style="color:{ink}">{text}</span>'


def _summary(scores: pd.DataFrame, metric: str, group: Group) -> str:
    best = scores.iloc[scores[metric].argmax()]
    ties = int((scores[metric] == best[metric]).sum()) - 1
    tile = f"{best['tile_m']}x{best['tile_n']}" + f", level with {ties:,} more," * bool(ties)
    if metric == "wins":
        among = f"{best['wins']:,} of {counted(group.problems, 'problem')}"
        return f"Of CK's tiles, {tile} wins most: {among}."
    if metric == "tflops":
        return f"{tile} reaches {best['tflops']:,.4g} TFLOP/s. Rates do not rank tiles."
    ran = counted(best["problems"], "problem")
    return f"{tile} leads, at {best['relative']:.0%} of CK's best speed on the {ran} that it ran."


def _hover(score: Any, group: Group) -> str:
    lines = [
        f"<b>Tile {score.tile_m}x{score.tile_n}</b>",
        f"wins {score.wins:,} of {counted(group.problems, 'problem')}",
    ]
    if pd.notna(score.tflops):
        lines.append(f"at most {score.tflops:.4g} TFLOP/s")
    if group.kind == "sweep":
        lines.append(
            f"{score.relative:.0%} of the best speed on the {score.problems:,} that it ran"
        )
    return "<br>".join([*lines, "most often as:", kernel_text(str(score.kernel))])


def _view(group: Group, metric: str) -> View:
    title, unit, number, remark = _METRICS[metric]
    # Of winners, a problem's second solver is no alternative that was measured for this purpose.
    scores = tile_scores(group if group.kind == "sweep" else Group("", group.kind, group.winners))
    if scores.empty:
        return View(title, "No winner has a known tile.", [])
    least, most = float(scores[metric].min()), float(scores[metric].max())
    low, high = (min(0.5, least), 1.0) if metric == "relative" else (0.0, most or 1.0)
    counted_ids = "winner_ids" if metric == "wins" else "ids"
    cells = {(score.tile_m, score.tile_n): score for score in scores.itertuples()}
    ms, ns = (sorted(map(int, set(scores[name]))) for name in ("tile_m", "tile_n"))
    grid = [[cells.get((m, n)) for n in ns] for m in ms]
    values = [[float(getattr(cell, metric)) if cell else None for cell in row] for row in grid]
    trace = {
        "type": "heatmap",
        "name": "",
        "x": list(map(str, ns)),
        "y": list(map(str, ms)),
        "z": values,
        "zmin": low,
        "zmax": high,
        "text": [["" if z is None else _number(z, metric, low, high) for z in r] for r in values],
        "hovertext": [[_hover(cell, group) if cell else "" for cell in row] for row in grid],
        "customdata": [[[m, n] for n in ns] for m in ms],
        "meta": [[getattr(cell, counted_ids) if cell else [] for cell in row] for row in grid],
        "hoverinfo": "text",
        "hoverongaps": False,
        "texttemplate": "%{text}",
        "textfont": {"size": 12},
        "colorscale": SCALE,
        "colorbar": {
            "title": {"text": unit, "side": "right"},
            "thickness": 14,
            "tickformat": number,
            **({"dtick": 1} if metric == "wins" and high < 8 else {}),
        },
        "xgap": 2,
        "ygap": 2,
    }
    order = {"xaxis.categoryarray": trace["x"], "yaxis.categoryarray": trace["y"]}
    return View(title, _summary(scores, metric, group), [trace], [remark], order)


def heatmap_chart(metric: str) -> Chart:
    needs = ("tile_m", "tile_n", "kernel", *["tflops"] * (metric == "tflops"))
    axes = {
        axis: {"title": {"text": text}, "type": "category", "showgrid": False, "tickangle": 0}
        for axis, text in (("xaxis", "tile N (NPerBlock)"), ("yaxis", "tile M (MPerBlock)"))
    }
    chosen = partial(select, needs=needs, sweeps_only=metric == "relative")
    return Chart(_METRICS[metric][0], chosen, partial(_view, metric=metric), axes, 320)


def tile_heatmap(frame: pd.DataFrame, metric: str = "wins") -> go.Figure:
    """A heat map of tile M by tile N.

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

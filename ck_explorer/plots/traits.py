"""Charts of traits other than the tile: the effect of one, and all of them side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.chart_data import (
    TRAITS,
    Group,
    Pairs,
    idle_labels,
    pairs,
    select,
    trait_values,
    win_shares,
)
from ck_explorer.analysis.chart_marks import evenly, thinned
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import listed
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.hover import details, kernel_text
from ck_explorer.plots.style import GREY, PALETTE, log_ticks, safe
from ck_explorer.timings.schema import require

_MOST_POINTS = 500
_MOST_LINES = 3000
# A thin line in either end of the usual scale is lost on one theme or the other.
_LINE_SCALE = [[0, "#8458C8"], [0.5, "#1F9E89"], [1, "#D99000"]]
# Labels stand left of their axis, so the one with the longest comes first.
_AXES = (
    *("specialization", "block_size", "tile_m", "tile_n", "tile_k", "vector_a", "split_k"),
    *("pipeline_version", "scheduler"),
)


def _axes(x_title: str, speedups: Sequence[float] = ()) -> dict[str, Any]:
    """Of speed-ups, or with none, of shares."""
    return {
        "xaxis.title.text": safe(x_title),
        "xaxis.type": "log" if speedups else "linear",
        "xaxis.tickformat": ".3~r" if speedups else ".0%",
        "xaxis.autorange": bool(speedups),
        "xaxis.range": None,
        **log_ticks("xaxis", speedups),
    }


def _twin_remarks(rows: pd.DataFrame) -> list[str]:
    labels = rows["specialization"][idle_labels(rows)].unique()
    return [f"{label} counts as Default where the class never tests for it." for label in labels]


def _pairs_view(found: Pairs, trait: str) -> View:
    traces: list[dict[str, Any]] = []
    for value, rows in found.rows.groupby("value", sort=False):
        drawn = evenly(rows, "speedup", _MOST_POINTS)
        summary = f"{counted(len(rows), 'pair')}, median {rows['speedup'].median():.2f}×"
        traces.append(
            {
                "type": "box",
                "name": f"{safe(value)}<br>{summary}",
                "x": drawn["speedup"].tolist(),
                "boxpoints": "all",
                "pointpos": 0,
                "jitter": 0.7,
                "hoveron": "points",
                "marker": {"color": PALETTE[len(traces) % len(PALETTE)], "size": 5, "opacity": 0.7},
                **details(drawn),
            }
        )
    dashed = {"color": GREY, "dash": "dash"}
    level = {"type": "line", "x0": 1, "x1": 1, "y0": 0, "y1": 1, "yref": "paper", "line": dashed}
    remarks = ["A point is two kernels on one problem that differ in no other known trait."]
    if found.rows["value"].value_counts().max() > _MOST_POINTS:
        remarks.append(f"Of each value, {_MOST_POINTS} pairs of evenly spaced rank stand for all.")
    speedups = [1, *found.rows["speedup"].agg(["min", "max"])]
    layout = _axes(f"speed as a multiple of that with {trait} {found.baseline}", speedups)
    summary = f"{counted(len(found.rows), 'pair')} of kernels differ in {trait} alone."
    title = f"Effect of {trait}, from matched pairs"
    return View(title, summary, traces, remarks, layout | {"shapes": [level]})


def _shares_view(group: Group, trait: str) -> View:
    shares = win_shares(group, trait)
    texts = [
        f"{share:.{0 if 0.01 <= share <= 0.99 else 1}%} ({wins:,})"
        for share, wins in zip(shares["share"], shares["wins"], strict=True)
    ]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": shares["share"].tolist(),
        "y": [safe(value) for value in shares["value"]],
        "text": texts,
        "textposition": "outside",
        "cliponaxis": False,
        "hovertext": [
            f"<b>{safe(value)}</b><br>wins {text}, most often as<br><b>{kernel_text(name)}</b>"
            for value, text, name in zip(shares["value"], texts, shares["kernel"], strict=True)
        ],
        "hoverinfo": "text",
        "customdata": shares["ids"].tolist(),
        "width": min(0.8, 0.15 * len(shares)),
        "marker": {"color": PALETTE[0]},
    }
    remark = (
        f"On no problem do kernels differ in {trait} alone. A share of wins is not an effect: "
        "it also reflects how many instances have each value."
    )
    room = [0, 1.35 * max(shares["share"], default=1)]
    layout = {**_axes("share of wins"), "xaxis.range": room, "shapes": []}
    summary = "Shares of the wins among CK's kernels, not an effect: there are no matched pairs."
    return View(f"Share of wins by {trait}", summary, [trace], [remark], layout)


def effect_chart(trait: str) -> Chart:
    def draw(group: Group) -> View:
        found = pairs(group, trait)
        view = _pairs_view(found, trait) if found else _shares_view(group, trait)
        twins = _twin_remarks(group.rows) if trait == "specialization" else []
        return replace(view, remarks=[*view.remarks, *twins])

    values = {"type": "category", "autorange": "reversed", "automargin": True}
    layout = {"showlegend": False, "xaxis": {"tickangle": 0}, "yaxis": values}
    return Chart(f"Effect of {trait}", partial(select, needs=(trait, "kernel")), draw, layout, 260)


def trait_effect(frame: pd.DataFrame, trait: str = "scheduler") -> go.Figure:
    """The speed-up between kernels that differ in one trait alone, or else its share of the wins.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`
    trait : str
        A column such as `scheduler`, `pipeline_version` or `vector_a`.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> trait_effect(ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))).layout.title.text
    'Share of wins by scheduler'
    """
    trait = "pipeline_version" if str(trait) == "pipeline" else trait
    if not isinstance(trait, str) or trait not in TRAITS:
        raise unknown("trait", trait, TRAITS)
    return effect_chart(trait).figure(require(frame, (*TRAITS, "pipeline_kind"), "ckx.join"))


def _dimension(values: "pd.Series[Any]") -> dict[str, Any]:
    """Values are evenly spaced in their order, with `none` below them, unless they are reals."""
    label = safe(values.name)
    if pd.api.types.is_float_dtype(values) and values.notna().all():
        return {"label": label, "values": values.tolist(), "tickformat": ",.4~r"}
    numeric = pd.api.types.is_numeric_dtype(values)
    codes, names = pd.factorize(values if numeric else values.astype("string"), sort=True)
    ticks = {at: safe(name) for at, name in enumerate(["none", *names], -1) if at >= codes.min()}
    shown = list(ticks)[:: 1 + len(ticks) // 20]
    return {
        "label": label,
        "values": codes.tolist(),
        "tickvals": shown,
        "ticktext": [ticks[at] for at in shown],
        "range": [codes.min() - 0.2, codes.max() + 0.2],
    }


def _parallel_view(group: Group, traits: Sequence[str], chosen: bool) -> View:
    swept = group.kind == "sweep"
    column, unit = ("relative", "share of the best speed") if swept else ("tflops", "TFLOP/s")
    every = group.rows if swept else group.winners
    twins = _twin_remarks(every) if "specialization" in traits else []
    named = {name: trait_values(every, name) for name in ("pipeline_version", "specialization")}
    ranked = every.assign(**named).sort_values(column, ascending=False, kind="stable")
    rows = thinned(ranked, [column], traits, _MOST_LINES)[::-1]
    names = [name for name in traits if chosen or rows[name].nunique(dropna=False) > 1]
    speed = _dimension(rows[column]) | {"label": "relative speed" if swept else unit}
    axes = [*(_dimension(rows[name]) for name in names), speed]
    longest = min(max(map(len, axes[0].get("ticktext", [""]))), 30)
    trace = {
        "type": "parcoords",
        "dimensions": axes,
        "line": {
            "color": rows[column].tolist(),
            "colorscale": _LINE_SCALE,
            "colorbar": {"title": {"text": unit, "side": "right"}, "thickness": 14},
        },
        "domain": {"x": [0, 0.97]},
        **{font: {"size": 11} for font in ("labelfont", "tickfont", "rangefont")},
        "customdata": rows["ids"].tolist(),
    }
    remarks = ["Drag along an axis to select.", *twins]
    if not swept:
        remarks.append("Each line has a problem of its own, so rates do not rank traits.")
    if len(rows) < len(every):
        remarks.append(f"Close lines with the same traits are merged: {len(rows):,} are drawn.")
    summary = f"{counted(len(rows), 'line')}, from slow (purple) to fast (amber). {remarks[0]}"
    return View(
        "Traits side by side", summary, [trace], remarks, {"margin.l": max(70, 7 * longest)}
    )


def parallel_chart(traits: Sequence[str] | None = None) -> Chart:
    draw = partial(_parallel_view, traits=traits or _AXES, chosen=traits is not None)
    chosen = partial(select, needs=("tile_m", "tflops"))
    return Chart("Traits side by side", chosen, draw, {}, 380, headroom=48)


def parallel_coordinates(frame: pd.DataFrame, traits: Sequence[str] | None = None) -> go.Figure:
    """A line for each kernel through its traits.

    Parameters
    ----------
    frame : DataFrame from `ckx.join`
    traits : list of str, optional
        Columns for the axes. By default the usual ones, where they vary.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> joined = ckx.join(ckx.load_timings(), ckx.load_catalog("2024-10"))
    >>> [axis.label for axis in parallel_coordinates(joined, ["tile_m"]).data[0].dimensions]
    ['tile_m', 'TFLOP/s']
    """
    names = _AXES if traits is None else (traits,) if isinstance(traits, str) else listed(traits)
    if not names:
        raise InputError(
            f"traits is {quoted(traits)}. Give a list of columns, such as {_AXES[:3]}."
        )
    columns = require(frame, (*_AXES, "pipeline_kind"), "ckx.join").columns
    for name in names:
        if not isinstance(name, str) or name not in columns:
            raise unknown("trait", name, TRAITS)
    return parallel_chart(None if traits is None else names).figure(frame)

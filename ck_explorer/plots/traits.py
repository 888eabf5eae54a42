"""Charts of traits other than the tile: the effect of one, and all of them side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import listed
from ck_explorer.plots.chart import Chart, View
from ck_explorer.plots.groups import TimingGroup, group_timings
from ck_explorer.plots.hover import hover_and_ids, kernel_text
from ck_explorer.plots.marks import ids_by_group, merge_close_points, sample_by_rank
from ck_explorer.plots.style import GREY, PALETTE, log_ticks, safe
from ck_explorer.timings.groups import group_codes
from ck_explorer.timings.schema import require

TRAITS = (
    *("scheduler", "pipeline_version", "specialization", "gemm_padding", "split_k", "block_size"),
    *("tile_m", "tile_n", "tile_k", "ak1", "bk1", "warp_m", "warp_n", "repeat_m", "repeat_n"),
    *("vector_a", "vector_b", "vector_c", "groups_merged", "instruction", "template"),
)
_MOST_POINTS = 500
_MOST_LINES = 3000
# A thin line in either end of the usual scale is lost on one theme or the other.
_LINE_SCALE = [[0, "#8458C8"], [0.5, "#1F9E89"], [1, "#D99000"]]
#: The titles of neighbouring axes would overlap under these columns' own names.
_SHORT_LABELS = {"pipeline_version": "pipeline", "block_size": "threads"}
# Labels stand left of their axis, so the one with the longest comes first.
_AXES = (
    *("specialization", "block_size", "tile_m", "tile_n", "tile_k", "vector_a", "split_k"),
    *("pipeline_version", "scheduler"),
)


@dataclass(frozen=True)
class MatchedPairs:
    """Kernels that ran the same problem and differ in one trait alone.

    `rows` has each kernel whose value is not `baseline`, with its `speedup` over its partner.
    """

    baseline: str
    rows: pd.DataFrame


def _ignores_specialization(rows: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows whose class never tests for their specialization, which so earns no credit."""
    if "twin" not in rows:
        return np.zeros(len(rows), dtype=bool)
    return rows["twin"].to_numpy(dtype=bool, na_value=False)


def _trait_values(rows: pd.DataFrame, trait: str) -> "pd.Series[str]":
    values = rows[trait].astype("string")
    if trait == "pipeline_version":
        # CK has two sets of pipelines, in which one number means different things.
        gridwise = (rows["pipeline_kind"] == "gridwise").to_numpy(dtype=bool, na_value=False)
        return values.mask(gridwise, "gridwise " + values)
    if trait == "specialization":
        return values.mask(_ignores_specialization(rows), "Default")
    return values


def _matched_pairs(group: TimingGroup, trait: str) -> MatchedPairs | None:
    """Pair the kernels of a sweep. The baseline is the value that has a partner most often."""
    if group.kind != "sweep":
        return None
    # A name that fits no instance may tell too few traits to pair two kernels.
    rows = group.rows[group.rows["tile_m"].notna()]
    other_traits = [name for name in (*TRAITS, "pipeline_kind") if name != trait]
    rows = rows.assign(
        value=_trait_values(rows, trait),
        pair=group_codes(rows, ["problem_number", *other_traits]),
    )
    rows = rows.sort_values("time_ms", kind="stable").drop_duplicates(["pair", "value"])
    rows = rows[rows.duplicated("pair", keep=False)]
    if rows.empty:
        return None
    baseline = str(rows.sort_values(trait).groupby("value", sort=False).size().idxmax())
    is_baseline = rows["value"] == baseline
    baselines = rows[is_baseline].set_index("pair")
    others = rows[~is_baseline & rows["pair"].isin(baselines.index)]
    partners = baselines.loc[others["pair"]].set_axis(others.index)
    others = others.assign(speedup=partners["time_ms"] / others["time_ms"])
    if "id" in others:
        others = others.assign(baseline_id=partners["id"])
    return MatchedPairs(baseline, others.sort_values(trait, kind="stable"))


def _win_shares(group: TimingGroup, trait: str) -> pd.DataFrame:
    """Return each winning `value` with its `wins`, their `share`, its usual `kernel` and `ids`."""
    winners = group.winners.assign(value=lambda rows: _trait_values(rows, trait))
    by_value = winners.groupby("value")
    shares = by_value.agg(
        wins=("kernel", "size"), kernel=("kernel", lambda names: str(names.mode().iloc[0]))
    )
    shares = shares.assign(ids=ids_by_group(winners, by_value.ngroup().to_numpy(), shares.index))
    shares = shares.sort_values("wins", ascending=False, kind="stable").reset_index()
    return shares.assign(share=shares["wins"] / len(winners))


def _axes(x_title: str, speedups: Sequence[float] = ()) -> dict[str, Any]:
    """Lay out the x axis for these speed-ups or, where there are none, for shares of the wins."""
    return {
        "xaxis.title.text": safe(x_title),
        "xaxis.type": "log" if speedups else "linear",
        "xaxis.tickformat": ".3~r" if speedups else ".0%",
        "xaxis.autorange": bool(speedups),
        "xaxis.range": None,
        **log_ticks("xaxis", speedups),
    }


def _twin_remarks(rows: pd.DataFrame) -> list[str]:
    labels = rows["specialization"][_ignores_specialization(rows)].unique()
    return [f"{label} counts as Default where the class never tests for it." for label in labels]


def _pairs_view(found: MatchedPairs, trait: str) -> View:
    traces: list[dict[str, Any]] = []
    for value, rows in found.rows.groupby("value", sort=False):
        drawn = sample_by_rank(rows, "speedup", _MOST_POINTS)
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
                **hover_and_ids(drawn),
            }
        )
    dashed = {"color": GREY, "dash": "dash"}
    level = {"type": "line", "x0": 1, "x1": 1, "y0": 0, "y1": 1, "yref": "paper", "line": dashed}
    remarks = ["A point is two kernels on one problem that differ in no other known trait."]
    if found.rows["value"].value_counts().max() > _MOST_POINTS:
        remarks.append(f"Each box draws at most {_MOST_POINTS} pairs, of evenly spaced rank.")
    speedups = [1, *found.rows["speedup"].agg(["min", "max"])]
    layout = _axes(f"speed as a multiple of that with {trait} {found.baseline}", speedups)
    summary = f"{counted(len(found.rows), 'pair')} of kernels differ in {trait} alone."
    title = f"Effect of {trait}, from matched pairs"
    return View(title, summary, traces, remarks, layout | {"shapes": [level]})


def _shares_view(group: TimingGroup, trait: str) -> View:
    shares = _win_shares(group, trait)
    texts = []
    for share, wins in zip(shares["share"], shares["wins"], strict=True):
        digits = 0 if 0.01 <= share <= 0.99 else 1
        texts.append(f"{share:.{digits}%} ({wins:,})")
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
    summary = "No two kernels differ in this trait alone, so the bars are shares of wins."
    return View(f"Share of wins by {trait}", summary, [trace], [remark], layout)


def effect_chart(trait: str) -> Chart:
    def draw(group: TimingGroup) -> View:
        found = _matched_pairs(group, trait)
        view = _pairs_view(found, trait) if found else _shares_view(group, trait)
        twins = _twin_remarks(group.rows) if trait == "specialization" else []
        return replace(view, remarks=[*view.remarks, *twins])

    values = {"type": "category", "autorange": "reversed", "automargin": True}
    layout = {"showlegend": False, "xaxis": {"tickangle": 0}, "yaxis": values}
    return Chart(
        f"Effect of {trait}", partial(group_timings, needs=(trait, "kernel")), draw, layout, 260
    )


def trait_effect(frame: pd.DataFrame, trait: str = "scheduler") -> go.Figure:
    """Draw the speed-up between kernels that differ in one trait alone, or else its wins.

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
    if str(trait) == "pipeline":
        trait = "pipeline_version"
    if not isinstance(trait, str) or trait not in TRAITS:
        raise unknown("trait", trait, TRAITS)
    return effect_chart(trait).figure(require(frame, (*TRAITS, "pipeline_kind"), "ckx.join"))


def _dimension(values: "pd.Series[Any]") -> dict[str, Any]:
    """Build one parallel axis. Any but real values are evenly spaced, with `none` at the foot."""
    label = safe(_SHORT_LABELS.get(str(values.name), values.name))
    if pd.api.types.is_float_dtype(values) and values.notna().all():
        return {"label": label, "values": values.tolist(), "tickformat": ",.4~r"}
    if not pd.api.types.is_numeric_dtype(values):
        values = values.astype("string")
    codes, names = pd.factorize(values, sort=True)
    ticks = {code: safe(name) for code, name in enumerate(names)}
    if codes.min() < 0:
        ticks = {-1: "none", **ticks}
    shown = list(ticks)[:: 1 + len(ticks) // 20]
    return {
        "label": label,
        "values": codes.tolist(),
        "tickvals": shown,
        "ticktext": [ticks[at] for at in shown],
        "range": [codes.min() - 0.2, codes.max() + 0.2],
    }


def _parallel_view(group: TimingGroup, traits: Sequence[str], keep_constant: bool) -> View:
    swept = group.kind == "sweep"
    if swept:
        every, column, unit, label = group.rows, "relative", "share of the best speed", "speed"
    else:
        every, column, unit, label = group.winners, "tflops", "TFLOP/s", "TFLOP/s"
    twins = _twin_remarks(every) if "specialization" in traits else []
    named = {name: _trait_values(every, name) for name in ("pipeline_version", "specialization")}
    ranked = every.assign(**named).sort_values(column, ascending=False, kind="stable")
    rows = merge_close_points(ranked, [column], traits, _MOST_LINES)[::-1]
    names = [name for name in traits if keep_constant or rows[name].nunique(dropna=False) > 1]
    speed = _dimension(rows[column]) | {"label": label}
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
    summary = f"Lines run from slow (purple) to fast (amber). {remarks[0]}"
    return View(
        "Traits side by side", summary, [trace], remarks, {"margin.l": max(70, 7 * longest)}
    )


def parallel_chart(traits: Sequence[str] | None = None) -> Chart:
    draw = partial(_parallel_view, traits=traits or _AXES, keep_constant=traits is not None)
    group = partial(group_timings, needs=("tile_m", "tflops"))
    return Chart("Traits side by side", group, draw, {}, 380, headroom=48)


def parallel_coordinates(frame: pd.DataFrame, traits: Sequence[str] | None = None) -> go.Figure:
    """Draw a line for each kernel through its traits.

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
    names: Sequence[Any] | None
    if traits is None:
        names = _AXES
    elif isinstance(traits, str):
        names = (traits,)
    else:
        names = listed(traits)
    if not names:
        raise InputError(
            f"traits is {quoted(traits)}. Give a list of columns, such as {_AXES[:3]}."
        )
    columns = require(frame, (*_AXES, "pipeline_kind"), "ckx.join").columns
    for name in names:
        if not isinstance(name, str) or name not in columns:
            raise unknown("trait", name, TRAITS)
    chosen = None if traits is None else [str(name) for name in names]
    return parallel_chart(chosen).figure(frame)

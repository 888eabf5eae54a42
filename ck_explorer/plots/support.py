"""Charts of how many instances can run a problem."""

from dataclasses import replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.support_counts import (
    UNMATCHED_STEPS,
    funnel,
    funnel_steps,
    matching_count,
    unknown_count,
)
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import View, panel
from ck_explorer.plots.style import BLUE, GREY, LEGEND, ORANGE, RED, empty, figure, safe, wrapped
from ck_explorer.rules.support.checks import UNDECIDED

_NO_MATCH = "No instance for this GPU has the problem's signature."
_DERIVED = "The verdicts come from CK's source, and are not measured."
_FUNNEL_LAYOUT = {
    "barmode": "stack",
    "legend": LEGEND,
    "yaxis": {"autorange": "reversed", "type": "category", "automargin": True},
}


def _expect(table: object, maker: str, *columns: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(
            f"This chart takes a table from ckx.{maker}(), with the columns {', '.join(columns)}."
        )


def _funnel_view(table: pd.DataFrame) -> View | None:
    """Draw a bar for the matching instances, and one for each rule that removes some of them."""
    is_before = table.index.isin(["all", *UNMATCHED_STEPS])
    matching = matching_count(table) if is_before.any() else 0
    if not matching:
        return None
    names, remaining, removed = ["matching"], [matching], [0]
    labels, reasons, colours = [f"{matching:,} remain"], [""], [ORANGE]
    for rule, lost, left, reason in table[~is_before][
        ["removed", "remaining", "reason"]
    ].itertuples():
        is_unknown = rule in UNDECIDED
        names.append(f"{safe(rule)} (unknown)" if is_unknown else safe(rule))
        remaining.append(left)
        removed.append(lost)
        labels.append(f"{left:,} remain (−{lost:,})")
        reasons.append(f"{names[-1]} removes {lost:,}, most often because<br>{wrapped(reason, 70)}")
        colours.append(GREY if is_unknown else ORANGE)

    bars = {"type": "bar", "y": names, "orientation": "h", "hoverinfo": "text"}
    kept_bars = {
        **bars,
        "x": remaining,
        "name": "remain",
        "marker": {"color": BLUE},
        "hovertext": [
            f"{n:,} remain after {name}" for name, n in zip(names, remaining, strict=True)
        ],
    }
    removed_bars = {
        **bars,
        "x": removed,
        "name": "removed by this rule",
        "marker": {"color": colours},
        "text": labels,
        "textposition": "outside",
        "cliponaxis": False,
        "hovertext": reasons,
    }
    title = f"{remaining[-1]:,} of {counted(matching, 'matching instance')} can run the problem"
    if unknown := unknown_count(table):
        title += f", and for {unknown:,} that is unknown"
    caption = f"Each instance counts under the first rule that it fails. {_DERIVED}"
    axis = {"xaxis.title.text": "Instances", "xaxis.range": [0, matching * 1.25]}
    height = 24 + 34 * len(names)
    return View(title, f"{title}.", [kept_bars, removed_bars], [caption], axis, height=height)


def support_funnel(table: pd.DataFrame) -> go.Figure:
    """Draw a bar for each rule: the instances that remain, and those that it removes.

    The bars start at the matching instances, since the rest of the catalogue would dwarf them.

    Parameters
    ----------
    table : DataFrame from `ckx.support_funnel`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(layout="NHWGC", instruction="xdl")
    >>> stem = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
    >>> table = ckx.support_funnel(ckx.support(catalog, stem, "MI300X"))
    >>> ckx.plots.support_funnel(table).layout.title.text
    '5 of 284 matching instances can run the problem'
    """
    _expect(table, "support_funnel", "removed", "remaining", "reason")
    view = _funnel_view(table)
    if view is None:
        return empty("Instances that run", _NO_MATCH)
    bars = figure(view.traces, view.title, view.remarks[0], view.height or 0, **_FUNNEL_LAYOUT)
    return bars.update_layout(view.layout)


def funnel_panel(verdicts: pd.DataFrame) -> dict[str, Any]:
    """Draw the funnel of rows from `ckx.support`. Each bar holds the ids that it counts."""
    table = funnel(verdicts)
    view = _funnel_view(table)
    if view is None:
        return {"absence": _NO_MATCH}
    left = funnel_steps(verdicts)
    left = left[~left.isin(UNMATCHED_STEPS)]
    kept_ids, removed_ids = [left.index.tolist()], [list[str]()]
    for rule in table.index.drop(["all", *UNMATCHED_STEPS], errors="ignore"):
        removed_ids.append(left.index[left == rule].tolist())
        left = left[left != rule]
        kept_ids.append(left.index.tolist())
    kept_bars, removed_bars = view.traces
    traces = [{**kept_bars, "customdata": kept_ids}, {**removed_bars, "customdata": removed_ids}]
    return panel(replace(view, traces=traces), _FUNNEL_LAYOUT, view.remarks[0], 16)


def support_sweep(table: pd.DataFrame) -> go.Figure:
    """Draw the instances that run at each size, with a cross where none does.

    Parameters
    ----------
    table : DataFrame from `ckx.support_sweep`

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(family="gemm_universal")
    >>> skinny = ckx.GemmProblem(1, 32, 4096, "bf16", "CRR")
    >>> table = ckx.support_sweep(catalog, skinny, "MI300X", "m", range(1, 65))
    >>> ckx.plots.support_sweep(table).layout.title.text
    'No instance runs at 32 of 64 values of m'
    """
    _expect(table, "support_sweep", "runs", "unknown", "reason")
    if table.empty:
        return empty("Instances that run", "The table has no sizes.")
    if pd.api.types.is_numeric_dtype(table.index):
        table = table.sort_index()
    else:
        table = table.set_axis(table.index.map(safe))
    size, holes = str(table.index.name or "size"), table[table["runs"] == 0]
    hover = f"{safe(size)} %{{x}}: "
    counts = go.Scatter(
        x=table.index,
        y=table["runs"],
        name="run",
        mode="lines+markers",
        line={"color": GREY, "width": 1, "shape": "hvh"},
        marker={"color": BLUE, "size": 5},
        hovertemplate=hover + "%{y:,} run<extra></extra>",
    )
    is_open = holes["unknown"] > 0
    traces = [counts, _hole_marks(holes[~is_open], "none runs", RED, "x", hover)]
    if is_open.any():
        traces.append(_hole_marks(holes[is_open], "unknown", GREY, "circle-open", hover))

    values = f"{counted(len(table), 'value')} of {size}"
    if holes.empty:
        title = f"Some instance runs at all {values}"
    else:
        verb = "is known to run" if is_open.any() else "runs"
        title = f"No instance {verb} at {len(holes):,} of {values}"
    caption = _DERIVED
    if unknown := int(table["unknown"].max()):
        caption += f" For up to {unknown:,} more instances, the verdict is unknown."
    return figure(
        traces,
        title,
        caption,
        300,
        xaxis={"title_text": safe(size)},
        yaxis={"title_text": "Instances that run", "rangemode": "tozero"},
    )


def _hole_marks(rows: pd.DataFrame, name: str, colour: str, symbol: str, hover: str) -> go.Scatter:
    """Mark sizes at which no instance is known to run, each with its reason."""
    return go.Scatter(
        x=rows.index,
        y=rows["runs"],
        name=name,
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 7},
        cliponaxis=False,
        customdata=[wrapped(reason, 60) for reason in rows["reason"]],
        hovertemplate=f"{hover}{name}.<br>%{{customdata}}<extra></extra>",
    )

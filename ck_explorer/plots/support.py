"""Charts of how many instances can run a problem."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.plots.chart import View, panel
from ck_explorer.plots.style import BLUE, GREY, LEGEND, ORANGE, RED, empty, figure, safe, wrapped
from ck_explorer.rules.support.checks import UNDECIDED
from ck_explorer.rules.support.summaries import funnel_steps
from ck_explorer.rules.support.summaries import support_funnel as funnel_table

_NO_SIGNATURE = "No instance has the problem's signature."
_FUNNEL = {
    "barmode": "stack",
    "legend": LEGEND,
    "yaxis": {"autorange": "reversed", "type": "category", "automargin": True},
}


def _expect(table: object, maker: str, *columns: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(
            f"This chart takes a table from ckx.{maker}(), with the columns {', '.join(columns)}."
        )


def _funnel_ids(steps: "pd.Series[Any]", rules: list[str]) -> list[Mapping[str, Any]]:
    """Of the instances that remain after each rule, and of those that it removes."""
    remain = [steps.index[~steps.isin(rules[: at + 1])].tolist() for at in range(len(rules))]
    removed = [[], *(steps.index[steps == rule].tolist() for rule in rules[1:])]
    return [{"customdata": remain}, {"customdata": removed}]


def _funnel(table: pd.DataFrame, of_instances: "pd.Series[Any] | None" = None) -> View | None:
    before = table.index.isin(["all", "signature"])
    steps, start = table[~before], table[before]["remaining"]
    if start.empty or not start.iloc[-1]:
        return None
    fitting, rules = int(start.iloc[-1]), ["signature", *steps.index]
    names = [safe(rule) + " (undecided)" * (rule in UNDECIDED) for rule in rules]
    remaining, removed = [fitting, *steps["remaining"]], [0, *steps["removed"]]
    rows = list(zip(names, remaining, removed, ["", *steps["reason"]], strict=True))
    ids = [{}, {}] if of_instances is None else _funnel_ids(of_instances, rules)
    bars = {"type": "bar", "y": names, "orientation": "h", "hoverinfo": "text"}
    kept = {
        "x": remaining,
        "name": "remain",
        "marker": {"color": BLUE},
        "hovertext": [f"{left:,} remain after {name}" for name, left, _, _ in rows],
    }
    lost = {
        "x": removed,
        "name": "removed by this rule",
        "marker": {"color": [ORANGE, *(GREY if r in UNDECIDED else ORANGE for r in rules[1:])]},
        "text": [f"{left:,} remain" + f" (−{out:,})" * bool(out) for _, left, out, _ in rows],
        "textposition": "outside",
        "cliponaxis": False,
        "hovertext": [
            f"{name} removes {out:,}, most often because<br>{wrapped(why, 70)}" * bool(out)
            for name, _, out, why in rows
        ],
    }
    title = f"{remaining[-1]:,} of {counted(fitting, 'instance')} with the problem's signature"
    undecided = int(steps["removed"][steps.index.isin(UNDECIDED)].sum())
    title += f" are known to run it, and {undecided:,} are undecided" if undecided else " run it"
    caption = (
        f"Of {counted(int(start.iloc[0]), 'instance')} in all. Each counts under the first rule "
        "that it fails. Worked out from CK's source, not measured."
    )
    axis = {"xaxis.title.text": "Instances", "xaxis.range": [0, fitting * 1.25]}
    traces = [{**bars, **kept, **ids[0]}, {**bars, **lost, **ids[1]}]
    return View(title, f"{title}.", traces, [caption], axis, height=24 + 34 * len(names))


def support_funnel(table: pd.DataFrame) -> go.Figure:
    """A bar for each rule: the instances that remain, and those that it removes.

    The bars start at the instances with the problem's signature, since the rest would dwarf them.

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
    "5 of 284 instances with the problem's signature run it"
    """
    _expect(table, "support_funnel", "removed", "remaining", "reason")
    view = _funnel(table)
    if view is None:
        return empty("Instances that run", _NO_SIGNATURE)
    bars = figure(view.traces, view.title, view.remarks[0], view.height or 0, **_FUNNEL)
    return bars.update_layout(view.layout)


def funnel_panel(verdicts: pd.DataFrame) -> dict[str, Any]:
    """The funnel of rows from `ckx.support`, whose bars have the ids that they count."""
    view = _funnel(funnel_table(verdicts), funnel_steps(verdicts))
    return panel(view, _FUNNEL, view.remarks[0], 16) if view else {"absence": _NO_SIGNATURE}


def support_sweep(table: pd.DataFrame) -> go.Figure:
    """The instances that run at each size, with a cross where none does.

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
    at = f"{safe(size)} %{{x}}: "
    runs = go.Scatter(
        x=table.index,
        y=table["runs"],
        name="run",
        mode="lines+markers",
        line={"color": GREY, "width": 1, "shape": "hvh"},
        marker={"color": BLUE, "size": 5},
        hovertemplate=at + "%{y:,} run<extra></extra>",
    )
    marks = [
        go.Scatter(
            x=rows.index,
            y=rows["runs"],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 7},
            cliponaxis=False,
            customdata=[wrapped(reason, 60) for reason in rows["reason"]],
            hovertemplate=f"{at}{name}.<br>%{{customdata}}<extra></extra>",
        )
        for name, colour, symbol, rows in (
            ("none runs", RED, "x", holes[holes["unknown"] == 0]),
            ("undecided", GREY, "circle-open", holes[holes["unknown"] > 0]),
        )
        if len(rows) or name == "none runs"
    ]
    values = f"{counted(len(table), 'value')} of {size}"
    verb = "is known to run" if holes["unknown"].any() else "runs"
    caption = "Available instances whose checks pass. Worked out from CK's source, not measured."
    if undecided := int(table["unknown"].max()):
        caption += f" Up to {undecided:,} more are undecided."
    return figure(
        [runs, *marks],
        f"No instance {verb} at {len(holes):,} of {values}"
        if len(holes)
        else f"Some instance runs at all {values}",
        caption,
        300,
        xaxis={"title_text": safe(size)},
        yaxis={"title_text": "Instances that run", "rangemode": "tozero"},
    )

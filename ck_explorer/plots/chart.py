"""A chart of timings, as a figure with a menu of their groups or as a panel of the explorer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.chart_data import Group, Selection
from ck_explorer.analysis.rivals import rivals_sentence
from ck_explorer.io.wording import counted
from ck_explorer.plots.style import empty, framing, safe, wrapped

_MOST_SOURCES = 3


@dataclass(frozen=True)
class View:
    """One group's chart. `layout` has dotted keys, and every view of a chart sets the same ones."""

    title: str
    #: What it shows, in a line.
    summary: str
    traces: Sequence[Mapping[str, Any]]
    remarks: Sequence[str] = ()
    layout: Mapping[str, Any] = field(default_factory=dict)
    #: Whether it shows by how much CK wins or loses against other solvers.
    shows_margins: bool = False
    #: Of the plotting area, where that depends on the number of bars.
    height: int | None = None


def _left_out(selection: Selection) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in selection.left_out.items())


def _caption(group: Group, view: View, selection: Selection) -> list[str]:
    rows = group.rows
    sources = list(dict.fromkeys(PurePath(str(path)).name for path in rows["source"].unique()))
    if len(sources) > _MOST_SOURCES:
        sources[_MOST_SOURCES - 1 :] = [f"{len(sources) - _MOST_SOURCES + 1:,} more files"]
    directions = [name.replace("_", " ") for name in sorted(rows["direction"].dropna().unique())]
    facts = (
        f"{group.label}. {counted(len(rows), 'row')}, {counted(group.problems, 'problem')}"
        f"{' (' + ', '.join(directions) + ')' if directions else ''}. Source: {', '.join(sources)}."
    )
    remarks = [
        *["Winners only: they show where a kernel wins, not by how much."]
        * (group.kind != "sweep" and not view.shows_margins),
        *["Best and fastest are among CK's kernels."] * (not view.shows_margins),
        rivals_sentence(rows),
        *view.remarks,
        *[f"Rows left out of all views: {_left_out(selection)}."] * bool(selection.left_out),
    ]
    return [facts, " ".join(remarks)]


def _menu(groups: Sequence[Group], views: Sequence[View], layouts: Sequence[Any]) -> dict[str, Any]:
    buttons = [
        {
            "label": safe(f"{number} of {len(views)}: {group.label}"),
            "method": "update",
            "args": [{"visible": [each is view for each in views for _ in each.traces]}, layout],
        }
        for number, (group, view, layout) in enumerate(zip(groups, views, layouts, strict=True), 1)
    ]
    # plotly paints a hovered entry near-white in any theme, so the menu has colours of its own.
    colours = {"bgcolor": "#FFFFFF", "font": {"color": "#222222", "size": 11}}
    place = {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom"}
    return {"buttons": buttons, **colours, **place}


def _with(layout: Mapping[str, Any], key: str, value: object) -> dict[str, Any]:
    name, _, rest = key.partition(".")
    return {**layout, name: _with(layout.get(name, {}), rest, value) if rest else value}


def panel(view: View, layout: Mapping[str, Any], caption: str, headroom: int = 8) -> dict[str, Any]:
    """A view as plain data, with its texts apart: a page can wrap them, and plotly cannot.

    Building a `Figure` would check and copy every point, which takes longer than all the rest.
    """
    top = 18 + headroom
    # Where a margin is too narrow plotly widens it, but then draws every point a second time.
    first = view.traces[0] if view.traces else {}
    scaled = "colorbar" in {**first, **first.get("marker", {})}
    right = 150 if layout.get("showlegend") else 96 if scaled else 16
    bottom = 66 if first.get("type") == "box" else 50
    frame = {"margin": {"t": top, "b": bottom, "l": 66, "r": right}, "hovermode": "closest"}
    layout = {**frame, "height": top + (view.height or 280) + bottom, **layout}
    for key, value in view.layout.items():
        layout = layout if value is None else _with(layout, key, value)
    for axis in ("xaxis", "yaxis"):
        layout = _with(layout, f"{axis}.automargin", True)
    figure = {"data": list(view.traces), "layout": layout}
    return {"title": view.title, "summary": view.summary, "caption": caption, "figure": figure}


def _absence(selection: Selection) -> str:
    if selection.left_out:
        return f"Every row was left out: {_left_out(selection)}."
    return "The selection has no timings."


@dataclass(frozen=True)
class Chart:
    """`layout` and the traces are as plotly.js takes them, with no shorthand of Python's."""

    name: str
    select: Callable[[pd.DataFrame], Selection]
    draw: Callable[[Group], View]
    layout: Mapping[str, Any]
    #: Of a figure's plotting area.
    height: int = 400
    headroom: int = 8

    def figure(self, frame: pd.DataFrame) -> go.Figure:
        """It shows one group at a time."""
        selection = self.select(frame)
        if not (groups := selection.groups):
            return empty(self.name, _absence(selection))
        views = [self.draw(group) for group in groups]
        captions = [
            "<br>".join(map(wrapped, _caption(group, view, selection)))
            for group, view in zip(groups, views, strict=True)
        ]
        layouts = [
            {"title.text": safe(view.title), "title.subtitle.text": caption, **view.layout}
            for view, caption in zip(views, captions, strict=True)
        ]
        lines = max(caption.count("<br>") + 1 for caption in captions)
        height = max(view.height or self.height for view in views)
        around = framing(lines, self.headroom + 36 * (len(views) > 1), height)
        traces = [{**each, "visible": view is views[0]} for view in views for each in view.traces]
        if len(views) > 1:
            around["updatemenus"] = [_menu(groups, views, layouts) | {"pad": {"b": self.headroom}}]
        return go.Figure(traces, {**around, **self.layout}).update_layout(layouts[0])

    def panel(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Of the rows of one group."""
        selection = self.select(rows)
        if not selection.groups:
            return {"absence": _absence(selection)}
        (group,) = selection.groups
        view = self.draw(group)
        return panel(view, self.layout, " ".join(_caption(group, view, selection)), self.headroom)

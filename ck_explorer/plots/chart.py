"""Turns a chart of timings into a figure with a menu of groups, or into a panel of the explorer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ck_explorer.io.wording import counted
from ck_explorer.plots.groups import Grouping, TimingGroup
from ck_explorer.plots.style import empty, framing, safe, wrapped
from ck_explorer.report.rivals import rivals_sentence

_MOST_SOURCES = 3
_MENU_HEIGHT = 36
#: The plotting area of a panel is this high, unless its view needs a height of its own.
_PANEL_HEIGHT = 280


@dataclass(frozen=True)
class View:
    """The traces and texts that a chart draws for one group of timings."""

    title: str
    #: What the view shows, in one line.
    summary: str
    traces: Sequence[Mapping[str, Any]]
    remarks: Sequence[str] = ()
    #: Dotted keys, such as "xaxis.range". Every view of one chart sets the same keys.
    layout: Mapping[str, Any] = field(default_factory=dict)
    #: Whether the view shows by how much CK wins or loses against other solvers.
    shows_margins: bool = False
    #: The height of the plotting area, where that depends on the number of bars.
    height: int | None = None


def left_out_text(left_out: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def _facts(group: TimingGroup) -> str:
    rows = group.rows
    sources = list(dict.fromkeys(PurePath(str(path)).name for path in rows["source"].unique()))
    if len(sources) > _MOST_SOURCES:
        named = sources[: _MOST_SOURCES - 1]
        sources = [*named, f"{len(sources) - len(named):,} more files"]
    counts = f"{counted(len(rows), 'row')}, {counted(group.problems, 'problem')}"
    directions = sorted(rows["direction"].dropna().unique())
    if directions:
        counts += f" ({', '.join(directions).replace('_', ' ')})"
    return f"{group.label}. {counts}. Source: {', '.join(sources)}."


def _caption(group: TimingGroup, view: View, grouping: Grouping) -> list[str]:
    """Return two paragraphs: what is drawn, and how to read it."""
    remarks = []
    if not view.shows_margins:
        if group.kind != "sweep":
            remarks.append("Winners only: they show where a kernel wins, not by how much.")
        remarks.append("Best and fastest are among CK's kernels.")
    remarks.append(rivals_sentence(group.rows))
    remarks.extend(view.remarks)
    if grouping.left_out:
        remarks.append(f"Rows left out of all views: {left_out_text(grouping.left_out)}.")
    return [_facts(group), " ".join(remarks)]


def _menu(
    groups: Sequence[TimingGroup], views: Sequence[View], layouts: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    buttons = []
    for number, (group, view, layout) in enumerate(zip(groups, views, layouts, strict=True), 1):
        visible = [other is view for other in views for _ in other.traces]
        label = safe(f"{number} of {len(views)}: {group.label}")
        buttons.append({"label": label, "method": "update", "args": [{"visible": visible}, layout]})
    # plotly paints a hovered entry near-white in any theme, so the menu has colours of its own.
    colours = {"bgcolor": "#FFFFFF", "font": {"color": "#222222", "size": 11}}
    place = {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom"}
    return {"buttons": buttons, **colours, **place}


def _set_dotted(layout: Mapping[str, Any], key: str, value: object) -> dict[str, Any]:
    """Return a copy of a nested layout in which a key such as "xaxis.title.text" has `value`."""
    name, _, rest = key.partition(".")
    if rest:
        value = _set_dotted(layout.get(name, {}), rest, value)
    return {**layout, name: value}


def _panel_margins(view: View, layout: Mapping[str, Any], headroom: int) -> dict[str, int]:
    """Leave enough room. plotly would widen a margin itself, but then draws every point twice."""
    first = view.traces[0] if view.traces else {}
    if layout.get("showlegend"):
        right = 150
    elif "colorbar" in first or "colorbar" in first.get("marker", {}):
        right = 96
    else:
        right = 16
    bottom = 62 if first.get("type") == "box" else 44
    return {"t": 6 + headroom, "b": bottom, "l": 60, "r": right}


def panel(view: View, layout: Mapping[str, Any], caption: str, headroom: int = 8) -> dict[str, Any]:
    """Return a view as plain data. Its texts stay outside the figure, where a page can wrap them.

    Building a `Figure` would check and copy every point, which takes longer than all the rest.
    `elastic` says whether the page may choose another height.
    """
    margin = _panel_margins(view, layout, headroom)
    height = margin["t"] + (view.height or _PANEL_HEIGHT) + margin["b"]
    layout = {"margin": margin, "hovermode": "closest", "height": height, **layout}
    for key, value in view.layout.items():
        if value is not None:
            layout = _set_dotted(layout, key, value)
    for axis in ("xaxis", "yaxis"):
        layout = _set_dotted(layout, f"{axis}.automargin", True)
    return {
        "title": view.title,
        "summary": view.summary,
        "caption": caption,
        "figure": {"data": list(view.traces), "layout": layout},
        "elastic": view.height is None and not layout.get("showlegend"),
    }


def _why_empty(grouping: Grouping) -> str:
    if grouping.left_out:
        return f"Every row was left out: {left_out_text(grouping.left_out)}."
    return "The selection has no timings."


@dataclass(frozen=True)
class Chart:
    """One kind of chart: how it groups a frame, and how it draws a group.

    `layout` and the traces are written as plotly.js takes them, without plotly.py's shorthand.
    """

    name: str
    group: Callable[[pd.DataFrame], Grouping]
    draw: Callable[[TimingGroup], View]
    layout: Mapping[str, Any]
    #: The height of a figure's plotting area.
    height: int = 400
    #: The free space above the plotting area.
    headroom: int = 8

    def figure(self, frame: pd.DataFrame) -> go.Figure:
        """Draw every group of the frame in one figure, whose menu shows one group at a time."""
        grouping = self.group(frame)
        groups = grouping.groups
        if not groups:
            return empty(self.name, _why_empty(grouping))
        views = [self.draw(group) for group in groups]
        layouts = []
        for group, view in zip(groups, views, strict=True):
            caption = "<br>".join(map(wrapped, _caption(group, view, grouping)))
            texts = {"title.text": safe(view.title), "title.subtitle.text": caption}
            layouts.append({**texts, **view.layout})

        caption_lines = max(layout["title.subtitle.text"].count("<br>") + 1 for layout in layouts)
        height = max(view.height or self.height for view in views)
        if len(views) == 1:
            frame_layout = framing(caption_lines, self.headroom, height)
        else:
            frame_layout = framing(caption_lines, self.headroom + _MENU_HEIGHT, height)
            menu = _menu(groups, views, layouts) | {"pad": {"b": self.headroom}}
            frame_layout["updatemenus"] = [menu]
        traces = [{**trace, "visible": view is views[0]} for view in views for trace in view.traces]
        return go.Figure(traces, {**frame_layout, **self.layout}).update_layout(layouts[0])

    def panel(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Draw the rows of one group for the explorer."""
        grouping = self.group(rows)
        if not grouping.groups:
            return {"absence": _why_empty(grouping)}
        (group,) = grouping.groups
        view = self.draw(group)
        return panel(view, self.layout, " ".join(_caption(group, view, grouping)), self.headroom)

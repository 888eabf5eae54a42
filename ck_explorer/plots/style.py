"""What the charts share: colours, the frame of a figure, and the ticks of its axes."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

# Okabe and Ito's colours, without the black and the yellow that fail on one theme or the other.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
BLUE, ORANGE, GREEN, PINK, SKY, RED = PALETTE
GREY = "#8C8C8C"
SCALE = "Viridis"
_TRANSPARENT = "rgba(0, 0, 0, 0)"
#: Text of this grey has a contrast of over 4 to 1 on JupyterLab's light and dark themes alike.
_INK = "#777777"
_GRID = "rgba(128, 128, 128, 0.25)"
_AXIS = {"gridcolor": _GRID, "linecolor": _GRID, "zerolinecolor": _GRID, "automargin": True}
_NO_OUTLINE = {"colorbar": {"outlinewidth": 0}}
_THEME = {
    # The kernel cannot know the page's theme, so a figure lets the page's background show through.
    "template": {
        "layout": {"xaxis": _AXIS, "yaxis": _AXIS, "colorway": PALETTE},
        "data": {"heatmap": [_NO_OUTLINE], "scatter": [{"marker": _NO_OUTLINE}]},
    },
    "paper_bgcolor": _TRANSPARENT,
    "plot_bgcolor": _TRANSPARENT,
    "font": {"color": _INK},
    "modebar": {
        # Timings may be confidential, and these buttons would upload them.
        "remove": ["sendChartToCloud", "sendDataToCloud"],
        "bgcolor": _TRANSPARENT,
        "color": _INK,
        "activecolor": BLUE,
    },
}
_CAPTION_WIDTH = 120
_LINE_HEIGHT = 16
#: A legend in one row above the plotting area.
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"}


def safe(text: object) -> str:
    """Escape text for plotly, which would render tags, and formulas between dollar signs."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def wrapped(text: object, width: int = _CAPTION_WIDTH) -> str:
    lines = textwrap.wrap(str(text)[:2000], width, break_on_hyphens=False)
    return "<br>".join(map(safe, lines))


def framing(caption_lines: int, headroom: int, height: int) -> dict[str, Any]:
    """Return the layout around a plotting area of `height`, with room for a title and a caption."""
    top = 48 + caption_lines * _LINE_HEIGHT + headroom
    total = height + top + 56
    title = {"x": 0.01, "y": 1 - 26 / total, "yanchor": "bottom", "font": {"size": 16}}
    return {
        **_THEME,
        "title": title | {"subtitle": {"font": {"size": 11}}},
        "height": total,
        "margin": {"t": top, "b": 56, "l": 70, "r": 30},
        "hoverlabel": {"align": "left"},
        "hovermode": "closest",
    }


def figure(
    traces: Sequence[Any], title: str, caption: str, height: int = 400, **layout: Any
) -> go.Figure:
    """Build a figure with its legend on top. `height` is that of the plotting area."""
    text = wrapped(caption)
    frame = framing(text.count("<br>") + 1, 32, height)
    frame["title"]["text"] = safe(title)
    frame["title"]["subtitle"]["text"] = text
    return go.Figure(list(traces), {**frame, "legend": LEGEND, **layout})


def empty(title: str, reason: str) -> go.Figure:
    """Build a figure that only says why there is nothing to draw."""
    note = {"text": wrapped(reason, 70), "showarrow": False, "xref": "paper", "yref": "paper"}
    layout = {**_THEME, "title_text": safe(title), "annotations": [note], "height": 260}
    return go.Figure(layout={**layout, "xaxis_visible": False, "yaxis_visible": False})


def _size_text(size: int) -> str:
    """Abbreviate a power of two.

    >>> _size_text(256), _size_text(4096), _size_text(2**24)
    ('256', '4K', '16M')
    """
    thousands = min((size.bit_length() - 1) // 10, 4)
    suffix = ("", "K", "M", "G", "T")[thousands]
    return f"{size // 1024**thousands}{suffix}"


def log_axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "type": "log", "tickformat": ",.4~r", "tickangle": 0, **more}


def _log_span(values: ArrayLike, base: int) -> float:
    """Count the powers of `base` between the least and the greatest value."""
    numbers = np.asarray(values, dtype=float)
    if not numbers.size:
        return 0
    return float(np.ptp(np.log2(numbers)) / np.log2(base))


def log_ticks(axis: str, values: ArrayLike) -> dict[str, Any]:
    """Choose the ticks of a logarithmic axis, few enough for half a screen."""
    decades = _log_span(values, 10)
    step: int | str | None
    if decades < 0.9:
        step = None  # Within one decade, plotly's own ticks will do.
    elif decades < 2:
        step = "D2"  # This is plotly's name for 1, 2 and 5 in each decade.
    else:
        step = int(decades // 8) + 1
    return {f"{axis}.dtick": step, f"{axis}.nticks": 5}


def size_ticks(axis: str, sizes: ArrayLike) -> dict[str, Any]:
    """Put the ticks of an axis at powers of two, where the sizes span enough of them."""
    doublings = _log_span(sizes, 2)
    ticks = labels = None
    if doublings >= 2:
        ticks = [2**power for power in range(0, 48, int(doublings // 9) + 1)]
        labels = [_size_text(tick) for tick in ticks]
    return {f"{axis}.tickvals": ticks, f"{axis}.ticktext": labels, f"{axis}.nticks": 5}

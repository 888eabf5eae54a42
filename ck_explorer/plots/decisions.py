"""Charts of a comparison, a pruning and a diff."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.analysis.compare.comparison import Speedups, WinnerChange
from ck_explorer.analysis.diff.changes import DiffTables
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted, percent
from ck_explorer.plots.hover import kernel_text
from ck_explorer.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    empty,
    figure,
    safe,
    wrapped,
)
from ck_explorer.report.problem_labels import problem_labels

if TYPE_CHECKING:
    from ck_explorer.analysis.prune.pruning import Decisions

#: Later traces are drawn on top of earlier ones.
_COLOURS = {
    WinnerChange.UNKNOWN: GREY,
    WinnerChange.SAME_SOLVER: GREY,
    WinnerChange.OTHER_SOLVER: RED,
    WinnerChange.OTHER_KERNEL: ORANGE,
    WinnerChange.OTHER_SPLIT_K: GREEN,
    WinnerChange.SAME_KERNEL: BLUE,
}
_MOST_POINTS = 3_000
_DOTTED = {"color": GREY, "width": 1, "dash": "dot"}


def _expect(result: object, kind: type, maker: str) -> None:
    if not isinstance(result, kind):
        raise InputError(
            f"This chart takes what ckx.{maker}() returns, not a {type(result).__name__}."
        )


def _thinned(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep both extremes and an even sample of the rest. The frame is sorted by speed-up."""
    if len(frame) <= _MOST_POINTS:
        return frame
    ends = _MOST_POINTS // 6
    middle = np.linspace(ends, len(frame) - ends - 1, _MOST_POINTS - 2 * ends).astype(int)
    return pd.concat([frame.head(ends), frame.iloc[middle], frame.tail(ends)])


def _hover(row: dict[Any, Any]) -> str:
    fastest = row["kernel_b"] if row["runs_ck_b"] else row["solver_b"]
    lines = (
        f"<b>{row['speedup']:.3f}x</b>: {row['time_ms_a']:.4g} to {row['time_ms_b']:.4g} ms",
        wrapped(row["label"], 80),
        wrapped(row["changed_traits"], 64),
        f"b: {kernel_text(str(fastest))}",
    )
    return "<br>".join(filter(None, lines))


def _gpus(frame: pd.DataFrame, side: str) -> str:
    return ", ".join(map(str, frame[f"gpu_{side}"].dropna().unique())) or "GPU not stated"


def speedups(comparison: Speedups) -> go.Figure:
    """Draw each problem's speed-up against its time in `a`, coloured by what changed.

    Parameters
    ----------
    comparison : Comparison

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> tuned = ckx.load_timings().query("source == 'AMD diffusion database'")
    >>> result = ckx.compare(tuned.query("gpu == 'MI300X'"), tuned.query("gpu == 'MI355X'"))
    >>> sum(len(trace.x) for trace in ckx.plots.speedups(result).data)
    350
    """
    _expect(comparison, Speedups, "compare")
    frame = comparison.frame
    drawn, counts = _thinned(frame), frame["change"].value_counts()
    drawn = drawn.assign(label=problem_labels(drawn["problem"].tolist()))
    traces = []
    for change, colour in _COLOURS.items():
        if len(rows := drawn[drawn["change"] == change]):
            transposed = rows["includes_transposes"].to_numpy(dtype=bool, na_value=False)
            symbols = np.where(transposed, "diamond", "circle")
            trace = go.Scatter(
                x=rows["time_ms_a"].tolist(),
                y=rows["speedup"].tolist(),
                name=f"{change} ({counts[change]:,})",
                mode="markers",
                marker={"color": colour, "size": 6, "opacity": 0.75, "symbol": symbols},
                hovertext=[_hover(row) for row in rows.to_dict("records")],
                hoverinfo="text",
            )
            traces.append(trace)
    runs_only_ck = (frame["runs_ck_a"] & frame["runs_ck_b"]).all()
    fastest = "CK kernel" if runs_only_ck else "solver"
    caption = (
        f"a: {_gpus(frame, 'a')}. b: {_gpus(frame, 'b')}. {counted(len(frame), 'problem')} in "
        f"common, by each side's fastest {fastest}; {len(comparison.only_a):,} only in a, "
        f"{len(comparison.only_b):,} only in b. {len(comparison.regressions):,} lie below the "
        f"band of {percent(comparison.tolerance)}. The dotted line is the geometric mean."
    )
    if frame["includes_transposes"].any():
        caption += " Diamonds are times that include layout transposes."
    if len(drawn) < len(frame):
        caption += f" Drawn are {len(drawn):,}: both extremes, and a sample of the rest."
    across = {"xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    edge, mean = 1 + comparison.tolerance, comparison.speedup
    band = {"type": "rect", "y0": 1 / edge, "y1": edge, "fillcolor": GREY, "opacity": 0.25}
    low, high = np.log10([min(frame["speedup"].min(), 1 / edge), max(frame["speedup"].max(), edge)])
    margin = 0.05 * (high - low) + 0.01
    # Over more than a decade, a tick at every digit would overlap the next.
    ticks = {"dtick": "D2"} if high - low > 1 else {}
    return figure(
        traces,
        f"b runs at {mean:.3f}x the speed of a",
        caption,
        showlegend=True,
        shapes=[
            band | across | {"line": {"color": GREY, "width": 1}},
            {"type": "line", "y0": mean, "y1": mean, "line": _DOTTED} | across,
        ],
        xaxis={"title_text": "time in a (ms)", "type": "log", "dtick": "D2", "tickformat": "~g"},
        yaxis={
            "title_text": "speed-up of b",
            "type": "log",
            "range": [low - margin, high + margin],
            "tickformat": ".3~g",
            **ticks,
        },
    )


def _line(curve: pd.DataFrame, column: str, name: str, colour: str) -> go.Scatter:
    return go.Scatter(
        x=curve["kept"].tolist(),
        y=curve[column].tolist(),
        name=name,
        mode="lines+markers" if len(curve) < 60 else "lines",
        line={"color": colour, "shape": "hv"},
        hovertemplate=f"%{{x:,}} kept: {name} %{{y:.2%}}<extra></extra>",
    )


def pruning_curve(pruning: "Decisions") -> go.Figure:
    """Draw the loss against the kernels kept, or with winners only, the wins that are kept.

    Parameters
    ----------
    pruning : Pruning

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> sweep = ckx.load_timings().query("kind == 'sweep' and operation == 'conv'")
    >>> ckx.plots.pruning_curve(ckx.prune(sweep)).layout.title.text
    '5 kernels stay within 5% of the best on every problem'
    """
    # It imports SciPy, which no other chart needs.
    from ck_explorer.analysis.prune.pruning import Decisions

    _expect(pruning, Decisions, "prune")
    curve, kept = pruning.curve, counted(pruning.kept, "kernel")
    ticks = {"dtick": 1} if np.ptp(curve["kept"]) < 20 else {}
    xaxis = {"title_text": "kernels kept", "tickformat": ",d", **ticks}
    shares = {"tickformat": ".3~%", "rangemode": "tozero"}
    if pruning.loss is None:
        return figure(
            [_line(curve, "wins_kept", "problems that keep their winner", BLUE)],
            f"It takes {kept} to keep every winner",
            "CK's winners only: how much slower a problem gets without its own is unknown, and it "
            "may be left with no instance. The kernels that win most often come first.",
            xaxis=xaxis,
            yaxis={"title_text": "problems that keep their winner", **shares},
        )
    chosen = go.Scatter(
        x=[pruning.kept],
        y=[pruning.loss],
        name="chosen",
        mode="markers",
        marker={"color": RED, "size": 14, "symbol": "circle-open", "line": {"width": 2}},
        hoverinfo="skip",
    )
    limit = {"y0": pruning.tolerance, "y1": pruning.tolerance, "line": _DOTTED}
    verb = "stays" if pruning.kept == 1 else "stay"
    proof = "is proven" if curve["minimal"].all() else "is not always proven"
    return figure(
        [
            _line(curve, "worst_loss", "worst loss", BLUE),
            _line(curve, "mean_loss", "geometric mean", ORANGE),
            chosen,
        ],
        f"{kept} {verb} within {percent(pruning.tolerance)} of the best on every problem",
        f"Each point is a set of its own, which {proof} the smallest for its worst loss. Losses "
        "are measured, on the problems that were swept, against CK's best kernel. The dotted "
        "line is the tolerance.",
        shapes=[{"type": "line", "xref": "paper", "x0": 0, "x1": 1, **limit}],
        xaxis=xaxis,
        yaxis={"title_text": "extra time over the best kernel", **shares},
    )


def changes(diff: DiffTables) -> go.Figure:
    """Draw bars of the instances that were removed, changed and added, by family.

    Parameters
    ----------
    diff : Diff

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> diff = ckx.diff("rocm-6.3", "rocm-7.2", direction="backward_data")
    >>> [bars.name for bars in ckx.plots.changes(diff).data]
    ['removed', 'changed', 'added']
    """
    if not isinstance(diff, DiffTables):
        raise InputError("This chart takes the result of ckx.diff() for two catalogues.")
    rows, title = diff.frame, " -> ".join(diff.names)
    if rows.empty:
        return empty(title, "No instance was added, removed or changed.")
    kinds = rows["family"].astype("string") + " " + rows["direction"].astype("string").fillna("")
    counts = rows.groupby([kinds.str.strip(), "status"], observed=False).size().unstack()
    counts = counts.loc[counts.sum(axis=1).sort_values().index]
    bars = [
        go.Bar(
            # What went points left of zero.
            x=(counts[status] * (-1 if status == "removed" else 1)).tolist(),
            y=list(map(safe, counts.index)),
            customdata=counts[status].tolist(),
            name=status,
            orientation="h",
            marker_color=colour,
            hovertemplate=f"%{{y}}: %{{customdata:,}} {status}<extra></extra>",
        )
        for status, colour in (("removed", RED), ("changed", ORANGE), ("added", BLUE))
    ]
    return figure(
        bars,
        f"Instances by family, {title}",
        f"{len(diff.unchanged):,} more are unchanged.",
        40 + 26 * len(counts),
        barmode="relative",
        xaxis={"title_text": "Instances (removed ones to the left)"},
        yaxis={"type": "category", "automargin": True},
    )

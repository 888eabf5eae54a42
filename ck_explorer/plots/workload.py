"""The chart of a workload."""

import plotly.graph_objects as go

from ck_explorer.analysis.workload import Workload, breakdown_of
from ck_explorer.analysis.workload.display import ROLES
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import whole
from ck_explorer.plots.style import BLUE, GREY, ORANGE, empty, figure, safe


def layer_times(workload: Workload, top: int = 20) -> go.Figure:
    """A bar for each layer's GPU time, stacked by compute kernel, transposes and the rest.

    Parameters
    ----------
    workload : Workload
    top : int
        How many of the heaviest layers to draw.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> [bars.name for bars in layer_times(ckx.load_workload()).data]
    ['compute kernel', 'transposes', 'the rest']
    """
    if not isinstance(workload, Workload):
        raise InputError("This chart takes the result of ckx.read_workload().")
    timed = breakdown_of(workload).layer_frame.dropna(subset="time_ms")
    rows = timed.head(whole(top, "top"))
    if rows.empty:
        return empty("Time by layer", "No layer has a time. That takes a trace with shapes.")
    names = [safe(f"{rank}. {name}") for rank, name in enumerate(rows["layer"], start=1)]
    about = rows[["problem", "served_by"]].fillna("").map(safe).agg("<br>".join, axis=1).tolist()
    bars = [
        go.Bar(
            x=rows[column].tolist(),
            y=names,
            name=name,
            orientation="h",
            marker_color=colour,
            hovertext=about,
            hovertemplate=f"%{{x:.3g}} ms in {name}<br>%{{hovertext}}<extra></extra>",
        )
        for (column, name), colour in zip(ROLES.items(), (BLUE, ORANGE, GREY), strict=True)
    ]
    return figure(
        bars,
        "Time by layer",
        f"The heaviest {len(rows):,} of {counted(len(timed), 'layer')}, over all their calls. The "
        "rest is clearing, casts, im2col and bias.",
        24 + 22 * len(rows),
        barmode="stack",
        xaxis={"title_text": "GPU time (ms)"},
        yaxis={"autorange": "reversed", "type": "category", "automargin": True},
    )

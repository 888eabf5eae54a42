"""Draws the size of each instance's tile against the registers that it was compiled to."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ck_explorer.catalog.catalog import Catalog, expect_catalog
from ck_explorer.catalog.resources import borrowed_build, resources_on
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import find_gpu
from ck_explorer.plots.chart import View, panel
from ck_explorer.plots.marks import merge_close_points
from ck_explorer.plots.style import BLUE, LEGEND, RED, empty, figure, log_axis, safe, size_ticks

_TITLE = "Registers and spills by tile"
_MOST_POINTS = 3000
_LAYOUT: dict[str, Any] = {
    "xaxis": log_axis("tile M × N (elements)"),
    "yaxis": {"title": {"text": "VGPRs per thread"}, "rangemode": "tozero"},
    "legend": LEGEND,
}


def _compiled_instances(catalog: Catalog, arch: str) -> pd.DataFrame:
    """Return the instances whose tile, registers and spills on this architecture are all known."""
    figures = resources_on(catalog, arch)[["vgprs", "vgpr_spills", "target", "compiler"]]
    rows = catalog.instances[["tile_m", "tile_n"]].join(figures)
    rows = rows.dropna(subset=["tile_m", "tile_n", "vgprs", "vgpr_spills"])
    return rows.assign(area=rows["tile_m"] * rows["tile_n"]).reset_index()


def _hover(point: Any) -> str:
    return (
        f"<b>Tile {point.tile_m}x{point.tile_n}</b><br>{point.vgprs} VGPRs, "
        f"{point.vgpr_spills:,} spilled<br>{counted(len(point.ids), 'instance')}, such as "
        f"{safe(point.id)}"
    )


def _trace(rows: pd.DataFrame, name: str, colour: str) -> dict[str, Any]:
    """Draw a point for each tile and register count. It has the worst spills of its instances."""
    worst_first = rows.sort_values("vgpr_spills", ascending=False, kind="stable")
    points = merge_close_points(
        worst_first, ("area", "vgprs"), ("tile_m", "tile_n"), _MOST_POINTS, merge_equal=True
    )
    sizes = 5 + np.log2(1 + points["vgpr_spills"].to_numpy(dtype=float))
    return {
        "type": "scatter",
        "mode": "markers",
        "name": f"{name} ({len(rows):,})",
        "x": points["area"].tolist(),
        "y": points["vgprs"].tolist(),
        "marker": {"color": colour, "size": sizes.tolist(), "opacity": 0.6, "line": {"width": 0}},
        "hovertext": [_hover(point) for point in points.itertuples()],
        "hoverinfo": "text",
        "customdata": points["ids"].tolist(),
    }


def _view(catalog: Catalog, rows: pd.DataFrame) -> View:
    spills = (rows["vgpr_spills"] > 0).to_numpy(dtype=bool)
    kinds = ((rows[~spills], "no spills", BLUE), (rows[spills], "spills", RED))
    traces = [_trace(own, name, colour) for own, name, colour in kinds if len(own)]
    targets = " and ".join(rows["target"].unique())
    compilers = " and ".join(rows["compiler"].dropna().unique()) or "an unknown compiler"
    summary = f"{spills.sum():,} of {counted(len(rows), 'instance')} spill on {targets}."
    caption = f"The figures were compiled for {targets} by {compilers}"
    if build := borrowed_build(catalog):
        caption += f", in {build}"
    caption += ". VGPRs include AGPRs. A point grows with the most that its instances spill."
    return View(_TITLE, summary, traces, [caption], size_ticks("xaxis", rows["area"]))


def _why_empty(catalog: Catalog, arch: str) -> str:
    text = f"No register count of these instances is known for {arch}."
    targets = catalog.resources["target"].dropna().unique()
    if len(targets):
        return f"{text} The catalogue has those for {', '.join(sorted(targets))}."
    return f"{text} Scan a compiled library, such as /opt/rocm, to get them."


def registers_panel(catalog: Catalog, arch: str) -> dict[str, Any]:
    """Draw the chart for the explorer."""
    rows = _compiled_instances(catalog, arch)
    if rows.empty:
        return {"absence": _why_empty(catalog, arch)}
    view = _view(catalog, rows)
    return panel(view, _LAYOUT, view.remarks[0], headroom=22)


def tile_registers(catalog: Catalog, gpu: str) -> go.Figure:
    """Draw each instance's tile against its compiled registers, and mark those that spill.

    Parameters
    ----------
    catalog : Catalog
        A scan of a compiled library, or `rocm-7.2`, which is bundled with a real build's figures.
    gpu : str
        Only the figures that were compiled for this GPU are drawn.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.plots.tile_registers(ckx.load_catalog("rocm-7.2"), "MI210").layout.title.text
    'Registers and spills by tile'
    """
    catalog, arch = expect_catalog(catalog), find_gpu(gpu).arch
    rows = _compiled_instances(catalog, arch)
    if rows.empty:
        return empty(_TITLE, _why_empty(catalog, arch))
    view = _view(catalog, rows)
    drawn = figure(view.traces, _TITLE, f"{view.summary} {view.remarks[0]}", **_LAYOUT)
    return drawn.update_layout(view.layout)

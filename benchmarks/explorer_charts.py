"""The first paint of four charts in the explorer, beside the same four as `FigureWidget`s.

    python benchmarks/explorer_charts.py

Each run has a new JupyterLab, so plotly.js is not in the page yet. Modules are imported and data
is loaded beforehand. The time is from running the cell to four drawn charts, and for the explorer
it includes the rest of its screen.
"""

import argparse
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.notebook.lab import jupyterlab

PREPARE = """
import ipywidgets, plotly.graph_objects as go, ck_explorer as ckx
explorer = ckx.explore()
explorer.set_view(charts=["wins", "throughput", "winner_map", "roofline"])
rows = explorer.timings.query("data_type == 'fp16' and layout == 'NHWGC'")
charts = ckx.plots.tile_heatmap, ckx.plots.throughput, ckx.plots.winner_map, ckx.plots.roofline
charts[0](rows)
"""
CELLS = {
    "explorer": "explorer",
    "four FigureWidgets": "ipywidgets.VBox([go.FigureWidget(chart(rows)) for chart in charts])",
}
DRAWN = """[...document.querySelectorAll(".js-plotly-plot")]
  .filter((plot) => plot.querySelector(".point, .hm image")).length === 4"""


def first_paint(cell: str) -> float:
    with TemporaryDirectory() as home, jupyterlab(Path(home)) as lab:
        lab.python(after=PREPARE)
        lab.page.wait_for_timeout(1000)
        start = time.perf_counter()
        lab.run(cell)
        lab.page.wait_for_function(DRAWN)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    runs = [{name: first_paint(cell) for name, cell in CELLS.items()} for _ in range(repeats)]
    ours, theirs = (median(run[name] for run in runs) for name in CELLS)
    print(f"explorer {ours:.1f} s, FigureWidgets {theirs:.1f} s: {theirs / ours:.1f} times sooner")


if __name__ == "__main__":
    main()

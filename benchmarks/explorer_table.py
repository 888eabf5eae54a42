"""From a click on a filter to the repainted table, in JupyterLab, against ipydatagrid.

    python benchmarks/explorer_table.py

Both tables show the same columns of a synthetic catalogue: the rows of `2024-10`, repeated under
new ids. The clock runs in the browser. It stops at the frame after the new rows are in the page
(ours), or after the grid has painted with its new data. The explorer is whole, with its facets and
charts; ipydatagrid has one check box. Each click comes when the page and the kernel are at rest.
"""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.notebook.lab import Lab, jupyterlab

SIZES = (30_000, 300_000)
DATA = """
import dataclasses, numpy as np, ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of
from ck_explorer.notebook.explorer.labels import COLUMNS
real = ckx.load_catalog("2024-10")
rows = np.arange({size}) % len(real)
ids = [*real.instances.index, *(f"{{at:012x}}" for at in range(len(real), {size}))][:{size}]
frame = real.instances.iloc[rows].set_axis(ids).rename_axis("id")
# The copies get a fused operation, so that each timing still names one instance.
frame["fused_op"] = frame["fused_op"].where(np.arange({size}) < len(real), "Bilinear")
library = dataclasses.replace(
    library_of(real), ids=frame.index, codes=library_of(real).codes[rows],
    class_codes=library_of(real).class_codes[rows],
)
catalog = dataclasses.replace(real, name="synthetic", instances=frame, _library=library)
"""
OURS = "ckx.explore(catalog)"
THEIRS = """
import ipydatagrid, ipywidgets
result = ckx.explore(catalog)._session.result
shown = result.frame(result.ordered, measured=True).filter(COLUMNS)
grid, box = ipydatagrid.DataGrid(shown), ipywidgets.Checkbox(description="fp16")
def refilter(change):
    grid.data = shown[shown["data_type"] == "fp16"] if change.new else shown
box.observe(refilter, "value")
ipywidgets.VBox([box, grid])
"""
_TIMED = """async (box) => {{
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const changed = new Promise((resolve, reject) => {{
    setTimeout(() => reject(new Error("The table did not change in two minutes.")), 120_000);
    {watch}
  }});
  const start = performance.now();
  box.click();
  await changed;
  {then}
  return performance.now() - start;
}}"""
OUR_CLOCK = _TIMED.format(
    watch="""new MutationObserver(resolve)
      .observe(document.querySelector(".ckx-scroller tbody"), {childList: true});""",
    then="await frame();",
)
# The grid is a canvas. Its data is new once it draws fp32 no more, or again.
THEIR_CLOCK = _TIMED.format(
    watch="""const pen = CanvasRenderingContext2D.prototype, fillText = pen.fillText;
      let drawn = [];
      pen.fillText = function (text, ...place) {
        if (drawn.push(text) === 1) queueMicrotask(() => {
          if (drawn.includes("fp16") && drawn.includes("fp32") !== box.checked) {
            pen.fillText = fillText;
            resolve();
          }
          drawn = [];
        });
        fillText.call(this, text, ...place);
      };""",
    then="await new Promise((resolve) => setTimeout(resolve));",
)


def clicks(lab: Lab, source: str, box: str, ready: str, clock: str, repeats: int) -> list[float]:
    """Milliseconds for ticking the filter and for clearing it, in turn."""
    output, times = lab.run(source), []
    for _ in range(2 * repeats + 2):
        output.locator(ready).first.wait_for()
        lab.python()
        lab.page.wait_for_timeout(500)
        times.append(output.locator(box).evaluate(clock))
    return times[2:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    contenders = {
        "explorer": (
            OURS,
            "[data-key='data_type=fp16']",
            ".ckx-explorer[aria-busy=false]:not(:has(.ckx-stale))",
            OUR_CLOCK,
        ),
        "ipydatagrid": (THEIRS, ".widget-checkbox input", "canvas", THEIR_CLOCK),
    }
    medians = {}
    with TemporaryDirectory() as home, jupyterlab(Path(home)) as lab:
        for name, (source, *rest) in contenders.items():
            for size in SIZES:
                times = clicks(lab, DATA.format(size=size) + source, *rest, repeats)
                on, off = median(times[::2]), median(times[1::2])
                medians[name, size] = (on + off) / 2
                print(
                    f"{name}, {size:,} rows: ticking {on:.0f} ms, clearing {off:.0f} ms", flush=True
                )
    small, large = (medians["explorer", size] for size in SIZES)
    theirs = medians["ipydatagrid", SIZES[0]]
    print(f"At 30,000 rows: {theirs / small:.1f} times faster (target: at least 10)")
    print(f"At 300,000 rows: {large / small:.2f} times our time at 30,000 (target: at most 2)")


if __name__ == "__main__":
    main()

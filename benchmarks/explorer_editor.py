"""From an edit to the repainted editor, in JupyterLab, beside a click on a filter.

    python benchmarks/explorer_editor.py

The edit changes a tile of a forward convolution while a problem is in force, so lint, the verdict,
the metrics and the pictures are all worked out anew. No value is used twice, so nothing comes from
a cache. The clock runs in the browser, and stops at the frame after the new content is in the page.
"""

import argparse
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.notebook.lab import Lab, jupyterlab

TARGET = 3
OPEN = """
import ck_explorer as ckx
explorer = ckx.explore("2024-10")
explorer.problem = ckx.ConvProblem(8, 64, 64, (28, 28), 3, padding=1)
explorer
"""
AT_REST = ".ckx-explorer[aria-busy=false]:not(:has(.ckx-stale))"
CLOCK = """async (control, [value, watched]) => {
  const changed = new Promise((resolve) =>
    new MutationObserver(resolve).observe(document.querySelector(watched), {childList: true}));
  const start = performance.now();
  if (value === null) {
    control.click();
  } else {
    control.value = value;
    control.dispatchEvent(new Event("input"));
    control.dispatchEvent(new Event("change"));
  }
  await changed;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


def timed(lab: Lab, control: str, value: str | None, watched: str) -> float:
    """Work one control once the page and the kernel are at rest, and return the milliseconds."""
    lab.page.locator(AT_REST).wait_for()
    lab.python()
    lab.page.wait_for_timeout(400)
    return lab.page.locator(control).evaluate(CLOCK, [value, watched])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as home, jupyterlab(Path(home)) as lab:
        lab.run(OPEN)
        box = "[data-key='scheduler=Interwave']"
        clicks = [timed(lab, box, None, ".ckx-scroller tbody") for _ in range(10)]
        edits = []
        for tile_n, tile_k in product((128, 64), (64, 96, 128)):
            # Only KPerBlock is timed. The rest keeps the instance valid, so that it has pictures.
            changes = f"NPerBlock={tile_n}, NXdlPerWave={tile_n // 64}, MPerBlock=64, MXdlPerWave=1"
            lab.python(after=f"explorer.edit('19ffcb0cdbfd', {changes})")
            pictures = ".ckx-editor .ckx-pictures"
            edits.append(timed(lab, "[aria-label=KPerBlock]", str(tile_k), pictures))
            lab.page.locator(f"{pictures} svg").first.wait_for()
    click, edit = median(clicks[2:]), median(edits[1:])
    print(f"filter click {click:.0f} ms, edit {edit:.0f} ms")
    print(f"An edit takes {edit / click:.1f} times as long (target: at most {TARGET})")


if __name__ == "__main__":
    main()

"""An edited instance's layout, metrics and pictures, against lint of the same edit.

    python benchmarks/tile_layout.py

Each figure is the median CPU time of edits that differ, so that no cache holds their result.
"""

import time
from collections.abc import Callable
from statistics import median

import ck_explorer as ckx
from ck_explorer.reflect.instance import Instance

GPU = "MI300X"
#: Each case is an instance of rocm-7.2, and a parameter that can take any of `WIDTHS`.
CASES = {
    "padded 128x128x32": ("19ffcb0cdbfd", "ABlockTransferSrcScalarPerVector"),
    "swizzled 128x128x64": ("c67807b434b0", "ABlockTransferSrcScalarPerVector"),
}
WIDTHS = (8, 4, 2, 1)


def milliseconds(work: Callable[[Instance], object], edits: list[Instance]) -> float:
    times = []
    for edit in edits:
        start = time.process_time()
        work(edit)
        times.append(time.process_time() - start)
    return 1000 * median(times[1:])


def main() -> None:
    catalog = ckx.load_catalog("rocm-7.2")
    for name, (instance_id, parameter) in CASES.items():
        edits = [catalog[instance_id].replace(**{parameter: width}) for width in WIDTHS]
        drawn = milliseconds(lambda edit: ckx.tile_layout(edit, GPU)._repr_html_(), edits)
        linted = milliseconds(lambda edit: ckx.lint(edit, GPU)._repr_html_(), edits)
        size = len(ckx.tile_layout(edits[0], GPU)._repr_html_()) / 1000
        print(f"{name:20} {drawn:5.0f} ms  {drawn / linted:4.1f} x lint  {size:4.0f} kB")


if __name__ == "__main__":
    main()

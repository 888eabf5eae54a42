"""A new process that opens the explorer, against one that imports what any explorer would need.

python benchmarks/startup.py
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from statistics import median

TARGET = 2
BASELINE = "import pandas, plotly.express, ipywidgets"
EXPLORER = "import ck_explorer as ckx; ckx.explore()"


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(code: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_of_children()
    # An installed package has its bytecode, as the yardstick does.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)
    return time.perf_counter() - wall, cpu_of_children() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    # The first pair may have bytecode to write.
    _, *runs = [(timed(BASELINE), timed(EXPLORER)) for _ in range(parser.parse_args().repeats + 1)]
    for at, clock in enumerate(("wall", "CPU")):
        bare, ours = (median(run[side][at] for run in runs) for side in (0, 1))
        print(
            f"{clock} time: imports {bare:.2f} s, explore() {ours:.2f} s, "
            f"{ours / bare:.2f} times (target: at most {TARGET})"
        )


if __name__ == "__main__":
    main()

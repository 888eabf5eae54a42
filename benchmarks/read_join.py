"""Reading and joining a MIOpen database pair, against merely unpacking it.

python benchmarks/read_join.py FOLDER_WITH_THE_TWO_BZ2_FILES
"""

import argparse
import bz2
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from ck_explorer.api.timings import join, read_timings
from ck_explorer.catalog.catalog import load_catalog

TARGET = 1.2


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.bz2"))

    def unpack() -> object:
        return [bz2.decompress(file.read_bytes()) for file in files]

    def read_and_join() -> object:
        return join(read_timings(files), load_catalog("2024-10"))

    runs = [(timed(unpack), timed(read_and_join)) for _ in range(options.repeats)]
    matches = join(read_timings(files), load_catalog("2024-10"))["match"].value_counts()
    print(f"{matches.sum():,} timings: {matches.to_dict()}")
    for at, clock in enumerate(("wall", "CPU")):
        bare, ours = (median(run[side][at] for run in runs) for side in (0, 1))
        first = runs[0][1][at] / runs[0][0][at]
        print(
            f"{clock} time: unpacking {bare:.2f} s, reading and joining {ours:.2f} s, "
            f"{ours / bare:.2f} times (first run {first:.2f}; target {TARGET})"
        )


if __name__ == "__main__":
    main()

"""`gaps` on a whole MIOpen database pair, against merely unpacking the pair.

python benchmarks/gaps.py FOLDER_WITH_THE_TWO_BZ2_FILES
"""

import argparse
import bz2
from pathlib import Path
from statistics import median

from read_join import timed

import ck_explorer as ckx

TARGET = 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--catalog", default="2024-10")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.bz2"))
    timings, found = ckx.read_timings(files), []

    def unpack() -> object:
        return [bz2.decompress(file.read_bytes()) for file in files]

    def find_gaps() -> None:
        found.append(ckx.gaps(timings, ckx.load_catalog(options.catalog)))

    runs = [(timed(unpack), timed(find_gaps)) for _ in range(options.repeats)]
    print(*found[0].summary.splitlines()[:3], sep="\n")
    for at, clock in enumerate(("wall", "CPU")):
        bare, ours = (median(run[side][at] for run in runs) for side in (0, 1))
        print(
            f"{clock} time: unpacking {bare:.2f} s, gaps {ours:.2f} s, {ours / bare:.2f} times "
            f"(first run {runs[0][1][at] / runs[0][0][at]:.2f}; target {TARGET})"
        )


if __name__ == "__main__":
    main()

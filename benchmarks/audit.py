"""Auditing a MIOpen perf-db, against reading and joining its pair.

python benchmarks/audit.py FOLDER_WITH_THE_TWO_BZ2_FILES
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import ck_explorer as ckx

REPEATS = 3


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.glob("*.bz2"))
    perf_db = next(file for file in files if "fdb" not in file.name)
    jobs: dict[str, Callable[[], object]] = {
        "read and join": lambda: ckx.join(ckx.read_timings(files), ckx.load_catalog("2024-10")),
        "audit against 2024-10": lambda: ckx.audit(perf_db, ckx.load_catalog("2024-10")),
        "audit against 2026-05": lambda: ckx.audit(perf_db, ckx.load_catalog("2026-05")),
    }
    rounds = [{name: seconds(work) for name, work in jobs.items()} for _ in range(REPEATS)]
    medians = {name: median(each[name] for each in rounds) for name in jobs}
    for name, taken in medians.items():
        print(f"{name:22} {taken:5.2f} s  {taken / medians['read and join']:4.2f} times")


if __name__ == "__main__":
    main()

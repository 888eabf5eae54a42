"""Scanning Debian's 2 GB library with its registers, against finding only its instances.

    CK_TREES=... python benchmarks/scan_resources.py

`$CK_TREES/debian-7.2.4` is the unpacked package that data/README.md names. Each figure is the best
of two new processes. The limit is twice the time without device code, in under 1,000 MB for the
scan's own process and its workers together.
"""

import os
import subprocess
import sys
from pathlib import Path

from ck_explorer.parallel import usable_processors
from ck_explorer.scanner.binaries import MOST_WORKERS

ROUNDS = 2
MEASURE = """
import resource, sys, time
from ck_explorer import scan
from ck_explorer.scanner import binaries
if sys.argv[2] == "instances only":
    binaries.read_device_code = lambda *_: binaries.DeviceCode()
start = time.perf_counter()
catalog = scan(sys.argv[1])
seconds = time.perf_counter() - start
own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
processor = own.ru_utime + own.ru_stime + workers.ru_utime + workers.ru_stime
with_code = catalog.resources["has_code"].sum()
print(seconds, processor, own.ru_maxrss / 1024, workers.ru_maxrss / 1024, len(catalog), with_code)
"""
JOBS = ("instances only", "with resources")


def measure(root: Path, job: str) -> tuple[float, ...]:
    command = [sys.executable, "-c", MEASURE, str(root), job]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return tuple(map(float, printed.split()))


def main() -> None:
    root = Path(os.environ.get("CK_TREES", "")) / "debian-7.2.4"
    if not root.is_dir():
        sys.exit("Set CK_TREES to a folder that holds Debian's unpacked library as debian-7.2.4.")
    rounds = [{job: measure(root, job) for job in JOBS} for _ in range(ROUNDS)]
    best = {job: min(results[job] for results in rounds) for job in JOBS}
    workers = min(usable_processors(), MOST_WORKERS)
    for job, (seconds, processor, own, worker, instances, with_code) in best.items():
        print(
            f"{job:15} {seconds:5.2f} s  {seconds / best[JOBS[0]][0]:4.2f} x  {processor:5.2f} s "
            f"of CPU  {own + workers * worker:4.0f} MB  {instances:,.0f} instances  "
            f"{with_code:,.0f} rows with code"
        )


if __name__ == "__main__":
    main()

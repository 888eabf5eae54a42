"""A trace's ops and layers, against unpacking and `json.loads`; then at ten times its size.

The large trace is synthetic: the same events ten times over, shifted in time and correlation.
Times are those of the CPU, so that a busy machine does not change their ratio.

python benchmarks/workload_trace.py sd35.json.gz
"""

import argparse
import gzip
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import ck_explorer as ckx

TARGET, MOST_MEMORY, COPIES = 0.9, 3.0, 10
# The peak of a new process. Unlike getrusage, VmHWM does not start from the parent's.
ALONE = """
import re, sys, time, ck_explorer as ckx
catalog, read = ckx.load_catalog(), ckx.read_workload
start = time.process_time()
rows = len(read(sys.argv[1], catalog=catalog).launches)
seconds = time.process_time() - start
print(rows, seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def ops_and_layers(workload: ckx.Workload) -> object:
    return workload.ops, workload.layers


def alone(path: Path) -> tuple[int, float, int]:
    rows, taken, peak = subprocess.check_output([sys.executable, "-c", ALONE, path]).split()
    return int(rows), float(taken), int(peak) * 1024


def enlarge(path: Path, larger: Path) -> int:
    """Writes the larger trace, and gives its size unpacked."""
    document = json.loads(gzip.decompress(path.read_bytes()))
    events = document.pop("traceEvents")
    times = [event["ts"] for event in events if "ts" in event]
    span = 2 * (max(times) - min(times))
    with gzip.open(larger, "wb", compresslevel=1) as file:
        size = file.write(json.dumps(document)[:-1].encode() + b', "traceEvents": [')
        for copy in range(COPIES):
            separator = b", " if copy else b""
            size += file.write(separator + json.dumps(events)[1:-1].encode())
            for event in events:
                if "ts" in event:
                    event["ts"] += span
                if "correlation" in event.get("args", ()):
                    event["args"]["correlation"] += 10**8
        return size + file.write(b"]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="a gzipped trace, such as TraceLens's of SD 3.5")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    path, catalog, read = options.trace, ckx.load_catalog(), ckx.read_workload
    runs = [
        (
            seconds(lambda: json.loads(gzip.decompress(path.read_bytes()))),
            seconds(lambda: ops_and_layers(read(path, catalog=catalog))),
        )
        for _ in range(options.repeats)
    ]
    yardstick = median(run[0] for run in runs)
    print(f"unpacking and json.loads: {yardstick:.2f} s; target: at most {TARGET} of that")
    for name, ours in (("first", runs[0][1]), ("median", median(run[1] for run in runs))):
        print(f"read_workload, {name}: {ours:.2f} s ({ours / yardstick:.2f})")
    with TemporaryDirectory() as folder:
        size = enlarge(path, larger := Path(folder, "larger.json.gz"))
        (rows, once, _), (more, taken, peak) = alone(path), alone(larger)
    print(
        f"{more:,} launches for {rows:,}: {taken:.2f} s, {taken / once:.1f} times as long; the "
        f"process peaks at {peak / 1e6:,.0f} MB, {peak / size:.2f} times the {size / 1e6:,.0f} MB "
        f"unpacked (target: under {MOST_MEMORY})"
    )


if __name__ == "__main__":
    main()

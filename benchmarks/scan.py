"""A cold scan against one bare tokenizing pass, and loading a catalogue against importing pandas.

    CK_TREES=... python benchmarks/scan.py

Each figure is the best of five new processes.
"""

import os
import subprocess
import sys
from pathlib import Path

ROUNDS = 5
BARE_PASS = r"""
import re
token = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|\w+|::|\S', re.S)
folders = root / "library", root / "include/ck/tensor_operation/gpu/device/impl"
paths = [p for folder in folders for p in folder.rglob("*") if p.suffix in (".cpp", ".hpp")]
"""
MEASURE = """
import resource, sys, time
from pathlib import Path
root = Path(sys.argv[1])
{prepare}
start = time.perf_counter()
{work}
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""
JOBS = {
    "bare pass": (BARE_PASS, "for path in paths: len(token.findall(path.read_text()))"),
    "scan": ("from ck_explorer import scan", "scan(root)"),
    "import pandas": ("", "import pandas"),
    "load 2024-10": ("import pandas, ck_explorer", "ck_explorer.load_catalog('2024-10')"),
    "load 2026-05": ("import pandas, ck_explorer", "ck_explorer.load_catalog('2026-05')"),
}


def measure(job: str, root: Path) -> tuple[float, float]:
    prepare, work = JOBS[job]
    command = [sys.executable, "-c", MEASURE.format(prepare=prepare, work=work), str(root)]
    seconds, megabytes = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return float(seconds), float(megabytes)


def main() -> None:
    if "CK_TREES" not in os.environ:
        sys.exit("Set CK_TREES to a folder that holds the CK tree 2024-10.")
    root = Path(os.environ["CK_TREES"]) / "2024-10"
    rounds = [{job: measure(job, root) for job in JOBS} for _ in range(ROUNDS)]
    best = {job: min(results[job] for results in rounds) for job in JOBS}
    for job, (seconds, megabytes) in best.items():
        base = "bare pass" if job in ("bare pass", "scan") else "import pandas"
        ratio = seconds / best[base][0]
        print(f"{job:14} {seconds:6.2f} s  {ratio:5.2f} x {base:14} {megabytes:5.0f} MB")


if __name__ == "__main__":
    main()

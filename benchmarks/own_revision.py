"""Answers on a scan of an unknown revision, against the same answers on a bundled catalogue.

    CK_TREES=... python benchmarks/own_revision.py [SAVED_SCAN]

Without a saved scan, the tree 8c90f25 under CK_TREES is scanned. It is a few months older than the
bundled 2024-10, so both are asked about ROCm 6.3's timings. Each answer is timed in a new process,
which has no verdict remembered. Times are those of the CPU, workers included.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import ck_explorer as ckx
from ck_explorer.io.bundled import DATA

BUNDLED, GPU = "2024-10", "MI300X"
LAYER = ckx.ConvProblem(24, 96, 192, (40, 40), 3, padding=1)
#: Each answer, and the most times as long as on the bundled catalogue that it may take.
ANSWERS: dict[str, tuple[Callable[[pd.DataFrame, str], object], int]] = {
    "recommend": (lambda timings, catalog: ckx.recommend(LAYER, timings, catalog, GPU), 3),
    "gaps": (lambda timings, catalog: ckx.gaps(timings, catalog), 3),
    "workload": (lambda _, catalog: ckx.read_workload(WORKLOAD, gpu=GPU, catalog=catalog), 3),
    "prune": (lambda timings, catalog: ckx.prune(timings, catalog), 15),
}
WORKLOAD = DATA / "resnet-workload.parquet"


def cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def time_one(name: str, catalog: str) -> float:
    timings = ckx.load_timings()
    timings = timings[timings["source"].str.contains("6.3", regex=False)]
    answer, _ = ANSWERS[name]
    start = cpu_seconds()
    repr(answer(timings, catalog))
    return cpu_seconds() - start


def in_new_process(name: str, catalog: str) -> float:
    command = [sys.executable, __file__, "--one", name, catalog]
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def compare(scan: str) -> None:
    for name, (_, most) in ANSWERS.items():
        bundled, scanned = in_new_process(name, BUNDLED), in_new_process(name, scan)
        print(
            f"{name}: bundled {bundled:.2f} s, scan {scanned:.2f} s, "
            f"{scanned / bundled:.1f} times as long; target: at most {most}"
        )


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["--one"]:
        print(time_one(*arguments[1:]))
    elif arguments:
        compare(arguments[0])
    elif "CK_TREES" in os.environ:
        with TemporaryDirectory() as folder:
            saved = Path(folder) / "mine.ckcat"
            ckx.scan(Path(os.environ["CK_TREES"]) / "8c90f25").save(saved, source=True)
            compare(str(saved))
    else:
        sys.exit("Give a saved scan, or set CK_TREES to a folder that holds the CK tree 8c90f25.")


if __name__ == "__main__":
    main()

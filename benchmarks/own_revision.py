"""Answers on a scan of an unknown revision, against the same answers on a bundled catalogue.

    CK_TREES=... python benchmarks/own_revision.py [SAVED_SCAN]

Without a saved scan, the tree 8c90f25 under CK_TREES is scanned. It is a few months older than the
bundled 2024-10, so both are asked about ROCm 6.3's timings. Each answer is timed in a new process,
with an empty cache folder. Times are those of the CPU, workers included.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import ck_explorer as ckx

BUNDLED, GPU = "2024-10", "MI300X"
LAYER = ckx.ConvProblem(24, 96, 192, (40, 40), 3, padding=1)
#: The most times as long as on the bundled catalogue that each answer may take.
TARGETS = {"recommend": 3, "gaps": 3, "workload": 3, "prune": 15}


def cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def time_one(name: str, catalog: str, commands: str) -> float:
    timings = ckx.load_timings()
    timings = timings[timings["source"] == "MIOpen system database"]
    answers = {
        "recommend": lambda: ckx.recommend(LAYER, timings, catalog, GPU),
        "gaps": lambda: ckx.gaps(timings, catalog),
        "workload": lambda: ckx.read_workload(commands, gpu=GPU, catalog=catalog),
        "prune": lambda: ckx.prune(timings, catalog),
    }
    start = cpu_seconds()
    repr(answers[name]())
    return cpu_seconds() - start


def in_new_process(*arguments: str | Path) -> float:
    command = [sys.executable, __file__, "--one", *arguments]
    with TemporaryDirectory() as cache:
        return float(subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": cache}))


def compare(scan: Path, folder: Path) -> None:
    """The workload is the bundled ResNet's convolutions, as MIOpenDriver commands."""
    problems = map(ckx.parse_problem, ckx.load_workload().layers["problem"])
    convolutions = [each for each in problems if isinstance(each, ckx.ConvProblem)]
    commands = folder / "layers.txt"
    commands.write_text("\n".join(each.to_miopen_driver() for each in convolutions))
    for name, most in TARGETS.items():
        bundled, scanned = (in_new_process(name, each, commands) for each in (BUNDLED, scan))
        print(
            f"{name}: bundled {bundled:.2f} s, scan {scanned:.2f} s, "
            f"{scanned / bundled:.1f} times as long; target: at most {most}"
        )


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["--one"]:
        print(time_one(*arguments[1:]))
        return
    if not arguments and "CK_TREES" not in os.environ:
        sys.exit("Give a saved scan, or set CK_TREES to a folder that holds the CK tree 8c90f25.")
    with TemporaryDirectory() as folder:
        scan = Path(arguments[0]) if arguments else Path(folder) / "mine.ckcat"
        if not arguments:
            ckx.scan(Path(os.environ["CK_TREES"]) / "8c90f25").save(scan, source=True)
        compare(scan, Path(folder))


if __name__ == "__main__":
    main()

"""Running an unknown revision's own checks, against one bare tokenizing pass over 2024-10.

    CK_TREES=... python benchmarks/source_checks.py [TREE]

TREE is a folder under CK_TREES, by default 8c90f25. Times of single problems are those of the CPU.
"""

import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ck_explorer as ckx

FIRST_TARGET, LATER_TARGET = 8, 1.6
TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|\w+|::|\S', re.S)
PROBLEMS = {
    "first: stem": ckx.ConvProblem(64, 3, 64, (224, 224), 7, stride=2, padding=3),
    "later: 3x3": ckx.ConvProblem(32, 128, 128, (28, 28), 3, padding=1),
    "later: 1x1": ckx.ConvProblem(32, 256, 64, (56, 56), 1),
    "later: ragged, with many fixes": ckx.ConvProblem(32, 100, 60, (28, 28), 1),
}
SWEPT = range(8, 264, 8)


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def bare_pass(root: Path) -> float:
    folders = root / "library", root / "include/ck/tensor_operation/gpu/device/impl"
    paths = [p for folder in folders for p in folder.rglob("*") if p.suffix in (".cpp", ".hpp")]
    return min(
        seconds(lambda: [len(TOKEN.findall(path.read_text())) for path in paths]) for _ in range(3)
    )


def main() -> None:
    if "CK_TREES" not in os.environ:
        sys.exit("Set CK_TREES to a folder that holds the CK trees 2024-10 and 8c90f25.")
    trees = Path(os.environ["CK_TREES"])
    with TemporaryDirectory() as folder:
        # An empty cache folder holds no outcomes of earlier runs.
        os.environ["XDG_CACHE_HOME"] = folder
        saved = Path(folder) / "mine.ckcat"
        ckx.scan(trees / (sys.argv[1] if sys.argv[1:] else "8c90f25")).save(saved, source=True)
        measure(ckx.load_catalog(saved), trees)


def measure(catalog: ckx.Catalog, trees: Path) -> None:
    yardstick = bare_pass(trees / "2024-10")
    print(f"bare pass: {yardstick:.2f} s; targets: {FIRST_TARGET} x first, {LATER_TARGET} x later")
    for label, problem in PROBLEMS.items():
        taken = seconds(partial(ckx.support, catalog, problem, "MI300X"))
        verdicts = ckx.support(catalog, problem, "MI300X").query("rule != 'signature'")
        run = (verdicts["basis"] == "source").sum()
        print(f"{label}: {run} instances run, {taken:.2f} s, {taken / yardstick:.2f} x")
    sweep = partial(ckx.support_sweep, catalog, problem, "MI300X", "in_channels", SWEPT)
    print(
        f"a sweep over {len(SWEPT)} sizes: {seconds(sweep, time.perf_counter):.1f} s on the clock"
    )


if __name__ == "__main__":
    main()

"""One problem against a whole catalogue, against importing pandas; and many pairs at once.

Times are those of the CPU, so that a busy machine does not change their ratio.

python benchmarks/support.py
"""

import subprocess
import sys
import time
from statistics import median

import numpy as np

from ck_explorer.api.support import support
from ck_explorer.catalog.catalog import load_catalog
from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem
from ck_explorer.rules.support import candidate_rows, judge

TARGET, REPEATS, PAIRS, SYNTHETIC_PROBLEMS = 0.5, 5, 160_000, 40_000
CASES: dict[str, tuple[Problem, int]] = {
    "stem convolution": (ConvProblem(64, 3, 64, (224, 224), 7, stride=2, padding=3), 1),
    "convolution over 2 GB": (ConvProblem(96, 256, 256, (256, 256), 3, padding=1), 1),
    "backward weight, split-K 4": (ConvProblem(8, 255, 100, 14, 1, direction="wrw"), 4),
    "ragged GEMM, split-K 8": (GemmProblem(33, 77, 1000, layout="RRR"), 8),
}


def importing_pandas() -> float:
    code = "import time; t = time.thread_time(); import pandas; print(time.thread_time() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def first_and_later(name: str, problem: Problem, split_k: int) -> tuple[float, float]:
    # An unfiltered copy has nothing cached.
    catalog, seconds = load_catalog(name).filter(), []
    for _ in range(2):
        start = time.thread_time()
        support(catalog, problem, "MI300X", split_k)
        seconds.append(time.thread_time() - start)
    return seconds[0], seconds[1]


def many_pairs() -> None:
    catalog, chance = load_catalog("2024-10"), np.random.default_rng(0)
    sizes = chance.integers(1, 257, (SYNTHETIC_PROBLEMS, 4)).tolist()
    problems = [ConvProblem(n, c, k, side + 2, 3) for n, c, k, side in sizes]
    which = chance.integers(len(problems), size=PAIRS)
    rows = chance.choice(candidate_rows(catalog, problems[0]), PAIRS)
    for reasons in (False, True):
        start = time.thread_time()
        judge(catalog, problems, which, rows, "MI300X", reasons=reasons)
        print(
            f"{PAIRS:,} pairs of {len(problems):,} synthetic problems, "
            f"{'with' if reasons else 'without'} reasons: {time.thread_time() - start:.2f} s"
        )


def main() -> None:
    yardstick = median(importing_pandas() for _ in range(REPEATS))
    print(f"importing pandas: {yardstick:.3f} s; target: at most {TARGET} of that")
    for name in ("2024-10", "2026-05"):
        for label, (problem, split_k) in CASES.items():
            runs = [first_and_later(name, problem, split_k) for _ in range(REPEATS)]
            first, later = (median(each) for each in zip(*runs, strict=True))
            print(
                f"{name}, {label}: first call {first:.3f} s ({first / yardstick:.2f}), "
                f"later {later:.3f} s ({later / yardstick:.2f})"
            )
    many_pairs()


if __name__ == "__main__":
    main()

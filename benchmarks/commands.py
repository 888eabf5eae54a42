"""Every command and magic, on small and on large input.

python benchmarks/commands.py MEASUREMENTS TREES [COMMAND ...]

MEASUREMENTS is the folder of AMD's published files that data/README.md names, and TREES is that of
CK_TREES. A command is timed in a new process. A magic is timed at its first use in a process that
has imported pandas, and again at its second. Each time is one run, in seconds on the clock.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

STEM = "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -u 2 -v 2 -F 1"
STEM += " --in_layout NHWC --fil_layout NHWC --out_layout NHWC"
NAME = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle<256, 128, 128, 32, Default, 32, 32, 2, 2, 8,"
NAME += " 8, 8, 1, 1, 1>"
ID = "19ffcb0cdbfd"
MAGIC = """
import contextlib, io, sys, time, pandas
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for _ in range(2):
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        shell.run_line_magic("load_ext", "ck_explorer")
        repr(shell.run_line_magic(*sys.argv[1:]))
    print(time.perf_counter() - start)
"""


def cases(measurements: Path, trees: Path) -> dict[str, tuple[list[object], list[object]]]:
    """Return the words of each command and magic, for small input and for large."""
    user = measurements / "amd-diffusion-3.6"
    system = measurements / "miopen-system-gfx942-rocm7.2"
    older_system = measurements / "miopen-system-gfx942"
    gpu = ["--gpu", "MI300X"]
    why = [STEM, *gpu, "--kernel", ID], [STEM, *gpu, "--catalog", trees / "rocm-6.1.2"]
    describe = [ID], [NAME]
    lint = [ID, *gpu], gpu
    return {
        "scan": ([trees / "rocm-5.7.0"], [trees / "2026-05"]),
        "list": (["--kernel", NAME], []),
        "describe": describe,
        "why": why,
        "lint": lint,
        "ingest": ([user, "-o", "small"], [system, "-o", "large"]),
        "workload": (
            [measurements / "traces/resnet.json.gz"],
            [measurements / "traces/sd35.json.gz"],
        ),
        "diff": (["rocm-6.3", "rocm-7.2", "--where", "spatial_dim=1"], ["rocm-6.3", "rocm-7.2"]),
        "audit": ([user], [system]),
        "compare": ([measurements / "amd-diffusion-userdb/gfx942*", user], [older_system, system]),
        "prune": ([user], [system]),
        "gaps": ([user], [system]),
        "recommend": ([STEM, *gpu], [STEM, *gpu, "--timings", system]),
        "%ck_explore": ([], ["--timings", system]),
        "%ck_describe": describe,
        "%ck_load": ([user], [system, "--catalog", "rocm-7.2"]),
        "%ck_why": why,
        "%ck_lint": lint,
    }


def timed(name: str, words: list[str]) -> str:
    """Run one command or magic in an empty folder, with empty caches."""
    with TemporaryDirectory() as folder:
        settings = os.environ | {"XDG_CACHE_HOME": folder, "XDG_DATA_HOME": folder}
        settings["IPYTHONDIR"] = folder
        if name.startswith("%"):
            command = [sys.executable, "-c", MAGIC, name[1:], shlex.join(words)]
        else:
            command = [sys.executable, "-m", "ck_explorer", name, *words]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    # A command's status 1 is a finding, such as a regression.
    if done.returncode > (0 if name.startswith("%") else 1):
        sys.exit(f"{name} failed: {done.stderr}")
    if name.startswith("%"):
        first, second = map(float, done.stdout.split())
        return f"{first:.1f}, then {second:.2f}"
    return f"{seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("trees", type=Path)
    parser.add_argument("only", nargs="*")
    options = parser.parse_args()
    print(f"{'':14}{'small':>18}{'large':>18}")
    for name, inputs in cases(options.measurements.resolve(), options.trees.resolve()).items():
        if name in options.only or not options.only:
            small, large = (timed(name, list(map(str, words))) for words in inputs)
            print(f"{name:14}{small:>18}{large:>18}", flush=True)


if __name__ == "__main__":
    main()

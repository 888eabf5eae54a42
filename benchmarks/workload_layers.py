"""The layers of a list with their advice, against one `support` call for each.

Then the whole answer for 20,000 distinct commands, which are synthetic. That part uses only the
public interface, so `--long-only` can time an earlier release beside this one.
Times are those of the CPU, so that a busy machine does not change their ratio.

python benchmarks/workload_layers.py ltx2_3.default.txt
"""

import argparse
import random
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import ck_explorer as ckx

TARGET, GPU, COMMANDS = 0.5, "MI300X", 20_000


def against_support(commands: str, repeats: int) -> None:
    read, support, runs = ckx.read_workload, ckx.support, []
    for _ in range(repeats):
        # An unfiltered copy has nothing cached.
        first, second = (ckx.load_catalog().filter() for _ in range(2))
        start = time.process_time()
        workload = read(commands, gpu=GPU, catalog=first)
        layers, advice = workload.layers, workload.advice
        middle = time.process_time()
        for problem in layers["problem"]:
            support(second, problem, GPU)
        runs.append((middle - start, time.process_time() - middle))
    ours, yardstick = (median(each) for each in zip(*runs, strict=True))
    print(
        f"{len(layers)} layers and {len(advice)} pieces of advice: {ours:.2f} s; {len(layers)} "
        f"support calls: {yardstick:.2f} s; ratio {ours / yardstick:.2f} (target: at most {TARGET})"
    )


def synthetic_commands() -> str:
    generator = random.Random(0)
    commands: set[str] = set()
    while len(commands) < COMMANDS:
        size, window = generator.choice((7, 14, 28, 56, 112)), generator.choice((1, 3))
        commands.add(
            f"MIOpenDriver convfp16 -n {generator.randint(1, 64)} -c {generator.randint(1, 512)} "
            f"-H {size} -W {size} -k {generator.randint(1, 512)} -y {window} -x {window} "
            f"-p {window // 2} -q {window // 2} -u 1 -v 1 -l 1 -j 1 -m conv -g 1 "
            f"-F {generator.choice((1, 2, 4))} -t 1\n"
        )
    return "".join(sorted(commands))


def long_list() -> None:
    read = ckx.read_workload
    with TemporaryDirectory() as folder:
        path = Path(folder, "commands.txt")
        path.write_text(synthetic_commands())
        start = time.process_time()
        workload = read(path, gpu=GPU)
        layers, _ = workload.layers, str(workload)
    print(f"{len(layers):,} distinct commands: {time.process_time() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", help="a list of MIOpenDriver commands")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--long-only", action="store_true")
    options = parser.parse_args()
    if not options.long_only:
        against_support(options.commands, options.repeats)
    long_list()


if __name__ == "__main__":
    main()

"""Time and memory of ingesting and reducing synthetic ckProfiler logs. No time in them is real.

python benchmarks/ingest.py [--rows 400000 2000000] [--dask]
"""

import argparse
import gzip
import random
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from ck_explorer.api.timings import ingest
from ck_explorer.catalog.catalog import load_catalog
from ck_explorer.model.problems import ConvProblem
from ck_explorer.plots import tile_heatmap

KERNELS, RUNS_A_FILE, PROBLEMS = 200, 500, 10_000


def write_log(path: Path, number: int) -> None:
    instances = load_catalog("2024-10").filter(
        family="grouped_conv", direction="forward", spatial_dim=2, data_type="fp16",
        input_layout="NHWGC", fused_op="PassThrough",
    ).instances  # fmt: skip
    names = list(instances["type_string"].unique()[:KERNELS])
    assert len(names) == KERNELS
    chance = random.Random(number)
    with gzip.open(path, "wt", compresslevel=1) as log:
        for _ in range(RUNS_A_FILE):
            size, batch = divmod(chance.randrange(PROBLEMS), 100)
            problem = ConvProblem(batch + 1, 64, 128, size + 8, 3, padding=1)
            flop, moved = problem.flop / 1e9, problem.bytes / 1e6
            lines = [f"+ {problem.to_ckprofiler()}\n"]
            for name in names:
                ms = flop / (50 + 400 * chance.random())
                lines.append(
                    f"Perf: {ms:10g} ms, {flop / ms:g} TFlops, {moved / ms:g} GB/s, {name}\n"
                )
            log.write("".join(lines))


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(logs: list[Path], folder: Path) -> float:
    """Runs in a process of its own, so that the peak memory is that of this size alone."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    data = ingest(logs, folder, gpu="MI300X", progress=False)
    ingested = time.perf_counter()
    best, by_tile = data.best(), data.best_by_tile(load_catalog("2024-10"))
    tile_heatmap(by_tile, "relative")
    reduced, cpu = time.perf_counter(), cpu_seconds() - cpu
    main, worker = (
        resource.getrusage(who).ru_maxrss / 1024
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(
        f"{data.rows:,} rows, {len(best):,} problems: ingest {ingested - wall:.1f} s, reductions "
        f"{reduced - ingested:.1f} s, CPU {cpu:.1f} s; peak memory {main:.0f} MB, "
        f"of a worker {worker:.0f} MB",
        flush=True,
    )
    return cpu / data.rows


def same_on_dask(logs: list[Path], local: Path, folder: Path) -> bool:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None) as cluster,  # type: ignore[no-untyped-call]
        Client(cluster) as client,  # type: ignore[no-untyped-call]
    ):
        ingest(logs, folder, client.get_executor(), gpu="MI300X", progress=False)
    ours, theirs = ({p.name: p.read_bytes() for p in each.iterdir()} for each in (local, folder))
    return ours == theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[400_000, 2_000_000])
    parser.add_argument("--dask", action="store_true", help="repeat the first size on Dask")
    options = parser.parse_args()
    counts = [max(1, rows // (KERNELS * RUNS_A_FILE)) for rows in options.rows]
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        logs = [root / f"synthetic-{number}.log.gz" for number in range(max(counts))]
        with ProcessPoolExecutor() as pool:
            list(pool.map(write_log, logs, range(len(logs))))
        costs = []
        for at, count in enumerate(counts):
            with ProcessPoolExecutor(1, get_context("spawn")) as alone:
                costs.append(alone.submit(measure, logs[:count], root / f"set-{at}").result())
        print(f"CPU time a row, last size over first: {costs[-1] / costs[0]:.2f} (1 is linear)")
        if options.dask:
            same = same_on_dask(logs[: counts[0]], root / "set-0", root / "dask")
            print(f"Dask wrote the same bytes as local processes: {same}")


if __name__ == "__main__":
    main()

"""How often `recommend` lists the winner of a convolution that it has not seen, and how fast.

python benchmarks/recommend.py FOLDER_OF_A_SYSTEM_DATABASE [--catalog rocm-6.3] [--lightgbm]

The problems are dealt into fifths by their unordered pair of channel counts, so that no layer of a
held-out problem's channels stays in. A few pairs hold many problems, so the fifths differ in
difficulty: each is held out in turn. A winner's twin counts as the winner. Both baselines ignore
the support rules. `--mixed` leaves the same layers in at other batch sizes, which shows how much of
the miss is not for lack of similar timings.

A call takes too long to make 90,000 of them. So the model that `recommend` has learned scores the
sample at once, and a part of the sample also goes through `recommend` itself, as a check.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ck_explorer import read_timings, recommend
from ck_explorer.analysis.problem_sets import problem_sets
from ck_explorer.analysis.recommend import learning, pool
from ck_explorer.analysis.recommend.features import gemm_sizes, problem_features
from ck_explorer.catalog.catalog import Catalog, load_catalog
from ck_explorer.catalog.twins import twins
from ck_explorer.model.gpus import find_gpu
from ck_explorer.timings.groups import fastest
from ck_explorer.timings.readers.own_table import conform

TARGET, TOP, FOLDS, NEIGHBOURS = 0.80, 5, 5, 50
TOPS = {"recommend": TOP, "first": 1, "top ten": 10}
GPU = "MI300X"
SIGNATURE = ["direction", "spatial_dim", "data_type"]
SIZES = ["gemm_m", "gemm_n", "gemm_k", "in_channels", "out_channels", "groups"]


def with_folds(timings: pd.DataFrame, seed: int, mixed: bool) -> pd.DataFrame:
    channels = np.zeros((len(timings), 3), dtype=np.int64)
    for at, each in problem_sets(timings):
        groups = each["groups"]
        channels[at] = np.transpose([each["c"] * groups, each["k"] * groups, groups])
    keys = pd.factorize(timings["problem"])[0] if mixed else np.sort(channels[:, :2], axis=1)
    pairs, which = np.unique(keys, axis=0, return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(pairs)) % FOLDS
    named = dict(zip(SIZES[3:], channels.T, strict=True))
    return timings.assign(fold=folds[which.ravel()], **named)


def is_listed(scores: NDArray[Any], winner: NDArray[Any], top: int) -> NDArray[np.bool_]:
    """For each row, whether the winner's column has a score and is among the highest."""
    listed = np.argsort(-scores, axis=1, kind="stable")[:, :top] == winner[:, None]
    return listed.any(axis=1) & (scores[np.arange(len(scores)), winner] > 0)


def baselines(
    known: pd.DataFrame, asked: pd.DataFrame, by: list[str], sizes: list[str], top: int
) -> pd.DataFrame:
    """Whether `winner` is among the most frequent of its group, and of its nearest problems."""
    found = pd.DataFrame(False, asked.index, ["most frequent", "nearest neighbours"])
    keys = [each[by].astype(object).fillna("").astype(str).sum(axis=1) for each in (known, asked)]
    for key in set(keys[0]) & set(keys[1]):
        alike, rows = known[keys[0] == key], asked[keys[1] == key]
        codes, names = pd.factorize(alike["winner"])
        winner, shares = names.get_indexer(rows["winner"]), np.bincount(codes) / len(codes)
        tree, places = KDTree(np.log2(alike[sizes].astype(float))), rows[sizes].astype(float)
        nearest = tree.query(np.log2(places), range(1, min(NEIGHBOURS, len(alike)) + 1))[1]
        votes = np.array([np.bincount(each, minlength=len(names)) for each in codes[nearest]])
        scores = np.broadcast_to(shares, votes.shape), votes + shares / 2
        found.loc[rows.index] = np.transpose([is_listed(each, winner, top) for each in scores])
    return found


def called(known: pd.DataFrame, asked: pd.DataFrame, catalog: Catalog) -> pd.DataFrame:
    """Score by calls the few problems whose pool is too small for a network."""
    hits = []
    for row in asked.itertuples():
        listed = recommend(row.problem, known, catalog, GPU, max(TOPS.values()))["kernel"].tolist()
        hits.append({name: row.winner in listed[:top] for name, top in TOPS.items()})
    return pd.DataFrame(hits, asked.index)


def scored(known: pd.DataFrame, asked: pd.DataFrame, catalog: Catalog) -> Iterator[pd.DataFrame]:
    gpu = find_gpu(GPU)
    for at, problems in problem_sets(asked):
        own = learning.trained(conform(known), catalog, gpu, problems.like)[1]
        if own is None or own.network is None:
            yield called(known, asked.iloc[at], catalog)
            continue
        allowed = own.kernels.allowed(problems, catalog, gpu)
        fits = own.kernels.features.fit_to(gemm_sizes(problems), gpu.cus)
        scores = own.network.probabilities(problem_features(problems, gpu.cus), fits, allowed)
        winner = own.kernels.names.get_indexer(asked["winner"].iloc[at])
        hits = {name: is_listed(scores * allowed, winner, top) for name, top in TOPS.items()}
        yield pd.DataFrame(hits, asked.index[at])


def held_out(
    timings: pd.DataFrame, catalog: Catalog, seed: int, sample: int, calls: int, mixed: bool
) -> Iterator[pd.DataFrame]:
    default = {one.type_string: twin.default.type_string for one, twin in twins(catalog)}
    dealt = with_folds(timings, seed, mixed)
    winners = fastest(dealt).reset_index(drop=True)
    winners["winner"] = [default.get(name, name) for name in winners["kernel"]]
    chosen = winners.sample(min(sample, len(winners)), random_state=seed)
    for fold in range(FOLDS):
        known, asked = dealt[dealt["fold"] != fold], chosen[chosen["fold"] == fold]
        found = baselines(winners[winners["fold"] != fold], asked, SIGNATURE, SIZES, TOP)
        found = found.join(pd.concat(scored(known, asked, catalog))).astype(float)
        for row in asked[asked.index.isin(chosen.index[:calls])].itertuples():
            listed = recommend(row.problem, known, catalog, GPU, TOP)["kernel"]
            found.loc[row.Index, "call"] = float(row.winner in [default.get(n, n) for n in listed])
        yield found.assign(direction=asked["direction"], seed=seed, fold=fold)


def print_rates(results: pd.DataFrame, by: str, columns: list[str]) -> None:
    table = results.groupby(results[by].astype(str))[columns].mean()
    table.loc["all"] = results[columns].mean()
    print(table.to_string(float_format=lambda share: format(share, ".1%")), flush=True)


def accuracy(timings: pd.DataFrame, catalog: Catalog, options: argparse.Namespace) -> None:
    given = options.sample, options.calls, options.mixed
    parts = [part for seed in options.seed for part in held_out(timings, catalog, seed, *given)]
    results = pd.concat(parts, ignore_index=True)
    print(f"The winner or its twin is in the top {TOP}, of {len(results):,} held-out problems:")
    columns = ["most frequent", "nearest neighbours", "recommend", "first", "top ten"]
    print_rates(results, "direction", columns)
    print_rates(results, "seed", columns)
    fifths = [part["recommend"].mean() for part in parts]
    print(
        f"recommend: {results['recommend'].mean():.2%} (target {TARGET:.0%}); "
        f"single fifths from {min(fifths):.1%} to {max(fifths):.1%}"
    )
    if options.calls:
        both = results.dropna(subset="call")
        print(
            f"Of {len(both):,} calls, {both['call'].sum():,.0f} list the winner, against "
            f"{both['recommend'].sum():,.0f} when scored at once; the two differ on "
            f"{(both['call'] != both['recommend']).sum():,}."
        )


def speed(timings: pd.DataFrame, catalog: Catalog, gpu: str) -> None:
    def call(problem: str) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        recommend(problem, timings, catalog, gpu)
        return time.perf_counter() - wall, time.process_time() - cpu

    code = (
        "import time; w, c = time.perf_counter(), time.process_time(); import pandas; "
        "print(time.perf_counter() - w, time.process_time() - c)"
    )
    python = [sys.executable, "-c", code]
    imports = [subprocess.check_output(python, text=True).split() for _ in range(5)]
    first, *later = map(call, timings["problem"].sample(61, random_state=0))
    for at, clock in enumerate(("wall", "CPU")):
        seconds = [each[at] for each in later]
        print(
            f"{clock} time from {len(timings):,} timings: first call {first[at]:.1f} s; later "
            f"calls {median(seconds):.3f} s, at most {max(seconds):.3f} s; "
            f"importing pandas {median(float(each[at]) for each in imports):.3f} s"
        )


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--lightgbm", type=int, nargs="?", const=1, metavar="EFFORT", help="instead of the network"
    )
    options = parser.parse_args()
    if options.lightgbm:
        from recommend_lightgbm import Ranker

        Ranker.effort, pool.Network = options.lightgbm, Ranker
    return options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[1], help="of the splits")
    parser.add_argument("--sample", type=int, default=10_000, help="problems to score for a seed")
    parser.add_argument("--calls", type=int, default=100, help="of those, to check by a call")
    parser.add_argument("--catalog", default="rocm-7.2", help="the CK that was timed")
    parser.add_argument("--mixed", action="store_true", help="deal single problems, not channels")
    options = parse_options(parser)
    timings = read_timings(options.folder).dropna(subset="kernel")
    catalog = load_catalog(options.catalog)
    speed(timings, catalog, GPU)
    if options.sample:
        accuracy(timings, catalog, options)


if __name__ == "__main__":
    main()

"""A pool of related problems, and the model that scores its kernels on a new problem.

With enough problems the model is the network. With fewer, the nearest problems vote. Either learns
only who won, since the times of different problems cannot be compared. In a sweep, a close second
gets a share of the win.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices, Mask
from ck_explorer.analysis.problem_sets import verdict_grid
from ck_explorer.analysis.recommend.features import (
    DISTANCE_WEIGHTS,
    Floats,
    KernelFeatures,
    as_array,
    gemm_sizes,
    problem_features,
)
from ck_explorer.analysis.recommend.network import Examples, Network
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ConvArray, ProblemArray
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support import candidate_rows
from ck_explorer.timings.groups import first_rows, group_codes

#: With fewer problems than this, the nearest ones vote.
_LEAST_TO_LEARN = 50
_MOST_TO_LEARN = 50_000
#: A table can have thousands of large M for one N and K, which would drown the few small ones.
_MOST_IN_A_DOUBLING = 16
#: With this exponent, a kernel that is 3.5% slower than the best counts as half a win.
_SHARPNESS = 20
_TWO_GB = 2**31


@dataclass(frozen=True)
class PoolKernels:
    """The kernels that were timed in a pool. Twins are one, under the `Default` one's name."""

    names: pd.Index
    features: KernelFeatures
    #: It has the kernel of each row of the catalogue, or -1 if that was not timed. It is empty
    #: for aiter's kernels, which are known by their names alone.
    kernel_of_row: Indices

    @property
    def is_aiter(self) -> bool:
        return not len(self.kernel_of_row)

    def rows_for(self, catalog: Catalog, problem: Problem) -> Indices:
        """Return the rows of the problem's signature that are one of these kernels."""
        rows = candidate_rows(catalog, problem)
        return np.compress(self.kernel_of_row[rows] >= 0, rows)

    def allowed(self, problems: ProblemArray, catalog: Catalog, gpu: Gpu) -> Mask:
        """Estimate which kernels each problem could choose from. This is only for training."""
        if self.is_aiter:
            return np.ones((len(problems), len(self.names)), dtype=bool)
        representative = np.arange(len(problems))
        if isinstance(problems, ConvArray):
            representative = _groups_of_like_support(problems)
            problems = problems.take(first_rows(representative))
        rows = self.rows_for(catalog, problems.like)
        likely = verdict_grid(problems, catalog, rows, gpu, run_source=False).likely
        allowed = np.zeros((len(self.names), len(problems)), dtype=bool)
        for row, runs in zip(rows, likely.T, strict=True):
            allowed[self.kernel_of_row[row]] |= runs
        return allowed.T[representative]


def _groups_of_like_support(problems: ConvArray) -> Indices:
    """Group convolutions that differ only in their batch size, which seldom changes a verdict.

    It does where a tensor nears 2 GB or GEMM K is short, so those sizes still tell groups apart.
    """
    tensor_bytes = sum(problems.elements) * ELEMENT_BYTES[problems.like.data_type]
    all_but_batch = pd.DataFrame(np.transpose(problems.columns[1:])).rename(columns=str)
    keys = all_but_batch.assign(
        gigabytes=np.ceil(2 * tensor_bytes / _TWO_GB),
        k_doublings=np.log2(gemm_sizes(problems)[:, 2]).astype(int).clip(0, 11),
    )
    return group_codes(keys, list(keys.columns))


@dataclass(frozen=True)
class Pool:
    #: It has a row of the timings for each related problem.
    problems: pd.DataFrame
    kernels: PoolKernels
    #: It has a row for each `problem` and `kernel` that was timed, as positions in the two above,
    #: with `split_k`, the `loss` against the best, its `share` of the win, whether it `is_twin`,
    #: and `time_ms`, which is missing where only the win can be trusted.
    times: pd.DataFrame
    #: These are all the values of split-K that were timed, and 1.
    splits: Indices
    #: These place each problem, so that distance measures how unlike two are.
    coordinates: Floats
    network: Network | None
    #: The problems were timed on this GPU.
    gpu: Gpu

    def similarity_ranks(self, problem: Problem, gpu: Gpu) -> Indices:
        """Rank the pool's problems by their likeness to this one, from 0 for the nearest."""
        features = problem_features(as_array([problem]), self._cus(gpu))
        distances = np.square(self.coordinates - _coordinates(features)).sum(axis=1)
        distances[(self.problems["problem"] == str(problem)).to_numpy(dtype=bool)] = -1
        ranks = np.empty(len(distances), dtype=np.intp)
        ranks[np.argsort(distances)] = np.arange(len(distances))
        return ranks

    def scores(self, problem: Problem, gpu: Gpu, allowed: Mask, ranks: Indices) -> Floats:
        """Estimate each allowed kernel's chance to win. `ranks` is from `similarity_ranks`."""
        if self.network is None:
            return self._votes(ranks, allowed)
        alone, cus = as_array([problem]), self._cus(gpu)
        fits = self.kernels.features.fit_to(gemm_sizes(alone), cus)
        chances = self.network.probabilities(problem_features(alone, cus), fits, allowed[None])
        return np.asarray(chances[0])

    def _cus(self, gpu: Gpu) -> int:
        return gpu.cus or self.gpu.cus or 1

    def _votes(self, ranks: Indices, allowed: Mask) -> Floats:
        # The more problems there are, the more of them are near enough to vote.
        influence = (1 + 2 * ranks / np.sqrt(len(ranks))) ** -3.0
        weights = self.times["share"].to_numpy() * influence[self.times["problem"].to_numpy()]
        votes = np.where(allowed, np.bincount(self.times["kernel"], weights, len(allowed)), 0)
        return np.asarray(votes / (votes.sum() or 1), dtype=np.float32)


def learn_pool(
    arrays: Sequence[ProblemArray],
    problems: pd.DataFrame,
    kernels: PoolKernels,
    times: pd.DataFrame,
    catalog: Catalog,
    gpu: Gpu,
) -> Pool:
    """Make the pool of these problems, which `arrays` has in the same order."""
    cus = gpu.cus or 1
    times = times.sort_values("time_ms", kind="stable")
    times = times.drop_duplicates(["problem", "kernel"]).reset_index(drop=True)
    # The true winner may be a kernel that the catalogue lacks, so the shares go by the best here.
    slowdown = (1 + times["loss"]) / (1 + times.groupby("problem")["loss"].transform("min"))
    share = slowdown**-_SHARPNESS
    times["share"] = share / share.groupby(times["problem"]).transform("sum")
    splits = np.union1d(times["split_k"].to_numpy().clip(1), [1])
    features = pd.concat([problem_features(each, cus) for each in arrays], ignore_index=True)

    network = None
    if len(problems) >= _LEAST_TO_LEARN:
        sizes = np.vstack([gemm_sizes(each) for each in arrays])
        allowed = np.vstack([kernels.allowed(each, catalog, gpu) for each in arrays])
        chosen = np.random.default_rng(0).permutation(len(problems))
        if not isinstance(arrays[0], ConvArray):
            chosen = chosen[_first_of_each_doubling(sizes[chosen])]
        chosen = chosen[:_MOST_TO_LEARN]
        wins = _win_shares(times, chosen, (len(problems), len(kernels.names)))
        fits = kernels.features.fit_to(sizes[chosen], cus)
        examples = Examples(features.iloc[chosen], fits, allowed[chosen] | (wins > 0), wins)
        network = Network(examples, kernels.features)
    return Pool(problems, kernels, times, splits, _coordinates(features), network, gpu)


def _win_shares(times: pd.DataFrame, chosen: Indices, shape: tuple[int, int]) -> Floats:
    """Return the shares with a row for each chosen problem, and a column for each kernel."""
    problem_count, kernel_count = shape
    row_of_problem = np.full(problem_count, -1)
    row_of_problem[chosen] = np.arange(len(chosen))
    rows = row_of_problem[times["problem"].to_numpy()]
    kept = times[rows >= 0]
    wins = np.zeros((len(chosen), kernel_count), dtype=np.float32)
    wins[rows[rows >= 0], kept["kernel"].to_numpy()] = kept["share"].to_numpy()
    return wins


def _first_of_each_doubling(sizes: Floats) -> Mask:
    """Mark the first few GEMMs of each N, K, batch and doubling of M."""
    names = ["m", "n", "k", "batch"]
    cells = pd.DataFrame(sizes, columns=names).assign(m=np.floor(np.log2(sizes[:, 0])))
    return (cells.groupby(names).cumcount() < _MOST_IN_A_DOUBLING).to_numpy()


def _coordinates(features: pd.DataFrame) -> Floats:
    names = [name for name in DISTANCE_WEIGHTS if name in features]
    weights = [DISTANCE_WEIGHTS[name] for name in names]
    return np.asfortranarray(features[names].to_numpy() * weights, np.float32)

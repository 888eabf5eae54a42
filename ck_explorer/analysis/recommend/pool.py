"""The model of one set of related problems: the network, or the nearest problems' votes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.analysis.problem_sets import supported
from ck_explorer.analysis.recommend.features import (
    DISTANCE_WEIGHTS,
    Floats,
    Kernels,
    gemm_sizes,
    problem_features,
)
from ck_explorer.analysis.recommend.network import Examples, Network
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ConvArray, ProblemArray, array_of
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support import candidate_rows
from ck_explorer.timings.groups import Codes, first_rows, group_codes

# With fewer problems than this, the nearest ones vote instead.
_LEAST_TO_LEARN = 50
_MOST_TO_LEARN = 50_000
# A table can have thousands of large M for one N and K, which would drown the few small ones.
_MOST_IN_A_DOUBLING = 16
# A kernel that is 3.5% slower than the best counts as half a win.
_SHARPNESS = 20
_TWO_GB = 2**31


@dataclass(frozen=True)
class TimedNames:
    """The kernels of a pool. Twins are one kernel, under the name of the `Default` one.

    `of_row` has the kernel of each row of the catalogue, or -1 if it is not available or was not
    timed. It is empty for aiter's kernels, which are known by their names alone.
    """

    names: pd.Index
    features: Kernels
    of_row: Codes

    @property
    def is_aiter(self) -> bool:
        return not len(self.of_row)

    def rows_for(self, catalog: Catalog, problem: Problem) -> Codes:
        """The rows of the problem's signature that are one of these kernels."""
        rows = candidate_rows(catalog, problem)
        return np.compress(self.of_row[rows] >= 0, rows)

    def allowed(self, problems: ProblemArray, catalog: Catalog, gpu: Gpu) -> NDArray[np.bool_]:
        """Which kernels each problem could choose from. It is only for training, so a convolution
        stands for those that differ from it in a batch size that seldom changes a verdict."""
        if self.is_aiter:
            return np.ones((len(problems), len(self.names)), dtype=bool)
        codes = np.arange(len(problems))
        if isinstance(problems, ConvArray):
            large = sum(problems.elements) * ELEMENT_BYTES[problems.like.data_type] / _TWO_GB
            k = np.log2(gemm_sizes(problems)[:, 2]).astype(int).clip(0, 11)
            keys = pd.DataFrame(np.transpose(problems.columns[1:])).rename(columns=str)
            keys = keys.assign(large=np.ceil(2 * large), k=k)
            codes = group_codes(keys, list(keys.columns))
            problems = problems.take(first_rows(codes))
        rows = self.rows_for(catalog, problems.like)
        allowed = np.zeros((len(self.names), len(problems)), dtype=bool)
        for row, passes in zip(rows, supported(problems, catalog, rows, gpu).T, strict=True):
            allowed[self.of_row[row]] |= passes
        return allowed.T[codes]


@dataclass(frozen=True)
class Pool:
    """The training set and model of related problems, which were timed on `gpu`.

    `times` has a row for each problem and kernel that was timed, as numbers into `problems` and
    `kernels`, with `split_k`, the `loss` against the best, its `share` of the win, whether it
    `is_twin`, and `time_ms`, which is missing where only the win can be trusted.
    """

    problems: pd.DataFrame
    kernels: TimedNames
    times: pd.DataFrame
    splits: Codes
    coordinates: Floats
    network: Network | None
    gpu: Gpu

    @classmethod
    def learn(
        cls,
        sets: Sequence[ProblemArray],
        problems: pd.DataFrame,
        kernels: TimedNames,
        times: pd.DataFrame,
        catalog: Catalog,
        gpu: Gpu,
    ) -> "Pool":
        """`problems` follows `sets`."""
        cus = gpu.cus or 1
        times = times.sort_values("time_ms", kind="stable")
        times = times.drop_duplicates(["problem", "kernel"]).reset_index(drop=True)
        behind = (1 + times["loss"]) / (1 + times.groupby("problem")["loss"].transform("min"))
        share = behind**-_SHARPNESS
        times["share"] = share / share.groupby(times["problem"]).transform("sum")
        splits = np.union1d(times["split_k"].to_numpy().clip(1), [1])
        features = pd.concat([problem_features(each, cus) for each in sets], ignore_index=True)
        pool = cls(problems, kernels, times, splits, _coordinates(features), None, gpu)
        if len(problems) < _LEAST_TO_LEARN:
            return pool
        sizes = np.vstack([gemm_sizes(each) for each in sets])
        allowed = np.vstack([kernels.allowed(each, catalog, gpu) for each in sets])
        chosen = np.random.default_rng(0).permutation(len(problems))
        if not isinstance(sets[0], ConvArray):
            chosen = chosen[_thinned(sizes[chosen])]
        chosen = chosen[:_MOST_TO_LEARN]
        wins = pool._wins(chosen)
        fits = kernels.features.fit_to(sizes[chosen], cus)
        examples = Examples(features.iloc[chosen], fits, allowed[chosen] | (wins > 0), wins)
        return replace(pool, network=Network(examples, kernels.features))

    def _wins(self, chosen: Codes) -> Floats:
        place = np.full(len(self.problems), -1)
        place[chosen] = np.arange(len(chosen))
        rows, kernel = place[self.times["problem"].to_numpy()], self.times["kernel"].to_numpy()
        wins = np.zeros((len(chosen), len(self.kernels.names)), dtype=np.float32)
        wins[rows[rows >= 0], kernel[rows >= 0]] = self.times["share"].to_numpy()[rows >= 0]
        return wins

    def assess(
        self, problem: Problem, allowed: NDArray[np.bool_], gpu: Gpu
    ) -> tuple[Codes, Floats]:
        """Each measured problem's place among the most similar, and each kernel's score."""
        alone, cus = array_of([problem]), gpu.cus or self.gpu.cus or 1
        features = problem_features(alone, cus)
        distances = np.square(self.coordinates - _coordinates(features)).sum(axis=1)
        distances[(self.problems["problem"] == str(problem)).to_numpy(dtype=bool)] = -1
        ranks = np.empty(len(distances), dtype=np.intp)
        ranks[np.argsort(distances)] = np.arange(len(distances))
        if self.network is None:
            return ranks, self._votes(ranks, allowed)
        fits = self.kernels.features.fit_to(gemm_sizes(alone), cus)
        return ranks, self.network.probabilities(features, fits, allowed[None])[0]

    def _votes(self, ranks: Codes, allowed: NDArray[np.bool_]) -> Floats:
        # The more problems there are, the more of them are near enough to vote.
        influence = (1 + 2 * ranks / np.sqrt(len(ranks))) ** -3.0
        weights = self.times["share"].to_numpy() * influence[self.times["problem"].to_numpy()]
        votes = np.bincount(self.times["kernel"], weights, len(allowed)) * allowed
        return np.asarray(votes / (votes.sum() or 1), dtype=np.float32)


def _thinned(sizes: Floats) -> NDArray[np.bool_]:
    """The first few GEMMs of each N, K and doubling of M."""
    cells = pd.DataFrame(sizes, columns=list("mnkb")).assign(m=np.floor(np.log2(sizes[:, 0])))
    return (cells.groupby(list("mnkb")).cumcount() < _MOST_IN_A_DOUBLING).to_numpy()


def _coordinates(features: pd.DataFrame) -> Floats:
    weights = {name: weight for name, weight in DISTANCE_WEIGHTS.items() if name in features}
    return np.asfortranarray(features[list(weights)].to_numpy() * [*weights.values()], np.float32)

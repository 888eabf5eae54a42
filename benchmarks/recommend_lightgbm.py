"""Gradient-boosted ranking, which `--lightgbm` puts in the place of the network in a benchmark.

It gets the network's training set, and a row for each pair of a problem and a kernel. On Linux,
LightGBM needs the system's libgomp.
"""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.analysis.recommend.features import Floats, KernelFeatures
from ck_explorer.analysis.recommend.network import Examples

# Convolutions do best with few features and with a softmax over each problem's kernels, and take
# about as long as the network with this many problems and losers. GEMMs do best with LambdaRank.
CONV_FEATURES = [
    *("m", "n", "k", "count", "outputs", "bytes", "intensity", "taps", "stride", "pointwise"),
    *("padded", "batch", "width", "rank", "bf16", "transposes", "in", "out", "in%8", "out%8"),
    "k%64",
]
PROBLEMS, CONV_LOSERS, GEMM_LOSERS, TREES = 8_000, 8, 20, 100
SETTINGS = {
    **{"num_leaves": 31, "max_bin": 63, "feature_fraction": 0.4, "verbose": -1},
    **{"num_threads": 1, "deterministic": True, "force_col_wise": True},
    "bin_construct_sample_cnt": 20_000,
}


def ordinal(column: "pd.Series[Any]") -> NDArray[Any]:
    return pd.factorize(column, sort=True)[0]


class Ranker:
    #: How many times as many problems and losers, and trees, it may use.
    effort = 1

    def __init__(self, examples: Examples, kernels: KernelFeatures) -> None:
        self.kernels, is_conv = kernels, "taps" in examples.features
        self.columns = CONV_FEATURES if is_conv else list(examples.features.columns)
        most = PROBLEMS * self.effort
        wins, allowed = examples.wins[:most], examples.allowed[:most]
        won = wins == wins.max(axis=1, keepdims=True)
        rate = (wins.sum(axis=0) + 0.1) / (allowed.sum(axis=0) + 10)
        traits = kernels.traits.drop(columns=["tile", "shape"]).apply(ordinal)
        tile_m, tile_n = kernels.tilings[kernels.tiling_of_kernel, :2].T
        self.traits = np.column_stack(
            [
                traits,
                kernels.tilings[kernels.tiling_of_kernel, 3:],
                tile_m * tile_n,
                tile_m / tile_n,
                rate,
            ]
        )

        odds = allowed * ~won * rate ** (0.5 * is_conv)
        losers = CONV_LOSERS * self.effort if is_conv else GEMM_LOSERS
        drawn = np.minimum(losers * odds / (odds.sum(axis=1, keepdims=True) + 1e-9), 1) + won
        problem, kernel = np.nonzero(np.random.default_rng(0).random(drawn.shape) < drawn)
        labels, sizes = won[problem, kernel].astype(float), np.bincount(problem)
        self.prior = np.log(rate) * is_conv
        offset = self.prior[kernel] - np.log(drawn[problem, kernel])

        def sampled_softmax(scores: Any, _: Any) -> tuple[Any, Any]:
            chance = np.exp(scores + offset)
            chance /= np.bincount(problem, chance)[problem]
            return chance - labels, chance * (1 - chance)

        own = (
            {"objective": sampled_softmax, "learning_rate": 0.2, "lambda_l2": 20}
            if is_conv
            else {"objective": "lambdarank", "learning_rate": 0.1, "lambda_l2": 5}
        )
        rows = self.pairs(examples.features, examples.fits, problem, kernel)
        data = lightgbm.Dataset(rows, labels, group=sizes)
        self.booster = lightgbm.train(SETTINGS | own, data, TREES * self.effort)

    def pairs(self, features: pd.DataFrame, fits: Floats, problem: Any, kernel: Any) -> Floats:
        tiling = self.kernels.tiling_of_kernel[kernel]
        sizes = features[["m", "n", "k", "count"]].to_numpy()[problem]
        tiles = np.exp2(sizes[:, :3]) / self.kernels.tilings[tiling, :3]
        workgroups = np.ceil(tiles[:, :2] - 1e-3).prod(axis=1) * np.exp2(sizes[:, 3])
        own = features[self.columns].to_numpy()[problem]
        parts = self.traits[kernel], own, fits[problem, tiling], tiles, workgroups
        return np.column_stack(parts).astype(np.float32)

    def probabilities(self, features: pd.DataFrame, fits: Floats, allowed: Any) -> Floats:
        problem, kernel = np.nonzero(allowed)
        rows, odds = self.pairs(features, fits, problem, kernel), np.zeros(allowed.shape)
        scores = self.booster.predict(rows, raw_score=True, num_threads=1)
        odds[problem, kernel] = np.exp(scores + self.prior[kernel])
        return (odds / (odds.sum(axis=1, keepdims=True) + 1e-300)).astype(np.float32)

"""Problems, kernels and their pairs as numbers that bear on which kernel wins.

Sizes are in doublings (their logarithm to base 2), and a feature such as `in%8` is 1 where 8
divides the length. Waste is in doublings too: 0 means that the tiles fit exactly.
"""

from dataclasses import dataclass
from math import ceil, prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ck_explorer.analysis.arrays import Indices, Reals
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ConvArray, ProblemArray, array_of
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import GemmProblem, MoeProblem, Problem
from ck_explorer.timings.groups import group_codes
from ck_explorer.timings.schema import has_transposes

Floats = NDArray[np.float32]

#: One unit of each of these features sets two problems this far apart.
DISTANCE_WEIGHTS = {
    "m": 1.0,
    "n": 1.5,
    "k": 1.0,
    "count": 1.0,
    "outputs": 0.7,
    "taps": 0.5,
    "stride": 0.5,
    "one_tap": 1.5,
    "pointwise": 1.5,
    "transposes": 0.5,
    "rank": 0.5,
    "bf16": 0.5,
    "groups_first": 1.0,
    "channels_first": 2.0,
    **{f"{side}%{width}": 1.5 for side in ("in", "out") for width in (2, 4, 8)},
}
_TILE_EDGES = (32, 64, 128, 256)
_USUAL_TILES = (
    *((32, 64), (64, 32), (64, 64), (128, 32), (32, 128), (128, 64), (64, 128), (128, 128)),
    *((256, 128), (128, 256), (256, 256)),
)
_TRAITS = (
    *("template", "specialization", "gemm_padding", "tile", "tile_m", "tile_n", "tile_k"),
    *("block_size", "warp_m", "vector_a", "vector_b", "vector_c", "pipeline", "shape"),
    "type_string",
)
_MOST_OCCUPANCY = 4


class _Sizes(NamedTuple):
    m: Reals
    n: Reals
    k: Reals
    #: This is the number of GEMMs, which are a convolution's groups or a batch.
    gemms: Reals
    #: Vectors are loaded along the first of these lengths, and stored along the second.
    loaded_length: Reals
    stored_length: Reals
    #: This counts the elements of all three tensors.
    elements: Reals


def as_array(problems: list[Problem]) -> ProblemArray:
    """Return problems of one signature as columns. An MoE stage is a GEMM for each expert."""
    return array_of(
        [_per_expert(each) if isinstance(each, MoeProblem) else each for each in problems]
    )


def _per_expert(problem: MoeProblem) -> GemmProblem:
    """Share the rows out evenly, among as many experts as they can reach."""
    rows, n, k = problem.gemm_shape
    experts = min(problem.expert, rows)
    return GemmProblem(ceil(rows / experts), n, k, "bf16", batch=experts)


def _sizes(problems: ProblemArray) -> _Sizes:
    if isinstance(problems, ConvArray):
        lengths = problems["groups"], problems["c"], problems["k"]
        sizes = [*problems.gemm_shape, *lengths, sum(problems.elements)]
    else:
        m, n, k, *_, batch = (np.asarray(column, dtype=float) for column in problems.columns)
        loaded_length = k if problems.layout[0] == "R" else m
        sizes = [m, n, k, batch, loaded_length, n, batch * (m * k + k * n + m * n)]
    return _Sizes(*(np.maximum(np.asarray(each, dtype=float), 1) for each in sizes))


def gemm_sizes(problems: ProblemArray) -> Floats:
    """Return a row for each problem, with its M, N, K and number of GEMMs."""
    return np.stack(_sizes(problems)[:4], axis=1).astype(np.float32)


def _waste(length: ArrayLike, step: ArrayLike) -> Reals:
    """Return the doublings by which a length grows when it is padded to whole steps."""
    steps = np.divide(length, step)
    return np.asarray(np.log2(np.ceil(steps) / steps))


def problem_features(problems: ProblemArray, cus: int) -> pd.DataFrame:
    """Describe the GEMM's shape, what divides it, and how usual tiles would fill the GPU."""
    like, sizes = problems.like, _sizes(problems)
    m, n, k, gemms = sizes[:4]
    size = np.log2(sizes.elements * ELEMENT_BYTES[like.data_type])
    outputs = np.log2(m * n * gemms)
    features: dict[str, ArrayLike] = {
        "m": np.log2(m),
        "n": np.log2(n),
        "k": np.log2(k),
        "count": np.log2(gemms),
        "outputs": outputs,
        "flop": outputs + np.log2(k),
        "bytes": size,
        "intensity": outputs + np.log2(k) - size,
        "several": gemms > 1,
        "single_channel": sizes.loaded_length == 1,
        # Each of these five changes only over the range in which it decides something.
        "narrow_m": np.log2(m).clip(4, 8),
        "narrow_n": np.log2(n).clip(4, 8),
        "short_k": np.log2(k).clip(4, 9),
        "outputs_a_cu": (outputs - np.log2(cus)).clip(8, 17),
        "beyond_cache": size.clip(26, 31),
        "transposes": has_transposes(like.layout),
        "bf16": like.data_type == "bf16",
        "integer": like.data_type == "s8",
    }
    for edge in _TILE_EDGES[:3]:
        features[f"k%{edge}"] = k % edge == 0
    for side, length in (("in", sizes.loaded_length), ("out", sizes.stored_length)):
        features[side] = np.log2(length)
        for width in (2, 4, 8):
            features[f"{side}%{width}"] = length % width == 0
    for side, length in (("m", m), ("n", n)):
        for edge in _TILE_EDGES:
            features[f"{side}_waste_{edge}"] = _waste(length, edge).clip(0, 1)
    for tile_m, tile_n in _USUAL_TILES:
        rounds = np.ceil(m / tile_m) * np.ceil(n / tile_n) * gemms / cus
        features[f"cu_use_{tile_m}x{tile_n}"] = rounds / np.ceil(rounds)
    if isinstance(problems, ConvArray):
        features |= _conv_features(problems)
    columns = [np.broadcast_to(values, len(m)) for values in features.values()]
    return pd.DataFrame(np.stack(columns, axis=1, dtype=np.float32), columns=list(features))


def _conv_features(problems: ConvArray) -> dict[str, ArrayLike]:
    like, axes = problems.like, problems.axes
    taps = prod(1.0 * axis.filter for axis in axes)
    stride = prod(1.0 * axis.stride for axis in axes)
    is_padded = sum(axis.left + axis.right for axis in axes) > 0
    return {
        "taps": np.log2(taps),
        "stride": np.log2(stride),
        "one_tap": taps == 1,
        "pointwise": (taps == 1) & (stride == 1) & ~is_padded,
        "padded": is_padded,
        "dilated": axes[-1].dilation > 1,
        "batch": np.log2(problems["batch"]),
        "width": np.log2(axes[-1].output),
        "rank": like.spatial_dim,
        "groups_first": like.layout.startswith("G"),
        "channels_first": like.layout.startswith("NGC"),
    }


@dataclass(frozen=True)
class KernelFeatures:
    #: It has a row for each kernel.
    traits: pd.DataFrame
    #: Each row is a distinct tiling: the tile's M, N and K, the groups merged, and the occupancy.
    tilings: Floats
    tiling_of_kernel: Indices

    @classmethod
    def of(cls, instances: pd.DataFrame, gpu: Gpu) -> "KernelFeatures":
        names = instances["type_string"].astype(str)
        specializations = instances["specialization"].astype("string").fillna("")
        # Kernels that differ only in their specialization run alike, so they share what is learned.
        shapes = [name.replace(word, "") for name, word in zip(names, specializations, strict=True)]
        pipelines = group_codes(instances, ("scheduler", "pipeline_version"))
        traits = instances.assign(shape=shapes, pipeline=pipelines)[list(_TRAITS)]
        columns = ["tile_m", "tile_n", "tile_k", "groups_merged", "lds_bytes"]
        sizes = instances[columns].astype("float32").fillna(1).to_numpy().clip(1)
        sizes[:, -1] = (gpu.lds_bytes // sizes[:, -1]).clip(1, _MOST_OCCUPANCY)
        tilings, tiling_of_kernel = np.unique(sizes, axis=0, return_inverse=True)
        return cls(traits, tilings, tiling_of_kernel.ravel())

    def fit_to(self, sizes: Floats, cus: int) -> Floats:
        """Measure how each tiling fits each row of `gemm_sizes`.

        The result's axes are the problem, the tiling and the measure. A round is one workgroup for
        each CU.
        """
        tile_m, tile_n, tile_k, merged, occupancy = self.tilings.T
        m, n, k, gemms = (sizes[:, [column]] for column in range(4))
        m, n = m * merged, n * merged
        rounds = np.ceil(m / tile_m) / cus * np.ceil(n / tile_n) * (gemms / merged)
        idle_cus, k_steps = _waste(rounds, 1), np.ceil(k / tile_k)
        waste_m, waste_n, waste_k = _waste(m, tile_m), _waste(n, tile_n), _waste(k, tile_k)
        # The busiest CU loads this many elements of A and B.
        loaded = np.log2(np.ceil(rounds) * (tile_m + tile_n) * k_steps * tile_k)
        measures = [
            waste_m,
            waste_n,
            waste_k,
            waste_m == 0,
            waste_m + waste_n + waste_k == 0,
            idle_cus.clip(0, 4),
            np.where(rounds > 1, idle_cus, 0),
            _waste(rounds, occupancy).clip(0, 1),
            rounds <= 1,
            1 / k_steps,
            n <= tile_n,
            (loaded - loaded.min(axis=1, keepdims=True)).clip(0, 2),
        ]
        return np.stack(measures, axis=-1, dtype=np.float32)

"""A multilayer perceptron that learns which of the kernels that can run a problem wins it.

Two hidden layers turn a problem's features into a weight for each trait of a kernel, and one for
each measure of how its tiles fit the problem. A kernel's score is the weighted sum, and a softmax
over the kernels that can run turns the scores into chances of winning. For a narrow GEMM, say, the
network learns a high weight for `tile_n == 32` and a negative one for padding along N.

The four weight matrices are, in order: features to the first layer, the first layer to the second,
the second to the traits' weights, and the second to the measures' weights. It is written in NumPy,
with its gradients by hand, because it must train within seconds on one core.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from ck_explorer.analysis.arrays import Mask
from ck_explorer.analysis.recommend.features import Floats, KernelFeatures
from ck_explorer.timings.groups import group_codes

_WIDTH = 64
_BATCH = 256
_EPOCHS = 8
_LEAST_STEPS = 120
# Weight decay and input noise keep it from overfitting to the layers of particular models.
_LEARNING_RATE, _WEIGHT_DECAY, _NOISE = 0.01, 0.2, 0.2
_TRAIT_SCALE = 0.4
_BETA_1, _BETA_2 = 0.9, 0.99
#: A kernel that cannot run loses this much of its score.
_CANNOT_RUN = np.float32(1e4)
#: Smaller probabilities would become denormal numbers, which are slow.
_LEAST_LOGIT = -25


@dataclass(frozen=True)
class Examples:
    """The training set has a row a problem, and in `allowed` and `wins` a column a kernel."""

    features: pd.DataFrame
    fits: Floats
    allowed: Mask
    wins: Floats


class _Activations(NamedTuple):
    first: Floats
    second: Floats
    #: It has a row for each kernel: the sum of its traits' columns of the third weight matrix.
    kernel_vectors: Floats
    probabilities: Floats


class Network:
    """The network trains as it is made, and always to the same result."""

    def __init__(self, examples: Examples, kernels: KernelFeatures) -> None:
        features = examples.features.to_numpy()
        self._lowest, self._highest = features.min(axis=0), features.max(axis=0)
        self._mean, self._std = features.mean(axis=0), np.maximum(features.std(axis=0), 0.1)

        codes = [group_codes(kernels.traits, [name]) for name in kernels.traits.columns]
        one_hot = np.hstack([np.eye(each.max() + 1, dtype=np.float32)[each] for each in codes])
        self._traits = sparse.csr_array(one_hot * np.float32(_TRAIT_SCALE))
        self._tiling_of_kernel = kernels.tiling_of_kernel
        identity = np.eye(len(kernels.tilings), dtype=np.float32)
        self._kernels_of_tiling = sparse.csr_array(identity[:, kernels.tiling_of_kernel])

        random = np.random.default_rng(0)

        def initial(inputs: int, outputs: int, gain: float) -> Floats:
            scale = np.float32(gain * (2 / inputs) ** 0.5)
            return random.standard_normal((inputs, outputs), dtype=np.float32) * scale

        self._weights = [
            initial(features.shape[1], _WIDTH, gain=0.5),
            initial(_WIDTH, _WIDTH, gain=1),
            initial(_WIDTH, one_hot.shape[1], gain=0.1),
            initial(_WIDTH, examples.fits.shape[2], gain=0),
        ]
        self._biases = [np.zeros_like(weights[0]) for weights in self._weights]
        # OpenBLAS's threads wait by spinning: small products get 20 times slower on a busy machine.
        with threadpool_limits(1, "blas"):
            self._train(examples, random)

    def probabilities(self, features: pd.DataFrame, fits: Floats, allowed: Mask) -> Floats:
        """Return each kernel's chance to win each problem. Features are clipped to those seen."""
        inputs = self._scaled(features.to_numpy().clip(self._lowest, self._highest))
        return self._forward(inputs, fits, allowed).probabilities

    def _scaled(self, features: Floats) -> Floats:
        return np.ascontiguousarray((features - self._mean) / self._std)

    def _forward(self, inputs: Floats, fits: Floats, allowed: Mask) -> _Activations:
        weights, biases = self._weights, self._biases
        first = np.maximum(inputs @ weights[0] + biases[0], 0)
        second = np.maximum(first @ weights[1] + biases[1], 0)
        kernel_vectors = self._traits @ weights[2].T
        fit_weights = second @ weights[3] + biases[3]
        tiling_scores = (fits @ fit_weights[:, :, None])[:, :, 0]
        scores = second @ kernel_vectors.T + self._traits @ biases[2]
        scores += tiling_scores[:, self._tiling_of_kernel]
        scores -= _CANNOT_RUN * ~allowed
        odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _LEAST_LOGIT))
        return _Activations(first, second, kernel_vectors, odds / odds.sum(axis=1, keepdims=True))

    def _gradients(self, inputs: Floats, fits: Floats, allowed: Mask, wins: Floats) -> list[Floats]:
        """Differentiate the mean cross-entropy by the weights, and then by the biases."""
        first, second, kernel_vectors, probabilities = self._forward(inputs, fits, allowed)
        d_scores = (probabilities - wins) / len(inputs)
        d_tilings = (self._kernels_of_tiling @ d_scores.T).T
        d_fit_weights = (d_tilings[:, None, :] @ fits)[:, 0]
        d_second = (d_scores @ kernel_vectors + d_fit_weights @ self._weights[3].T) * (second > 0)
        d_first = (d_second @ self._weights[1].T) * (first > 0)
        return [
            inputs.T @ d_first,
            first.T @ d_second,
            (self._traits.T @ (d_scores.T @ second)).T,
            second.T @ d_fit_weights,
            d_first.sum(axis=0),
            d_second.sum(axis=0),
            self._traits.T @ d_scores.sum(axis=0),
            d_fit_weights.sum(axis=0),
        ]

    def _train(self, examples: Examples, random: np.random.Generator) -> None:
        """Run Adam, with weight decay and a learning rate that falls to zero."""
        features = self._scaled(examples.features.to_numpy())
        count = len(features)
        steps = max(_EPOCHS * count // _BATCH, _LEAST_STEPS)
        epochs = steps * _BATCH // count + 1
        order = np.concatenate([random.permutation(count) for _ in range(epochs)])
        parameters = [*self._weights, *self._biases]
        means = [np.zeros_like(each) for each in parameters]
        squares = [np.zeros_like(each) for each in parameters]
        # Drawing new noise for every step would be slow, so a window slides over one draw.
        noise = _NOISE * random.standard_normal((steps + _BATCH, features.shape[1]), np.float32)
        for step in range(1, steps + 1):
            rows = order[(step - 1) * _BATCH : step * _BATCH]
            inputs = features[rows] + noise[step : step + _BATCH]
            gradients = self._gradients(
                inputs, examples.fits[rows], examples.allowed[rows], examples.wins[rows]
            )
            rate = _LEARNING_RATE * (1 - step / (steps + 1))
            for weights in self._weights:
                weights *= 1 - rate * _WEIGHT_DECAY
            rate *= (1 - _BETA_2**step) ** 0.5
            for values, gradient, mean, square in zip(
                parameters, gradients, means, squares, strict=True
            ):
                mean += (1 - _BETA_1) * (gradient - mean)
                square += (1 - _BETA_2) * (gradient * gradient + 1e-16 - square)
                values -= rate * mean / np.sqrt(square)

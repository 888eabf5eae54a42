import numpy as np
import pandas as pd
import pytest

from ck_explorer.analysis.recommend.features import KernelFeatures
from ck_explorer.analysis.recommend.network import Examples, Network

TRAITS = pd.DataFrame({"name": list("abcd"), "tile_m": [32, 64, 32, 64]})
KERNELS = KernelFeatures(TRAITS, np.ones((2, 5)), np.array([0, 0, 1, 1]))


@pytest.fixture(scope="module")
def examples():
    """Synthetic: the kernel with the largest feature wins, of those that are allowed."""
    random = np.random.default_rng(1)
    features = random.standard_normal((600, 4), dtype=np.float32)
    allowed = (random.random((600, 4)) < 0.7) | (np.arange(4) == 0)
    wins = np.eye(4, dtype=np.float32)[np.where(allowed, features, -9).argmax(axis=1)]
    fits = random.random((600, 2, 3), dtype=np.float32)
    return Examples(pd.DataFrame(features), fits, allowed, wins)


@pytest.fixture
def network(examples):
    return Network(examples, KERNELS)


def test_it_learns_a_rule_and_gives_no_chance_to_what_cannot_run(network, examples):
    chances = network.probabilities(examples.features, examples.fits, examples.allowed)
    assert (chances.argmax(axis=1) == examples.wins.argmax(axis=1)).mean() > 0.9
    assert chances[~examples.allowed].max() < 1e-9


def test_the_gradients_equal_finite_differences(network, examples):
    for values in (network._weights, network._biases):
        values[:] = [each.astype(float) for each in values]
    given = examples.features.to_numpy(float), examples.fits.astype(float), examples.allowed
    gradients = network._gradients(*given, examples.wins)

    def loss():
        return -(examples.wins * np.log(network._forward(*given)[-1])).sum(axis=1).mean()

    for values, gradient in zip([*network._weights, *network._biases], gradients, strict=True):
        at = np.unravel_index(np.abs(gradient).argmax(), gradient.shape)
        before = loss()
        values[at] += 1e-7
        assert (loss() - before) / 1e-7 == pytest.approx(gradient[at], rel=0.01)
        values[at] -= 1e-7


def test_the_same_examples_give_the_same_network(network, examples):
    given = examples.features, examples.fits, examples.allowed
    assert (Network(examples, KERNELS).probabilities(*given) == network.probabilities(*given)).all()

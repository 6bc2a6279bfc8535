import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sw.model.stages import Dense, run, tensors
from sw.model.tensor import Tensor
from sw.train.net.export import export, narrow_scores
from sw.train.net.layers import classifier_shape
from sw.train.net.network import Inlet, Network
from sw.train.net.widths import ARRAY_WEIGHT_BITS, signed_digits, uniform

WORDS = ["conv3", "conv4k2x3", "conv3s2", "conv2k1", "conv3k2v", "pool", "pool3s1", "avg", "avg3s2"]


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(WORDS), max_size=3),
    st.lists(st.sampled_from(["3", "6"]), max_size=2),
    st.sampled_from([(1, 40, 2), (20, 23, 3)]),
    st.sampled_from([(0, 15), (0, 255), (-32, 31)]),
    st.integers(0, 99),
)
def test_the_integers_are_the_trained_network(windows, dense, shape, limits, seed):
    rng = np.random.default_rng(seed)
    words = [word.replace("2x3", "2") if shape[0] == 1 else word for word in windows]
    x, codes = Tensor(shape, *limits), rng.integers(limits[0], limits[1] + 1, (30, *shape))
    # A mean that floats hold exactly, so that no sum rounds before it is compared.
    fitted = Inlet.fit(x, codes)
    inlet = Inlet(fitted.low, fitted.span, fitted.mean.round(), fitted.scale)
    network = Network(classifier_shape(",".join(words + dense), shape, 3), inlet)
    params = network.initial(seed, 4)
    for n, weights in enumerate(params.weights):
        used = rng.random(weights.shape) < 0.7
        used &= rng.random(weights.shape[1]) < 0.8  # some channels are constant
        used &= rng.random((len(weights), 1)) < 0.8  # and some unread
        params.weights[n] = (np.round(np.asarray(weights) * 32) / 32 * used).astype(np.float32)
        params.biases[n] = (rng.integers(-8, 16, weights.shape[1]) / 16).astype(np.float32)
        params.bits[n] = rng.uniform(1, 6, len(params.bits[n])).astype(np.float32)
    stages, unit = export(network, params, x)
    wanted = jax.jit(lambda: network(params, codes, True))()
    np.testing.assert_allclose(run(stages, codes) * unit, wanted, atol=unit / 2 + 1e-5)


@given(st.floats(-8, 8, width=32), st.sampled_from([0.5, 0.1, 0.03]))
def test_digits_are_powers_of_two_that_come_near_the_weight(weight, tolerance):
    total, count = (float(x) for x in signed_digits(np.float32(weight), np.float32(tolerance)))
    whole = abs(round(total * 1024))
    assert whole == abs(total) * 1024
    assert ((3 * whole ^ whole) >> 1).bit_count() <= count
    assert abs(weight - total) <= 1.07 * tolerance or count == 4
    assert count == 0 or abs(weight) >= tolerance


def test_weights_for_the_array_fill_most_of_their_bits():
    weights = np.random.default_rng(0).normal(size=(50, 6)).astype(np.float32) * np.arange(1, 7)
    rounded = np.asarray(uniform(weights, np.full((50, 1), 0.25, np.float32), shared=False))
    for column, exact in zip(rounded.T, weights.T, strict=True):
        unit = np.gcd.reduce((column * 1024).astype(int)) / 1024
        assert 2 ** (ARRAY_WEIGHT_BITS - 2) - 1 <= abs(column).max() / unit
        assert abs(column).max() / unit < 2 ** (ARRAY_WEIGHT_BITS - 1)
        assert abs(column - exact).max() <= unit / 2


def test_scores_narrow_as_far_as_the_budget_allows():
    rng = np.random.default_rng(0)
    stages, x = [Dense(rng.integers(-99, 99, (5, 8)), np.zeros(5, int))], Tensor((8,), 0, 255)
    codes = rng.integers(0, 256, (5000, 8))
    scores = run(stages, codes)
    widths = []
    for allowed in (5.0, 0.5):
        cut = narrow_scores(stages, scores, np.eye(5)[scores.argmax(axis=1)], allowed)
        assert 100 * np.mean(run(cut, codes).argmax(axis=1) != scores.argmax(axis=1)) <= allowed
        widths.append(tensors(cut, x)[-1].bits)
    assert widths[0] < widths[1] < tensors(stages, x)[-1].bits

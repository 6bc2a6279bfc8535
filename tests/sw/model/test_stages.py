"""The reference arithmetic, against plain Python integers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

from sw.errors import UserError
from sw.model.cost import cost, gate_cost, macs
from sw.model.decisions import Argmax, Nearest, Vote
from sw.model.gate import MISS, OPEN, Gate
from sw.model.ports import Flow
from sw.model.stages import Dense, Distance, Lookup, Pool, Rescale, Window
from sw.model.tensor import Tensor, bits_for

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def tensor(shape, low, high):
    return Tensor(shape, np.array(low), np.array(high))


@given(st.integers(-(2**40), 2**40), st.integers(0, 2**40))
def test_bits_for_is_the_fewest_that_hold_a_range(low, span):
    def holds(bits):
        least, most = (-(2 ** (bits - 1)), 2 ** (bits - 1)) if low < 0 else (0, 2**bits)
        return least <= low and low + span < most

    bits = bits_for(low, low + span)
    assert holds(bits)
    assert bits == 1 or not holds(bits - 1)


@given(seeds, st.integers(1, 24), st.integers(1, 33))
def test_dense_is_exact_at_any_width_and_reaches_its_range(rng, x_bits, weight_bits):
    x = tensor((6,), -(2**x_bits), 2**x_bits - 1)
    stage = Dense(rng.integers(-(2**weight_bits), 2**weight_bits, (3, 6)), rng.integers(-9, 9, 3))
    up = stage.weights > 0
    rows = np.vstack([np.where(up, x.high, x.low), np.where(up, x.low, x.high)])
    sums, y = stage(rows), stage.output(x)
    assert (sums == rows.astype(object) @ stage.weights.T.astype(object) + stage.bias).all()
    assert (sums.min(axis=0) == y.low).all()
    assert (sums.max(axis=0) == y.high).all()


@given(seeds, st.sampled_from([0.002, 0.05, 1]))
def test_dense_is_exact_on_blocks_along_the_diagonal(rng, filled):
    sizes = rng.integers(1, (12, 2000), (rng.integers(2, 6), 2))
    weights = block_diag(*(rng.integers(-9, 9, s) * (rng.random(s) < filled) for s in sizes))
    rows, bias = rng.integers(-99, 99, (3, weights.shape[1])), rng.integers(9, size=len(weights))
    assert (Dense(weights, bias)(rows) == rows @ weights.T + bias).all()


@given(seeds)
def test_distance_is_the_sum_of_squares_and_stays_in_range(rng):
    x, stage = tensor((4,), -3, 9), Distance(rng.integers(-20, 20, (5, 4)))
    rows = rng.integers(-3, 10, (50, 4))
    sums, y = stage(rows), stage.output(x)
    assert (sums == ((rows[:, None] - stage.centres) ** 2).sum(axis=2)).all()
    assert ((y.low <= sums) & (sums <= y.high)).all()


def test_sums_that_could_overflow_are_refused():
    with pytest.raises(UserError, match="62 bits"):
        Dense(np.full((1, 8), 2**40), np.array([0])).output(tensor((8,), 0, 2**23))


def test_rescale_rounds_down_and_saturates():
    stage = Rescale(np.array(2), np.array(-2), np.array(3))
    assert stage(np.array([-99, -5, -4, -1, 0, 7, 99])).tolist() == [-2, -2, -1, -1, 0, 1, 3]


def test_lookup_steps_or_interpolates_and_saturates():
    table, x = np.array([10, 3, 7]), np.array([-9, -4, -3, -1, 0, 2, 4, 99])
    assert Lookup(table, -4, 2)(x).tolist() == [10, 10, 10, 10, 3, 3, 7, 7]
    assert Lookup(table, -4, 2, True)(x).tolist() == [10, 10, 8, 4, 3, 5, 7, 7]


@given(seeds)
def test_windows_and_pools_match_slices(rng):
    size, stride = rng.integers(1, 4, 2).tolist(), rng.integers(1, 4, 2).tolist()
    top, bottom, left, right = padding = rng.integers(0, 3, 4).tolist()
    image, x = rng.integers(0, 9, (1, 4, 5, 2)), tensor((4, 5, 2), 0, 8)
    padded = np.pad(image[0], ((top, bottom), (left, right), (0, 0)), constant_values=-1)
    window = Window(size, stride, padding, -1)
    windows = window(image)[0]
    pools = [Pool(size, stride, padding, -1, kind)(image)[0] for kind in ("max", "sum")]
    assert windows.shape == window.output(x).shape
    for r, c in np.ndindex(windows.shape[:2]):
        patch = padded[r * stride[0] :][: size[0], c * stride[1] :][:, : size[1]]
        assert windows[r, c].tolist() == patch.ravel().tolist()
        assert pools[0][r, c].tolist() == patch.max(axis=(0, 1)).tolist()
        assert pools[1][r, c].tolist() == patch.sum(axis=(0, 1)).tolist()


def test_ties_go_to_the_first():
    assert Argmax()(np.array([[1, 5, 5]])).item() == 1
    assert Argmax()(np.array([[0], [1]])).ravel().tolist() == [0, 1]
    # 0 beats 1, 2 beats 0, 1 beats 2; then a margin of 0, which the later class wins.
    assert Vote(3)(np.array([[1, -1, 0, 1, 0, 0], [0, 0, 0, 0, 0, 0]])).ravel().tolist() == [0, 2]
    assert Nearest(np.array([2, 1, 0]), 2, 3)(np.array([[4, 4, 4]])).item() == 1


def test_a_gate_takes_the_first_box_or_else_the_only_one():
    boxes = {"low": np.array([[0], [5]]), "high": np.array([[6], [9]]), "owners": np.array([1, 0])}
    x = np.array([[-1], [0], [5], [7], [9], [10]])
    assert Gate(**boxes, k=0.5)(x).tolist() == [MISS, 1, 1, 0, 0, MISS]
    assert Gate(**boxes, k=0.5, exclusive=True)(x).tolist() == [MISS, 1, MISS, 0, 0, MISS]


def test_costs_count_only_weights_and_sides_that_are_there():
    x, stage = tensor((3,), 0, 15), Dense(np.array([[3, 0, -4]]), np.array([0]))
    assert macs([stage], x) == 2
    assert cost([stage], x) == 2 * 4 * 3
    gate = Gate(
        low=np.array([[1, -OPEN, 2]]), high=np.full((1, 3), OPEN), owners=np.array([0]), k=1
    )
    assert gate_cost(gate, x) == 2 * 4


@given(seeds, st.sampled_from([1, 2, 3, 6]), st.integers(-5, 0))
def test_beats_unpack_to_the_samples_that_were_packed(rng, lanes, low):
    flow, samples = Flow(tensor((2, 4, 3), low, 40), lanes), rng.integers(low, 41, (3, 2, 4, 3))
    words = flow.pack(samples)
    assert len(words) == 3 * flow.beats
    assert words[0] % 2**flow.tensor.bits == samples.flat[0] % 2**flow.tensor.bits
    assert (flow.unpack(words) == samples).all()

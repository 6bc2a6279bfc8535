"""Each block alone under cocotb, as the only step of a core."""

import numpy as np
import pytest

from hw.blocks.array import Array
from hw.blocks.decisions import Largest, Neighbours, Sign, Voter
from hw.blocks.gearbox import gearboxes
from hw.blocks.layout import Layout, Matrix
from hw.blocks.pointwise import Rescaler, Table
from hw.blocks.unrolled import Unrolled, Wiring
from hw.candidates import candidates
from hw.chain import runs
from hw.plan import Plan
from sw.model.decisions import Argmax, Nearest, Vote
from sw.model.ports import Flow
from sw.model.stages import Dense, Distance, Lookup, Pool, Rescale, Window
from sw.model.tensor import Tensor
from tests.hw.models import ROOM, check, dense, model_of, samples, table


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def check_blocks(stage, blocks, codes, **options):
    plan = Plan(model_of(blocks[0].takes.tensor, [stage]), runs(blocks, last_depth=32))
    return check(plan, codes, **options)


def with_extremes(rng, stage, x, count=12):
    """Samples, and those that drive each sum to its highest and its lowest."""
    up = (stage.dense if isinstance(stage, Distance) else stage).weights > 0
    ends = [np.where(up, x.high, x.low), np.where(up, x.low, x.high)]
    return np.concatenate([samples(rng, x, count), *ends])


ARRAYS = {
    "one multiplier": (table(3), 2, 4, 1, 1, 1),
    "constant weights": (table(4), 3, 4, 4, 3, 1),
    "two cascades": (table(11), 5, 4, 11, 1, 1),
    "folded both ways": (table(11, -100, 77), 7, 6, 3, 2, 1),
    "two products a DSP": (table(10), 7, 6, 10, 1, 2),
    "three products a DSP": (table(7, -4, 3), 8, 3, 4, 2, 3),
    "wide samples": (table(5, -(2**24), 2**24 - 1), 3, 12, 2, 1, 1),
    "wide weights": (table(5, 0, 2**16), 3, 33, 3, 1, 1),
    "both wide": (table(4, 0, 2**24 - 1), 3, 30, 2, 2, 1),
    "ring in block RAM": (table(4), 40, 8, 2, 1, 1),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_dense_array(rng, name):
    x, outputs, bits, *shape = ARRAYS[name]
    stage = dense(rng, outputs, x.channels, bits)
    block_ram = list(ARRAYS).index(name) % 2 == 0
    array = Array("dense", Layout(Matrix(stage, x), *shape), block_ram=block_ram)
    check_blocks(stage, [array], with_extremes(rng, stage, x))


@pytest.mark.parametrize(
    ("low", "shape"),
    [
        (0, (7, 1, 2)),
        (0, (3, 2, 2)),
        (-16, (4, 1, 1)),
        (-16, (2, 2, 1, True)),
        (0, (7, 1, 1, True)),
    ],
)
def test_distance_array(rng, low, shape):
    x, stage = table(7, low, low + 31), Distance(rng.integers(-9, 30, (5, 7)))
    array = Array("distance", Layout(Matrix(stage, x), *shape), block_ram=bool(low))
    codes = np.concatenate([with_extremes(rng, stage, x), stage.centres.clip(x.low, x.high)])
    check_blocks(stage, [array], codes)


@pytest.mark.parametrize(
    ("limits", "reach"),
    [((0, 2**24 - 1), 2**24), ((-(2**20), 2**20), 2**21), ((-(2**18), 5), 9), ((-9, 9), 2**26)],
)
def test_distance_array_on_numbers_wider_than_a_port(rng, limits, reach):
    x, stage = table(3, *limits), Distance(rng.integers(-reach // 2, reach, (3, 3)))
    array = Array("distance", Layout(Matrix(stage, x), 2, 2), block_ram=reach == 2**24)
    assert array.resources.dsp == 8
    check_blocks(stage, [array], with_extremes(rng, stage, x))


def test_array_skips_the_zeros_of_a_block_diagonal_matrix(rng):
    weights = np.zeros((6, 15), int)
    for group, span in enumerate([slice(0, 5), slice(5, 6), slice(6, 15)]):
        weights[2 * group : 2 * group + 2, span] = rng.integers(1, 99, (2, 15))[:, span]
    x, stage = table(15), Dense(weights, rng.integers(-9, 9, 6))
    array = Array("dense", Layout(Matrix(stage, x), 2, 2), block_ram=False)
    assert array.cycles == 9  # 8 beats, one of which serves two groups
    check_blocks(stage, [array], samples(rng, x, 12))
    run = check_blocks(stage, [array], samples(rng, x, 12), idle=0, stall=0)
    assert run.cycles_per_sample == 9


@pytest.mark.parametrize("inputs", [1, 3, 5, 24])
def test_unrolled_dense(rng, inputs):
    x = Tensor((inputs,), rng.integers(-5, 1, inputs), rng.integers(0, 20, inputs))
    stage = dense(rng, 9, inputs, 5)
    stage.weights[4] = 0
    block = Unrolled("dense", Wiring(stage, x), 1)
    check_blocks(stage, [block], with_extremes(rng, stage, x))


def test_unrolled_distance(rng):
    x, stage = table(5, -8, 20), Distance(rng.integers(-9, 30, (3, 5)))
    block = Unrolled("distance", Wiring(stage, x), 1)
    check_blocks(stage, [block], with_extremes(rng, stage, x))


@pytest.mark.parametrize("lanes", [7, 3, 1])
def test_rescale(rng, lanes):
    x = table(7, -200, 300)
    stage = Rescale(rng.integers(0, 5, 7), rng.integers(-20, 3, 7), rng.integers(3, 70, 7))
    every = np.repeat(np.arange(-200, 301, 1 if lanes == 7 else 7)[:, None], 7, axis=1)
    check_blocks(stage, [Rescaler(stage, Flow(x, lanes))], every)


@pytest.mark.parametrize(("size", "interpolate"), [(20, False), (20, True), (300, True)])
def test_lookup(rng, size, interpolate):
    stage = Lookup(rng.integers(-3000, 3000, size), -37, 3, interpolate)
    x = table(4, -60, 8 * size)
    every = np.resize(np.arange(-60, 8 * size + 1), (2 * size + 16, 4))
    check_blocks(stage, [Table(stage, Flow(x, 4))], every)


@pytest.mark.parametrize(("given", "wanted"), [(7, 2), (2, 7), (2, 3), (4, 2), (14, 1), (1, 14)])
def test_gearbox(rng, given, wanted):
    x = Tensor((2, 2, 7), np.array(-3), np.arange(7) * 9)
    blocks = gearboxes(Flow(x, given), Flow(x, wanted))
    check_blocks(Rescale(np.array(0), x.low, x.high), blocks, samples(rng, x, 9))


SLIDING = {
    "plain": (Window((3, 3)), 1),
    "uneven padding, two pixels a beat": (Window((3, 2), (1, 1), (2, 0, 1, 0), -2), 2),
    "a stride past the window": (Window((1, 2), (2, 4), (0, 1, 3, 0)), 2),
    "padding past the window": (Window((1, 1), (1, 1), (2, 1, 1, 1), 5), 1),
    "max, stride not size": (Pool((1, 3), (1, 2), (0, 0, 1, 1), -3), 4),
    "sum": (Pool((3, 2), (2, 2), kind="sum"), 2),
}


@pytest.mark.parametrize("name", SLIDING)
def test_windows_and_pools(rng, name):
    stage, pixels = SLIDING[name]
    x = Tensor((5, 24, 2), np.array([-3, 0]), np.array([200, 77]))
    (blocks,) = [b for b in candidates(stage, x, [], ROOM) if b[0].takes.pixels == pixels]
    check_blocks(stage, blocks, samples(rng, x, 3))


@pytest.mark.parametrize(("low", "lanes"), [(-2, 7), (0, 3), (-2, 1)])
def test_argmax_takes_the_first_of_equals(rng, low, lanes):
    x = table(7, low, 2)
    check_blocks(Argmax(), [Largest(Argmax(), Flow(x, lanes))], samples(rng, x, 90))


def test_a_single_score_must_be_above_zero():
    block = Sign(Argmax(), Flow(table(1, -100, 100), 1))
    check_blocks(Argmax(), [block], np.arange(-100, 101)[:, None])


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_vote_with_ties(rng, classes):
    x, stage = table(classes * (classes - 1), -2, 2), Vote(classes)
    check_blocks(stage, [Voter(stage, Flow(x, x.size))], samples(rng, x, 90))


@pytest.mark.parametrize(("k", "lanes", "idle"), [(1, 1, 0.3), (4, 1, 0), (3, 3, 0), (2, 2, 0.3)])
def test_nearest_with_ties(rng, k, lanes, idle):
    x, stage = table(25, 0, 7), Nearest(rng.integers(0, 4, 25), k, 4)
    check_blocks(stage, [Neighbours(stage, Flow(x, lanes))], samples(rng, x, 40), idle=idle)

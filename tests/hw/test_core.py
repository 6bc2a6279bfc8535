"""Planned cores, whole, under cocotb."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hw.core import verilog
from hw.plan import choices, plan
from sim.core import check_core
from sw.model.decisions import Argmax, Nearest, Vote
from sw.model.gate import OPEN, Gate
from sw.model.stages import Dense, Distance, Flatten, Lookup, Pool, Window, tensors
from sw.model.tensor import Tensor
from tests.hw.models import ROOM, check, dense, linear, model_of, random_gate, relu, samples, table

SMALL = replace(ROOM, lut=4000, dsp=12)


def kernel_model(rng, x, decision, scores):
    kernel = Lookup(np.round(255 * np.exp(-np.arange(32) / 8)).astype(int), 0, 6)
    centres = Distance(rng.integers(x.low, x.high, (9, x.channels)))
    return [centres, kernel, dense(rng, scores, 9, 7), decision]


def network(rng):
    """A random convolutional or dense net: its input, and its stages."""
    height = rng.choice([1, 4, 7])
    x = Tensor((height, rng.choice([6, 8, 9]), rng.integers(1, 4)), np.array(0), np.array(15))
    stages = []

    def shape():
        return tensors(stages, x)[-1].shape

    def sliding():
        size = tuple(rng.integers(1, min(side, 3) + 1) for side in shape()[:2])
        padding = tuple(rng.integers(0, side) for side in size for _ in range(2))
        return size, tuple(rng.integers(1, 3, 2)), padding

    for _ in range(rng.integers(0, 3)):
        stages.append(Window(*sliding()))
        stages.append(dense(rng, rng.integers(1, 5), shape()[-1], 3))
        stages.append(relu(rng, stages, x))
        if rng.random() < 0.6:
            stages.append(Pool(*sliding(), kind=str(rng.choice(["max", "sum"]))))
    stages.append(Flatten())
    if rng.random() < 0.5:
        stages.append(dense(rng, rng.integers(2, 8), shape()[-1]))
        stages.append(relu(rng, stages, x))
    return x, [*stages, dense(rng, 3, shape()[-1]), Argmax()]


@pytest.mark.slow
@settings(max_examples=14)
@given(st.integers(0, 10_000))
def test_networks_of_random_shapes_are_bit_exact(seed):
    rng = np.random.default_rng(seed)
    x, stages = network(rng)
    plans = choices(model_of(x, stages), SMALL)
    check(plans[rng.integers(len(plans))], samples(rng, x, 5), seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("optimize", ["throughput", "area"])
@pytest.mark.parametrize(("decision", "scores"), [(Argmax(), 1), (Vote(3), 6)])
def test_kernel_models(optimize, decision, scores):
    rng, x = np.random.default_rng(0), table(5)
    model = model_of(x, kernel_model(rng, x, decision, scores))
    check(plan(model, SMALL, optimize=optimize), samples(rng, x, 12))


def test_neighbours():
    rng, x = np.random.default_rng(0), table(3, 0, 7)
    stages = [Distance(rng.integers(0, 8, (70, 3))), Nearest(rng.integers(0, 3, 70), 3, 3)]
    check(plan(model_of(x, stages), replace(SMALL, lut=2200)), samples(rng, x, 15))


@pytest.mark.parametrize("kind", ["boxes", "exclusive", "margins", "image"])
def test_gated_results_keep_their_order_under_back_pressure(kind):
    rng = np.random.default_rng(2)
    x = Tensor((3, 2, 2), np.array(0), np.array(200)) if kind == "image" else table(6, -9, 200)
    behind = [dense(rng, 3, 6)] if kind == "margins" else []
    gate = random_gate(rng, x, 3, 3, behind, exclusive=kind == "exclusive")
    model = model_of(x, [Flatten(), *linear(rng, x.flat(), 3)], gate)
    codes = samples(rng, x, 60 if kind == "image" else 700)
    run = check(plan(model, SMALL, optimize="area"), codes, rng.random(len(codes)) < 0.1, stall=0.7)
    assert 0.1 < run.by_gate.mean() < 0.9


def test_faces_are_inside_and_one_step_beyond_is_not():
    rng, x = np.random.default_rng(0), table(2, 0, 255)
    gate = Gate(
        low=np.array([[37, -OPEN]]), high=np.array([[200, 99]]), owners=np.array([1]), k=0.5
    )
    codes = np.array([[a, b] for a in (36, 37, 38, 199, 200, 201) for b in (98, 99, 100)])
    run = check(plan(model_of(x, linear(rng, x, 2), gate), SMALL), codes)
    assert run.by_gate.tolist() == [37 <= a <= 200 and b <= 99 for a, b in codes]


@pytest.mark.slow
@pytest.mark.parametrize("k", [0.3, 0.85, 0.99])
def test_a_gate_saves_its_share_of_the_cycles(k):
    rng, x = np.random.default_rng(0), table(4, 0, 99)
    low, high = np.full((1, 4), -OPEN), np.array([[round(100 * k) - 1, OPEN, OPEN, OPEN]])
    gate = Gate(low=low, high=high, owners=np.array([0]), k=k)
    model = model_of(x, [dense(rng, 6, 4, 12), Argmax()], gate)
    planned = plan(model, replace(SMALL, dsp=2), optimize="area")
    run = check(planned, rng.integers(0, 100, (1500, 4)), idle=0, stall=0)
    expected = max(1, (1 - run.by_gate.mean()) * planned.main_cycles)
    assert planned.main_cycles >= 12
    assert run.cycles_per_sample == pytest.approx(expected, rel=0.05)


@pytest.mark.slow
def test_a_filter_takes_a_value_a_cycle_or_better():
    rng, x = np.random.default_rng(0), Tensor((1, 40, 1), np.array(-128), np.array(127))
    model = model_of(x, [Window((1, 5), padding=(0, 0, 2, 2)), dense(rng, 1, 5, 8)])
    planned = plan(model, ROOM)
    check(planned, samples(rng, x, 4))
    assert check(planned, samples(rng, x, 4), idle=0, stall=0).cycles_per_sample <= 40


def test_the_bench_sees_one_wrong_weight():
    rng, x = np.random.default_rng(0), table(4)
    layer = dense(rng, 3, 4)
    wrong = Dense(layer.weights + np.eye(3, 4, 3, dtype=int), layer.bias)
    built = plan(model_of(x, [wrong, Argmax()]), ROOM)
    model = model_of(x, [layer, Argmax()])
    _, faults = check_core(verilog(built), model, built.ports, samples(rng, x, 9))
    assert any("score" in fault for fault in faults)

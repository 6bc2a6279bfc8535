from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sw.model.decisions import Argmax, Nearest
from sw.model.gate import OPEN, Gate
from sw.model.stages import Distance, Flatten, Window, run
from sw.model.tensor import Tensor
from sw.model.vectors import check_vectors
from tests.hw.models import dense, linear, model_of, random_gate, relu, table

seeds = st.integers(0, 1000)


def gated(seed, staged=False):
    rng, x = np.random.default_rng(seed), table(6, -8, 23)
    stages = [dense(rng, 8, 6)] if staged else []
    stages += [relu(rng, stages, x), dense(rng, 3, 8, bits=2)] if staged else []
    return model_of(x, linear(rng, x, 3), random_gate(rng, x, 3, boxes=4, stages=stages))


def assert_faces_are_met(model):
    gate = model.gate
    codes, outside = check_vectors(model)
    values, reach = run(gate.stages, codes[~outside]), gate.features(model.input)
    for low, high in zip(gate.low, gate.high, strict=True):
        holds = (values >= low) & (values <= high)
        if (low > high).any():
            continue
        assert holds.all(axis=1).any()
        for bounds, outwards in ((low, -1), (high, 1)):
            for f in np.flatnonzero(np.abs(bounds) < OPEN):
                beside = values[np.delete(holds, f, axis=1).all(axis=1), f]
                steps = (bounds[f] + outwards * np.arange(-1, 2)).clip(reach.low[f], reach.high[f])
                assert set(steps) <= set(beside) or steps[1] == steps[2]


@given(seeds)
def test_every_box_is_hit_on_each_face_and_a_step_either_side(seed):
    assert_faces_are_met(gated(seed))


def test_so_are_boxes_behind_stages():
    for seed in range(3):
        assert_faces_are_met(gated(seed, staged=True))


def test_a_box_that_others_nearly_hide_still_answers():
    x = table(2, 0, 255)
    low, high = np.array([[0, 0], [100, 100]]), np.array([[199, 255], [200, 200]])
    gate = Gate(low=low, high=high, owners=np.array([0, 1]), k=0.5)
    model = model_of(x, linear(np.random.default_rng(0), x, 2), gate)
    answers = model.answer(*check_vectors(model))
    assert set(answers.values[answers.by_gate]) == {0, 1}


@given(seeds)
def test_each_first_sum_reaches_both_extremes_behind_the_gate(seed):
    model = gated(seed)
    codes, outside = check_vectors(model)
    sums = model.scores(codes[~model.answer(codes, outside).by_gate])
    assert (sums.min(axis=0) == model.tensors[1].low).all()
    assert (sums.max(axis=0) == model.tensors[1].high).all()


@given(seeds)
def test_so_does_each_distance(seed):
    centres = np.random.default_rng(seed).integers(-10, 45, (7, 5))
    model = model_of(table(5), [Distance(centres), Nearest(np.arange(7) % 2, 1, 2)])
    distances = model.scores(check_vectors(model).codes)
    assert (distances.min(axis=0) == model.tensors[1].low).all()
    assert (distances.max(axis=0) == model.tensors[1].high).all()


def test_so_does_each_convolution():
    rng, x = np.random.default_rng(0), Tensor((5, 6, 2), np.array(0), np.array([9, 15]))
    stages = [Window((3, 3), padding=(1, 1, 1, 1)), dense(rng, 4, 18), Flatten()]
    model = model_of(x, [*stages, dense(rng, 2, 120), Argmax()])
    sums = run(stages[:2], check_vectors(model).codes).reshape(-1, 4)
    assert (sums.min(axis=0) == model.tensors[2].low).all()
    assert (sums.max(axis=0) == model.tensors[2].high).all()


@settings(max_examples=8)
@given(seeds, st.booleans(), st.booleans())
def test_vectors_are_in_range_and_repeat(seed, staged, small):
    model = gated(seed, staged)
    codes, outside = check_vectors(model, small=small)
    again = check_vectors(replace(model), small=small)
    assert (codes == again.codes).all() and (outside == again.outside).all()
    assert codes.min() >= -8 and codes.max() <= 23
    assert len(codes) <= 24 or not small

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import make_moons

from sw.model.gate import MISS
from sw.train.boxes import BoxList
from sw.train.gates import add_gate, bounding_boxes
from sw.train.options import Options
from sw.train.pipeline import train


@given(arrays(np.int64, (12, 3), elements=st.integers(-9, 9)), st.integers(2, 4))
def test_the_papers_gate_never_gives_a_training_row_another_class(codes, count):
    classes = np.arange(len(codes)) % count
    gate = bounding_boxes(codes, classes)
    answers = gate(codes)
    assert gate.comparators == 2 * codes.shape[1] * count
    assert gate.inside(codes)[classes, np.arange(len(codes))].all()
    assert ((answers == classes) | (answers == MISS)).all()


@given(st.integers(0, 1000), st.sampled_from([8, 64]))
def test_the_gate_answers_as_the_binned_boxes_that_were_fitted(seed, bins):
    rng = np.random.default_rng(seed)
    values = rng.integers(-40, 40, (1500, 3))
    boxes = BoxList(values, (values[:, 0] > values[:, 1]).astype(int), bins)
    boxes.grow(20, (1.0,), 20)
    gate, others = boxes.gate(()), rng.integers(-60, 60, (500, 3))
    assert np.array_equal(gate(others), np.append(gate.owners, MISS)[boxes.first(others)])


def test_a_planted_box_is_found_on_its_own_features():
    values = np.random.default_rng(0).integers(32, size=(20_000, 5))
    inside = (values[:, 1] >= 4) & (values[:, 1] <= 28) & (values[:, 3] >= 6)
    boxes = BoxList(values, inside.astype(int), 64)
    boxes.grow(20, (1.0,), 100)
    first = boxes.gate((), 1)
    assert (first.owners[0], first.comparators) == (1, 3)
    assert (first.low[0, 1], first.high[0, 1], first.low[0, 3]) == (4, 28, 6)


@pytest.fixture(scope="module")
def moons():
    X, y = make_moons(5000, noise=0.25, random_state=0)
    model = train(X[:1000], y[:1000], Options(compress=False, gate="none"), (X[:9], y[:9]))
    codes = model.encoder.encode(X).codes
    return model, codes[:1000], y[:1000], codes[1000:]


@pytest.mark.parametrize(
    "kind", ["boxes", *(pytest.param(k, marks=pytest.mark.slow) for k in ("margins", "auto"))]
)
def test_a_distilled_gate_answers_most_unseen_rows_as_the_classifier_does(moons, kind):
    model, codes, classes, unseen = moons
    gated = add_gate(model, codes, classes, Options(gate=kind))
    answers = gated.answer(unseen)
    assert answers.by_gate.mean() > 0.8
    assert gated.gate.k == pytest.approx(answers.by_gate.mean(), abs=0.06)
    assert np.mean(answers.values != model.answer(unseen).values) < 0.006


def test_auto_leaves_out_a_gate_that_cannot_pay_and_a_named_one_stays():
    X, y = make_moons(300, noise=0.1, random_state=0)
    options = Options(model="linear")
    assert train(X, y, options).gate is None
    assert train(X, y, replace(options, gate="aabb")).gate.exclusive

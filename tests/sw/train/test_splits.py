import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sw.train.budget import Judge, proven_loss
from sw.train.splits import folds, hold_out, subsample
from sw.train.synthetic import Points

sizes = st.lists(st.integers(1, 40), min_size=2, max_size=5).filter(lambda each: max(each) > 1)


def shuffled(counts):
    rng = np.random.default_rng(0)
    return rng.permutation(np.repeat(np.arange(len(counts)), counts)), rng


@given(sizes, st.integers(2, 5))
def test_folds_hold_out_each_row_once_and_always_fit_on_every_class(counts, count):
    classes, rng = shuffled(counts)
    splits = folds(classes, count, rng)
    held = np.sort(np.concatenate([held for _, held in splits]))
    assert np.array_equal(held, np.flatnonzero(np.array(counts)[classes] > 1))
    for fitted, held in [*splits, hold_out(classes, 0.25, rng)]:
        assert sorted([*fitted, *held]) == list(range(len(classes)))
        assert len(set(classes[fitted])) == len(counts)


def test_a_subsample_keeps_a_rare_class_whole():
    classes, rng = shuffled([9000, 980, 20])
    assert np.bincount(classes[subsample(classes, 1000, rng)]).tolist() == [900, 98, 20]


def test_losing_a_rare_class_costs_half_the_balanced_accuracy():
    truth = np.repeat([0, 1], [9900, 100])
    points = Points(truth[:, None], truth, np.full(len(truth), 1 / len(truth)))
    both, common, nothing = np.array([True, True]), np.array([True, False]), np.zeros_like(truth)
    assert round(Judge(points, truth, both).loss(nothing)) == 50
    assert round(Judge(points, truth, common).loss(nothing)) == 1
    assert 40 < proven_loss(truth, truth, nothing, both) < 50
    assert proven_loss(truth, truth, truth, both) == 0

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sw.errors import UserError
from sw.train.net.layers import classifier_shape, default_cnn, filter_shape


def test_an_image_network():
    first, second, hidden, scores = classifier_shape(
        "conv8,pool, CONV16k5x3s2v,avg3s1,64", (28, 30, 3), 10
    ).layers
    assert (first.window.size, first.window.padding, first.inputs) == ((3, 3), (1, 1, 1, 1), 27)
    assert (second.given, second.window.size, second.window.stride) == ((14, 15, 8), (5, 3), (2, 2))
    assert [(p.kind, p.size, p.stride) for p in second.pools] == [("sum", (3, 3), (1, 1))]
    assert (hidden.given, scores.inputs, scores.outputs) == ((3, 5, 16), 64, 10)
    assert [layer.copies for layer in (first, second, hidden, scores)] == [2, 1, 0, 0]


def test_a_signal_s_windows_have_one_row_and_two_classes_have_one_score():
    shape = classifier_shape("avg,conv4k6,globalpool", (1, 40, 2), 2)
    assert shape.pools[0].size == (1, 2)
    assert (shape.layers[0].window.size, shape.layers[0].window.padding) == ((1, 6), (0, 0, 2, 3))
    assert (shape.layers[1].inputs, shape.layers[1].outputs) == (4, 1)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 4))
def test_the_default_suits_any_image_and_leaves_a_small_dense_layer(height, width, channels):
    shape = (height, width, channels)
    dense = classifier_shape(default_cnn(shape), shape, 10).layers[-2]
    assert dense.inputs * dense.outputs < 75_000


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("64,relu", (8,), "'relu', which is not a layer"),
        ("0", (8,), "not a layer"),
        ("conv8", (8,), "needs an image or a signal"),
        ("16,pool", (8, 8, 1), "needs an image or a signal"),
        ("pool9", (4, 4, 1), "does not fit 4 by 4"),
        ("9999999", (8,), "the limit is"),
        ("4," * 40, (8,), "layers at most"),
    ],
)
def test_a_bad_shape_is_refused(text, given, message):
    with pytest.raises(UserError, match=message):
        classifier_shape(text, given, 3)


def test_a_filter_must_give_its_targets_length():
    assert filter_shape("conv4s2", (1, 20, 1), (1, 10, 3)).layers[-1].outputs == 3
    with pytest.raises(UserError, match="20 steps into 10, and a target has 20"):
        filter_shape("conv4s2", (1, 20, 1), (1, 20, 1))
    with pytest.raises(UserError, match="dense layer"):
        filter_shape("conv4,8", (1, 20, 1), (1, 20, 1))

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sw.data import numbers, take
from sw.data.dataset import for_features
from sw.data.encoder import Encoder
from sw.errors import UserError

SCALINGS = ["auto", "standard", "range", "rank"]


def mixed(rows=400):
    rng = np.random.default_rng(0)
    normal, tail = rng.normal(size=(rows, 2)) * [1, 1000] + [0, 1e9], rng.lognormal(0, 3, rows)
    return np.column_stack([normal, tail, np.full(rows, 0.1)])


@given(
    X=arrays(float, (12, 3), elements=st.floats(-1e6, 1e6)),
    probe=st.lists(st.floats(allow_nan=False), min_size=2, max_size=20),
    bits=st.integers(2, 16),
    scaling=st.sampled_from(SCALINGS),
)
def test_codes_fit_their_bits_and_never_wrap(X, probe, bits, scaling):
    encoder = Encoder.fit(X, bits=bits, scaling=scaling)
    codes = encoder.encode(np.tile(np.sort(probe)[:, None], 3)).codes.astype(int)
    assert 0 <= codes.min() <= codes.max() <= encoder.high.max() < 2**bits
    assert (np.diff(codes, axis=0) >= 0).all()


@given(
    X=arrays(st.sampled_from(["f4", "f8", "i2", "u1", "?"]), (9, 3)),
    scale=st.sampled_from([1, 0.37, [2, -1, 1000]]),
    offset=st.sampled_from([0, 3.25]),
    high=st.sampled_from([1, 127, 128, [5, 300, 2**23]]),
)
def test_affine_is_its_formula(X, scale, offset, high):
    X = np.nan_to_num(X).clip(-30000, 30000) if X.dtype.kind == "f" else X
    encoder = Encoder.affine(X, scale=scale, offset=offset, low=-128, high=high)
    exact = np.rint(X.astype(float) * scale + offset)
    codes, outside = encoder.encode(X)
    assert np.array_equal(codes, exact.clip(-128, high))
    assert np.array_equal(outside, (codes != exact).any(axis=1))


@pytest.mark.parametrize("scaling", SCALINGS)
def test_there_is_headroom_and_beyond_it_rows_are_marked(scaling):
    X = mixed()[:, :2]
    encoder = Encoder.fit(X, scaling=scaling)
    near, far = X.max(axis=0) + np.ptp(X, axis=0) / 10, X.max(axis=0) + np.ptp(X, axis=0) * 5
    codes, outside = encoder.encode([X.max(axis=0), near, far, [-np.inf, X[0, 1]]])
    assert outside.tolist() == [False, False, True, True]
    assert (codes[0] < codes[1]).all()
    assert (codes[2].tolist(), codes[3, 0]) == ([255, 255], 0)


def test_auto_gives_equal_deviations_and_ranks_a_heavy_tail():
    encoder = Encoder.fit(mixed())
    codes = encoder.encode(mixed()).codes
    assert encoder.ranked == (2,)
    assert codes[:, :3].std(axis=0) == pytest.approx([codes[:, 0].std()] * 3, rel=0.02)
    assert np.ptp(codes[:, 3]) == 0


def test_pixels_pass_unchanged_in_the_fewest_bits():
    X = np.random.default_rng(0).integers(0, 17, (50, 16))
    encoder = Encoder.fit(X / 1.0)
    assert encoder.high.max() == 31
    assert np.array_equal(encoder.encode(X).codes, X)


def test_a_flag_is_not_lost_beside_larger_integers():
    X = np.random.default_rng(0).integers(0, [100, 100, 100, 2], (200, 4))
    spread = Encoder.fit(X).encode(X).codes.std(axis=0)
    assert spread[3] == pytest.approx(spread[0], rel=0.05)


def test_chunks_do_not_shift_rows(capsys):
    X = mixed(20_000)
    encoder = Encoder.fit(X)
    X[12_345, 0], X[17_000, 2], X[17_001, 3] = 1e9, np.nan, np.inf
    codes, outside = encoder.encode(np.asfortranarray(X))
    assert np.flatnonzero(outside).tolist() == [12_345, 17_001]
    assert (
        "filled 1 missing cell from the training data: 1 in column '3'" in capsys.readouterr().err
    )
    X[17_000, 2] = np.median(mixed(20_000)[:, 2])
    assert np.array_equal(codes[17_000:17_002], encoder.encode(X[17_000:17_002]).codes)


def test_categories_are_one_hot_and_new_ones_are_marked():
    frame = pd.DataFrame({"size": [1.5, 2.5, 9.0, None], "hue": ["red", "NA", "red", None]})
    encoder = Encoder.fit(frame)
    assert encoder.names == ("size", "hue=NA", "hue=red")
    codes, outside = encoder.encode([[2.5, hue] for hue in ("NA", " RED", None, "n/a", "blue")])
    assert (codes[:, 1:] > 0).tolist() == [[1, 0], [0, 1], [0, 1], [0, 1], [0, 0]]
    assert outside.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("raw", "layout", "shape"),
    [
        ((4, 6), "table", (24,)),
        ((4, 6), "image", (4, 6, 1)),
        ((4, 6, 3), "image", (4, 6, 3)),
        ((16,), "image", (4, 4, 1)),
        ((10,), "signal", (1, 10, 1)),
        ((10, 2), "signal", (1, 10, 2)),
    ],
)
def test_layouts(raw, layout, shape):
    X = np.random.default_rng(0).integers(0, 256, (40, *raw))
    encoder = Encoder.fit(X, layout=layout)
    assert np.array_equal(encoder.encode(X).codes, X.reshape(40, *shape))
    assert encoder.encode([]).codes.shape == (0, *shape)


def test_channels_first_become_last_and_no_other_order_passes():
    X = np.arange(48).reshape(2, 2, 3, 4)
    encoder = Encoder.affine(X, scale=[1, 2], offset=0, low=0, high=99, channels_first=True)
    assert np.array_equal(encoder.encode(X).codes, np.moveaxis(X, 1, 3) * [1, 2])
    with pytest.raises(UserError, match=r"takes \(rows, 2, 3, 4\)"):
        encoder.encode(np.moveaxis(X, 1, 3))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1.0, 2, 3, 4], "shape"),
        ([[1.0, 2, 3]], "shape"),
        ([[1.0, 2, 3, 4], [1.0]], "one size"),
        ([[1.0, "x", 3, 4]], "row 1, column '2': 'x' is not a number"),
        (np.ones((1, 4), complex), "complex"),
        (None, "object"),
    ],
)
def test_unsuitable_samples_are_refused(X, message):
    with pytest.raises(UserError, match=message):
        Encoder.fit(mixed()).encode(X)


def test_too_many_features_are_refused():
    with pytest.raises(UserError, match="20,001 features, and the limit is 20,000"):
        Encoder.fit(np.zeros((2, 20_001)))


def test_the_description_is_enough_to_encode():
    X, encoder = mixed(), Encoder.fit(mixed())
    for n, channel in enumerate(json.loads(json.dumps(encoder.describe()))["channels"]):
        x = np.interp(X[:, n], *np.transpose(channel["curve"])) if "curve" in channel else X[:, n]
        codes = np.rint(x * channel["scale"] + channel["offset"]).clip(0, channel["high"])
        assert np.array_equal(codes, encoder.encode(X).codes[:, n])


def test_take_and_numbers():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [True, False, True]}, index=[7, 0, 1])
    assert numbers(take(frame, [2, 0])).tolist() == [[3, 1], [1, 1]]


@pytest.mark.parametrize("features", [2, ["A", "B"]])
def test_one_column_too_many_for_a_converted_model_is_its_label(features):
    X, y, name = for_features(pd.DataFrame({"a": [1], "b": [2], "kind": [3]}), None, features)
    assert (numbers(X).tolist(), y.tolist(), name) == ([[1, 2]], [3], "kind")


def test_numbers_do_not_load_polars():
    script = (
        "import sys, sw.model.file; from sw.data.encoder import Encoder;"
        "Encoder.fit([[0.5], [1.5]]).encode([[1]]); sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts import radar
from sw.errors import UserError
from sw.train.options import Options
from sw.train.pipeline import train

FILTER = Options(model="filter")


@given(st.integers(1, 12), st.sampled_from([(40,), (40, 2)]), st.sampled_from([0, 50]))
def test_taps_convolve_each_channel_as_numpy_does(count, shape, level):
    rng = np.random.default_rng(count)
    taps, X = rng.normal(size=count), rng.uniform(-1, 1, (20, *shape)) * 10 + level
    model = train(X, None, replace(FILTER, taps=tuple(taps)))
    wanted = np.apply_along_axis(np.convolve, 1, X, taps, "same").reshape(20, -1)
    assert np.mean((model.predict(X) - wanted) ** 2) <= 5e-4 * np.mean(wanted**2)


def test_the_pulse_s_taps_give_the_matched_filter_s_gain():
    rng = np.random.default_rng(1)
    options = replace(FILTER, taps=tuple(radar.PULSE[::-1]))
    model = train(radar.traces(100, rng)[0], None, options)
    signals, ground = radar.traces(500, rng)
    floating = radar.gain_db(radar.matched(signals), ground)
    theory = 10 * np.log10((radar.PULSE**2).sum() / np.abs(radar.PULSE).max() ** 2)
    assert floating == pytest.approx(theory, abs=0.2)
    assert radar.gain_db(model.predict(signals), ground) > floating - 0.2


@pytest.mark.slow
def test_a_learned_filter_removes_noise():
    rng = np.random.default_rng(0)
    clean = 30 * np.sin(np.arange(64) / 6 + rng.uniform(0, 7, (600, 1)))
    noisy = clean + rng.normal(0, 10, clean.shape)
    model = train(noisy[:500], clean[:500], replace(FILTER, layers="conv4k9"))
    error = np.mean((model.predict(noisy[500:]) - clean[500:]) ** 2)
    assert error < 100 / 4
    assert model.info["accuracy"]["fixed"] == pytest.approx(100 - 100 * error / clean.var(), abs=1)


def test_the_picture_is_drawn(tmp_path):
    signals, ground = radar.traces(1, np.random.default_rng(0))
    radar.draw(tmp_path / "a.png", ground[0], {"in": signals[0], "out": radar.matched(signals)[0]})
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("X", "y", "changes", "message"),
    [
        (np.ones((4, 9)), None, {}, "needs taps, or targets"),
        (np.ones((4, 9)), np.arange(4), {}, "single values"),
        (np.ones((4, 9)), np.ones((3, 9)), {}, "4 signals came with 3 targets"),
        (np.ones((4, 9)), np.ones((4, 5)), {}, "a target has 5"),
        (np.ones((2, 9)), np.ones((2, 9)), {}, "too few"),
        (np.ones((4, 9)), np.full((4, 9), np.nan), {}, "missing or infinite"),
        (np.ones((4, 9)), None, {"taps": (0.0, 0.0)}, "make no filter"),
        (np.ones((4, 9)), None, {"taps": (1.0,), "layers": "conv4"}, "learns nothing"),
        (np.ones((4, 9)), None, {"taps": (1.0,), "gate": "boxes"}, "no classes"),
    ],
)
def test_bad_input_is_refused(X, y, changes, message):
    with pytest.raises(UserError, match=message):
        train(X, y, replace(FILTER, **changes))

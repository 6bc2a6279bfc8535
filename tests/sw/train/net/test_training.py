from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from scripts.datasets import split
from sw.errors import UserError
from sw.model.stages import Dense
from sw.train.net.ramp import STARTS, Checkpoint, cheapest
from sw.train.options import Options
from sw.train.pipeline import train

MLP = Options(model="mlp", jobs=1)


def adder_bits(model):
    """Each weight's signed digits times its input's bits, as hardware counts them."""
    total = 0
    for stage, x in zip(model.stages, model.tensors, strict=False):
        if isinstance(stage, Dense):
            size = np.abs(stage.weights)
            total += (np.bitwise_count(3 * size ^ size) * np.ceil(np.log2(x.high + 1))).sum()
    return total


@pytest.mark.slow
def test_an_mlp_for_digits_is_accurate_and_small():
    X, y, X_test, y_test = split("digits")
    model = train(X, y, replace(MLP, epochs=3), (X_test, y_test))
    accuracy = model.info["accuracy"]
    assert accuracy["fixed"] == pytest.approx(100 * np.mean(model.predict(X_test) == y_test))
    assert accuracy["fixed"] > 97.5
    assert model.gate is None
    assert 0.7 < adder_bits(model) / model.info["settings"]["adder_luts"] <= 1
    assert adder_bits(model) < 5000


@pytest.mark.slow
def test_a_rare_class_keeps_its_rows_and_accuracy_is_cross_validated():
    rng = np.random.default_rng(0)
    y = np.array(["common"] * 150 + ["other"] * 100 + ["rare"] * 4)
    X = rng.normal(size=(len(y), 4)) + np.column_stack([y == "other", y == "rare"] * 2) * 4
    model = train(X, y, replace(MLP, layers="8", epochs=2, max_loss=20))
    assert (model.predict(X[-4:]) == "rare").all()
    assert "cross-validation" in model.info["accuracy"]["method"]
    assert np.sum(model.info["confusion"]) == pytest.approx(len(y) * 3 / 4, abs=1)


@pytest.mark.slow
def test_without_compression_all_weights_stay_and_a_named_gate_is_fitted():
    X, y, X_test, y_test = split("wdbc")
    options = replace(MLP, layers="8", epochs=2, compress=False, gate="aabb")
    model = train(X, y, options, (X_test, y_test))
    assert model.macs_per_sample > 0.8 * (30 * 8 + 8)
    assert 0 < model.info["gate_k"] < 1
    assert [step["name"] for step in model.info["steps"]][-1] == "gate"
    assert model.info["steps"][1]["accuracy"] > 92


def bumps(shape, count, seed):
    """The class is the channel, and the sign, of one bump in noise."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(0, 0.3, (count, *shape)), rng.integers(2 * shape[-1], size=count)
    for sample, label in zip(X, y, strict=True):
        place = tuple(slice(start, start + 3) for start in rng.integers(np.array(shape[:-1]) - 2))
        sample[(*place, label // 2)] += 1.5 if label % 2 else -1.5
    return X, y


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "layers"), [((6, 9, 3), "conv12,globalpool"), ((32, 2), "conv8,pool4,8")]
)
def test_a_cnn_learns_colour_images_and_signals(shape, layers):
    options = Options(model="cnn", layers=layers, epochs=40, max_loss=2)
    model = train(*bumps(shape, 1500, 0), options)
    X, y = bumps(shape, 500, 1)
    assert np.mean(model.predict(X) == y) > 0.9
    assert "held-out" in model.info["accuracy"]["method"]
    assert model.info["settings"]["adder_luts"] < STARTS[0]


@pytest.mark.parametrize(
    ("allowed", "fewest"), [(0.5, 2000), (1.0, 1000), (0.2, 5000), (0.01, None)]
)
def test_the_ramp_ends_at_the_cheapest_checkpoint_inside_the_budget(allowed, fewest):
    trainee = SimpleNamespace(
        pace=SimpleNamespace(rounds=20), checkpoint=lambda path: Checkpoint([], 1.0, path[-1])
    )
    path = cheapest(trainee, lambda checkpoint: 1000 / checkpoint.luts, allowed)
    assert fewest <= path[-1] < 1.2 * fewest if fewest else path == []


@pytest.mark.parametrize(
    ("changes", "rows", "message"),
    [
        ({"epochs": 0}, 8, "0 epochs"),
        ({"taps": (1.0,)}, 8, "only a filter"),
        ({"search": "pso"}, 8, "tune an SVM"),
        ({"layers": "conv4"}, 8, "needs an image"),
        ({}, 6, "8 samples came with 6 labels"),
    ],
)
def test_bad_options_are_refused_before_training(changes, rows, message):
    X = np.random.default_rng(0).normal(size=(8, 3))
    with pytest.raises(UserError, match=message):
        train(X, np.arange(rows) % 2, replace(MLP, **changes))

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_classification, make_moons

from scripts.datasets import split
from sw.errors import UserError
from sw.model.file import digest
from sw.train.options import Options
from sw.train.pipeline import MOST_ROWS, train

PLAIN = {"compress": False, "gate": "none", "jobs": 1}


def blobs(rows=600, classes=3):
    X, y = make_blobs(rows, 4, centers=classes, cluster_std=1.5, random_state=0)
    return X[::2], y[::2], (X[1::2], y[1::2])


@pytest.mark.parametrize("kind", ["svm", "linear", "perceptron", "knn"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_reported_accuracy_is_the_models_own_on_the_test_rows(kind, classes):
    X, y, test = blobs(classes=classes)
    model = train(X, y, Options(model=kind, **PLAIN), test)
    figures = model.info["accuracy"]
    assert figures["fixed"] == pytest.approx(100 * np.mean(model.predict(test[0]) == test[1]))
    assert figures["fixed"] > 90
    assert figures["float"] - figures["fixed"] <= 1


@pytest.mark.parametrize("kernel", ["rbf", "radial", "poly", "poly-homogeneous", "sigmoid"])
def test_each_kernel_keeps_its_accuracy_as_integers(kernel):
    X, y, test = blobs()
    figures = train(X, y, Options(kernel=kernel, **PLAIN), test).info["accuracy"]
    assert figures["fixed"] >= max(figures["float"] - 1, 90)


def test_the_test_rows_change_nothing_in_the_model():
    X, y, (X_test, y_test) = blobs()
    tests = [(X_test, y_test), (X_test[:40] * 3, y_test[40:80])]
    first, second = (train(X, y, Options(compress=False, gate="aabb"), test) for test in tests)
    assert digest(first) == digest(second)


def test_cross_validation_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 6)), rng.integers(2, size=400)
    model = train(X, y, Options(model="knn", **PLAIN))
    assert model.info["accuracy"]["fixed"] < 58
    assert model.centres == len(X)


def test_a_class_of_one_row_still_trains(capsys):
    X, y, _ = blobs()
    X, y = np.vstack([X, [[30, 30, 30, 30]]]), np.append(y, 7)
    model = train(X, y, Options(model="linear", jobs=1))
    assert model.labels.tolist() == [0, 1, 2, 7]
    assert "too few rows" in capsys.readouterr().err


def test_a_large_table_is_subsampled_aloud_and_measured_on_the_rest(monkeypatch, capsys):
    monkeypatch.setitem(MOST_ROWS, "knn", 300)
    X, y = make_blobs(4000, 2, centers=2, random_state=0)
    model = train(X, y, Options(model="knn", **PLAIN))
    assert "trains on 300 of the 4,000 rows" in capsys.readouterr().err
    assert model.info["accuracy"]["method"] == "3,700 rows that training did not use"


@pytest.mark.parametrize(
    ("changes", "rows", "message"),
    [
        ({"max_loss": 200}, None, "makes no sense"),
        ({"model": "knn", "kernel": "poly"}, None, "tune an SVM"),
        ({"model": "linear", "layers": "8"}, None, "shape a network"),
        ({"taps": (1.0,)}, None, "only a filter has taps"),
        ({}, 10, "10 samples came with 300 labels"),
    ],
)
def test_mistakes_are_named(changes, rows, message):
    X, y, _ = blobs()
    with pytest.raises(UserError, match=message):
        train(X[:rows], y, Options(**changes))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["svm", "knn"])
def test_compression_keeps_few_centres_and_the_accuracy(kind):
    X, y = make_moons(6000, noise=0.25, random_state=0)
    model = train(X[:2000], y[:2000], Options(model=kind, gate="none"), (X[2000:], y[2000:]))
    assert model.centres <= model.info.get("support_vectors", 2000) / 10
    assert model.info["accuracy"]["float"] - model.info["accuracy"]["fixed"] <= 0.7


@pytest.mark.slow
def test_a_class_of_one_row_in_a_hundred_keeps_its_recall():
    X, y, X_test, y_test = split("penbased")
    kept = (y != 3) | (np.cumsum(y == 3) <= np.sum(y != 3) / 99)
    model = train(X[kept], y[kept], Options(), (X_test[y_test == 3], y_test[y_test == 3]))
    assert model.centres < model.info["support_vectors"]
    assert model.info["accuracy"]["fixed"] >= model.info["accuracy"]["float"] - 3


@pytest.mark.slow
def test_rounding_support_vectors_of_many_features_stays_inside_the_budget():
    shape = {"n_informative": 16, "n_redundant": 0, "n_classes": 3, "class_sep": 1.5}
    X, y = make_classification(4000, 300, random_state=1, **shape)
    figures = train(X[:2000], y[:2000], Options(**PLAIN), (X[2000:], y[2000:])).info["accuracy"]
    assert figures["fixed"] > figures["float"] - 0.5


@pytest.mark.slow
def test_where_compression_finds_nothing_the_budget_that_it_names_does(capsys):
    X, y = make_moons(200, noise=0.3, random_state=0)
    options = Options(gate="none", max_loss=0.001)
    whole = train(X, y, options, (X, y))
    needed = re.search(r"--max-loss ([\d.]+) would", capsys.readouterr().err)[1]
    assert train(X, y, replace(options, max_loss=float(needed)), (X, y)).centres < whole.centres

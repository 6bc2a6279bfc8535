"""Every test compares with scikit-learn's own `predict`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC, NuSVC

from scripts.datasets import split
from sw.errors import UserError
from sw.model.decisions import Vote
from sw.train import convert as converting
from sw.train.convert import convert
from sw.train.estimator import SearchSVC
from sw.train.sklearn_import import affine_of


def blobs(classes=3, features=4, rows=500):
    """Overlapping classes, on features of unequal scale and offset."""
    X, y = make_blobs(rows, features, centers=classes, center_box=(-2, 2), random_state=1)
    return X * np.geomspace(0.5, 4, features) + np.arange(features), y


def agreement(estimator, X, others, **options):
    return np.mean(convert(estimator, X, **options).predict(others) == estimator.predict(others))


def fitted_agreement(estimator, X, y):
    return agreement(clone(estimator).fit(X[:200], y[:200]), X[:200], X[200:])


ESTIMATORS = [
    SVC(),
    SVC(kernel="linear"),
    SVC(kernel="poly", coef0=1),
    SVC(kernel="sigmoid", gamma=0.005, coef0=-0.5),
    NuSVC(nu=0.6, gamma="auto"),
    LinearSVC(fit_intercept=False),
    LogisticRegression(),
    Perceptron(),
    RidgeClassifier(),
    SGDClassifier(random_state=0),
    KNeighborsClassifier(3),
    make_pipeline(StandardScaler(), SVC(C=10)),
    make_pipeline(MinMaxScaler(), PCA(2, whiten=True), SVC()),
    make_pipeline(RobustScaler(), "passthrough", PCA(3), KNeighborsClassifier(1)),
    make_pipeline(make_pipeline(MaxAbsScaler(), PCA(3)), StandardScaler(), LinearSVC()),
    GridSearchCV(make_pipeline(StandardScaler(copy=False), SVC()), {"svc__C": [0.5, 5]}, cv=2),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=range(len(ESTIMATORS)))
@pytest.mark.parametrize("classes", [2, 3])
def test_each_estimator_agrees(estimator, classes):
    """Two classes cover the sign that SVC flips for them."""
    assert fitted_agreement(estimator, *blobs(classes)) >= 0.99


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_an_mlp_behind_a_scaler_agrees():
    mlp = make_pipeline(StandardScaler(), MLPClassifier((8,), max_iter=50, random_state=0))
    assert fitted_agreement(mlp, *blobs()) >= 0.99


def test_our_own_estimator_with_the_kernel_that_libsvm_lacks_agrees():
    assert fitted_agreement(SearchSVC("grid", kernel="radial"), *blobs(2)) >= 0.99


TRANSFORMERS = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    StandardScaler(with_mean=False, with_std=False),
    MinMaxScaler((-1, 3)),
    MaxAbsScaler(),
    RobustScaler(with_centering=False),
    RobustScaler(with_scaling=False),
    PCA(3),
    PCA(3, whiten=True),
    TruncatedSVD(3),
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(TRANSFORMERS), min_size=1, max_size=3))
def test_any_chain_of_transformers_is_one_affine_map(chain):
    X, _ = blobs(rows=30)
    steps = [clone(step) for step in chain]
    wanted = make_pipeline(*steps).fit(X).transform(X)
    np.testing.assert_allclose(affine_of(steps, 4)(X), wanted, atol=1e-9)


def test_gamma_scale_comes_from_the_training_rows_and_not_the_calibration_rows():
    X, y = blobs(2)
    svc = SVC(gamma="scale").fit(X[:200], y[:200])
    model = convert(svc, 3 * X)
    assert model.info["settings"]["gamma"] == pytest.approx(1 / (4 * X[:200].var()))
    assert np.mean(model.predict(X) == svc.predict(X)) >= 0.99


def test_tied_votes_go_to_the_first_class():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 2)), rng.integers(4, size=120)
    svc = SVC(C=10, decision_function_shape="ovo").fit(X, y)
    probes = rng.normal(size=(5000, 2))
    first, second, _, _ = np.transpose(Vote(4).contests)
    winners = np.where(svc.decision_function(probes) > 0, first, second)
    votes = np.sort((winners[:, :, None] == np.arange(4)).sum(axis=1))
    tied = probes[votes[:, -1] == votes[:, -2]]
    assert len(tied) > 100
    assert agreement(svc, probes, tied) >= 0.99


@pytest.mark.parametrize("k", [1, 2, 4])
def test_tied_neighbours(k):
    """Every odd point is equally far from two neighbours, and an even k ties their votes too."""
    X, y = np.arange(0.0, 60, 2)[:, None], np.arange(30) * 7 % 3
    knn = KNeighborsClassifier(k, algorithm="brute").fit(X, y)
    odd = np.arange(5.0, 55, 2)[:, None]
    assert agreement(knn, np.repeat(odd, 8, axis=0), odd) == 1


@pytest.mark.parametrize("labels", [[3, 10, 200], [-7, -1, 4], ["b", "10", "9"], [True, False]])
@pytest.mark.parametrize("estimator", [SVC(), Perceptron(), KNeighborsClassifier()], ids=str)
def test_labels_come_back_as_they_were(estimator, labels):
    X, y = blobs(len(labels), rows=200)
    y = np.array(labels)[y]
    estimator = clone(estimator).fit(X, y)
    model = convert(estimator, X, y)
    assert model.predict(X).dtype == y.dtype
    assert np.mean(model.predict(X) == estimator.predict(X)) >= 0.99
    assert model.info["accuracy"]["float"] > 55


@pytest.mark.parametrize("final", [SVC(), LogisticRegression(), KNeighborsClassifier()], ids=str)
def test_a_constant_feature(final):
    X, y = blobs()
    X[:, 1], X[:, 2] = 0, 1234.5
    assert fitted_agreement(make_pipeline(StandardScaler(), final), X, y) >= 0.99


def given_weights(weights, bias):
    perceptron = Perceptron()
    perceptron.coef_, perceptron.intercept_ = np.array(weights, float), np.array(bias, float)
    perceptron.classes_, perceptron.n_features_in_ = np.arange(max(len(bias), 2)), 2
    return perceptron


LATTICE = np.array(list(np.ndindex(21, 21)), float) - 10


@pytest.mark.parametrize("weights", [[[0, 0], [1, -2], [-3, 1]], [[0, 0], [0, 0], [0, 0]]])
def test_a_row_of_zero_weights(weights):
    assert agreement(given_weights(weights, [2, 0, 0]), LATTICE, LATTICE) == 1


@pytest.mark.parametrize(
    ("weights", "bias"),
    [
        ([[1000, 999], [1000, 1000], [1001, 999]], [1, 0, 0]),
        ([[1, -1]], [0]),
        ([[1, -1]], [1e-6]),
    ],
)
def test_scores_that_tie_or_are_one_step_apart(weights, bias):
    assert agreement(given_weights(weights, bias), LATTICE, LATTICE) == 1


def test_a_two_class_svc_gives_a_score_of_zero_to_its_second_class():
    svc = SVC(kernel="linear", C=100).fit([[-1, 0], [1, 0]], [0, 1])
    assert svc.decision_function([[0, 3]]) == 0
    assert agreement(svc, LATTICE, LATTICE) == 1


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("gamma", [0.01, 1])
def test_samples_far_from_every_support_vector(classes, gamma):
    X, y = blobs(classes)
    svc = SVC(gamma=gamma, C=10).fit(X, y)
    far = X[:80] + np.resize(np.vstack([np.eye(4), -np.eye(4)]), (80, 4)) * 1e6
    assert agreement(svc, X, far) == 1


def test_a_model_fitted_on_sparse_rows():
    X, y = blobs()
    assert agreement(SVC().fit(csr_matrix(X), y), X, X) >= 0.99


def test_columns_are_matched_by_name():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    svc = SVC().fit(frame, y)
    model = convert(svc, frame[list("dbca")].assign(kind=y))
    assert np.mean(model.predict(frame[list("cdab")]) == svc.predict(frame)) >= 0.99
    assert model.info["accuracy"]["fixed"] > 70


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (RandomForestClassifier(2), "RandomForestClassifier"),
        (make_pipeline(Normalizer(), SVC()), "Normalizer"),
        (make_pipeline(MinMaxScaler(clip=True), SVC()), "clip=True"),
        (SVC(break_ties=True), "break_ties"),
        (SVC(kernel=lambda a, b: a @ b.T), "kernel="),
        (KNeighborsClassifier(weights="distance"), "weights"),
        (KNeighborsClassifier(p=1), "manhattan"),
    ],
)
def test_the_unsupported_is_refused_by_name(estimator, name):
    X, y = blobs(rows=60)
    with pytest.raises(UserError, match=name):
        convert(estimator.fit(X, y), X)


def test_mistakes_are_named():
    X, y = blobs(rows=60)
    svc = SVC().fit(X, y)
    for source, rows, cause in [
        (SVC(), X, "not fitted"),
        (GridSearchCV(SVC(), {}), X, "no fitted model"),
        (svc, X[:, :3], "3 values"),
        (svc, X[:2], "too few"),
    ]:
        with pytest.raises(UserError, match=cause):
            convert(source, rows)


def test_a_model_that_cannot_agree_is_refused(monkeypatch):
    X, y = blobs()
    monkeypatch.setattr("sw.train.faithful._INPUT_BITS", (3,))
    with pytest.raises(UserError, match="99% is the least"):
        convert(SVC().fit(X, y), X)


def test_agreement_is_checked_on_other_rows_than_calibration():
    calibrating, checking = converting._halves(np.zeros((301, 2)), np.random.default_rng(0))
    assert sorted([*calibrating, *checking]) == list(range(301))


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(SVC(), {"C": np.array([1.0, 2])}, cv=StratifiedKFold(2), scoring="f1_macro"),
        make_pipeline(StandardScaler(), PCA(2), KNeighborsClassifier()),
        SGDClassifier(loss="log_loss"),
        Perceptron(),
        MLPClassifier((4,), max_iter=2000, learning_rate_init=0.02, random_state=0),
        SearchSVC("grid"),
    ],
)
def test_skops_files_need_no_trust(estimator, tmp_path):
    X, y = blobs()
    skops.io.dump(estimator.fit(X, y), tmp_path / "m.skops")
    assert np.mean(convert(tmp_path / "m.skops", X).predict(X) == estimator.predict(X)) >= 0.99


def halve(x):
    return x / 2


@pytest.mark.slow
def test_a_skops_file_with_a_users_function_is_refused(tmp_path):
    X, y = blobs(rows=60)
    skops.io.dump(make_pipeline(FunctionTransformer(halve), SVC()).fit(X, y), tmp_path / "m.skops")
    with pytest.raises(UserError, match=r"could run code.*halve"):
        convert(tmp_path / "m.skops", X)


def test_a_pickle_opens_only_when_trusted(tmp_path):
    X, y = blobs()
    path = tmp_path / "m.pkl"
    with pytest.raises(UserError, match="cannot read"):
        convert(path, X)
    path.write_bytes(pickle.dumps(LinearSVC().fit(X, y)))
    with pytest.raises(UserError, match="--trust-pickle"):
        convert(path, X)
    assert convert(path, X, trust_pickle=True).info["agreement"] >= 99
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match="no model that can be loaded"):
        convert(path, X, trust_pickle=True)


def test_a_gate_comes_only_when_asked_for():
    X, y = blobs(2)
    svc = SVC().fit(X, y)
    assert convert(svc, X).gate is None
    gated = convert(svc, X, gate="aabb")
    assert gated.gate.exclusive
    assert gated.info["gate_k"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "estimator"),
    [("banana", SVC(C=1000)), ("spambase", make_pipeline(MinMaxScaler(), SVC(C=1000)))],
)
def test_high_c_models_agree_on_held_out_rows(table, estimator):
    X, y, X_test, _ = split(table)
    assert agreement(estimator.fit(X, y), X, X_test) >= 0.99

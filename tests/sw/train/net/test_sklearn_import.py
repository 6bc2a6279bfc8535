import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from scripts.datasets import split
from sw.errors import UserError
from sw.train.net.sklearn_import import convert_mlp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit(X, y, activation="relu"):
    settings = {"max_iter": 25, "learning_rate_init": 0.01, "random_state": 0}
    return MLPClassifier((16, 12), activation, **settings).fit(X, y)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_each_activation_agrees_with_scikit_learn(activation):
    X, y, X_test, _ = split("digits")
    mlp = fit(X, y * 10 - 30, activation)
    assert np.mean(convert_mlp(mlp, None, X).predict(X_test) == mlp.predict(X_test)) >= 0.99


@pytest.mark.parametrize("name", ["wdbc", "spambase"])
def test_two_text_classes_behind_a_scaler(name):
    X, y, X_test, _ = split(name)
    X, X_test = (np.column_stack([rows, np.full(len(rows), 7.0)]) for rows in (X, X_test))
    scaler = StandardScaler().fit(X)
    mlp = fit(scaler.transform(X), np.array(["yes", "no"])[y])
    before = np.diag(1 / scaler.scale_), -scaler.mean_ / scaler.scale_
    answers = convert_mlp(mlp, before, X).predict(X_test)
    assert np.mean(answers == mlp.predict(scaler.transform(X_test))) >= 0.99


def test_several_labels_a_sample_are_refused():
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(UserError, match="several labels"):
        convert_mlp(fit(X, X > 0), None, X)

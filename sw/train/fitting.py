"""Fitting each kind of floating-point classifier, with its settings chosen by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier

from sw.model.decisions import Argmax, Nearest
from sw.model.tensor import Ints
from sw.train.classifiers import Classifier, Linear, Neighbours
from sw.train.options import Options
from sw.train.search import search
from sw.train.splits import folds, subsample
from sw.train.svm import fit_svm, normalised
from sw.train.trials import merit

Fit = Callable[[np.ndarray, Ints], Classifier]

_MOST_TUNING_ROWS = 5000


@dataclass(frozen=True)
class Recipe:
    """`fit` takes flat codes and their classes, and uses `settings`."""

    settings: dict[str, Any]
    fit: Fit


def tune(x: np.ndarray, classes: Ints, options: Options) -> Recipe:
    if options.model == "svm":
        setting = search(x, classes, options)
        return Recipe(setting.describe(), lambda x, classes: fit_svm(x, classes, setting))
    if options.model == "perceptron":
        return _perceptron(options.seed)
    if options.model == "linear":
        recipes = [_logistic(alpha) for alpha in (100.0, 10.0, 1.0, 0.1, 0.01)]
    else:
        recipes = [_neighbours(k) for k in (1, 3, 5, 9, 15)]
    return _best(recipes, x, classes, np.random.default_rng(options.seed))


def _best(
    recipes: Sequence[Recipe], x: np.ndarray, classes: Ints, rng: np.random.Generator
) -> Recipe:
    rows = subsample(classes, _MOST_TUNING_ROWS, rng)
    x, classes = x[rows], classes[rows]
    splits = folds(classes, 5, rng)
    truth = np.concatenate([classes[held] for _, held in splits])

    def judged(recipe: Recipe) -> float:
        answers = [recipe.fit(x[rows], classes[rows]).predict(x[held]) for rows, held in splits]
        return merit(truth, np.concatenate(answers))

    return max(recipes, key=judged)


def _linear(estimator: Any, x: np.ndarray, classes: Ints) -> Linear:
    z, origin, spread = normalised(x)
    gain = np.sqrt(x.shape[1])  # to a variance of 1 a feature
    estimator.fit(z * gain, classes)
    weights, bias = estimator.coef_.astype(float), estimator.intercept_.astype(float)
    return Linear(bias, Argmax(), weights).recoded(spread / gain, origin)


def _logistic(alpha: float) -> Recipe:
    rule: dict[str, Any] = {"alpha": alpha, "max_iter": 2000}
    return Recipe({"alpha": alpha}, lambda *rows: _linear(LogisticRegression(**rule), *rows))


def _perceptron(seed: int) -> Recipe:
    """Rosenblatt's rule, with the weights averaged so that noise cannot swing them."""
    rule: dict[str, Any] = {"loss": "perceptron", "penalty": None, "learning_rate": "constant"}
    rule |= {"eta0": 1.0, "average": True, "max_iter": 30, "tol": None, "random_state": seed}
    return Recipe({"epochs": rule["max_iter"]}, lambda *rows: _linear(SGDClassifier(**rule), *rows))


def _neighbours(k: int) -> Recipe:
    def fit(x: np.ndarray, classes: Ints) -> Neighbours:
        decision = Nearest(classes, min(k, len(x)), int(classes.max()) + 1)
        return Neighbours(x.astype(np.float32), decision)

    return Recipe({"k": k}, fit)

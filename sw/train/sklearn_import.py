"""Reading a fitted scikit-learn estimator: one affine map, then one of our classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import decomposition, linear_model, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.model_selection._search import BaseSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from sw.errors import UserError
from sw.model.decisions import Argmax, Nearest
from sw.train.classifiers import KernelMachine, Linear, Neighbours
from sw.train.estimator import SearchSVC
from sw.train.kernels import Kernel
from sw.train.svm import dense, from_libsvm

_LINEAR = (
    LinearSVC,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.SGDClassifier,
)
_CLASSIFIERS = (SVC, NuSVC, *_LINEAR, KNeighborsClassifier, MLPClassifier, SearchSVC)
_TRANSFORMERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    decomposition.PCA,
    decomposition.TruncatedSVD,
)


@dataclass(frozen=True)
class Affine:
    """`x @ gain + offset`, or `x * gain + offset` while no step has mixed the features."""

    gain: np.ndarray
    offset: np.ndarray

    @property
    def mixes(self) -> bool:
        return self.gain.ndim == 2

    @property
    def matrix(self) -> np.ndarray:
        return self.gain if self.mixes else np.diag(self.gain)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x @ self.gain if self.mixes else x * self.gain) + self.offset

    def then(self, after: Affine) -> Affine:
        if not after.mixes:
            return Affine(self.gain * after.gain, after(self.offset))
        gain = self.gain @ after.gain if self.mixes else self.gain[:, None] * after.gain
        return Affine(gain, after(self.offset))


def steps_of(estimator: Any) -> list[Any]:
    """The transformers and then the classifier, out of any pipelines and searches."""
    steps = _flattened(estimator)
    for n, step in enumerate(steps or [estimator], 1):
        known = _TRANSFORMERS if n < len(steps) else _CLASSIFIERS
        if type(step) not in known:  # a subclass may compute something else
            raise _unsupported(type(step).__name__, ", ".join(kind.__name__ for kind in known))
        try:
            check_is_fitted(step)
        except NotFittedError as error:
            raise UserError(f"the {type(step).__name__} is not fitted", "fit it first") from error
    return steps


def _flattened(estimator: Any) -> list[Any]:
    if isinstance(estimator, BaseSearchCV):
        if not hasattr(estimator, "best_estimator_"):
            raise UserError(
                f"the {type(estimator).__name__} holds no fitted model", "fit it with refit=True"
            )
        return _flattened(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        inner = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return [part for step in inner for part in _flattened(step)]
    return [estimator]


def _unsupported(what: str, instead: str) -> UserError:
    return UserError(f"{what} cannot be converted", f"use {instead}; or use `boxgate train`")


def affine_of(transformers: list[Any], features: int) -> Affine:
    whole = Affine(np.ones(features), np.zeros(features))
    for transformer in transformers:
        whole = whole.then(_affine(transformer))
    return whole


def _affine(step: Any) -> Affine:
    if getattr(step, "clip", False):
        raise _unsupported(f"{type(step).__name__}(clip=True)", "clip=False")
    if isinstance(step, preprocessing.MinMaxScaler):
        return Affine(step.scale_.astype(float), step.min_.astype(float))
    centre = getattr(step, "mean_", getattr(step, "center_", None))
    if centre is None or not getattr(step, "with_mean", True):
        centre = np.zeros(step.n_features_in_)
    if hasattr(step, "components_"):
        gain = step.components_.T.astype(float)
        if getattr(step, "whiten", False):
            gain /= np.sqrt(step.explained_variance_).clip(min=np.finfo(float).eps)
        return Affine(gain, -centre @ gain)
    gain = np.ones(len(centre)) / (1 if step.scale_ is None else step.scale_)
    return Affine(gain, -centre * gain)


def classifier_of(final: Any) -> tuple[Linear | KernelMachine | Neighbours, dict[str, Any]]:
    """The last step, over its own inputs, and what `Model.info` says of it."""
    name = type(final).__name__
    if isinstance(final, SearchSVC):
        return final.machine_, _svm_info(final.machine_, final.best_params_)
    if isinstance(final, SVC | NuSVC):
        return _svm(final)
    if isinstance(final, KNeighborsClassifier):
        neighbours = _neighbours(final)
        return neighbours, {"kind": "knn", "settings": {"k": neighbours.decision.k}}
    weights = np.atleast_2d(dense(final.coef_)).astype(float)
    if len(weights) != (len(final.classes_) if len(final.classes_) > 2 else 1):
        raise _unsupported(f"{name} with several labels a sample", "one label a sample")
    kind = "perceptron" if name == "Perceptron" else "linear"
    bias = np.zeros(len(weights)) + final.intercept_
    return Linear(bias, Argmax(), weights), {"kind": kind, "settings": {}}


def _svm_info(machine: KernelMachine, settings: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "svm", "settings": settings, "support_vectors": len(machine.centres)}


def _svm(svc: Any) -> tuple[Linear | KernelMachine, dict[str, Any]]:
    name = type(svc).__name__
    if svc.kernel not in ("linear", "poly", "rbf", "sigmoid"):
        kernel = getattr(svc.kernel, "__name__", svc.kernel)
        raise _unsupported(f"{name}(kernel={kernel})", "a linear, poly, rbf or sigmoid kernel")
    if svc.break_ties and len(svc.classes_) > 2:
        raise _unsupported(f"{name}(break_ties=True)", "break_ties=False")
    # `gamma` may be a word such as "scale"; only `_gamma` has the number that `fit` made of it.
    shape: Any = svc.kernel
    kernel = Kernel(shape, float(svc._gamma), float(svc.coef0), int(svc.degree))
    machine = from_libsvm(svc, kernel, dense(svc.support_vectors_).astype(float))
    settings = {"nu": float(svc.nu)} if isinstance(svc, NuSVC) else {"C": float(svc.C)}
    settings = {"kernel": svc.kernel, **settings}
    if svc.kernel != "linear":
        return machine, _svm_info(machine, settings | {"gamma": kernel.gamma})
    members = np.split(machine.centres, np.cumsum([b.shape[1] for b in machine.blocks])[:-1])
    weights = np.vstack([block @ rows for block, rows in zip(machine.blocks, members, strict=True)])
    if not isinstance(machine.decision, Argmax):  # each contest in one sum halves the products
        _, _, first, second = np.transpose(machine.decision.contests)
        weights[first] += weights[second]
        weights[second] = 0
    return Linear(machine.bias, machine.decision, weights), {"kind": "linear", "settings": settings}


def _neighbours(knn: Any) -> Neighbours:
    if knn.weights not in ("uniform", None):
        raise _unsupported(f"KNeighborsClassifier(weights={knn.weights!r})", 'weights="uniform"')
    if knn.effective_metric_ not in ("euclidean", "l2", "sqeuclidean"):
        what = f"KNeighborsClassifier with the metric {knn.effective_metric_!r}"
        raise _unsupported(what, "the Euclidean metric")
    if knn.outputs_2d_:
        raise _unsupported("KNeighborsClassifier with several labels a sample", "one label")
    decision = Nearest(knn._y, knn.n_neighbors, len(knn.classes_))
    return Neighbours(dense(knn._fit_X).astype(float), decision)

"""Support vector machines, fitted by scikit-learn's libsvm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.svm import SVC

from sw.model.decisions import Argmax, Vote
from sw.model.tensor import Ints
from sw.train.classifiers import KernelMachine
from sw.train.kernels import Kernel


@dataclass(frozen=True)
class Setting:
    """What a search chooses. The kernel is meant for `normalised` rows."""

    kernel: Kernel
    C: float

    def describe(self) -> dict[str, Any]:
        kernel = self.kernel
        extra = {} if kernel.by_distance else {"coef0": kernel.coef0}
        extra |= {"degree": kernel.degree} if kernel.name.startswith("poly") else {}
        return {"kernel": kernel.name, "C": self.C, "gamma": kernel.gamma, **extra}


def normalised(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """`(x - origin) / spread`, with a mean of 0 and a mean squared norm of 1; origin; spread."""
    origin = x.mean(axis=0, dtype=float)
    spread = float(np.sqrt(x.var(axis=0, dtype=float).sum())) or 1.0
    return ((x - origin) / spread).astype(np.float32), origin, spread


def fit_svm(x: np.ndarray, classes: Ints, setting: Setting) -> KernelMachine:
    z, origin, spread = normalised(x)
    kernel = setting.kernel
    if kernel.name == "radial":  # the one that libsvm lacks
        svc = SVC(kernel="precomputed", C=setting.C).fit(kernel(kernel.arguments(z, z)), classes)
    else:
        numbers: dict[str, Any] = {"gamma": kernel.gamma, "coef0": kernel.coef0, "C": setting.C}
        name = kernel.name.removesuffix("-homogeneous")
        svc = SVC(kernel=name, degree=kernel.degree, **numbers).fit(z, classes)
    return from_libsvm(svc, kernel, z[svc.support_]).recoded(spread, origin)


def dense(matrix: Any) -> np.ndarray:
    """An estimator that was fitted on sparse rows keeps sparse coefficients."""
    return matrix.toarray() if issparse(matrix) else np.asarray(matrix)


def from_libsvm(svc: Any, kernel: Kernel, support_vectors: np.ndarray) -> KernelMachine:
    """A fitted SVC or NuSVC."""
    coefficients, count = dense(svc.dual_coef_), len(svc.classes_)
    if count == 2:
        # scikit-learn has flipped the signs, so that above 0 is the second class. So is exactly 0.
        decision, blocks = Argmax(), [coefficients]
        bias = svc.intercept_ + 1e-12 * np.abs(coefficients).max()
    else:
        decision = Vote(count)
        blocks = np.split(coefficients, np.cumsum(svc.n_support_)[:-1], axis=1)
        bias = np.zeros(count * (count - 1))
        bias[[half for _, _, half, _ in decision.contests]] = svc.intercept_
    origin = np.zeros(support_vectors.shape[1])
    return KernelMachine(bias, decision, kernel, origin, support_vectors, tuple(blocks))

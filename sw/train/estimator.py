"""The SVM searches as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sw.train.options import Kernel, Options, Search
from sw.train.search import search
from sw.train.svm import fit_svm


class SearchSVC(ClassifierMixin, BaseEstimator):
    """An SVM that searches for its own kernel, kernel parameters and C.

    `search` is "two-level", "pso" or "grid". `kernel` fixes the kernel's type, and `scheduler` is
    the address of a Dask cluster. Like SVC, it expects features on one scale. After `fit`,
    `best_params_` has what was found, for rows centred and scaled to a mean squared norm of 1.
    """

    def __init__(
        self,
        search: Search = "two-level",
        *,
        kernel: Kernel | None = None,
        n_jobs: int | None = None,
        scheduler: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.search: Search = search
        self.kernel: Kernel | None = kernel
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        for name, known in (("search", get_args(Search)), ("kernel", (*get_args(Kernel), None))):
            if getattr(self, name) not in known:
                raise ValueError(f"{name} must be one of {known}, not {getattr(self, name)!r}")
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("an SVM needs two classes or more, and y has one class")
        options = Options(
            search=self.search,
            kernel=self.kernel,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            jobs=effective_n_jobs(self.n_jobs),  # pyright: ignore[reportArgumentType]
            scheduler=self.scheduler,
        )
        setting = search(X, classes, options)
        machine = fit_svm(X, classes, setting)
        self.best_params_ = setting.describe()
        self.machine_ = replace(machine, centres=machine.centres.astype(float))
        return self

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False)

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's lead in its worst contest; of two classes, only the second's."""
        rows = self._rows(X)
        leads = 2 * self.machine_.logits(rows)
        return leads[:, 1] if len(self.classes_) == 2 else leads

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.classes_[self.machine_.predict(rows)]

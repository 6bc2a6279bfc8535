"""Trying a setting: what every search is made of."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from sw.errors import UserError
from sw.model.tensor import Ints
from sw.train.kernels import distances
from sw.train.measure import accuracy, balanced_accuracy
from sw.train.svm import Setting

_STEPS_A_ROW = 30
"""libsvm's limit in a trial. A setting that needs more would be too slow to fit for real."""


def merit(truth: Ints, answers: Ints) -> float:
    """What searches maximise: the mean of plain and balanced accuracy."""
    return (accuracy(truth, answers) + balanced_accuracy(truth, answers)) / 2


class Trial:
    """Rows to fit on and rows to score on, with the matrices that all settings share."""

    def __init__(self, z: np.ndarray, classes: Ints, fitted: Ints, scored: Ints) -> None:
        self.rows = z[np.concatenate([fitted, scored])]
        self.classes, self.truth = classes[fitted], classes[scored]
        self._shared: dict[bool, np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shared": {}}  # quicker to compute than to send to a worker

    def _arguments(self, by_distance: bool) -> np.ndarray:
        if by_distance not in self._shared:
            rows, fitted = self.rows, self.rows[: len(self.classes)]
            self._shared[by_distance] = distances(rows, fitted) if by_distance else rows @ fitted.T
        return self._shared[by_distance]

    def fit(self, setting: Setting) -> tuple[SVC, np.ndarray]:
        """The fitted SVC, and the kernel values of the fitted rows, then of the scored ones."""
        values = setting.kernel(self._arguments(setting.kernel.by_distance))
        count = len(self.classes)
        svc = SVC(kernel="precomputed", C=setting.C, max_iter=_STEPS_A_ROW * count)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return svc.fit(values[:count], self.classes), values

    def __call__(self, setting: Setting, support_price: float = 0.0) -> float:
        """The merit, less `support_price` times the share of rows that are support vectors."""
        svc, values = self.fit(setting)
        if svc.fit_status_:
            return 0.0
        count = len(self.classes)
        price = support_price * len(svc.support_) / count
        return merit(self.truth, svc.predict(values[count:])) - price


def each(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """`work` on every item, wherever the enclosing `workers` says."""
    return list(Parallel()(delayed(work)(item) for item in items))


def score(trials: Sequence[Trial], settings: Sequence[Setting]) -> np.ndarray:
    """Each setting's mean merit."""
    merits = Parallel()(delayed(trial)(setting) for setting in settings for trial in trials)
    return np.reshape(np.array(merits), (len(settings), len(trials))).mean(axis=1)


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[None]:
    """Run trials on `jobs` threads (libsvm releases the lock), or on a Dask cluster."""
    # Never undone: `catch_warnings` is not safe in threads.
    warnings.filterwarnings("ignore", "Solver terminated early", ConvergenceWarning)
    if scheduler is None:
        with parallel_config(backend="threading", n_jobs=jobs):
            yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError("--scheduler needs Dask", "install boxgate[cluster]") from error
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot reach a Dask scheduler at {scheduler}: {error}",
            "pass the address that `dask scheduler` prints, or leave --scheduler out",
        ) from error
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield

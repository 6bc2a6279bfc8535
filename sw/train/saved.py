"""Opening a saved scikit-learn model without running code from it."""

from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import joblib

from sw.errors import UserError

_HARMLESS = (
    "scipy.sparse._csr.csr_",
    "scipy.stats._",
    "sklearn._loss._loss.Cy",
    "sklearn.linear_model._sgd_fast.",
    "sklearn.metrics._",
    "sklearn.model_selection._split.",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.",
    "sw.model.decisions.",
    "sw.train.classifiers.KernelMachine",
    "sw.train.estimator.SearchSVC",
    "sw.train.kernels.Kernel",
)
"""Parts of the supported estimators that skops does not list itself."""

_TRUST = "pass --trust-pickle if you trust whoever made the file"


def load_estimator(path: Path, trust: bool) -> Any:
    """A skops file. With `trust`, also one that holds unknown types, or a pickle."""
    try:
        path.open("rb").close()
        if is_zipfile(path):
            return _load_skops(path, trust)
        if not trust:
            raise UserError(
                f"{path} is no skops or .onnx file, and opening a pickle can run any code",
                f"save the model with skops.io.dump, or {_TRUST}",
            )
        return joblib.load(path)
    except UserError:
        raise
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror or error}", "check the path"
        ) from error
    except Exception as error:  # a damaged or foreign file can raise anything
        raise UserError(
            f"{path} holds no model that can be loaded ({type(error).__name__}: {error})",
            "save it again, with the scikit-learn version that boxgate runs with",
        ) from error


def _load_skops(path: Path, trust: bool) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(file=path)
    if not trust and (unknown := [name for name in types if not name.startswith(_HARMLESS)]):
        raise UserError(f"{path} holds types that could run code: {', '.join(unknown)}", _TRUST)
    return skops.io.load(path, trusted=types)

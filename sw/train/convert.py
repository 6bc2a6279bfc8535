"""Converting a model that the user has trained, and checking that it still gives its answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from sw.data import numbers
from sw.data.dataset import for_features
from sw.data.labels import class_numbers
from sw.data.table import samples
from sw.errors import UserError
from sw.model.model import Model
from sw.model.tensor import Ints
from sw.progress import say, step
from sw.train.faithful import quantise_faithfully
from sw.train.gates import add_gate
from sw.train.measure import accuracy, check_lengths, measure, truth_of
from sw.train.options import GateKind, Options
from sw.train.saved import load_estimator
from sw.train.sklearn_import import affine_of, classifier_of, steps_of

LEAST_AGREEMENT = 99.0

_FEWEST_ROWS = 4
_TELLING_ROWS = 100
_MOST_ROWS = 40_000


@dataclass(frozen=True)
class _Source:
    """`predict` gives the model's own labels for raw rows; `quantise` takes calibration rows."""

    X: Any
    y: Any
    predict: Callable[[np.ndarray], np.ndarray]
    quantise: Callable[[Any], Model]


def convert(
    source: Any,
    X: Any,
    y: Any = None,
    *,
    trust_pickle: bool = False,
    gate: GateKind = "none",
    max_loss: float = 0.5,
    seed: int = 0,
) -> Model:
    """An estimator, or the path of a file. Half of `X` calibrates, and the other half checks."""
    options = Options(gate=gate, max_loss=max_loss, seed=seed)
    if isinstance(source, Path) and source.suffix.lower() == ".onnx":
        given = _onnx(source, X, y)
    else:
        estimator = load_estimator(source, trust_pickle) if isinstance(source, Path) else source
        given = _sklearn(estimator, X, y, options)
    X, raw = given.X, numbers(given.X)
    calibrating, checking = _halves(raw, np.random.default_rng(seed))
    with step("Quantising"):
        model = given.quantise(X[calibrating])
    assert model.labels is not None

    checked = model.encoder.encode(X[checking])
    steps = {
        "floating point": class_numbers(model.labels, given.predict(raw[checking])),
        "quantising": model.answer(*checked).values,
    }
    _check_agreement(steps["floating point"], steps["quantising"], checked.outside)
    with step("Fitting the gate"):
        model = add_gate(model, model.encoder.encode(X[calibrating]).codes, None, options)
    whole = model.answer(*checked)
    steps |= {"gate": whole.values} if model.gate else {}

    info = {"agreement": accuracy(steps["floating point"], whole.values)}
    info["gate_k"] = float(whole.by_gate.mean())
    if given.y is not None:
        assert model.labels is not None
        truth = truth_of(model.labels, given.y)
        check_lengths(X, truth)
        method = (
            f"{len(checking):,} rows not used to calibrate; the source may have trained on them"
        )
        count = len(model.labels)
        info |= measure(truth[checking], steps, whole.by_gate, classes=count, method=method)
    return replace(model, info=model.info | info)


def _halves(raw: np.ndarray, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Two random halves of the rows that the source model can answer."""
    complete = np.flatnonzero(np.isfinite(raw).all(axis=tuple(range(1, raw.ndim))))
    if len(complete) < _FEWEST_ROWS:
        raise UserError(
            f"{len(complete)} complete samples are too few to calibrate on and to check on",
            f"give {2 * _TELLING_ROWS} typical samples or more; they need no labels",
        )
    if len(complete) < len(raw):
        say(f"left out {len(raw) - len(complete):,} samples with a missing or infinite value")
    if len(complete) < 2 * _TELLING_ROWS:
        say(f"only {len(complete) // 2} samples check the agreement; more would tell more")
    rows = rng.permutation(complete)[:_MOST_ROWS]
    return rows[::2], rows[1::2]


def _check_agreement(wanted: Ints, answers: Ints, outside: np.ndarray) -> None:
    if (agreement := accuracy(wanted, answers)) >= LEAST_AGREEMENT:
        return
    hint = "its answers hang on ties or tiny differences: scale the features, or regularise it more"
    if outside[wanted != answers].mean() > 0.5:
        hint = "those samples lie far outside the others: give more samples with --data"
    raise UserError(
        f"the integer model agrees with its source on {agreement:.1f}% of {len(wanted):,} "
        f"samples, and {LEAST_AGREEMENT:.0f}% is the least",
        hint,
    )


def _onnx(path: Path, X: Any, y: Any) -> _Source:
    from sw.train.net.onnx_import import read_onnx
    from sw.train.net.quantiser import quantise_classifier

    X = samples(X)
    network = read_onnx(path, X, y)
    return _Source(X, y, network.predict, lambda rows: quantise_classifier(network, rows))


def _sklearn(estimator: Any, X: Any, y: Any, options: Options) -> _Source:
    *transformers, final = steps = steps_of(estimator)
    imported = None if type(final) is MLPClassifier else classifier_of(final)
    features, names = steps[0].n_features_in_, getattr(steps[0], "feature_names_in_", None)
    X, y, _ = for_features(X, y, int(features) if names is None else names.tolist())
    if (count := np.prod(X.shape[1:], dtype=int)) != features:
        raise UserError(
            f"a sample has {count} values, and the model takes {features}",
            "give the columns that it was fitted on, and name the label's with --label",
        )
    before = affine_of(transformers, features)

    def predict(raw: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return estimator.predict(raw.reshape(len(raw), features).copy())  # for `copy=False`

    if imported is None:
        from sw.train.net.sklearn_import import convert_mlp

        first = (before.matrix, before.offset) if transformers else None
        return _Source(X, y, predict, lambda rows: convert_mlp(final, first, rows))
    classifier, info = imported
    labels = np.asarray(final.classes_)

    def quantise(rows: Any) -> Model:
        # One changed answer among few checked rows would be a refusal, so few rows allow less.
        allowed = min(options.max_loss / 5, 0.2, len(rows) / 2000)
        encoder, stages = quantise_faithfully(
            classifier,
            before,
            rows,
            lambda raw: class_numbers(labels, predict(raw)),
            allowed,
            np.random.default_rng(options.seed),
        )
        return Model(encoder=encoder, stages=stages, labels=labels, info=info)

    return _Source(X, y, predict, quantise)

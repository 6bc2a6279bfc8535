"""The accuracy figures of `Model.info`, built the same way by every trainer."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from sw.data.labels import class_numbers
from sw.errors import UserError
from sw.model.tensor import Ints

UNKNOWN = -1
"""The class number of a test row whose label was not in training. Every answer to it is wrong."""


def accuracy(truth: Ints, answers: Ints) -> float:
    return 100 * float(np.mean(truth == answers))


def balanced_accuracy(truth: Ints, answers: Ints) -> float:
    """The mean recall of the classes that `truth` has, in percent."""
    return float(np.mean([accuracy(truth[truth == c], answers[truth == c]) for c in set(truth)]))


def truth_of(labels: np.ndarray, y: Any) -> Ints:
    """The class numbers of the labels `y`, some of which must be among a model's `labels`."""
    truth = class_numbers(labels, y)
    if (truth == UNKNOWN).all():
        raise UserError(
            f"no sample has one of the model's labels, such as {labels[:3].tolist()}",
            "name the column of classes with --label",
        )
    return truth


def check_lengths(rows: Sized, classes: Ints) -> None:
    if len(rows) != len(classes):
        raise UserError(
            f"{len(rows):,} samples came with {len(classes):,} labels", "give one label a sample"
        )


def measure(
    truth: Ints, steps: Mapping[str, Ints], by_gate: np.ndarray, *, classes: int, method: str
) -> dict[str, Any]:
    """Figures from rows that no choice was made on; `method` tells the user which rows.

    `steps` has the answers after each step, the floating-point model's first and the whole
    `Model`'s last.
    """
    first, *_, last = steps.values()
    confusion = np.zeros((classes, classes), np.int64)
    np.add.at(confusion, (truth[truth != UNKNOWN], last[truth != UNKNOWN]), 1)
    return {
        "accuracy": {
            "float": accuracy(truth, first),
            "fixed": accuracy(truth, last),
            "balanced_float": balanced_accuracy(truth, first),
            "balanced_fixed": balanced_accuracy(truth, last),
            "method": method,
        },
        "gate_k": float(np.mean(by_gate)),
        "steps": [{"name": name, "accuracy": accuracy(truth, a)} for name, a in steps.items()],
        "confusion": confusion.tolist(),
    }

"""Time every kind of classifier on tables that nothing was tuned to, for docs/benchmarks.md.

python -m scripts.wide [svm] [knn] [linear] [perceptron] [mlp]
"""

import sys
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import boxgate
from boxgate.builder.design import plan_for
from boxgate.settings import BuildOptions
from boxgate.words import rate
from hw.blocks.array import Array
from hw.plan import Plan
from scripts.markdown import header, row, seconds, timed
from sw.model.model import Model

TABLES = ((100, 4, 3), (2000, 300, 3), (6000, 30, 40), (50_000, 20, 4))
"""Rows, features and classes: a tiny table, then many features, many classes and many rows."""
PEERS: dict[str, Any] = {
    "svm": SVC,
    "knn": KNeighborsClassifier,
    "linear": LogisticRegression,
    "perceptron": Perceptron,
    "mlp": partial(MLPClassifier, (64,), early_stopping=True),
}
_TESTED = 2000
_BATCH_VALUES = 3_000_000


def busy(plan: Plan) -> str:
    """The share of the arrays' products that are needed, while the main classifier has work."""
    arrays = [run.head for run in plan.main if isinstance(run.head, Array)]
    slots = sum(array.layout.rows * array.layout.lanes for array in arrays) * plan.main_cycles
    matrices = (array.layout.matrix for array in arrays)
    needed = sum(
        (np.sum((m.last - m.first + 1).clip(min=0)) + m.norm * m.x.channels) * m.x.positions
        for m in matrices
    )
    return f"{needed / slots:.0%} of {plan.resources.dsp}" if arrays else "unrolled"


def planned(model: Model) -> tuple[str, str]:
    try:
        plan = plan_for(model, BuildOptions())
    except boxgate.UserError:
        return "too large", ""
    return rate(200e6 / plan.cycles_per_sample), busy(plan)


def measure(kind: str, rows: int, features: int, classes: int) -> None:
    shape: Any = {"n_informative": min(features, 16), "n_redundant": 0, "n_clusters_per_class": 2}
    X, y = make_classification(
        rows + _TESTED, features, n_classes=classes, class_sep=1.5, random_state=1, **shape
    )
    train, test = (X[:rows], y[:rows]), (X[rows:], y[rows:])
    model, training = timed(partial(boxgate.train, *train, test=test, model=kind))
    hardware, planning = timed(partial(planned, model))
    peer = PEERS[kind]().fit(X[: min(rows, 12_000)], y[: min(rows, 12_000)])
    count = _TESTED if kind in ("svm", "knn") else _BATCH_VALUES // features  # those can be slow
    batch = np.resize(test[0], (count, features))
    ours = len(batch) / seconds(partial(model.predict, batch))
    theirs = len(batch) / seconds(partial(peer.predict, batch))
    row(
        f"`{kind}`",
        f"{rows:,} by {features}, {classes} classes",
        *(f"{model.info['accuracy'][key]:.1f}" for key in ("float", "fixed")),
        *(f"{training:.0f}", f"{planning:.1f}", rate(ours), rate(theirs)),
        *hardware,
    )


if __name__ == "__main__":
    times = "Training, s", "Planning, s", "`predict`", "scikit-learn's"
    header("Model", "Table", "Float", "Fixed", *times, "Planned core", "DSPs busy")
    for name in sys.argv[1:] or PEERS:
        for table in TABLES:
            measure(name, *table)

"""Repeat Balabanov, Kovtun and Kravchenko's experiments, and print the table of docs/papers.md.

python -m scripts.paper_search
"""

from functools import partial

import numpy as np
from sklearn.svm import SVC

from scripts.datasets import split
from scripts.markdown import header, row, timed
from sw.data.encoder import Encoder
from sw.data.labels import class_numbers, classes_of
from sw.model.tensor import Ints
from sw.train.measure import accuracy
from sw.train.splits import subsample
from sw.train.svm import Setting, fit_svm, normalised
from sw.train.swarm import Space, fly, swarm_search
from sw.train.trials import Trial, workers
from sw.train.two_level import Private, level_one, two_level_search

TABLES = ("heart", "wdbc", "australian", "german", "spambase", "banana")
SEEDS = range(3)
_BANANA_ROWS = 400


def as_published(
    z: np.ndarray, classes: Ints, privates: list[Private], rng: np.random.Generator
) -> tuple[Setting, Ints]:
    """The swarm fits on SV+ and scores on SV-. Gives its setting, and SV+ for the final fit."""
    right = np.concatenate([private.right for private in privates])
    wrong = np.concatenate([private.wrong for private in privates])
    return fly([Trial(z, classes, right, wrong if len(wrong) else right)], Space(), rng)[0], right


def compare(name: str, seed: int) -> list[float]:
    """Five accuracies on the test rows, then the speed-ups of the last two over the swarm."""
    X, y, X_test, y_test = split(name, seed)
    rng = np.random.default_rng(seed)
    labels, classes = classes_of(y)
    rows = subsample(classes, _BANANA_ROWS if name == "banana" else len(y), rng)
    encoder, classes = Encoder.fit(X[rows]), classes[rows]
    codes, test = encoder.encode(X[rows]).codes, encoder.encode(X_test).codes
    z, truth, everything = normalised(codes)[0], class_numbers(labels, y_test), np.arange(len(rows))

    def tested(setting: Setting, fitted: Ints) -> float:
        return accuracy(truth, fit_svm(codes[fitted], classes[fitted], setting).predict(test))

    swarm, swarm_time = timed(partial(swarm_search, z, classes, Space(), rng))
    privates, first_time = timed(partial(level_one, z, classes, everything, Space(), rng))
    published, second_time = timed(partial(as_published, z, classes, privates, rng))
    ours, our_time = timed(partial(two_level_search, z, classes, Space(), rng))
    return [
        accuracy(truth, SVC().fit(codes, classes).predict(test)),
        float(np.mean([tested(private.setting, private.rows) for private in privates])),
        tested(swarm, everything),
        tested(*published),
        tested(ours, everything),
        swarm_time / (first_time + second_time),
        swarm_time / our_time,
    ]


if __name__ == "__main__":
    methods = "`SVC()`", "Private SVMs", "Swarm", "As published", "`two-level`"
    header("Table", *methods, "Speed-up as published", "Of `two-level`")
    means = []
    with workers(1):
        for table in TABLES:
            means.append(np.mean([compare(table, seed) for seed in SEEDS], axis=0))
            row(table, *(f"{figure:.1f}" for figure in means[-1]))
    row("mean", *(f"{figure:.1f}" for figure in np.mean(np.array(means), axis=0)))

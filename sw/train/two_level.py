"""The two-level search: private SVMs pick the rows that matter, and the swarm fits only those."""

from dataclasses import dataclass, replace

import numpy as np

from sw.model.tensor import Ints
from sw.progress import step
from sw.train.splits import folds, hold_out, subsample
from sw.train.svm import Setting
from sw.train.swarm import Space, fly
from sw.train.trials import Trial, each, score

_POPULATION = 8
_GENERATIONS = 3
_MUTATION = 0.15
_ROWS_A_PRIVATE = 2000
_TUNING_ROWS = 800
_SUPPORT_PRICE = 3.0
"""Points of merit that a private SVM pays if every row is a support vector."""


@dataclass(frozen=True)
class Private:
    """A private SVM's setting, and its support vectors: those it gets right, and the others."""

    setting: Setting
    rows: Ints
    right: Ints
    wrong: Ints


def two_level_search(
    z: np.ndarray, classes: Ints, space: Space, rng: np.random.Generator
) -> Setting:
    """The swarm fits on the rightly classified support vectors, and scores on a hold-out."""
    fitted, held = hold_out(classes, 0.25, rng)
    privates = level_one(z, classes, fitted, space, rng)
    one_a_class = fitted[np.unique(classes[fitted], return_index=True)[1]]
    support = np.unique(np.concatenate([one_a_class, *(p.right for p in privates)]))
    leaders = fly([Trial(z, classes, support, held)], space, rng)

    # The support vectors hold no noisy rows, so what suits them may not suit all the rows. The
    # best setting of each kernel gets a trial on those, also with a lower C.
    finalists = [
        *leaders,
        *(replace(s, C=s.C / 5) for s in leaders),
        *(p.setting for p in privates[:2]),
    ]
    return finalists[score([Trial(z, classes, fitted, held)], finalists).argmax()]


def level_one(
    z: np.ndarray, classes: Ints, rows: Ints, space: Space, rng: np.random.Generator
) -> list[Private]:
    """Share `rows` out among private SVMs, and tune each by a genetic algorithm."""
    count = max(round(len(rows) / _ROWS_A_PRIVATE), 2)
    shares = [rows[share] for _, share in folds(classes[rows], count, rng)]
    shares = [share for share in shares if np.count_nonzero(np.bincount(classes[share]) > 1) > 1]
    jobs = [
        (z[share], classes[share], share, space, own)
        for share, own in zip(shares, rng.spawn(len(shares)), strict=True)
    ]
    with step("Tuning private SVMs"):
        return each(_private, jobs)


def _private(job: tuple[np.ndarray, Ints, Ints, Space, np.random.Generator]) -> Private:
    z, classes, rows, space, rng = job
    few = subsample(classes, _TUNING_ROWS, rng)
    setting = _evolve(Trial(z[few], classes[few], *hold_out(classes[few], 0.5, rng)), space, rng)
    svc, values = Trial(z, classes, np.arange(len(z)), np.arange(0)).fit(setting)
    support = svc.support_
    right = svc.predict(values[support]) == classes[support]
    return Private(setting, rows, rows[support[right]], rows[support[~right]])


def _evolve(trial: Trial, space: Space, rng: np.random.Generator) -> Setting:
    """The better half survive, and breed the rest by uniform crossover and mutation."""
    genes = space.scatter(_POPULATION, rng)
    merits = np.array([trial(space.setting(gene), _SUPPORT_PRICE) for gene in genes])
    for _ in range(_GENERATIONS):
        fittest = np.argsort(-merits, kind="stable")[: _POPULATION // 2]
        genes, merits = genes[fittest], merits[fittest]
        children = np.where(rng.random(genes.shape) < 0.5, genes, rng.permutation(genes))
        children = (children + rng.normal(0, _MUTATION, children.shape)).clip(0, 1)
        genes = np.vstack([genes, children])
        merits = np.append(
            merits, [trial(space.setting(child), _SUPPORT_PRICE) for child in children]
        )
    return space.setting(genes[merits.argmax()])

"""Stratified choices of rows that also work for a class of one or two rows."""

import numpy as np

from sw.model.tensor import Ints

Split = tuple[Ints, Ints]
"""The rows to fit on, and the rows held out."""

_FEWEST_KEPT = 100


def _places(classes: Ints, rng: np.random.Generator) -> Ints:
    """Each row's place in a random order of its own class."""
    order = np.lexsort((rng.random(len(classes)), classes))
    counts = np.bincount(classes)
    places = np.empty(len(classes), np.int64)
    places[order] = np.arange(len(classes)) - np.repeat(counts.cumsum() - counts, counts)
    return places


def _split(held: np.ndarray) -> Split:
    """If there is no row to hold out, all of them serve on both sides."""
    return np.flatnonzero(~held), np.flatnonzero(held if held.any() else ~held)


def folds(classes: Ints, count: int, rng: np.random.Generator) -> list[Split]:
    """Up to `count` folds. Each fits on every class, so a class's only row is never held out."""
    sizes = np.bincount(classes)
    fold = (_places(classes, rng) + (sizes.cumsum() - sizes)[classes]) % count
    fold[sizes[classes] == 1] = -1
    return [_split(fold == n) for n in np.unique(fold[fold >= 0]).tolist() or [0]]


def hold_out(classes: Ints, share: float, rng: np.random.Generator) -> Split:
    """Hold out `share` of each class, rounded up, but never its last row."""
    sizes = np.bincount(classes)
    return _split(_places(classes, rng) < np.minimum(np.ceil(share * sizes), sizes - 1)[classes])


def subsample(classes: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """About `limit` rows with the classes in proportion, except that a rare one keeps more."""
    if len(classes) <= limit:
        return np.arange(len(classes))
    sizes = np.bincount(classes)
    fewest = min(_FEWEST_KEPT, max(limit // (4 * len(sizes)), 2))
    quota = np.maximum(sizes * limit // len(classes), fewest)
    return np.flatnonzero(_places(classes, rng) < quota[classes])

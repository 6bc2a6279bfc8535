"""What reading gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sw.data.table import Table, find, samples
from sw.progress import say
from sw.remarks import quoted

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


class Dataset(NamedTuple):
    X: np.ndarray | Table
    y: np.ndarray | None = None
    label_name: str | None = None


def for_features(X: Any, y: Any, features: int | Sequence[str]) -> Dataset:
    """The columns that another library's model takes, by their names or their count.

    A table read without knowing that model may still hold its labels: if `y` is None, one column
    too many is taken for them.
    """
    X = samples(X)
    if not isinstance(X, Table):
        return Dataset(X, y)
    if isinstance(features, int) or not X.schema.header:
        kept = list(range(features if isinstance(features, int) else len(features)))
        if len(X.names) != len(kept) + 1 or y is not None:
            return Dataset(X, y)
    else:
        kept = find([name.strip() for name in features], X.names, X.where)
    spare = [n for n in range(len(X.names)) if n not in kept]
    if y is not None or len(spare) != 1:
        return Dataset(X.select(kept), y)
    name, column, X = X.names[spare[0]], X.columns[spare[0]], X.select(kept)
    say(f"column {quoted(name)} is taken for the label")
    y = np.asarray(column)
    if y.dtype.kind == "f" and np.isfinite(y).all() and (y == y.round()).all():
        y = y.astype(np.int64)
    return Dataset(replace(X, schema=replace(X.schema, label=name)), y, name)

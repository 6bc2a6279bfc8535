"""Labels: from the user's own to class numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sw.data.limits import check_limit
from sw.data.table import key
from sw.errors import UserError
from sw.progress import say
from sw.remarks import listed, named, quoted

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHICH = "name the column of classes with --label"


def label_array(y: Any) -> np.ndarray:
    """Labels as a flat array of numbers, truth values or text."""
    array = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1:
        raise UserError(
            f"the labels have shape {array.shape}",
            "give one label a sample; for one-hot rows, that is y.argmax(axis=1)",
        )
    if array.dtype.kind in "OT":
        items = array.tolist()
        kinds = set(map(type, items))
        if all(issubclass(kind, str) for kind in kinds):
            return array.astype(object)
        _refuse_missing([item is None or str(item) in ("nan", "<NA>") for item in items])
        array = np.array(items)
        if array.ndim != 1:
            return label_array(array)
        if array.dtype.kind == "O" or any(issubclass(kind, str) for kind in kinds):
            raise UserError(
                f"the labels are of type {named(sorted(kind.__name__ for kind in kinds))}",
                "make them all numbers or all text",
            )
    if array.dtype.kind == "f":
        _refuse_missing(~np.isfinite(array))
    return array


def classes_of(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, sorted and in the user's type, and each sample's index into them."""
    labels, classes = _distinct(label_array(y))
    if len(labels) < 2:
        raise UserError(
            f"the data has only one class, {quoted(labels[0])}" if len(labels) else "no labels",
            f"give samples of two classes or more, or {_WHICH}",
        )
    counts = np.bincount(classes)
    _refuse_continuous(labels, counts)
    check_limit("classes", len(labels))
    if len(tiny := np.flatnonzero(counts <= 2)):
        few = listed((f"{quoted(labels[n])} ({counts[n]})" for n in tiny), len(tiny))
        say(f"classes with too few rows to learn well or to measure: {few}")
    say_alike(label_texts(labels), "classes")
    return labels, classes.astype(np.int64, copy=False)


def label_texts(labels: np.ndarray) -> list[str]:
    return [
        each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in labels
    ]


def as_written(texts: list[str]) -> np.ndarray:
    """Labels from a file: whole numbers if each would print the same as one, else the text."""
    if all(_WHOLE.fullmatch(text) for text in texts):
        return np.array([int(text) for text in texts], np.int64)
    return np.array(texts, object)


def class_numbers(labels: np.ndarray, y: Any) -> np.ndarray:
    """Each of `y`'s index into `labels`, or -1. Failing an exact match, 7, "7" and "7.0" match."""
    texts = label_texts(labels)
    exact = {text: n for n, text in enumerate(texts)}
    loose = {_value(text): n for n, text in enumerate(texts)}
    if len(loose) < len(exact):  # the model tells 7 from 007
        loose = {}
    seen, index = _distinct(label_array(y))
    found = [exact.get(text, loose.get(_value(text), -1)) for text in label_texts(seen)]
    return np.array(found, np.int64)[index]


def say_alike(texts: Sequence[str], what: str) -> None:
    """Point out what may be one word, typed in several ways."""
    spellings = Counter(map(_value, texts))
    if alike := [text for text in texts if spellings[_value(text)] > 1]:
        say(f"these look alike, and are separate {what}: {named(alike)}")


def _distinct(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if array.dtype.kind != "O":
        return np.unique(array, return_inverse=True)
    items = array.tolist()  # sorting a million Python strings would be slow
    number = {label: n for n, label in enumerate(sorted(set(items), key=_order))}
    return np.array(list(number), object), np.fromiter(map(number.get, items), np.int64, len(items))


def _value(text: str) -> float | str:
    return _order(text)[0] if NUMBER.fullmatch(text) else key(text).rstrip(".")


def _order(label: str) -> tuple[float, str]:
    """Text sorts as text, but numbers written as text sort by value: 2 comes before 10."""
    return (float(label.replace(",", ".")) if NUMBER.fullmatch(label) else np.inf, label)


def _refuse_missing(missing: Any) -> None:
    if len(rows := np.flatnonzero(missing) + 1):
        raise UserError(
            f"no label in row {listed(rows, len(rows))}", "label those rows, or leave them out"
        )


def _refuse_continuous(labels: np.ndarray, counts: np.ndarray) -> None:
    """Classes repeat. Measurements seldom do, and fractions have to be few to count as classes."""
    values = np.array([_order(str(label))[0] for label in labels[:2000]])
    numeric = np.isfinite(values).mean() > 0.9
    fractions = numeric and (values != values.round()).any()
    rows, singles = counts.sum(), np.mean(counts == 1)
    if fractions:
        continuous = len(labels) > 20 or (len(labels) > 5 and np.mean(counts <= 2) > 0.3)
        continuous |= len(labels) > 2 and singles > 0.5
    else:
        continuous = len(labels) > 10 and singles > 0.5 and len(labels) > rows / 2
        continuous |= numeric and len(labels) > 30 and np.mean(counts <= 2) > 0.3
    if continuous:
        raise UserError(
            f"the labels look {'continuous' if numeric else 'like IDs'}: "
            f"{len(labels):,} different values in {rows:,} rows, such as {named(labels[:3])}",
            f"{_WHICH}, or group the values into classes",
        )

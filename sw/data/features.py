"""Deciding which of a training table's columns are features, and which of those are numbers."""

import re
from dataclasses import replace

import numpy as np

from sw.data.labels import say_alike
from sw.data.limits import check_limit
from sw.data.table import Column, Table, find
from sw.errors import UserError
from sw.progress import say
from sw.remarks import listed, named, quoted

_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__", re.IGNORECASE)
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|#|№|n[or]\.?|idx|index|(row|sample)[\W_]?id"
    r"|(row|record|serial)[\W_]?(n[or]\.?|num|number|names?)?)|.*[a-z]I[dD]"
)
_QUANTITY = r"^[-+(]?[$€£¥]?\s?[-+]?\d[\d.,'\s]*(\D{0,8})$"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T]\d\d?:.*)?$"


def settle(table: Table) -> Table:
    """`table` without its row numbers and IDs, and with text only where it names categories."""
    if table.settled:
        return table
    table = replace(table, columns=tuple(_typed(table, n) for n in range(len(table.columns))))
    kept = []
    for n, name in enumerate(table.names):
        if reason := _useless(table, n):
            say(f"left out column {quoted(name)}: {reason}")
        else:
            kept.append(n)
    if not kept:
        raise UserError(
            f"{table.where} has no column to learn from",
            "give it a column of numbers or categories beside the label",
        )
    table = table.select(kept)
    find(table.names, table.names, table.where)
    categories = table.categories()
    for name, each in categories.items():
        check_limit("categories", len(each), f"column {quoted(name)}")
        say_alike(each, f"categories of {quoted(name)}")
    if categories:
        counts = (f"{quoted(name)} ({len(each)})" for name, each in categories.items())
        say(f"columns of categories: {listed(counts, len(categories))}")
    return replace(table, settled=True)


def _typed(table: Table, position: int) -> Column:
    """Numbers if the column holds no word. Words among numbers must be as regular as categories."""
    column, name = table.columns[position], table.names[position]
    if isinstance(column, np.ndarray):
        return column
    from sw.data.cells import category_text, parse

    values, is_word = parse(column)
    if not is_word.any():
        return values
    column = category_text(column)
    if table.schema.header and names_rows(name) and column.n_unique() > 0.9 * len(column):
        return column
    numbers, words = values[~np.isnan(values)], column.filter(is_word)
    distinct = len(np.unique(numbers))
    if len(words) > len(numbers) and distinct <= max(words.n_unique(), 2):
        units = words.str.extract(_QUANTITY).drop_nulls()  # "12 kg" and "$5" are not categories
        if words.str.contains(_DATE).all():
            return column
        if len(units) <= len(words) / 2 or units.n_unique() > 2 or words.n_unique() <= 5:
            return column
    elif distinct <= 10 and words.unique_counts().to_numpy().min() >= max(10, len(column) / 10):
        say(f"column {quoted(name)} is read as categories: it has {named(words.unique().sort())}")
        return column
    raise table.not_a_number(position, int(is_word.argmax()))


def _is_index(name: str) -> bool:
    """Whether a column is named as pandas and R name an index that they save."""
    return bool(_INDEX.fullmatch(name))


def names_rows(name: str) -> bool:
    return _is_index(name) or bool(_ID.fullmatch(name))


def counts_rows(column: np.ndarray) -> bool:
    """Whether `column` has each number from 0 or 1 up, once, in any order."""
    start = column.min(initial=2)
    counting = len(column) >= 10 and start in (0, 1)
    return counting and np.array_equal(np.sort(column), start + np.arange(len(column)))


def _useless(table: Table, position: int) -> str | None:
    """Why nothing can be learnt from a column, if that is so."""
    column, name, rows = table.columns[position], table.names[position], len(table)
    if table.schema.header and _is_index(name):
        return "it has no name, like a saved index"
    called_id = table.schema.header and names_rows(name)
    if not isinstance(column, np.ndarray):
        present = column.drop_nulls()
        if present.str.contains(_DATE).all():
            return "it holds dates"
        if present.n_unique() == 1:
            return "it is the same in every row"
        if present.n_unique() > 0.9 * len(present) and (called_id or len(present) >= 10):
            return "nearly every row has its own text, like an ID"
        return None
    if np.isnan(column).all():
        return "it is empty"
    if len(table.columns) == 1:
        return None
    if called_id and (column == column.round()).all() and len(np.unique(column)) > 0.9 * rows:
        return "it is an ID"
    at_edge = position in (0, len(table.columns) - 1)
    return "it numbers the rows" if at_edge and counts_rows(column) else None

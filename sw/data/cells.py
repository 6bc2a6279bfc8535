"""What a cell's text means: a number, a missing value or a category. This module loads polars."""

from collections.abc import Sequence

import numpy as np
import polars as pl

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "?", "-", "--", ".")
MISSING += ("\\n", "\N{EN DASH}", "\N{EM DASH}")
_TRUTH = {"true": "1", "false": "0"}


def text(cells: Sequence[str | None] | pl.Series) -> pl.Series:
    """Cells without their outer spaces, in one Unicode form, and null where empty."""
    column = pl.Series(cells, dtype=pl.String).str.strip_chars()
    return column.str.normalize("NFC").replace("", None)


def category_text(column: pl.Series) -> pl.Series:
    """As `text`, and with one plain space for any gap inside."""
    return text(column).str.replace_all(r"\s+", " ")


def plain(column: pl.Series) -> np.ndarray | pl.Series:
    """A polars column of any type, as floats or as text."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return text([None if cell is None else str(cell) for cell in column.to_list()])
    return text(column.cast(pl.String))


def parse(column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number or NaN, and which cells are words: neither a number nor missing."""
    words = np.zeros(len(column), bool)
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        values = column.str.strip_chars().cast(pl.Float64, strict=False)
    if values.null_count() == column.null_count():
        return values.to_numpy(), words
    rest = (values.is_null() & column.is_not_null()).arg_true().to_numpy()
    odd = column[rest].str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    odd = odd.str.replace("\N{MINUS SIGN}", "-", literal=True).replace(_TRUTH)
    found = odd.cast(pl.Float64, strict=False)
    words[rest] = (found.is_null() & ~odd.is_in(MISSING)).to_numpy()
    numbers = values.to_numpy(writable=True)
    numbers[rest] = found.to_numpy()
    return numbers, words


def category_numbers(column: np.ndarray | pl.Series, categories: Sequence[str]) -> np.ndarray:
    """Each cell's position in `categories`: NaN if it is missing, and -1 if it is new.

    A cell that matches none as written may match one in another case.
    """
    if isinstance(column, np.ndarray):
        column = text([None if value != value else f"{value:.15g}" for value in column.tolist()])
    exact = {name: float(n) for n, name in enumerate(categories)}
    loose = dict.fromkeys(MISSING, np.nan) | {name.casefold(): n for name, n in exact.items()}
    seen = column.drop_nulls().unique()
    cells = category_text(seen).fill_null("")
    meaning = [exact.get(cell, loose.get(cell.casefold(), -1.0)) for cell in cells]
    return column.replace_strict(seen, meaning, default=None, return_dtype=pl.Float64).to_numpy()

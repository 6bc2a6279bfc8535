"""Samples in memory: a numeric array, or a `Table` of columns. Frames and lists become these."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sw.errors import UserError
from sw.remarks import named, quoted

if TYPE_CHECKING:
    import polars as pl

type Column = np.ndarray | pl.Series
"""Numbers, with NaN where one is missing; or text, with null."""


@dataclass(frozen=True)
class Schema:
    """The columns of the training data, by which later data is understood.

    `source` has every column, in order, and `features` those that the model reads. Without a
    `header` the names are column numbers from 1.
    """

    source: tuple[str, ...]
    features: tuple[str, ...]
    header: bool
    label: str | None = None

    @classmethod
    def numbered(cls, count: int) -> Schema:
        names = tuple(str(n + 1) for n in range(count))
        return cls(names, names, header=False)

    def locate(self, other: Schema, where: str) -> list[int]:
        """The position of each of our features among `other`'s: by name, else by count."""
        if self.header and other.header:
            return find(self.features, other.features, where)
        unlabelled = tuple(name for name in self.source if name != self.label)
        for layout in (self.features, self.source, unlabelled):
            if len(layout) == len(other.features):
                position = {name: n for n, name in enumerate(layout)}
                return [position[name] for name in self.features]
        raise UserError(
            f"{where} has {len(other.features)} columns, and the model takes {len(self.features)}",
            f"give it a header that names the columns {named(self.features)}"
            if self.header
            else "give the columns that the model was trained on, in the same order",
        )


@dataclass(frozen=True, eq=False)
class Table:
    """One column for each of `schema.features`. `rows` has each row's number in its source."""

    schema: Schema
    columns: tuple[Column, ...]
    rows: np.ndarray
    where: str = "the data"
    settled: bool = False
    """Which columns are features, and which of them are numbers, has been decided."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.schema.features

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Table:
        index = rows if isinstance(rows, slice) else np.arange(len(self))[rows]
        return replace(self, columns=tuple(c[index] for c in self.columns), rows=self.rows[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array([self.numbers(n) for n in range(len(self.columns))], dtype or float).T

    def select(self, positions: Sequence[int]) -> Table:
        schema = replace(self.schema, features=tuple(self.names[n] for n in positions))
        return replace(self, schema=schema, columns=tuple(self.columns[n] for n in positions))

    def categories(self) -> dict[str, tuple[str, ...]]:
        """The distinct values of each column of text."""
        return {
            name: tuple(column.drop_nulls().unique().sort())
            for name, column in zip(self.names, self.columns, strict=True)
            if not isinstance(column, np.ndarray)
        }

    def numbers(self, position: int) -> np.ndarray:
        """A column that has to hold numbers."""
        column = self.columns[position]
        if isinstance(column, np.ndarray):
            return column
        from sw.data.cells import parse

        values, words = parse(column)
        if words.any():
            raise self.not_a_number(position, int(words.argmax()))
        return values

    def not_a_number(self, position: int, row: int) -> UserError:
        return UserError(
            f"{self.where}, row {self.rows[row]}, column {quoted(self.names[position])}: "
            f"{quoted(self.columns[position][row])} is not a number",
            "write a bare number, or nothing to have it filled in; --drop leaves out a column",
        )


def key(name: str) -> str:
    """A column's name without its case, spacing and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find(wanted: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    """Where each of `wanted` stands in `names`: as written, or else by its `key`."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for n, name in enumerate(names):
        exact.setdefault(name, []).append(n)
        loose.setdefault(key(name), []).append(n)
    taken = set(wanted)
    found = [
        exact.get(name) or [n for n in loose.get(key(name), []) if names[n] not in taken]
        for name in wanted
    ]
    if absent := [name for name, at in zip(wanted, found, strict=True) if not at]:
        raise UserError(
            f"{where} has no column {named(absent)}",
            f"add it, or correct its name; the columns there are {named(names)}",
        )
    if twice := [name for name, at in zip(wanted, found, strict=True) if len(at) > 1]:
        raise UserError(
            f"{where} has more than one column {named(dict.fromkeys(twice))}",
            "give each column a name of its own",
        )
    return [at[0] for at in found]


def samples(X: Any) -> np.ndarray | Table:
    """Any array, list of rows or data frame, as a numeric array or a table."""
    if isinstance(X, Table):
        return X
    if hasattr(X, "iloc") and X.ndim == 2:
        columns = [_pandas_column(X.iloc[:, n]) for n in range(X.shape[1])]
        return _table(list(X.columns), columns, len(X))
    if hasattr(X, "get_columns"):
        from sw.data.cells import plain

        return _table(X.columns, [plain(column) for column in X.get_columns()], len(X))
    if isinstance(X, list | tuple) and X and all(isinstance(row, dict) for row in X):
        names = list(dict.fromkeys(name for row in X for name in row))
        return _table(names, [_column([row.get(name) for row in X]) for name in names], len(X))
    array = _array(X)
    if array.dtype.kind in "biuf":
        return array
    if array.ndim != 2 or array.dtype.kind not in "OUT":
        raise UserError(
            f"the samples are {array.dtype} values of shape {array.shape}",
            "give real numbers, one sample a row; only a table may hold text",
        )
    cells = np.asarray(X, object)
    return _table(range(cells.shape[-1]), [_column(column) for column in cells.T], len(cells))


def numbers(X: Any) -> np.ndarray:
    """Samples that hold no categories, as floats. A missing value is NaN."""
    return np.asarray(samples(X), float)


def take(X: Any, rows: Any) -> np.ndarray | Table:
    """The samples that `rows` selects: indices, a mask or a slice."""
    return samples(X)[rows]


def _array(X: Any) -> np.ndarray:
    if hasattr(X, "toarray"):
        from sw.data.limits import check_size

        check_size(*X.shape)
        return X.toarray()
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float), np.nan)
    try:
        return np.asarray(X)
    except ValueError as error:
        raise UserError(
            "the samples are not all of one size", "give every row the same number of values"
        ) from error


def _table(names: Sequence[Any], columns: list[Column], rows: int) -> Table:
    schema = Schema.numbered(len(names))
    if any(isinstance(name, str) for name in names):
        written = tuple(str(name).strip() for name in names)
        schema = Schema(written, written, header=True)
    return Table(schema, tuple(columns), np.arange(1, rows + 1))


def _pandas_column(series: Any) -> Column:
    if series.dtype.kind in "biuf":
        return series.to_numpy(float, na_value=np.nan)
    return _column(series.astype(object).where(series.notna(), None).tolist())


def _column(cells: Any) -> Column:
    real = (int, float, np.integer, np.floating, np.bool_, type(None))
    if all(isinstance(cell, real) for cell in cells):
        return np.array(cells, float)
    from sw.data.cells import text

    return text([None if cell is None or cell != cell else str(cell) for cell in cells])

"""From a file's table to samples and labels: which column is which."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sw.data.cells import parse, plain
from sw.data.dataset import Dataset
from sw.data.encoder import Encoder
from sw.data.features import counts_rows, names_rows, settle
from sw.data.labels import as_written
from sw.data.limits import check_limit
from sw.data.numerals import Numerals
from sw.data.table import Column, Schema, Table, find, key
from sw.errors import UserError
from sw.progress import say
from sw.remarks import counted, listed, named, quoted

_LABEL_NAMES = ("label", "class", "target")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum)\b.*", re.IGNORECASE)


def joined(blocks: Iterable[Table], where: str) -> Table:
    """All of a file's blocks as one table."""
    kept, rows = [], 0
    for block in blocks:
        kept.append(block)
        rows += len(block)
        check_limit("rows", rows, f"{where}, so far,")
        check_limit("cells", rows * len(block.columns), f"{where}, so far,")
    if not rows:
        raise _no_rows(where)
    parts = zip(*(block.columns for block in kept), strict=True)
    columns = tuple(pl.concat(part, rechunk=False) for part in parts)
    return replace(kept[0], columns=columns, rows=np.concatenate([block.rows for block in kept]))


def _no_rows(where: str) -> UserError:
    return UserError(f"{where} has no rows of data", "give a table with one sample a row")


def for_training(
    table: Table, numerals: Numerals, label: str | None, drop: Sequence[str], labelled: bool
) -> Dataset:
    """The label is the last column unless named. Rows without one are left out."""
    if not len(table := _without_filler(table)):
        raise _no_rows(table.where)
    dropped = {position(name, table) for name in drop}
    rest = [n for n in range(len(table.names)) if n not in dropped]
    at = position(label, table) if label is not None else None
    if at is None and labelled and rest:
        at = _last_column(table, rest)
    y = name = None
    if at is not None:
        name, missing = table.names[at], _blank(table.columns[at])
        if missing.all():
            raise UserError(
                f"{table.where} has nothing in its label column, {quoted(name)}",
                "name the column of classes with --label",
            )
        if missing.any():
            rows = table.rows[missing]
            say(f"left out {counted(len(rows), 'row')} with no label: {listed(rows, len(rows))}")
            table = table[~missing]
        y = _labels(table.columns[at])
    X = _plain(table.select([n for n in rest if n != at]), numerals, set())
    X = replace(X, schema=replace(X.schema, label=name))
    return Dataset(settle(X), y, name)


def for_model(
    blocks: Iterable[Table], numerals: Numerals, encoder: Encoder, label: str | None, where: str
) -> Iterator[Dataset]:
    """Each block's columns as the model takes them, and its labels if every row has one."""
    wanted, match = encoder.columns, None
    for block in blocks:
        if not len(block := _without_filler(block)):
            continue
        features, at = match = match or _match(block, wanted, label)
        X = _plain(
            replace(block.select(features), schema=wanted), numerals, set(encoder.categories)
        )
        columns = tuple(
            X.columns[n] if name in encoder.categories else X.numbers(n)
            for n, name in enumerate(wanted.features)
        )
        X = replace(X, columns=columns, settled=True)
        if at is None or _blank(block.columns[at]).any():
            yield Dataset(X)
        else:
            yield Dataset(X, _labels(block.columns[at]), block.names[at])
    if match is None:
        raise _no_rows(where)


def position(name: str, table: Table) -> int:
    """The column that an option names, by its name or its number from 1."""
    name = name.strip()
    is_name = table.schema.header and key(name) in map(key, table.names)
    if name.isdecimal() and not is_name:
        if 1 <= int(name) <= len(table.names):
            return int(name) - 1
    if not table.schema.header:
        raise UserError(
            f"{table.where} has no header, so no column is named {quoted(name)}",
            f"give the column's number, from 1 to {len(table.names)}",
        )
    return find([name], table.names, table.where)[0]


def _last_column(table: Table, among: list[int]) -> int:
    """The last, but for the index that pandas puts at the end of a Parquet file."""
    at = next((n for n in reversed(among) if not table.names[n].startswith("__index")), among[-1])
    likelier = [table.names[n] for n in among if key(table.names[n]) in _LABEL_NAMES]
    if likelier and key(table.names[at]) not in _LABEL_NAMES:
        say(
            f"the label is the last column, {quoted(table.names[at])}; "
            f"if it should be {quoted(likelier[0])}, name that with --label"
        )
    return at


def _match(table: Table, wanted: Schema, label: str | None) -> tuple[list[int], int | None]:
    """Where the model's features are in `table`, and where the label is."""
    at = position(label, table) if label is not None else None
    rest = [n for n in range(len(table.names)) if n != at]
    if wanted.header and table.schema.header:
        features = find(wanted.features, table.names, table.where)
        spare = [n for n in rest if n not in features and not names_rows(table.names[n])]
        spare = [
            n for n in spare if wanted.label is None or key(table.names[n]) == key(wanted.label)
        ]
        return features, spare[-1] if at is None and spare else at

    if table.schema.header and len(wanted.source) - len(wanted.features) <= bool(wanted.label):
        ids = [n for n in rest if names_rows(table.names[n])]
        ids = [n for n in ids if pl.Series(table.columns[n]).n_unique() == len(table)]
        if len(rest) - len(ids) >= len(wanted.features):
            rest = [n for n in rest if n not in ids]
    if at is None and wanted.label is None and len(rest) == len(wanted.source) + 1:
        at = rest.pop()
    elif at is None and wanted.label is not None and len(rest) == len(wanted.source):
        at = rest[wanted.source.index(wanted.label)]
    features = [rest[n] for n in wanted.locate(Schema.numbered(len(rest)), table.where)]
    if len(features) < len(table.names):
        if len(features) > 1 and counts_rows(_numbers(table.columns[features[0]])):
            raise UserError(
                f"{table.where} has row numbers where the model takes its first feature",
                "remove that column",
            )
        unused = [name for n, name in enumerate(table.names) if n not in features]
        say(f"{table.where}: columns are matched by position, without column {named(unused)}")
    elif wanted.header:
        say(f"{table.where} has no header, so its columns are taken for {named(wanted.features)}")
    return features, at


def _plain(table: Table, numerals: Numerals, categories: set[str]) -> Table:
    columns = tuple(c if c.dtype == pl.String else plain(pl.Series(c)) for c in table.columns)
    return numerals.standardise(replace(table, columns=columns), categories)


def _numbers(column: Column) -> np.ndarray:
    """NaN wherever a cell is no number."""
    cells = plain(pl.Series(column))
    return cells if isinstance(cells, np.ndarray) else parse(cells)[0]


def _labels(column: Column) -> np.ndarray:
    column = pl.Series(column)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.to_numpy()
    cells = pl.Series(plain(column))
    seen = cells.unique().to_list()
    return as_written(seen)[cells.cast(pl.Enum(seen)).to_physical().to_numpy()]


def _blank(column: Column) -> np.ndarray:
    cells = plain(pl.Series(column))
    return np.isnan(cells) if isinstance(cells, np.ndarray) else cells.is_null().to_numpy()


def _without_filler(table: Table) -> Table:
    """Without a sheet's empty rows, and without the totals under it."""
    if any(column.dtype != pl.String for column in table.columns):
        return table
    empty = np.arange(len(table))
    for column in table.columns:
        if len(empty):
            empty = empty[
                (pl.Series(column[empty]).str.strip_chars().fill_null("") == "").to_numpy()
            ]
    if len(empty):
        table = table[np.delete(np.arange(len(table)), empty)]
    if len(table) > 2 and any(_TOTAL.fullmatch(column[-1] or "") for column in table.columns):
        for values in map(_numbers, table.columns):
            if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1]):
                say(f"{table.where}: left out row {table.rows[-1]}, which holds totals")
                return table[:-1]
    return table

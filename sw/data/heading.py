"""Finding where a table starts: below any title, with or without a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sw.data.cells import MISSING
from sw.data.encoder import Encoder
from sw.data.table import Schema, key
from sw.errors import UserError
from sw.progress import say
from sw.remarks import listed, named

HEAD_ROWS = 200
_NUMERAL = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d[\d.,'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]*)?[.,]?\d\.?"
    r"(e[-+]?\d+)?|inf|infinity)|true|false",
    re.IGNORECASE,
)

Row = list[str]


@dataclass(frozen=True)
class Clues:
    """What is known of a table before it is read."""

    names: Sequence[str] = ()
    """Columns that its header must have, if it has one."""
    categories: Collection[str] = ()
    """Words that its data may hold."""
    width: int = 1
    """The fewest columns that it can have."""

    @classmethod
    def of(cls, encoder: Encoder | None, label: str | None) -> Clues:
        if not encoder:
            return cls(names=[label] if label and not label.isdecimal() else [], width=2)
        words = {word for each in encoder.categories.values() for word in each}
        names = encoder.columns.features
        return cls(names if encoder.columns.header else (), words, len(names))


@dataclass(frozen=True)
class Heading:
    schema: Schema
    start: int
    """The index of the first row below the header."""


def is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell))


def find_heading(head: Sequence[Row], clues: Clues, where: str) -> Heading:
    """Understand a table from its first rows, and say which rows above its data are left out."""
    rows = {n: row for n, raw in enumerate(head) if any(row := [cell.strip() for cell in raw])}
    if not rows:
        raise UserError(f"{where} is empty", "give a table with one sample a row")
    body = list(rows.values())[len(rows) // 2 :]
    lengths = Counter(map(len, body))
    length = max(lengths, key=lambda n: (lengths[n], n))
    columns = [list(cells) for cells in zip(*(r for r in body if len(r) == length), strict=True)]
    numeric = {n for n, cells in enumerate(columns) if _mostly_numerals(cells)}
    used = sum(map(any, columns))

    header = _named_header(rows, clues.names, used)
    if header is None:
        header = _guessed_header(rows, numeric, used, clues)
    if header is None:
        start = next((n for n, row in rows.items() if not _is_title(row, used)), min(rows))
        width = max(
            _filled_width(row) for n, row in rows.items() if n >= start and len(row) <= length
        )
        schema = Schema.numbered(max(width, min(clues.width, length)))
    else:
        names = rows[header]
        names[0] = re.sub(r"^#\s+(?=\S)", "", names[0])  # as NumPy writes a header
        if len(names) == length - 1 and all(columns[-1]) and _like_an_index(columns[0]):
            say(f"{where}: the header is one name short, so the first column is taken for an index")
            names = ["", *names]
        names = tuple(names[: max(_filled_width(names), _filled_width([*map(any, columns)]))])
        if not clues.names and sum(map(is_numeral, names)) > len(names) / 2:
            say(f"{where}: row {header + 1} is taken for the header: {named(names)}")
        schema, start = Schema(names, names, header=True), header + 1
        start += _is_units(rows.get(start, []), numeric)
    if skipped := [n + 1 for n in rows if n < start and n != header]:
        say(f"{where}: left out row {listed(skipped, len(skipped))}, above the data")
    return Heading(schema, start)


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not is_numeral(cell)


def _mostly_numerals(cells: Sequence[str]) -> bool:
    return sum(map(is_numeral, cells)) > sum(map(_is_word, cells))


def _filled_width(row: Sequence[object]) -> int:
    return max((n + 1 for n, cell in enumerate(row) if cell), default=0)


def _like_an_index(cells: list[str]) -> bool:
    whole = all(cell.isdecimal() or _is_word(cell) for cell in cells)
    return whole and len(set(cells)) == len(cells)


def _is_title(row: Row, used: int) -> bool:
    return row[0].startswith("# ") or (used > 1 and _is_word(row[0]) and not any(row[1:]))


def _is_units(row: Row, numeric: set[int]) -> bool:
    """Nothing but units, and only under the columns of numbers."""
    filled = {n: cell for n, cell in enumerate(row) if cell}
    units = [cell for cell in filled.values() if cell != "-"]
    under_numbers = all(n in numeric or cell == "-" for n, cell in filled.items())
    return len(filled) > 1 and under_numbers and all(map(_is_word, units))


def _named_header(rows: dict[int, Row], names: Sequence[str], used: int) -> int | None:
    """The first row with all of `names`; or with most, if they are words that data cannot be."""
    wanted = set(map(key, names))
    enough = len(wanted) if any(map(is_numeral, wanted)) else len(wanted) // 2 + 1
    for n, row in rows.items():
        if (
            wanted
            and len(wanted.intersection(map(key, row))) >= enough
            and len(set(row) - {""}) > used / 2
        ):
            return n
        if sum(map(is_numeral, row)) > max(len(row) / 2, 1):
            return None
    return None


def _guessed_header(rows: dict[int, Row], numeric: set[int], used: int, clues: Clues) -> int | None:
    """The fullest row of names above the first row of data."""
    candidates: dict[int, int] = {}
    for n, row in rows.items():
        filled = {at: cell for at, cell in enumerate(row) if cell}
        if len(filled) <= used / 2:
            continue
        below = [other for m, other in rows.items() if m > n]
        over_numbers = [cell for at, cell in filled.items() if at in numeric]
        words = sum(map(_is_word, over_numbers))
        others = [(at, cell) for at, cell in filled.items() if at not in numeric and _is_word(cell)]
        recurs = others and all(cell in _column(below, at) for at, cell in others)
        if words > sum(map(is_numeral, over_numbers)) and not (recurs and words == 1):
            candidates[n] = len(set(filled.values()))
            continue
        known = sum(cell in clues.categories for cell in filled.values()) >= len(filled) / 2
        if not known and (_numbers_as_names(row, below) if numeric else _unlike(row, below)):
            candidates[n] = len(set(filled.values()))
        break
    return max(candidates, key=candidates.__getitem__, default=None)


def _column(rows: list[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row)]


def _unlike(row: Row, below: list[Row]) -> bool:
    """In a table of words, a header's mostly do not come again in their columns."""
    return sum(cell in _column(below, at) for at, cell in enumerate(row) if cell) < len(row) / 2


def _numbers_as_names(row: Row, below: list[Row]) -> bool:
    """A header such as `0,1,2`, or `400,410,420,class`: ordered numbers, and words that are odd."""
    numbers = [cell for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)]
    words = [(at, cell) for at, cell in enumerate(row) if _is_word(cell)]
    if len(below) + len(numbers) < 7 or any(cell in _column(below, at) for at, cell in words):
        return False
    odd = any(
        _mostly_numerals(cells := _column(below, at)) or len(set(cells)) <= len(cells) / 2
        for at, _ in words
    )
    if numbers == [str(n) for n in range(len(numbers))] and len(numbers) >= 2:
        return odd or (
            len(numbers) >= 3 and row[: len(numbers)] not in [r[: len(numbers)] for r in below]
        )
    steps = np.diff(np.array(numbers, float))
    ordered = (steps > 0).all() or (steps < 0).all()
    years = len(numbers) == 2 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    only = len(numbers) == sum(map(is_numeral, row))
    return odd and bool(ordered) and only and (years or len(numbers) >= 3)

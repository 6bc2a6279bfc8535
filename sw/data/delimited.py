"""CSV and its kin, in blocks: flat in memory, and live on a pipe.

polars splits a block whose rows are all regular. Any other goes through the `csv` module, which
keeps each row's own length, so that a short row is refused and never padded.
"""

import csv
import io
import re
import select
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import polars as pl

from sw.data.heading import HEAD_ROWS, Clues, Row, find_heading, is_numeral
from sw.data.limits import check_limit
from sw.data.table import Schema, Table
from sw.errors import UserError
from sw.remarks import counted

BLOCK_BYTES = 1 << 24
_HEAD_CELLS = 50_000
_SEPARATORS = "\t;|, "
_END = "\0"

Stream = BinaryIO | io.BufferedIOBase


class Delimited:
    """An open file of text. Iterating gives its rows below the header, as tables of text."""

    def __init__(self, stream: Stream, clues: Clues, where: str) -> None:
        self._where, self._row = where, 1
        self._blocks = _blocks(stream, where)
        text = ""
        for block in self._blocks:  # a live source may give its title before its table
            text += self._decode(block).removeprefix("\N{BYTE ORDER MARK}")
            self.separator = _separator(text)
            head, _ = self._split(text, HEAD_ROWS)
            if len(head) == HEAD_ROWS or any(sum(map(bool, row)) >= clues.width for row, _ in head):
                break
        self.separator = _separator(text)
        head, _ = self._split(text, HEAD_ROWS)
        rows = [[] if re.fullmatch("sep=.?", "".join(row)) else row for row, _ in head]
        check_limit("values a sample", max(map(len, rows), default=0), where)
        heading = find_heading(rows, clues, where)
        self.schema: Schema = heading.schema
        self._row += heading.start
        self._first = text[head[heading.start - 1][1] if heading.start else 0 :].encode()

    def __iter__(self) -> Iterator[Table]:
        rest, blocks = b"", chain([self._first], self._blocks)
        for block in blocks:
            block, rest = rest + block, b""
            if (table := self._regular(block)) is None:
                text = self._decode(block)
                records, used = self._split(text)
                table, rest = self._irregular([row for row, _ in records]), text[used:].encode()
            if len(table):
                yield table
        if rest:
            raise self._open_quote(self._row)

    def _regular(self, block: bytes) -> Table | None:
        """The block's rows, if each is one line with as many cells as the first."""
        separator, width = self.separator.encode(), len(self.schema.source)
        quotes = block.count(b'"') if b'"' in block else 0
        if separator == b" " or quotes % 2 or (quotes and re.search(rb' "|" ', block)):
            return None
        cells = len(
            next(iter(self._split(self._decode(block[: block.find(b"\n") + 1]))[0]), [[]])[0]
        )
        if cells < width:
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema={str(n): pl.String for n in range(cells)},
            )
        except pl.exceptions.PolarsError, OSError:
            return None
        columns, lines = frame.get_columns(), block.count(b"\n")
        inner = block.count(separator) - lines * (cells - 1)
        if quotes and inner > 0:
            inner -= sum(c.str.count_matches(self.separator, literal=True).sum() for c in columns)
        if len(frame) != lines or inner or any(c.null_count() < lines for c in columns[width:]):
            return None
        return self._table(columns[:width])

    def _irregular(self, rows: list[Row]) -> Table:
        width = len(self.schema.source)
        for n, row in enumerate(rows):
            if len(row) != width:
                blank = not "".join(row).strip()
                if not blank and (len(row) < width or "".join(row[width:]).strip()):
                    raise UserError(
                        f"{self._where}, row {self._row + n} has {counted(len(row), 'cell')}, "
                        f"and the table has {counted(width, 'column')}",
                        f"correct or remove that row; a cell that holds {self.separator!r} "
                        "needs double quotes around it",
                    )
                rows[n] = [""] * width if blank else row[:width]
        columns = list(zip(*rows, strict=True)) or [()] * width
        return self._table([pl.Series(c, dtype=pl.String).replace("", None) for c in columns])

    def _table(self, columns: list[pl.Series]) -> Table:
        rows = self._row + np.arange(len(columns[0]))
        self._row += len(rows)
        return Table(self.schema, tuple(columns), rows, self._where)

    def _split(self, text: str, most: int | None = None) -> tuple[list[tuple[Row, int]], int]:
        """Whole records, each with where it ends in `text`; and where the last one ends."""
        records: list[tuple[Row, int]] = []
        try:
            for record in _records(text, self.separator, most):
                records.append(record)
        except csv.Error as error:
            raise self._open_quote(self._row + len(records)) from error
        return records, records[-1][1] if records else 0

    def _decode(self, block: bytes) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            row = self._row + block.count(b"\n", 0, error.start)
            raise UserError(
                f"{self._where} is not UTF-8 text, from row {row}",
                'save the table as "CSV UTF-8" or as .xlsx',
            ) from error

    def _open_quote(self, row: int) -> UserError:
        return UserError(
            f"{self._where}, row {row} has a cell that does not end",
            'close its double quote; inside a quoted cell, write " twice',
        )


def _records(text: str, separator: str, most: int | None) -> Iterator[tuple[Row, int]]:
    """Records and their ends. With `most`, only a head: fewer if the rows are very wide."""
    position = cells = 0

    def lines() -> Iterator[str]:
        nonlocal position
        while position < len(text):
            start, position = position, text.index("\n", position) + 1
            yield text[start:position]
        position += 1
        yield _END

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    for count, row in enumerate(islice(reader, most)):
        if position > len(text) or (most and count > 20 and cells > _HEAD_CELLS):
            return
        cells += len(row)
        yield row, position


def _separator(text: str) -> str:
    """The separator that cuts most lines alike and leaves most numbers whole."""

    def score(separator: str) -> float:
        try:
            rows = [row for row, _ in _records(text, separator, 40) if "".join(row).strip()]
        except csv.Error:
            return 0
        widths = Counter(map(len, rows[len(rows) // 2 :]))
        width = max(widths, key=lambda n: (widths[n], n), default=0)
        cells = [cell.strip() for row in rows if len(row) == width for cell in row[:100]]
        numerals = sum(map(is_numeral, cells)) / max(len(cells), 1)
        uncut = any(re.search("[\t;|,]", cell) and not is_numeral(cell) for cell in cells)
        if width < 2 or (separator == " " and (uncut or numerals < 0.3)):
            return 0
        return sum(len(row) == width for row in rows) / len(rows) + 2 * numerals

    scores = {separator: score(separator) for separator in _SEPARATORS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _blocks(stream: Stream, where: str) -> Iterator[bytes]:
    """Whole lines, each ending in a line feed: all that is waiting, up to about a block."""
    rest, after_return = b"", False
    while piece := _waiting(stream):
        if after_return and piece.startswith(b"\n"):
            piece = piece[1:]
        after_return = piece.endswith(b"\r")
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines, end, rest = (rest + piece).rpartition(b"\n")
        if len(rest) > 2 * BLOCK_BYTES:
            raise UserError(f"{where} has a line of over {2 * BLOCK_BYTES:,} bytes", "give a table")
        if end:
            yield lines + end
    if rest:
        yield rest + b"\n"


def _waiting(stream: Stream) -> bytes:
    if not isinstance(stream, io.BufferedReader) or stream.seekable():
        return stream.read(BLOCK_BYTES)
    pieces = bytearray(stream.read1(1 << 20))
    while pieces and len(pieces) < BLOCK_BYTES and _is_ready(stream):
        if not (piece := stream.read1(1 << 20)):
            break
        pieces += piece
    return bytes(pieces)


def _is_ready(stream: Stream) -> bool:
    """Whether more comes at once. Windows cannot tell for a pipe, and gets smaller blocks."""
    try:
        return bool(select.select([stream], [], [], 0.001)[0])
    except OSError:
        return False

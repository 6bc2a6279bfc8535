"""Workbooks and Parquet files, as tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from sw.data.heading import HEAD_ROWS, Clues, find_heading
from sw.data.limits import check_limit
from sw.data.table import Schema, Table
from sw.progress import say
from sw.remarks import quoted

_BLOCK_CELLS = 1 << 21


def read_workbook(path: Path, clues: Clues) -> Table:
    """The largest visible sheet, as text."""
    import fastexcel

    book = fastexcel.read_excel(path)
    sheets = [book.load_sheet(n, header_row=None, n_rows=1) for n in range(len(book.sheet_names))]
    sheet = max(sheets, key=lambda s: (s.visible == "visible", s.total_height * s.width))
    check_limit("cells", sheet.total_height * sheet.width, str(path))
    if len(sheets) > 1:
        say(f"{path}: reading its largest sheet, {quoted(sheet.name)}")
    texts, numbers = (
        book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    columns = [_exact(*pair) for pair in zip(texts, numbers, strict=True)]
    head = zip(*(column.head(HEAD_ROWS).fill_null("") for column in columns), strict=True)
    heading = find_heading([list(row) for row in head], clues, str(path))
    kept = tuple(column[heading.start :] for column in columns[: len(heading.schema.source)])
    return Table(heading.schema, kept, np.arange(heading.start, len(texts)) + 1, str(path))


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """The library rounds a number that it turns into text; take those cells from the number."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text)


def read_parquet(path: Path) -> Iterator[Table]:
    """Blocks whose columns keep their own types."""
    scan = pl.scan_parquet(path, glob=False)
    names = tuple(name.strip() for name in scan.collect_schema().names())
    step = max(_BLOCK_CELLS // max(len(names), 1), 1)
    for start in range(0, scan.select(pl.len()).collect().item(), step):
        frame = scan.slice(start, step).collect()
        rows = start + 1 + np.arange(len(frame))
        yield Table(Schema(names, names, header=True), tuple(frame), rows, str(path))

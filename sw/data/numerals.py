"""Decimal commas and thousands separators. Where a number could mean two things, this stops."""

from dataclasses import dataclass, field

import polars as pl

from sw.data.table import Table
from sw.errors import UserError
from sw.remarks import quoted

_GAP = "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """A number whose decimal mark is `mark`."""
    whole = rf"(\d*|[1-9]\d{{0,2}}(({_GAP}|[{_OTHER[mark]}])\d{{3}})+)"
    return rf"^[-+\x{{2212}}]?{whole}([{mark}]\d+)?([eE][-+]?\d+)?$"


@dataclass
class Numerals:
    """Learns one file's decimal marks as it goes. `default` serves where the file gives no sign."""

    default: str | None
    marks: dict[str, str] = field(default_factory=dict)

    def standardise(self, table: Table, skip: set[str]) -> Table:
        """`table` with its numbers in plain form, except in the columns named in `skip`."""
        texts = {
            n: column
            for n, column in enumerate(table.columns)
            if isinstance(column, pl.Series) and table.names[n] not in skip
        }
        separated = rf"\d*,\d|\d{_GAP}\d|\.\d+\."
        if "," not in self.marks.values() and not any(
            _has_words(column) and column.str.contains(separated).any() for column in texts.values()
        ):
            return table
        fits = {}
        for n, column in texts.items():
            column = texts[n] = column.str.strip_chars()
            fit = {mark: column.str.contains(_pattern(mark)).fill_null(False) for mark in ".,"}
            if (fit["."] | fit[","]).sum() > column.str.contains(r"\d").sum() / 2:
                fits[n] = fit
                only = {mark: (fit[mark] & ~fit[_OTHER[mark]]).sum() for mark in ".,"}
                if any(only.values()):
                    self.marks.setdefault(table.names[n], max(only, key=only.__getitem__))
        columns = list(table.columns)
        for n, fit in fits.items():
            mark = self._mark(table, n, texts[n], fit)
            plain = texts[n].str.replace_all(f"{_GAP}|[{_OTHER[mark]}]", "")
            columns[n] = plain.str.replace(",", ".", literal=True).zip_with(fit[mark], texts[n])
        return Table(table.schema, tuple(columns), table.rows, table.where)

    def _mark(self, table: Table, n: int, column: pl.Series, fit: dict[str, pl.Series]) -> str:
        if mark := self.marks.get(table.names[n]):
            doubtful = fit[_OTHER[mark]] & ~fit[mark]
            doubt = "has another decimal mark than the rest of its column"
        else:  # every number here reads both ways: 7, 1,234 or 1.234
            seen = set(self.marks.values()) or {self.default}
            mark = seen.pop() if len(seen) == 1 else None
            unsure = {".": None, ",": r"\.", None: ","}[mark]
            doubtful = fit["."] & column.str.contains(unsure) if unsure else fit["."].clear()
            doubt = "could have thousands or decimals"
        if doubtful.any():
            row = doubtful.arg_true()[0]
            raise UserError(
                f"{table.where}, row {table.rows[row]}, column {quoted(table.names[n])}: "
                f"{quoted(column[row])} {doubt}",
                "write the numbers with one decimal mark, and without thousands separators",
            )
        return mark or "."


def _has_words(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).null_count() > column.null_count()

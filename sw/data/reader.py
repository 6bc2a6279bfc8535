"""The one reader of every command: it tells the format, and hands the file to that format's code.

Each format's library is imported only when a file needs it.
"""

import gzip
import math
import os
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from sw.data import arrays
from sw.data.dataset import IMAGE_SUFFIXES, Dataset
from sw.data.encoder import Encoded, Encoder, say_filled
from sw.data.table import Table
from sw.errors import UserError
from sw.progress import say
from sw.remarks import SHOWN, counted, listed

if TYPE_CHECKING:
    from sw.data.numerals import Numerals

Source = str | os.PathLike[str]

_BATCH_VALUES = 1 << 22
_TABLES = ("text", "workbook", "parquet")
_FORMATS = "CSV, TSV, xlsx, Parquet, .npz, IDX, LIBSVM text, or a folder of images by class"
_BY_SUFFIX = {".npz": "npz", ".npy": "npy", ".parquet": "parquet", ".pq": "parquet"}
_BY_SUFFIX |= dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook")
_BY_SUFFIX |= dict.fromkeys(IMAGE_SUFFIXES, "images")


def read(
    path: Source,
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    encoder: Encoder | None = None,
    labelled: bool = True,
    targets: bool = False,
) -> Dataset:
    """All of a file, a folder of images, or standard input (`-`).

    With an `encoder`, the columns are matched to it, and labels are optional. Without one, the
    label is a table's last column unless it is named, or the data is not `labelled`. `targets`
    says that each sample's label is a signal, as a filter's is.
    """
    with _explained(path) as where:
        kind = _format(path)
        if kind not in _TABLES:
            data = _whole(Path(path), kind, encoder, label or next(iter(drop), None))
        elif targets and labelled and not encoder:
            raise UserError(
                f"{where} is a table, which cannot hold a filter's targets",
                "give an .npz with signals as rows of X and their targets as rows of y",
            )
        else:
            from sw.data import columns

            with _tables(path, kind, encoder, label) as (blocks, numerals):
                table = columns.joined(blocks, where)
            if not encoder:
                return columns.for_training(table, numerals, label, drop, labelled)
            (data,) = columns.for_model([table], numerals, encoder, label, where)
    if data.y is None and labelled and not encoder:
        raise UserError(
            f"{where} has no labels",
            "an .npz needs an array y, IDX images their file of labels beside them, "
            "and images a subfolder for each class",
        )
    return data


def read_test(path: Source, training: Dataset) -> Dataset:
    """Test data, whose columns and label are understood as those of `training` were."""
    data = read(path, encoder=Encoder.outline(training.X))
    if data.y is None and training.y is not None:
        raise UserError(
            f"{_name(path)} does not have a label for every sample",
            "give the test data its labels as the training data has them",
        )
    return data


def read_batches(path: Source, *, encoder: Encoder, label: str | None = None) -> Iterator[Dataset]:
    """As `read`, in batches. Text and Parquet are never held whole, and a pipe's rows come live."""
    step = max(_BATCH_VALUES // math.prod(encoder.shape), 1)
    for X, y, name in _pieces(path, encoder, label):
        for rows in (slice(start, start + step) for start in range(0, len(X), step)):
            yield Dataset(X[rows], None if y is None else y[rows], name)


def encode_batches(batches: Iterable[Dataset], encoder: Encoder) -> Iterator[Encoded]:
    """Encode each batch, then say how many cells were filled and which rows saturated."""
    filled, first, count, seen = Counter(), [], 0, 0
    for X, _, _ in batches:
        encoded = encoder.encode(X, filled)
        at = np.flatnonzero(encoded.outside)
        first += list(X.rows[at] if isinstance(X, Table) else seen + 1 + at)[: SHOWN - len(first)]
        count, seen = count + len(at), seen + len(X)
        yield encoded
    say_filled(filled)
    if count:
        say(
            f"{counted(count, 'row')} had a value far outside the training range, or a new "
            f"category, and so missed the gate: row {listed(first, count)}"
        )


def _pieces(path: Source, encoder: Encoder, label: str | None) -> Iterator[Dataset]:
    with _explained(path) as where:
        if (kind := _format(path)) not in _TABLES:
            yield _whole(Path(path), kind, encoder, None)
            return
        from sw.data import columns

        with _tables(path, kind, encoder, label) as (blocks, numerals):
            yield from columns.for_model(blocks, numerals, encoder, label, where)


def _format(source: Source) -> str:
    path = Path(source)
    if str(source) == "-":
        return "text"
    if path.is_dir():
        return "images"
    if not path.is_file():  # a pipe can be read only once; a missing file fails when it is opened
        path.stat()
        return "text"
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        start = file.read(1 << 16)
    if kind := _BY_SUFFIX.get(path.suffix.lower()):
        return kind
    if start.startswith(b"\0\0"):
        return "idx"
    if start.startswith(b"PAR1") and b"\0" in start:
        return "parquet"
    if start[:256].count(0) > 1 and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UserError(f"{path} is not in a format that boxgate reads", f"give {_FORMATS}")
    return "libsvm" if arrays.LIBSVM.search(start) else "text"


def _whole(path: Path, kind: str, encoder: Encoder | None, column: str | None) -> Dataset:
    if column is not None and not encoder:
        raise UserError(
            f"{path} is not a table, so it has no column {column!r}", "leave out --label and --drop"
        )
    if kind == "images":
        from sw.data.images import read_images

        return read_images(path, encoder)
    if kind == "libsvm":
        return arrays.read_libsvm(path, encoder)
    return {"npz": arrays.read_npz, "npy": arrays.read_npy, "idx": arrays.read_idx_pair}[kind](path)


@contextmanager
def _tables(
    source: Source, kind: str, encoder: Encoder | None, label: str | None
) -> Iterator[tuple[Iterable[Table], Numerals]]:
    """A table's blocks, and what reads its numbers."""
    from fastexcel import FastExcelError
    from polars.exceptions import PanicException, PolarsError

    from sw.data import sheets
    from sw.data.delimited import Delimited
    from sw.data.heading import Clues
    from sw.data.numerals import Numerals

    path, clues = Path(source), Clues.of(encoder, label)
    with ExitStack() as stack:
        if kind == "text":
            opener = gzip.open if path.suffix.lower() == ".gz" else open
            stream = (
                sys.stdin.buffer if str(source) == "-" else stack.enter_context(opener(path, "rb"))
            )
            text = Delimited(stream, clues, _name(source))
            yield text, Numerals("," if text.separator == ";" else None)
            return
        try:
            blocks = (
                sheets.read_parquet(path)
                if kind == "parquet"
                else [sheets.read_workbook(path, clues)]
            )
            yield blocks, Numerals(None)
        except (FastExcelError, PolarsError, PanicException) as error:
            raise ValueError(str(error).splitlines()[0]) from error


def _name(source: Source) -> str:
    return "standard input" if str(source) == "-" else str(source)


@contextmanager
def _explained(source: Source) -> Iterator[str]:
    """Yield the source's name, and turn the libraries' complaints about it into messages."""
    where = _name(source)
    try:
        yield where
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise UserError(
            f"cannot read {where}: {error.strerror}", "check the path, and that you may read it"
        ) from error
    except (OSError, EOFError, ValueError, BadZipFile, zlib.error, struct.error) as error:
        raise UserError(
            f"{where} is damaged, or is not what its name says: {error}",
            f"save it again as {_FORMATS}",
        ) from error

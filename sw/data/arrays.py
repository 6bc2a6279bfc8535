"""Files of bare numbers: NumPy's, IDX and LIBSVM's."""

import math
import re
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from sw.data.dataset import Dataset
from sw.data.encoder import Encoder
from sw.data.idx import labels_beside, read_idx
from sw.data.labels import as_written
from sw.data.limits import check_size
from sw.data.table import Schema, Table, samples
from sw.errors import UserError
from sw.progress import say
from sw.remarks import named

LIBSVM = re.compile(rb"^[-+.\deE]*([ \t]+(qid:\d+|\d+:[-+.\deE]+))+[ \t]*(#.*)?\r?$", re.MULTILINE)


def read_npz(path: Path) -> Dataset:
    """The arrays `X` and, if it is there, `y`, in either case."""
    with ZipFile(path) as archive:
        members = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}
        if "boxgate" in members:
            raise UserError(f"{path} is a model, not data", "name the model first, then the data")
        if "x" not in members:
            raise UserError(
                f"{path} has no array X, only {named(members)}",
                "save it with numpy.savez(path, X=samples, y=labels)",
            )
        arrays = {}
        for name in members.keys() & {"x", "y"}:
            with archive.open(members[name]) as file:
                arrays[name] = _array(file, path)
    return _paired(arrays["x"], arrays.get("y"), path)


def read_npy(path: Path) -> Dataset:
    with path.open("rb") as file:
        return _paired(_array(file, path), None, path)


def read_idx_pair(path: Path) -> Dataset:
    labels = labels_beside(path)
    return _paired(read_idx(path), labels and read_idx(labels), path)


def read_libsvm(path: Path, encoder: Encoder | None) -> Dataset:
    """Indices count from 1, unless this file or the model's training file has a 0."""
    from sklearn.datasets import load_svmlight_file

    matrix: Any = load_svmlight_file(str(path), zero_based=True)[0]  # pyright: ignore
    rows, end = matrix.shape
    from_zero = 0 in matrix.indices or (encoder and encoder.columns.features[0] == "0")
    first = 0 if from_zero else 1
    names = encoder.columns.features if encoder else range(first, end)
    check_size(rows, len(names), str(path))
    if end > first + len(names):
        say(f"{path}: left out the features above {first + len(names) - 1}, which the model lacks")
    matrix.resize((rows, first + len(names)))
    names = tuple(map(str, names))
    schema = encoder.columns if encoder else Schema(names, names, header=False)
    columns = tuple(matrix.toarray(order="F").T[first:])
    with path.open("rb") as file:
        starts = [line.split(None, 1)[0].decode() for line in file if line.split(b"#")[0].strip()]
    X = Table(schema, columns, np.arange(1, rows + 1), str(path), settled=True)
    return Dataset(X, as_written(starts), "label")


def _array(file: IO[bytes], path: Path) -> np.ndarray:
    """An array whose size is checked before it is read, and that needs no pickle."""
    old = npy.read_magic(file) == (1, 0)
    shape, _, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if kind.hasobject:
        raise UserError(
            f"{path} holds Python objects, and loading those could run code",
            "save numbers or text: X.astype(float), y.astype(str)",
        )
    check_size(math.prod(shape[:1]), math.prod(shape[1:]), str(path))
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _paired(X: np.ndarray, y: np.ndarray | None, path: Path) -> Dataset:
    if X.ndim == 0 or X.size == 0:
        raise UserError(f"{path} has no samples", "give X one row a sample")
    if y is not None and y.shape[:1] != X.shape[:1]:
        raise UserError(
            f"{path} has {len(X):,} samples, and labels of shape {y.shape}",
            "give one label a sample",
        )
    return Dataset(samples(X), y, None if y is None else "y")

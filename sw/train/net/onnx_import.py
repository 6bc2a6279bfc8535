"""Importing a classifier from an ONNX file."""

import math
import os
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from sw.data import numbers
from sw.data.labels import label_array
from sw.errors import UserError
from sw.train.net.onnx_trace import check_operators, trace
from sw.train.net.quantiser import Source

_EXPORT = "export the network again, with torch.onnx.export or Keras's model.export"


def read_onnx(path: str | os.PathLike[str], X: Any, y: Any = None) -> Source:
    """The file's network in floating point. `X` gives the sizes that the file leaves open."""
    try:
        model = onnx.load(path, format="protobuf")
        check_operators(model)
        onnx.checker.check_model(model)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}", "check the path") from error
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{path} is not a whole ONNX model: {cause}", _EXPORT) from error
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in stored]
    if len(inputs) != 1 or len(model.graph.output) != 1:
        raise UserError(
            f"the network has {len(inputs)} inputs and {len(model.graph.output)} outputs",
            "export one that takes one tensor of samples and gives one tensor of scores",
        )
    shape = _input_shape(inputs[0], numbers(X).shape[1:])
    graph, channels_first = trace(model, inputs[0].name, shape)
    return Source(graph, _labels(max(graph.shape[0], 2), y), channels_first)


def _input_shape(value: onnx.ValueInfoProto, raw: tuple[int, ...]) -> tuple[int, ...]:
    """The input's shape, batch first, for samples of shape `raw`."""
    batch, *sizes = [max(dim.dim_value, 0) for dim in value.type.tensor_type.shape.dim] or [1]
    given = [size for size in raw if size > 1]
    if len(sizes) == len(raw):
        sizes = [size or other for size, other in zip(sizes, raw, strict=True)]
    elif len(given) == len(sizes) - sizes.count(1):
        for axis, size in zip(np.flatnonzero(np.array(sizes) != 1), given, strict=True):
            sizes[axis] = sizes[axis] or size
    wanted = [size for size in sizes if size > 1]
    flat = len(given) <= 1 or len(wanted) <= 1
    if math.prod(sizes) != math.prod(raw) or not (flat or wanted == given) or not sizes:
        raise UserError(
            f"the network takes samples of shape {tuple(sizes)}, and these have {raw}",
            "give the data as the network was trained on it, with the axes in the same order",
        )
    return (batch or 1, *sizes)


def _labels(count: int, y: Any) -> np.ndarray:
    """A file has no labels. Its scores are numbered from 0, or else are for `y`'s in order."""
    seen = np.arange(count) if y is None else np.unique(label_array(y))
    if len(seen) == count:
        return seen
    if seen.dtype.kind in "iuf" and np.isin(seen, np.arange(count)).all():
        return np.arange(count, dtype=seen.dtype)
    raise UserError(
        f"the network tells {count} classes apart, and the data has {len(seen)} labels",
        f"give data with every class in it, with labels from 0 to {count - 1}, or with no labels",
    )

"""The arithmetic stages. Each maps a batch `(rows, *shape)` of integers to another, exactly.

`output` gives the ranges that follow from the input's, so no sum can overflow. Only `Rescale` and
`Lookup` drop bits.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sw.errors import UserError
from sw.model.tensor import Ints, Tensor

MAX_SUM_BITS = 62
MAX_OPERAND = 2**24
"""What a `Dense` or `Distance` takes in lies in [-MAX_OPERAND, MAX_OPERAND): a DSP's wide port."""
_LEAST_BLOCK = 4096
"""Weights that a product of its own has to stand for, to be worth the call."""


@dataclass(frozen=True, eq=False)
class Stage(ABC):
    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is Ints:
                value = np.asarray(value).astype(np.int64, casting="safe", order="C")
            elif field.type is int:
                value = int(value)
            elif isinstance(value, list | tuple):
                value = tuple(int(item) for item in value)
            object.__setattr__(self, field.name, value)

    @abstractmethod
    def output(self, x: Tensor) -> Tensor:
        """Shape and ranges of the result. Raises ValueError if `x` does not suit the stage."""

    @abstractmethod
    def __call__(self, x: Ints) -> Ints: ...


def tensors(stages: Sequence[Stage], x: Tensor) -> list[Tensor]:
    """What enters each stage, then what leaves the last."""
    result = [x]
    for stage in stages:
        result.append(stage.output(result[-1]))
    return result


def run(stages: Sequence[Stage], x: Ints) -> Ints:
    for stage in stages:
        x = stage(x)
    return x


def _check_operands(x: Tensor, matrix: Ints, largest_sum: float) -> None:
    if matrix.ndim != 2 or matrix.shape[1] != x.channels:
        raise ValueError(f"a matrix of shape {matrix.shape} cannot take {x.channels} channels")
    low, high = x.limits
    if largest_sum >= 2.0**MAX_SUM_BITS or low < -MAX_OPERAND or high >= MAX_OPERAND:
        raise UserError(
            f"a layer takes {x.bits}-bit values to {np.log2(largest_sum + 1):.0f}-bit sums; "
            f"the limits are 25 and {MAX_SUM_BITS} bits",
            "scale the features to similar ranges, or regularise the model more",
        )


def _magnitude(x: Tensor) -> np.ndarray:
    return np.maximum(-x.low, x.high).astype(float)


@dataclass(frozen=True, eq=False)
class Dense(Stage):
    """`Wx + b` over the last axis. `weights` is (outputs, inputs)."""

    weights: Ints
    bias: Ints

    @cached_property
    def _gain(self) -> float:
        return float(np.abs(self.weights).sum(axis=1, dtype=float).max())

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice]]:
        """Outputs, and the inputs that only they use. A one-against-one SVM has a pair a class."""
        used, (outputs, inputs) = self.weights != 0, self.weights.shape
        first = np.where(used.any(axis=1), used.argmax(axis=1), inputs)
        end = np.where(used.any(axis=1), inputs - used[:, ::-1].argmax(axis=1), 0)
        before, after = np.maximum.accumulate(end), np.minimum.accumulate(first[::-1])[::-1]
        cuts = np.flatnonzero(before[:-1] <= after[1:])
        if self.weights.size < _LEAST_BLOCK * len(cuts):
            cuts = cuts[:0]
        edges = zip([0, *(cuts + 1), outputs], [0, *before[cuts], inputs], strict=True)
        return [(slice(a, b), slice(c, d)) for (a, c), (b, d) in pairwise(edges)]

    def output(self, x: Tensor) -> Tensor:
        bound = self._gain * _magnitude(x).max() + np.abs(self.bias).max()
        _check_operands(x, self.weights, bound)
        if self.bias.shape != self.weights.shape[:1]:
            raise ValueError(f"{len(self.weights)} outputs cannot take a bias of {self.bias.shape}")
        up, down = self.weights.clip(min=0), self.weights.clip(max=0)
        low, high = up @ x.low + down @ x.high, up @ x.high + down @ x.low
        return Tensor((*x.shape[:-1], len(self.bias)), low + self.bias, high + self.bias)

    def __call__(self, x: Ints) -> Ints:
        # BLAS is exact while every partial sum fits the significand, and many times faster.
        bound = self._gain * max(-int(x.min(initial=0)), int(x.max(initial=0)))
        kind = np.float32 if bound < 2**24 else np.float64 if bound < 2**53 else np.int64
        rows = x.astype(kind).reshape(-1, x.shape[-1])
        sums = np.empty((len(rows), len(self.bias)), np.int64)
        for outputs, inputs in self._blocks:
            sums[:, outputs] = rows[:, inputs] @ self.weights[outputs, inputs].T.astype(kind)
        sums += self.bias
        return sums.reshape(*x.shape[:-1], len(self.bias))


@dataclass(frozen=True, eq=False)
class Distance(Stage):
    """Squared distance to each row of `centres`."""

    centres: Ints

    @cached_property
    def dense(self) -> Dense:
        """The distances, less the sample's own squared norm."""
        return Dense(-2 * self.centres, (self.centres**2).sum(axis=1))

    def output(self, x: Tensor) -> Tensor:
        reach = _magnitude(x).max() + np.abs(self.centres).max()
        _check_operands(x, self.centres, x.channels * reach**2)
        near = self.centres - self.centres.clip(x.low, x.high)
        far = np.maximum(self.centres - x.low, x.high - self.centres)
        return Tensor((*x.shape[:-1], len(near)), (near**2).sum(axis=1), (far**2).sum(axis=1))

    def __call__(self, x: Ints) -> Ints:
        sums = self.dense(x)
        sums += np.einsum("...i,...i->...", x, x)[..., None]
        return sums


@dataclass(frozen=True, eq=False)
class Rescale(Stage):
    """Divide by `2 ** shift`, round down, saturate to `low`..`high`. ReLU is `low = 0`.

    Each field is one number, or one a channel. To round to nearest, add half a step to the bias
    before it. Any other scale belongs in the weights, where it costs nothing.
    """

    shift: Ints
    low: Ints
    high: Ints

    def output(self, x: Tensor) -> Tensor:
        if (self.shift < 0).any() or (self.low > self.high).any():
            raise ValueError("a Rescale needs shift >= 0 and low <= high")
        return Tensor(x.shape, self(x.low), self(x.high))

    def __call__(self, x: Ints) -> Ints:
        y = x >> self.shift
        return y.clip(self.low, self.high, out=y)


@dataclass(frozen=True, eq=False)
class Lookup(Stage):
    """A table whose entry `i` stands at `start + (i << shift)`. Arguments beyond it saturate.

    Plain, an entry serves up to the next. Interpolating, the value moves linearly to the next
    entry and rounds down.
    """

    table: Ints
    start: int
    shift: int
    interpolate: bool = False

    @cached_property
    def slopes(self) -> Ints:
        """Each entry's rise to the next; the last is level."""
        return np.diff(self.table, append=self.table[-1])

    def output(self, x: Tensor) -> Tensor:
        if self.table.ndim != 1 or self.shift < 0:
            raise ValueError("a Lookup needs a flat table and shift >= 0")
        if self.interpolate and int(np.abs(self.slopes).max()) << self.shift >> MAX_SUM_BITS:
            raise ValueError(f"interpolating this table needs more than {MAX_SUM_BITS} bits")
        return Tensor(x.shape, np.array(self.table.min()), np.array(self.table.max()))

    def __call__(self, x: Ints) -> Ints:
        offset = x - self.start
        if not self.interpolate:
            offset >>= self.shift
            return self.table.take(offset, mode="clip")
        offset = offset.clip(0, (len(self.table) - 1) << self.shift)
        index, fraction = offset >> self.shift, offset & ((1 << self.shift) - 1)
        return self.table[index] + (self.slopes[index] * fraction >> self.shift)


@dataclass(frozen=True, eq=False)
class Flatten(Stage):
    """All values as one row, in row-major order with channels last. It costs no hardware."""

    def output(self, x: Tensor) -> Tensor:
        return x.flat()

    def __call__(self, x: Ints) -> Ints:
        return x.reshape(len(x), np.prod(x.shape[1:]))


@dataclass(frozen=True, eq=False)
class Sliding(Stage, ABC):
    """A window that slides over (height, width, channels). A signal has height 1.

    `size` and `stride` are (rows, columns). `padding` is (top, bottom, left, right), of `fill`.
    """

    size: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    fill: int = 0

    def padded(self, x: Tensor) -> Tensor:
        top, bottom, left, right = self.padding
        height, width, channels = x.shape
        if not any(self.padding):
            return x
        shape = (height + top + bottom, width + left + right, channels)
        return Tensor(shape, np.minimum(x.low, self.fill), np.maximum(x.high, self.fill))

    def grid(self, x: Tensor) -> tuple[int, int]:
        """Rows and columns of windows."""
        height, width, _ = self.padded(x).shape
        if height < self.size[0] or width < self.size[1]:
            raise ValueError(f"a window of {self.size} does not fit {height} by {width} pixels")
        return (
            (height - self.size[0]) // self.stride[0] + 1,
            (width - self.size[1]) // self.stride[1] + 1,
        )

    def _windows(self, x: Ints) -> Ints:
        """A view of shape (rows, height, width, window rows, window columns, channels)."""
        pad = ((0, 0), self.padding[:2], self.padding[2:], (0, 0))
        x = np.pad(x, pad, constant_values=self.fill) if any(self.padding) else x
        view = sliding_window_view(x, self.size, axis=(1, 2))  # pyright: ignore
        return np.moveaxis(view[:, :: self.stride[0], :: self.stride[1]], 3, -1)


@dataclass(frozen=True, eq=False)
class Window(Sliding):
    """Each window's values as channels, ordered (row, column, channel). Add a Dense to convolve."""

    def output(self, x: Tensor) -> Tensor:
        patch = self.padded(x)
        patch = Tensor((*self.size, x.channels), patch.low, patch.high).flat()
        return Tensor((*self.grid(x), patch.size), patch.low, patch.high)

    def __call__(self, x: Ints) -> Ints:
        windows = self._windows(x)
        return windows.reshape(*windows.shape[:3], np.prod(windows.shape[3:]))


@dataclass(frozen=True, eq=False)
class Pool(Sliding):
    """Each window's largest value, or its sum: an average's divisor goes into the next weights."""

    kind: Literal["max", "sum"] = "max"

    def output(self, x: Tensor) -> Tensor:
        patch = self.padded(x)
        terms = self.size[0] * self.size[1] if self.kind == "sum" else 1
        return Tensor((*self.grid(x), x.channels), patch.low * terms, patch.high * terms)

    def __call__(self, x: Ints) -> Ints:
        windows = self._windows(x)
        return windows.sum(axis=(3, 4)) if self.kind == "sum" else windows.max(axis=(3, 4))

"""The encoder: raw samples to the small integers that the model and the hardware take."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sw.data.features import settle
from sw.data.limits import check_limit, check_size
from sw.data.remarks import counted, listed, quoted
from sw.data.scaling import Scaling, choose
from sw.data.table import Schema, Table, samples
from sw.errors import UserError
from sw.progress import say

Layout = Literal["table", "image", "signal"]

_CHUNK_VALUES = 1 << 14  # a chunk and its scales stay in the cache between passes
_FIT_VALUES = 1 << 23  # scales are chosen on so many values at most, and on each extreme
_HUGE = 1e150
_PER_CHANNEL = ("scale", "offset", "low", "high", "fill")


class Encoded(NamedTuple):
    codes: np.ndarray
    outside: NDArray[np.bool_]
    """Samples with a value that saturated, or a new category. They must miss the gate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Encoder:
    """Maps each value alone: `code = clip(round(curve(value) * scale + offset), low, high)`.

    `shape` is a sample's, channels last. `low`, `high`, `scale`, `offset` and `fill` (the value
    that stands for a missing one) have an entry a channel. The channels in `ranked` first go
    through their one of `curves`, a polyline. A column with `categories` becomes a channel for
    each, valued 1 or 0.
    """

    shape: tuple[int, ...]
    low: NDArray[np.int64]
    high: NDArray[np.int64]
    scale: NDArray[np.float64]
    offset: NDArray[np.float64]
    fill: NDArray[np.float64]
    raw_shape: tuple[int, ...]
    channels_first: bool = False
    ranked: tuple[int, ...] = ()
    curves: tuple[NDArray[np.float64], ...] = ()
    schema: Schema | None = None
    """The training table's columns; None if the samples came as an array."""
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in _PER_CHANNEL:
            value = np.asarray(getattr(self, name), np.int64 if name in ("low", "high") else float)
            object.__setattr__(self, name, np.broadcast_to(value, self.shape[-1:]).copy())

    @classmethod
    def identity(cls, shape: tuple[int, ...], low: ArrayLike, high: ArrayLike) -> "Encoder":
        """Whole numbers pass unchanged."""
        shape = tuple(int(size) for size in shape)
        return cls._linear(shape, shape, 1, 0, low, high, np.clip(0, low, high))

    @classmethod
    def affine(
        cls,
        X: Any,
        *,
        scale: ArrayLike,
        offset: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        shape: tuple[int, ...] | None = None,
        channels_first: bool = False,
    ) -> "Encoder":
        """The given map. `X` supplies the columns' names, the raw shape and the fill values."""
        data = _training(samples(X))
        raw = data.shape[1:]
        if shape is None:
            shape = (*raw[1:], raw[0]) if channels_first else raw
        shape = tuple(int(size) for size in shape)
        if math.prod(shape) != math.prod(raw):
            raise UserError(
                f"a sample has {math.prod(raw)} values, and the model takes {math.prod(shape)}",
                "give the data that the model was trained on",
            )
        schema = data.schema if isinstance(data, Table) else None
        encoder = cls._linear(shape, raw, scale, offset, low, high, 0)
        encoder = replace(encoder, schema=schema, channels_first=channels_first)
        return replace(encoder, fill=encoder._survey(data)[1])

    @classmethod
    def fit(
        cls, X: Any, *, bits: int = 8, scaling: Scaling = "auto", layout: Layout = "table"
    ) -> "Encoder":
        """Unsigned codes of at most `bits` bits, with headroom beyond the range of `X`."""
        data, schema, categories = _training(samples(X)), None, {}
        if isinstance(data, Table):
            data = settle(data)
            schema = data.schema
            categories = {
                name: tuple(column.drop_nulls().unique().sort())
                for name, column in zip(data.names, data.columns, strict=True)
                if not isinstance(column, np.ndarray)
            }
        raw = data.shape[1:]
        shape = _shape(raw, layout, categories)
        check_size(len(data), math.prod(shape))
        blank = cls._linear(shape, raw, 1, 0, 0, 0, 0)
        blank = replace(blank, schema=schema, categories=categories)
        values, fill = blank._survey(data)
        onehot = np.zeros(shape[-1], bool)
        for channels in blank._onehots:
            onehot[channels] = True
            fill[channels] = 0
            fill[channels.start + values[:, channels].sum(axis=0).argmax()] = 1
        scales = choose(values, onehot, bits, scaling, tails=layout == "table")
        return replace(
            blank,
            high=np.full(shape[-1], scales.top),
            scale=scales.scale,
            offset=scales.offset,
            fill=fill,
            ranked=tuple(scales.curves),
            curves=tuple(scales.curves.values()),
        )

    @classmethod
    def _linear(cls, shape: tuple[int, ...], raw: tuple[int, ...], *numbers: Any) -> "Encoder":
        given = dict(zip(_PER_CHANNEL, numbers, strict=True))
        return cls(shape=shape, raw_shape=raw, **given)

    @cached_property
    def columns(self) -> Schema:
        """What a table must hold for this encoder."""
        return self.schema or Schema.numbered(math.prod(self.raw_shape))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One for each value of an encoded sample, such as `age` or `colour=red`."""
        prefix = "" if self.columns.header else "column "
        return tuple(
            prefix + name + suffix
            for name in self.columns.features
            for suffix in [f"={each}" for each in self.categories.get(name, ())] or [""]
        )

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest integer type that holds every code."""
        low, high = int(self.low.min()), int(self.high.max())
        return np.min_scalar_type(high if low >= 0 else min(low, -high - 1))

    def describe(self) -> dict[str, Any]:
        """All that another program needs to encode samples as we do, as plain JSON."""
        curves = dict(zip(self.ranked, self.curves, strict=True))
        table = len(self.names) == self.shape[-1]
        channels = [
            {"name": self.names[n] if table else f"channel {n}"}
            | {key: getattr(self, key)[n].item() for key in _PER_CHANNEL}
            | ({"curve": curves[n].T.tolist()} if n in curves else {})
            for n in range(self.shape[-1])
        ]
        return {
            "rule": "code = clip(round(curve(value) * scale + offset), low, high); ties round to "
            "even; a curve joins its [value, result] points with straight lines; a missing value "
            "is `fill`; a channel named column=category has the value 1 or 0",
            "shape": list(self.shape),
            "raw_shape": list(self.raw_shape),
            "channels_first": self.channels_first,
            "channels": channels,
        }

    def encode(self, X: Any, filled: Counter[str] | None = None) -> Encoded:
        """Encode samples. Missing cells are counted into `filled` if given, else aloud."""
        values, outside = self._values(samples(X))
        codes = np.empty(values.shape, self.dtype)
        gaps = self._quantise(values, codes, outside)
        if gaps.any():
            tally = Counter() if filled is None else filled
            for channels in self._onehots:
                gaps[channels.start + 1 : channels.stop] = 0
            owners = [n for n in self.columns.features for _ in self.categories.get(n, [n])]
            tally.update({owners[n]: int(gaps[n]) for n in np.flatnonzero(gaps)})
            if filled is None:
                say_filled(tally)
        return Encoded(codes.reshape(len(codes), *self.shape), outside)

    @cached_property
    def _onehots(self) -> list[slice]:
        """The channels of each column of categories."""
        start, found = 0, []
        for name in self.columns.features if self.categories else ():
            width = len(self.categories.get(name, [name]))
            if name in self.categories:
                found.append(slice(start, start + width))
            start += width
        return found

    def _values(self, data: np.ndarray | Table) -> tuple[np.ndarray, NDArray[np.bool_]]:
        """Samples as flat rows of numbers in the codes' order, and which have a new category."""
        if isinstance(data, np.ndarray):
            data = self._checked(data)
        new = np.zeros(len(data), bool)
        if isinstance(data, Table):
            table, channels = data, []
            positions = self.columns.locate(table.schema, table.where)
            for name, position in zip(self.columns.features, positions, strict=True):
                if name not in self.categories:
                    channels.append(table.numbers(position))
                    continue
                from sw.data.cells import category_numbers

                number = category_numbers(table.columns[position], self.categories[name])
                new |= number < 0
                missing = np.where(np.isnan(number), np.float32("nan"), np.float32(0))
                channels += [(number == n) + missing for n in range(len(self.categories[name]))]
            data = np.array(channels, float).T
        size = math.prod(self.shape)
        if self.channels_first:
            data = data.reshape(len(data), self.shape[-1], size // self.shape[-1]).swapaxes(1, 2)
        return data.reshape(len(data), size), new

    def _checked(self, array: np.ndarray) -> np.ndarray | Table:
        """An array of our raw shape or of flat rows. Other shapes would scramble the values."""
        size = math.prod(self.raw_shape)
        if array.shape == (0,) or (array.ndim == 1 and size == 1):
            array = array.reshape(-1, size)
        if array.ndim == 2 and self.schema and (self.categories or array.shape[1] != size):
            columns = tuple(array.T.astype(float))
            return Table(Schema.numbered(len(columns)), columns, np.arange(1, len(array) + 1))
        given, raw = ([n for n in shape if n != 1] for shape in (array.shape[1:], self.raw_shape))
        flat = min(len(given), len(raw)) <= 1 and math.prod(given) == size
        if array.ndim < 2 or not (flat or given == raw):
            raise UserError(
                f"the data has shape {array.shape}, and the model takes "
                f"(rows, {', '.join(map(str, self.raw_shape))})",
                "give samples shaped as in training; put a single sample in a list",
            )
        return array

    def _survey(self, data: np.ndarray | Table) -> tuple[np.ndarray, np.ndarray]:
        """Finite values, (many, channels), that include each extreme; and each channel's median."""
        values = self._values(data)[0].reshape(-1, self.shape[-1])
        count = max(_FIT_VALUES // self.shape[-1], 1000)
        if len(values) > count:
            extremes = [np.fmin.reduce(values), np.fmax.reduce(values)]
            chosen = np.random.default_rng(0).integers(len(values), size=count)
            values = np.vstack([values[chosen], *extremes])
        values = values.astype(float)
        fill = np.median(values, axis=0)
        for n in np.flatnonzero(~(np.abs(values) < _HUGE).all(axis=0)):
            usable = np.abs(values[:, n]) < _HUGE
            values[~usable, n] = fill[n] = np.median(values[usable, n]) if usable.any() else 0
        return values, fill

    @cached_property
    def _tiled(self) -> list[np.ndarray]:
        """Scale, offset, low and high along a whole chunk: NumPy is slow over short rows."""
        size = math.prod(self.shape)
        repeats = max(_CHUNK_VALUES // size, 1) * size // self.shape[-1]
        return [
            np.broadcast_to(float(each[0]), repeats * len(each))
            if np.ptp(each) == 0
            else np.tile(each.astype(float), repeats)
            for each in (self.scale, self.offset, self.low, self.high)
        ]

    def _quantise(self, values: np.ndarray, codes: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Write `codes`, mark `outside`, and count the missing values at each place in a row."""
        size, channels = values.shape[1], self.shape[-1]
        gaps = np.zeros(size, int)
        unscaled = (self.scale == 1).all() and not self.offset.any() and not self.ranked
        if unscaled and values.dtype.kind != "f" and len(values):
            if self.low.max() <= int(values.min()) and int(values.max()) <= self.high.min():
                codes[:] = values
                return gaps
        if self.ranked:
            values = self._curved(values)
        step = len(self._tiled[0]) // size
        buffer = np.empty(step * size)
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, len(values), step):
                x = values[start : start + step].ravel()
                y = buffer[: len(x)]
                scale, offset, low, high = (each[: len(x)] for each in self._tiled)
                if unscaled:
                    np.rint(x, out=y, dtype=float)
                else:
                    np.multiply(x, scale, out=y)
                    y += offset
                    np.rint(y, out=y)
                inside = y >= low
                inside &= y <= high
                if not inside.all():
                    at = np.flatnonzero(~inside)
                    missing = np.isnan(x[at])
                    gaps += np.bincount(at[missing] % size, minlength=size)
                    outside[start + at[~missing] // size] = True
                    stand_in = np.where(missing, self._fill_codes[at % channels], y[at])
                    stand_in = np.where(np.isnan(stand_in), offset[at].round(), stand_in)
                    y[at] = stand_in.clip(low[at], high[at])
                codes[start : start + step] = y.reshape(-1, size)
        return gaps

    @cached_property
    def _fill_codes(self) -> np.ndarray:
        return np.rint(self._curved(self.fill[None])[0] * self.scale + self.offset)

    def _curved(self, values: np.ndarray) -> np.ndarray:
        by_channel = np.array(values.reshape(-1, self.shape[-1]).T, float, order="C")
        for channel, curve in zip(self.ranked, self.curves, strict=True):
            by_channel[channel] = np.interp(by_channel[channel], *curve)
        return by_channel.T.reshape(values.shape)


def say_filled(filled: Counter[str]) -> None:
    if filled:
        columns = (f"{count:,} in column {quoted(name)}" for name, count in filled.most_common())
        say(
            f"filled {counted(filled.total(), 'missing cell')} from the training data: "
            + listed(columns, len(filled))
        )


def _training(data: np.ndarray | Table) -> np.ndarray | Table:
    if len(data.shape) == 1:
        data = np.asarray(data)[:, None]
    if not data.shape or 0 in data.shape:
        raise UserError("the data is empty", "give samples as rows, with at least one value each")
    check_size(len(data), math.prod(data.shape[1:]))
    return data


def _shape(raw: tuple[int, ...], layout: Layout, categories: dict[str, Any]) -> tuple[int, ...]:
    """An encoded sample's shape."""
    if layout == "table":
        features = math.prod(raw) + sum(len(each) - 1 for each in categories.values())
        check_limit("features", features)
        return (features,)
    if categories:
        raise UserError(
            f"column {quoted(next(iter(categories)))} holds text, which no {layout} does",
            "leave it out with --drop, or train a model for tables, such as --model mlp",
        )
    if layout == "signal" and len(raw) <= 2:
        return (1, *raw, 1)[:3]
    if len(raw) == 3 and (layout == "image" or raw[0] == 1):
        return raw
    if layout == "image" and len(raw) == 2:
        return (*raw, 1)
    side = math.isqrt(raw[0])
    if layout == "image" and raw == (side * side,):
        return (side, side, 1)
    raise UserError(
        f"a sample of shape {raw} is no {layout}",
        "give images as (rows, height, width) and signals as (rows, length); channels go last",
    )

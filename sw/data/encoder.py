"""The encoder: raw samples to the small integers that the model and the hardware take."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sw.data.features import settle
from sw.data.limits import check_limit, check_size
from sw.data.quantiser import Quantiser
from sw.data.scaling import Scaling, choose
from sw.data.table import Schema, Table, samples
from sw.errors import UserError
from sw.progress import say
from sw.remarks import counted, listed, quoted

Layout = Literal["table", "image", "signal"]

_BLOCK_VALUES = 1 << 17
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
    def identity(cls, shape: tuple[int, ...], low: ArrayLike, high: ArrayLike) -> Encoder:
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
    ) -> Encoder:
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
    ) -> Encoder:
        """Unsigned codes of at most `bits` bits, with headroom beyond the range of `X`."""
        data = _training(samples(X))
        data = settle(data) if isinstance(data, Table) else data
        outline = cls.outline(data)
        shape = _shape(outline.raw_shape, layout, outline.categories)
        check_size(len(data), math.prod(shape))
        blank = replace(outline, shape=shape, **dict.fromkeys(_PER_CHANNEL, 0))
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
    def outline(cls, data: np.ndarray | Table) -> Encoder:
        """Only the shape, columns and categories of training data: enough to read more like it."""
        data = _training(data)
        blank = cls._linear(data.shape[1:], data.shape[1:], 0, 0, 0, 0, 0)
        if not isinstance(data, Table):
            return blank
        return replace(blank, schema=data.schema, categories=data.categories())

    @classmethod
    def _linear(cls, shape: tuple[int, ...], raw: tuple[int, ...], *numbers: Any) -> Encoder:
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
        data = self._checked(samples(X))
        codes = np.empty((len(data), math.prod(self.shape)), self.dtype)
        outside, gaps = np.zeros(len(data), bool), np.zeros(codes.shape[1], int)
        for rows, values in self._blocks(data, outside):
            self._quantiser(values, codes[rows], outside[rows], gaps)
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

    @cached_property
    def _quantiser(self) -> Quantiser:
        return Quantiser(self)

    def _blocks(
        self, data: np.ndarray | Table, outside: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Flat rows of numbers in the codes' order. Marks rows with a new category `outside`."""
        size = math.prod(self.shape)
        columns = list(self._columns_of(data, outside)) if isinstance(data, Table) else []
        step = max(_BLOCK_VALUES // size, 1024 if columns else 1)
        for rows in (slice(start, start + step) for start in range(0, len(data), step)):
            if columns:
                parts = [_onehot(each[rows], n) if n else each[None, rows] for each, n in columns]
                values = np.concatenate(parts).T
            else:
                values = np.asarray(data[rows])
            if self.channels_first:
                values = values.reshape(len(values), self.shape[-1], -1).swapaxes(1, 2)
            yield rows, values.reshape(-1, size)

    def _columns_of(self, table: Table, outside: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Each feature as numbers, and how many categories those count, if any."""
        positions = self.columns.locate(table.schema, table.where)
        for name, position in zip(self.columns.features, positions, strict=True):
            if categories := self.categories.get(name):
                from sw.data.cells import category_numbers

                numbers = category_numbers(table.columns[position], categories)
                outside |= numbers < 0
                yield numbers, len(categories)
            else:
                yield table.numbers(position), 0

    def _checked(self, array: np.ndarray | Table) -> np.ndarray | Table:
        """A table, or an array of our raw shape or of flat rows: any other would be scrambled."""
        if isinstance(array, Table):
            return array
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
        share = min(_FIT_VALUES / (len(data) * math.prod(self.shape)), 1)
        rng, kept, extremes = np.random.default_rng(0), [], []
        for _, block in self._blocks(data, np.zeros(len(data), bool)):
            block = block.reshape(-1, self.shape[-1])
            kept.append(block[rng.random(len(block)) < share])
            if share < 1:
                ends = np.vstack([block, *extremes])
                extremes = [np.fmin.reduce(ends), np.fmax.reduce(ends)]
        values = np.vstack([*kept, *extremes], dtype=float)
        fill = np.median(values, axis=0)
        for n in np.flatnonzero(~(np.abs(values) < _HUGE).all(axis=0)):
            usable = np.abs(values[:, n]) < _HUGE
            values[~usable, n] = fill[n] = np.median(values[usable, n]) if usable.any() else 0
        return values, fill


def _onehot(numbers: np.ndarray, count: int) -> np.ndarray:
    """(count, rows). A missing category is missing in every channel."""
    return np.where(np.isnan(numbers), np.nan, numbers == np.arange(count)[:, None])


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

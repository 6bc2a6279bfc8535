"""From a floating-point graph to the narrowest integer model that stands in for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sw.data import numbers
from sw.data.encoder import Encoder
from sw.data.scaling import HEADROOM
from sw.errors import UserError
from sw.model.decisions import Argmax
from sw.model.model import Model
from sw.model.stages import Dense, Flatten, Lookup, Pool, Rescale, Stage, Window, tensors
from sw.model.tensor import Tensor
from sw.train.net.graph import CURVES, Affine, Graph, Node, Scale, chunks, identity


class Precision(NamedTuple):
    values: int
    weights: int


PRECISIONS = [
    Precision(*bits) for bits in ((8, 7), (8, 9), (10, 10), (12, 12), (14, 14), (17, 17), (20, 20))
]
_DISAGREEMENT = 0.001
"""The share of answers that the chosen precision is expected to change, at most."""
_TELLING_ROWS = 500
_MOST_ROWS = 2000
_MOST_VALUES = 2_000_000
_ROOM = 1.25
"""Hidden values may grow so far beyond those of calibration before they saturate."""
_UNBOUNDED = 2**62
_TABLE_BITS = 9
_LEVELS_OFF = {"tanh": 1.0, "logistic": 2.0}
"""How far each curve's argument reaches before the curve is level, against tanh's."""


@dataclass(frozen=True)
class Source:
    """A floating-point network, and how the user's samples and labels relate to it."""

    graph: Graph
    labels: np.ndarray | None = None
    channels_first: bool = False

    def arranged(self, values: np.ndarray) -> np.ndarray:
        """Raw values, shaped as the graph takes them."""
        given = self.graph.given
        if values[0].size != np.prod(given):
            raise UserError(
                f"a sample has {values[0].size} values, and the network takes {np.prod(given)}",
                "give the data that the network was trained on",
            )
        if self.channels_first:
            values = values.reshape(len(values), given[-1], -1).swapaxes(1, 2)
        return values.reshape(len(values), *given)

    def predict(self, X: Any) -> np.ndarray:
        assert self.labels is not None
        return self.labels[Argmax()(self.graph(self.arranged(numbers(X))))[:, 0]]


def quantise_classifier(source: Source, X: Any) -> Model:
    """The narrowest model that is expected to agree with `source`, calibrated on `X`."""
    kind = "cnn" if len(source.graph.given) > 1 else "mlp"
    # Few changed answers among few checked rows would be a refusal, so few rows allow less.
    allowed = _DISAGREEMENT * min(len(X) / _TELLING_ROWS, 1)
    model = narrowest(source, X, lambda *scores: _disagreement(*scores) <= allowed)
    return replace(model, info=model.info | {"kind": kind})


def narrowest(source: Source, X: Any, close: Callable[[np.ndarray, np.ndarray], bool]) -> Model:
    """The first model whose outputs are `close` to the graph's, or else the widest."""
    raw = numbers(X)
    values = source.arranged(raw)
    whole = np.flatnonzero(np.isfinite(values.reshape(len(values), -1)).all(axis=1))
    if not len(whole):
        raise UserError("every sample has a missing value", "give some complete samples")
    count = max(min(_MOST_ROWS, _MOST_VALUES // values[0].size), 32)
    rows = np.random.default_rng(0).permutation(whole)[:count]
    reaches = _reaches(source.graph, values[rows])
    wanted = source.graph(values[rows])
    if not np.isfinite(wanted).all():
        raise UserError("the network gives infinite or undefined values", "train it again")

    def candidate(precision: Precision) -> Model:
        encoder = _encoder(source, X, values[whole], precision.values)
        chain = _Chain(encoder, precision)
        for n, node in enumerate(nodes := source.graph.nodes):
            chain.add(node, reaches[n], reaches[n + 1] if n + 1 < len(nodes) else None)
        unit = chain.finish()
        return Model(
            encoder=encoder,
            stages=(*chain.stages, *[Argmax()] * (source.labels is not None)),
            labels=source.labels,
            output_scale=unit,
            info={"settings": {"value_bits": precision.values, "weight_bits": precision.weights}},
        )

    for model in map(candidate, PRECISIONS[:-1]):
        if close(wanted, model.scores(model.encoder.encode(raw[rows]).codes) * model.output_scale):
            return model
    return candidate(PRECISIONS[-1])


def _disagreement(wanted: np.ndarray, got: np.ndarray) -> float:
    """The share of answers that would change if any row could meet any row's error.

    That tells more from few rows than a count of the answers that did change.
    """
    if wanted.shape[1] == 1:
        wanted, got = (np.pad(scores, ((0, 0), (1, 0))) for scores in (wanted, got))
    best = np.argsort(wanted, axis=1, kind="stable")[:, -2:]
    lead, kept = (np.diff(np.take_along_axis(x, best, axis=1))[:, 0] for x in (wanted, got))
    # Few rows lie close to a boundary, so those that do stand for an even spread.
    near = np.sort(lead)[min(len(lead) - 1, max(len(lead) // 50, 3))] + 1e-30
    expected = np.mean(lead <= near) * np.abs(kept - lead).mean() / (2 * near)
    return max(float(expected), float(np.mean(wanted.argmax(axis=1) != got.argmax(axis=1))))


def _reaches(graph: Graph, values: np.ndarray) -> list[np.ndarray]:
    """Each channel's largest magnitude, in what enters each node and what leaves the last."""
    reaches = [np.zeros(1)] * (len(graph.nodes) + 1)
    for x in chunks(values):
        for n, node in enumerate([lambda x: x, *graph.nodes]):
            x = node(x)
            reaches[n] = np.maximum(reaches[n], np.abs(x).reshape(-1, x.shape[-1]).max(axis=0))
    return reaches


def _encoder(source: Source, X: Any, values: np.ndarray, bits: int) -> Encoder:
    """Small whole numbers pass unchanged. Padding needs 0 to stay 0, so only tables are shifted."""
    values = values.reshape(-1, values.shape[-1])
    low, high = values.min(axis=0), values.max(axis=0)
    top, flat = 2**bits - 1, len(source.graph.given) == 1
    if low.min() >= 0 and high.max() <= top and (values == values.round()).all():
        scale, offset, limits = 1.0, 0.0, (0, 2 ** max(int(high.max()).bit_length(), 1) - 1)
    elif flat:
        span = np.where(high > low, high - low, (high - low).max() or 1.0)
        scale = top / (span * (1 + 2 * HEADROOM))
        offset, limits = np.rint(top / 2 - scale * (low + high) / 2), (0, top)
    else:
        limits = (0, top) if low.min() >= 0 else (-(top + 1) // 2, top // 2)
        scale, offset = limits[1] / (_lifted(np.maximum(-low, high)) * (1 + HEADROOM)), 0.0
    return Encoder.affine(
        X,
        scale=scale,
        offset=offset,
        low=limits[0],
        high=limits[1],
        shape=source.graph.given,
        channels_first=source.channels_first,
    )


def _lifted(reach: np.ndarray) -> np.ndarray:
    """A channel that calibration never woke gets the range of a typical one."""
    return np.where(reach > 0, reach, np.median(reach[reach > 0]) if reach.any() else 1.0)


class _Chain:
    """Integer stages so far. Their output stands for `value * step + offset`, by channel."""

    def __init__(self, encoder: Encoder, precision: Precision) -> None:
        self.precision = precision
        self.stages: list[Stage] = []
        self.x = Tensor(encoder.shape, encoder.low, encoder.high)
        self.step, self.offset = 1 / encoder.scale, -encoder.offset / encoder.scale

    def add(self, node: Node, before: np.ndarray, after: np.ndarray | None) -> None:
        """`before` and `after` are how far the node's values reach. The last has no `after`."""
        if isinstance(node, Scale):
            self.step, self.offset = self.step * node.gain, node(self.offset)
        elif isinstance(node, Affine):
            self._affine(node, after)
        else:
            largest = isinstance(node, Pool) and node.kind == "max"
            pads = not isinstance(node, Flatten) and any(node.padding) and not largest
            if (pads and self.offset.any()) or (largest and (self.step < 0).any()):
                self._affine(identity(self.x.channels), before)
            self._move(replace(node, fill=self.x.limits[0]) if largest else node)

    def finish(self) -> float:
        """Bring all outputs to one step, and return it."""
        if self.offset.any() or np.ptp(self.step) or self.step[0] <= 0 or not self.stages:
            self._affine(identity(self.x.channels), None)
        return float(self.step[0])

    def _append(self, *stages: Stage) -> None:
        self.stages += stages
        self.x = tensors(stages, self.x)[-1]

    def _move(self, stage: Window | Pool | Flatten) -> None:
        self._append(stage)
        repeats = self.x.channels // len(self.step)
        self.step, self.offset = np.tile(self.step, repeats), np.tile(self.offset, repeats)
        if isinstance(stage, Pool) and stage.kind == "sum":
            self.offset = self.offset * np.prod(stage.size)

    def _affine(self, node: Affine, reach: np.ndarray | None) -> None:
        """A layer whose outputs go up to `reach`; without it, one whose sums are the result."""
        weights = node.weights * self.step
        # Where an input has an offset, a weight's rounding error is made to vanish mid-range.
        middle = np.where(self.offset != 0, (self.x.low + self.x.high) // 2, 0)
        bias = node.bias + node.weights @ (self.offset + self.step * middle)
        finest = _lifted(np.abs(weights).max(axis=1)) / (2 ** (self.precision.weights - 1) - 1)
        finest = np.maximum(finest, np.abs(bias) * 2.0**-44)
        if reach is None:
            step, shift = np.full(len(bias), finest.max()), np.zeros(len(bias), np.int64)
            after = [Rescale(shift, np.array(0), np.array(_UNBOUNDED))] * (
                node.activation == "relu"
            )
        else:
            step, low, high = self._grid(node, reach, finest)
            shift = np.floor(np.log2(step / finest)).clip(0, 32).astype(np.int64)
            after = [Rescale(shift, np.array(low), np.array(high))]
        unit = step / 2.0**shift
        whole = np.rint(weights / unit[:, None]).astype(np.int64)
        rounding = np.rint(bias / unit).astype(np.int64) + (1 << shift) // 2
        self._append(Dense(whole, rounding - whole @ middle), *after)
        self.step, self.offset = step, np.zeros(len(bias))
        if node.activation in _LEVELS_OFF:
            self._curve(CURVES[node.activation])

    def _grid(self, node: Affine, reach: np.ndarray, finest: np.ndarray) -> tuple[Any, int, int]:
        """The step of a layer's outputs, or of its curve's arguments, and their limits."""
        bits = self.precision.values
        if node.activation in _LEVELS_OFF:
            half = 1 << bits
            level = _LEVELS_OFF[node.activation] * np.arctanh(1 - 1 / half)
            return np.full(len(reach), level / half), -half, half - 1
        high = 2**bits - 1 if node.activation == "relu" else 2 ** (bits - 1) - 1
        # A channel that was seldom active in calibration may well go further later.
        reach = np.maximum(_lifted(reach), np.median(reach) / 2)
        step = np.maximum(reach * _ROOM / high, finest)
        return step, 0 if node.activation == "relu" else -high - 1, high

    def _curve(self, curve: Callable[[np.ndarray], np.ndarray]) -> None:
        bits = self.precision.values
        shift = max(bits + 1 - _TABLE_BITS, 0)
        arguments = np.arange(-(1 << bits), (1 << bits) + bool(shift), 1 << shift)
        values = curve(arguments * self.step[0])
        top = 2 ** (bits - 1) - 1 if values.min() < 0 else 2**bits - 1
        table = np.rint(values * top).astype(np.int64)
        self._append(Lookup(table, int(arguments[0]), shift, interpolate=bool(shift)))
        self.step = np.full(self.x.channels, 1 / top)

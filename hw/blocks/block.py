"""What all blocks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from amaranth import Cat, Const, Module, Shape, Value

from boards.table import Resources
from hw.logic import Limits, cast, shape_of, split
from sw.model.ports import Flow


@dataclass(frozen=True)
class Beat:
    """One value a lane, each in its own shape."""

    values: Sequence[Value]
    valid: Value

    @property
    def word(self) -> Value:
        return Cat(*self.values)

    def unpack(self, word: Value) -> list[Value]:
        """The lanes of a `word` that came from a beat like this one."""
        return split(word, [value.shape() for value in self.values])


class Block(ABC):
    """A step of a chain: first a plan, with its cost, and then the logic that it describes.

    Nothing inside a chain can stall. A block is either `Free` or `Paced`, and hands on each result
    at most `latency` cycles after it starts work on it.
    """

    name: str
    takes: Flow
    gives: Flow
    latency: int
    resources: Resources
    gathers = False
    """Whether it gives nothing before a sample's last beat has come."""

    @property
    def cycles(self) -> int:
        """Cycles that it spends on a sample."""
        return max(self.takes.beats, self.gives.beats)

    @cached_property
    def kept(self) -> Resources:
        """`resources`, less what synthesis will remove. It may be too slow for a search."""
        return self.resources


class Free(Block):
    """A block that takes a beat in any cycle."""

    @abstractmethod
    def build(self, m: Module, i: Beat) -> Beat: ...


class Paced(Block):
    """A block that can make a beat wait, and so stands behind a queue."""

    @abstractmethod
    def build(self, m: Module, i: Beat, room: Value) -> tuple[Beat, Value]:
        """Start work only while there is `room` downstream. Gives the output and `ready`.

        `i.values` run a cycle behind `i.valid` and `ready`.
        """


def lane_channels(flow: Flow) -> np.ndarray:
    """(lanes, folds): the channel that each lane carries in each beat of a pixel, or -1."""
    slots = flow.slots[: flow.folds].T
    return np.where(slots < 0, -1, slots % flow.tensor.channels)


@lru_cache(maxsize=1024)
def lane_limits(flow: Flow) -> list[Limits]:
    channels, tensor = lane_channels(flow), flow.tensor
    channels = np.where(channels < 0, channels[:, :1], channels)
    lows, highs = tensor.low[channels].min(axis=1), tensor.high[channels].max(axis=1)
    return list(zip(lows.tolist(), highs.tolist(), strict=True))


def lane_shapes(flow: Flow) -> list[Shape]:
    return [shape_of(*limits) for limits in lane_limits(flow)]


@lru_cache(maxsize=1024)
def beat_bits(flow: Flow) -> int:
    """Bits a beat inside a chain, where each lane is only as wide as its own channels."""
    return sum(shape.width for shape in lane_shapes(flow))


def fitted(beat: Beat, flow: Flow) -> Beat:
    """The beat with each lane cut to the range of its channels."""
    values = [
        Const(low, shape_of(low, high)) if low == high else cast(value, shape_of(low, high))
        for value, (low, high) in zip(beat.values, lane_limits(flow), strict=True)
    ]
    return Beat(values, beat.valid)

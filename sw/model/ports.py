"""How tensors lie on a stream, and so on the core's ports. Hardware, benches and host share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sw.model.model import Model
from sw.model.tensor import Ints, Tensor


@dataclass(frozen=True, eq=False)
class Flow:
    """A tensor in row-major order, `lanes` values a beat, the first in the lowest bits.

    `lanes` is either a whole number of pixels that divides the width, or less than one pixel. Then
    each pixel starts a new beat, and the spare lanes of its last beat mean nothing.
    """

    tensor: Tensor
    lanes: int

    def __post_init__(self) -> None:
        width, channels = (1, *self.tensor.shape)[-2:]
        if self.lanes > channels and (self.lanes % channels or width % self.pixels):
            raise ValueError(f"{self.lanes} lanes cannot carry a tensor of {self.tensor.shape}")

    @property
    def pixels(self) -> int:
        """Pixels a beat, at least 1."""
        return max(self.lanes // self.tensor.channels, 1)

    @property
    def folds(self) -> int:
        """Beats a pixel, at least 1."""
        return -(-self.tensor.channels // self.lanes)

    @property
    def beats(self) -> int:
        """Beats a sample."""
        return self.tensor.positions * self.folds // self.pixels

    @property
    def width(self) -> int:
        """Bits a beat: `tensor.bits` for each lane."""
        return self.lanes * self.tensor.bits

    @cached_property
    def slots(self) -> Ints:
        """(beats, lanes): each lane's index in the flattened sample, or -1 where it is spare."""
        index = np.arange(self.tensor.size).reshape(-1, self.tensor.channels * self.pixels)
        spare = self.folds * self.lanes - index.shape[1]
        return np.pad(index, ((0, 0), (0, spare)), constant_values=-1).reshape(-1, self.lanes)

    def pack(self, samples: np.ndarray) -> list[int]:
        """The beats of all `samples`, one word each."""
        flat = np.asarray(samples, np.int64).reshape(len(samples), self.tensor.size)
        values = np.where(self.slots < 0, 0, flat[:, self.slots]).reshape(-1, self.lanes, 1)
        bits = (values >> np.arange(self.tensor.bits) & 1).reshape(-1, self.width)
        words = np.packbits(bits.astype(np.uint8), axis=1, bitorder="little")
        return [int.from_bytes(word, "little") for word in words]

    def unpack(self, words: Sequence[int]) -> Ints:
        """The samples in `words`, shaped (rows, *shape)."""
        size, count = -(-self.width // 8), self.tensor.bits
        raw = np.frombuffer(b"".join(word.to_bytes(size, "little") for word in words), np.uint8)
        bits = np.unpackbits(raw.reshape(-1, size), axis=1, count=self.width, bitorder="little")
        weights = 1 << np.arange(count)
        weights[-1] *= -1 if self.tensor.signed else 1
        values = bits.reshape(-1, self.slots.size, count) @ weights
        return values[:, self.slots.ravel() >= 0].reshape(-1, *self.tensor.shape)


@dataclass(frozen=True, eq=False)
class Ports:
    """What the core's ports carry. The model and two lane counts settle all of it.

    | Port | Carries |
    |---|---|
    | `clk`, `rst` | The clock; a synchronous reset, active high, for one cycle or more |
    | `s_axis_tdata` | `samples`, padded to whole bytes |
    | `s_axis_tuser` | 1 on a sample's last beat: it saturated, so the gate must not answer |
    | `s_axis_tlast` | 1 on a sample's last beat. The core counts beats itself, and only checks it |
    | `m_axis_tdata` | `results`, padded to whole bytes: a class number, or a filter's values |
    | `m_axis_tuser` | 1 if the gate answered |
    | `m_axis_tlast` | 1 on a result's last beat |
    | `score_tdata`, `score_tvalid` | `scores` of each miss, in order, with no back-pressure |
    | `framing_error` | 1 from a misplaced `s_axis_tlast` until reset |
    """

    samples: Flow
    scores: Flow
    results: Flow

    @classmethod
    def of(cls, model: Model, sample_lanes: int, score_lanes: int) -> Ports:
        scores = Flow(model.tensors[len(model.scoring)], score_lanes)
        results = scores if model.labels is None else Flow(model.tensors[-1], 1)
        return cls(Flow(model.input, sample_lanes), scores, results)


def tdata_bits(flow: Flow) -> int:
    """AXI4-Stream carries whole bytes."""
    return -(-flow.width // 8) * 8

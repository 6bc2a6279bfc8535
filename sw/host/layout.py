"""How samples and results lie on the wire and in the board's memories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sw.data.encoder import Encoded
from sw.model.model import Answers
from sw.model.ports import Ports
from sw.model.tensor import bits_for

Bits = NDArray[np.uint8]

IN_FLIGHT_BITS = 60_000
"""What each memory should hold: a little more than 4 Mbaud carries in a 16 ms reply delay."""
MOST_BLOCKS = 16
"""Block RAMs for samples."""
WIDEST_WORD = 36 * MOST_BLOCKS - 1  # the last bit is the `outside` flag
LEAST_WORDS, MOST_WORDS = 512, 16_384
LEAST_RESULT_BYTES = 2048


def power_of_two(least: float) -> int:
    """The smallest that is `least` or more."""
    return 1 << (int(np.ceil(least)) - 1).bit_length()


def sample_depth(word_bits: int, words: int = 1) -> int:
    """Words in the sample memory: enough to fill the line, and for a whole sample to replay."""
    depth = power_of_two(min(max(IN_FLIGHT_BITS / word_bits, LEAST_WORDS), MOST_WORDS))
    whole = power_of_two(words)
    affordable = whole <= MOST_WORDS and whole * (word_bits + 1) <= MOST_BLOCKS * MOST_WORDS
    return max(depth, whole) if affordable else depth


def result_depth(share: float) -> int:
    """Bytes in the result memory, where results are `share` times as long as samples."""
    return power_of_two(max(min(share, 1) * IN_FLIGHT_BITS / 8, LEAST_RESULT_BYTES))


@dataclass(frozen=True, eq=False)
class Layout:
    """Everything is sent lowest bit first.

    A sample is its `outside` flag and then its beats, each lane in the bits that its range needs.
    A beat is stored as one word, or as `folds` words if it is very wide. A result is its beats,
    then for a classifier the gate's flag, padded to whole bytes.
    """

    ports: Ports

    @cached_property
    def lanes(self) -> list[tuple[int, bool]]:
        """Each input lane's bits, and whether it is signed."""
        flat = self.ports.samples.tensor.flat()
        used = [slots[slots >= 0] for slots in self.ports.samples.slots.T]
        ranges = [(int(flat.low[slots].min()), int(flat.high[slots].max())) for slots in used]
        return [(bits_for(low, high), low < 0) for low, high in ranges]

    @cached_property
    def beat_bits(self) -> int:
        return sum(bits for bits, _ in self.lanes)

    @property
    def folds(self) -> int:
        """Words a beat."""
        return -(-self.beat_bits // WIDEST_WORD)

    @property
    def word_bits(self) -> int:
        return -(-self.beat_bits // self.folds)

    @cached_property
    def words(self) -> int:
        """Words a sample."""
        return self.ports.samples.beats * self.folds

    @cached_property
    def sample_bits(self) -> int:
        return 1 + self.words * self.word_bits

    @cached_property
    def depth(self) -> int:
        """Words in the sample memory."""
        return sample_depth(self.word_bits, self.words)

    @property
    def repeats(self) -> int:
        """Times in a row that replay offers each sample, while memory fetches the next."""
        return self.folds if self.ports.samples.beats == 1 else 1

    @property
    def classifies(self) -> bool:
        return self.ports.results is not self.ports.scores

    @property
    def result_beat_bits(self) -> int:
        return self.ports.results.width + self.classifies

    @cached_property
    def result_bytes(self) -> int:
        return -(-self.ports.results.beats * self.result_beat_bits // 8)

    @property
    def result_depth(self) -> int:
        """Bytes in the result memory, which keeps them until the host has them."""
        return result_depth(8 * self.result_bytes / self.sample_bits)

    def credit(self, taken: int) -> int:
        """Bits that may have been sent in all, once `taken` words have left the memory."""
        samples, words = divmod(taken + self.depth, self.words)
        return samples * self.sample_bits + 1 + words * self.word_bits

    def pack(self, encoded: Encoded) -> Bits:
        """The bits of all samples, one an entry."""
        flow, rows = self.ports.samples, len(encoded.codes)
        flat = np.asarray(encoded.codes, np.int64).reshape(rows, flow.tensor.size)
        widths = [bits for bits, _ in self.lanes]
        lane = np.repeat(np.arange(flow.lanes), widths)
        place = np.concatenate([np.arange(bits) for bits in widths])
        beats = np.zeros((rows, flow.beats, self.folds * self.word_bits), np.uint8)
        values = np.where(flow.slots < 0, 0, flat[:, flow.slots])
        beats[..., : self.beat_bits] = values[..., lane] >> place & 1
        flags = np.asarray(encoded.outside, np.uint8)[:, None]
        return np.hstack([flags, beats.reshape(rows, self.sample_bits - 1)]).ravel()

    def unpack(self, data: bytes) -> Answers:
        """The whole results in `data`."""
        flow = self.ports.results
        rows = np.frombuffer(data, np.uint8).reshape(-1, self.result_bytes)
        bits = np.unpackbits(rows, axis=1, bitorder="little")
        weights = 1 << np.arange(flow.tensor.bits)
        weights[-1] *= -1 if flow.tensor.signed else 1
        lanes = bits[:, : flow.beats * flow.width].reshape(len(rows), flow.slots.size, len(weights))
        values = (lanes @ weights)[:, flow.slots.ravel() >= 0]
        if self.classifies:
            return Answers(values[:, 0], bits[:, flow.width].astype(bool))
        return Answers(values.reshape(-1, *flow.tensor.shape), np.zeros(len(rows), bool))

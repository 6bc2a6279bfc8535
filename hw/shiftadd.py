"""A constant matrix as shifts and adds, with the subexpressions that its rows share."""

import heapq
from dataclasses import dataclass

import numpy as np
from amaranth import Shape

from hw.logic import shape_of
from sw.model.tensor import Ints

ROUNDS = 3
"""Each round of sharing adds a pipeline level; later ones find little."""
MAX_SHIFT = 5


def signed_digits(weights: Ints) -> np.ndarray:
    """The non-adjacent form: a new last axis of -1, 0 and 1, with the fewest that are not 0."""
    digits, left = [], weights.copy()
    while left.any():
        digit = np.where(left & 1, 2 - (left & 3), 0)
        digits.append(digit.astype(np.int8))
        left = (left - digit) >> 1
    return np.stack(digits or [np.zeros(weights.shape, np.int8)], axis=-1)


@dataclass(frozen=True)
class Adder:
    """Node `a` plus `sign` times node `b` shifted left."""

    a: int
    b: int
    shift: int
    sign: int


class Graph:
    """`weights @ x` for `x` between `low` and `high`.

    The first nodes are the inputs, and each of `adders` makes another. `digits[node, row, shift]`
    says what is left to add up for each row.
    """

    def __init__(self, weights: Ints, low: Ints, high: Ints) -> None:
        self._low, self._high = low, high
        self._mixes = list(np.eye(len(low), dtype=np.int64))
        self.digits = list(signed_digits(weights.T))
        self.shapes = [shape_of(*limits) for limits in zip(low, high, strict=True)]
        self.times = [0] * len(low)
        self.adders: list[Adder] = []
        for _ in range(ROUNDS):
            self._share()

    def terms(self, row: int) -> list[tuple[int, int, bool]]:
        """(node, shift, negative) for each term of a row's sum."""
        digits = np.array([node[row] for node in self.digits])
        return [(n, s, bool(digits[n, s] < 0)) for n, s in np.argwhere(digits).tolist()]

    def _share(self) -> None:
        """Take the pairs of existing nodes that save the most LUTs, best first.

        Taking one can only spoil others, so a stale gain is an upper bound: check it when it
        comes to the top.
        """
        queue = self._candidates()
        heapq.heapify(queue)
        while queue:
            _, *fields = heapq.heappop(queue)
            adder = Adder(*fields)
            a, b = self.digits[adder.a], self.digits[adder.b]
            a, b = a[:, : a.shape[1] - adder.shift], b[:, adder.shift :]
            uses = a * b == adder.sign
            if (count := np.count_nonzero(uses)) < 2:
                continue
            mix = self._mixes[adder.a] + adder.sign * (self._mixes[adder.b] << adder.shift)
            shape = self._shape(mix)
            operands = self.shapes[adder.a].width + self.shapes[adder.b].width
            gain = _gain(count, operands, shape.width, adder.shift)
            if gain > 0 and queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-float(gain), *fields))
            elif gain > 0:
                self.digits.append(np.pad(a * uses, ((0, 0), (0, adder.shift))))
                a[uses] = b[uses] = 0
                self.adders.append(adder)
                self._mixes.append(mix)
                self.shapes.append(shape)
                self.times.append(max(self.times[adder.a], self.times[adder.b]) + 1)

    def _shape(self, mix: Ints) -> Shape:
        ends = mix * self._low, mix * self._high
        return shape_of(np.minimum(*ends).sum(), np.maximum(*ends).sum())

    def _candidates(self) -> list[tuple]:
        digits = np.array(self.digits, np.float32)
        widths = np.array([shape.width for shape in self.shapes])
        found = []
        for shift in range(min(MAX_SHIFT + 1, digits.shape[-1])):
            a = digits[..., : digits.shape[-1] - shift].reshape(len(digits), -1)
            b = digits[..., shift:].reshape(len(digits), -1)
            both, net = np.abs(a) @ np.abs(b).T, a @ b.T
            narrowest = np.maximum(widths[:, None], widths + shift)
            for sign in (1, -1):
                counts = (both + sign * net) / 2
                gains = _gain(counts, widths[:, None] + widths, narrowest, shift) * (counts > 1)
                np.fill_diagonal(gains, 0)
                pairs = np.argwhere((gains if shift else np.triu(gains)) > 0).tolist()
                found += [(-gains[i, j], i, j, shift, sign) for i, j in pairs]
        return found


def _gain(uses: object, operands: object, width: object, shift: int) -> np.ndarray:
    """LUTs saved: each use takes bits off a heap, and the adder costs its chain."""
    uses, operands, width = map(np.asarray, (uses, operands, width))
    return uses * (operands - width) - (width - shift + 3) // 4 * 4

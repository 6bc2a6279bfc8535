"""The gate's boxes: every comparator at once, a beat a cycle."""

from collections.abc import Sequence
from functools import cache, reduce

import numpy as np
from amaranth import Cat, Const, Module, Signal, Value

from boards.table import Resources
from hw.blocks.block import Beat, Free, lane_limits
from hw.counters import counter
from hw.logic import LUT_INPUTS, at_least, delay, levels, masked, tree
from sw.model.gate import Gate
from sw.model.ports import Flow
from sw.model.tensor import Tensor, bits_for

_AND_RADIX, _FIRST_RADIX = 18, 4

Side = tuple[int, int, int, int]
"""A box's test of one feature: beat, lane, lowest and highest value."""


class Boxes(Free):
    """Gives one verdict a sample: a bit that says whether the gate answers, then the class."""

    name = "boxes"

    def __init__(self, gate: Gate, takes: Flow, class_bits: int) -> None:
        self.gate, self._class_bits = gate, class_bits
        verdict = Tensor((1,), np.array(0), np.array((2 << class_bits) - 1))
        self.takes, self.gives = takes, Flow(verdict, 1)

        features = takes.tensor.flat()
        places: list[tuple[int, int]] = [(b, n) for b, n in np.argwhere(takes.slots >= 0).tolist()]
        low, high = np.maximum(gate.low, features.low), np.minimum(gate.high, features.high)
        bounded = (low > features.low) | (high < features.high)
        self._boxes: list[list[Side]] = [
            [
                (*places[f], int(low[box, f]), int(high[box, f]))
                for f in np.flatnonzero(sides).tolist()
            ]
            for box, sides in enumerate(bounded)
        ]
        self._and_levels = levels(max(map(len, self._boxes)), _AND_RADIX)
        self.latency = 4 + self._and_levels + levels(len(self._boxes), _FIRST_RADIX)

        limits, sides = lane_limits(takes), {side for box in self._boxes for side in box}
        luts = 0
        for _, lane, low, high in sides:
            bits = bits_for(*limits[lane]) + (takes.beats > 1)
            ends = (low > limits[lane][0]) + (high < limits[lane][1])
            luts += 1 if bits <= LUT_INPUTS else ends * -(-bits // 5)
        luts += sum(-(-len(box) // 5) for box in self._boxes) + len(self._boxes) * class_bits // 2
        luts += 2 * len({side[0] for side in sides}) + len(self._boxes) * (takes.beats > 1)
        self.resources = Resources(lut=luts, ff=takes.width + len(sides) + 4 * len(self._boxes))

    def build(self, m: Module, i: Beat) -> Beat:
        values, limits = i.unpack(delay(m, i.word)), lane_limits(self.takes)
        beat, last = counter(m, self.takes.beats, i.valid)

        @cache
        def elsewhere(number: int) -> Value:
            return delay(m, beat != number) if self.takes.beats > 1 else Const(0, 1)

        @cache
        def passes(side: Side) -> Value:
            number, lane, low, high = side
            above, beyond = (at_least(values[lane], n, limits[lane]) for n in (low, high + 1))
            return delay(m, elsewhere(number) | (above & ~beyond))

        inside = []
        for sides in self._boxes:
            tests = [passes(side) for side in sides] or [Const(1, 1)]
            holds = tree(tests, _AND_RADIX, lambda group: delay(m, Cat(*group).all()))
            inside.append(delay(m, holds, self._and_levels - levels(len(tests), _AND_RADIX)))

        valid = delay(m, i.valid, 2 + self._and_levels, reset=True)
        last = delay(m, last, 2 + self._and_levels)
        so_far = Signal(len(inside), init=-1 & (1 << len(inside)) - 1)
        whole = so_far & Cat(*inside) if self.takes.beats > 1 else Cat(*inside)
        with m.If(valid):
            m.d.sync += so_far.eq(whole | last.replicate(len(inside)))
        verdict = self._choose(m, delay(m, whole))
        left = self.latency - 2 - self._and_levels
        return Beat([verdict], delay(m, valid & last, left, reset=True))

    def _choose(self, m: Module, inside: Value) -> Value:
        """The first box that holds the sample; for the paper's gate, the only one."""

        def first(group: Sequence[tuple[Value, Value, Value]]) -> tuple[Value, Value, Value]:
            hit, clash, owners = Const(0, 1), Const(0, 1), []
            for this_hit, this_clash, owner in group:
                owners.append(masked(owner, this_hit & ~hit))
                clash |= this_clash | (hit & this_hit)
                hit |= this_hit
            return delay(m, hit), delay(m, clash), delay(m, reduce(Value.__or__, owners))

        owners = [Const(int(owner), self._class_bits) for owner in self.gate.owners]
        leaves = [(inside[n], Const(0, 1), owner) for n, owner in enumerate(owners)]
        hit, clash, owner = tree(leaves, _FIRST_RADIX, first)
        return delay(m, Cat(hit & ~clash if self.gate.exclusive else hit, owner))

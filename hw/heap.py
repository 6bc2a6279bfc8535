"""Pipelined sums of many terms, as heaps of bits.

Every bit of every term goes on the column of its weight. Counters then turn six bits into three,
for one LUT a bit removed, and carry chains finish the last few rows. On narrow terms that takes
about half the LUTs of an adder tree, and there is only one LUT between registers.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from amaranth import Cat, Const, Module, Shape, Value

from boards.table import Resources
from hw.logic import cast, delay, masked

Columns = list[list[int]]
ZERO, ONE = 0, 1
"""Bits are known by number, and these two are the constants."""


@dataclass(frozen=True)
class Term:
    """A value of `shape` that counts `2 ** shift` times, and arrives `time` cycles in."""

    shape: Shape
    shift: int = 0
    negative: bool = False
    time: int = 0

    @property
    def flipped(self) -> int:
        """The bits that count negatively. Since -b = ~b - 1, they go on the heap inverted."""
        top = self.shape.signed << self.shape.width - 1
        return top ^ ((1 << self.shape.width) - 1) if self.negative else top


@dataclass
class _Level:
    counters: list[tuple[list[int], list[int]]] = field(default_factory=list)
    """Six bits of one column and one of the next, then the bits of their sum."""
    adders: list[tuple[list[int], list[int], list[int]]] = field(default_factory=list)
    carried: list[int] = field(default_factory=list)


class Sum:
    """The plan of `constant` plus `terms`, modulo the range of `shape`."""

    def __init__(self, terms: Sequence[Term], constant: int, shape: Shape) -> None:
        self.terms, self.shape = terms, shape
        self._numbers = count(2)
        self._inputs: list[list[int]] = []
        arrivals: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for term in terms:
            columns = range(term.shift, min(term.shift + term.shape.width, shape.width))
            self._inputs.append([next(self._numbers) for _ in columns])
            arrivals[term.time] += zip(columns, self._inputs[-1], strict=True)
            constant -= term.flipped << term.shift

        heap: Columns = [[ONE] * (constant >> column & 1) for column in range(shape.width)]
        self._levels: list[_Level] = []
        while True:
            for column, bit in arrivals.pop(len(self._levels), []):
                heap[column].append(bit)
            height = max(map(len, heap))
            if height <= 1 and not arrivals:
                break
            heap = self._reduce(heap, by_counters=height >= 6 or bool(arrivals))
        self._result = [bits[0] if bits else ZERO for bits in heap]

    @property
    def latency(self) -> int:
        return len(self._levels)

    @property
    def resources(self) -> Resources:
        made = sum(len(part[-1]) for each in self._levels for part in each.counters + each.adders)
        return Resources(lut=made, ff=made + sum(len(level.carried) for level in self._levels))

    def _reduce(self, heap: Columns, *, by_counters: bool) -> Columns:
        level, after = _Level(), [[] for _ in heap]

        def outputs(start: int, width: int) -> list[int]:
            bits = [next(self._numbers) for _ in heap[start : start + width]]
            for column, bit in enumerate(bits, start):
                after[column].append(bit)
            return bits

        if by_counters:
            for column, (bits, above) in enumerate(zip(heap, [*heap[1:], []], strict=True)):
                while len(bits) >= (5 if above else 6):
                    taken = [*bits[:6], ZERO] if len(bits) >= 6 else [*bits, ZERO, above.pop()]
                    del bits[:6]
                    level.counters.append((taken, outputs(column, 3)))
        else:
            for row in (2, 0):
                paired = [column for column, bits in enumerate(heap) if len(bits) > row + 1]
                if not paired:
                    continue
                # The lowest rows run on to the top, so that their carry never makes a new row.
                end = paired[-1] if row else max(c for c, bits in enumerate(heap) if bits)
                span = heap[paired[0] : end + 1]
                a, b = ([c.pop() if len(c) > row else ZERO for c in span] for _ in range(2))
                level.adders.append((a, b, outputs(paired[0], len(span) + 1)))
        level.carried = [bit for bits in heap for bit in bits if bit != ONE]
        self._levels.append(level)
        return [left + new for left, new in zip(heap, after, strict=True)]

    def build(self, m: Module, values: Sequence[Value]) -> Value:
        """The sum, `latency` cycles in. Each of `values` is given at its own term's time."""
        nets: dict[int, tuple[Value, int]] = {ZERO: (Const(0, 1), 0), ONE: (Const(1, 1), 0)}

        def name(bits: Sequence[int], word: Value) -> None:
            nets.update((bit, (word, n)) for n, bit in enumerate(bits))

        def gather(bits: Sequence[int]) -> Value:
            return Cat(*(nets[bit][0][nets[bit][1]] for bit in bits))

        for term, bits, value in zip(self.terms, self._inputs, values, strict=True):
            word = cast(value, term.shape).as_unsigned()
            name(bits, word ^ term.flipped if term.flipped else word)
        for level in self._levels:
            if level.counters:
                slots = zip(*(taken for taken, _ in level.counters), strict=True)
                for weight, word in enumerate(_count(*map(gather, slots))):
                    bits = [out[weight] for _, out in level.counters if weight < len(out)]
                    name(bits, delay(m, word[: len(bits)]))
            for a, b, out in level.adders:
                name(out, delay(m, (gather(a) + gather(b))[: len(out)]))
            if level.carried:
                name(level.carried, delay(m, gather(level.carried)))
        return cast(gather(self._result), self.shape)


def _count(*slots: Value) -> tuple[Value, Value, Value]:
    """Many counters side by side: each slot has one bit for each of them."""

    def full_adder(x: Value, y: Value, z: Value) -> tuple[Value, Value]:
        either = x ^ y
        return either ^ z, (x & y) | (either & z)

    ones_a, twos_a = full_adder(*slots[:3])
    ones_b, twos_b = full_adder(*slots[3:6])
    twos, fours = full_adder(twos_a, twos_b, ones_a & ones_b)
    return ones_a ^ ones_b, twos ^ slots[6], fours | (twos & slots[6])


def product_terms(a: Shape, b: Shape) -> list[Term]:
    """A multiplier in LUTs, as the terms that `partial_products` gives."""
    return [Term(a, n, negative=b.signed and n == b.width - 1) for n in range(b.width)]


def partial_products(m: Module, a: Value, b: Value) -> list[Value]:
    """`a` for each set bit of `b`, after one cycle."""
    return [delay(m, masked(a, b[n])) for n in range(len(b))]

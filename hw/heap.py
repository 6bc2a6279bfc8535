"""Pipelined sums of many terms, as heaps of bits.

Every bit of every term goes on the column of its weight. Counters then turn six bits into three,
for one LUT a bit removed, and carry chains finish the last few rows. On narrow terms that takes
far fewer LUTs than an adder tree, and there is only one LUT between registers.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from amaranth import Cat, Const, Module, Shape, Value

from boards.table import Resources
from hw.logic import cast, delay, masked

Columns = list[list[int]]
ZERO, ONE = 0, 1
"""Bits are known by number, and these two are the constants."""


def chain_luts(bits: int) -> int:
    """A carry chain takes the LUTs of whole slices."""
    return -(-bits // 4) * 4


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
    """One cycle's work: it takes bits off `heap`, and leaves the next cycle's in `after`."""

    heap: Columns
    numbers: Iterator[int]
    counters: list[tuple[list[int], list[int]]] = field(default_factory=list)
    """Six slots for bits of one column and two for the next, then the bits of their sum."""
    adders: list[tuple[list[int], list[int], list[int]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.made: Columns = [[] for _ in self.heap]

    @property
    def carried(self) -> list[int]:
        return [bit for bits in self.heap for bit in bits if bit != ONE]

    @property
    def after(self) -> Columns:
        return [left + new for left, new in zip(self.heap, self.made, strict=True)]

    @property
    def resources(self) -> Resources:
        luts = sum(len(out) for _, out in self.counters)
        luts += sum(chain_luts(len(out)) for _, _, out in self.adders)
        return Resources(lut=luts, ff=sum(map(len, self.made)) + len(self.carried))

    def compress(self) -> None:
        """Place only the counters that remove a bit for each LUT."""
        for column, bits in enumerate(self.heap):
            while len(bits) >= 6:
                self._counter(column, 6, 0)
            if len(bits) == 5 and self._waiting(column + 1):
                self._counter(column, 5, 1)

    def trim(self, rows: int) -> None:
        """Place smaller counters, where a column would be left with more than `rows`."""
        for column, bits in enumerate(self.heap):
            if len(bits) >= 3 and len(bits) + len(self.made[column]) > rows:
                above = self._waiting(column + 1)
                if len(bits) == 5 or (len(bits) == 4 and above):
                    self._counter(column, len(bits), min(above, 1))
                else:
                    self._counter(column, 3, 2 if above >= rows else 0)

    def add(self) -> None:
        """Add rows in pairs. The lowest run on to the top, so that their carry makes no new row."""
        for row in (2, 0):
            if paired := [column for column, bits in enumerate(self.heap) if len(bits) > row + 1]:
                end = paired[-1] if row else max(c for c, bits in enumerate(self.heap) if bits)
                span = self.heap[paired[0] : end + 1]
                a, b = ([c.pop() if len(c) > row else ZERO for c in span] for _ in range(2))
                self.adders.append((a, b, self._outputs(paired[0], len(span) + 1)))

    def _waiting(self, column: int) -> int:
        return len(self.heap[column]) if column < len(self.heap) else 0

    def _counter(self, column: int, ones: int, twos: int) -> None:
        slots = [self.heap[column].pop() if n < ones else ZERO for n in range(6)]
        slots += [self.heap[column + 1].pop() if n < twos else ZERO for n in range(2)]
        self.counters.append((slots, self._outputs(column, (ones + 2 * twos).bit_length())))

    def _outputs(self, start: int, width: int) -> list[int]:
        columns = self.made[start : start + width]
        for bits in columns:
            bits.append(next(self.numbers))
        return [bits[-1] for bits in columns]


def _size(levels: Sequence[_Level]) -> Resources:
    return sum((level.resources for level in levels), Resources())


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
            if max(map(len, heap)) < 6 and not arrivals:
                break
            self._levels.append(level := _Level(heap, self._numbers))
            level.compress()
            heap = level.after

        # Which ending is smallest depends on how ragged the last rows are.
        endings = [self._finish(heap, rows) for rows in (5, 3, 2)]
        ending = min(endings, key=lambda levels: 6 * _size(levels).lut + _size(levels).ff)
        self._levels += ending
        self._result = [
            bits[0] if bits else ZERO for bits in (ending[-1].after if ending else heap)
        ]
        self.latency, self.resources = len(self._levels), _size(self._levels)

    def _finish(self, heap: Columns, rows: int) -> list[_Level]:
        """Counters until only `rows` are left, then carry chains."""
        levels = []
        while (height := max(map(len, heap))) > 1:
            levels.append(level := _Level([list(bits) for bits in heap], self._numbers))
            if height > rows:
                level.compress()
                level.trim(rows)
            else:
                level.add()
            heap = level.after
        return levels

    def build(self, m: Module, values: Sequence[Value]) -> Value:
        """The sum, `latency` cycles in. Each of `values` is given at its own term's time."""
        nets: dict[int, tuple[Value, int]] = {ZERO: (Const(0, 1), 0), ONE: (Const(1, 1), 0)}
        flipped: set[int] = set()  # these are inverted by the LUT that uses them, which is free

        def name(bits: Sequence[int], word: Value) -> None:
            nets.update((bit, (word, n)) for n, bit in enumerate(bits))

        def stored(bits: Sequence[int]) -> Value:
            return Cat(*(nets[bit][0][nets[bit][1]] for bit in bits))

        def gather(bits: Sequence[int]) -> Value:
            mask = sum(1 << n for n, bit in enumerate(bits) if bit in flipped)
            return stored(bits) ^ mask if mask else stored(bits)

        for term, bits, value in zip(self.terms, self._inputs, values, strict=True):
            name(bits, cast(value, term.shape))
            flipped.update(bit for n, bit in enumerate(bits) if term.flipped >> n & 1)
        for level in self._levels:
            if level.counters:
                counters = sorted(level.counters, key=lambda counter: -len(counter[1]))
                slots = zip(*(taken for taken, _ in counters), strict=True)
                for weight, word in enumerate(_count(*map(gather, slots))):
                    bits = [out[weight] for _, out in counters if weight < len(out)]
                    name(bits, delay(m, word[: len(bits)]))
            for a, b, out in level.adders:
                name(out, delay(m, (gather(a) + gather(b))[: len(out)]))
            if carried := level.carried:
                name(carried, delay(m, stored(carried)))
        return cast(gather(self._result), self.shape)


def _count(*slots: Value) -> tuple[Value, Value, Value]:
    """Many counters side by side: each slot has one bit for each of them. No sum passes 7."""

    def full_adder(x: Value, y: Value, z: Value) -> tuple[Value, Value]:
        either = x ^ y
        return either ^ z, (x & y) | (either & z)

    ones_a, twos_a = full_adder(*slots[:3])
    ones_b, twos_b = full_adder(*slots[3:6])
    twos, fours = full_adder(twos_a, twos_b | slots[7], ones_a & ones_b)
    return ones_a ^ ones_b, twos ^ slots[6], fours | (twos & slots[6])


def product_terms(a: Shape, b: Shape) -> list[Term]:
    """A multiplier in LUTs, as the terms that `partial_products` gives."""
    return [Term(a, n, negative=b.signed and n == b.width - 1) for n in range(b.width)]


def partial_products(m: Module, a: Value, b: Value) -> list[Value]:
    """`a` for each set bit of `b`, after one cycle."""
    return [delay(m, masked(a, b[n])) for n in range(len(b))]

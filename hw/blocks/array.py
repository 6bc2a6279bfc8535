"""The MAC array: a Dense or a Distance, folded onto multipliers that read weights from memory.

A beat of the sample stays at the multipliers while the rows of the matrix pass by, so the array
needs no input buffer, and its sums leave as a plain stream. Along a cascade each DSP works one
cycle after the one before. Times below count from the cycle in which a step is started.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import product

import numpy as np
from amaranth import Cat, Module, Shape, Signal, Value, signed, unsigned

from boards.table import Resources
from hw import dsp
from hw.blocks.block import Beat, Paced
from hw.blocks.layout import Layout
from hw.counters import counter, pace, sequence
from hw.heap import Sum, Term, partial_products, product_terms
from hw.logic import cast, copy, delay, hold, hold_late, masked, shape_of, split
from hw.memory import delay_line, delay_line_resources
from hw.rom import (
    ROM_LATENCY,
    bit_slice,
    block_rom,
    lut_rom,
    lut_rom_luts,
    rom,
    rom_resources,
    tiles,
)
from sw.model.ports import Flow

_SPREAD = 2
"""Cycles for an address to cross the die to a cascade."""


@lru_cache(maxsize=4096)
def _sum(terms: tuple[Term, ...], width: int) -> Sum:
    return Sum(terms, 0, unsigned(width))


class Array(Paced):
    """The array for a `Layout`, with its weights in block RAM or, if they are few, in LUTs."""

    def __init__(self, name: str, layout: Layout, *, block_ram: bool) -> None:
        self.name = f"{name}, {'LUT' if layout.fabric else 'DSP'} array"
        self.layout, self.block_ram = layout, block_ram
        matrix, self.schedule = layout.matrix, layout.schedule
        self.takes = Flow(matrix.x, layout.lanes)
        self.gives = Flow(matrix.y, min(layout.rows, matrix.y.channels))
        self._x, self._bits = shape_of(*matrix.x.limits), matrix.y.bits
        self._word_bits = [sum(shape.width for shape in fields) for fields in layout.stored]

        if layout.fabric:
            low, high = zip(matrix.limits, matrix.x.limits if matrix.norm else (0, 0), strict=True)
            self._operand = shape_of(min(low), max(high))
            terms = product_terms(self._operand, self._x) * layout.lanes
        else:
            self._operand = signed(layout.port_bits)
            shifts = [limb * (layout.port_bits - 1) for limb in range(layout.limbs)]
            terms = [Term(unsigned(layout.field_bits), s) for s in shifts for _ in layout.chains]
        self._partial = _sum(tuple(terms), self._bits)
        whole = Term(unsigned(self._bits))
        self._total = _sum(
            (whole, Term(whole.shape, 1), whole) if matrix.norm else (whole,) * 2, self._bits
        )
        self._accumulates = not all(self.schedule.opens)
        self.gathers = matrix.x.positions == 1 and sum(self.schedule.closes) == 1

        self._operands_at = _SPREAD + ROM_LATENCY * block_ram + 1
        multiplying = 1 if layout.fabric else layout.chain + dsp.LATENCY
        self._partials_at = self._operands_at + multiplying + self._partial.latency
        self.latency = 2 + self._partials_at + self._accumulates + self._total.latency
        self.resources = self._estimate()

    @property
    def cycles(self) -> int:
        return self.schedule.steps * self.takes.tensor.positions

    @cached_property
    def kept(self) -> Resources:
        """A block RAM whose words are all the same is only a constant."""
        constant = sum(
            len(set(words)) == 1
            for (limb, _), _, weights in (self._cascades() if self.block_ram else ())
            for _, words in self._tiles(weights, limb)
        )
        return self.resources - Resources(bram18=constant)

    def _cascades(self) -> Iterator[tuple[tuple[int, ...], range, np.ndarray]]:
        """Each cascade's limb and column, its lanes, and (multipliers, steps, fields) weights."""
        weights = self.layout.weights()
        for place, chain in product(np.ndindex(weights.shape[:2]), self.layout.chains):
            yield place, chain, weights[place][chain.start : chain.stop]

    def _tiles(self, weights: np.ndarray, limb: int) -> Iterator[tuple[range, list[int]]]:
        """The bits of a cascade's row of words that each block RAM holds, and its contents."""
        words = np.array([_pack(each, self.layout.stored[limb]) for each in weights], object)
        rows = _pack(words.T, [unsigned(self._word_bits[limb])] * len(words))
        for bits in tiles(self._word_bits[limb] * len(words), len(rows)):
            yield bits, bit_slice(rows, bits)

    def _estimate(self) -> Resources:
        layout, steps, bits = self.layout, self.schedule.steps, self._bits
        columns, x, word = layout.columns * layout.limbs, self._x.width, max(self._word_bits)
        address = steps.bit_length()
        skew = (self._operands_at + layout.chain // 2) // min(self.schedule.holds)
        each = Resources(ff=word + address + 2 + x * (1 + skew))
        if layout.fabric:
            each += Resources(lut=self._operand.width * x, ff=self._operand.width * x)
        else:
            each += Resources(dsp=1)
        if self.block_ram:
            widths = (word * len(chain) for word in self._word_bits for chain in layout.chains)
            weights = Resources(bram18=sum(len(tiles(w, steps)) for w in widths) * layout.columns)
            each += Resources(ff=2 * word)
        else:
            weights = Resources(lut=lut_rom_luts(sum(self._word_bits), steps))
            weights *= layout.columns * layout.lanes
        row = self._partial.resources + self._total.resources
        row += Resources(ff=layout.field_bits * len(layout.chains) * layout.limbs)
        row += rom_resources(bits, layout.groups - layout.matrix.norm)
        row += Resources(ff=bits * layout.matrix.norm)
        if self._accumulates:
            row += Resources(lut=bits, ff=bits)
            weights += delay_line_resources(bits * self.gives.lanes, self.schedule.ring - 1)
        control = Resources(lut=25 + 3 * address + layout.matrix.norm * layout.lanes * x)
        control += Resources(ff=self.takes.width + self.latency + 4 * address)
        return each * (columns * layout.lanes) + weights + row * self.gives.lanes + control

    def build(self, m: Module, i: Beat, room: Value) -> tuple[Beat, Value]:
        layout, schedule = self.layout, self.schedule
        ready, working = pace(m, schedule.holds, i.valid, room)
        values = [cast(value, self._x) for value in i.values]
        if layout.matrix.norm and (used := self.takes.tensor.channels % layout.lanes):
            _, last = counter(m, layout.folds, i.valid & ready)
            wanted = delay(m, ~last)
            values[used:] = [masked(value, wanted) for value in values[used:]]
        sample = split(hold_late(m, Cat(*values), ready), [self._x] * layout.lanes)

        step, _ = counter(m, schedule.steps, working)
        squaring = sequence(m, [layout.matrix.norm] + [0] * (schedule.ring - 1), working)
        control = Cat(delay(m, i.valid & ready, 2), squaring, step)

        order = 0
        terms: list[list[Value]] = [[] for _ in range(layout.rows)]
        for (limb, column), chain, weights in self._cascades():
            inputs = sample[chain.start : chain.stop]
            pairs = self._operands(m, weights, inputs, control, limb, norm=column == 0)
            for field, values in enumerate(self._multiply(m, pairs, order)):
                terms[column * layout.fields + field] += values
            order += len(chain)
        partials = [self._partial.build(m, row) for row in terms[: self.gives.lanes]]
        return self._finish(m, partials, working), ready

    def _operands(
        self,
        m: Module,
        weights: np.ndarray,
        sample: Sequence[Value],
        control: Value,
        limb: int,
        *,
        norm: bool,
    ) -> list[tuple[Value, Value]]:
        """The registers that feed one cascade: (weights, sample) for each multiplier."""

        @cache
        def control_at(time: int) -> Value:
            return copy(m, control_at(time - 1)) if time else control

        late = self.layout.chain - len(sample)  # a short cascade starts late, and ends on time
        words = self._read(m, weights, limb, lambda n: control_at(_SPREAD + late + n)[2:])
        shortest, pairs = min(self.schedule.holds), []
        for n, (word, x) in enumerate(zip(words, sample, strict=True)):
            due, time = self._operands_at + late + n - 1, 0
            while time < due:
                # A beat stays for several cycles, so one register can delay it by that many.
                hop = min(shortest, due - time)
                time += hop
                x = hold(m, x, control_at(time - 1)[0]) if hop > 1 else delay(m, x)
            *lower, top = split(word, self.layout.stored[limb])
            fields = Cat(*(cast(field, signed(self.layout.field_bits)) for field in lower), top)
            word = cast(fields.as_signed() if top.shape().signed else fields, self._operand)
            if norm and self.layout.matrix.norm:
                word |= masked(cast(self._limb(x, limb), self._operand), control_at(due)[1])
            pairs.append((delay(m, word), delay(m, x)))
        return pairs

    def _limb(self, x: Value, limb: int) -> Value:
        """A part of the sample, cut as the weights are."""
        bits = self.layout.port_bits - 1
        rest = x.shift_right(limb * bits)
        return rest if limb + 1 == self.layout.limbs else cast(rest, unsigned(bits))

    def _read(
        self, m: Module, weights: np.ndarray, limb: int, address: Callable[[int], Value]
    ) -> list[Value]:
        """Each multiplier's word, from weights shaped (multipliers, steps, fields)."""
        width = self._word_bits[limb]
        if not self.block_ram:
            words = (_pack(each, self.layout.stored[limb]) for each in weights)
            return [lut_rom(m, each, width, address(n)) for n, each in enumerate(words)]
        parts: list[list[Value]] = [[] for _ in weights]
        for bits, contents in self._tiles(weights, limb):
            first = bits.start // width
            tile = block_rom(m, contents, len(bits), address(first))
            for n in range(first, bits[-1] // width + 1):
                part = tile[max(n * width - bits.start, 0) : (n + 1) * width - bits.start]
                parts[n].append(delay(m, part, n - first))
        return [Cat(*each) for each in parts]

    def _multiply(
        self, m: Module, pairs: Sequence[tuple[Value, Value]], order: int
    ) -> list[list[Value]]:
        """One cascade's terms for each of its fields."""
        layout = self.layout
        if layout.fabric:
            return [partial_products(m, *pairs[0])]
        bits = layout.field_bits
        start = sum(layout.offset << field * bits for field in range(layout.fields))
        ports = [(x, w) if layout.swapped else (w, x) for w, x in pairs]
        total = delay(m, dsp.cascade(m, ports, start, order)[: layout.fields * bits])
        return [[field] for field in split(total, [unsigned(bits)] * layout.fields)]

    def _finish(self, m: Module, sums: list[Value], working: Value) -> Beat:
        """Add up the beats of a pixel, then add the bias, and the norm if there is one."""
        schedule, norm = self.schedule, self.layout.matrix.norm

        @cache
        def at(time: int) -> Value:
            return delay(m, at(time - 1), reset=True) if time else working

        # The flags run ahead of the sums, which leaves time to read the bias.
        early = at(self._partials_at - ROM_LATENCY - 1)
        _, turned = counter(m, schedule.ring, early)
        opens = sequence(m, schedule.opens, early & turned)
        closes = early & sequence(m, schedule.closes, early & turned)
        squared = sequence(m, [norm] + [0] * (schedule.ring - 1), early)
        ending = delay(m, closes & ~squared, 1 + self._accumulates, reset=True)

        if self._accumulates:
            coming = at(self._partials_at - 1)
            carry_on = delay(m, ~opens, ROM_LATENCY)
            totals = Signal(len(sums) * self._bits)
            shapes = [unsigned(self._bits)] * len(sums)
            before = split(delay_line(m, totals, schedule.ring - 1, coming), shapes)
            adding = zip(sums, before, strict=True)
            added = [(new + masked(old, copy(m, carry_on)))[: self._bits] for new, old in adding]
            m.d.comb += totals.eq(hold_late(m, Cat(*added), coming))
            sums = split(totals, shapes)

        group, _ = counter(m, self.layout.groups - norm, ending)
        biases = [rom(m, row, self._bits, group) for row in self.layout.biases()[: len(sums)]]
        if norm:
            squared = delay(m, closes & squared, ROM_LATENCY + 1 + self._accumulates)
            terms = [
                [bias, ~total, hold(m, sums[0], squared, own=True)]
                for bias, total in zip(biases, sums, strict=True)
            ]
        else:
            terms = [[bias, total] for bias, total in zip(biases, sums, strict=True)]
        shape = shape_of(*self.gives.tensor.limits)
        values = [cast(self._total.build(m, row), shape) for row in terms]
        return Beat(values, delay(m, ending, ROM_LATENCY + self._total.latency, reset=True))


def _pack(fields: np.ndarray, shapes: Sequence[Shape]) -> list[int]:
    """Each row of `fields` as one word, the first lowest."""
    words, start = np.zeros(len(fields), object), 0
    for column, shape in zip(fields.T, shapes, strict=True):
        words += (column.astype(object) & (1 << shape.width) - 1) << start
        start += shape.width
    return words.tolist()

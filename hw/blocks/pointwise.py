"""The stages that treat each value alone."""

import numpy as np
from amaranth import Module, Value, unsigned

from boards.table import Resources
from hw.blocks.block import Beat, Free, lane_channels, lane_limits
from hw.counters import sequence
from hw.heap import Sum, Term, partial_products, product_terms
from hw.logic import CLIP_LATENCY, Limits, cast, clip, delay, levels, pick, shape_of
from hw.rom import ROM_LATENCY, rom, rom_resources
from sw.model.ports import Flow
from sw.model.stages import Lookup, Rescale
from sw.model.tensor import bits_for


def _clip_resources(limits: Limits, low: int, high: int) -> Resources:
    bits = bits_for(low, high)
    tests = (limits[0] < low != 0) + (limits[1] > high)  # under 0 is just the sign bit
    return Resources(lut=tests * (1 + max(bits_for(*limits) - bits, 0) // 6), ff=3 * bits + 3)


class Rescaler(Free):
    """Hardware for `Rescale`. A lane that carries unlike channels picks among their results."""

    name = "rescale"

    def __init__(self, stage: Rescale, takes: Flow) -> None:
        self.takes, self.gives = takes, Flow(stage.output(takes.tensor), takes.lanes)
        x, y = takes.tensor, self.gives.tensor
        shift = np.broadcast_to(stage.shift, x.low.shape)
        rules = np.stack([shift, y.low, y.high], axis=1)
        self._lanes = [
            np.unique(rules[np.where(c < 0, c[0], c)], axis=0, return_inverse=True)
            for c in lane_channels(takes)
        ]
        self._choosing = levels(max(len(rules) for rules, _ in self._lanes), 4)
        self.latency = CLIP_LATENCY + self._choosing
        self.resources = Resources()
        for (rules, _), (least, most) in zip(self._lanes, lane_limits(takes), strict=True):
            for shift, low, high in rules.tolist():
                self.resources += _clip_resources((least >> shift, most >> shift), low, high)
            self.resources += Resources(lut=(len(rules) + 1) // 3 * (y.bits + 2))

    def build(self, m: Module, i: Beat) -> Beat:
        shape = shape_of(*self.gives.tensor.limits)
        clipped = delay(m, i.valid, CLIP_LATENCY, reset=True)
        values = []
        lanes = zip(i.values, self._lanes, lane_limits(self.takes), strict=True)
        for value, (rules, order), (least, most) in lanes:
            results = [
                clip(m, value.shift_right(shift), (least >> shift, most >> shift), low, high)
                for shift, low, high in rules.tolist()
            ]
            index = sequence(m, order.tolist(), clipped)
            result = pick(m, [cast(result, shape) for result in results], index)
            values.append(delay(m, result, self._choosing - levels(len(rules), 4)))
        return Beat(values, delay(m, clipped, self._choosing, reset=True))


class Table(Free):
    """Hardware for `Lookup`: each lane has a copy of the table."""

    name = "lookup"

    def __init__(self, stage: Lookup, takes: Flow) -> None:
        self.stage = stage
        self.takes, self.gives = takes, Flow(stage.output(takes.tensor), takes.lanes)
        self._value = shape_of(*self.gives.tensor.limits)
        self._fraction = stage.shift if stage.interpolate else 0
        self._top = (len(stage.table) - 1) << self._fraction
        low, high = takes.tensor.limits
        dropped = stage.shift - self._fraction
        self._limits = (low - stage.start) >> dropped, (high - stage.start) >> dropped

        self.latency = 1 + CLIP_LATENCY + ROM_LATENCY
        lane = _clip_resources(self._limits, 0, self._top)
        lane += rom_resources(self._value.width, len(stage.table))
        lane += Resources(lut=takes.tensor.bits * bool(stage.start), ff=takes.tensor.bits)
        if self._fraction:
            self._slope = shape_of(stage.slopes.min(), stage.slopes.max())
            terms = product_terms(self._slope, unsigned(self._fraction))
            width = self._value.width + self._fraction
            self._line = Sum([Term(self._value, self._fraction), *terms], 0, unsigned(width))
            self.latency += 1 + self._line.latency
            products = self._slope.width * self._fraction
            lane += rom_resources(self._slope.width, len(stage.table)) + self._line.resources
            lane += Resources(lut=products, ff=products)
        self.resources = lane * takes.lanes

    def build(self, m: Module, i: Beat) -> Beat:
        values = [self._look_up(m, value) for value in i.values]
        return Beat(values, delay(m, i.valid, self.latency, reset=True))

    def _look_up(self, m: Module, x: Value) -> Value:
        stage, fraction = self.stage, self._fraction
        offset = (x - stage.start if stage.start else x).shift_right(stage.shift - fraction)
        offset = delay(m, cast(offset, shape_of(*self._limits)))
        offset = clip(m, offset, self._limits, 0, self._top)
        offset = cast(offset, unsigned(max(len(offset), fraction + 1)))

        def entry(table: np.ndarray, width: int) -> Value:
            return rom(m, table.tolist(), width, offset[fraction:])

        value = entry(stage.table, self._value.width)
        if fraction:
            slope = entry(stage.slopes, self._slope.width)
            rise = partial_products(m, slope, delay(m, offset[:fraction], ROM_LATENCY))
            value = self._line.build(m, [delay(m, value), *rise])[fraction:]
        return cast(value, self._value)

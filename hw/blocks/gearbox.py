"""Joining streams of different widths."""

from amaranth import Cat, Const, Module, Value

from boards.table import Resources
from hw.blocks.block import Beat, Block, Free, Paced
from hw.counters import counter, pace
from hw.logic import cast, delay, hold, hold_late, levels, pick, shape_of, split
from sw.model.ports import Flow


def gearboxes(takes: Flow, gives: Flow) -> list[Block]:
    """From one flow of a tensor to another: directly, or else by way of one pixel a beat."""
    if takes.lanes == gives.lanes:
        return []
    narrow, wide = sorted((takes, gives), key=lambda flow: flow.lanes)
    ratio = -(-wide.lanes // narrow.lanes)
    channels = takes.tensor.channels
    whole = wide.lanes == channels or wide.lanes == ratio * narrow.lanes
    if whole and narrow.beats == ratio * wide.beats:
        return [(Widen if wide is gives else Narrow)(takes, gives, ratio)]
    pixel = Flow(takes.tensor, channels)
    return gearboxes(takes, pixel) + gearboxes(pixel, gives)


class Widen(Free):
    """Gathers `ratio` beats into one."""

    name = "widen"
    latency = 1

    def __init__(self, takes: Flow, gives: Flow, ratio: int) -> None:
        self.takes, self.gives, self.ratio = takes, gives, ratio
        self.resources = Resources(lut=ratio.bit_length() + 3, ff=gives.width + 8)

    def build(self, m: Module, i: Beat) -> Beat:
        word, values = i.word, []
        for _ in range(self.ratio):
            word = hold(m, word, i.valid)
            values = i.unpack(word) + values
        _, last = counter(m, self.ratio, i.valid)
        return Beat(values[: self.gives.lanes], delay(m, i.valid & last, reset=True))


class Narrow(Paced):
    """Deals one beat out as `ratio`."""

    name = "narrow"

    def __init__(self, takes: Flow, gives: Flow, ratio: int) -> None:
        self.takes, self.gives, self.ratio = takes, gives, ratio
        self.latency = 2 + levels(ratio, 4)
        muxes = gives.width * -(-(ratio - 1) // 3)
        self.resources = Resources(lut=muxes + 3 * ratio.bit_length() + 6, ff=takes.width + muxes)

    def build(self, m: Module, i: Beat, room: Value) -> tuple[Beat, Value]:
        ready, working = pace(m, [self.ratio], i.valid, room)
        shape, lanes = shape_of(*self.takes.tensor.limits), self.gives.lanes
        values = [cast(value, shape) for value in i.unpack(hold_late(m, i.word, ready))]
        values += [Const(0, shape)] * (self.ratio * lanes - len(values))
        parts = [Cat(*values[n : n + lanes]) for n in range(0, len(values), lanes)]
        part = pick(m, parts, counter(m, self.ratio, working)[0])
        valid = delay(m, working, self.latency - 2, reset=True)
        return Beat(split(part, [shape] * lanes), valid), ready

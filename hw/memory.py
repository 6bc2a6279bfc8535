"""Storage in block RAM. The open flow has no safe LUT RAM, shift-register cell or RAMB36E1."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from boards.table import Resources
from hw.logic import at_least, copy, delay, hold, hold_late, shift_late
from hw.rom import MAX_DEPTH, tiles


class Ram(wiring.Component):
    """One write port and one read port. `r_data` follows `r_en` by a cycle, and then holds.

    It arrives late in its cycle: register it before any logic.
    """

    w_addr: Signal
    w_data: Signal
    w_en: Signal
    r_addr: Signal
    r_data: Signal
    r_en: Signal

    def __init__(self, width: int, depth: int) -> None:
        self.width, self.depth = width, depth
        super().__init__(
            {
                "w_addr": In(range(depth)),
                "w_data": In(width),
                "w_en": In(1),
                "r_addr": In(range(depth)),
                "r_data": Out(width),
                "r_en": In(1, init=1),
            }
        )

    @staticmethod
    def resources(width: int, depth: int) -> Resources:
        return Resources(bram18=len(tiles(width, depth)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parts = []
        for bits in tiles(self.width, self.depth):
            tile = Memory(shape=len(bits), depth=self.depth, init=[], attrs={"ram_style": "block"})
            m.submodules += tile
            write, read = tile.write_port(), tile.read_port()
            m.d.comb += [
                write.addr.eq(self.w_addr),
                write.data.eq(self.w_data[bits.start : bits.stop]),
                write.en.eq(self.w_en),
                read.addr.eq(self.r_addr),
                read.en.eq(self.r_en),
            ]
            parts.append(read.data)
        m.d.comb += self.r_data.eq(Cat(*parts))
        return m


def read_into(
    m: Module, ram: Ram, address: Value, wanted: Value, o: stream.Interface, *, late: bool = False
) -> Value:
    """Stream out the word at `address` if it is `wanted`. Gives: could a request be taken?

    If `late`, the payload runs a cycle behind the handshake, so that `o.ready` never has to reach
    a wide register within one cycle.
    """
    fetched = Signal()
    moves = o.ready | ~o.valid
    fetches = moves | ~fetched
    m.d.comb += [ram.r_addr.eq(delay(m, address, late)), ram.r_en.eq(delay(m, fetches, late))]
    m.d.comb += o.payload.eq((hold_late if late else hold)(m, ram.r_data, moves))
    m.d.sync += [fetched.eq(wanted | ~fetches), o.valid.eq(fetched | ~moves)]
    return fetches


class Fifo(wiring.Component):
    """A queue of nearly `depth` words, rounded up to a power of two. `i.ready` is a register.

    With `slack`, every valid word is taken, and `i.ready` is a warning instead: it falls while
    there is still room for that many. A free-running pipeline ends in such a queue. For `late`,
    see `read_into`.
    """

    i: stream.Interface
    o: stream.Interface
    latency = 4

    def __init__(self, width: int, depth: int, slack: int = 0, *, late: bool = False) -> None:
        self.late = late
        self.width, self.depth, self.slack = width, 1 << ceil_log2(max(depth, 8)), slack
        super().__init__({"i": In(stream.Signature(width)), "o": Out(stream.Signature(width))})

    @staticmethod
    def resources(width: int, depth: int) -> Resources:
        pointer = ceil_log2(depth)
        return Ram.resources(width, depth) + Resources(lut=4 * pointer + 12, ff=width + 4 * pointer)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = Ram(self.width, self.depth)
        head, tail = Signal(range(self.depth)), Signal(range(self.depth))
        after_tail, stocked = Signal(range(self.depth), init=1), Signal()

        push = self.i.valid if self.slack else self.i.valid & self.i.ready
        m.d.comb += [ram.w_addr.eq(head), ram.w_data.eq(self.i.payload), ram.w_en.eq(push)]
        with m.If(push):
            m.d.sync += head.eq(head + 1)

        pop = stocked & read_into(m, ram, tail, stocked, self.o, late=self.late)
        with m.If(pop):
            m.d.sync += [tail.eq(after_tail), after_tail.eq(after_tail + 1)]
        m.d.sync += stocked.eq(Mux(pop, head != after_tail, head != tail))

        level = delay(m, (head - tail)[: len(head)], reset=True)
        limit = self.depth - self.slack - 3  # `i.ready` knows of a word three cycles late
        m.d.sync += self.i.ready.eq(~at_least(level, limit, (0, self.depth)))
        return m


class Slice(wiring.Component):
    """A stream's register slice: full rate, and every output is a register."""

    i: stream.Interface
    o: stream.Interface

    def __init__(self, width: int) -> None:
        super().__init__({"i": In(stream.Signature(width)), "o": Out(stream.Signature(width))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        empty = Signal(init=1)
        spare = hold(m, Value.cast(self.i.payload), empty)
        moves = self.o.ready | ~self.o.valid
        m.d.comb += self.i.ready.eq(empty)
        m.d.comb += self.o.payload.eq(hold(m, Mux(empty, self.i.payload, spare), moves))
        m.d.sync += empty.eq(moves | (empty & ~self.i.valid))
        m.d.sync += self.o.valid.eq(~moves | ~empty | self.i.valid)
        return m


def delay_line_resources(width: int, depth: int) -> Resources:
    """Flip-flops for a short line, and block RAM where each block saves a few hundred of them."""
    if 3 <= depth <= MAX_DEPTH and width * depth > 256 * len(tiles(width, depth)):
        pointers = 2 * ceil_log2(depth)
        return Ram.resources(width, depth) + Resources(lut=pointers, ff=width + pointers)
    return Resources(ff=width * depth)


def delay_line(m: Module, value: Value, depth: int, early: Value) -> Value:
    """The far end of a shift register of `depth` words, which moves a cycle after `early`."""
    if not delay_line_resources(len(value), depth).bram18:
        return shift_late(m, value, depth, early)[-1] if depth else value
    ram, enable = Ram(len(value), 1 << ceil_log2(depth)), copy(m, early, reset=True)
    m.submodules += ram
    head, tail = Signal.like(ram.w_addr, init=depth - 2), Signal.like(ram.r_addr)
    with m.If(enable):
        m.d.sync += [head.eq(head + 1), tail.eq(tail + 1)]
    m.d.comb += [ram.w_addr.eq(head), ram.w_data.eq(value), ram.w_en.eq(enable)]
    m.d.comb += [ram.r_addr.eq(tail), ram.r_en.eq(enable)]
    return hold_late(m, ram.r_data, early)

"""Reading the host's requests."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.build import Platform
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw.link.parts import BITS, COUNTER_BITS, MESSAGES, every, struct, wake
from hw.logic import delay
from sw.host.protocol import Request

CLEAR_CYCLES = 8
"""Long enough for the core's outputs to show its reset."""


class Requests(wiring.Component):
    """Keeps the `latest` header, and passes on a payload's bits if its frame is the `expected` one.

    `arrived` pulses for each request, and `clear` is high for a while after one that opens.
    """

    i: stream.Interface
    o: stream.Interface
    latest: data.View
    arrived: Signal
    opened: Signal
    expected: Signal
    clear: Signal

    def __init__(self) -> None:
        super().__init__({
            "i": In(MESSAGES),
            "o": Out(BITS),
            "latest": Out(struct(Request)),
            "arrived": Out(1),
            "opened": Out(1),
            "expected": Out(COUNTER_BITS),
            "clear": Out(1, init=1),
        })  # fmt: skip

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        byte = delay(m, self.i.payload.byte)
        taken = self.i.valid & self.i.ready
        last, in_payload, accept = Signal(), Signal(), Signal()
        heads, carries = delay(m, taken & ~in_payload), delay(m, taken & in_payload)
        with m.If(taken):
            m.d.sync += last.eq(self.i.payload.last)

        header = Signal(struct(Request), reset_less=True)
        with m.If(heads):
            m.d.sync += header.eq(Cat(header.as_value()[8:], byte))
        header_ends = every(m, Request.size(), heads)
        decide = wake(m, heads & header_ends, 2)[1]
        in_order = delay(m, header.sequence == self.expected)
        m.d.sync += self.arrived.eq(decide)
        with m.If(decide):
            m.d.sync += [self.latest.eq(header), in_payload.eq(~last)]
            m.d.sync += accept.eq(in_order & self.opened & ~header.open & ~last)

        opens = delay(m, decide & header.open)
        with m.If(opens):
            m.d.sync += [self.expected.eq(self.latest.sequence), self.opened.eq(1)]
        with m.Elif(self.arrived & accept):
            m.d.sync += self.expected.eq(self.expected + 1)
        m.d.sync += self.clear.eq(delay(m, opens | wake(m, opens, CLEAR_CYCLES - 3).any()))

        # `mask` has a 1 for each bit of `shift` that is still to go.
        shift, mask = Signal(8, reset_less=True), Signal(8)
        last_mask = delay(m, Const(0xFF, 8) >> self.latest.spare)
        m.d.sync += [shift.eq(Mux(carries, byte, shift[1:])), mask.eq(mask[1:])]
        with m.If(carries):
            m.d.sync += [mask.eq(Mux(last, last_mask, 0xFF)), in_payload.eq(~last)]
        m.d.sync += [self.o.payload.eq(shift[0]), self.o.valid.eq(mask[0] & accept)]

        resume = heads & ~header_ends | self.arrived | mask[0] & ~mask[1]
        waiting = Signal(init=1)
        m.d.sync += waiting.eq(resume | waiting & ~self.i.valid)
        m.d.comb += self.i.ready.eq(waiting)
        return m

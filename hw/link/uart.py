"""The UART: eight data bits, no parity, one stop bit.

Bit times come from a phase accumulator, so any rate is exact on average at any clock. `step` is a
bit's share of a cycle, as a fraction of `2 ** len(step)`; it must be a constant of a half or less.
"""

from amaranth import Cat, Module, Signal
from amaranth.build import Platform
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw.link.parts import BYTES


class Receiver(wiring.Component):
    """Samples each bit at its middle, and is ready for the next start bit from the stop bit's."""

    pin: Signal
    step: Signal
    o: stream.Interface

    def __init__(self, phase_bits: int) -> None:
        super().__init__({"pin": In(1, init=1), "step": In(phase_bits), "o": Out(BYTES)})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        # Two registers synchronise. The rest delay the line by as long as a tick takes to start.
        line = Signal(4, init=-1, reset_less=True)
        m.d.sync += line.eq(Cat(self.pin, line[:-1]))
        falls, level = line[2] & ~line[1], line[3]

        busy, phase, tick = Signal(), Signal.like(self.step, reset_less=True), Signal()
        m.d.sync += Cat(phase, tick).eq(phase + self.step)
        with m.If(~busy):
            m.d.sync += [phase.eq(1 << len(phase) - 1), tick.eq(0), busy.eq(falls)]

        # The start bit's 0 moves down through ones, and marks the stop bit's turn.
        shift, started = Signal(9, init=-1), Signal()
        m.d.sync += self.o.valid.eq(0)
        with m.If(~busy):
            m.d.sync += [shift.eq(-1), started.eq(0)]
        with m.Elif(tick):
            m.d.sync += [shift.eq(Cat(shift[1:], level)), started.eq(1)]
            with m.If(~shift[0]):
                m.d.sync += [busy.eq(0), self.o.valid.eq(level)]
            with m.If(~started & level):  # a glitch
                m.d.sync += busy.eq(0)
        m.d.sync += self.o.payload.eq(shift[1:])
        return m


class Transmitter(wiring.Component):
    """Sends bytes back to back. `tick` pulses once a bit time, sending or not."""

    i: stream.Interface
    step: Signal
    pin: Signal
    tick: Signal

    def __init__(self, phase_bits: int) -> None:
        ports = {"i": In(stream.Signature(8)), "step": In(phase_bits), "tick": Out(1)}
        super().__init__(ports | {"pin": Out(1, init=1)})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        phase = Signal.like(self.step)
        m.d.sync += Cat(phase, self.tick).eq(phase + self.step)

        # The stop bit's 1 moves down through zeros. Ticks are two cycles apart at least.
        shift, empty = Signal(9), Signal(init=1)
        m.d.sync += empty.eq(shift == 0)
        m.d.comb += self.i.ready.eq(self.tick & empty)
        with m.If(self.tick & ~empty):
            m.d.sync += Cat(self.pin, shift).eq(shift)
        with m.Elif(self.tick & self.i.valid):
            m.d.sync += Cat(self.pin, shift).eq(Cat(0, self.i.payload, 1))
        return m

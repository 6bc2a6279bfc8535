"""Making one-cycle events long enough to see."""

from amaranth import Module, Signal
from amaranth.build import Platform
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic import delay

PERIOD_BITS = 24


class Afterglow(wiring.Component):
    """Each bit of `o` stays high for one or two periods after `i`: 0.08 to 0.17 s at 200 MHz."""

    i: Signal
    o: Signal

    def __init__(self, count: int, period_bits: int = PERIOD_BITS) -> None:
        self.period_bits = period_bits
        super().__init__({"i": In(count), "o": Out(count)})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        timer, fresh = Signal(self.period_bits), Signal.like(self.i)
        m.d.sync += timer.eq(timer + 1)
        fades = delay(m, timer[-1]) & ~timer[-1]
        m.d.sync += [fresh.eq(self.i | fresh), self.o.eq(self.i | self.o)]
        with m.If(fades):
            m.d.sync += [fresh.eq(self.i), self.o.eq(self.i | fresh)]
        return m

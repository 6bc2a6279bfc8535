"""What becomes of the core's results: stored for the host, or counted in a replay."""

from amaranth import Cat, Module, Signal
from amaranth.build import Platform
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw.link.parts import COUNTER_BITS, every, ram, struct
from hw.link.samples import beats
from hw.logic import delay
from sw.host.layout import Layout
from sw.host.protocol import Status


class Results(wiring.Component):
    """Packs results into a ring of bytes, where each stays until it is `received`.

    `byte` is the one at `position`, two cycles later. With `hold`, results are taken at once and
    dropped.
    """

    i: stream.Interface
    hold: Signal
    received: Signal
    written: Signal
    full: Signal
    position: Signal
    byte: Signal

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__({
            "i": In(beats(layout.ports.results.width)),
            "hold": In(1),
            "received": In(COUNTER_BITS),
            "written": Out(COUNTER_BITS),
            "full": Out(1),
            "position": In(COUNTER_BITS),
            "byte": Out(8),
        })  # fmt: skip

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        layout, beat = self.layout, self.i.payload
        shift, last = Signal(layout.result_beat_bits, reset_less=True), Signal()
        idle, padding, step = Signal(init=1), Signal(), Signal()
        m.d.comb += self.i.ready.eq(idle)
        with m.If(idle):
            m.d.sync += [shift.eq(Cat(beat.data, beat.user)), last.eq(beat.last)]
            m.d.sync += idle.eq(~self.i.valid | self.hold)
        with m.Elif(step):
            m.d.sync += shift.eq(shift[1:])

        # A bit every other cycle. Zeros follow a result's last bit to the end of the byte.
        beat_ends = padding | every(m, len(shift), step & ~padding)
        byte_ends = every(m, 8, step)
        m.d.sync += step.eq(~idle & ~step & ~self.full)
        packed = Signal(8, reset_less=True)
        with m.If(step):
            pads = beat_ends & last & ~byte_ends
            m.d.sync += [packed.eq(Cat(packed[1:], shift[0])), padding.eq(pads)]
            m.d.sync += idle.eq(beat_ends & ~pads)

        store = delay(m, step & byte_ends)
        with m.If(store):
            m.d.sync += self.written.eq(self.written + 1)
        kept = delay(m, (self.written - self.received)[:COUNTER_BITS])
        m.d.sync += self.full.eq(kept[layout.result_depth.bit_length() - 1 :].any())
        word = ram(m, layout.result_depth, write=(store, self.written, packed), read=self.position)
        m.d.comb += self.byte.eq(delay(m, word))
        return m


class Meter(wiring.Component):
    """Lets `samples` results go by, and counts over as many again: the core's steady state."""

    valid: Signal
    beat: data.View
    samples: Signal
    counters: data.View
    done: Signal

    def __init__(self, layout: Layout) -> None:
        self.value_bits = layout.ports.results.tensor.bits
        super().__init__({
            "valid": In(1),
            "beat": In(beats(layout.ports.results.width).members["payload"].shape),
            "samples": In(COUNTER_BITS),
            "counters": Out(struct(Status)),
            "done": Out(1),
        })  # fmt: skip

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        counters, timing = self.counters, Signal()
        valid, ends = delay(m, self.valid), delay(m, self.valid & self.beat.last)
        by_gate = delay(m, self.beat.user)
        value = delay(m, self.beat.data[: self.value_bits][: len(counters.checksum)])
        with m.If(ends & every(m, self.samples, ends)):
            m.d.sync += [timing.eq(~timing & ~self.done), self.done.eq(timing | self.done)]
        with m.If(timing):
            m.d.sync += counters.cycles.eq(counters.cycles + 1)
            with m.If(valid):
                m.d.sync += counters.checksum.eq(counters.checksum + value)
            with m.If(ends & by_gate):
                m.d.sync += counters.by_gate.eq(counters.by_gate + 1)
        return m

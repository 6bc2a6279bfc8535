"""The sample memory: the host's credit while streaming, and the loop of samples in a replay."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.build import Platform
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw.link.parts import BITS, COUNTER_BITS, every, ram
from hw.logic import delay, hold_late
from sw.host.layout import Layout


def beats(width: int) -> stream.Signature:
    """One of the core's AXI4-Stream ports."""
    return stream.Signature(data.StructLayout({"data": width, "last": 1, "user": 1}))


class Samples(wiring.Component):
    """Bits in, the core's beats out. It is as wide as a beat, so no bit passes a multiplexer.

    With `hold` nothing leaves, until `run` loops over all that came in, a word a cycle. `o.ready`
    enables the whole read pipeline, so it must come from a register and not wait for `o.valid`.
    """

    i: stream.Interface
    o: stream.Interface
    hold: Signal
    run: Signal
    taken: Signal
    waiting: Signal

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__({
            "i": In(BITS),
            "o": Out(beats(layout.ports.samples.width)),
            "hold": In(1),
            "run": In(1),
            "taken": Out(COUNTER_BITS),
            "waiting": Out(1),
        })  # fmt: skip

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        layout, advance = self.layout, self.o.ready
        store, word = self._gather(m)
        written = Signal(COUNTER_BITS)
        with m.If(store):
            m.d.sync += written.eq(written + 1)
        m.d.sync += self.waiting.eq(self.taken != written)

        # While streaming, one word in three cycles leaves `waiting` time to follow.
        fetch, fetched = Signal(), Signal()
        wraps = every(m, written, advance & fetch & self.hold)
        with m.If(advance):
            m.d.sync += fetch.eq(Mux(self.hold, self.run, self.waiting & ~fetch & ~fetched))
            m.d.sync += fetched.eq(fetch)
            with m.If(fetch):
                m.d.sync += self.taken.eq(Mux(wraps, 0, self.taken + 1))
        found = ram(m, layout.depth, write=(store, written, word), read=self.taken, enable=advance)

        beat, whole = (found, fetched) if layout.folds == 1 else self._unfold(m, found, fetched)
        again = self.o.valid & self.run if layout.repeats > 1 else 0
        last = every(m, layout.ports.samples.beats, advance & whole)
        held = Signal(len(beat), reset_less=True)
        with m.If(advance):
            m.d.sync += [self.o.valid.eq(whole | again), self.o.payload.last.eq(last)]
        with m.If(advance & whole if layout.folds > 1 else advance):
            m.d.sync += held.eq(beat)
        m.d.comb += [self.o.payload.data.eq(self._widen(held)), self.o.payload.user.eq(held[-1])]
        return m

    def _gather(self, m: Module) -> tuple[Value, Value]:
        """A pulse for each whole word, and that word with its sample's flag on top."""
        layout = self.layout
        shift, outside = Signal(layout.word_bits), Signal()
        at_flag = Signal(init=1)
        counts = self.i.valid & ~at_flag
        word_ends = counts & every(m, layout.word_bits, counts)
        sample_ends = word_ends & every(m, layout.words, word_ends)
        with m.If(self.i.valid):
            m.d.sync += at_flag.eq(sample_ends)
            with m.If(at_flag):
                m.d.sync += outside.eq(self.i.payload)
        bit = delay(m, Value.cast(self.i.payload))
        m.d.comb += shift.eq(hold_late(m, Cat(shift[1:], bit), self.i.valid))
        return delay(m, word_ends, 2), Cat(shift, delay(m, outside))

    def _unfold(self, m: Module, word: Value, valid: Value) -> tuple[Value, Value]:
        """Join each `folds` words into a beat. Returns it, and whether it is whole."""
        layout, advance = self.layout, self.o.ready
        beat, whole = Signal(layout.folds * layout.word_bits + 1, reset_less=True), Signal()
        final = every(m, layout.folds, advance & valid)
        with m.If(advance):
            m.d.sync += whole.eq(valid & final)
            with m.If(valid):
                m.d.sync += beat.eq(Cat(beat[layout.word_bits : -1], word))
        return beat, whole

    def _widen(self, packed: Value) -> Value:
        """Extend each lane from its own width to the port's."""
        lanes, start = [], 0
        for bits, signed in self.layout.lanes:
            lane = packed[start : (start := start + bits)]
            spare = self.layout.ports.samples.tensor.bits - bits
            lanes += [lane, *[lane[-1] if signed else 0] * spare]
        return Cat(lanes)

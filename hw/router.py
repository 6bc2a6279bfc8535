"""What joins a gate to a main classifier: the miss queue, and results in input order."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from boards.table import Resources
from hw.counters import counter
from hw.logic import at_least, delay
from hw.memory import Fifo, Ram, Slice, read_into
from hw.rom import MAX_DEPTH
from sw.model.ports import Flow

QUEUE_DEPTH = 512
_UNCOUNTED = 3
"""Samples that can enter before the count of those under way has caught up."""


@dataclass(frozen=True)
class Store:
    """The ring that holds every sample from its arrival until its result has left."""

    flow: Flow
    class_bits: int
    k: float

    @property
    def depth(self) -> int:
        """Beats. Misses come in clumps, and holding a few dozen keeps the main classifier busy."""
        wanted = min(32 / max(1 - self.k, 0.01), QUEUE_DEPTH) * self.flow.beats
        depth = min(1 << ceil_log2(max(int(wanted), QUEUE_DEPTH)), MAX_DEPTH)
        smallest = max(QUEUE_DEPTH, 8 * self.flow.beats)
        while depth // 2 >= smallest and Ram.resources(self.flow.width, depth).bram18 > 12:
            depth //= 2
        return depth

    @property
    def samples(self) -> int:
        """Samples that may be under way; under 1 if they are too large to gate."""
        held = min(self.depth // self.flow.beats, QUEUE_DEPTH - 8)
        return held - -(-_UNCOUNTED // self.flow.beats)

    @property
    def resources(self) -> Resources:
        pointer = ceil_log2(self.depth)
        total = Ram.resources(self.flow.width, self.depth)
        for width in (1, pointer, 1 + self.class_bits):
            total += Fifo.resources(width, QUEUE_DEPTH)
        return total + Resources(lut=5 * pointer + 20, ff=2 * self.flow.width + 8 * pointer)


class Router(wiring.Component):
    """Shows each sample to the gate, the misses to the main classifier, and merges their answers.

    Samples run a cycle behind their handshake, and `outside` goes with the last of those. A
    `verdict` and a result on `o` are a bit that says
    whether the gate answers, then the class.
    """

    i: stream.Interface
    outside: Signal
    to_gate: stream.Interface
    verdict: stream.Interface
    to_main: stream.Interface
    answer: stream.Interface
    o: stream.Interface
    latency = Fifo.latency + 2

    def __init__(self, store: Store) -> None:
        self.store = store
        samples = stream.Signature(store.flow.width)
        results = stream.Signature(1 + store.class_bits)
        super().__init__(
            {
                "i": In(samples),
                "outside": In(1),
                "to_gate": Out(samples),
                "verdict": In(results),
                "to_main": Out(samples),
                "answer": In(stream.Signature(store.class_bits)),
                "o": Out(results),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        store, beats = self.store, self.store.flow.beats
        m.submodules.ring = ring = Ram(store.flow.width, store.depth)
        # No queue here can fill, since each has room for all the samples that may be under way.
        m.submodules.flags = flags = Fifo(1, QUEUE_DEPTH, slack=1)
        m.submodules.order = order = Fifo(1 + store.class_bits, QUEUE_DEPTH, slack=1)
        m.submodules.misses = misses = Fifo(len(ring.w_addr), QUEUE_DEPTH, slack=1)

        credit, head = Signal(), Signal.like(ring.w_addr)
        take = self.i.valid & self.i.ready
        _, last = counter(m, beats, take)
        entered = delay(m, take & last, reset=True)
        m.d.comb += [
            self.to_gate.payload.eq(self.i.payload),
            self.to_gate.valid.eq(self.i.valid & credit),
            self.i.ready.eq(self.to_gate.ready & credit),
            ring.w_addr.eq(head),
            ring.w_data.eq(delay(m, Value.cast(self.i.payload))),
            ring.w_en.eq(delay(m, take, 2, reset=True)),
            flags.i.payload.eq(delay(m, self.outside)),
            flags.i.valid.eq(entered),
        ]
        with m.If(ring.w_en):
            m.d.sync += head.eq(head + 1)

        # The gate is slower than the queue of flags, so a verdict always finds its flag waiting.
        verdict, start = Value.cast(self.verdict.payload), Signal.like(head)
        hit = verdict[0] & ~Value.cast(flags.o.payload)
        m.d.comb += [
            flags.o.ready.eq(self.verdict.valid),
            order.i.payload.eq(delay(m, Cat(hit, verdict[1:]))),
            order.i.valid.eq(delay(m, self.verdict.valid, reset=True)),
            misses.i.payload.eq(delay(m, start)),
            misses.i.valid.eq(delay(m, self.verdict.valid & ~hit, reset=True)),
        ]
        with m.If(self.verdict.valid):
            m.d.sync += start.eq(start + beats)

        self._fetch(m, ring, misses.o)
        left = delay(m, self._merge(m, order.o), reset=True)
        under_way = Signal(range(QUEUE_DEPTH))
        m.d.sync += under_way.eq(under_way + Cat(entered ^ left, left & ~entered).as_signed())
        m.d.sync += credit.eq(~at_least(under_way, store.samples, (0, QUEUE_DEPTH)))
        return m

    def _fetch(self, m: Module, ring: Ram, starts: stream.Interface) -> None:
        """Read the beats of each miss back from the ring."""
        m.submodules.addresses = addresses = Slice(len(ring.r_addr))
        step = addresses.i.valid & addresses.i.ready
        beat, last = counter(m, self.store.flow.beats, step)
        m.d.comb += [
            addresses.i.payload.eq(Value.cast(starts.payload) + beat),
            addresses.i.valid.eq(starts.valid),
            starts.ready.eq(addresses.i.ready & last),
        ]
        address, wanted = Value.cast(addresses.o.payload), addresses.o.valid
        m.d.comb += addresses.o.ready.eq(
            read_into(m, ring, address, wanted, self.to_main, late=True)
        )

    def _merge(self, m: Module, order: stream.Interface) -> Value:
        """Answer in the order of the verdicts. Gives: did a result leave?"""
        m.submodules.results = results = Slice(1 + self.store.class_bits)
        verdict = Value.cast(order.payload)
        hit, known = verdict[0], verdict[0] | self.answer.valid
        m.d.comb += [
            results.i.payload.eq(Cat(hit, Mux(hit, verdict[1:], self.answer.payload))),
            results.i.valid.eq(order.valid & known),
            order.ready.eq(results.i.ready & known),
            self.answer.ready.eq(results.i.ready & order.valid & ~hit),
        ]
        wiring.connect(m, results.o, wiring.flipped(self.o))
        return results.i.valid & results.i.ready

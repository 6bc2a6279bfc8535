"""All of the link behind the UART: bytes on one side, the core's ports on the other."""

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.build import Platform
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw.link.frames import Deframer, Framer
from hw.link.parts import BYTES
from hw.link.replies import Replies
from hw.link.requests import Requests
from hw.link.results import Meter, Results
from hw.link.samples import Samples, beats
from hw.logic import copy, delay
from hw.memory import Slice
from sw.host.layout import Layout
from sw.host.protocol import VERSION, short_id


def _add(m: Module, domain: str, reset: Value, *blocks: wiring.Component) -> None:
    """Add `blocks` on the same clock, with a reset of their own. One for all would be too slow."""
    m.domains += ClockDomain(domain, local=True)
    m.d.comb += [ClockSignal(domain).eq(ClockSignal()), ResetSignal(domain).eq(reset)]
    for block in blocks:
        m.submodules[type(block).__name__.lower()] = DomainRenamer(domain)(block)


class Link(wiring.Component):
    """`tick` is the bit time. `damaged` pulses for a bad frame, and `core_reset` on each opening.

    `working` is high while the board has anything to do that needs no further request.
    """

    rx: stream.Interface
    tx: stream.Interface
    samples: stream.Interface
    results: stream.Interface
    tick: Signal
    core_reset: Signal
    damaged: Signal
    working: Signal

    def __init__(self, layout: Layout, build_id: bytes) -> None:
        self.layout, self.build_id = layout, build_id
        super().__init__({
            "rx": In(BYTES),
            "tx": Out(stream.Signature(8)),
            "samples": Out(beats(layout.ports.samples.width)),
            "results": In(beats(layout.ports.results.width)),
            "tick": In(1),
            "core_reset": Out(1),
            "damaged": Out(1),
            "working": Out(1),
        })  # fmt: skip

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        deframer, requests, replies, framer = Deframer(), Requests(), Replies(), Framer()
        samples, results, meter = Samples(self.layout), Results(self.layout), Meter(self.layout)
        arriving = Slice(len(Value.cast(self.results.payload)))  # the core may lie far away
        for block in (deframer, requests, replies, framer):
            _add(m, f"{type(block).__name__.lower()}_side", copy(m, ResetSignal()), block)
        # `clear` is high in a reset too, so these need no other, and no LUT to join the two.
        _add(m, "session", requests.clear, samples, arriving, results, meter)

        wiring.connect(m, wiring.flipped(self.rx), deframer.i)
        wiring.connect(m, deframer.o, requests.i)
        wiring.connect(m, requests.o, samples.i)
        wiring.connect(m, samples.o, wiring.flipped(self.samples))
        wiring.connect(m, wiring.flipped(self.results), arriving.i)
        wiring.connect(m, arriving.o, results.i)
        wiring.connect(m, replies.o, framer.i)
        wiring.connect(m, framer.o, wiring.flipped(self.tx))

        latest, state = requests.latest, replies.state
        running = delay(m, latest.hold & latest.run & ~meter.done)
        m.d.comb += [
            samples.hold.eq(latest.hold),
            samples.run.eq(running),
            results.hold.eq(latest.hold),
            results.received.eq(latest.received),
            results.position.eq(replies.position),
            meter.valid.eq(results.i.valid & running),
            meter.beat.eq(results.i.payload),
            meter.samples.eq(latest.received),
            state.version.eq(VERSION),
            state.opened.eq(requests.opened),
            state.status.eq(latest.open | latest.hold),
            state.done.eq(meter.done),
            state.round.eq(latest.round),
            state.heard.eq(latest.sequence),
            state.expected.eq(requests.expected),
            state.taken.eq(samples.taken),
            replies.status.eq(meter.counters),
            replies.status.build_id.eq(short_id(self.build_id)),
            replies.prompt.eq(requests.arrived | running & meter.done),
            replies.tick.eq(self.tick),
            replies.received.eq(latest.received),
            replies.written.eq(results.written),
            replies.result.eq(results.byte),
            self.damaged.eq(deframer.damaged),
            self.core_reset.eq(delay(m, requests.clear)),
        ]

        inside = Signal(14)  # samples in the core
        enters, leaves = (
            delay(m, port.valid & port.ready & port.payload.last)
            for port in (self.samples, results.i)
        )
        moves, falls = delay(m, enters ^ leaves), delay(m, leaves & ~enters)
        m.d.session += inside.eq(inside + Cat(moves, falls).as_signed())
        computing = samples.waiting | delay(m, inside.any()) | ~results.i.ready
        streaming = delay(m, computing & ~results.full & ~latest.hold)
        m.d.sync += self.working.eq(running | streaming | replies.unsent)
        return m

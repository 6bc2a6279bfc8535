"""Writing the board's replies."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.build import Platform
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw.link.frames import CHUNKS
from hw.link.parts import COUNTER_BITS, struct, wake
from hw.logic import delay, pick
from sw.host.protocol import REPLY_PAYLOAD, Reply, Status

GATHER_BITS = 10
"""Results that no request asks for wait until `2 ** GATHER_BITS` bit times after the last reply."""


class Replies(wiring.Component):
    """Sends a reply after each `prompt`, and whenever results have waited long enough.

    Its header is `state` at one instant, with the offset filled in. `result` is the byte at
    `position`, which goes back to `received` when the round changes. `tick` is the bit time.
    """

    o: stream.Interface
    prompt: Signal
    tick: Signal
    state: data.View
    status: data.View
    received: Signal
    written: Signal
    position: Signal
    result: Signal
    unsent: Signal

    def __init__(self) -> None:
        super().__init__({
            "o": Out(CHUNKS),
            "prompt": In(1),
            "tick": In(1),
            "state": In(struct(Reply)),
            "status": In(struct(Status)),
            "received": In(COUNTER_BITS),
            "written": In(COUNTER_BITS),
            "position": Out(COUNTER_BITS),
            "result": In(8),
            "unsent": Out(1),
        })  # fmt: skip

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        streaming = self.state.opened & ~self.state.status
        m.d.sync += self.unsent.eq(delay(m, self.position != self.written) & streaming)

        prompted, busy, start = Signal(), Signal(), Signal()
        waited = Signal(GATHER_BITS + 1)
        due = prompted | self.unsent & waited[-1]
        m.d.sync += start.eq(due & self.o.ready & ~busy & ~start)
        m.d.sync += prompted.eq(self.prompt | prompted & ~start)
        with m.If(self.tick & ~waited[-1]):
            m.d.sync += waited.eq(waited + 1)

        snapshot, index = Signal(struct(Reply), reset_less=True), Signal(8)
        rewind = delay(m, start & ((self.state.round != snapshot.round) | ~streaming))
        gone = delay(m, self.o.valid & self.o.ready)
        goes_on = delay(m, self.o.valid & self.o.ready & ~self.o.payload.end)
        header_ends, in_results = delay(m, index == Reply.size() - 1), Signal()
        with m.If(start):
            m.d.sync += [snapshot.eq(self.state), busy.eq(1), waited.eq(0)]
            m.d.sync += [index.eq(0), in_results.eq(0)]
        with m.Elif(goes_on):
            m.d.sync += index.eq(index + 1)
            with m.If(header_ends & ~snapshot.status):
                m.d.sync += in_results.eq(1)
        with m.If(gone & ~goes_on):
            m.d.sync += busy.eq(0)
        with m.If(rewind):
            m.d.sync += self.position.eq(self.received)
        with m.Elif(goes_on & in_results):
            m.d.sync += self.position.eq(self.position + 1)

        header = Signal.like(snapshot)
        m.d.comb += [header.eq(snapshot), header.offset.eq(self.position)]
        fixed = Cat(header, self.status)
        chosen = pick(m, [fixed[n : n + 8] for n in range(0, len(fixed), 8)], index)
        m.d.sync += self.o.payload.byte.eq(Mux(in_results, self.result, chosen))

        # Whether to end is settled once, early, so that a result which counts has been read too.
        settling = wake(m, goes_on | delay(m, start), 4)
        status_ends = delay(m, index == Reply.size() + Status.size())
        frame_full = delay(m, index == Reply.size() + REPLY_PAYLOAD)
        with m.If(settling[2]):
            results_end = in_results & (frame_full | ~self.unsent)
            m.d.sync += self.o.payload.end.eq(Mux(snapshot.status, status_ends, results_end))
        m.d.sync += self.o.valid.eq(settling[3] | self.o.valid & ~self.o.ready)
        return m

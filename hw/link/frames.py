"""Messages to and from the line's bytes: COBS frames that end in a CRC-32."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.build import Platform
from amaranth.lib import data, stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from hw.link.parts import BYTES, MESSAGES, ram, wake
from hw.logic import delay
from sw.host.protocol import CRC_BYTES, Request

RING_BYTES = 2048
CHUNKS = stream.Signature(data.StructLayout({"byte": 8, "end": 1}))
"""A message's bytes, and then an `end` whose byte means nothing."""


def _crc(m: Module, restart: Value) -> Any:
    """Amaranth's CRC processor, whose type stubs lack its ports."""
    crc = CRC32_ISO_HDLC(data_width=8).create()
    m.submodules.crc = ResetInserter(restart)(crc)
    return crc


class Deframer(wiring.Component):
    """Passes on only whole, sound messages of a request's length or more, without their CRC.

    Bytes must come `LEAST_SPACING` cycles apart, and leave faster than that on average.
    """

    i: stream.Interface
    o: stream.Interface
    damaged: Signal
    LEAST_SPACING = 16

    def __init__(self) -> None:
        super().__init__({"i": In(BYTES), "o": Out(MESSAGES), "damaged": Out(1)})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        byte = delay(m, self.i.payload)
        delimiter = delay(m, self.i.valid & (self.i.payload == 0))
        encoded = delay(m, self.i.valid & (self.i.payload != 0))
        ended = wake(m, delimiter, 3)
        restart = delay(m, ended[0])

        # COBS: each code byte gives the distance to the next, and all but the first stand for a 0.
        left, started = Signal(8, init=1), Signal()
        at_code = delay(m, left == 1)
        decoded = delay(m, Mux(at_code, 0, byte))
        push = delay(m, encoded & started)
        with m.If(restart):
            m.d.sync += [left.eq(1), started.eq(0)]
        with m.Elif(encoded):
            m.d.sync += [left.eq(Mux(at_code, byte, left - 1)), started.eq(1)]

        crc = _crc(m, restart)
        m.d.comb += [crc.data.eq(decoded), crc.valid.eq(push)]

        # Bytes are stored late by the CRC and one more, which leaves the last to be marked.
        recent = Signal(8 * (CRC_BYTES + 1), reset_less=True)
        seen, length = Signal(Request.size() + CRC_BYTES), Signal(9)
        oversized = length[8]
        with m.If(push):
            m.d.sync += recent.eq(Cat(decoded, recent[:-8]))
        with m.If(restart):
            m.d.sync += [seen.eq(0), length.eq(0)]
        with m.Elif(push & ~oversized):
            m.d.sync += [seen.eq(Cat(1, seen[:-1])), length.eq(length + 1)]
        sound = delay(m, delay(m, crc.match_detected) & at_code & seen[-1] & ~oversized)

        at, committed, read = (Signal(range(RING_BYTES), name=n) for n in ("at", "kept", "read"))
        store = delay(m, push & seen[CRC_BYTES] & ~oversized | delimiter & sound)
        stored = delay(m, Cat(recent[-8:], delimiter))
        rejected = delay(m, delimiter & ~sound)
        m.d.sync += self.damaged.eq(rejected & started)
        with m.If(rejected):
            m.d.sync += at.eq(committed)
        with m.Elif(store):
            m.d.sync += at.eq(at + 1)
        with m.If(ended[2]):
            m.d.sync += committed.eq(at)

        word = ram(m, RING_BYTES, write=(store, at, stored), read=read)
        took = delay(m, self.o.valid & self.o.ready)
        waiting = delay(m, read != committed)
        m.d.comb += self.o.payload.eq(delay(m, word))
        m.d.sync += self.o.valid.eq(waiting & ~took)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [read.eq(read + 1), self.o.valid.eq(0)]
        return m


class Framer(wiring.Component):
    """Encodes a message of up to 249 bytes into memory, and then sends it."""

    i: stream.Interface
    o: stream.Interface

    def __init__(self) -> None:
        super().__init__({"i": In(CHUNKS), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        # Each byte is stored as it is. A 0 then gives the code before it its distance, and is
        # itself overwritten by the next code. A final 0 stays, as the delimiter.
        byte, sent = Signal(8, reset_less=True), Signal()
        at, code_at, distance, read = Signal(8, init=1), Signal(8), Signal(8, init=1), Signal(8)
        tail = Signal(CRC_BYTES + 2)  # one-hot: the CRC's bytes, the 0, and sending
        taken = self.i.valid & self.i.ready
        store, follow, fetch = Signal(), Signal(), Signal()
        patch, stored = delay(m, store & (byte == 0)), delay(m, store)

        crc = _crc(m, sent)
        m.d.comb += [crc.data.eq(byte), crc.valid.eq(delay(m, taken & ~self.i.payload.end))]
        trailer = Signal(8, reset_less=True)
        m.d.sync += trailer.eq(Cat((crc.crc[bit::8] & tail[:CRC_BYTES]).any() for bit in range(8)))

        trailing, opening = Signal(), Signal(init=1)
        ending = delay(m, taken & self.i.payload.end)
        with m.If(ending | trailing & stored):
            m.d.sync += [tail.eq(Cat(ending, tail[:-1])), trailing.eq(1)]
        m.d.sync += follow.eq(delay(m, ending | trailing & stored))
        m.d.sync += store.eq(taken & ~self.i.payload.end | follow & ~tail[-1])
        with m.If(self.i.ready | follow):
            m.d.sync += byte.eq(Mux(trailing, trailer, self.i.payload.byte))
        m.d.sync += [opening.eq(sent), self.i.ready.eq(self.i.ready & ~self.i.valid)]
        with m.If(opening | stored & ~trailing):
            m.d.sync += self.i.ready.eq(1)

        with m.If(stored):
            m.d.sync += [at.eq(at + 1), distance.eq(distance + 1)]
        with m.If(patch):
            m.d.sync += [code_at.eq(at), distance.eq(1)]
        port = store | patch, Mux(patch, code_at, at), Mux(patch, distance, byte)
        enable, address, value = (delay(m, part) for part in port)
        word = ram(m, 256, write=(enable, address, value), read=read)

        m.d.comb += self.o.payload.eq(delay(m, word))
        final = delay(m, self.o.payload == 0)
        gone = delay(m, self.o.valid & self.o.ready)
        m.d.sync += [fetch.eq(follow & tail[-1] | gone & ~final), sent.eq(gone & final)]
        with m.If(gone):
            m.d.sync += read.eq(read + 1)
        m.d.sync += self.o.valid.eq(delay(m, fetch) | self.o.valid & ~self.o.ready)
        with m.If(sent):
            m.d.sync += [at.eq(1), code_at.eq(0), read.eq(0), tail.eq(0), trailing.eq(0)]
        return m

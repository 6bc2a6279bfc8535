"""The real link and a core under Verilator, just behind the UART, on a line in simulated time."""

import subprocess
from collections import deque
from functools import cache
from pathlib import Path

import numpy as np
from amaranth import Module, Signal
from amaranth.back import verilog
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from boards import tools
from hw.link.frames import Deframer
from hw.link.link import Link
from hw.top import core_instance
from sim import compilers
from sw.host.client import Client
from sw.host.protocol import BITS_A_BYTE
from tests.hw.link.standin import BAUD, BUILD_ID, DESIGNS

BYTE_TIME = BITS_A_BYTE / BAUD
_SLOTS = 256
"""Byte times between the host's looks at a busy line. Each reply is up to that much later."""


class Bare(wiring.Component):
    rx_byte: In(8)
    rx_valid: In(1)
    tx_byte: Out(8)
    tx_valid: Out(1)
    tx_ready: In(1)
    tick: In(1)
    damaged: Out(1)

    def __init__(self, layout):
        self.layout = layout
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.link = link = Link(self.layout, BUILD_ID)
        m.submodules.core = core_instance(m, link, Signal())
        m.d.comb += [link.rx.payload.eq(self.rx_byte), link.rx.valid.eq(self.rx_valid)]
        m.d.comb += [self.tx_byte.eq(link.tx.payload), self.tx_valid.eq(link.tx.valid)]
        m.d.comb += [link.tx.ready.eq(self.tx_ready), link.tick.eq(self.tick)]
        m.d.comb += self.damaged.eq(link.damaged)
        return m


@cache
def compiled(name):
    design = DESIGNS[name]()
    text = verilog.convert(Bare(design.layout), name="bare", emit_src=False)
    main = Path(__file__).with_name("slots.cpp")
    return design, compilers.verilator([text, design.core], "bare", main=main)


class Noise:
    """Flips a bit of, drops, or adds a byte after, the share `rate` of all bytes."""

    def __init__(self, rate, seed=0):
        self.rate, self.rng, self.count = rate, np.random.default_rng(seed), 0

    def __call__(self, data):
        data = bytearray(data)
        for at in np.flatnonzero(self.rng.random(len(data)) < self.rate)[::-1]:
            flipped = data[at] ^ 1 << self.rng.integers(8)
            choices = [flipped], [], [data[at], self.rng.integers(256)]
            data[at : at + 1] = choices[self.rng.integers(3)]
            self.count += 1
        return bytes(data)


class Wire:
    """A `Line`. Every reply takes `delay` seconds more; `out` and `back` may spoil the bytes."""

    def __init__(self, name, *, cycles=Deframer.LEAST_SPACING, delay=0.0, out=bytes, back=bytes):
        self.design, program = compiled(name)
        self.delay, self.out, self.back = delay, out, back
        self.slots = self.damaged = 0
        self.outgoing, self.incoming = bytearray(), deque()
        self.process = subprocess.Popen(
            [program, str(cycles)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=tools.simulator_env(),
        )
        self.reset()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def client(self, build_id=BUILD_ID, seed=0):
        rng = np.random.default_rng(seed)
        nonces = lambda bits: int(rng.integers(1 << bits))  # noqa: E731
        return Client(self, self.design.layout, build_id, BAUD, nonces)

    def reset(self):
        self._clock(np.array([0x200, 0], np.uint16))

    def now(self):
        return self.slots * BYTE_TIME

    def exchange(self, data, timeout):
        self.outgoing += self.out(data)
        deadline = self.now() + timeout
        slots = _SLOTS
        while True:
            words = np.zeros(slots, np.uint16)
            chunk, self.outgoing = self.outgoing[:slots], self.outgoing[slots:]
            words[: len(chunk)] = np.frombuffer(chunk, np.uint8).astype(np.uint16) | 0x100
            if sent := self._clock(words):
                self.incoming.append((self.now() + self.delay, self.back(sent)))
            if self.incoming and self.incoming[0][0] <= self.now():
                return self.incoming.popleft()[1]
            if self.now() >= deadline:
                return b""
            slots = _SLOTS if chunk or sent else min(2 * slots, 8 * _SLOTS)

    def _clock(self, words):
        self.process.stdin.write(words.tobytes())
        self.process.stdin.flush()
        got = np.frombuffer(self.process.stdout.read(words.nbytes), np.uint16)
        self.slots += len(words)
        self.damaged += int(np.count_nonzero(got & 0x200))
        return got[got & 0x100 > 0].astype(np.uint8).tobytes()

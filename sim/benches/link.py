"""The board's top, through its UART pins, with the host's own driver at the other end."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import Event, FallingEdge, First, Timer

from sim.benches.job import given, hand_back
from sw.errors import UserError
from sw.host.client import Line

CYCLE_PS = 5000


@dataclass(frozen=True, kw_only=True)
class Visit:
    """What `talk` does on the line, where a bit lasts `cycles_a_bit` and counts as `1 / baud` s.

    It is cut off after `patience` bits. The host's bits are longer by the share `skew`.
    """

    talk: Callable[[Line], Any]
    cycles_a_bit: float
    baud: int
    patience: float
    skew: float = 0.0


class Pins:
    """A `Line` for a blocking host in a thread of its own. It sends bytes back to back."""

    def __init__(self, dut: Any, visit: Visit) -> None:
        self._dut, self._visit = dut, visit
        self._bit_ps = visit.cycles_a_bit * CYCLE_PS * (1 + visit.skew)
        self._outgoing: deque[int] = deque()
        self._incoming = bytearray()
        self._queued, self._framed = Event(), Event()
        self._bits = 0.0
        cocotb.start_soon(self._send())
        cocotb.start_soon(self._listen())

    def now(self) -> float:
        return self._bits / self._visit.baud

    def exchange(self, data: bytes, timeout: float) -> bytes:
        if self._bits >= self._visit.patience:
            raise UserError(f"no answer came in {self._bits:,.0f} bit times", "")
        return resume(self._exchange)(data, timeout)

    async def _exchange(self, data: bytes, timeout: float) -> bytes:
        self._outgoing.extend(data)
        self._queued.set()
        bits = min(timeout * self._visit.baud, self._visit.patience - self._bits)
        await First(self._framed.wait(), self._wait(bits + 1))
        self._framed.clear()
        self._bits = get_sim_time("ps") / self._bit_ps
        received, self._incoming = bytes(self._incoming), bytearray()
        return received

    def _wait(self, bits: float) -> Timer:
        return Timer(round(bits * self._bit_ps), "ps")

    async def _send(self) -> None:
        while True:
            await self._queued.wait()
            while self._outgoing:
                levels = 0x200 | self._outgoing.popleft() << 1
                for place in range(10):
                    self._dut.uart_rx.value = levels >> place & 1
                    await self._wait(1)
            self._queued.clear()

    async def _listen(self) -> None:
        while True:
            await FallingEdge(self._dut.uart_tx)
            await self._wait(0.5)
            levels = 0
            for place in range(9):
                await self._wait(1)
                levels |= int(self._dut.uart_tx.value) << place
            assert levels >> 8, "a byte has no stop bit"
            self._incoming.append(levels & 0xFF)
            if levels == 0x100:
                self._framed.set()


@cocotb.test()
async def visit(dut: Any) -> None:
    job: Visit = given()
    dut.uart_rx.value = 1
    Clock(dut.clk, CYCLE_PS, "ps", impl="gpi").start()
    await Timer(round(40.3 * CYCLE_PS), "ps")  # the PLL locks
    pins = Pins(dut, job)
    outcome = await bridge(lambda: job.talk(pins))()
    hand_back((outcome, int(dut.led.value)))

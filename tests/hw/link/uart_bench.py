"""The UART against cocotbext-uart's model of one."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge, Timer
from cocotbext.uart import UartSink, UartSource

from sim.benches.job import given

CYCLE_NS = 100


async def gather(dut, into):
    while True:
        await RisingEdge(dut.valid)
        await Timer(1, "ns")
        into.append(int(dut.byte.value))


@cocotb.test()
async def takes_bytes_back_to_back_2_percent_off_at_any_phase(dut):
    baud, got = 1e9 / CYCLE_NS / given(), bytearray()
    dut.rst.value, dut.rx.value = 0, 1
    Clock(dut.clk, CYCLE_NS, "ns", impl="gpi").start(start_high=False)
    cocotb.start_soon(gather(dut, got))
    for rate in (0.98, 1.02):
        source = UartSource(dut.rx, baud=baud * rate, stop_bits=1)
        for phase in range(0, CYCLE_NS, CYCLE_NS // 5):
            await RisingEdge(dut.clk)
            await Timer(8 * CYCLE_NS + phase, "ns")
            data = bytes([0x00, 0xFF, 0x55, 0x80, 0x7F]) + random.randbytes(3)
            got.clear()
            await source.write(data)
            await source.wait()
            assert got == data, (rate, phase)


@cocotb.test()
async def ignores_a_glitch_and_a_break_and_sends_what_it_takes(dut):
    baud = 1e9 / CYCLE_NS / given()
    Clock(dut.clk, CYCLE_NS, "ns", impl="gpi").start()
    source = UartSource(dut.rx, baud=baud)
    await Timer(round(40e9 / baud), "ns")  # the first test's echo ends
    sink = UartSink(dut.tx, baud=baud)
    for bits in (0.25, 25):
        for level, length in ((0, bits), (1, 12)):
            dut.rx.value = level
            await Timer(round(length * 1e9 / baud), "ns")
    await source.write(b"\x00box\xff")
    await Timer(round(70e9 / baud), "ns")
    assert sink.read_nowait() == b"\x00box\xff"

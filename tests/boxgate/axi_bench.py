"""cocotbext-axi's source and sink on a core, with a reset in mid-stream."""

import itertools
import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from sim.benches.job import given, hand_back


async def start(dut):
    Clock(dut.clk, 10, "ns").start()
    dut.rst.value = 1
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
    await reset(dut)
    return source, sink


async def reset(dut):
    dut.rst.value = 1
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 0


@cocotb.test()
async def frames_after_a_reset_in_mid_stream(dut):
    source, sink = await start(dut)
    frames = [AxiStreamFrame(data, tuser=user) for data, user in given()]
    for end in (source, sink):
        end.set_pause_generator(random.random() < 0.3 for _ in itertools.count())
    for frame in frames:
        source.send_nowait(frame)
    await with_timeout(sink.recv(), 100, "us")
    source.clear()
    await reset(dut)
    sink.clear()

    for frame in frames:
        source.send_nowait(frame)
    results = [await with_timeout(sink.recv(), 100, "us") for _ in frames]
    await ClockCycles(dut.clk, 200)
    assert sink.empty() and dut.framing_error.value == 0
    hand_back([(bytes(frame.tdata), frame.tuser) for frame in results])


@cocotb.test()
async def a_frame_of_the_wrong_length_is_flagged_until_reset(dut):
    source, _ = await start(dut)
    await source.send(2 * given()[0][0])
    await ClockCycles(dut.clk, 200)
    assert dut.framing_error.value == 1
    await reset(dut)
    await ClockCycles(dut.clk, 4)
    assert dut.framing_error.value == 0

import pytest
from amaranth import Module
from amaranth.back import verilog
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from hw.link.leds import Afterglow
from hw.link.uart import Receiver, Transmitter
from sim.harness import run_bench


class Echo(wiring.Component):
    rx: In(1)
    tx: Out(1)
    byte: Out(8)
    valid: Out(1)

    def __init__(self, cycles_a_bit):
        self.step = round(2**15 / cycles_a_bit)
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.receiver = receiver = Receiver(15)
        m.submodules.transmitter = transmitter = Transmitter(15)
        m.d.comb += [receiver.step.eq(self.step), transmitter.step.eq(self.step)]
        m.d.comb += [receiver.pin.eq(self.rx), self.tx.eq(transmitter.pin)]
        m.d.comb += [self.byte.eq(receiver.o.payload), self.valid.eq(receiver.o.valid)]
        with m.If(receiver.o.valid | transmitter.i.ready):
            m.d.sync += transmitter.i.valid.eq(receiver.o.valid)
            m.d.sync += transmitter.i.payload.eq(receiver.o.payload)
        return m


@pytest.mark.parametrize("cycles_a_bit", [16, 800 / 7 / 4, 50])
def test_uart(cycles_a_bit):
    text = verilog.convert(Echo(cycles_a_bit), name="echo")
    run_bench([text], "echo", "tests.hw.link.uart_bench", cycles_a_bit, tests=2, simulator="icarus")


@pytest.mark.parametrize("at", range(8))
def test_a_pulse_lights_its_led_for_one_to_two_periods(at):
    glow, seen = Afterglow(2, period_bits=3), []

    async def bench(ctx):
        for cycle in range(40):
            ctx.set(glow.i, 0b10 if cycle == at else 0)
            await ctx.tick()
            seen.append(ctx.get(glow.o))

    simulator = Simulator(glow)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    lit = seen.count(0b10)
    assert 8 <= lit <= 16
    assert seen == [0] * at + [0b10] * lit + [0] * (40 - at - lit)

"""The whole design on a board: clock, UART, link, core and LEDs."""

import math

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Instance,
    Module,
    ResetSignal,
    Signal,
)
from amaranth.back import verilog as backend
from amaranth.build import Platform
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from boards.clock import Pll
from boards.table import Board, Resources
from hw.candidates import MAX_PIXELS
from hw.link.leds import Afterglow
from hw.link.link import Link
from hw.link.uart import Receiver, Transmitter
from hw.memory import Ram
from hw.plan import MAX_BEAT_BITS
from sw.host.layout import MOST_BLOCKS, MOST_WORDS, WIDEST_WORD, Layout, result_depth, sample_depth
from sw.host.protocol import CYCLES_MACRO, check_baud
from sw.model.model import Model
from sw.model.ports import Ports, tdata_bits
from sw.model.tensor import bits_for

_FIXED = Resources(lut=900, ff=1010, bram18=2)
"""The link without its sample and result memories, as routed."""
_RATE_BITS = 10
"""Significant bits of the UART's step, which make its rate right to 0.1%."""

_BIT_RATE = """
// The UART's rate. A simulator may define {macro} (2 or more) to shorten a bit.
module boxgate_bit_rate(output [{top}:0] step);
`ifdef {macro}
  assign step = {whole} / `{macro};
`else
  assign step = {step};
`endif
endmodule
"""


class Top(wiring.Component):
    """LEDs, from the first: clock locked, traffic, error, working."""

    clk: Signal
    uart_rx: Signal
    uart_tx: Signal
    led: Signal

    def __init__(self, ports: Ports, pll: Pll | None, phase_bits: int, build_id: bytes) -> None:
        self.ports, self.pll, self.phase_bits, self.build_id = ports, pll, phase_bits, build_id
        super().__init__({"clk": In(1), "uart_rx": In(1), "uart_tx": Out(1), "led": Out(4)})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        m.domains.sync = ClockDomain()
        m.domains.pll = ClockDomain()
        if self.pll:
            m.submodules.pll = DomainRenamer("pll")(self.pll)
        m.d.comb += (self.pll.clk if self.pll else ClockSignal("pll")).eq(self.clk)
        # One more register lets the reset start from the middle of its load, not from the PLL.
        reset = Signal(init=1, reset_less=True)
        m.d.sync += reset.eq(ResetSignal("pll"))
        m.d.comb += [ClockSignal().eq(ClockSignal("pll")), ResetSignal().eq(reset)]

        step = Signal(self.phase_bits)
        m.submodules.bit_rate = Instance("boxgate_bit_rate", o_step=step)
        m.submodules.receiver = receiver = Receiver(self.phase_bits)
        m.submodules.transmitter = transmitter = Transmitter(self.phase_bits)
        m.submodules.link = link = Link(Layout(self.ports), self.build_id)
        wiring.connect(m, receiver.o, link.rx)
        wiring.connect(m, link.tx, transmitter.i)
        m.d.comb += [receiver.pin.eq(self.uart_rx), self.uart_tx.eq(transmitter.pin)]
        m.d.comb += [receiver.step.eq(step), transmitter.step.eq(step)]
        m.d.comb += link.tick.eq(transmitter.tick)

        misframed = Signal()
        m.submodules.core = core_instance(m, link, misframed)
        m.submodules.glow = glow = Afterglow(2)
        m.d.sync += glow.i.eq(Cat(receiver.o.valid | link.tx.valid, link.damaged | misframed))
        m.d.comb += self.led.eq(Cat(self.pll.locked if self.pll else 1, glow.o, link.working))
        return m


def core_instance(m: Module, link: Link, misframed: Signal) -> Instance:
    """The module `boxgate_core`, on the link's ports."""
    ports, samples, results = link.layout.ports, link.samples, link.results
    padded_in, padded_out = Signal(tdata_bits(ports.samples)), Signal(tdata_bits(ports.results))
    m.d.comb += [padded_in.eq(samples.payload.data), results.payload.data.eq(padded_out)]
    return Instance(
        "boxgate_core",
        i_clk=ClockSignal(),
        i_rst=link.core_reset,
        i_s_axis_tdata=padded_in,
        i_s_axis_tuser=samples.payload.user,
        i_s_axis_tlast=samples.payload.last,
        i_s_axis_tvalid=samples.valid,
        o_s_axis_tready=samples.ready,
        o_m_axis_tdata=padded_out,
        o_m_axis_tuser=results.payload.user,
        o_m_axis_tlast=results.payload.last,
        o_m_axis_tvalid=results.valid,
        i_m_axis_tready=results.ready,
        o_framing_error=misframed,
    )


def verilog(
    ports: Ports,
    board: Board,
    clock_mhz: float,
    baud: int,
    build_id: bytes,
    *,
    simulation: bool = False,
) -> str:
    """The module `boxgate_top`. `simulation` puts a wire in the PLL's place."""
    check_baud(baud, clock_mhz)
    cycles = clock_mhz * 1e6 / baud
    bits = int(cycles).bit_length() + _RATE_BITS - 1
    top = Top(ports, None if simulation else Pll(board, clock_mhz), bits, build_id)
    step = round(2**bits / cycles)
    rate = _BIT_RATE.format(macro=CYCLES_MACRO, top=bits - 1, whole=2**bits, step=step)
    return backend.convert(top, name="boxgate_top", emit_src=False) + rate


def overhead(ports: Ports) -> Resources:
    """All that the top adds to the core. Block RAM is exact."""
    layout = Layout(ports)
    memories = Ram.resources(layout.word_bits + 1, layout.depth)
    memories += Ram.resources(8, layout.result_depth)
    registers = layout.word_bits + layout.beat_bits * (1 if layout.folds == 1 else 2)
    results = layout.result_beat_bits
    return _FIXED + memories + Resources(lut=2 * results, ff=registers + 3 * results)


def reserve(model: Model) -> Resources:
    """At least `overhead`, whatever lanes the planner gives the ports."""
    x, y = model.input, model.tensors[-1]
    beat = min(math.prod(x.shape[-2:]) * x.bits, MAX_BEAT_BITS)
    result = min(MAX_PIXELS, y.positions) * y.channels * y.bits + 1
    widths = range(1, min(beat, WIDEST_WORD) + 1)
    samples = max(Ram.resources(bits + 1, sample_depth(bits)).bram18 for bits in widths)
    # Spare lanes at most double a sample. The memory may grow to hold a large one whole.
    if 2 * x.size * x.bits > MOST_WORDS:
        samples = MOST_BLOCKS
    least_sample = x.positions * sum(map(bits_for, x.low, x.high, strict=True))
    results = Ram.resources(8, result_depth((2 * y.size * y.bits + 8) / least_sample))
    return _FIXED + results + Resources(lut=2 * result, ff=3 * (beat + result), bram18=samples)

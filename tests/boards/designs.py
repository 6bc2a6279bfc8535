"""Small designs with every kind of cell that real cores have."""

import random

from amaranth import Cat, ClockDomain, ClockSignal, Const, Instance, Module, ResetSignal, Signal
from amaranth.back import verilog
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from boards.clock import Pll

REGISTERS = dict.fromkeys(["AREG", "BREG", "ACASCREG", "BCASCREG", "MREG", "PREG"], 1)
BYPASSED = dict.fromkeys(
    "ADREG ALUMODEREG CARRYINREG CARRYINSELREG CREG DREG INMODEREG OPMODEREG".split(), 0
)


def register(m, value, name, **options):
    held = Signal(len(value), reset_less=True, name=name, **options)
    m.d.sync += held.eq(value)
    return held


def memory(m, width, depth, address, rng, data=None):
    init = [rng.getrandbits(width) for _ in range(depth)]
    m.submodules += (
        block := Memory(shape=width, depth=depth, init=init, attrs={"ram_style": "block"})
    )
    read = block.read_port()
    m.d.comb += read.addr.eq(address)
    if data is not None:
        write = block.write_port()
        m.d.comb += [write.addr.eq(data), write.data.eq(data), write.en.eq(data[-1])]
    return register(m, read.data, "word")


class Core(wiring.Component):
    """Two ROMs and two RAMs feed cascades of DSPs, whose results an adder sums."""

    i: In(8)
    o: Out(4)
    score: Out(8)

    def __init__(self, chains=(3,)):
        self.chains = chains
        super().__init__()

    def elaborate(self, platform):
        m, rng = Module(), random.Random(0)
        count, history = Signal(11, init=5), Signal(36, reset_less=True)
        m.d.sync += [count.eq(count + 1), history.eq(Cat(self.i, history))]
        rom = memory(m, 18, 1024, count, rng)
        wide_rom = memory(m, 36, 512, count, rng)
        ram = memory(m, 9, 2048, count, rng, data=history[:11])
        wide_ram = memory(m, 36, 512, count, rng, data=history)
        mixed = register(m, wide_ram ^ wide_rom, "mixed")
        a, b = register(m, mixed[:18] ^ mixed[18:], "a"), register(m, rom ^ ram, "b")
        twins = [register(m, count[3], f"twin_{n}", attrs={"keep": 1}) for n in range(2)]

        total, order = Const(0, 16), 0
        for length in self.chains:
            cascade = None
            for _ in range(length):
                a, b = register(m, a, f"a_{order}"), register(m, b, f"b_{order}")
                p, onward = Signal(48, name=f"p_{order}"), Signal(48)
                m.submodules[f"dsp_{order}"] = Instance(
                    "DSP48E1",
                    **{f"p_{name}": value for name, value in (REGISTERS | BYPASSED).items()},
                    **{f"i_{pin}": Const(1) for pin in ("CEA2", "CEM", "CEP")},
                    **({} if cascade is None else {"i_PCIN": cascade}),
                    a_boxgate_order=order,
                    i_CLK=ClockSignal(),
                    i_CEB2=twins[order % 2] if order < 2 else Const(1),
                    i_A=Cat(a, Const(0, 12)),
                    i_B=b,
                    i_INMODE=Const(0, 5),
                    i_ALUMODE=Const(3 * (order % 2), 4),
                    i_OPMODE=Const(0b000_0101 if cascade is None else 0b001_0101, 7),
                    o_P=p,
                    o_PCOUT=onward,
                )
                cascade, order = onward, order + 1
            total = register(m, (total + register(m, p[8:24], "product"))[:16], "total")
        m.d.sync += self.o.eq(total[:4] ^ total[4:8] ^ total[8:12] ^ total[12:])
        m.d.sync += self.score.eq(total[:8] - total[8:])
        return m


class Top(wiring.Component):
    uart_rx: In(1)
    uart_tx: Out(1, init=1)
    led: Out(4)

    def __init__(self, board, mhz):
        self.pll = Pll(board, mhz)
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.domains.sync = ClockDomain()
        m.submodules.pll = self.pll
        shift = Signal(8)
        m.d.sync += [shift.eq(Cat(self.uart_rx, shift)), self.uart_tx.eq(shift.xor())]
        m.submodules.core = Instance(
            "boxgate_core", i_clk=ClockSignal(), i_rst=ResetSignal(), i_i=shift, o_o=self.led
        )
        return m


def write(folder, board, mhz, chains=(3,)):
    """Write top.v and core.v, and return their paths."""
    top = Top(board, mhz)
    ports = [top.pll.clk, top.uart_rx, top.uart_tx, top.led]
    (folder / "top.v").write_text(verilog.convert(top, name="boxgate_top", ports=ports))
    (folder / "core.v").write_text(verilog.convert(Core(chains), name="boxgate_core"))
    return [folder / "top.v", folder / "core.v"]

"""The design's clock and reset, from the board's oscillator."""

from amaranth import Cat, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.build import Platform
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from boards.table import OSCILLATOR_MHZ, PLL_MULTIPLIER, Board, pll_divider


class Pll(wiring.Component):
    """Drives the clock and reset of `sync` from the pin `clk`. Reset holds until `locked`.

    The module above declares the domain: ``m.domains.sync = ClockDomain()``.
    """

    clk: Signal
    locked: Signal

    def __init__(self, board: Board, mhz: float) -> None:
        self.board = board
        self.divider = pll_divider(mhz)
        super().__init__({"clk": In(1), "locked": Out(1)})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        feedback, unbuffered, raw_lock = Signal(), Signal(), Signal()
        m.submodules.pll = Instance(
            "PLLE2_ADV",
            p_CLKIN1_PERIOD=1000 / OSCILLATOR_MHZ,
            p_COMPENSATION="INTERNAL",
            p_DIVCLK_DIVIDE=1,
            p_CLKFBOUT_MULT=PLL_MULTIPLIER,
            p_CLKOUT0_DIVIDE=self.divider,
            # nextpnr takes an unset phase for one degree.
            p_CLKFBOUT_PHASE=0.0,
            p_CLKOUT0_PHASE=0.0,
            i_CLKIN1=self.clk,
            i_CLKINSEL=1,
            i_CLKFBIN=feedback,
            i_RST=0,
            i_PWRDWN=0,
            o_CLKFBOUT=feedback,
            o_CLKOUT0=unbuffered,
            o_LOCKED=raw_lock,
        )
        m.submodules.buffer = Instance("BUFG", i_I=unbuffered, o_O=ClockSignal())

        # Amaranth's ResetSynchronizer needs asynchronous flip-flops, outside the safe subset.
        lock = Signal(3, reset_less=True)
        reset = Signal(init=1, reset_less=True)
        m.d.sync += [lock.eq(Cat(raw_lock, lock[:-1])), reset.eq(~lock[-1])]
        m.d.comb += [self.locked.eq(lock[-1]), ResetSignal().eq(reset)]
        return m

"""The boards that we build for. Pins come from amaranth-boards, which loads only when asked."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from sw.errors import UserError

PLL_MULTIPLIER = 8
"""The only multiplier that nextpnr writes the right lock and filter words for."""

OSCILLATOR_MHZ = 100.0
VCO_MHZ = OSCILLATOR_MHZ * PLL_MULTIPLIER
CLOCKS_MHZ = tuple(VCO_MHZ / divider for divider in range(4, 9))
"""The clocks that a design can run at, fastest first."""


@dataclass(frozen=True)
class Resources:
    """LUT sites, flip-flops, DSP48E1 slices and 18-kbit block RAMs."""

    lut: int = 0
    ff: int = 0
    dsp: int = 0
    bram18: int = 0

    def __add__(self, other: Resources) -> Resources:
        return Resources(
            self.lut + other.lut,
            self.ff + other.ff,
            self.dsp + other.dsp,
            self.bram18 + other.bram18,
        )

    def __sub__(self, other: Resources) -> Resources:
        return self + other * -1

    def __mul__(self, times: int) -> Resources:
        return Resources(self.lut * times, self.ff * times, self.dsp * times, self.bram18 * times)

    __rmul__ = __mul__

    def fits(self, other: Resources) -> bool:
        """Whether `other` has at least as much of everything."""
        return (
            self.lut <= other.lut
            and self.ff <= other.ff
            and self.dsp <= other.dsp
            and self.bram18 <= other.bram18
        )


RESOURCE_NAMES = {"lut": "LUTs", "ff": "flip-flops", "dsp": "DSPs", "bram18": "block RAMs"}


class NoRoom(UserError):
    """A design is too large for its board, or too crowded to place or route."""

    def __init__(
        self, message: str, hint: str = "choose a larger --board, or pass --optimize area"
    ) -> None:
        super().__init__(message, hint)


@dataclass(frozen=True)
class Pin:
    """A package pin, such as ``E3``, and its I/O standard."""

    site: str
    standard: str


@dataclass(frozen=True, kw_only=True)
class Board:
    """A board with a 7-series part, a 100 MHz oscillator, a USB UART and four LEDs."""

    name: str
    title: str
    part: str
    """As Project X-Ray names it."""
    die: str
    """The chip database that serves the part."""
    capacity: Resources
    """The part's own limits, which may be less than its die's."""
    platform_class: str
    """``module.Class`` in amaranth-boards."""
    programmer: str
    """The board's name in openFPGALoader."""
    uart: tuple[str, str, str] = ("uart", "rx", "tx")
    """The platform's resource, and its signals into and out of the FPGA."""

    @property
    def family(self) -> str:
        """The part's folder in Project X-Ray's database."""
        return {"xc7a": "artix7", "xc7s": "spartan7"}[self.part[:4]]

    @property
    def platform(self) -> Any:
        """The amaranth-boards platform's class."""
        module, name = self.platform_class.split(".")
        return getattr(import_module(f"amaranth_boards.{module}"), name)

    @cached_property
    def pins(self) -> dict[str, Pin]:
        """The pin of each bit of the top module's ports."""
        platform = self.platform()

        def pin(name: str, number: int = 0, signal: str | None = None) -> Pin:
            resource = platform.lookup(name, number)
            owner = next(io for io in resource.ios if io.name == signal) if signal else resource
            return Pin(owner.ios[0].names[0], {**resource.attrs, **owner.attrs}["IOSTANDARD"])

        uart, rx, tx = self.uart
        leds = {f"led[{number}]": pin("led", number) for number in range(4)}
        serial = {"uart_rx": pin(uart, signal=rx), "uart_tx": pin(uart, signal=tx)}
        return {"clk": pin(platform.default_clk)} | serial | leds


_A35 = Resources(lut=20_800, ff=41_600, dsp=90, bram18=100)
_A100 = Resources(lut=63_400, ff=126_800, dsp=240, bram18=270)
_S50 = Resources(lut=32_600, ff=65_200, dsp=120, bram18=150)

_TABLE = (
    Board(
        name="arty-a7-35",
        title="Arty A7-35",
        part="xc7a35tcsg324-1",
        die="xc7a50t",
        capacity=_A35,
        platform_class="arty_a7.ArtyA7_35Platform",
        programmer="arty_a7_35t",
    ),
    Board(
        name="arty-a7-100",
        title="Arty A7-100",
        part="xc7a100tcsg324-1",
        die="xc7a100t",
        capacity=_A100,
        platform_class="arty_a7.ArtyA7_100Platform",
        programmer="arty_a7_100t",
    ),
    Board(
        name="nexys4ddr",
        title="Nexys 4 DDR",
        part="xc7a100tcsg324-1",
        die="xc7a100t",
        capacity=_A100,
        platform_class="nexys4ddr.Nexys4DDRPlatform",
        programmer="nexys_a7_100",
    ),
    Board(
        name="alchitry-au",
        title="Alchitry Au",
        part="xc7a35tftg256-1",
        die="xc7a50t",
        capacity=_A35,
        platform_class="alchitry_au.AlchitryAuPlatform",
        programmer="alchitry_au",
        uart=("usb", "usb_rx", "usb_tx"),
    ),
    Board(
        name="arty-s7-50",
        title="Arty S7-50",
        part="xc7s50csga324-1",
        die="xc7s50",
        capacity=_S50,
        platform_class="arty_s7.ArtyS7_50Platform",
        programmer="arty_s7_50",
    ),
)

BOARDS = {entry.name: entry for entry in _TABLE}
DEFAULT_BOARD = "arty-a7-35"


def board(name: str) -> Board:
    """The board of that name."""
    if name not in BOARDS:
        raise UserError(f"there is no board named {name!r}", f"choose one of {', '.join(BOARDS)}")
    return BOARDS[name]


def pll_divider(mhz: float) -> int:
    """The PLL's output divider for one of `CLOCKS_MHZ`, which may be given to the nearest MHz."""
    for clock in CLOCKS_MHZ:
        if abs(clock - mhz) < 0.5:
            return round(VCO_MHZ / clock)
    choices = ", ".join(f"{clock:.0f}" for clock in CLOCKS_MHZ)
    raise UserError(f"the PLL cannot make {mhz:g} MHz", f"choose one of {choices} MHz")

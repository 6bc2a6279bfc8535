"""A top module that puts registers all round a bare core, so that it needs few pins."""

import re
from collections.abc import Collection
from pathlib import Path

from amaranth import Cat, ClockDomain, ClockSignal, Instance, Module, Signal, Value
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]

from boards.clock import Pll
from boards.synthesis import CORE_INSTANCE, TOP
from boards.table import CLOCKS_MHZ, Board

CLOCK_NAMES = ("clk", "clock", "aclk", "ap_clk")


def write_wrapper(core: str, board: Board, folder: Path, unused: Collection[str]) -> Path:
    """Write the top for the core synthesised in `folder`. Outputs named in `unused` stay open.

    Inputs come from a shift register, and registered outputs fold into one pin, so that nothing is
    constant or unused, and the wrapper's own paths are one LUT long.
    """
    ports = _ports(folder / "core_netlist.il")
    m = Module()
    m.domains.sync = ClockDomain()
    m.submodules.pll = pll = Pll(board, CLOCKS_MHZ[0])
    uart_rx = Signal()
    uart_tx = Signal()
    led = Signal(4)

    def register(value: Value, name: str) -> Signal:
        held = Signal(len(value), name=name, reset_less=True)
        m.d.sync += held.eq(value)
        return held

    connections, serial, outputs = [], uart_rx, []
    for name, (direction, width) in ports.items():
        if name.lower() in CLOCK_NAMES:
            connections.append(("i", name, ClockSignal()))
        elif direction == "input":
            shift = Signal(width, name=f"in_{name}", reset_less=True)
            m.d.sync += shift.eq(Cat(serial, shift))
            connections.append(("i", name, shift))
            serial = shift[-1]
        elif name not in unused:
            connections.append(("o", name, output := Signal(width, name=f"from_{name}")))
            outputs.append(register(output, f"out_{name}"))
    m.submodules[CORE_INSTANCE] = Instance(core, *connections)

    folded = Cat(outputs)
    while len(folded) > 1:
        groups = (folded[start : start + 6] for start in range(0, len(folded), 6))
        folded = register(Cat(group.xor() for group in groups), "folded")
    m.d.comb += [uart_tx.eq(folded), led.eq(pll.locked)]

    path = folder / "wrapper.il"
    path.write_text(rtlil.convert(m, name=TOP, ports=[pll.clk, uart_rx, uart_tx, led]))
    return path


def _ports(netlist: Path) -> dict[str, tuple[str, int]]:
    """The direction and width of each port of the one module in an RTLIL file."""
    wire = r"^  wire (?:width (\d+) )?.*?\b(input|output) \d+ (?:signed )?\\(\S+)$"
    found = re.findall(wire, netlist.read_text(encoding="utf-8"), re.MULTILINE)
    return {name: (direction, int(width or 1)) for width, direction, name in found}

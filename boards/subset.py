"""The `cells` check: only the primitives and modes that the open flow is known to get right."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from boards.configuration import FIXED_DSP_PINS
from boards.netlist import FLIP_FLOPS, Cell, Netlist
from boards.table import PLL_MULTIPLIER, RESOURCE_NAMES, Board, Resources

SAFE = (
    *(f"LUT{inputs}" for inputs in range(1, 7)),
    *("INV", "MUXF7", "MUXF8", "CARRY4", *FLIP_FLOPS),
    *("RAMB18E1", "DSP48E1", "PLLE2_ADV", "BUFG", "IBUF", "OBUF"),
)
_CLOCK_PORTS = {
    **dict.fromkeys(FLIP_FLOPS, ("C",)),
    "DSP48E1": ("CLK",),
    "RAMB18E1": ("CLKARDCLK", "CLKBWRCLK"),
}


def check_subset(netlist: Netlist) -> Iterator[str]:
    """Each cell that is outside the safe subset, with the reason."""
    unsafe = [cell for cell in netlist.cells.values() if cell.type not in SAFE]
    examples = {cell.type: cell.name for cell in unsafe}
    for kind, count in Counter(cell.type for cell in unsafe).items():
        yield f"{count} {kind}, such as {examples[kind]}: not in the safe subset"

    rules = {"RAMB18E1": _ram, "DSP48E1": _dsp, "PLLE2_ADV": _pll}
    rules |= dict.fromkeys(FLIP_FLOPS, _flip_flop)
    made = {pll.bit("CLKOUT0") for pll in netlist.of_type("PLLE2_ADV")}
    clocks = [buffer.bit("O") for buffer in netlist.of_type("BUFG") if buffer.bit("I") in made]
    for cell in netlist.of_type(*rules):
        faults = list(rules[cell.type](cell))
        inverters = filter(re.compile(r"IS_\w+_INVERTED").fullmatch, cell.parameters)
        faults += [f"{name} is set" for name in inverters if cell.number(name)]
        for port in _CLOCK_PORTS.get(cell.type, ()):
            if cell.is_live(port) and cell.bit(port) not in clocks[:1]:
                faults.append(f"{port} is not the design's one clock, from the PLL through a BUFG")
        yield from (f"{cell.type} {cell.name}: {fault}" for fault in faults)


def check_limits(used: Resources, board: Board) -> Iterator[str]:
    """nextpnr offers the whole die, which can be more than the part has."""
    for key, count in asdict(used).items():
        if count > (limit := getattr(board.capacity, key)):
            what = RESOURCE_NAMES[key]
            yield f"the design needs {count:,} {what}, and the {board.title} has {limit:,}"


def _flip_flop(cell: Cell) -> Iterator[str]:
    if cell.parameters.get("INIT", "x")[-1] not in "01":
        yield "it has no initial value"


def _ram(cell: Cell) -> Iterator[str]:
    for name in ("DOA_REG", "DOB_REG", "INIT_A", "INIT_B", "SRVAL_A", "SRVAL_B"):
        if cell.number(name):
            yield f"{name} is not 0"


def _dsp(cell: Cell) -> Iterator[str]:
    multiplies = cell.text("USE_MULT", "MULTIPLY") != "NONE"
    for name in ("AREG", "BREG", "PREG", *["MREG"] * multiplies):
        if not cell.number(name, 1):
            yield f"{name} is 0, so it is not fully registered"
    for bus, index in FIXED_DSP_PINS:
        if isinstance(cell.bit(bus, index), int):
            yield f"{bus}[{index}] can only be a constant"
    for name, value in (("USE_SIMD", "ONE48"), ("USE_PATTERN_DETECT", "NO_PATDET")):
        if cell.text(name, value) != value:
            yield f"{name} is not {value}"


def _pll(cell: Cell) -> Iterator[str]:
    if cell.number("CLKFBOUT_MULT", 5) != PLL_MULTIPLIER or cell.number("DIVCLK_DIVIDE", 1) != 1:
        yield f"it does not multiply its input by {PLL_MULTIPLIER}"
    if cell.text("COMPENSATION", "ZHOLD") != "INTERNAL":
        yield "COMPENSATION is not INTERNAL"
    for name in ("CLKFBOUT_PHASE", "CLKOUT0_PHASE"):
        if float(cell.text(name, "1")):
            yield f"{name} is not set to 0"

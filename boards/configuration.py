"""What the FASM must say, worked out from the netlist and the layout. It repairs and it checks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from boards import fasm
from boards.device import Device
from boards.fasm import Features
from boards.layout import SUPPLY, Layout, Placed
from boards.netlist import FLIP_FLOPS, Cell, Netlist
from boards.table import OSCILLATOR_MHZ

FIXED_DSP_PINS = (*(("INMODE", n) for n in range(5)), ("ALUMODE", 2), ("ALUMODE", 3), ("OPMODE", 6))
"""These can only be constants, and nextpnr does not tie them off."""

_TIED_DSP_PINS = ("RSTD", "CEAD", "CEALUMODE", "CED", "CEINMODE")
_DSP_REGISTERS = "AD ALUMODE CARRYIN CARRYINSEL C D INMODE M OPMODE P".split()
_DSP_INVERTERS = {"ALUMODE": 4, "INMODE": 5, "OPMODE": 7}
_RAM_INVERTERS = (
    "CLKARDCLK CLKBWRCLK ENARDEN ENBWREN RSTRAMARSTRAM RSTRAMB RSTREGARSTREG RSTREGB".split()
)
_PLL_LOOP = {"LKTABLE": 0xB5BE8FA401, "TABLE": 0x3B4, "FILTREG1_RESERVED": 0x8}
"""The lock and filter words for a multiplier of 8."""

_WIRES = {sum(1 << row for row in range(64) if row >> pin & 1) for pin in range(6)}
"""The contents of a LUT that only passes one input on."""


@dataclass(frozen=True)
class Setting:
    """The features of one cell, named within its tile."""

    cell: str
    tile: str
    features: dict[str, int]
    scope: str
    """A pattern. Any other feature of the tile that begins with it must be absent."""
    repairs: dict[str, int] = field(default_factory=dict)
    """Those features that nextpnr is known to get wrong, with their widths."""


def settings(netlist: Netlist, layout: Layout, device: Device) -> list[Setting]:
    """The settings of every LUT, flip-flop, block RAM, DSP and PLL."""
    rules = {"RAMB18E1": _ram, "DSP48E1": _dsp, "PLLE2_ADV": _pll}
    rules |= dict.fromkeys(FLIP_FLOPS, _flip_flop)
    found = list(_luts(netlist, layout, device))
    for cell in netlist.of_type(*rules):
        placed = layout.cells[cell.name]
        found.append(rules[cell.type](cell, placed, device.grid[placed.tile]))
    return found


def repair(text: str, wanted: list[Setting]) -> str:
    """Put right the known faults in nextpnr's FASM, and nothing else."""
    written = fasm.parse(text)
    changes = {
        f"{setting.tile}.{name}": (setting.features[name], width)
        for setting in wanted
        for name, width in setting.repairs.items()
        if written.get(setting.tile, {}).get(name, 0) != setting.features[name]
    }
    return fasm.amend(text, changes, "repaired")


def check_cells(features: Features, wanted: list[Setting]) -> Iterator[str]:
    """Each way in which the FASM differs from `wanted`."""
    for setting in wanted:
        tile = features.get(setting.tile, {})
        for name in sorted({*setting.features, *filter(re.compile(setting.scope).match, tile)}):
            written, value = tile.get(name, 0), setting.features.get(name, 0)
            if written != value:
                yield f"{setting.cell}: {setting.tile}.{name} is {written:#x} and not {value:#x}"

    known = {(setting.tile, name) for setting in wanted for name in setting.features}
    for tile, name in lut_sites(features):
        if (tile, name) not in known and features[tile][name] not in _WIRES:
            yield f"{tile}.{name} holds logic that is not in the netlist"


def check_clock(netlist: Netlist, clock_mhz: float) -> Iterator[str]:
    for pll in netlist.of_type("PLLE2_ADV"):
        divider = pll.number("DIVCLK_DIVIDE", 1) * pll.number("CLKOUT0_DIVIDE", 1)
        made = OSCILLATOR_MHZ * pll.number("CLKFBOUT_MULT", 5) / divider
        if abs(made - clock_mhz) >= 0.5:
            yield f"{pll.name}: the PLL makes {made:.1f} MHz and not {clock_mhz:.1f}"


def check_pins(features: Features, layout: Layout, device: Device) -> Iterator[str]:
    """Each port is on its board's pin, with its standard and direction. No other pin is driven."""
    ports = {device.pins[pin.site]: port for port, pin in device.board.pins.items()}
    for site, pin in device.pins.items():
        names = [name for name in features.get(pin.tile, {}) if name.startswith(pin.half)]
        modes = {name.split(".")[2]: name.split(".")[1] for name in names}
        if not (port := ports.get(pin)):
            if modes.keys() & {"DRIVE", "IN"}:
                yield f"pin {site} is in use, but is none of the design's"
            continue
        mode, other = ("IN", "DRIVE") if port in ("clk", "uart_rx") else ("DRIVE", "IN")
        standard = device.board.pins[port].standard
        if standard not in modes.get(mode, "").split("_") or other in modes:
            yield f"{port}: pin {site} is not an {standard} {'input' if mode == 'IN' else 'output'}"
        pad = layout.cells[port]
        in_half = "_SING" in pin.tile or pin.half == f"IOB_Y{1 - int(pad.site[-1])}"
        if device.grid[pad.tile] != pin.tile or not in_half:
            yield f"{port} is not on pin {site}"


def lut_sites(features: Features) -> list[tuple[str, str]]:
    """The tile and feature of each LUT site in use, route-throughs included."""
    return [
        (tile, name)
        for tile, names in features.items()
        for name in names
        if name.endswith("LUT.INIT")
    ]


def truth_table(init: int, pins: list[int]) -> int:
    """A LUT's 64 physical bits, when its logical inputs arrive on `pins` (1 to 6, with repeats)."""
    rows = (
        sum((row >> (pin - 1) & 1) << index for index, pin in enumerate(pins)) for row in range(64)
    )
    return sum((init >> logical & 1) << row for row, logical in enumerate(rows))


def _slice(placed: Placed, tile: str) -> str:
    column = placed.site.removeprefix("SLICE_")[:2]
    return f"SLICE{'M' if tile.startswith('CLBLM') and column == 'X0' else 'L'}_{column}"


def _luts(netlist: Netlist, layout: Layout, device: Device) -> Iterator[Setting]:
    """A site holds one LUT, or two that share five inputs, with O5's in the lower half."""
    sites: dict[tuple[str, str], dict[str, tuple[str, int]]] = defaultdict(dict)
    for name, placed in layout.cells.items():
        if placed.type == "SLICE_LUTX":
            tile = device.grid[placed.tile]
            # The packer's own LUTs, which feed carry chains, are not in the netlist.
            cell = netlist.cells.get(name)
            init = cell.number("INIT", 0b01) if cell else placed.init  # an INV has no INIT
            site = tile, f"{_slice(placed, tile)}.{placed.element[0]}LUT."
            sites[site][placed.element[1]] = name, truth_table(init, placed.pins)
    for (tile, lut), halves in sites.items():
        name, upper = halves.get("6") or halves["5"]
        _, lower = halves.get("5") or halves["6"]
        contents = upper >> 32 << 32 | lower & 0xFFFF_FFFF
        yield Setting(name, tile, {f"{lut}INIT": contents}, re.escape(lut), {f"{lut}INIT": 64})


def _flip_flop(cell: Cell, placed: Placed, tile: str) -> Setting:
    features = {
        f"{placed.element}.ZINI": 1 - cell.number("INIT", cell.type == "FDSE"),
        f"{placed.element}.ZRST": cell.type == "FDRE",
        "FFSYNC": 1,
        "LATCH": 0,
        "CLKINV": 0,
        "CEUSEDMUX": cell.bit("CE") != "1",
        "SRUSEDMUX": cell.bit("R" if cell.type == "FDRE" else "S") != "0",
    }
    site = _slice(placed, tile)
    return Setting(cell.name, tile, _within(site, features), f"{site}.{placed.element}[.]")


def _ram(cell: Cell, placed: Placed, tile: str) -> Setting:
    upper = placed.site.endswith("Y1")
    features = {"IN_USE": 1}
    widths = {
        (way, port): cell.number(f"{way}_WIDTH_{port}")
        for way in ("READ", "WRITE")
        for port in "AB"
    }
    # 36 bits take both ports. Vivado leaves the lower RAM's read width A clear, as we do.
    if widths["READ", "A"] == 36:
        features["SDP_READ_WIDTH_36"] = 1
        widths |= {("READ", "A"): 18 * upper, ("READ", "B"): 18}
    if widths["WRITE", "B"] == 36:
        features["SDP_WRITE_WIDTH_36"] = 1
        widths |= {("WRITE", "A"): 18, ("WRITE", "B"): 18}
    features |= {f"{way}_WIDTH_{port}_{n}": 1 for (way, port), n in widths.items() if n}
    for port in "AB":
        if (mode := cell.text(f"WRITE_MODE_{port}", "WRITE_FIRST")) != "WRITE_FIRST":
            features[f"WRITE_MODE_{port}_{mode}"] = 1
        features[f"DO{port}_REG"] = cell.number(f"DO{port}_REG")
        for value in (f"INIT_{port}", f"SRVAL_{port}"):
            features[f"Z{value}"] = ~cell.number(value) & 0x3FFFF
    features |= {f"ZINV_{pin}": _uninverted(cell, placed, pin) for pin in _RAM_INVERTERS}
    rows = [*(f"INIT_{row:02X}" for row in range(64)), *(f"INITP_{row:02X}" for row in range(8))]
    features |= {row: cell.number(row) for row in rows}
    site = f"RAMB18_Y{int(upper)}"
    return Setting(cell.name, tile, _within(site, features), site)


def _dsp(cell: Cell, placed: Placed, tile: str) -> Setting:
    features = {f"Z{name}REG": 1 - cell.number(f"{name}REG", 1) for name in _DSP_REGISTERS}
    features["USE_DPORT"] = cell.text("USE_DPORT", "FALSE") == "TRUE"
    features["ZIS_CLK_INVERTED"] = 1
    features["ZIS_CARRYIN_INVERTED"] = _uninverted(cell, placed, "CARRYIN")
    repairs = {}
    for port in "AB":
        stages, tap = cell.number(f"{port}REG", 1), cell.number(f"{port}CASCREG", 1)
        early_tap = f"Z{port}REG_2_{port}CASCREG_1"
        features |= {f"{port}REG_0": stages == 0, f"{port}REG_2": stages == 2}
        features[f"{port}_INPUT"] = cell.text(f"{port}_INPUT", "DIRECT") == "CASCADE"
        features[early_tap], repairs[early_tap] = (stages, tap) != (2, 1), 0
    for bus, width in _DSP_INVERTERS.items():
        repairs[f"ZIS_{bus}_INVERTED"] = width
        features[f"ZIS_{bus}_INVERTED"] = sum(
            ((bus, n) in FIXED_DSP_PINS or _uninverted(cell, placed, bus, n)) << n
            for n in range(width)
        )
    half = f"DSP_{placed.site[-1]}"
    features, repairs = _within(f"DSP48.{half}", features), _within(f"DSP48.{half}", repairs)

    tied = [*FIXED_DSP_PINS, ("CARRYINSEL", 2), *(("D", n) for n in range(25))]
    for bus, index in [*tied, *((pin, None) for pin in _TIED_DSP_PINS)]:
        if (level := cell.bit(bus, index or 0)) in ("0", "1"):
            rail = "VCC" if level == "1" else "GND"
            name = f"{half}_{bus}{'' if index is None else index}.DSP_{rail}_{tile[4]}"
            features[name] = 1
            if (bus, index) in FIXED_DSP_PINS:
                repairs[name] = 0
    scope = rf"{half}_|DSP48\.{half}\.(?!MASK|PATTERN)"  # the pattern detector is not in the subset
    return Setting(cell.name, tile, features, scope, repairs)


def _pll(cell: Cell, placed: Placed, tile: str) -> Setting:
    features = {"IN_USE": 1, "COMPENSATION.Z_ZHOLD_OR_CLKIN_BUF": 1, "LOCKREG3_RESERVED": 1}
    # The database names these two the wrong way round: set means inverted.
    features |= {f"ZINV_{pin}": not _uninverted(cell, placed, pin) for pin in ("RST", "PWRDWN")}
    features |= _PLL_LOOP
    counters = {
        ("DIVCLK_DIVCLK", "DIVCLK_DIVCLK"): cell.number("DIVCLK_DIVIDE", 1),
        ("CLKFBOUT_CLKOUT1", "CLKFBOUT_CLKOUT2"): cell.number("CLKFBOUT_MULT", 5),
        ("CLKOUT0_CLKOUT1", "CLKOUT0_CLKOUT2"): cell.number("CLKOUT0_DIVIDE", 1),
    }
    for (first, second), divide in counters.items():
        features[f"{first}_HIGH_TIME"] = max(divide // 2, 1)
        features[f"{first}_LOW_TIME"] = divide - divide // 2
        features[f"{second}_EDGE"] = divide > 1 and divide % 2
        features[f"{second}_NO_COUNT"] = divide == 1
        features[f"{first}_OUTPUT_ENABLE"] = first != second
    return Setting(cell.name, tile, _within("PLLE2_ADV", features), "PLLE2_ADV")


def _uninverted(cell: Cell, placed: Placed, port: str, index: int | None = None) -> bool:
    """Whether a pin gets what the netlist asks without its inverter. nextpnr routes a 0 as a 1."""
    level = cell.bit(port, index or 0)
    routed = placed.nets.get(port if index is None else f"{port}{index}")
    return isinstance(level, int) or (routed == SUPPLY) == (level == "1")


def _within(site: str, features: dict[str, int]) -> dict[str, int]:
    return {f"{site}.{name}": int(value) for name, value in features.items()}

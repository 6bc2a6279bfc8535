"""Place-and-route with nextpnr, and where it put everything."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from boards import tools
from boards.device import device
from boards.floorplan import floorplan
from boards.netlist import Netlist
from boards.table import Board

GROUND, SUPPLY = "$PACKER_GND_NET", "$PACKER_VCC_NET"

_OPTIONS = ("--router", "router2")


@dataclass(frozen=True)
class Placed:
    """A cell on the die, in nextpnr's terms."""

    type: str
    bel: str
    """Such as ``X10Y155/SLICE_X1Y0.A6LUT``."""
    nets: dict[str, str]
    """The net on each port."""
    pins: list[int] = field(default_factory=list)
    """For a LUT: the physical pin, 1 to 6, that each logical input is routed to."""
    init: int = 0
    """For a LUT: its logical truth table."""

    @property
    def tile(self) -> str:
        return self.bel.partition("/")[0]

    @property
    def site(self) -> str:
        return self.bel.partition("/")[2].partition(".")[0]

    @property
    def element(self) -> str:
        return self.bel.partition(".")[2]


@dataclass(frozen=True, eq=False)
class Layout:
    """A routed design, as nextpnr left it."""

    cells: dict[str, Placed]
    fasm: str
    sdf: str

    @classmethod
    def read(cls, folder: Path) -> "Layout":
        cells = json.loads((folder / "layout.json").read_bytes())
        return cls(
            {name: Placed(**cell) for name, cell in cells.items()},
            (folder / "nextpnr.fasm").read_text(),
            (folder / "routed.sdf").read_text(),
        )


def constraints(board: Board) -> str:
    """The board's pins, as XDC."""
    return "".join(
        f"set_property LOC {pin.site} [get_ports {{{port}}}]\n"
        f"set_property IOSTANDARD {pin.standard} [get_ports {{{port}}}]\n"
        for port, pin in board.pins.items()
    )


def place_and_route(netlist: Netlist, board: Board, mhz: float, folder: Path, seed: int) -> Layout:
    """Aim at `mhz`. All that this writes goes into `folder`, with the log as nextpnr.log."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pins.xdc").write_text(constraints(board))
    (folder / "floorplan.json").write_text(json.dumps(floorplan(netlist, device(board))))
    arguments = [
        *("--device", board.part, "--chipdb", tools.chip_database(board)),
        *("--json", netlist.json.resolve(), "-o", "xdc=pins.xdc"),
        *("--run", Path(__file__).with_name("nextpnr_script.py")),
        *("--freq", f"{mhz:.2f}", "--timing-allow-fail", "--seed", str(seed), *_OPTIONS),
        *("-o", "fasm=nextpnr.fasm", "--sdf", "routed.sdf"),
    ]
    tools.find("nextpnr").run(arguments, log=folder / "nextpnr.log", cwd=folder)
    return Layout.read(folder)

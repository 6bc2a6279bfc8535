"""Place-and-route with nextpnr, and where it put everything."""

import json
import re
import signal
from dataclasses import dataclass, field
from pathlib import Path

from boards import fasm, tools
from boards.device import device
from boards.floorplan import floorplan
from boards.netlist import Netlist
from boards.table import Board, NoRoom
from boards.tools import ToolError

GROUND, SUPPLY = "$PACKER_GND_NET", "$PACKER_VCC_NET"

CPU_MINUTES = 30
"""The processor time that one run of nextpnr may take."""

_CROWDED = re.compile(r"(Unable to (find|place)|Failed to (expand|route)|failed to place).*")
# The electrostatic placer gives a third less wire than the default, in the same time.
_OPTIONS = ("--placer", "static", "--router", "router2", "--threads", "2")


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
    def read(cls, folder: Path, board: Board) -> Layout:
        """Read nextpnr's files. Pips changed after it wrote the FASM are changed there too."""
        layout = json.loads((folder / "layout.json").read_bytes())
        pips = {}
        for pip, used in layout["pips"].items():
            place, sink, source = pip.split("/")
            pips[f"{device(board).grid[place]}.{sink}.{source}"] = used, 0
        text = (folder / "nextpnr.fasm").read_text(encoding="utf-8")
        return cls(
            {name: Placed(**cell) for name, cell in layout["cells"].items()},
            fasm.amend(text, pips, "detours for hold times"),
            (folder / "routed.sdf").read_text(encoding="utf-8"),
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
    job = {
        "floorplan": floorplan(netlist, device(board)),
        "cpu_seconds": CPU_MINUTES * 60,
        "polish": str(Path(__file__).with_name("nextpnr_polish.py")),
    }
    (folder / "job.json").write_text(json.dumps(job))
    # nextpnr refuses a Spartan's name, though it has the die. It reads only the package from this.
    part = board.part.replace("xc7s", "xc7a")
    arguments = [
        *("--device", part, "--chipdb", tools.chip_database(board)),
        *("--json", netlist.json.resolve(), "-o", "xdc=pins.xdc"),
        *("--run", Path(__file__).with_name("nextpnr_script.py")),
        *("--freq", f"{mhz:.2f}", "--timing-allow-fail", "--seed", str(seed), *_OPTIONS),
        *("-o", "fasm=nextpnr.fasm", "--sdf", "routed.sdf"),
    ]
    log = folder / "nextpnr.log"
    try:
        output = tools.find("nextpnr").run(arguments, log=log, cwd=folder)
    except ToolError as error:
        if error.status == -signal.SIGPROF:
            raise NoRoom(f"nextpnr found no layout in {CPU_MINUTES:g} minutes") from error
        if crowded := _CROWDED.search(error.output):
            raise NoRoom(f"the design does not fit the {board.title}: {crowded[0]}") from error
        raise
    # nextpnr carries on if its own last check of the routes fails.
    if fault := re.search(r"^ERROR: .*", output, re.MULTILINE):
        raise ToolError(f"nextpnr found a fault: {fault[0]}", f"its whole output is in {log}")
    return Layout.read(folder, board)

"""The same design as a Vivado project, through amaranth-boards' platform."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amaranth import Cat, Elaboratable, Instance, Module, Signal
from amaranth.lib import io

from boards import tools
from boards.synthesis import TOP, source_paths
from boards.table import Board
from sw.errors import UserError
from sw.progress import step

_MODULE = "boxgate_board"

# Vivado would write a bitstream that misses timing, with only a warning.
_REFUSE_SLOW = """
phys_opt_design
foreach check {-setup -hold} {
    if {[get_property SLACK [get_timing_paths $check]] < 0} {
        report_timing_summary -file failed_timing.rpt
        error "the design does not meet timing: see failed_timing.rpt"
    }
}
"""


class _Pins(Elaboratable):
    """Joins `boxgate_top` to the platform's resources, whose constraints then follow."""

    def __init__(self, board: Board) -> None:
        self.board = board

    def elaborate(self, platform: Any) -> Module:
        m = Module()

        def pin(direction: str, port: io.PortLike) -> Signal:
            m.submodules += (buffer := io.Buffer(io.Direction(direction), port))
            return getattr(buffer, direction)

        resource, rx, tx = self.board.uart
        uart = platform.request(resource, dir="-")
        m.submodules.top = Instance(
            TOP,
            i_clk=pin("i", platform.request(platform.default_clk, dir="-")),
            i_uart_rx=pin("i", getattr(uart, rx)),
            o_uart_tx=pin("o", getattr(uart, tx)),
            o_led=Cat(pin("o", platform.request("led", n, dir="-")) for n in range(4)),
        )
        return m


def write_project(sources: Sequence[Path], board: Board, folder: Path) -> Path:
    """Write the Verilog, constraints and Tcl into `folder`, and return the Tcl script.

    This needs no Vivado. The project names its files relative to itself, so it can be moved.
    """
    platform = board.platform(toolchain="Vivado")
    for path in source_paths(sources):
        platform.add_file(path.name, path.read_bytes())
    plan = platform.prepare(_Pins(board), _MODULE, script_after_route=_REFUSE_SLOW)
    plan.extract(folder)
    return folder / f"{_MODULE}.tcl"


def installed() -> bool:
    """Whether there is a Vivado to `run`."""
    return tools.is_present("vivado")


def run(script: Path) -> Path:
    """Run a project from `write_project`, and return its bitstream. The log is vivado.log."""
    folder, bitstream = script.parent, script.with_suffix(".bit")
    vivado = tools.find("vivado")
    bitstream.unlink(missing_ok=True)
    with step("Running Vivado"):
        arguments = ["-mode", "batch", "-nolog", "-nojournal", "-source", script.name]
        vivado.run(arguments, log=folder / "vivado.log", cwd=folder)
    if not bitstream.is_file():
        raise UserError("Vivado wrote no bitstream", f"its output is in {folder / 'vivado.log'}")
    return bitstream

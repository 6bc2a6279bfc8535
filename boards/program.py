"""Loading a bitstream into a board, with openFPGALoader."""

import re
from pathlib import Path

from boards import tools
from boards.table import Board
from boards.tools import ToolError
from sw.errors import UserError
from sw.progress import step

# The numbers are libftdi's: -3 no such device, -4 cannot open it, -5 cannot claim it.
_FAILURES = {
    r"ftdi device: -3|[Nn]o device found": (
        "no {title} is plugged in",
        "connect its USB port with a cable that carries data, and switch it on",
    ),
    r"ftdi device: -4|LIBUSB_ERROR_ACCESS": (
        "you have no permission to use the {title}'s USB device",
        "install openFPGALoader's udev rules (its Debian package has them), join the group "
        "plugdev, and plug the board in again",
    ),
    r"ftdi device: -5": (
        "another program is using the {title}'s JTAG port",
        "close Vivado's hardware manager, OpenOCD or the other openFPGALoader",
    ),
    r"mismatch between target's idcode": (
        "the board that is plugged in is not the {title} that this bitstream is for",
        "build again with the right --board; `boxgate boards` lists them",
    ),
}


def arguments(bitstream: Path, board: Board, flash: bool) -> list[str]:
    """openFPGALoader's arguments. The part chooses its bridge to the flash."""
    part = board.part.partition("-")[0]
    target = ["--write-flash", "--verify", "--fpga-part", part] if flash else ["--write-sram"]
    return ["--board", board.programmer, *target, "--bitstream", str(bitstream.resolve())]


def program(bitstream: Path, board: Board, flash: bool = False) -> None:
    """Load the design until power is lost, or with `flash` keep it for each power-up."""
    if not bitstream.is_file():
        raise UserError(f"there is no bitstream {bitstream}", "make one with `boxgate build`")
    loader = tools.find("openFPGALoader")
    try:
        with step(f"Writing the {board.title}'s flash" if flash else f"Loading the {board.title}"):
            loader.run(arguments(bitstream, board, flash))
    except ToolError as error:
        for pattern, (cause, cure) in _FAILURES.items():
            if re.search(pattern, error.output):
                raise UserError(cause.format(title=board.title), cure) from error
        raise

"""The commands about boards and tools: program, virtual, boards and doctor."""

import shlex
import signal
import sys
from dataclasses import astuple
from pathlib import Path
from typing import Annotated

from typer import Option

from boards.table import BOARDS, RESOURCE_NAMES, board
from boxgate.cli import arguments as arg
from boxgate.cli.summaries import table
from sw.errors import UserError


def program(
    folder: arg.BuildFolder = Path("build"),
    flash: Annotated[
        bool,
        Option("--flash", help="Write it to the board's flash, so that it outlasts power-off."),
    ] = False,
) -> None:
    """Load a build's bitstream into its board, with openFPGALoader."""
    from boards.program import program
    from sw.host.folder import BuildFolder
    from sw.progress import say

    target, bitstream = board(BuildFolder.read(folder).report["board"]), folder / "design.bit"
    if not bitstream.is_file():
        raise UserError(f"there is no {bitstream}", "build again, without --no-bitstream")
    program(bitstream, target, flash=flash)
    say(f"The {target.title} holds {bitstream}{', in its flash too' if flash else ''}.")
    say(f"Next: boxgate stream {shlex.quote(str(folder))} DATA")


def virtual(folder: arg.BuildFolder = Path("build")) -> None:
    """Serve a simulated board, and print its port first."""
    from sim.virtual import VirtualBoard
    from sw.progress import say

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with VirtualBoard(folder) as served:
        print(served.port, flush=True)
        say(f"Next: boxgate stream {shlex.quote(str(folder))} DATA --port {served.port}")
        say("Ctrl-C stops the board.")
        served.wait()


def boards() -> None:
    """List the boards that `build` knows."""
    rows = [[b.name, b.title, b.part, *astuple(b.capacity)] for b in BOARDS.values()]
    table(["--board", "board", "part", *RESOURCE_NAMES.values()], rows)


def doctor() -> None:
    """Show the tools and serial ports that are there, and install nothing."""
    import os
    import platform
    from importlib.metadata import version

    from boards import tools
    from sw.host.serial_line import usb_ports

    print(
        f"boxgate {version('boxgate')}, Python {platform.python_version()}, {platform.platform()}"
    )
    print(f"cache: {tools.cache_dir()} (BOXGATE_CACHE names another)\n", flush=True)
    rows = [[s.name, s.version or "-", s.note, s.variable, s.path or "-"] for s in tools.status()]
    table(["tool", "version", "state", "name your own with", "path"], rows)
    print(flush=True)
    ports = [
        [
            port.device,
            port.description,
            "usable" if os.access(port.device, os.R_OK | os.W_OK) else "no permission",
        ]
        for port in usb_ports()
    ]
    if ports:
        table(["serial port", "device", "state"], ports)
    else:
        print("There is no serial port on USB. Without a board, stream with --port virtual.")

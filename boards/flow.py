"""The open flow from Verilog to a checked bitstream: Yosys, nextpnr and Project X-Ray."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boards import configuration, fasm
from boards.assembler import assemble, bit_name, read_bitstream, write_bitstream
from boards.device import Device, device
from boards.layout import Layout, place_and_route
from boards.netlist import Netlist
from boards.subset import check_limits, check_subset
from boards.synthesis import CORE_INSTANCE, synthesise, synthesise_core, synthesise_top
from boards.table import CLOCKS_MHZ, Board, NoRoom, Resources
from boards.timing import MARGIN, CriticalPath, Timing, analyse
from boards.tools import ToolError
from sw.errors import UserError

__all__ = [
    "MARGIN",
    "Measured",
    "Netlist",
    "NoRoom",
    "Routed",
    "implement",
    "measure",
    "synthesise",
]


@dataclass(frozen=True)
class Routed:
    """A routed design, and what sign-off found in it."""

    fmax_mhz: float
    critical_path: CriticalPath | None
    """None only if the design could not be timed, which `checks` then says."""
    resources: Resources
    core_resources: Resources
    fasm: Path
    bitstream: Path
    """Under a scratch name. The file exists only if no check found a fault."""
    checks: dict[str, list[str]]
    """The faults of `cells`, `configuration`, `timing` and `readback`."""


class Measured(NamedTuple):
    resources: Resources
    fmax_mhz: float
    critical_path: CriticalPath


def implement(
    netlist: Netlist, board: Board, clock_mhz: float, folder: Path, seed: int = 1
) -> Routed:
    """Place, route, repair, assemble and check. Each seed works in its own ``folder/seed-N``."""
    folder = folder / f"seed-{seed}"
    return sign_off(
        netlist, _route(netlist, board, clock_mhz, folder, seed), board, clock_mhz, folder
    )


def sign_off(
    netlist: Netlist, layout: Layout, board: Board, clock_mhz: float, folder: Path
) -> Routed:
    """Repair and assemble a routed design into `folder`, and run the four checks."""
    part = device(board)
    wanted = configuration.settings(netlist, layout, part)
    fasm_file, bitstream = folder / "design.fasm", folder / "unsigned.bit"
    bitstream.unlink(missing_ok=True)
    fasm_file.write_text(configuration.repair(layout.fasm, wanted), encoding="utf-8")
    features = fasm.parse(fasm_file.read_text(encoding="utf-8"))

    used, core = _resources(layout, features)
    timing = _time(netlist, layout, part, folder)
    checks = {
        "cells": [*check_subset(netlist), *check_limits(used, board)],
        "configuration": [
            *configuration.check_cells(features, wanted),
            *configuration.check_clock(netlist, clock_mhz),
            *configuration.check_pins(features, layout, part),
        ],
        "timing": timing.faults(clock_mhz),
        "readback": _write_and_read_back(features, part, bitstream),
    }
    if any(checks.values()):
        bitstream.unlink(missing_ok=True)
    critical_path = timing.paths[0] if timing.paths else None
    return Routed(timing.fmax_mhz, critical_path, used, core, fasm_file, bitstream, checks)


def measure(
    sources: Sequence[Path],
    top: str,
    board: Board,
    folder: Path,
    seed: int = 1,
    *,
    unused: Collection[str] = (),
) -> Measured:
    """Route the bare core `top`, from any Verilog, with a register on each port.

    The resources are the core's alone. Its clock is the port named clk, clock, aclk or ap_clk.
    Outputs named in `unused` stay open. ``folder/timing.log`` lists the slowest paths.
    """
    from boards.wrapper import write_wrapper  # Amaranth is slow to import

    synthesise_core(sources, top, folder)
    netlist = synthesise_top(write_wrapper(top, board, folder, unused), folder)
    layout = _route(netlist, board, CLOCKS_MHZ[0], folder, seed)
    timing = _time(netlist, layout, device(board), folder)
    _, core = _resources(layout, fasm.parse(layout.fasm))
    _refuse_excess(core, board)
    if timing.untimed:
        raise UserError(timing.untimed[0], "use only cells of the safe subset, on one clock")
    return Measured(core, timing.fmax_mhz, timing.paths[0])


def _route(netlist: Netlist, board: Board, clock_mhz: float, folder: Path, seed: int) -> Layout:
    _refuse_excess(netlist.least_resources, board)
    return place_and_route(netlist, board, clock_mhz / MARGIN, folder, seed)


def _refuse_excess(used: Resources, board: Board) -> None:
    if excess := list(check_limits(used, board)):
        raise NoRoom("; ".join(excess))


def _time(netlist: Netlist, layout: Layout, part: Device, folder: Path) -> Timing:
    timing = analyse(netlist, layout, part)
    report = "\n\n".join(map(str, [*timing.untimed, *timing.early, *timing.paths]))
    (folder / "timing.log").write_text(report + "\n", encoding="utf-8")
    return timing


def _write_and_read_back(features: fasm.Features, part: Device, bitstream: Path) -> list[str]:
    try:
        asked = assemble(features, part)
        write_bitstream(asked, part, bitstream)
        found = read_bitstream(bitstream, part)
    except (fasm.FasmError, ToolError) as error:
        return [str(error)]
    differences = {"lacks": np.setdiff1d(asked, found), "adds": np.setdiff1d(found, asked)}
    return [
        f"the bitstream {verb} {bits.size} of the FASM's bits, first {bit_name(bits[0])}"
        for verb, bits in differences.items()
        if bits.size
    ]


def _resources(layout: Layout, features: fasm.Features) -> tuple[Resources, Resources]:
    """What the whole design uses, and what its core does. Route-throughs count as the core's."""
    core = {name for name in layout.cells if name.startswith(f"{CORE_INSTANCE}.")}
    # The packer names the LUTs that feed a carry chain after their nets, so go by the chain.
    carries = {(c.tile, c.site): n for n, c in layout.cells.items() if c.type == "CARRY4"}
    sites: dict[bool, set[tuple[str, str, str]]] = {True: set(), False: set()}
    for name, cell in layout.cells.items():
        if cell.type == "SLICE_LUTX":
            owner = carries.get((cell.tile, cell.site), name) if "$LUT" in name else name
            sites[owner in core].add((cell.tile, cell.site, cell.element[0]))

    def count(names: Collection[str], luts: int) -> Resources:
        types = [layout.cells[name].type for name in names]
        rams = types.count("RAMB18E1_RAMB18E1") + 2 * types.count("RAMB36E1_RAMB36E1")
        return Resources(luts, types.count("SLICE_FFX"), types.count("DSP48E1_DSP48E1"), rams)

    luts = len(configuration.lut_sites(features))
    return count(layout.cells, luts), count(core, luts - len(sites[False] - sites[True]))

"""Runs inside nextpnr's own Python, which has only the standard library.

It reads job.json, then packs, places and routes, and writes layout.json.
"""

import heapq
import json
import re
import runpy
import signal
from pathlib import Path
from typing import Any

LUT_PINS = [f"A{number}" for number in range(1, 7)]
BLOCKER, GROUND_DRIVER = "$blocker", "$PACKER_GND_DRV"
CASCADE_INPUT = re.compile(r"[ABP]CIN\[\d+\]|CARRYCASCIN|MULTSIGNIN")
SWITCH_BOX_WIRE = re.compile(
    r"IMUX(_L)?\d+|(BYP|FAN)_(ALT|BOUNCE)\d|[NSEW][NSEWLR][12]BEG(_[NS])?\d"
)
RAM_HOLD_PS = 420
"""The least delay into a block RAM's data pin: it holds for 667 ps, and a flip-flop takes 300."""
DETOUR_PIPS = 5

TILE_LUT_PIN = re.compile(r"/CLBL[LM]_[LM]+_[A-D]([1-6])$")


def nets_of(cell: Any) -> dict[str, str]:
    return {name: port.net.name for name, port in cell.ports if port.net is not None}


def pack(ctx: Any, floorplan: dict[str, str], locked: Any) -> None:
    """Pack, and lock the DSPs to their sites.

    The packer would make each cascade a rigid cluster, which cannot start on a tile's upper DSP or
    cross a clock row. So cascades are hidden from it.
    """
    hidden = [
        (nets[port], name, port)
        for name in floorplan
        for nets in [nets_of(ctx.cells[name])]
        for port in nets
        if CASCADE_INPUT.fullmatch(port) and ctx.nets[nets[port]].driver.cell.type == "DSP48E1"
    ]
    for _, name, port in hidden:
        ctx.disconnectPort(name, port)
    if not ctx.pack():
        raise RuntimeError("ERROR: packing failed")
    for net, name, port in hidden:
        ctx.connectPort(net, name, re.sub(r"[\[\]]", "", port))
    for name, site in floorplan.items():
        ctx.bindBel(site, ctx.cells[name], locked)


def route(ctx: Any, locked: Any) -> None:
    """Route, with the outputs of all empty LUT sites taken.

    The router would use those LUTs as wires, and charge no delay for them.
    """
    ctx.createNet(BLOCKER)
    ctx.connectPort(BLOCKER, GROUND_DRIVER, BLOCKER)  # only a net with a user may hold wires
    for bel in ctx.getBels():
        # The first LUT of a tile is never used so, but may be a source of ground.
        if bel.endswith("6LUT") and not bel.endswith("X0Y0.A6LUT"):
            if ctx.checkBelAvail(bel) and ctx.checkBelAvail(bel.replace("6LUT", "5LUT")):
                entries = ctx.getPipsUphill(ctx.getBelPinWire(bel, "A6"))
                output = ctx.getPipSrcWire(next(iter(entries)))[:-1]  # from ..._A1 to ..._A
                ctx.bindWire(output, ctx.nets[BLOCKER], locked)
    if not ctx.route():
        raise RuntimeError("ERROR: routing failed")


def route_to(ctx: Any, net: Any, wire: str) -> list[str]:
    """The pips on a net's way to one of its wires, last first."""
    pips = []
    while pip := net.wires[wire].pip:
        pips.append(pip)
        wire = ctx.getPipSrcWire(pip)
    return pips


def delay(ctx: Any, pips: list[str]) -> int:
    return sum(ctx.getPipDelay(pip).maxDelay() for pip in pips)


def in_switch_box(pip: str) -> bool:
    return bool(SWITCH_BOX_WIRE.fullmatch(pip.split("/")[1]))


def detour(ctx: Any, net: Any, pip: str, least_ps: int) -> list[str]:
    """Pips over free wires in place of `pip`, that bring the net there in `least_ps` or more."""
    queue = [(0, [ctx.getPipDstWire(pip)], [])]
    while queue:
        so_far, wires, pips = heapq.heappop(queue)
        for step in filter(in_switch_box, ctx.getPipsUphill(wires[-1])):
            source, longer = ctx.getPipSrcWire(step), so_far + delay(ctx, [step])
            if source in wires:
                continue
            if ctx.checkWireAvail(source):
                if len(pips) < DETOUR_PIPS:
                    heapq.heappush(queue, (longer, [*wires, source], [*pips, step]))
            elif source in net.wires:
                before = route_to(ctx, net, source)
                if pip not in before and longer + delay(ctx, before) >= least_ps:
                    return [*pips, step]
    return []


def lengthen(ctx: Any, net: Any, sink: str, locked: Any) -> dict[str, bool]:
    """Give a route that is too quick a detour, as near to its end as there are free wires.

    Return each pip that changes, and whether it is now in use.
    """
    pips = route_to(ctx, net, sink)
    if delay(ctx, pips) >= RAM_HOLD_PS:
        return {}
    for pip in filter(in_switch_box, pips):
        if steps := detour(ctx, net, pip, RAM_HOLD_PS - delay(ctx, pips[: pips.index(pip)])):
            ctx.unbindWire(ctx.getPipDstWire(pip))  # unbindPip would corrupt the delays
            for step in steps:
                ctx.bindPip(step, net, locked)
            return {pip: False} | dict.fromkeys(steps, True)
    return {}  # the timing check will say so


def mend_holds(ctx: Any, locked: Any) -> dict[str, bool]:
    """nextpnr only warns of hold times. It has written its FASM, so return the changes to that."""
    changes = {}
    for _, cell in ctx.cells:
        if cell.type == "RAMB18E1_RAMB18E1":
            for port, net in nets_of(cell).items():
                if port.startswith("DI") and not net.startswith("$PACKER"):
                    sink = ctx.getBelPinWire(cell.bel, port)
                    changes |= lengthen(ctx, ctx.nets[net], sink, locked)
    return changes


def physical_pin(ctx: Any, cell: Any, port: str, net: str) -> int:
    """Follow a LUT input's route back to the pin, 1 to 6, by which it enters the slice."""
    wires = ctx.nets[net].wires
    wire = ctx.getBelPinWire(cell.bel, port)
    while not (found := TILE_LUT_PIN.search(wire)):
        wire = ctx.getPipSrcWire(wires[wire].pip)
    return int(found[1])


def run(ctx: Any, locked: Any) -> None:
    job = json.loads(Path("job.json").read_text())
    signal.setitimer(signal.ITIMER_PROF, job["cpu_seconds"])  # a congested router never gives up
    pack(ctx, job["floorplan"], locked)
    luts = {name: ctx.cells[name] for name, cell in ctx.cells if cell.type == "SLICE_LUTX"}
    logical = {name: nets_of(cell) for name, cell in luts.items()}
    ctx.cells[GROUND_DRIVER].addInput(BLOCKER)  # for `route`; too late once placed
    if not ctx.place():
        raise RuntimeError("ERROR: placement failed")
    runpy.run_path(job["polish"])["polish"](ctx, locked)
    placed = {name: nets_of(cell) for name, cell in luts.items()}
    route(ctx, locked)
    pips = mend_holds(ctx, locked)

    # nextpnr now moves the LUTs' ports to the pins that the router chose, but not the routes' ends,
    # so its SDF would hold an estimate for each. With the ports put back it holds routed delays.
    for name, cell in luts.items():
        for port in nets_of(cell).keys() & LUT_PINS:
            ctx.disconnectPort(name, port)
        for port in LUT_PINS:
            if port in placed[name]:
                ctx.connectPort(placed[name][port], name, port)

    layout = {}
    for name, cell in ctx.cells:
        layout[name] = entry = {"type": cell.type, "bel": cell.bel, "nets": nets_of(cell)}
        if name in luts:
            inputs = {port: net for port, net in placed[name].items() if port in LUT_PINS}
            pins = {net: physical_pin(ctx, cell, port, net) for port, net in inputs.items()}
            entry["pins"] = [
                pins[logical[name][port]] for port in LUT_PINS if port in logical[name]
            ]
            entry["init"] = int(cell.params["INIT"], 2)
    Path("layout.json").write_text(json.dumps({"cells": layout, "pips": pips}))


if __name__ == "__main__":
    run(globals()["ctx"], globals()["STRENGTH_LOCKED"])

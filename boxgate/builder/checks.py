"""The sign-off checks that simulate, and the measurement of the core's rate."""

from dataclasses import dataclass, replace

import numpy as np

from boxgate.builder.design import Design
from hw.plan import Plan
from sim.compilers import Source
from sim.core import Run
from sim.link import check_top
from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.replay import representative
from sw.model.model import Model
from sw.model.vectors import MISSES, check_vectors
from sw.progress import step

SIGNOFF = {
    "rtl": "The Verilog gives the model's scores and answers",
    "netlist": "So does the synthesised netlist",
    "cells": "Only cells that the open flow gets right, within the part's limits",
    "configuration": "The FASM agrees with the netlist",
    "timing": "Every path meets the clock with a margin, DSP paths included",
    "readback": "The bitstream holds exactly the bits that the FASM asks for",
}

# Clock cycles to spend on each job.
_RTL_CYCLES = 60_000
_RATE_CYCLES = 40_000
_NETLIST_CYCLES = 2_000
_UNREST = 0.1


class Refusal(UserError):
    """A sign-off check failed."""

    def __init__(self, check: str, faults: list[str], hint: str | None = None) -> None:
        super().__init__(
            "\n  ".join([f"sign-off failed at `{check}`, so there is no bitstream:", *faults[:12]]),
            hint
            or "this is a fault in boxgate or in a tool, not in your model: please report it. "
            "Another plan may avoid it (try --optimize area)",
        )


def require(check: str, faults: list[str]) -> None:
    if faults:
        raise Refusal(check, faults)


@dataclass(frozen=True)
class Measured:
    """The core's run on `rows`, back to back."""

    run: Run
    rows: Encoded
    real: bool


def check_rtl(design: Design, rows: Encoded | None) -> Measured:
    """Check vectors under idling and stalls, then typical rows at full rate."""
    plan, simulation = design.plan, design.simulation
    with step("Checking the Verilog against the model"):
        vectors = check_vectors(plan.model, misses=_misses(plan, _RTL_CYCLES))
        # Only a main classifier that can fall behind its gate makes the rate depend on the rows.
        queues = plan.model.gate and plan.main_cycles > plan.ports.samples.beats
        count = int(np.clip(_RATE_CYCLES / plan.cycles_per_sample, 32, 4000 if queues else 400))
        typical = _typical(plan.model, rows, vectors, count)
        cycles = simulation.cycles(vectors) + simulation.cycles(typical)
        require("rtl", simulation.check(vectors, cycles, unrest=_UNREST)[1])
        run, faults = simulation.check(typical, cycles)
        require("rtl", faults)
    return Measured(run, typical, rows is not None)


def check_core_netlist(design: Design, netlist: Source) -> None:
    plan, simulation = design.plan, replace(design.simulation, verilog=netlist)
    with step("Checking the core's netlist against the model"):
        vectors = check_vectors(plan.model, misses=_misses(plan, _NETLIST_CYCLES))
        require("netlist", simulation.check(vectors, simulation.cycles(vectors), unrest=_UNREST)[1])


def check_link_netlist(design: Design, netlist: Source, clock_mhz: float) -> None:
    """The link's cells, through the pins, up to the core's ports."""
    plan, baud = design.plan, design.options.baud
    with step("Checking the link's netlist"):
        require(
            "netlist", check_top(netlist, plan.model, plan.ports, clock_mhz, baud, design.build_id)
        )


def _misses(plan: Plan, cycles: int) -> int:
    return int(np.clip(cycles // plan.main_cycles, 8, MISSES))


def _typical(model: Model, rows: Encoded | None, vectors: Encoded, count: int) -> Encoded:
    """Shuffled rows, of which the gate answers its usual share. Without any, synthetic ones."""
    rng = np.random.default_rng(0)
    source = rows or vectors
    by_gate = model.answer(*source).by_gate
    if rows or not model.gate or not by_gate.any():
        chosen = representative(by_gate, count, rng)
        chosen = np.tile(chosen, max(count // len(chosen), 1))
    else:
        hits = round(count * model.gate.k)
        groups = (np.flatnonzero(by_gate), hits), (np.flatnonzero(~by_gate), count - hits)
        chosen = rng.permutation(np.concatenate([np.resize(*group) for group in groups]))
    return Encoded(source.codes[chosen], source.outside[chosen])

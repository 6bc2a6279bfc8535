"""The open flow, at the fastest clock that passes."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boards import flow
from boards.flow import MARGIN, Netlist, Routed
from boards.table import CLOCKS_MHZ
from boxgate.builder import checks
from boxgate.builder.design import Design
from sw.progress import say, step

NEAR_MISS = 0.88
"""Placements differ by up to a tenth, so within this share of the clock another may pass."""


@dataclass(frozen=True)
class Attempt:
    clock_mhz: float
    seed: int
    routed: Routed

    @property
    def passed(self) -> bool:
        return not self.routed.checks["timing"]

    @property
    def allows_mhz(self) -> float:
        return self.routed.fmax_mhz * MARGIN


def close_timing(design: Design, work: Path, pool: Executor, rtl: Future[Any]) -> list[Attempt]:
    """Every place-and-route that it took. The last passed, and `work/top.v` is its top module.

    The check `rtl` runs beside synthesis, and the netlist's check beside place-and-route.
    """
    attempts: list[Attempt] = []
    clock, checked_core = design.options.clock_mhz, None
    while True:
        (work / "top.v").write_text(design.top(clock))
        with step(f"Synthesising for {clock:.0f} MHz"):
            netlist = flow.synthesise([work / "top.v", work / "core.v"], design.board, work)
        rtl.result()

        pending = [pool.submit(checks.check_link_netlist, design, netlist.top_verilog, clock)]
        if checked_core != (checked_core := netlist.core_verilog.read_text()):
            pending.append(pool.submit(checks.check_core_netlist, design, checked_core))
        tried = [_route(design, netlist, clock, 1, work)]
        for check in pending:
            check.result()

        seeds = list(range(2, design.options.seeds + 1))
        while seeds and not tried[-1].passed and tried[-1].allows_mhz >= NEAR_MISS * clock:
            beside = [pool.submit(_route, design, netlist, clock, s, work) for s in seeds[1:2]]
            tried += [_route(design, netlist, clock, seeds[0], work)]
            tried += [other.result() for other in beside]
            tried.sort(key=lambda attempt: (attempt.passed, attempt.allows_mhz))
            seeds = seeds[2:]
        attempts += tried
        best = tried[-1]
        if best.passed:
            return attempts
        clock = _next_clock(best)
        say(f"Fmax is {best.routed.fmax_mhz:.0f} MHz, so the clock steps down to {clock:.0f} MHz.")


def _route(design: Design, netlist: Netlist, clock: float, seed: int, work: Path) -> Attempt:
    with step(f"Placing and routing for {clock:.0f} MHz, seed {seed}"):
        routed = flow.implement(netlist, design.board, clock, work / f"{clock:.0f}mhz", seed)
    for name, faults in routed.checks.items():
        if name != "timing":
            checks.require(name, faults)
    return Attempt(clock, seed, routed)


def _next_clock(failed: Attempt) -> float:
    """Straight to the step that the measured Fmax allows."""
    for clock in CLOCKS_MHZ:
        if clock <= failed.allows_mhz < failed.clock_mhz:
            return clock
    raise checks.Refusal(
        "timing",
        failed.routed.checks["timing"],
        "a smaller design routes faster: try --optimize area, or a larger board with --board",
    )

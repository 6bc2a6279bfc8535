"""From a model to a plan and its Verilog."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import hw.core
import hw.plan
import hw.top
from boards.table import Board, Resources, board
from boxgate.settings import CORE_NAME, BuildOptions
from boxgate.simulation import Simulation
from hw.plan import Plan
from sw.errors import UserError
from sw.model.file import digest
from sw.model.model import Model


def room_for_core(model: Model, options: BuildOptions) -> Resources:
    """The board's part, less the link."""
    return board(options.board).capacity - hw.top.reserve(model)


def plan_for(model: Model, options: BuildOptions) -> Plan:
    return hw.plan.plan(
        model,
        room_for_core(model, options),
        optimize=options.optimize,
        rate=options.rate,
        clock_mhz=options.clock_mhz,
    )


def smaller_plan(plan: Plan, options: BuildOptions) -> Plan | None:
    """The fastest plan with clearly less logic than `plan`, if one meets the rate asked for."""
    for other in hw.plan.choices(plan.model, room_for_core(plan.model, options)):
        if other.resources.lut <= 0.8 * plan.resources.lut:
            return other if meets_rate(other, options, options.clock_mhz) else None
    return None


def meets_rate(plan: Plan, options: BuildOptions, clock_mhz: float) -> bool:
    return clock_mhz * 1e6 >= (options.rate or 0) * plan.cycles_per_sample


@dataclass(frozen=True)
class Design:
    plan: Plan
    options: BuildOptions

    @property
    def board(self) -> Board:
        return board(self.options.board)

    @property
    def estimate(self) -> Resources:
        """Of the core and the link together."""
        return self.plan.resources + hw.top.overhead(self.plan.ports)

    @cached_property
    def core(self) -> str:
        name = self.options.name
        text = hw.core.verilog(self.plan, name)
        if f"module \\{name} " in text:  # Yosys had to escape it
            raise UserError(f"{name} is a reserved word in Verilog", f"try --name {name}_core")
        return text

    @cached_property
    def build_id(self) -> bytes:
        """What the board reports, so that the host knows it holds this model and this core."""
        return hashlib.sha256(digest(self.plan.model) + self.core.encode()).digest()[:8]

    @property
    def simulation(self) -> Simulation:
        plan = self.plan
        cycles = plan.main_cycles, plan.latency_cycles
        return Simulation(self.core, self.options.name, plan.model, plan.ports, *cycles)

    def top(self, clock_mhz: float) -> str:
        ports, options = self.plan.ports, self.options
        text = hw.top.verilog(ports, self.board, clock_mhz, options.baud, self.build_id)
        return text.replace(CORE_NAME, options.name)

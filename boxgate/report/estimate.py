"""What a build would make, from the plan alone."""

from dataclasses import asdict
from typing import Any

import hw.plan
from boards.table import board
from boxgate.builder.design import Design, plan_for, room_for_core
from boxgate.report.training import model_figures
from boxgate.settings import BuildOptions
from hw.plan import Plan
from sw.host.protocol import link_rate
from sw.model.model import Model


def plan_figures(plan: Plan, options: BuildOptions) -> dict[str, Any]:
    return {
        "resources": asdict(Design(plan, options).estimate),
        "core_resources": asdict(plan.resources),
        "cycles_per_sample": plan.cycles_per_sample,
        "main_cycles": plan.main_cycles,
        "latency_cycles": plan.latency_cycles,
    }


def estimate_figures(model: Model, options: BuildOptions) -> dict[str, Any]:
    plan, clock = plan_for(model, options), options.clock_mhz
    choices = hw.plan.choices(model, room_for_core(model, options))
    rate = clock * 1e6 / plan.cycles_per_sample
    return {
        **model_figures(model),
        **plan_figures(plan, options),
        "board": options.board,
        "capacity": asdict(board(options.board).capacity),
        "clock_mhz": clock,
        "samples_per_second": rate,
        "link_samples_per_second": min(link_rate(plan.ports, options.baud), rate),
        "blocks": plan.describe(),
        "choices": [plan_figures(choice, options) for choice in choices],
    }

"""`report.json`."""

from dataclasses import asdict
from typing import Any

from boxgate.builder.checks import SIGNOFF, Measured
from boxgate.builder.closure import Attempt
from boxgate.builder.design import Design
from boxgate.builder.keys import tool_versions
from boxgate.report.estimate import plan_figures
from boxgate.report.training import model_figures
from sw.host.protocol import link_rate
from sw.model.file import digest


def build_figures(design: Design, measured: Measured, attempts: list[Attempt]) -> dict[str, Any]:
    """Without `attempts` nothing was routed: those figures are None, and those checks False."""
    plan, options, run = design.plan, design.options, measured.run
    routed = attempts[-1].routed if attempts else None
    clock = attempts[-1].clock_mhz if attempts else options.clock_mhz
    rate = clock * 1e6 / run.cycles_per_sample
    return model_figures(plan.model) | {
        "resources": routed and asdict(routed.resources),
        "core_resources": routed and asdict(routed.core_resources),
        "fmax_mhz": routed and routed.fmax_mhz,
        "clock_mhz": clock,
        "cycles_per_sample": run.cycles_per_sample,
        "latency_cycles": run.latency_cycles,
        "samples_per_second": rate,
        "link_samples_per_second": min(link_rate(plan.ports, options.baud), rate),
        # A check that fails stops the build, so each that ran has passed.
        "signoff": {name: name == "rtl" or routed is not None for name in SIGNOFF},
        "tools": tool_versions(options),
        "board": options.board,
        "toolchain": options.toolchain,
        "baud": options.baud,
        "module": options.name,
        "build_id": design.build_id.hex(),
        "model_digest": digest(plan.model).hex(),
        "ports": {"sample_lanes": plan.ports.samples.lanes, "score_lanes": plan.ports.scores.lanes},
        "measured_on": {
            "samples": len(run.values),
            "real": measured.real,
            "gate_k": float(run.by_gate.mean()),
        },
        "plan": {**plan_figures(plan, options), "blocks": plan.describe()},
        "critical_path": routed and routed.critical_path and asdict(routed.critical_path),
        "attempts": [
            {"clock_mhz": each.clock_mhz, "seed": each.seed, "fmax_mhz": each.routed.fmax_mhz}
            for each in attempts
        ],
    }

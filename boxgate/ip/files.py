"""What goes with `core.v` into another design: a data sheet, and a testbench with vectors."""

import json
from pathlib import Path
from typing import Any

from boxgate.builder.design import Design
from boxgate.templates import fill
from sim.cells import cell_library
from sim.core import axis_words
from sim.stream import port_widths
from sw.model.ports import Flow, tdata_bits
from sw.model.vectors import check_vectors

_CELLS_HEADER = """\
// For simulation only: the Xilinx cells in core.v, from Yosys's xilinx/cells_sim.v.
// Copyright (C) Claire Xenia Wolf and the Yosys contributors, under the ISC licence.
"""


def write_ip(design: Design, report: dict[str, Any], folder: Path) -> None:
    sheet = _sheet(design, report)
    vectors, testbench = _testbench(design, sheet)
    model = design.plan.model
    texts = {
        "core.json": json.dumps(sheet, indent=2, ensure_ascii=False, default=str) + "\n",
        "core.md": fill("ip/core.md", **sheet, report=report, encoder=model.encoder),
        "core_tb.v": testbench,
        "core_tb.mem": vectors,
        "core_cells.v": _CELLS_HEADER + cell_library(design.core),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _sheet(design: Design, report: dict[str, Any]) -> dict[str, Any]:
    model, ports = design.plan.model, design.plan.ports
    return {
        "module": design.options.name,
        "build_id": report["build_id"],
        "ports": port_widths(design.core, design.options.name),
        "samples": _layout(ports.samples),
        "results": _layout(ports.results),
        "scores": _layout(ports.scores),
        "labels": None if model.labels is None else model.labels.tolist(),
        "output_scale": model.output_scale,
        "encoding": model.encoder.describe(),
    }


def _layout(flow: Flow) -> dict[str, Any]:
    tensor = flow.tensor
    return {
        "shape": list(tensor.shape),
        "bits": tensor.bits,
        "signed": tensor.signed,
        "lanes": flow.lanes,
        "beats": flow.beats,
        "beats_per_pixel": flow.folds,
    }


def _testbench(design: Design, sheet: dict[str, Any]) -> tuple[str, str]:
    """The beats that go in and those that must come out, in hexadecimal; and their Verilog."""
    plan, ports = design.plan, design.plan.ports
    codes, outside = check_vectors(plan.model, small=True)
    answers = plan.model.answer(codes, outside)
    given = axis_words(ports.samples, codes, outside)
    due = axis_words(ports.results, answers.values, answers.by_gate)
    bits = max(tdata_bits(ports.samples), tdata_bits(ports.results)) + 2
    vectors = "".join(f"{word:0{-(-bits // 4)}x}\n" for word in given + due)
    slowest = plan.main_cycles + ports.samples.beats + ports.results.beats
    limit = 1000 + 4 * (plan.latency_cycles + len(codes) * slowest)
    counts = {"given": len(given), "due": len(due), "rows": len(codes)}
    return vectors, fill("ip/core_tb.v", **sheet, **counts, bits=bits, limit=limit)

"""The order of a build."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from boards import vivado
from boards.flow import NoRoom
from boxgate.builder import checks
from boxgate.builder.closure import Attempt, close_timing
from boxgate.builder.design import Design, meets_rate, plan_for, smaller_plan
from boxgate.builder.folder import BITSTREAM, FILES, MODEL, REPORT, Folder
from boxgate.builder.keys import build_key
from boxgate.ip.files import write_ip
from boxgate.report.figures import build_figures
from boxgate.report.page import render
from boxgate.settings import BuildOptions
from sw.data.encoder import Encoded
from sw.host.protocol import check_baud
from sw.model.model import Model
from sw.progress import say, step


def build(model: Model, folder: Folder, options: BuildOptions, rows: Encoded | None) -> None:
    """Plan, generate, check, implement and report; then publish it all in `folder`."""
    check_baud(options.baud, options.clock_mhz)
    with step("Planning"):
        design = Design(plan_for(model, options), options)
    with ThreadPoolExecutor(1) as beside:
        generated = beside.submit(_generate, design)
        key = build_key(model, options, rows)  # which also installs the tools
    generated.result()
    with folder.workspace() as work:
        design, measured, attempts = _realise(design, work, rows)
        with step("Writing the report"):
            report = build_figures(design, measured, attempts)
            (work / REPORT).write_text(json.dumps(report, indent=2, allow_nan=False) + "\n")
            (work / "report.html").write_text(render(report, model, measured), encoding="utf-8")
            write_ip(design, report, work)
            model.save(work / MODEL)
        folder.publish(_products(work), key, model)


def _generate(design: Design) -> str:
    with step("Generating the Verilog"):
        return design.core


def _realise(
    design: Design, work: Path, rows: Encoded | None
) -> tuple[Design, checks.Measured, list[Attempt]]:
    """Implement a design, or another plan if it proves too large, or too slow for its rate."""
    options = design.options
    while True:
        try:
            measured, attempts = _implement(design, work, rows)
        except NoRoom as error:
            if not (plan := smaller_plan(design.plan, options)):
                raise
            say(f"{error.message}\nPlanning again, smaller.")
        else:
            if not attempts or meets_rate(design.plan, options, clock := attempts[-1].clock_mhz):
                return design, measured, attempts
            say(f"At {clock:.0f} MHz this plan misses the rate. Planning again for that clock.")
            options = replace(options, clock=clock)
            plan = plan_for(design.plan.model, options)
        design = Design(plan, options)


def _implement(
    design: Design, work: Path, rows: Encoded | None
) -> tuple[checks.Measured, list[Attempt]]:
    options = design.options
    (work / "core.v").write_text(design.core)
    if options.open_flow:
        with ThreadPoolExecutor(1) as beside:
            rtl = beside.submit(checks.check_rtl, design, rows)
            attempts = close_timing(design, work, beside, rtl)
        shutil.move(attempts[-1].routed.fasm, work / "design.fasm")
        shutil.move(attempts[-1].routed.bitstream, work / BITSTREAM)
        return rtl.result(), attempts

    measured = checks.check_rtl(design, rows)
    (work / "top.v").write_text(design.top(options.clock_mhz))
    if options.toolchain == "vivado":
        _vivado(design, work)
    return measured, []


def _vivado(design: Design, work: Path) -> None:
    """Write the project, and run it if a bitstream is wanted and Vivado is there."""
    script = vivado.write_project([work / "top.v", work / "core.v"], design.board, work / "vivado")
    if design.options.bitstream and vivado.installed():
        shutil.move(vivado.run(script), work / BITSTREAM)
    elif design.options.bitstream:
        say("Vivado is not on PATH, so its project is written but not run.")


def _products(work: Path) -> dict[str, Path]:
    """What goes into the build folder, by its name there."""
    products = {name: work / name for name in FILES if (work / name).exists()}
    for path in sorted(work.rglob("*")):
        parts = path.relative_to(work).parts
        if parts[0] == "vivado" and len(parts) == 2 and path.is_file():
            products["/".join(parts)] = path
        elif path.suffix == ".log":
            products[f"logs/{'-'.join(parts)}"] = path
    return products

"""What commands say at their end: the figures that matter, and the command to run next."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boards.table import BOARDS, RESOURCE_NAMES
from boxgate import words
from sw.remarks import counted

if TYPE_CHECKING:
    from boxgate.builder.folder import Build

Figures = dict[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print columns on standard output, with text to the left and numbers to the right."""
    from rich.console import Console
    from rich.table import Table

    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    grid = Table(box=None, pad_edge=False)
    for n, name in enumerate(header):
        numeric = all(row[n][:1].isdigit() for row in cells)
        grid.add_column(name, justify="right" if numeric else "left")
    for row in cells:
        grid.add_row(*row)
    Console(markup=False, highlight=False, emoji=False, width=200).print(grid)


def trained(figures: Figures, output: Path) -> None:
    _say(f"Wrote {output}", _model(figures), f"boxgate build {_quoted(output)}")


def built(build: Build) -> None:
    report, folder = build.report, _quoted(build.folder)
    lines = _model(report) | _hardware(report, report["resources"] or report["plan"]["resources"])
    if report["resources"]:
        lines["clock"] += f" (Fmax {report['fmax_mhz']:.0f} MHz)"
    else:
        lines["clock"] += ", assumed"
        lines["size"] += ", estimated"
    lines["sign-off"] = ", ".join(name for name, passed in report["signoff"].items() if passed)
    lines["report"] = str(build.folder / "report.html")
    product = build.bitstream or build.folder / "core.v"
    virtual = f"boxgate stream {folder} DATA --port virtual"
    if build.bitstream:
        following = f"boxgate program {folder}, or without a board: {virtual}"
    elif report["toolchain"] == "vivado":
        following = f"cd {_quoted(build.folder / 'vivado')} && vivado -mode batch -source *.tcl"
    else:
        following = f"read {build.folder / 'core.md'}, or try it: {virtual}"
    _say(f"{product} is up to date" if build.cached else f"Wrote {product}", lines, following)


def estimated(figures: Figures) -> None:
    names, clock = list(RESOURCE_NAMES.values()), figures["clock_mhz"]
    table(
        ["block", "part", "lanes", "cycles", *names, ""],
        [
            [block["name"], block["part"], block["lanes"], words.number(block["cycles"])]
            + [block[key] for key in RESOURCE_NAMES]
            + ["bottleneck" if block["bottleneck"] else ""]
            for block in figures["blocks"]
        ],
    )
    print()
    table(
        ["core's samples/s", "cycles a sample", "latency", *names, ""],
        [
            [words.rate(clock * 1e6 / plan["cycles_per_sample"])]
            + [words.number(plan["cycles_per_sample"]), plan["latency_cycles"]]
            + [plan["resources"][key] for key in RESOURCE_NAMES]
            + ["chosen" if plan["resources"] == figures["resources"] else ""]
            for plan in figures["choices"]
        ],
    )
    print(flush=True)
    lines = _model(figures) | _hardware(figures, figures["resources"])
    lines["clock"] += ", assumed"
    _say("Estimate", lines, "the same command without --estimate; --rate N picks another choice")


def _model(figures: Figures) -> dict[str, str]:
    accuracy, gate, about = figures["accuracy"], figures["gate"], figures["model"]
    size = f"{figures['macs_per_sample']:,} multiply-adds a sample"
    centres = f"{figures['centres']:,} centres, " if figures["centres"] else ""
    lines = {"model": f"{about.get('kind', 'custom')}, {centres}{size}"}
    if accuracy["fixed"] is not None:
        lines["accuracy"] = (
            f"{accuracy['fixed']:.2f}% as integers, {accuracy['float']:.2f}% in floating point "
            f"({accuracy['method']})"
        )
    if "agreement" in about:
        lines["agreement"] = f"{about['agreement']:.2f}% with the source model"
    if gate["boxes"]:
        lines["gate"] = f"answers {gate['k']:.0%} with {gate['comparators']:,} comparators"
    return lines


def _hardware(figures: Figures, used: dict[str, int]) -> dict[str, str]:
    clock, latency, target = (
        figures["clock_mhz"],
        figures["latency_cycles"],
        BOARDS[figures["board"]],
    )
    shares = (counted(used[key], name.removesuffix("s")) for key, name in RESOURCE_NAMES.items())
    return {
        "core": f"{words.rate(figures['samples_per_second'])} samples/s "
        f"({words.cycles(figures['cycles_per_sample'])} a sample), "
        f"latency {words.duration(latency, clock)}",
        "UART": f"{words.rate(figures['link_samples_per_second'])} samples/s",
        "clock": f"{clock:.0f} MHz on the {target.title}",
        "size": ", ".join(shares),
    }


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def _say(title: str, lines: dict[str, str], following: str) -> None:
    from sw.progress import say

    say("\n".join([title, *(f"  {name:<10}{text}" for name, text in lines.items())]))
    say(f"Next: {following}")

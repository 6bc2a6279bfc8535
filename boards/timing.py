"""Static timing of every path from a register to a register, DSPs and block RAMs included.

Net delays and most cell delays are nextpnr's, from its SDF file. What that lacks, all of a DSP's
figures and a CARRY4's arcs from DI, comes from Project X-Ray's measurements. All are slow-corner.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from boards.device import Device
from boards.layout import GROUND, SUPPLY, Layout
from boards.netlist import Cell, Netlist

MARGIN = 0.9
"""The clock may be this share of Fmax at most: the tools' LUT and flip-flop delays are coarse."""

Port = tuple[str, str]
"""A cell and one of its pins."""

_QUICKEST_LAUNCH_PS = 300  # a flip-flop's; DSPs and block RAMs are slower
_CLOCK_PINS = ("CK", "CLK", "CLKARDCLK", "CLKBWRCLK")
_SLOWEST = r"\(\S+:(-?[\d.]+)\)"
_UNTIMED = re.compile(r"PAD|IOB|PLLE2|BUFG|PSEUDO")
_KINDS = {
    "SLICE_FFX": "flip-flop",
    "SLICE_LUTX": "LUT",
    "CARRY4": "carry chain",
    "SELMUX2_1": "multiplexer",
    "DSP48E1_DSP48E1": "DSP",
    "RAMB18E1_RAMB18E1": "block RAM",
}
_DSP_DEFAULTS = {
    "A_INPUT": "DIRECT",
    "B_INPUT": "DIRECT",
    "USE_DPORT": "FALSE",
    "USE_MULT": "MULTIPLY",
    "USE_PATTERN_DETECT": "NO_PATDET",
}


@dataclass(frozen=True)
class Step:
    """One step along a path: a cell or a net, its delay, and the time reached after it."""

    kind: str
    name: str
    delay_ns: float
    total_ns: float


@dataclass(frozen=True)
class CriticalPath:
    """The slowest path. Its ends are named after the signals that they hold."""

    start: str
    end: str
    steps: tuple[Step, ...]

    @property
    def delay_ns(self) -> float:
        return self.steps[-1].total_ns

    def __str__(self) -> str:
        rows = (f"{s.delay_ns:6.2f} {s.total_ns:6.2f}  {s.kind:<12}{s.name}" for s in self.steps)
        return "\n".join([f"{self.delay_ns:.2f} ns from {self.start} to {self.end}", *rows])


@dataclass(frozen=True)
class Timing:
    paths: list[CriticalPath]
    """The slowest path into each of the slowest registers, worst first."""
    untimed: list[str]
    """Whatever could not be timed. `fmax_mhz` means nothing unless this is empty."""
    early: list[str]
    """Pins that may change within their hold time, at any clock."""

    @property
    def fmax_mhz(self) -> float:
        return 1000 / self.paths[0].delay_ns if self.paths else 0.0

    def faults(self, clock_mhz: float) -> list[str]:
        if self.untimed or clock_mhz <= MARGIN * self.fmax_mhz:
            return self.untimed + self.early
        worst = self.paths[0]
        return [
            *self.early,
            f"a clock of {clock_mhz:.0f} MHz needs an Fmax of {clock_mhz / MARGIN:.1f} MHz, and "
            f"the path from {worst.start} to {worst.end} allows {self.fmax_mhz:.1f}",
        ]


@dataclass
class _Graph:
    """Delays in picoseconds."""

    nets: dict[Port, tuple[Port, float]] = field(default_factory=dict)
    arcs: dict[Port, list[tuple[Port, float]]] = field(default_factory=lambda: defaultdict(list))
    launch: dict[Port, float] = field(default_factory=dict)
    setup: dict[Port, float] = field(default_factory=dict)
    hold: dict[Port, float] = field(default_factory=dict)

    def into(self, port: Port) -> list[tuple[Port, float]]:
        return [self.nets[port]] if port in self.nets else self.arcs.get(port, [])


def analyse(netlist: Netlist, layout: Layout, device: Device, paths: int = 20) -> Timing:
    """Time the design's one clock. The pins and the PLL's lock are asynchronous to it."""
    graph = _read_sdf(layout.sdf)
    _add_missing(graph, netlist, layout, device.family / "timings")
    clock = {cell: delay for (cell, pin), (_, delay) in graph.nets.items() if pin in _CLOCK_PINS}
    untimed = list(_untimed(graph, layout))

    arrival = {port: clock.get(port[0], 0) + delay for port, delay in graph.launch.items()}
    came_from: dict[Port, Port] = {}
    sources = {port: [p for p, _ in graph.into(port)] for port in [*graph.nets, *graph.arcs]}
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        return Timing([], [f"a loop of logic runs through {error.args[1][0][0]}"], [])
    for port in order:
        times = [(arrival[p] + delay, p) for p, delay in graph.into(port) if p in arrival]
        if times:
            arrival[port], came_from[port] = max(times)

    def signal(cell: str, pin: str) -> str:
        placed = layout.cells[cell]
        return placed.nets.get("Q", cell) if placed.type == "SLICE_FFX" else f"{cell}.{pin}"

    def kind(cell: str) -> str:
        return _KINDS.get(layout.cells[cell].type, "cell")

    def trace(end: Port) -> CriticalPath:
        ports = [end]
        while ports[-1] in came_from:
            ports.append(came_from[ports[-1]])
        start = ports[-1]
        origin = clock.get(start[0], 0)
        marks = [(kind(start[0]), signal(*start), arrival[start])]
        for cell, pin in reversed(ports[:-1]):
            placed = layout.cells[cell]
            wired = (cell, pin) in graph.nets
            what, name = ("net", placed.nets[pin]) if wired else (kind(cell), cell)
            marks.append((what, name, arrival[cell, pin]))
        marks.append(("setup", f"{kind(end[0])} {end[1]}", arrival[end] + graph.setup[end]))
        if skew := origin - clock.get(end[0], 0):
            marks.append(("clock skew", "", marks[-1][2] + skew))
        before = [origin, *(time for _, _, time in marks)]
        steps = (
            Step(what, name, (time - last) / 1000, (time - origin) / 1000)
            for (what, name, time), last in zip(marks, before, strict=False)
        )
        return CriticalPath(signal(*start), signal(*end), tuple(steps))

    needs = [
        (arrival[port] + setup - clock.get(port[0], 0), port)
        for port, setup in graph.setup.items()
        if port in arrival
    ]
    if not needs:
        untimed.append("no path runs from one register to another")
    worst: dict[str, CriticalPath] = {}
    for _, port in sorted(needs, reverse=True):
        if len(worst) == paths:
            break
        worst.setdefault(re.sub(r"\[\d+\]$|(?<=[A-Z])\d+$", "", signal(*port)), trace(port))
    return Timing(list(worst.values()), untimed, list(_early(graph, clock)))


def _read_sdf(text: str) -> _Graph:
    graph, text = _Graph(), re.sub(r"\\(.)", lambda escaped: escaped[1], text)
    constants = ("$PACKER_GND_DRV", "$PACKER_VCC_DRV")
    interconnect = rf"\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) {_SLOWEST}"
    nets = re.findall(interconnect, text)
    if len(nets) != text.count("(INTERCONNECT "):
        raise ValueError("some of the nets in nextpnr's SDF file could not be read")
    for source, output, sink, pin, delay in nets:
        if source not in constants:
            graph.nets[sink, pin] = (source, output), float(delay)
    for block in text.split("(INSTANCE ")[2:]:
        cell = block[: block.index(")\n")]
        for source, output, delay in re.findall(rf"\(IOPATH (\S+) (\S+) {_SLOWEST}", block):
            if source in _CLOCK_PINS:
                graph.launch[cell, output] = float(delay)
            else:
                graph.arcs[cell, output].append(((cell, source), float(delay)))
        check = rf"\(SETUPHOLD \(posedge (\S+)\) \(.*?\) {_SLOWEST} {_SLOWEST}"
        for pin, setup, hold in re.findall(check, block):
            graph.setup[cell, pin], graph.hold[cell, pin] = float(setup), float(hold)
    return graph


def _add_missing(graph: _Graph, netlist: Netlist, layout: Layout, timings: Path) -> None:
    for name, placed in layout.cells.items():
        if placed.type == "CARRY4":
            for (source, output), delay in _carry_arcs(timings).items():
                if source in placed.nets and output in placed.nets:
                    graph.arcs[name, output].append(((name, source), delay))
        elif placed.type == "DSP48E1_DSP48E1":
            figures = _dsp_figures(netlist.cells[name], timings)
            for pin in placed.nets:
                bus = pin if (pin, "CLK") in figures else pin.rstrip("0123456789")
                if ("CLK", bus) in figures:
                    graph.launch[name, pin] = figures["CLK", bus]
                elif (bus, "CLK") in figures:
                    graph.setup[name, pin] = figures[bus, "CLK"]
                    graph.hold[name, pin] = figures[bus, "HOLD"]


def _early(graph: _Graph, clock: dict[str, float]) -> Iterator[str]:
    """Hold times, on the safe side: only a path's first cell and its last net count."""
    first = min(clock.values(), default=0)
    for (cell, pin), hold in graph.hold.items():
        if (cell, pin) in graph.nets:
            (source, _), delay = graph.nets[cell, pin]
            lead = clock.get(cell, first) - clock.get(source, first)
            if (short := hold + lead - _QUICKEST_LAUNCH_PS - delay) > 0:
                yield f"{cell}.{pin} misses its hold time by {short / 1000:.2f} ns"


def _untimed(graph: _Graph, layout: Layout) -> Iterator[str]:
    """Cells with a used pin that has no figure: a path through one would be left out."""
    feeds_arc = {source for arcs in graph.arcs.values() for source, _ in arcs}
    timed = feeds_arc | graph.arcs.keys() | graph.launch.keys() | graph.setup.keys()
    used = graph.nets.keys() | {source for source, _ in graph.nets.values()}
    missing: dict[str, list[str]] = defaultdict(list)
    for cell, pin in sorted(used - timed):
        placed = layout.cells[cell]
        inputs = [net for port, net in placed.nets.items() if port != pin]
        idle = placed.type == "CARRY4" or all(net in (GROUND, SUPPLY) for net in inputs)
        if not (pin in _CLOCK_PINS or idle or _UNTIMED.match(placed.type)):
            missing[cell].append(pin)
    for cell, pins in missing.items():
        yield f"paths through {cell} cannot be timed: there is no figure for {', '.join(pins[:4])}"


@cache
def _measured(path: Path) -> dict[str, dict[tuple[str, str], float]]:
    """One of Project X-Ray's SDF files: each variant's figures, by (from, to) or (pin, "HOLD")."""
    variants: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    entry = r"\((IOPATH|SETUP|HOLD) (\w+) (?:\(posedge )?(\w+)\)? .*::(-?[\d.]+)\)\)"
    for block in path.read_text().split('(CELLTYPE "')[1:]:
        figures = variants[block[: block.index('"')]]
        for kind, source, sink, nanoseconds in re.findall(entry, block):
            key = source, "HOLD" if kind == "HOLD" else sink
            figures[key] = max(1000 * float(nanoseconds), figures.get(key, 0))
    return dict(variants)


def _carry_arcs(timings: Path) -> dict[tuple[str, str], float]:
    """From DI, which nextpnr always drives from the LUT beside it."""
    return _measured(timings / "slicem.sdf")["CARRY4_O5"]


def _dsp_figures(cell: Cell, timings: Path) -> dict[tuple[str, str], float]:
    """The figures of each variant whose name, such as DSP48E1_AREG_1_MREG_0, fits the cell."""
    setting = rf"([A-Z]+REG|{'|'.join(_DSP_DEFAULTS)})_(NO_PATDET|[A-Z]+|\d)"

    def fits(parameter: str, value: str) -> bool:
        if parameter in _DSP_DEFAULTS:
            return cell.text(parameter, _DSP_DEFAULTS[parameter]) == value
        return cell.number(parameter, 1) == int(value)

    figures: dict[tuple[str, str], float] = {}
    for variant, measured in _measured(timings / "DSP_R.sdf").items():
        if all(fits(*pair) for pair in re.findall(setting, variant)):
            figures |= {arc: max(delay, figures.get(arc, 0)) for arc, delay in measured.items()}
    return figures

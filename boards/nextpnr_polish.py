"""Shortening the slowest paths of a placement. It runs inside nextpnr, on the standard library.

A slice's flip-flops share one enable and one reset. Where every slice is in use, nextpnr puts those
with a rare enable at the edge of the design, and it never times a DSP's paths. So this moves the
flip-flops and LUTs of the slowest paths to where they belong, and others out of their way.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product
from typing import Any

ROUNDS = 8
MOVES = 300
"""Cells to try in each round."""

# Delays in picoseconds, fitted to routed designs. Registers have (clock to output, setup).
_REGISTERS = {
    "SLICE_FFX": (350, 100),
    "DSP48E1_DSP48E1": (430, 450),
    "RAMB18E1_RAMB18E1": (2450, 600),
}
_LOGIC = {"SLICE_LUTX": 130, "CARRY4": 180, "SELMUX2_1": 150}
_INTO_CARRY = 400
_NET, _A_COLUMN, _A_ROW, _DOUBLED_LOAD = 360, 12, 28, 75
_CLOCK_PINS = ("CK", "CLK", "CLKARDCLK", "CLKBWRCLK")

_NEAREST = sorted(
    ((dx, dy) for dx in range(-24, 25) for dy in range(-12, 13)),
    key=lambda step: _A_COLUMN * abs(step[0]) + _A_ROW * abs(step[1]),
)


@dataclass(eq=False)
class Slice:
    name: str
    x: int
    y: int
    cells: dict[str, "Cell"] = field(default_factory=dict)
    """By element, such as A6LUT or B5FF."""

    @property
    def flops(self) -> list["Cell"]:
        return [cell for cell in self.cells.values() if cell.type == "SLICE_FFX"]

    def suits(self, group: Sequence["Cell"]) -> bool:
        """A quick test, before nextpnr's own. A group's LUTs come before its flip-flops."""
        if group[0].type != "SLICE_FFX" and "CARRY4" in self.cells:
            return False
        flops = self.flops if group[-1].type == "SLICE_FFX" else []
        return not flops or (len(flops) < 8 and flops[0].controls == group[-1].controls)


@dataclass(eq=False)
class Cell:
    name: str
    type: str
    at: Slice
    element: str
    controls: tuple[str | None, ...]
    inputs: list["Edge"] = field(default_factory=list)
    outputs: list["Edge"] = field(default_factory=list)
    before: float = 0.0
    """From the last register to this cell's output."""
    after: float = 0.0
    """From this cell's input to the next register."""


@dataclass(eq=False)
class Edge:
    source: Cell
    sink: Cell
    fixed: float
    """The part of its delay that no placement changes."""
    direct: bool
    """Whether it needs no routing within one letter of a slice."""

    def delay(self) -> float:
        a, b = self.source.at, self.sink.at
        if a is b and self.direct:
            return self.fixed - _NET
        return self.fixed + _A_COLUMN * abs(a.x - b.x) + _A_ROW * abs(a.y - b.y)

    def path(self) -> float:
        """The slowest path through it."""
        return self.source.before + self.delay() + self.sink.after


class Placement:
    """nextpnr's placement, with a copy here that is quick to read."""

    def __init__(self, ctx: Any, strength: Any) -> None:
        self.ctx, self.strength = ctx, strength
        self._sites: dict[str, Slice] = {}
        self.grid: dict[tuple[int, int], list[Slice]] = defaultdict(list)
        for bel in ctx.getBels():
            if bel.endswith(".AFF"):
                site = self._site(bel)
                self.grid[site.x, site.y].append(site)
        self.cells = self._read_cells()
        logic = {
            cell: [edge.source for edge in cell.inputs if edge.source.type in _LOGIC]
            for cell in self.cells
            if cell.type in _LOGIC
        }
        self._logic = list(TopologicalSorter(logic).static_order())

    def _site(self, bel: str) -> Slice:
        name = bel.partition(".")[0]
        if name not in self._sites:
            x, y = name[1:].partition("/")[0].split("Y")
            self._sites[name] = Slice(name, int(x), int(y))
        return self._sites[name]

    def _read_cells(self) -> list[Cell]:
        cells: dict[str, Cell] = {}
        for name, given in self.ctx.cells:
            if given.type in _REGISTERS or given.type in _LOGIC:
                nets = {port: pin.net.name for port, pin in given.ports if pin.net is not None}
                site, element = self._site(given.bel), given.bel.partition(".")[2]
                cell = Cell(name, given.type, site, element, (nets.get("CE"), nets.get("SR")))
                cell.before, cell.after = _REGISTERS.get(given.type, (0, 0))
                cells[name] = site.cells[element] = cell
        for _, net in self.ctx.nets:
            if net.driver.cell is None or not (source := cells.get(net.driver.cell.name)):
                continue
            users = [(cells.get(user.cell.name), user.port) for user in net.users]
            for sink, port in users:
                if sink and port not in _CLOCK_PINS and not port.startswith("PCIN"):
                    edge = _edge(source, sink, port, len(users))
                    source.outputs.append(edge)
                    sink.inputs.append(edge)
        return list(cells.values())

    def time(self) -> None:
        for cell in self._logic:
            arrivals = (edge.source.before + edge.delay() for edge in cell.inputs)
            cell.before = max(arrivals, default=0) + _LOGIC[cell.type]
        for cell in reversed(self._logic):
            onwards = (edge.delay() + edge.sink.after for edge in cell.outputs)
            cell.after = max(onwards, default=0) + _LOGIC[cell.type]

    def near(self, x: int, y: int) -> Iterator[Slice]:
        return (site for dx, dy in _NEAREST for site in self.grid.get((x + dx, y + dy), ()))

    def lift(self, cell: Cell) -> None:
        self.ctx.unbindBel(f"{cell.at.name}.{cell.element}")
        del cell.at.cells[cell.element]

    def put(self, cell: Cell, site: Slice, element: str) -> None:
        cell.at, cell.element, site.cells[element] = site, element, cell
        self.ctx.bindBel(f"{site.name}.{element}", self.ctx.cells[cell.name], self.strength)

    def legal(self, site: Slice) -> bool:
        return self.ctx.isBelLocationValid(f"{site.name}.AFF", False)

    def settle(self, group: Sequence[Cell], site: Slice) -> bool:
        """Put lifted cells at one letter of `site`, if one has room."""
        if not site.suits(group):
            return False
        lone = [["FF"], ["5FF"]] if group[0].type == "SLICE_FFX" else None
        for kinds in lone or [[cell.element[1:] for cell in group]]:
            for letter in "ABCD":
                needed = kinds if lone else [*kinds, "5LUT", "6LUT"]
                if not any(letter + kind in site.cells for kind in needed):
                    for cell, kind in zip(group, kinds, strict=True):
                        self.put(cell, site, letter + kind)
                    if self.legal(site):
                        return True
                    for cell in group:
                        self.lift(cell)
        return False


def _edge(source: Cell, sink: Cell, port: str, loads: int) -> Edge:
    if sink.type == "CARRY4":  # from its own LUTs, or from the slice below
        inner = 0 if source.type == "CARRY4" else _INTO_CARRY
        return Edge(source, sink, inner + _NET * (source.at is sink.at), True)
    direct = source.type in _LOGIC and port == "D"
    return Edge(source, sink, _NET + _DOUBLED_LOAD * math.log2(loads), direct)


def _slowest(cell: Cell) -> float:
    return max((edge.path() for edge in (*cell.inputs, *cell.outputs)), default=0)


def _group(cell: Cell) -> list[Cell]:
    """What moves with `cell`, if it can move: both halves of a LUT, and their flip-flops."""
    site, letter = cell.at, cell.element[0]
    luts = [site.cells[name] for name in (f"{letter}6LUT", f"{letter}5LUT") if name in site.cells]
    fed = [
        edge.sink
        for lut in luts
        for edge in lut.outputs
        if edge.direct and edge.sink.at is site and edge.sink.element[0] == letter
    ]
    rigid = any(other.type in ("CARRY4", "SELMUX2_1") for other in site.cells.values())
    if cell in luts or cell in fed:
        return [] if rigid else luts + fed
    return [cell] if cell.type == "SLICE_FFX" else []


class Pull:
    """How much a group's paths would suffer at each place. Slow paths count far more than quick."""

    def __init__(self, group: Sequence[Cell]) -> None:
        ends = [(edge, edge.source) for cell in group for edge in cell.inputs]
        ends += [(edge, edge.sink) for cell in group for edge in cell.outputs]
        far = [
            (other.at.x, other.at.y, edge.source.before + edge.fixed + edge.sink.after)
            for edge, other in ends
            if other not in group
        ]
        # Wherever the group goes, its slowest path is the furthest towards one of four corners.
        self._ends = sorted(
            {
                max(far, key=lambda end: i * _A_COLUMN * end[0] + j * _A_ROW * end[1] + end[2])
                for i, j in product((-1, 1), repeat=2)
                if far
            }
        )

    def __call__(self, x: int, y: int) -> float:
        return sum(
            ((rest + _A_COLUMN * abs(x - far_x) + _A_ROW * abs(y - far_y)) / 4000) ** 10
            for far_x, far_y, rest in self._ends
        )

    def least(self, x: int, y: int) -> tuple[int, int]:
        """The best place, by descent from (x, y)."""
        for step in (16, 8, 4, 2, 1):
            while True:
                around = [(x + 2 * step * i, y + step * j) for i in (0, -1, 1) for j in (0, -1, 1)]
                if (best := min(around, key=lambda place: self(*place))) == (x, y):
                    break
                x, y = best
        return x, y


def _move(placement: Placement, group: list[Cell]) -> None:
    """Move `group` to the best slice that has room or can make it, if any is clearly better."""
    home, pull = group[0].at, Pull(group)
    now = pull(home.x, home.y)
    sites = placement.near(*pull.least(home.x, home.y))
    better = [(cost, site) for site in sites if (cost := pull(site.x, site.y)) < 0.85 * now]
    better.sort(key=lambda pair: pair[0])
    for part in (better[:40], better[40:]):
        for site in islice((site for _, site in part if site.suits(group)), 20):
            if _try(placement, group, site, evict=False):
                return
        for cost, site in sorted(part, key=lambda pair: len(pair[1].flops))[:6]:
            if _try(placement, group, site, evict=True, gain=now - cost):
                return


def _try(
    placement: Placement, group: list[Cell], site: Slice, *, evict: bool, gain: float = 0.0
) -> bool:
    """With `evict`, the site's flip-flops move next door, unless that costs half of the `gain`."""
    evicted = [(cell, Pull([cell])) for cell in site.flops] if evict else []
    moving = [*group, *(cell for cell, _ in evicted)]
    homes = [(cell, cell.at, cell.element) for cell in moving]
    for cell in moving:
        placement.lift(cell)
    done = placement.legal(homes[0][1]) and placement.settle(group, site)
    for cell, pull in evicted:
        limit = pull(site.x, site.y) + gain / 2 / len(evicted)
        options = (s for s in placement.near(site.x, site.y) if s.suits([cell]))
        options = (s for s in islice(options, 40) if pull(s.x, s.y) <= limit)
        done = done and any(placement.settle([cell], other) for other in options)
    if done and placement.legal(site):
        return True
    for cell in moving:
        if cell.at.cells.get(cell.element) is cell:
            placement.lift(cell)
    for home in homes:
        placement.put(*home)
    return False


def polish(ctx: Any, strength: Any) -> None:
    try:
        placement = Placement(ctx, strength)
    except CycleError:
        return  # the timing check will name the loop
    movable = [cell for cell in placement.cells if cell.type in ("SLICE_FFX", "SLICE_LUTX")]
    for number in range(ROUNDS):
        placement.time()
        slowest = heapq.nlargest(MOVES, movable, key=_slowest)
        if slowest:
            print(f"Polish {number}: the slowest path is about {_slowest(slowest[0]):.0f} ps")
        for cell in slowest:
            if group := _group(cell):
                _move(placement, group)

"""The planner: how much of a model runs in parallel. It never changes an answer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from boards.table import BOARDS, RESOURCE_NAMES, Resources
from hw.blocks.block import Block
from hw.candidates import even_shares, pixel_flows
from hw.chain import Run, runs
from hw.memory import Fifo
from hw.router import QUEUE_DEPTH, Router, Store
from hw.search import Search, area, logic
from sw.errors import UserError
from sw.model.model import Model
from sw.model.ports import Flow, Ports

MAX_BEAT_BITS = 2048
_FILLS = (0.6, 0.85)
"""Shares of the LUTs and flip-flops to use. A fuller chip routes slowly, and to a slower clock."""
_SMALL_GATE = Resources(lut=600, ff=1200, bram18=4)
"""Kept free beside the first of those shares, so that a small gate costs its classifier no lane."""


@dataclass(frozen=True)
class Plan:
    model: Model
    main: Sequence[Run]
    gate: Sequence[Run] = ()
    store: Store | None = None

    @cached_property
    def ports(self) -> Ports:
        last = self.main[-1].blocks[-1]
        scores = last.gives if self.model.labels is None else last.takes
        return Ports.of(self.model, self.main[0].head.takes.lanes, scores.lanes)

    @cached_property
    def resources(self) -> Resources:
        total = self.store.resources if self.store else Resources()
        for run in (*self.gate, *self.main):
            total = sum((block.kept for block in run.blocks), total + run.queue)
        return total

    @property
    def main_cycles(self) -> int:
        """C: the cycles that the main classifier takes for each sample that reaches it."""
        return max(block.cycles for block in _blocks(self.main))

    @property
    def cycles_per_sample(self) -> float:
        """In the steady state, if the gate answers the share that it did in validation."""
        return max(self._load(block, part) for part, block in self._parts())

    @property
    def latency_cycles(self) -> int:
        """An estimate, from a miss's first beat to its result, with nothing else under way."""
        total = 2 * Router.latency if self.store else 0
        for chain in filter(None, (self.gate, self.main)):
            longest = 0
            for block in _blocks(chain):
                longest = max(longest, block.cycles)
                if block.gathers:
                    total, longest = total + longest - block.gives.beats, block.gives.beats
            total += longest - 1
            total += sum(block.latency for block in _blocks(chain))
            total += sum(Fifo.latency for run in chain if run.depth)
        return total

    def describe(self) -> list[dict[str, Any]]:
        """A row for each block, with the queue behind it counted in."""
        queues = {run.blocks[-1]: run.queue for run in (*self.gate, *self.main)}
        slowest = max(reversed(self._parts()), key=lambda pair: self._load(pair[1], pair[0]))[1]
        rows = [
            {
                "name": block.name,
                "part": part,
                "lanes": block.takes.lanes,
                "cycles": block.cycles,
                **asdict(block.kept + queues.get(block, Resources())),
                "bottleneck": block is slowest,
            }
            for part, block in self._parts()
        ]
        if self.store:
            flow, place = self.store.flow, len(_blocks(self.gate))
            row = {"name": "miss queue", "part": "gate", "lanes": flow.lanes, "cycles": flow.beats}
            rows.insert(place, row | asdict(self.store.resources) | {"bottleneck": False})
        return rows

    def _parts(self) -> list[tuple[str, Block]]:
        chains = (("gate", self.gate), ("main", self.main))
        return [(part, block) for part, chain in chains for block in _blocks(chain)]

    def _load(self, block: Block, part: str) -> float:
        return block.cycles * (1 - self.store.k if self.store and part == "main" else 1)


def _blocks(chain: Sequence[Run]) -> list[Block]:
    return [block for run in chain for block in run.blocks]


class _Planner:
    """The ways to build one model out of parts that each fit in `room`.

    A gate may use `spare` as well.
    """

    def __init__(self, model: Model, room: Resources, spare: Resources) -> None:
        self.model, self.room, self.spare = model, room, spare
        x, gate = model.input, model.gate
        flows = pixel_flows(x) + [Flow(x, n) for n in even_shares(x.channels, x.channels - 1)]
        if model.labels is None:
            flows = [flow for flow in flows if flow.pixels <= 2]
        self.inlets = [flow for flow in flows if flow.width <= MAX_BEAT_BITS]
        self.class_bits = model.tensors[-1].bits
        self.misses = min(1.25 * (1 - gate.k) + 0.02, 1) if gate else 1
        """The share to size the main classifier for: real rows may miss more than validation's."""
        if gate:
            # The gate's pace is the core's best, so it gets the widest beats.
            self.inlets = sorted(self.inlets, key=lambda flow: flow.beats)
            self.inlets = self.inlets[: 1 if self.inlets[0].beats == 1 else 4]
            self.gate = Search(gate.stages, self.inlets, room, (gate, self.class_bits))
        self.main = Search(model.stages, self.inlets, room)

    def within(self, cycles: float) -> Plan | None:
        """The smallest plan that takes a sample every `cycles`."""
        most = self.room + self.spare if self.model.gate else self.room
        plans = [plan for plan in self._plans(cycles) if plan.resources.fits(most)]
        return min(plans, key=lambda plan: area(plan.resources), default=None)

    def _plans(self, cycles: float) -> Iterator[Plan]:
        gate = self.model.gate
        room = self.room - Fifo.resources(self.class_bits, QUEUE_DEPTH)
        if not gate:
            if main := self.main.smallest(self.inlets, cycles, room):
                yield Plan(self.model, runs(main.blocks, last_depth=32))
            return
        for flow in self.inlets:
            store = Store(flow, self.class_bits, gate.k)
            boxes = self.gate.smallest([flow], cycles, room - store.resources)
            if not boxes or store.samples < 1:
                continue
            own = store.resources + boxes.resources
            left = room - own + Resources(*map(min, astuple(own), astuple(self.spare), strict=True))
            if main := self.main.smallest([flow], cycles / self.misses, left):
                chains = runs(main.blocks, last_depth=QUEUE_DEPTH), runs(boxes.blocks, last_depth=0)
                yield Plan(self.model, *chains, store)

    def pace(self, plan: Plan) -> float:
        """Cycles a sample, with the margin on the share that misses."""
        return max(
            [plan.main_cycles * self.misses, *(block.cycles for block in _blocks(plan.gate))]
        )

    def ladder(self) -> list[Plan]:
        """From the smallest plan, ever faster ones, in finer steps as they near the limit."""
        plans: list[Plan] = []
        cycles, reached, step = math.inf, math.inf, 2.0
        while step > 1.02 and reached > 1:
            if plan := self.within(cycles):
                plans.append(plan)
                reached = min(self.pace(plan), cycles)
            elif plans:
                step = math.sqrt(step)
            else:
                break
            cycles = max(reached / step, 1)
        # The fastest plan often costs far more than one that is nearly as fast.
        for slow, fast in pairwise(map(self.pace, plans[-3:])):
            between = (slow ** (1 - share) * fast**share for share in (0.25, 0.5, 0.75))
            plans += filter(None, map(self.within, between))
        by_pace = {self.pace(plan): plan for plan in reversed(plans)}
        return [by_pace[pace] for pace in sorted(by_pace, reverse=True)]


def _usable(capacity: Resources, fill: float) -> Resources:
    lut, ff = int(capacity.lut * fill), int(capacity.ff * fill)
    return Resources(lut=lut, ff=ff, dsp=capacity.dsp, bram18=capacity.bram18)


def _ladder(model: Model, capacity: Resources) -> tuple[_Planner, list[Plan]]:
    for fill, spare in zip(_FILLS, (_SMALL_GATE, Resources()), strict=True):
        planner = _Planner(model, _usable(capacity, fill) - Resources(bram18=spare.bram18), spare)
        if plans := planner.ladder():
            return planner, plans
    raise _too_large(model, _usable(capacity, _FILLS[-1]))


def choices(model: Model, capacity: Resources) -> list[Plan]:
    """Plans that fit, from the fastest to the smallest."""
    return _ladder(model, capacity)[1][::-1]


def plan(
    model: Model,
    capacity: Resources,
    *,
    optimize: str = "throughput",
    rate: float | None = None,
    clock_mhz: float = 200.0,
) -> Plan:
    """Size the core for `capacity`. With `rate`, it is the smallest that takes so many a second."""
    planner, plans = _ladder(model, capacity)
    if rate:
        cycles = clock_mhz * 1e6 / rate
        fast = [each for each in plans if each.cycles_per_sample <= cycles]
        if not fast:
            best = int(clock_mhz * 1e6 / plans[-1].cycles_per_sample)
            raise UserError(
                f"this model reaches {best:,} samples a second on this board, not {rate:,.0f}",
                "ask for a lower --rate, pass a larger --board, or train with a larger --max-loss",
            )
        plans, optimize = [*fast, *filter(None, [planner.within(cycles)])], "area"
    measures = {
        # A spare DSP is of no use, but logic slows the build and the clock: twice as much of it
        # has to buy 1.7 times the rate.
        "throughput": lambda plan: planner.pace(plan) * logic(plan.resources) ** 0.75,
        "area": lambda plan: area(plan.resources),
        "latency": lambda plan: plan.latency_cycles,
    }
    return min(plans, key=measures[optimize])


def _too_large(model: Model, room: Resources) -> UserError:
    """Say what the smallest plan runs out of, and name a board that has enough."""
    cure = "train a smaller model: with a larger --max-loss, fewer features or another --model"
    vast = Resources(lut=room.lut * 50, ff=room.ff * 50, dsp=room.dsp, bram18=room.bram18 * 50)
    smallest = _Planner(model, vast, Resources()).within(math.inf)
    if not smallest:
        return UserError(f"{model.macs_per_sample:,} multiply-adds a sample are too many", cure)
    needs, has = asdict(smallest.resources), asdict(room)
    short = max(needs, key=lambda name: needs[name] / max(has[name], 1))
    larger = [b for b in BOARDS.values() if smallest.resources.fits(_usable(b.capacity, 0.8))]
    larger = [b for b in larger if getattr(b.capacity, short) > 1.5 * has[short]]
    return UserError(
        f"the model needs {needs[short]:,} {RESOURCE_NAMES[short]}, "
        f"and the board has room for {has[short]:,}",
        f"pass --board {larger[0].name}, or {cure}" if larger else cure,
    )

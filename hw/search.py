"""The smallest chain that keeps to a number of cycles a sample."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from boards.table import Resources
from hw.blocks.block import Block, Paced
from hw.blocks.boxes import Boxes
from hw.blocks.gearbox import gearboxes
from hw.candidates import candidates, passes
from hw.memory import Fifo
from sw.model.gate import Gate
from sw.model.ports import Flow
from sw.model.stages import Flatten, Stage
from sw.model.tensor import Tensor

_KEPT = 8


def logic(resources: Resources) -> float:
    """The fabric's share of a size, in LUTs. Flip-flops are plentiful, but not free to place."""
    return resources.lut + resources.ff / 6


def area(resources: Resources) -> float:
    return logic(resources) + 100 * (resources.dsp + resources.bram18)


@dataclass(frozen=True)
class Path:
    """Some blocks in a row, with the queues between them counted."""

    blocks: tuple[Block, ...] = ()
    resources: Resources = Resources()  # noqa: RUF009 (it is frozen)
    cycles: int = 0
    queue: Resources = Resources()  # noqa: RUF009
    """What the first block's queue adds, if anything comes before it."""

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> Path:
        path = cls()
        for block in blocks:
            queue = (
                Fifo.resources(block.takes.width, 512) if isinstance(block, Paced) else Resources()
            )
            path += cls((block,), block.resources, block.cycles, queue)
        return path

    def __add__(self, other: Path) -> Path:
        if not (self.blocks and other.blocks):
            return self if self.blocks else other
        resources = self.resources + other.queue + other.resources
        return Path(
            self.blocks + other.blocks, resources, max(self.cycles, other.cycles), self.queue
        )


def _best(paths: Iterable[Path], room: Resources) -> list[Path]:
    """The smallest path that fits, and those that are larger but spare some resource."""
    kept: list[Path] = []
    for path in sorted(paths, key=lambda path: area(path.resources)):
        own = path.resources
        beaten = any(
            other.dsp <= own.dsp and other.bram18 <= own.bram18 and other.lut <= 1.2 * own.lut
            for other in (each.resources for each in kept)
        )
        if own.fits(room) and not beaten:
            kept.append(path)
    if len(kept) > _KEPT:
        spare = [min(kept, key=lambda p: getattr(p.resources, r)) for r in ("dsp", "bram18", "lut")]
        kept = kept[: _KEPT - 3] + spare
    return kept


class Search:
    """All ways through some stages, as steps from one count of lanes to another.

    With a `gate`, its boxes end the chain.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        inlets: Sequence[Flow],
        room: Resources,
        gate: tuple[Gate, int] | None = None,
    ) -> None:
        self._steps: list[tuple[Tensor, dict[int, list[tuple[Path, int]]]]] = []
        x, flows = inlets[0].tensor, inlets
        for stage in passes(stages):
            y = stage.output(x)
            if isinstance(stage, Flatten):
                lanes = {x.channels, 1} | {f.lanes for f in flows if f.beats * f.lanes == x.size}
                self._steps.append((x, {n: [(Path(), n)] for n in lanes}))
            else:
                lanes = self._add(x, candidates(stage, x, flows, room), room)
            x, flows = y, [Flow(y, n) for n in sorted(lanes)]
        if gate:
            self._add(x, ([Boxes(gate[0], flow, gate[1])] for flow in flows), room)

    def _add(self, x: Tensor, rows: Iterable[Sequence[Block]], room: Resources) -> set[int]:
        edges = defaultdict(list)
        for blocks in rows:
            if (path := Path.of(blocks)).resources.fits(room):
                edges[blocks[0].takes.lanes].append((path, blocks[-1].gives.lanes))
        self._steps.append((x, edges))
        return {lanes for each in edges.values() for _, lanes in each}

    def smallest(self, inlets: Sequence[Flow], cycles: float, room: Resources) -> Path | None:
        """The chain of least area within `room` whose slowest block takes `cycles` at most."""
        reached = {flow.lanes: [Path()] for flow in inlets if flow.beats <= cycles}
        for x, edges in self._steps:
            after = defaultdict(list)
            for lanes, choices in edges.items():
                fast = defaultdict(list)
                for path, leaving in choices:
                    if path.cycles <= cycles:
                        fast[leaving].append(path)
                if not fast:
                    continue
                joins = ((paths, _join(x, given, lanes)) for given, paths in reached.items())
                joined = (p + join for paths, join in joins if join.cycles <= cycles for p in paths)
                before = _best(joined, room)
                for leaving, paths in fast.items():
                    after[leaving] += [a + b for b in _best(paths, room) for a in before]
            reached = {lanes: _best(paths, room) for lanes, paths in after.items()}
        ends = _best((path for paths in reached.values() for path in paths), room)
        return ends[0] if ends else None


@cache
def _join(x: Tensor, given: int, wanted: int) -> Path:
    return Path.of(gearboxes(Flow(x, given), Flow(x, wanted)))

"""Blocks in a row, and the queues that let them run freely.

A clock enable that reached a whole array would be the critical path. So a chain is cut into runs,
each from a block that can wait to the queue before the next such block. A run never stalls: its
head stops starting work while the queue at its end could not take all that is under way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from boards.table import Resources
from hw.blocks.block import Beat, Block, Free, Paced, beat_bits, fitted
from hw.logic import cast, delay, shape_of, split
from hw.memory import Fifo
from sw.model.ports import Flow


class Inlet(Paced):
    """The head of a chain that has no other: it takes a beat whenever there is room."""

    name = "inlet"
    latency = 1

    def __init__(self, flow: Flow) -> None:
        self.takes = self.gives = flow
        self.resources = Resources(lut=1, ff=beat_bits(flow) + 1)

    def build(self, m: Module, i: Beat, room: Value) -> tuple[Beat, Value]:
        return Beat(i.values, delay(m, i.valid & room, reset=True)), room


@dataclass(frozen=True)
class Run:
    """A paced block, the free ones behind it, and their queue if `depth` is not 0."""

    head: Paced
    rest: Sequence[Free]
    slack: int
    depth: int

    @property
    def blocks(self) -> list[Block]:
        return [self.head, *self.rest]

    @property
    def queue(self) -> Resources:
        if not self.depth:
            return Resources()
        return Fifo.resources(beat_bits(self.blocks[-1].gives), self.depth)


def runs(blocks: Sequence[Block], *, last_depth: int) -> list[Run]:
    """Cut `blocks` into runs. The last one's queue has `last_depth` at least; 0 leaves it out."""
    if not isinstance(blocks[0], Paced):
        blocks = [Inlet(blocks[0].takes), *blocks]
    groups: list[tuple[Paced, list[Free]]] = []
    for block in blocks:
        if isinstance(block, Paced):
            groups.append((block, []))
        elif isinstance(block, Free):
            groups[-1][1].append(block)
    result = []
    for n, (head, rest) in enumerate(groups, 1):
        slack = head.latency + sum(block.latency for block in rest) + 2
        least = last_depth if n == len(groups) else 512
        result.append(Run(head, rest, slack, least and 1 << ceil_log2(max(least, slack + 24))))
    return result


def unpack(word: Value, flow: Flow) -> list[Value]:
    """The lanes of a port, on which all have one width."""
    return split(word, [shape_of(*flow.tensor.limits)] * flow.lanes)


def pack(values: Sequence[Value], flow: Flow) -> Value:
    return Cat(*(cast(value, shape_of(*flow.tensor.limits)) for value in values))


class Chain(wiring.Component):
    """The hardware of some runs. `tap` shows the beats that enter the last block, if that is free.

    `i.payload` runs a cycle behind its handshake. If the last run has no queue, `o.ready` is
    ignored.
    """

    i: stream.Interface
    o: stream.Interface
    tap: stream.Interface

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.takes, self._last = runs[0].head.takes, runs[-1].blocks[-1]
        super().__init__(
            {
                "i": In(stream.Signature(self.takes.width)),
                "o": Out(stream.Signature(self._last.gives.width)),
                "tap": Out(stream.Signature(self._last.takes.width, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat = Beat(unpack(Value.cast(self.i.payload), self.takes), self.i.valid)
        source, number = self.i, 0
        for run in self.runs:
            room = Signal()
            for block in run.blocks:
                number += 1
                m.submodules[f"{block.name.split()[0].strip(',')}{number}"] = inner = Module()
                beat = fitted(beat, block.takes)
                if block is self._last:
                    m.d.comb += self.tap.payload.eq(pack(beat.values, block.takes))
                    m.d.comb += self.tap.valid.eq(beat.valid)
                if isinstance(block, Paced):
                    beat, ready = block.build(inner, beat, room)
                    m.d.comb += source.ready.eq(ready)
                elif isinstance(block, Free):
                    beat = block.build(inner, beat)
            if not run.depth:
                m.d.comb += room.eq(1)
                continue
            beat = fitted(beat, run.blocks[-1].gives)
            queue = Fifo(len(beat.word), run.depth, run.slack, late=run is not self.runs[-1])
            m.submodules[f"queue{number}"] = queue
            m.d.comb += [queue.i.payload.eq(beat.word), queue.i.valid.eq(beat.valid)]
            m.d.comb += room.eq(queue.i.ready)
            source = queue.o
            beat = Beat(beat.unpack(Value.cast(source.payload)), source.valid)
        if self.runs[-1].depth:
            m.d.comb += source.ready.eq(self.o.ready)
        m.d.comb += self.o.payload.eq(pack(beat.values, self._last.gives))
        m.d.comb += self.o.valid.eq(beat.valid)
        return m

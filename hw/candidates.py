"""Every way to build each stage, for the planner to choose among."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from boards.table import Resources
from hw.blocks.array import Array
from hw.blocks.block import Block
from hw.blocks.decisions import Largest, Neighbours, Sign, Voter
from hw.blocks.layout import Layout, Matrix
from hw.blocks.pointwise import Rescaler, Table
from hw.blocks.unrolled import Unrolled, Wiring, heap_bits
from hw.blocks.window import Reduce, windows
from hw.rom import MAX_DEPTH, MAX_LUT_DEPTH
from sw.model.decisions import Argmax, Nearest, Vote
from sw.model.ports import Flow
from sw.model.stages import Dense, Distance, Lookup, Pool, Rescale, Stage, Window
from sw.model.tensor import Tensor

MAX_PIXELS = 4
MAX_FIELDS = 3
MAX_FABRIC_LANES = 64
MAX_UNROLLED_LUTS = 30_000


def even_shares(count: int, most: int) -> list[int]:
    """The sizes up to `most` that split `count` into some number of parts with least waste."""
    return [
        size for size in np.unique(-(-count // np.arange(1, count + 1))).tolist() if size <= most
    ]


def pixel_flows(x: Tensor) -> list[Flow]:
    """The flows with one or more whole pixels a beat."""
    width = (1, *x.shape)[-2]
    return [Flow(x, n * x.channels) for n in range(1, MAX_PIXELS + 1) if width % n == 0]


def passes(stages: Iterable[Stage]) -> Iterator[Stage]:
    """The stages as hardware runs them. Pooling along rows, then down columns, is much smaller."""
    for stage in stages:
        if isinstance(stage, Pool) and min(stage.size) > 1:
            (rows, columns), (down, across) = stage.size, stage.stride
            top, bottom, left, right = stage.padding
            fill = stage.fill * (columns if stage.kind == "sum" else 1)
            yield replace(stage, size=(1, columns), stride=(1, across), padding=(0, 0, left, right))
            yield Pool((rows, 1), (down, 1), (top, bottom, 0, 0), fill, stage.kind)
        else:
            yield stage


def candidates(
    stage: Stage, x: Tensor, arriving: Sequence[Flow], room: Resources
) -> Iterator[Sequence[Block]]:
    """Rows of blocks that compute `stage` on `x`, which can come as any of the `arriving` flows."""
    whole = pixel_flows(x)
    flows = list({flow.lanes: flow for flow in (*whole[:1], *arriving)}.values())
    match stage:
        case Dense() | Distance():
            yield from ([block] for block in _unrolled(stage, x, room))
            yield from ([block] for block in _arrays(stage, x, flows, room))
        case Rescale():
            yield from ([Rescaler(stage, flow)] for flow in flows)
        case Lookup() if len(stage.table) <= MAX_DEPTH:
            yield from ([Table(stage, flow)] for flow in flows)
        case Window():
            yield from filter(None, (windows(stage, flow) for flow in whole))
        case Pool():
            window = Window(stage.size, stage.stride, stage.padding, stage.fill)
            for blocks in filter(None, (windows(window, flow) for flow in whole)):
                yield [*blocks, Reduce(stage, blocks[-1].gives, stage.output(x))]
        case Argmax() if x.size == 1:
            yield [Sign(stage, whole[0])]
        case Argmax():
            yield from ([Largest(stage, flow)] for flow in flows if flow.beats <= MAX_DEPTH)
        case Vote():
            yield [Voter(stage, whole[0])]
        case Nearest():
            for flow in [*flows, Flow(x, 1)]:
                if flow.lanes * stage.k <= flow.beats <= MAX_DEPTH:
                    yield [Neighbours(stage, flow)]


def _unrolled(stage: Dense | Distance, x: Tensor, room: Resources) -> Iterator[Block]:
    if heap_bits(stage, x) <= 1.5 * min(room.lut, MAX_UNROLLED_LUTS):  # sharing saves up to a third
        wiring = Wiring(stage, x)
        for flow in pixel_flows(x):
            yield Unrolled(type(stage).__name__.lower(), wiring, flow.pixels)


def _arrays(
    stage: Dense | Distance, x: Tensor, arriving: Sequence[Flow], room: Resources
) -> Iterator[Block]:
    matrix, name = Matrix(stage, x), type(stage).__name__.lower()
    kinds = [(fields, False, room.dsp) for fields in range(1, MAX_FIELDS + 1)]
    for fields, fabric, most in [*kinds, (1, True, MAX_FABRIC_LANES)]:
        offered = {flow.lanes for flow in arriving if flow.lanes <= min(x.channels, most)}
        for lanes in sorted(offered.union(even_shares(x.channels, most))):
            for columns in even_shares(-(-matrix.y.channels // fields), most // lanes):
                layout = Layout(matrix, lanes, columns, fields, fabric)
                if not layout.chain or (steps := layout.schedule.steps) > MAX_DEPTH:
                    continue
                if steps <= MAX_LUT_DEPTH:
                    yield Array(name, layout, block_ram=False)
                if steps > 32:
                    yield Array(name, layout, block_ram=True)

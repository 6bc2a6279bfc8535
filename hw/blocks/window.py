"""Sliding windows from line buffers. No block here holds a whole image."""

from collections.abc import Sequence
from operator import gt

from amaranth import Const, Module, Signal, Value

from boards.table import Resources
from hw.blocks.block import Beat, Block, Free, Paced, beat_bits, lane_shapes
from hw.blocks.ranking import Entry, best, best_latency
from hw.counters import counter, raster
from hw.heap import Sum, Term
from hw.logic import cast, delay, masked, shape_of, shift_late
from hw.memory import delay_line, delay_line_resources
from sw.model.ports import Flow
from sw.model.stages import Pool, Window
from sw.model.tensor import Tensor


def windows(stage: Window, takes: Flow) -> list[Block] | None:
    """Blocks for a `Window`, or None if each beat would not end the same number of windows."""
    pixels, stride = takes.pixels, stage.stride[1]
    if takes.folds > 1 or (pixels % stride and stride % pixels):
        return None
    if stage.grid(takes.tensor)[1] % max(pixels // stride, 1):
        return None
    output = stage.output(takes.tensor)
    if not any(stage.padding):
        return [Slider(stage, takes, output, 0)]
    pad = Pad(stage, takes)
    return [pad, Slider(stage, pad.gives, output, pad.extra)]


class Pad(Paced):
    """Puts a border round an image. At the sides that is whole beats, so `extra` pixels wider."""

    name = "pad"
    latency = 2

    def __init__(self, stage: Window, takes: Flow) -> None:
        self.fill, pixels = stage.fill, takes.pixels
        top, bottom, left, right = stage.padding
        height, width, channels = takes.tensor.shape
        before, after = -(-left // pixels), -(-right // pixels)
        self.extra = before * pixels - left
        self._rows = [False] * top + [True] * height + [False] * bottom
        self._columns = [False] * before + [True] * (width // pixels) + [False] * after
        padded = stage.padded(takes.tensor)
        shape = (len(self._rows), len(self._columns) * pixels, channels)
        self.takes, self.gives = takes, Flow(Tensor(shape, padded.low, padded.high), takes.lanes)
        self.resources = Resources(lut=35 + self.gives.width, ff=25 + self.gives.width)

    def build(self, m: Module, i: Beat, room: Value) -> tuple[Beat, Value]:
        step, begun = Signal(), Signal()
        real = raster(m, self._rows, self._columns, step)
        _, last = counter(m, self.gives.beats, step)
        # A border waits for its image, or it could give results for a sample that never comes.
        m.d.comb += step.eq(room & (i.valid | (begun & ~real)))
        with m.If(step):
            m.d.sync += begun.eq(~last)
        inner = delay(m, real)
        values = [
            delay(m, masked(cast(value, shape), inner) | masked(Const(self.fill, shape), ~inner))
            for value, shape in zip(i.values, lane_shapes(self.gives), strict=True)
        ]
        return Beat(values, delay(m, step, self.latency, reset=True)), room & real


class Slider(Free):
    """Windows over an image that is padded already. The first starts `skip` pixels in."""

    name = "window"
    latency = 2

    def __init__(self, stage: Window, takes: Flow, output: Tensor, skip: int) -> None:
        self.stage, pixels = stage, takes.pixels
        (rows, columns), (down, across) = stage.size, stage.stride
        self._abreast = max(pixels // across, 1)
        self.takes, self.gives = takes, Flow(output, self._abreast * output.channels)

        height, width, _ = takes.tensor.shape
        ends = skip + (self._abreast - 1) * across + columns - 1
        beats_ending = range(ends // pixels, width // pixels, max(across // pixels, 1))
        beats_ending = beats_ending[: output.shape[1] // self._abreast]
        self._rows = [row in range(rows - 1, height, down) for row in range(height)]
        self._columns = [beat in beats_ending for beat in range(width // pixels)]
        self._kept = ends // pixels - skip // pixels + 1
        self._skip = skip % pixels

        bits = beat_bits(takes)
        self.resources = Resources(lut=25, ff=25 + bits * (1 + rows * self._kept))
        if rows > 1:
            self.resources += delay_line_resources(bits, len(self._columns)) * (rows - 1)

    def build(self, m: Module, i: Beat) -> Beat:
        (rows, columns), across = self.stage.size, self.stage.stride[1]
        channels = self.takes.tensor.channels
        line, history = delay(m, i.word), []
        for row in range(rows):
            if row:
                line = delay_line(m, line, len(self._columns), i.valid)
            words = reversed(shift_late(m, line, self._kept, i.valid))
            history.insert(0, [value for word in words for value in i.unpack(word)])
        starts = [(self._skip + n * across) * channels for n in range(self._abreast)]
        values = [v for s in starts for row in history for v in row[s : s + columns * channels]]
        ending = i.valid & raster(m, self._rows, self._columns, i.valid)
        return Beat(values, delay(m, ending, self.latency, reset=True))


class Reduce(Free):
    """The second half of a `Pool`: each channel's largest value in a window, or their sum."""

    def __init__(self, stage: Pool, takes: Flow, output: Tensor) -> None:
        self.name, self._largest = f"{stage.kind} pool", stage.kind == "max"
        self.takes, self.gives = takes, Flow(output, takes.pixels * output.channels)
        self._terms = takes.tensor.channels // output.channels
        shape = shape_of(*takes.tensor.limits)
        self._sum = Sum([Term(shape)] * self._terms, 0, shape_of(*output.limits))
        if self._largest:
            self.latency = best_latency(self._terms)
            bits = beat_bits(self.gives) * (self._terms - 1)
            self.resources = Resources(lut=bits * 3 // 2, ff=3 * bits)
        else:
            self.latency, self.resources = self._sum.latency, self._sum.resources * self.gives.lanes

    def build(self, m: Module, i: Beat) -> Beat:
        def largest(group: Sequence[Value]) -> Value:
            return best(m, [Entry(value, Const(0, 0)) for value in group], gt).key

        channels, window = self.gives.tensor.channels, self.takes.tensor.channels
        groups = [
            i.values[start + channel : start + window : channels]
            for start in range(0, self.takes.lanes, window)
            for channel in range(channels)
        ]
        values = [largest(g) if self._largest else self._sum.build(m, g) for g in groups]
        return Beat(values, delay(m, i.valid, self.latency, reset=True))

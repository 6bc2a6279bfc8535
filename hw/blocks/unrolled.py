"""A Dense or a Distance with its weights wired in: a beat a cycle, and no DSP."""

from functools import cache

import numpy as np
from amaranth import Module, Value

from boards.table import Resources
from hw.blocks.block import Beat, Free
from hw.heap import Sum, Term, chain_luts
from hw.logic import cast, delay, shape_of
from hw.rom import MAX_LUT_DEPTH, ROM_LATENCY, rom, rom_resources
from hw.shiftadd import Adder, Graph, signed_digits
from sw.model.ports import Flow
from sw.model.stages import Dense, Distance
from sw.model.tensor import Tensor, bits_for


def heap_bits(stage: Dense | Distance, x: Tensor) -> float:
    """About the LUTs of a `Wiring` with nothing shared. It is quick, where planning one is not."""
    if isinstance(stage, Distance) and 1 << x.bits > MAX_LUT_DEPTH:
        return np.inf
    weights = (stage.dense if isinstance(stage, Distance) else stage).weights
    widths = [bits_for(low, high) * (low < high) for low, high in zip(x.low, x.high, strict=True)]
    return np.count_nonzero(signed_digits(weights), axis=(0, 2)) @ widths


class Wiring:
    """The circuit for one pixel: shared adders, then one heap an output."""

    def __init__(self, stage: Dense | Distance, x: Tensor) -> None:
        self.x, self.y = x, stage.output(x)
        dense = stage.dense if isinstance(stage, Distance) else stage
        fixed = x.low == x.high
        bias = dense.bias + dense.weights @ (x.low * fixed)
        self.graph = graph = Graph(dense.weights * ~fixed, x.low, x.high)

        self.norm, shared = None, []
        self.resources = Resources()
        if isinstance(stage, Distance):
            peaks = np.maximum(x.low**2, x.high**2)
            squares = [Term(shape_of(0, peak), time=ROM_LATENCY) for peak in peaks]
            self.norm = Sum(squares, 0, shape_of(0, peaks.sum()))
            shared = [Term(self.norm.shape, time=self.norm.latency)]
            self.resources += self.norm.resources
            for square, given in zip(squares, graph.shapes, strict=False):
                self.resources += rom_resources(square.shape.width - 2, 1 << given.width)

        self.rows = [graph.terms(row) for row in range(len(bias))]
        self.sums = [
            Sum(
                [Term(graph.shapes[n], shift, minus, graph.times[n]) for n, shift, minus in row]
                + shared,
                int(constant),
                shape_of(low, high),
            )
            for row, constant, low, high in zip(
                self.rows, bias, self.y.low, self.y.high, strict=True
            )
        ]
        self.latency = max(1, *(total.latency for total in self.sums))
        for adder, shape in zip(graph.adders, graph.shapes[x.channels :], strict=True):
            self.resources += Resources(
                lut=chain_luts(shape.width - adder.shift), ff=shape.width * 3 // 2
            )
        for total in self.sums:
            waiting = total.shape.width * (self.latency - total.latency)
            self.resources += total.resources + Resources(ff=waiting)

    def build(self, m: Module, inputs: list[Value]) -> list[Value]:
        graph, nodes = self.graph, list(inputs)

        @cache
        def at(node: int, time: int) -> Value:
            return nodes[node] if time == graph.times[node] else delay(m, at(node, time - 1))

        def add(adder: Adder, time: int) -> Value:
            a, b = at(adder.a, time), at(adder.b, time).shift_left(adder.shift)
            return a + b if adder.sign > 0 else a - b

        for node, adder in enumerate(graph.adders, len(inputs)):
            nodes.append(delay(m, cast(add(adder, graph.times[node] - 1), graph.shapes[node])))

        shared = []
        if self.norm:
            squares = zip(inputs, self.norm.terms, strict=True)
            shared = [self.norm.build(m, [_square(m, x, t.shape.width) for x, t in squares])]
        outputs = []
        for row, total in zip(self.rows, self.sums, strict=True):
            value = total.build(m, [nodes[node] for node, _, _ in row] + shared)
            outputs.append(delay(m, value, self.latency - total.latency))
        return outputs


def _square(m: Module, x: Value, width: int) -> Value:
    codes = np.arange(1 << len(x))
    values = codes - (codes >> len(x) - 1 << len(x)) * x.shape().signed
    return rom(m, (values**2).tolist(), width, x.as_unsigned())


class Unrolled(Free):
    """One copy of a `Wiring` for each pixel of a beat."""

    def __init__(self, name: str, wiring: Wiring, pixels: int) -> None:
        self.name, self.wiring = f"{name}, unrolled", wiring
        self.takes = Flow(wiring.x, pixels * wiring.x.channels)
        self.gives = Flow(wiring.y, pixels * wiring.y.channels)
        self.latency, self.resources = wiring.latency, wiring.resources * pixels

    def build(self, m: Module, i: Beat) -> Beat:
        step, values = self.takes.tensor.channels, []
        for start in range(0, self.takes.lanes, step):
            values += self.wiring.build(m, list(i.values[start : start + step]))
        return Beat(values, delay(m, i.valid, self.latency, reset=True))

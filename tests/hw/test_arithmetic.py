"""Heaps and shared adders on random shapes, in Amaranth's own simulator."""

import numpy as np
from amaranth import Module, Shape, Signal
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from hw.heap import Sum, Term
from hw.logic import at_least, delay, shape_of
from hw.shiftadd import Graph, signed_digits

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def outputs(m, inputs, rows, output):
    """What `output` shows in each cycle, as `rows` are applied to `inputs`."""
    seen = []
    delay(m, Signal())  # so that there is a clock even where nothing is registered

    async def bench(context):
        for row in rows:
            for signal, value in zip(inputs, row, strict=True):
                context.set(signal, int(value))
            seen.append(context.get(output))
            await context.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


@settings(max_examples=15)
@given(seeds, st.integers(1, 16))
def test_a_heap_adds_terms_of_any_shape_sign_and_time(rng, count):
    terms = [
        Term(Shape(w + 1, bool(s % 2)), shift, bool(n % 2), time % 3)
        for w, s, shift, n, time in rng.integers(0, 4, (count, 5)).tolist()
    ]
    total, m = Sum(terms, -77, Shape(13, True)), Module()
    inputs = [Signal(term.shape) for term in terms]
    result = total.build(m, [delay(m, x, t.time) for x, t in zip(inputs, terms, strict=True)])
    lows = np.array([-(t.shape.signed << t.shape.width - 1) for t in terms])
    rows = lows + rng.integers(0, [1 << t.shape.width for t in terms], (total.latency + 8, count))
    expected = rows @ [(-1) ** t.negative << t.shift for t in terms] - 77
    assert outputs(m, inputs, rows, result)[total.latency :] == expected[:8].tolist()


@given(st.integers(-(2**20), 0), st.integers(1, 2**20), st.floats(0, 1))
def test_a_constant_comparison_turns_at_its_bound(low, high, share):
    bound, x = round(low + share * (high - low)), Signal(shape_of(low, high))
    values = np.clip([low, bound - 64, bound - 1, bound, bound + 1, bound + 64, high], low, high)
    seen = outputs(Module(), [x], values[:, None], at_least(x, bound, (low, high)))
    assert seen == (values >= bound).tolist()


@given(seeds)
def test_signed_digits_add_up_and_are_never_adjacent(rng):
    weights = rng.integers(-5000, 5000, 20)
    digits = signed_digits(weights)
    assert (digits @ (1 << np.arange(digits.shape[1])) == weights).all()
    assert not (digits[:, 1:] * digits[:, :-1]).any()


@settings(max_examples=10)
@given(seeds)
def test_sharing_keeps_the_matrix_and_saves_terms(rng):
    weights = rng.integers(-15, 16, (24, 6))
    graph = Graph(weights, np.zeros(6, int), np.full(6, 255))
    nodes = list(np.eye(6, dtype=int))
    for adder in graph.adders:
        nodes.append(nodes[adder.a] + adder.sign * (nodes[adder.b] << adder.shift))
    rows = [graph.terms(row) for row in range(24)]
    rebuilt = [sum((-1) ** negative * nodes[n] << s for n, s, negative in row) for row in rows]
    assert (np.array(rebuilt) == weights).all()
    assert sum(map(len, rows)) + len(graph.adders) < 0.8 * np.count_nonzero(signed_digits(weights))

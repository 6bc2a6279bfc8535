"""Where a block is in its sample. Every output here is a register, so it adds no logic depth."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value

from hw.logic import delay, masked, shape_of
from hw.rom import lut_rom


def _plus_one(value: Value) -> Value:
    """`value + 1` in its own width, without a carry chain."""
    return value ^ Cat(1, *(value[:bit].all() for bit in range(1, len(value))))


def counter(m: Module, period: int, advance: Value, *, carry: bool = True) -> tuple[Value, Value]:
    """Count `advance` from 0 to `period - 1`, round and round. Also gives: is this the last?

    Logic that decodes the count needs one without a `carry` chain: synthesis would borrow the
    chain's inner carries as terms, and they are slow to bring out.
    """
    if period == 1:
        return Const(0, 1), Const(1, 1)
    count, last = Signal(range(period)), Signal()
    following = count + 1 if carry else _plus_one(count)
    with m.If(advance):
        m.d.sync += [count.eq(Mux(last, 0, following)), last.eq(count == period - 2)]
    return count, last


def sequence(m: Module, values: Sequence[int], advance: Value) -> Value:
    """The current one of `values`; `advance` moves on to the next, round and round."""
    values = [int(value) for value in values]
    shape = shape_of(0, max(values))
    if len(set(values)) == 1:
        return Const(values[0], shape)
    count, _ = counter(m, len(values), advance, carry=False)
    current = Signal(shape, init=values[0])
    following = lut_rom(m, [*values[1:], values[0]], shape.width, count)
    with m.If(advance):
        m.d.sync += current.eq(following)
    return current


def raster(m: Module, rows: Sequence[bool], columns: Sequence[bool], advance: Value) -> Value:
    """Walk a grid in row-major order, and tell whether the current row and column are both set."""
    _, row_ends = counter(m, len(columns), advance)
    return sequence(m, rows, advance & row_ends) & sequence(m, columns, advance)


def pace(m: Module, holds: Sequence[int], valid: Value, room: Value) -> tuple[Value, Value]:
    """Spend `holds[n]` working cycles on the n-th beat, pausing while there is no `room`.

    Gives `ready`, on which the caller registers the beat by `hold_late`, and `working`.
    """
    ready, working, left = Signal(), Signal(), Signal(range(max(*holds, 2)))
    take = valid & ready
    more = sequence(m, [cycles - 1 for cycles in holds], take)
    with m.If(take):
        m.d.sync += [left.eq(more), working.eq(1), ready.eq(room & (more == 0))]
    with m.Elif(room):
        fewer = masked(~_plus_one(~left), left.any())
        m.d.sync += [left.eq(fewer), working.eq(left.any()), ready.eq(left[1:] == 0)]
    with m.Else():
        m.d.sync += [working.eq(0), ready.eq(0)]
    return ready, delay(m, working, reset=True)

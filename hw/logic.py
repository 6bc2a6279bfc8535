"""Small pieces of pipelined logic that every block uses.

Data registers have no reset and no enable: pipelines run freely, and only `valid` is reset.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import SupportsInt

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value

from sw.model.tensor import bits_for

Limits = tuple[int, int]

LUT_INPUTS = 6
_LOADS = 48


def shape_of(low: SupportsInt, high: SupportsInt) -> Shape:
    return Shape(bits_for(low, high), signed=int(low) < 0)


def cast(value: Value, shape: Shape) -> Value:
    """`value` modulo the shape's range. It is unchanged if it is known to fit."""
    if value.shape() == shape:
        return value
    if (missing := shape.width - len(value)) > 0:
        value = Cat(
            value, value[-1].replicate(missing) if value.shape().signed else Const(0, missing)
        )
    bits = value[: shape.width]
    return bits.as_signed() if shape.signed else bits


def split(word: Value, shapes: Sequence[Shape]) -> list[Value]:
    """The inverse of `Cat`."""
    values, start = [], 0
    for shape in shapes:
        values.append(cast(word[start : start + shape.width], shape))
        start += shape.width
    return values


def delay(m: Module, value: Value, cycles: int = 1, *, reset: bool = False, init: int = 0) -> Value:
    """`value` as it was `cycles` ago.

    A bit that is always 1 must start as 1, or synthesis keeps one register for all such bits.
    """
    if isinstance(value, Const) and not reset:
        return value
    for _ in range(cycles):
        name = "valid" if reset else "r"
        register = Signal(value.shape(), name=name, reset_less=not reset, init=init)
        m.d.sync += register.eq(value)
        value = register
    return value


def copy(m: Module, value: Value, *, reset: bool = False) -> Value:
    """A delay of one cycle that synthesis will not merge with its twins, to share out a load."""
    register = Signal(value.shape(), name="copy", reset_less=not reset, attrs={"keep": 1})
    m.d.sync += register.eq(value)
    return register


def hold(m: Module, value: Value, enable: Value, *, own: bool = False) -> Value:
    """A register that takes `value` when `enable` is high. With `own`, it is a `copy` too."""
    attrs = {"keep": 1} if own else {}
    register = Signal(value.shape(), name="held", reset_less=True, attrs=attrs)
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register


def hold_late(m: Module, value: Value, enable: Value) -> Value:
    """As `hold`, a cycle after `enable`. That cycle carries it to each part of a wide word."""
    return shift_late(m, value, 1, enable)[0]


def shift_late(m: Module, value: Value, depth: int, enable: Value) -> list[Value]:
    """The words of a shift register, newest first, that moves a cycle after `enable`."""
    words: list[list[Value]] = [[] for _ in range(depth)]
    step = max(_LOADS // depth, 1)
    for start in range(0, len(value), step):
        part, moves = value[start : start + step], copy(m, enable)
        for word in words:
            word.append(part := hold(m, part, moves))
    return [Cat(*word) for word in words]


def masked(value: Value, enable: Value) -> Value:
    """`value` or 0. A `Mux` would become a reset, and all flip-flops of a slice share theirs."""
    return cast(value.as_unsigned() & enable.replicate(len(value)), value.shape())


def at_least(value: Value, bound: int, limits: Limits) -> Value:
    """`value >= bound` in plain LUTs, which are quicker than a carry chain and place freely."""
    if not limits[0] < bound <= limits[1]:
        return Const(bound <= limits[0], 1)
    if value.shape().signed:
        value, bound = Cat(value[:-1], ~value[-1]), bound + (1 << len(value) - 1)
    return _at_least(value, bound)


def _at_least(value: Value, bound: int) -> Value:
    if bound == 0 or bound >> len(value):
        return Const(bound == 0, 1)
    zeros = (bound & -bound).bit_length() - 1
    value, bound = value[zeros:], bound >> zeros
    if len(value) <= LUT_INPUTS:
        return value >= bound
    cut = len(value) // 2
    upper, lower = divmod(bound, 1 << cut)
    level = (value[cut:] == upper) & _at_least(value[:cut], lower)
    return _at_least(value[cut:], upper + 1) | level


CLIP_LATENCY = 3


def clip(m: Module, value: Value, limits: Limits, low: int, high: int) -> Value:
    """Saturate a value that lies within `limits` to `low`..`high`.

    Each side has a register of its own, whose set and reset inputs do the work without LUTs.
    """
    shape = shape_of(low, high)
    over = delay(m, at_least(value, high + 1, limits))
    capped = delay(m, Mux(over, Const(high, shape), delay(m, cast(value, shape))))
    under = delay(m, ~at_least(value, low, limits), 2)
    return delay(m, Mux(under, Const(low, shape), capped))


def levels(count: int, radix: int) -> int:
    """The depth of a `tree`."""
    depth = 0
    while count > 1:
        count, depth = -(-count // radix), depth + 1
    return depth


def tree[T](items: Sequence[T], radix: int, combine: Callable[[Sequence[T]], T]) -> T:
    """Combine neighbours, `radix` at a time, until one is left. A level's last may stand alone."""
    while len(items) > 1:
        items = [combine(items[n : n + radix]) for n in range(0, len(items), radix)]
    return items[0]


def pick(m: Module, values: Sequence[Value], index: Value) -> Value:
    """`values[index]`, after `levels(len(values), 4)` cycles. All have one shape."""
    while len(values) > 1:
        groups = [values[n : n + 4] for n in range(0, len(values), 4)]
        choices = [[masked(v, index[:2] == n) for n, v in enumerate(group)] for group in groups]
        values = [delay(m, reduce(Value.__or__, group)) for group in choices]
        index = delay(m, index[2:])
    return values[0]

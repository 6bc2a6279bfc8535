"""Small pieces that the link's blocks share."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream

from hw.counters import counter
from hw.memory import Ram
from sw.host.protocol import Fields

COUNTER_BITS = 16
"""Of the positions that host and board exchange."""

BYTES = stream.Signature(8, always_ready=True)
BITS = stream.Signature(1, always_ready=True)
MESSAGES = stream.Signature(data.StructLayout({"byte": 8, "last": 1}))


def struct(fields: type[Fields]) -> data.StructLayout:
    return data.StructLayout(fields.widths())


def wake(m: Module, pulse: Value, cycles: int) -> Signal:
    """Bit n is `pulse`, n + 1 cycles later."""
    history = Signal(cycles, reset_less=True, src_loc_at=1)
    m.d.sync += history.eq(Cat(pulse, history[:-1]))
    return history


def every(m: Module, steps: int | Value, step: Value) -> Value:
    """Whether the next step is the last of `steps`. A `steps` that varies must be 2 or more."""
    if isinstance(steps, int):
        return counter(m, steps, step)[1]
    count, final = Signal(steps.shape(), init=2), Signal()
    with m.If(step):
        m.d.sync += [count.eq(Mux(final, 2, count + 1)), final.eq(~final & (count == steps))]
    return final


def ram(
    m: Module,
    depth: int,
    *,
    write: tuple[Value, Value, Value],
    read: Value,
    enable: Value | int = 1,
) -> Value:
    """Block RAM: `write` is its enable, address and word. Gives that at `read` a cycle later."""
    store, address, word = write
    memory = Ram(len(word), depth)
    m.submodules += memory
    m.d.comb += [memory.w_en.eq(store), memory.w_addr.eq(address), memory.w_data.eq(word)]
    m.d.comb += [memory.r_en.eq(enable), memory.r_addr.eq(read)]
    return memory.r_data

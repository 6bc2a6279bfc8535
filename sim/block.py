"""Simulating one block of hardware, with Amaranth's streams `i` and `o`."""

from collections.abc import Sequence
from pathlib import Path

from sim.benches.traffic import Traffic
from sim.compilers import SimulationError, Source, text_of
from sim.harness import Simulator
from sim.stream import PATIENCE, port_widths, run_stream

_WIRING = {
    "clk": "clk",
    "rst": "rst",
    "i__payload": "word",
    "i__valid": "in_valid",
    "i__ready": "in_ready",
    "o__payload": "out_word",
    "o__valid": "out_valid",
    "o__ready": "out_ready",
}


def run_block(
    verilog: Source,
    top: str,
    words: Sequence[int],
    count: int,
    *,
    idle: float = 0.0,
    stall: float = 0.0,
    seed: int = 0,
    patience: int = PATIENCE,
    simulator: Simulator = "auto",
    waves: Path | None = None,
) -> tuple[list[int], int]:
    """Send `words`; return the `count` words that come out, unsigned, and the cycles it all took.

    At a word a cycle, that is `len(words)` plus the latency. Either `ready` may be absent, and
    without `o__ready` nothing stalls. Raises SimulationError on a hang, an X, a word too many or a
    broken handshake.
    """
    text = text_of(verilog)
    widths = port_widths(text, top)
    mask = (1 << widths["i__payload"]) - 1
    traffic = Traffic(
        words=[int(word) & mask for word in words],
        count=count,
        idle=idle,
        stall=stall if "o__ready" in widths else 0.0,
        seed=seed,
        patience=patience,
    )
    trace = run_stream(
        text,
        top,
        {port: wire for port, wire in _WIRING.items() if port in widths},
        (widths["i__payload"], widths["o__payload"], 1),
        traffic,
        simulator=simulator,
        cycles=max(len(words), count),
        waves=waves,
    )
    for beat, bits in enumerate(trace.results):
        if bits.strip("01"):
            raise SimulationError(f"{top}: output beat {beat} holds X: {bits} (seed {seed})")
    if trace.fault:
        raise SimulationError(f"{top}: {trace.fault} (seed {seed})")
    cycles = trace.received[-1] - trace.sent[0] + 1 if count else 0
    return [int(bits, 2) for bits in trace.results], cycles

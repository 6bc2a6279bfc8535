"""The bench for anything with one stream in and one out. `sim.stream` wraps the design for it.

It wakes once a cycle, reads one word of flags, and touches other signals only when they matter.
"""

import random
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge

from sim.benches.job import given, hand_back
from sim.benches.traffic import Trace, Traffic

FLAGS = ("input ready", "output valid", "score valid", "framing_error")
QUIET_CYCLES = 48
"""So long without a beat, the design counts as full, or as finished."""


@cocotb.test()
async def stream(dut: Any) -> None:
    trace = Trace()
    trace.fault = await _exchange(dut, given(), trace)
    hand_back(trace)


async def _exchange(dut: Any, traffic: Traffic, trace: Trace) -> str | None:
    """Send all words and collect all results in `trace`. Returns the first rule broken."""
    words, count, idle, stall = traffic.words, traffic.count, traffic.idle, traffic.stall
    sent, received, results = trace.sent, trace.received, trace.results
    rng = random.Random(traffic.seed)
    edge, flags, control, word = FallingEdge(dut.clk), dut.flags, dut.control, dut.word
    result, score, width = dut.result, dut.score, len(dut.word)

    dut.rst.value, control.value, word.value = 1, 0, 0
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    await RisingEdge(dut.clk)
    await edge
    dut.rst.value = 0

    cycle = last_beat = last_control = 0
    valid, waiting = False, None
    # One long stall fills every queue, so that back-pressure reaches the input.
    flood_at = count // 3 if stall else None
    while True:
        if not valid and len(sent) < len(words):
            valid = not idle or rng.random() >= idle
            word.value = words[len(sent)] if valid else rng.getrandbits(width)
        ready = not stall or rng.random() >= stall
        if stall and not results and waiting is None:
            ready = False  # the first valid must come without ready
        if len(results) == flood_at:
            ready, flood_at = False, flood_at if cycle - last_beat < QUIET_CYCLES else None
        if last_control != (last_control := 2 * valid + ready):
            control.value = last_control

        await edge
        seen = str(flags.value)
        if seen.strip("01"):
            unknown = (name for name, bit in zip(FLAGS, seen, strict=True) if bit not in "01")
            return f"{' and '.join(unknown)} is X in cycle {cycle}"
        if seen[3] == "1":
            return f"framing_error rose in cycle {cycle}, though tlast was in its place"
        if seen[2] == "1":
            trace.scores.append(str(score.value))
        if valid and seen[0] == "1":
            sent.append(cycle)
            valid, last_beat = False, cycle
        if seen[1] == "1":
            payload = str(result.value)
            if len(results) == count:
                return f"an output beat came in cycle {cycle}, after all {count} that were due"
            if waiting not in (None, payload):
                return f"output beat {len(results)} changed in cycle {cycle}, before it was taken"
            waiting = None if ready else payload
            if ready:
                results.append(payload)
                received.append(cycle)
                last_beat = cycle
        elif waiting is not None:
            return f"valid fell in cycle {cycle}, before output beat {len(results)} was taken"

        cycle += 1
        if cycle - last_beat > QUIET_CYCLES:
            if len(results) == count and len(sent) == len(words):
                return None
            if cycle - last_beat > traffic.patience + QUIET_CYCLES:
                return (
                    f"hung after cycle {last_beat}: {len(sent)} of {len(words)} beats went in and "
                    f"{len(results)} of {count} came out (input ready {seen[0]}, output ready "
                    f"{ready:d}, {len(trace.scores)} score beats)"
                )

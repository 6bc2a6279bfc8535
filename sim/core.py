"""Simulating a whole core through its AXI4-Stream ports, and comparing it with the reference."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.benches.traffic import Trace, Traffic
from sim.compilers import Source, text_of
from sim.harness import Simulator
from sim.stream import PATIENCE, port_widths, run_stream
from sw.model.model import Model
from sw.model.ports import Flow, Ports, tdata_bits
from sw.model.tensor import Ints

_FAULTS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Run:
    """What came out of a core. After a hang there are fewer `values` than samples."""

    values: Ints
    by_gate: NDArray[np.bool_]
    scores: Ints
    """Of each miss, in order."""
    cycles_per_sample: float
    latency_cycles: int
    """From the first miss's first beat in to its last beat out, with nothing queued before it."""
    cycles: int
    faults: list[str]
    """Broken rules of the ports, which need no reference to see."""


def axis_words(flow: Flow, samples: np.ndarray, flags: np.ndarray) -> list[int]:
    """Beats as `{tuser, tlast, tdata}`, with each sample's flag on its last beat."""
    words, bits, beats = flow.pack(samples), tdata_bits(flow), flow.beats
    for row, flag in enumerate(flags):
        words[(row + 1) * beats - 1] |= (1 + 2 * bool(flag)) << bits
    return words


def run_core(
    verilog: Source,
    ports: Ports,
    codes: np.ndarray,
    outside: np.ndarray | None = None,
    *,
    top: str = "boxgate_core",
    idle: float = 0.0,
    stall: float = 0.0,
    seed: int = 0,
    simulator: Simulator = "auto",
    waves: Path | None = None,
    cycles: float | None = None,
    patience: int = PATIENCE,
) -> Run:
    """Stream encoded samples through a core.

    `idle` and `stall` are the shares of cycles with no input offered and no output taken. `cycles`
    is a guess at the run's length, for the choice of simulator. After `patience` cycles without a
    beat in or out, the core counts as hung.
    """
    inputs, outputs = tdata_bits(ports.samples), tdata_bits(ports.results)
    beats = ports.samples.beats
    words = axis_words(ports.samples, codes, np.zeros(len(codes)) if outside is None else outside)
    wiring = {
        "clk": "clk",
        "rst": "rst",
        "s_axis_tdata": f"word[{inputs - 1}:0]",
        "s_axis_tlast": f"word[{inputs}]",
        "s_axis_tuser": f"word[{inputs + 1}]",
        "s_axis_tvalid": "in_valid",
        "s_axis_tready": "in_ready",
        "m_axis_tdata": f"out_word[{outputs - 1}:0]",
        "m_axis_tlast": f"out_word[{outputs}]",
        "m_axis_tuser": f"out_word[{outputs + 1}]",
        "m_axis_tvalid": "out_valid",
        "m_axis_tready": "out_ready",
        "score_tdata": "score_word",
        "score_tvalid": "score_valid",
        "framing_error": "error",
    }
    count = len(codes) * ports.results.beats
    text = text_of(verilog)
    trace = run_stream(
        text,
        top,
        wiring,
        (inputs + 2, outputs + 2, port_widths(text, top)["score_tdata"]),
        Traffic(words=words, count=count, idle=idle, stall=stall, seed=seed, patience=patience),
        simulator=simulator,
        cycles=cycles or len(codes) * max(beats, ports.scores.beats, 8),
        waves=waves,
    )
    return _read(trace, ports)


def check_core(
    verilog: Source,
    model: Model,
    ports: Ports,
    codes: np.ndarray,
    outside: np.ndarray | None = None,
    **options: Any,
) -> tuple[Run, list[str]]:
    """Run a core as `run_core` does, and list where it differs from `model`."""
    run = run_core(verilog, ports, codes, outside, **options)
    expected = model.answer(codes, outside)
    misses = np.flatnonzero(~expected.by_gate)
    rows = np.arange(len(codes))
    faults = [
        *run.faults,
        *_differences("the gate's flag", run.by_gate, expected.by_gate, rows),
        *_differences("score", run.scores, model.scores(codes[misses]), misses),
        *_differences("answer", run.values, expected.values, rows),
    ]
    if len(run.scores) != len(misses):
        faults.append(f"scores came for {len(run.scores)} samples, but {len(misses)} are misses")
    return run, faults


def _differences(what: str, got: np.ndarray, expected: np.ndarray, samples: Ints) -> list[str]:
    rows = min(len(got), len(expected))
    got, expected = (
        a[:rows].reshape(rows, np.prod(a.shape[1:], dtype=int)) for a in (got, expected)
    )
    wrong = np.argwhere(got != expected)
    faults = [
        f"sample {samples[row]}: {what}{f' {at}' if got.shape[1] > 1 else ''} is "
        f"{got[row, at]:d}, and the reference has {expected[row, at]:d}"
        for row, at in wrong[:_FAULTS_SHOWN]
    ]
    if len(wrong) > _FAULTS_SHOWN:
        bad_rows, places = (np.unique(column) for column in wrong.T)
        where = f", at positions {places[:24].tolist()}" if got.shape[1] > 1 else ""
        faults.append(f"in all, {what} differs for {len(bad_rows)} of {rows} samples{where}")
    return faults


def _read(trace: Trace, ports: Ports) -> Run:
    faults = [trace.fault] if trace.fault else []
    beats = ports.results.beats
    values = _samples("m_axis_tdata", ports.results, trace.results, faults)
    for beat, bits in enumerate(trace.results):
        user, last, due = bits[0], bits[1], (beat + 1) % beats == 0
        if last != "01"[due] or user not in "01":
            faults.append(
                f"sample {beat // beats}, beat {beat % beats}: tlast {last}, tuser {user}"
            )
            break
    by_gate = np.array([bits[0] == "1" for bits in trace.results[beats - 1 :: beats]], bool)
    starts = np.array(trace.sent[:: ports.samples.beats], int)
    ends = np.array(trace.received[beats - 1 :: beats], int)
    first = int(by_gate.argmin()) if len(by_gate) else 0
    return Run(
        values=values if ports.results is ports.scores else values[:, 0],
        by_gate=by_gate,
        scores=_samples("score_tdata", ports.scores, trace.scores, faults),
        cycles_per_sample=_steady_cycles(ends, by_gate),
        latency_cycles=int(ends[first] - starts[first])
        if first < min(len(ends), len(starts))
        else 0,
        cycles=trace.received[-1] + 1 if trace.received else 0,
        faults=faults,
    )


def _samples(port: str, flow: Flow, payloads: list[str], faults: list[str]) -> Ints:
    """The whole samples in `payloads`. An X reads as 0, and is a fault outside the spare lanes."""
    whole = [bits[-flow.width :] for bits in payloads[: len(payloads) // flow.beats * flow.beats]]
    if any(bits.strip("01") for bits in whole):
        marks = [int(re.sub("[^0]", "1", bits.replace("1", "0")), 2) for bits in whole]
        for row, at in np.argwhere(flow.unpack(marks).reshape(-1, flow.tensor.size))[:1]:
            faults.append(f"{port} holds X, first in value {at} of its sample {row}")
        whole = [re.sub("[^1]", "0", bits) for bits in whole]
    if not whole:
        return np.zeros((0, *flow.tensor.shape), np.int64)
    return flow.unpack([int(bits, 2) for bits in whole])


def _steady_cycles(ends: Ints, by_gate: NDArray[np.bool_]) -> float:
    """Cycles a sample between results, which neither latency nor the filling of queues affects.

    A miss takes longer than a hit, so count from one miss to another where they span the run.
    """
    if len(ends) < 2:
        return float(ends.sum())
    misses = np.flatnonzero(~by_gate)
    spanning = len(misses) and 2 * (misses[-1] - misses[0]) >= len(ends)
    first, last = (misses[0], misses[-1]) if spanning else (0, len(ends) - 1)
    return float((ends[last] - ends[first]) / (last - first))

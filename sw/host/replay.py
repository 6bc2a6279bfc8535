"""Measuring the core's full rate from the board's own memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.client import Client
from sw.host.layout import Layout
from sw.model.model import Answers, Model
from sw.model.tensor import Ints

_MOST_ROWS = 2048
_MOST_LOADS = 32
_SHARE_TOLERANCE = 0.005
_LEAST_TIMED, _LEAST_TIMED_BEATS = 8, 512


@dataclass(frozen=True)
class Replay:
    """The board's counters. `floor` is the fewest cycles a sample that its memory can feed."""

    samples: int
    cycles: int
    by_gate: int
    floor: int

    @property
    def cycles_per_sample(self) -> float:
        return self.cycles / self.samples


def representative(by_gate: NDArray[np.bool_], count: int, rng: np.random.Generator) -> Ints:
    """At most `count` row numbers, shuffled, among which misses have their share of all rows."""
    if count >= len(by_gate):
        return rng.permutation(len(by_gate))
    return _deal(by_gate, count, 1, rng)[0]


def replay(client: Client, model: Model, encoded: Encoded) -> Replay:
    """Time the core on rows that stand for all of `encoded`, and check what it answered."""
    layout = client.layout
    capacity = min(layout.depth // layout.words, _MOST_ROWS)
    if not capacity:
        raise UserError(
            f"a sample takes {layout.words:,} words, and the replay memory has {layout.depth:,}",
            "stream without --replay; `boxgate sim` measures the core's cycles",
        )
    if not len(encoded.codes):
        raise UserError("there are no samples to replay", "pass data with at least one row")
    answers = model.answer(*encoded)
    samples = cycles = by_gate = 0
    for rows in _loads(answers.by_gate, capacity):
        rows = np.tile(rows, 2) if len(rows) * layout.words == 1 else rows  # a loop needs two words
        lap = len(rows) * layout.repeats
        laps = -(-max(_LEAST_TIMED, _LEAST_TIMED_BEATS // layout.ports.samples.beats) // lap)
        counted = client.replay(Encoded(encoded.codes[rows], encoded.outside[rows]), laps * lap)
        due = _counters(layout, answers, rows, laps * layout.repeats)
        if (counted.by_gate, counted.checksum) != due:
            raise UserError(
                "at full rate the board's answers differ from the reference's: its gate count and "
                f"checksum are {counted.by_gate} and {counted.checksum}, not {due[0]} and {due[1]}",
                "check the board's power supply, and load the design again with `boxgate program`",
            )
        samples += laps * lap
        cycles += counted.cycles
        by_gate += counted.by_gate
    return Replay(samples, cycles, by_gate, layout.words // layout.repeats)


def _loads(by_gate: NDArray[np.bool_], capacity: int) -> list[Ints]:
    """Rows for each load of the memory. Large samples need several to show the gate's share."""
    rng = np.random.default_rng(0)
    if len(by_gate) <= capacity:
        return [rng.permutation(len(by_gate))]
    share, loads = 1 - by_gate.mean(), []
    for count in range(1, _MOST_LOADS + 1):
        loads = _deal(by_gate, capacity, count, rng)
        if abs(1 - by_gate[loads].mean() - share) <= _SHARE_TOLERANCE * share:
            break
    return loads


def _deal(
    by_gate: NDArray[np.bool_], most: int, hands: int, rng: np.random.Generator
) -> list[Ints]:
    """Equal hands of at most `most` shuffled rows, with the misses spread evenly among them."""
    share = 1 - by_gate.mean()
    totals = hands * np.arange(most, most // 2, -1)
    errors = np.abs(np.round(totals * share) / totals - share)
    total = int(totals[np.maximum(errors, _SHARE_TOLERANCE * share / 4).argmin()])
    misses = round(total * share)
    kinds = (np.flatnonzero(~by_gate), misses), (np.flatnonzero(by_gate), total - misses)
    rows = np.concatenate([np.resize(rng.permutation(kind), count) for kind, count in kinds])
    return [rng.permutation(rows[hand::hands]) for hand in range(hands)]


def _counters(layout: Layout, answers: Answers, rows: Ints, times: int) -> tuple[int, int]:
    """The gate count and checksum that are due after `times` turns of each row."""
    flow = layout.ports.results
    firsts = answers.values[rows].reshape(len(rows), -1)[:, flow.slots[:, 0]]
    checksum = int((firsts % (1 << min(flow.tensor.bits, 16))).sum())
    return int(answers.by_gate[rows].sum()) * times, checksum * times % (1 << 16)

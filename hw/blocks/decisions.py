"""The decisions: from scores to a class number."""

from collections.abc import Sequence
from operator import gt, lt

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value, unsigned

from boards.table import Resources
from hw.blocks.block import Beat, Free
from hw.blocks.ranking import (
    SHORTLIST_LATENCY,
    Entry,
    best,
    best_latency,
    best_resources,
    shortlist,
    shortlist_resources,
)
from hw.counters import counter
from hw.heap import Sum, Term
from hw.logic import at_least, cast, delay, hold, levels, pick, shape_of
from hw.rom import ROM_LATENCY, rom, rom_resources
from sw.model.decisions import Argmax, Decision, Nearest, Vote
from sw.model.ports import Flow


class Decider(Free):
    def __init__(self, stage: Decision, takes: Flow) -> None:
        self.name = type(stage).__name__.lower()
        self.takes, self.gives = takes, Flow(stage.output(takes.tensor), 1)
        self._score = shape_of(*takes.tensor.limits)
        self._class_bits = self.gives.tensor.bits

    def _entries(
        self, m: Module, i: Beat, worst: int, tags: np.ndarray, bits: int
    ) -> tuple[list[Entry], Value]:
        """Each lane's score with its tag, `ROM_LATENCY` cycles on. Spare lanes score `worst`."""
        beat, last = counter(m, self.takes.beats, i.valid)
        entries = []
        for score, slots in zip(i.values, self.takes.slots.T, strict=True):
            key = cast(Mux(last, worst, score) if slots[-1] < 0 else score, self._score)
            tag = rom(m, tags[slots].tolist(), bits, beat)
            entries.append(Entry(delay(m, key, ROM_LATENCY), tag))
        return entries, delay(m, i.valid, ROM_LATENCY, reset=True)


class Sign(Decider):
    """`Argmax` of a single score."""

    latency = 1
    resources = Resources(lut=5, ff=2)

    def build(self, m: Module, i: Beat) -> Beat:
        above = at_least(i.values[0], 1, self.takes.tensor.limits)
        return Beat([delay(m, above)], delay(m, i.valid, reset=True))


class Largest(Decider):
    """`Argmax`, on any number of lanes."""

    def __init__(self, stage: Argmax, takes: Flow) -> None:
        super().__init__(stage, takes)
        self.latency = best_latency(takes.lanes)
        self.resources = best_resources(takes.lanes, self._score.width, self._class_bits)
        if takes.beats > 1:
            self.latency += ROM_LATENCY + SHORTLIST_LATENCY
            self.resources += shortlist_resources(1, self._score.width, self._class_bits)
            self.resources += rom_resources(self._class_bits, takes.beats) * takes.lanes
            self.resources += Resources(lut=self._score.width, ff=2 * takes.width)

    def build(self, m: Module, i: Beat) -> Beat:
        if self.takes.beats == 1:
            keys = [cast(value, self._score) for value in i.values]
            entries = [Entry(key, Const(n, self._class_bits)) for n, key in enumerate(keys)]
            return Beat([best(m, entries, gt).tag], delay(m, i.valid, self.latency, reset=True))
        worst, numbers = self.takes.tensor.limits[0], np.arange(self.takes.tensor.size)
        entries, valid = self._entries(m, i, worst, numbers, self._class_bits)
        valid = delay(m, valid, best_latency(len(entries)), reset=True)
        (winner,), done = shortlist(m, best(m, entries, gt), valid, 1, self.takes.beats, gt)
        return Beat([winner.tag], done)


class Election:
    """The first class with the most ballots, of which each class has `ballots` bits."""

    def __init__(self, classes: int, ballots: int) -> None:
        self._class = shape_of(0, classes - 1)
        self._tally = Sum([Term(unsigned(1))] * ballots, 0, shape_of(0, ballots))
        self.latency = self._tally.latency + best_latency(classes)
        self.resources = self._tally.resources * classes
        self.resources += best_resources(classes, self._tally.shape.width, self._class.width)

    def build(self, m: Module, ballots: Sequence[Sequence[Value]]) -> Value:
        tallies = [self._tally.build(m, each) for each in ballots]
        return best(m, [Entry(key, Const(n, self._class)) for n, key in enumerate(tallies)], gt).tag


class Voter(Decider):
    """`Vote`, on a whole row of scores."""

    def __init__(self, stage: Vote, takes: Flow) -> None:
        super().__init__(stage, takes)
        self.stage, self._election = stage, Election(stage.classes, stage.classes - 1)
        self.latency = 2 + self._election.latency
        contest = Resources(lut=self._score.width * 6 // 5 + 2, ff=self._score.width + 2)
        self.resources = contest * len(stage.contests) + self._election.resources

    def build(self, m: Module, i: Beat) -> Beat:
        ballots: list[list[Value]] = [[] for _ in range(self.stage.classes)]
        low, high = self.takes.tensor.limits
        for first, second, a, b in self.stage.contests:
            x, y = (cast(i.values[n], self._score) for n in (a, b))
            wins = delay(m, at_least(delay(m, x + y), 1, (2 * low, 2 * high)))
            ballots[first].append(wins)
            ballots[second].append(~wins)
        valid = delay(m, i.valid, self.latency, reset=True)
        return Beat([self._election.build(m, ballots)], valid)


class Neighbours(Decider):
    """`Nearest`: a shortlist for each lane, then one of those lists, then an election.

    The lists are merged an entry a cycle while the next sample comes in, so a sample must last
    `k` beats for each lane.
    """

    def __init__(self, stage: Nearest, takes: Flow) -> None:
        super().__init__(stage, takes)
        self.stage, self._election = stage, Election(stage.classes, stage.k)
        self._merged = takes.lanes * stage.k if takes.lanes > 1 else 0
        self._index_bits = takes.tensor.size.bit_length() if self._merged else 0
        key, tag = self._score.width, self._index_bits + self._class_bits
        self.latency = ROM_LATENCY + SHORTLIST_LATENCY + 1 + self._election.latency
        lane = shortlist_resources(stage.k, key, tag) + rom_resources(tag, takes.beats)
        self.resources = lane * takes.lanes + self._election.resources
        self.resources += Resources(lut=stage.k * stage.classes, ff=2 * takes.width)
        if self._merged:
            self.latency += self._merged + levels(self._merged, 4) + SHORTLIST_LATENCY
            bits = self._merged * (key + tag)
            self.resources += Resources(lut=bits // 3, ff=bits * 4 // 3)
            self.resources += shortlist_resources(stage.k, key + self._index_bits, self._class_bits)

    def build(self, m: Module, i: Beat) -> Beat:
        stage, worst = self.stage, self.takes.tensor.limits[1]
        tags = stage.owners | np.arange(len(stage.owners)) << self._class_bits
        entries, valid = self._entries(m, i, worst, tags, self._class_bits + self._index_bits)
        lists = [shortlist(m, entry, valid, stage.k, self.takes.beats, lt) for entry in entries]
        nearest, done = self._merge(m, lists) if self._merged else lists[0]
        ballots = [[delay(m, entry.tag == n) for entry in nearest] for n in range(stage.classes)]
        valid = delay(m, done, 1 + self._election.latency, reset=True)
        return Beat([self._election.build(m, ballots)], valid)

    def _merge(
        self, m: Module, lists: Sequence[tuple[list[Entry], Value]]
    ) -> tuple[list[Entry], Value]:
        """The index joins the key here, since the lanes' entries no longer come in order."""
        bits, merging = self._class_bits, Signal()
        words = [
            hold(m, Cat(entry.tag, entry.key), done) for entries, done in lists for entry in entries
        ]
        index, last = counter(m, self._merged, merging)
        m.d.sync += merging.eq(lists[0][1] | (merging & ~last))
        word = pick(m, words, index)
        valid = delay(m, merging, levels(self._merged, 4), reset=True)
        key = word[bits:].as_signed() if self._score.signed else word[bits:]
        return shortlist(m, Entry(key, word[:bits]), valid, self.stage.k, self._merged, lt)

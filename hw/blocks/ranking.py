"""Finding the best keys: across the lanes of a beat, and across the beats of a sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value

from boards.table import Resources
from hw.counters import counter
from hw.logic import cast, delay, levels, tree

Order = Callable[[Value, Value], Value]
"""Whether one key is strictly better than another: `operator.lt` or `operator.gt`."""


@dataclass(frozen=True)
class Entry:
    """A key, and what goes with it. Of equal keys, the earlier wins."""

    key: Value
    tag: Value

    @property
    def word(self) -> Value:
        return Cat(self.key, self.tag)

    def unpack(self, word: Value) -> Entry:
        return Entry(cast(word, self.key.shape()), word[len(self.key) :])


def best(m: Module, entries: Sequence[Entry], order: Order) -> Entry:
    """The best of one beat, after `best_latency` cycles."""

    def better(pair: Sequence[Entry]) -> Entry:
        if len(pair) == 1:
            return pair[0].unpack(delay(m, pair[0].word, 2))
        a, b = pair
        return a.unpack(
            delay(m, Mux(delay(m, order(b.key, a.key)), delay(m, b.word), delay(m, a.word)))
        )

    return tree(entries, 2, better)


def best_latency(count: int) -> int:
    return 2 * levels(count, 2)


def best_resources(count: int, key: int, tag: int) -> Resources:
    last = Resources(lut=key) if count > 1 else Resources()  # the winner's key goes unused
    return Resources(lut=key + (key + 1) // 2 + tag // 2, ff=3 * (key + tag)) * (count - 1) - last


SHORTLIST_LATENCY = 2


def shortlist(
    m: Module, new: Entry, valid: Value, k: int, beats: int, order: Order
) -> tuple[list[Entry], Value]:
    """The best `k` of each run of `beats` entries, in order, and the cycle in which they stand.

    Comparing and inserting in one cycle would limit the clock. So an entry is compared with the
    list as it was before the last insertion, and with that entry; how the list then moved says
    which of those results holds for each place.
    """
    places = [new.unpack(Signal(len(new.word), name="place", reset_less=True)) for _ in range(k)]
    waiting, inserting = new.unpack(delay(m, new.word)), delay(m, valid, reset=True)
    beats_last = delay(m, order(new.key, waiting.key))
    beats_old = [delay(m, order(new.key, place.key)) for place in places]
    _, last = counter(m, beats, inserting)
    filled, moved = Signal(k), Signal(k)

    moves: list[Value] = []
    for n, place in enumerate(places):
        if_moved = Mux(moved[n - 1], beats_old[n - 1], beats_last) if n else beats_last
        moves.append(inserting & (~filled[n] | Mux(moved[n], if_moved, beats_old[n])))
        entering = Mux(moves[n - 1], places[n - 1].word, waiting.word) if n else waiting.word
        with m.If(moves[n]):
            m.d.sync += place.word.eq(entering)
    m.d.sync += moved.eq(Cat(*moves))
    with m.If(inserting):
        m.d.sync += filled.eq(Mux(last, 0, Cat(Const(1, 1), filled)))
    return places, delay(m, inserting & last, reset=True)


def shortlist_resources(k: int, key: int, tag: int) -> Resources:
    luts = (k + 1) * (key // 2 + 3) + (k - 1) * (key + tag) + 12
    return Resources(lut=luts, ff=(k + 1) * (key + tag + 3) + 12)

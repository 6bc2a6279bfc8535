"""How a matrix lies on the MAC array: which weights meet which multiplier, and when."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from amaranth import Shape

from hw import dsp
from hw.logic import Limits, shape_of
from sw.model.stages import Dense, Distance
from sw.model.tensor import Ints, Tensor, bits_for

MAX_CHAIN = 8
"""DSPs in a cascade. Longer ones would save adders, but cost latency and guard bits."""


def _signed_bits(limits: Limits) -> int:
    return bits_for(min(limits[0], -1), limits[1])


class Matrix:
    """What the array needs to know of a stage, worked out once for all its layouts."""

    def __init__(self, stage: Dense | Distance, x: Tensor) -> None:
        self.x, self.y = x, stage.output(x)
        self.norm = isinstance(stage, Distance)
        """Whether the result is `bias + |x|² - 2 weights @ x`, and not `bias + weights @ x`."""
        self.weights = stage.centres if isinstance(stage, Distance) else stage.weights
        self.bias = stage.dense.bias if isinstance(stage, Distance) else stage.bias
        self.limits = min(int(self.weights.min()), 0), max(int(self.weights.max()), 0)
        used, inputs = self.weights != 0, np.arange(x.channels)
        self.first = np.where(used, inputs, x.channels).min(axis=1)
        self.last = np.where(used, inputs, -1).max(axis=1)


@dataclass(frozen=True)
class Schedule:
    """The array's steps for one pixel. Each multiplies one beat by one group of rows.

    Every beat is held for its `holds` steps. Partial sums go round a `ring` of accumulators, and
    `opens` and `closes` say, for each turn of it, whether its sums start there, and end there.
    """

    holds: list[int]
    ring: int
    opens: list[bool]
    closes: list[bool]

    @classmethod
    def full(cls, folds: int, groups: int) -> Schedule:
        ends = [True] + [False] * (folds - 1)
        return cls([groups] * folds, groups, ends, ends[::-1])

    @classmethod
    def banded(cls, folds: int, first: Ints, last: Ints) -> Schedule | None:
        """Skip the zeros, if each group needs only beats from where the one before ended."""
        ends = np.maximum.accumulate(last).clip(min=0)
        before = np.concatenate([[-1], ends[:-1]])
        if (first < before).any():
            return None
        ends[-1] = folds - 1
        starts = np.minimum(np.minimum(first, before + 1), ends)
        steps = [(f, a, b) for a, b in zip(starts, ends, strict=True) for f in range(a, b + 1)]
        holds = np.bincount([fold for fold, _, _ in steps]).tolist()
        return cls(holds, 1, [f == a for f, a, _ in steps], [f == b for f, _, b in steps])

    @property
    def steps(self) -> int:
        return self.ring * len(self.opens)

    def tiles(self) -> tuple[Ints, Ints]:
        """Each step's beat, and its group."""
        folds = np.repeat(np.arange(len(self.holds)), self.holds)
        turns = np.cumsum(self.opens) - 1
        return folds, (turns[:, None] * self.ring + np.arange(self.ring)).ravel()


@dataclass(frozen=True)
class Layout:
    """`columns` of `lanes` multipliers. Each column works on `fields` rows at once.

    Narrow weights share a DSP: they lie `field_bits` apart in its wide port, and so do their
    products in its result. A weight too wide for its port is cut into `limbs`, a column for each.
    With `fabric`, the multipliers are LUTs instead.
    """

    matrix: Matrix
    lanes: int
    columns: int
    fields: int = 1
    fabric: bool = False

    @property
    def rows(self) -> int:
        """Rows of the matrix in a group."""
        return self.columns * self.fields

    @property
    def folds(self) -> int:
        return -(-self.matrix.x.channels // self.lanes)

    @property
    def groups(self) -> int:
        """For a Distance there is one more, the first, which multiplies the sample by itself."""
        return -(-self.matrix.y.channels // self.rows) + self.matrix.norm

    @cached_property
    def schedule(self) -> Schedule:
        matrix, banded = self.matrix, None
        if not matrix.norm:
            starts = np.arange(0, matrix.y.channels, self.rows)
            first = np.minimum.reduceat(matrix.first, starts) // self.lanes
            last = np.maximum.reduceat(matrix.last, starts) // self.lanes
            banded = Schedule.banded(self.folds, first, last)
        return banded or Schedule.full(self.folds, self.groups)

    @cached_property
    def swapped(self) -> bool:
        """Whether the sample needs the DSP's wide port, which leaves weights the narrow one."""
        return _signed_bits(self.matrix.x.limits) > dsp.NARROW

    @property
    def port_bits(self) -> int:
        return dsp.NARROW if self.swapped else dsp.WIDE

    @cached_property
    def limbs(self) -> int:
        matrix = self.matrix
        bits = max(_signed_bits(matrix.limits), _signed_bits(matrix.x.limits) * matrix.norm)
        needed = -(-(bits - 1) // (self.port_bits - 1))
        return 1 if self.fabric else max(needed, 1)

    @cached_property
    def _limb_limits(self) -> Limits:
        top = 1 << self.port_bits - 1
        return self.matrix.limits if self.limbs == 1 else (-top, top - 1)

    @cached_property
    def _product_limits(self) -> Limits:
        inputs = self.matrix.x.limits
        products = [0, *(x * w for x in inputs for w in self._limb_limits)]
        products += [x * x for x in inputs if self.matrix.norm and self.limbs == 1]
        return min(products), max(products)

    def _field_bits(self, chain: int) -> int:
        low, high = self._product_limits
        return bits_for(0, chain * (high - low))

    @cached_property
    def chain(self) -> int:
        """DSPs in each cascade: as many as the fields have guard bits for, or 0 if not even one."""
        if self.fabric:
            return 1
        for longest in range(MAX_CHAIN, 0, -1):
            length = -(-self.lanes // -(-self.lanes // longest))
            bits = self._field_bits(length)
            spread = sum(1 << field * bits for field in range(self.fields))
            word = self._limb_limits[0] * spread, self._limb_limits[1] * spread
            if _signed_bits(word) <= self.port_bits and self.fields * bits <= dsp.SUM:
                return length
        return 0

    @cached_property
    def chains(self) -> list[range]:
        """The lanes of each cascade in a column."""
        cuts = [*range(0, self.lanes, self.chain), self.lanes]
        return [range(*pair) for pair in pairwise(cuts)]

    @cached_property
    def field_bits(self) -> int:
        return self._field_bits(self.chain)

    @property
    def offset(self) -> int:
        """What each field of a cascade starts from, so that none borrows from the next."""
        return 0 if self.fabric else -self.chain * self._product_limits[0]

    @cached_property
    def stored(self) -> list[list[Shape]]:
        """Each limb's fields in memory. A negative field borrows from the next."""
        bits = self.port_bits - 1
        low, high = (limit >> bits * (self.limbs - 1) for limit in self.matrix.limits)
        top = [shape_of(low - (field > 0 and low < 0), high) for field in range(self.fields)]
        return [[shape_of(0, (1 << bits) - 1)]] * (self.limbs - 1) + [top]

    def weights(self) -> Ints:
        """What memory holds, as (limbs, columns, lanes, steps, fields)."""
        matrix = self.matrix
        padded = np.zeros((self.groups * self.rows, self.folds * self.lanes), np.int64)
        padded[self.rows * matrix.norm :][: matrix.y.channels, : matrix.x.channels] = matrix.weights
        folds, groups = self.schedule.tiles()
        tiles = padded.reshape(self.groups, self.columns, self.fields, self.folds, self.lanes)
        weights = tiles[groups, :, :, folds].transpose(1, 3, 0, 2).copy()
        for field in range(1, self.fields):
            weights[..., field] -= weights[..., field - 1] < 0
        bits = self.port_bits - 1
        lower = [weights >> limb * bits & (1 << bits) - 1 for limb in range(self.limbs - 1)]
        return np.stack([*lower, weights >> len(lower) * bits])

    def biases(self) -> list[list[int]]:
        """What to add to each group's sums, as (rows, groups): the bias, less the offsets."""
        matrix = self.matrix
        limbs = sum(1 << limb * (self.port_bits - 1) for limb in range(self.limbs))
        steps = np.bincount(self.schedule.tiles()[1])[matrix.norm :].astype(object)
        excess = steps * self.offset * len(self.chains) * limbs
        bias = np.pad(matrix.bias, (0, -len(matrix.bias) % self.rows)).astype(object)
        # A Distance adds the norm and twice the complement of each sum, and -2s = 2(~s) + 2.
        return (bias.reshape(-1, self.rows).T + (excess + 2 if matrix.norm else -excess)).tolist()

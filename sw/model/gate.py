"""The gate: boxes that answer the easy samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sw.model.stages import Stage, run, tensors
from sw.model.tensor import Ints, Tensor

MISS = -1
OPEN = 2**62
"""A box's `low` is `-OPEN`, or its `high` is `OPEN`, on a side that it does not bound."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate:
    """Boxes, faces included, over the flattened outputs of `stages` (the inputs, if none).

    `low` and `high` are (boxes, features), and `owners` has each box's class. The first box that
    holds a sample answers. If `exclusive`, a sample in several boxes is a miss instead, as in the
    paper. `k` is the share that it answered in validation, which sizes the hardware behind it.
    """

    low: Ints
    high: Ints
    owners: Ints
    k: float
    exclusive: bool = False
    stages: tuple[Stage, ...] = ()

    def features(self, x: Tensor) -> Tensor:
        """What the boxes are drawn over, for inputs `x`."""
        features = tensors(self.stages, x)[-1]
        if not self.low.shape == self.high.shape == (len(self.owners), features.size):
            raise ValueError(f"boxes of shape {self.low.shape} cannot bound {features.size} values")
        return features

    @property
    def comparators(self) -> int:
        return int((self.low > -OPEN).sum() + (self.high < OPEN).sum())

    @cached_property
    def _sides(self) -> list[Sequence[tuple[np.ufunc, int, int]]]:
        return [
            [(np.greater_equal, f, int(low[f])) for f in np.flatnonzero(low > -OPEN).tolist()]
            + [(np.less_equal, f, int(high[f])) for f in np.flatnonzero(high < OPEN).tolist()]
            for low, high in zip(self.low, self.high, strict=True)
        ]

    def inside(self, x: Ints) -> np.ndarray:
        """Which boxes hold which samples: (boxes, rows) of bool."""
        values = run(self.stages, x).reshape(len(x), self.low.shape[1])
        columns = np.ascontiguousarray(values.T)
        inside = np.ones((len(self.owners), len(x)), bool)
        for holds, sides in zip(inside, self._sides, strict=True):
            for compare, feature, bound in sides:
                holds &= compare(columns[feature], bound)
        return inside

    def __call__(self, x: Ints) -> Ints:
        """Each sample's class, or `MISS`."""
        inside = self.inside(x)
        answered = inside.sum(axis=0) == 1 if self.exclusive else inside.any(axis=0)
        return np.where(answered, self.owners[inside.argmax(axis=0)], MISS)

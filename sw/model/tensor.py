"""What passes between stages: a shape, and the range of each channel."""

import math
from dataclasses import dataclass
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


def bits_for(low: SupportsInt, high: SupportsInt) -> int:
    """Bits that hold `low` to `high`: two's complement if `low` is negative, else unsigned."""
    low, high = int(low), int(high)
    if low < 0:
        return max((~low).bit_length(), max(high, 0).bit_length()) + 1
    return max(high.bit_length(), 1)


@dataclass(frozen=True, eq=False)
class Tensor:
    """One sample's shape, channels last, and each channel's lowest and highest value."""

    shape: tuple[int, ...]
    low: Ints
    high: Ints

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            limit = np.asarray(getattr(self, name), np.int64)
            object.__setattr__(self, name, np.broadcast_to(limit, self.shape[-1:]))

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def positions(self) -> int:
        """Pixels of an image, steps of a signal, 1 for a row of a table."""
        return math.prod(self.shape[:-1])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def limits(self) -> tuple[int, int]:
        """Lowest and highest value of any channel, inclusive."""
        return int(self.low.min()), int(self.high.max())

    @property
    def bits(self) -> int:
        return bits_for(*self.limits)

    @property
    def signed(self) -> bool:
        return self.limits[0] < 0

    def flat(self) -> Tensor:
        """The same values as one row."""
        low, high = (np.tile(limit, self.positions) for limit in (self.low, self.high))
        return Tensor((self.size,), low, high)

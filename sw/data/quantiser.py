"""The encoder's inner loop. Every prediction passes here, so it makes few passes, all in cache."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from sw.data.encoder import Encoder

_CHUNK_VALUES = 1 << 14


class Quantiser:
    """Turns flat rows of numbers into `encoder`'s codes."""

    def __init__(self, encoder: Encoder) -> None:
        self._size, self._channels = math.prod(encoder.shape), encoder.shape[-1]
        self._step = max(_CHUNK_VALUES // self._size, 1)
        self._curves = dict(zip(encoder.ranked, encoder.curves, strict=True))
        self._unscaled = (encoder.scale == 1).all() and not (encoder.offset.any() or self._curves)
        self._safe = int(encoder.low.max()), int(encoder.high.min())
        self._fill = np.rint(self._curved(encoder.fill[None])[0] * encoder.scale + encoder.offset)
        # NumPy is slow to broadcast over short rows, so these run along a whole chunk.
        length = self._step * self._size
        self._tiled = [
            np.resize(each.astype(float), length)
            if np.ptp(each)
            else np.broadcast_to(float(each[0]), length)
            for each in (encoder.scale, encoder.offset, encoder.low, encoder.high)
        ]

    def __call__(
        self, values: np.ndarray, codes: np.ndarray, outside: np.ndarray, gaps: np.ndarray
    ) -> None:
        """Write `codes`, mark the rows `outside`, and add to the `gaps` at each place in a row."""
        if self._unscaled and values.dtype.kind != "f":
            if self._safe[0] <= int(values.min()) and int(values.max()) <= self._safe[1]:
                codes[:] = values
                return
        if self._curves:
            values = self._curved(values)
        size, buffer = self._size, np.empty(self._step * self._size)
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, len(values), self._step):
                x = values[start : start + self._step].ravel()
                y = buffer[: len(x)]
                scale, offset, low, high = (each[: len(x)] for each in self._tiled)
                if self._unscaled:
                    np.rint(x, out=y, dtype=float)
                else:
                    np.multiply(x, scale, out=y)
                    y += offset
                    np.rint(y, out=y)
                inside = y >= low
                inside &= y <= high
                if not inside.all():
                    at = np.flatnonzero(~inside)
                    missing = np.isnan(x[at])
                    gaps += np.bincount(at[missing] % size, minlength=size)
                    outside[start + at[~missing] // size] = True
                    # Infinity times a constant channel's scale of 0 is NaN too.
                    stand_in = np.where(np.isnan(y[at]), self._fill[at % self._channels], y[at])
                    y[at] = stand_in.clip(low[at], high[at])
                codes[start : start + self._step] = y.reshape(-1, size)

    def _curved(self, values: np.ndarray) -> np.ndarray:
        by_channel = np.array(values.reshape(-1, self._channels).T, float, order="C")
        for channel, curve in self._curves.items():
            by_channel[channel] = np.interp(by_channel[channel], *curve)
        return by_channel.T.reshape(values.shape)

"""Choosing how each channel's values map to codes."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Scaling = Literal["auto", "standard", "range", "rank"]

HEADROOM = 1 / 8
"""The least room on each side of a channel's training range, as a share of that range."""
_HEAVY = 14.0  # a range of more standard deviations than this has a heavy tail
_SPARSE = 5.0  # a flag or a rank spans at most so many, or a rare value would swamp all distances
_CATEGORY = 1.5  # the height of a one-hot code, in standard deviations
_KNOTS = 33


@dataclass
class Scales:
    """A value's code is `round(curve(value) * scale + offset)`, from 0 to `top`."""

    scale: np.ndarray
    offset: np.ndarray
    top: int
    curves: dict[int, np.ndarray] = field(default_factory=dict)


def choose(
    values: np.ndarray, onehot: np.ndarray, bits: int, scaling: Scaling, *, tails: bool
) -> Scales:
    """Scales for finite `values` of shape (rows, channels). `onehot` marks the categories.

    Heavy `tails` are looked for only in tables: in an image or a signal they are what matters.
    """
    top = 2**bits - 1
    low, high = values.min(axis=0), values.max(axis=0)
    span = high - low
    widest = 2 * (top + 1) ** 0.5  # standard deviations that so few codes can usefully cover
    heavy = tails & (span > min(_HEAVY, widest) * _deviation(values, span))
    if scaling == "auto" and not onehot.any() and _on_one_scale(values, low, high):
        ones = np.ones(len(span))
        if high.max() <= top and (values == values.round()).all():
            return Scales(ones, 0 * ones, 2 ** int(high.max()).bit_length() - 1)
        if heavy.mean() < 0.5:
            return Scales(ones * top / (high.max() * (1 + HEADROOM)), 0 * ones, top)
    if scaling == "range" or (scaling == "auto" and not tails):
        scale = _ratio(top / (1 + 2 * HEADROOM), span)
        offset = top / 2 - scale * (low + high) / 2
        return Scales(np.where(onehot, top // 2 + 1, scale), np.where(onehot, 0, offset), top)

    flag = ((values == low) | (values == high)).all(axis=0)
    ranked = ~flag & (heavy if scaling == "auto" else scaling == "rank")
    curves = {int(n): _rank_curve(values[:, n]) for n in np.flatnonzero(ranked)}
    values = values.copy()
    for n, curve in curves.items():
        values[:, n] = np.interp(values[:, n], *curve)
    low, high = values.min(axis=0), values.max(axis=0)
    span = high - low
    unit = np.maximum(_deviation(values, span), (flag | ranked) * span / _SPARSE)
    reach = min(max(_ratio(span, unit)[~onehot].max(initial=0), 2 * _CATEGORY), widest)
    codes_a_unit = top / (reach * (1 + 2 * HEADROOM))
    scale = _ratio(codes_a_unit, unit)
    half = np.minimum(span, reach * unit) / 2
    middle = np.minimum(np.maximum(values.mean(axis=0), low + half), high - half)
    height = max(round(_CATEGORY * codes_a_unit), 1)
    offset = top / 2 - scale * middle
    return Scales(np.where(onehot, height, scale), np.where(onehot, 0, offset), top, curves)


def _ratio(above: np.ndarray | float, below: np.ndarray) -> np.ndarray:
    """0 for a constant channel, which the model then ignores."""
    return np.divide(above, below, out=np.zeros(len(below)), where=below > 0)


def _deviation(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    """Taken within the range, so that a constant gives exactly 0 and no square overflows."""
    return ((values - values[0]) * _ratio(1, span)).std(axis=0) * span


def _on_one_scale(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Like pixels: from 0 up, and each channel covers much of the range or is seldom lit."""
    covers = high - low >= high.max() / 3
    seldom = np.count_nonzero(values, axis=0) < len(values) / 10
    from_zero = low.min() >= 0 and np.median(low) < high.max() / 4
    return bool(from_zero and covers.mean() > 0.5 and (covers | seldom).all())


def _rank_curve(values: np.ndarray) -> np.ndarray:
    """Knots, as (values, ranks). It goes on rising past the data, so that outliers saturate."""
    ordered = np.sort(values)
    x = np.unique(ordered[np.linspace(0, len(ordered) - 1, _KNOTS).astype(int)])
    if len(x) < _KNOTS // 2:  # most values are equal, so spread the knots over the others
        distinct = np.unique(ordered)
        x = np.union1d(x, distinct[np.linspace(0, len(distinct) - 1, _KNOTS // 2).astype(int)])
    rank = (ordered.searchsorted(x, "left") + ordered.searchsorted(x, "right")) / (2 * len(values))
    ends = [np.r_[k[0] - 8 * np.ptp(k), k, k[-1] + 8 * np.ptp(k)] for k in (x, rank)]
    return np.array(ends)

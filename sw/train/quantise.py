"""From a floating-point classifier to integer stages."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from sw.model.decisions import Argmax
from sw.model.stages import Dense, Distance, Lookup, Rescale, Stage, run, tensors
from sw.model.tensor import Ints, Tensor
from sw.train.classifiers import Classifier, KernelMachine, Linear, Neighbours, Scorer

Stages = tuple[Stage, ...]

_CHUNK_VALUES = 1 << 18
_CALIBRATION_ROWS = 4000
_NARROW_BITS = 6
_NARROW_CENTRES = (-128, 127)
"""With such inputs and centres, one multiplier does two products."""


@dataclass(frozen=True)
class Precision:
    """Bits of the output weights, and of the kernel table's addresses and values."""

    weights: int
    address: int
    values: int
    interpolate: bool = False


PRECISIONS = (
    Precision(8, 8, 8),
    Precision(10, 8, 10),
    Precision(12, 9, 12),
    Precision(14, 10, 14),
    Precision(16, 8, 16, interpolate=True),
    Precision(18, 10, 20, interpolate=True),
    Precision(18, 12, 24, interpolate=True),
    Precision(24, 12, 24, interpolate=True),
)
_LINEAR_BITS = (4, 5, 6, 7, 8, 10, 12, 15, 18, 24)


def classify(stages: Stages, x: Tensor, codes: np.ndarray) -> Ints:
    step = max(_CHUNK_VALUES // max(t.size for t in tensors(stages, x)), 16)
    parts = (codes[n : n + step].astype(np.int64) for n in range(0, max(len(codes), 1), step))
    return np.concatenate([run(stages, part)[:, 0] for part in parts])


def cheapest[T](choices: Iterable[T], loss: Callable[[T], float], allowed: float) -> T:
    """The first choice that loses no more than `allowed`, or else the one that loses least."""
    tried: list[tuple[float, T]] = []
    for choice in choices:
        tried.append((loss(choice), choice))
        if tried[-1][0] <= allowed:
            break
    return min(tried, key=lambda pair: pair[0])[1]


def versions(classifier: Classifier, x: Tensor, points: np.ndarray) -> Iterator[Stages]:
    """Integer versions of `classifier`, cheapest first. `points` are typical inputs."""
    points = points[:_CALIBRATION_ROWS].astype(np.int64)
    if isinstance(classifier, Linear):
        for bits in _LINEAR_BITS:
            yield _decide(classifier, classifier.weights, classifier.bias, points, bits)
        return
    assert isinstance(classifier, KernelMachine | Neighbours)
    for front, recoded, narrow in _input_widths(classifier, x):
        centres = np.rint(recoded.centres).astype(np.int64)
        centres = centres.clip(*_NARROW_CENTRES) if narrow else centres
        if isinstance(recoded, Neighbours):
            yield (*front, Distance(centres), recoded.decision)
            continue
        given, seen = tensors(front, x)[-1], run(front, points)
        for precision in PRECISIONS[:3] if narrow else PRECISIONS:
            yield front + _kernel_stages(recoded, centres, given, seen, precision)


def _input_widths(
    classifier: KernelMachine | Neighbours, x: Tensor
) -> Iterator[tuple[Stages, KernelMachine | Neighbours, bool]]:
    """Stages that change the inputs' width, the classifier behind them, and whether it is narrow.

    Moved centres lie between the codes. Rounding them may allow fewer bits, or call for more.
    """
    if not classifier.moved:
        yield (), classifier, False
        return
    low, high = x.limits
    for bits in sorted({min(max(x.bits, 5), _NARROW_BITS), _NARROW_BITS, max(x.bits, 8)}):
        scale = 2.0 ** (bits - x.bits)
        if bits < x.bits:
            shift = x.bits - bits
            front = (Rescale(np.array(shift), np.array(low >> shift), np.array(high >> shift)),)
        else:
            front = (Lookup(np.arange(low, high + 1) * int(scale), low, 0),) * (bits > x.bits)
        yield front, classifier.recoded(scale, min(scale - 1, 0) / 2), bits <= _NARROW_BITS


def power_of_two_scale(largest: float, bits: int) -> float:
    """The largest power of two that keeps `largest` within signed `bits`. Ties survive it."""
    return 2.0 ** math.floor(math.log2((2 ** (bits - 1) - 1) / (largest or 1)))


def _decide(
    scorer: Scorer, weights: np.ndarray, bias: np.ndarray, seen: np.ndarray, bits: int
) -> Stages:
    """The last Dense and the decision. The bias takes up the mean error of the rounded weights."""
    by_largest = isinstance(scorer.decision, Argmax) and len(bias) > 1
    scale = power_of_two_scale(np.abs(weights).max(), bits)
    scale = min(scale, power_of_two_scale(np.abs(bias).max(), 56))
    rounded = np.rint(weights * scale)
    bias = bias * scale + (weights * scale - rounded) @ seen.mean(axis=0)
    # A whole sum plus b is above 0 exactly when it is with b rounded up.
    bias = np.rint(bias) if by_largest else np.ceil(bias)
    return Dense(rounded.astype(np.int64), bias.astype(np.int64)), scorer.decision


def _kernel_stages(
    machine: KernelMachine, centres: Ints, x: Tensor, points: Ints, precision: Precision
) -> Stages:
    first, unit = (Distance(centres), 1.0)
    if not machine.kernel.by_distance:
        offsets = machine.centres - machine.origin
        scale = power_of_two_scale(np.abs(offsets).max(), max(precision.weights, x.bits))
        weights = np.rint(offsets * scale).astype(np.int64)
        first, unit = Dense(weights, np.rint(-weights @ machine.origin).astype(np.int64)), 1 / scale
    points = points[: max(16 * _CHUNK_VALUES // len(centres), 200)]
    arguments = first(points)
    span = _table_span(machine, arguments, first.output(x), precision)
    lookup, floor, step = _table(lambda a: machine.kernel(a * unit), *span, precision)

    values = lookup(arguments)
    weights = np.asarray(block_diag(*machine.blocks))
    weights, bias = weights * step, machine.bias + weights.sum(axis=1) * floor
    if machine.moved:
        weights, bias = _refit(values, machine.scores(points), weights)
    return first, lookup, *_decide(machine, weights, bias, values, precision.weights)


def _table_span(
    machine: KernelMachine, seen: Ints, possible: Tensor, precision: Precision
) -> tuple[int, int]:
    """The arguments worth a table entry: those seen and a margin, while the kernel still moves."""
    margin = int(np.ptp(seen)) // (8 if machine.moved else 2)
    low = max(int(seen.min()) - margin, possible.limits[0])
    high = min(int(seen.max()) + margin, possible.limits[1])
    kernel = machine.kernel
    if kernel.by_distance and not machine.moved:
        low = 0
    if kernel.name == "rbf":
        if not machine.moved:  # a support vector's pull must fade out, however far the sample
            high = possible.limits[1]
        high = min(high, low + math.ceil((precision.values + 1) * math.log(2) / kernel.gamma))
    return low, max(high, low + 1)


def _table(
    function: Callable[[np.ndarray], np.ndarray], low: int, high: int, precision: Precision
) -> tuple[Lookup, float, float]:
    """A table over `low`..`high`, and `floor`, `step`: an entry means `floor + step * entry`."""
    shift = ((high - low - 1) // (2**precision.address - 1)).bit_length()
    knots = low + 2.0**shift * np.arange(math.ceil((high - low) / 2**shift) + 1)
    values = function(knots if precision.interpolate else knots + (2**shift - 1) / 2)
    floor, step = values.min(), float(np.ptp(values)) / (2**precision.values - 1) or 1.0
    table = np.rint((values - floor) / step).astype(np.int64)
    return Lookup(table, low, shift, precision.interpolate and shift > 0), floor, step


def _refit(values: Ints, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights near `weights`, and a bias, that best give `scores` from the rounded kernel."""
    centred = values - values.mean(axis=0)
    ridge = len(values) * np.eye(values.shape[1])  # as if each value had one step of noise
    error = scores - scores.mean(axis=0) - centred @ weights.T
    weights = weights + np.linalg.solve(centred.T @ centred + ridge, centred.T @ error).T
    return weights, scores.mean(axis=0) - weights @ values.mean(axis=0)

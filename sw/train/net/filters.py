"""Filters: networks that stream values in and out, given as taps or learned from examples."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sw.data import numbers
from sw.data.encoder import Encoder
from sw.data.scaling import HEADROOM
from sw.errors import UserError
from sw.model.model import Model
from sw.model.stages import Window
from sw.model.tensor import Tensor
from sw.progress import step
from sw.train.net.graph import Affine, Graph
from sw.train.net.layers import filter_shape
from sw.train.net.loop import SQUARED_ERROR, Lesson, Loop
from sw.train.net.network import MAX_BITS, Inlet, Network
from sw.train.net.quantiser import Source, narrowest
from sw.train.net.ramp import Checkpoint, Pace, Trainee, cheapest
from sw.train.options import Options

DEFAULT_FILTER = "conv8k15,conv8k9"
MAX_TAPS = 4096
_ERROR_A_POINT = 0.1
"""Each point of `max_loss` lets a learned filter's squared error grow by this share."""
_NOISE_A_POINT = 0.001
"""Each point lets rounding add this share of a given filter's output power, as noise."""
_MOST_HELD = 1000


def train_filter(X: Any, y: Any, options: Options, test: tuple[Any, Any] | None) -> Model:
    """Its accuracy is the percentage of the targets' variance that its outputs explain."""
    if options.gate not in ("auto", "none"):
        raise UserError("a filter gives no classes for a gate to answer", "leave --gate out")
    if options.taps is not None:
        return _from_taps(X, options, test)
    if y is None:
        raise UserError(
            "a filter needs taps, or targets to learn from",
            "pass --taps, or an .npz file with signals as rows of X and their targets as rows of y",
        )
    return _learn(X, y, options, test)


def _from_taps(X: Any, options: Options, test: tuple[Any, Any] | None) -> Model:
    """`numpy.convolve(signal, taps, "same")` on each channel."""
    taps = np.array(options.taps, float)
    if not 0 < len(taps) <= MAX_TAPS or not np.isfinite(taps).all() or not taps.any():
        raise UserError(
            f"these {len(taps):,} taps make no filter",
            f"give 1 to {MAX_TAPS:,} finite numbers, not all of them 0",
        )
    if options.layers or options.epochs:
        raise UserError("a filter with --taps learns nothing", "leave out --layers and --epochs")
    signals = _signals(X, "signals")
    channels = signals.shape[-1]
    graph = Graph(signals.shape[1:])
    graph.add(Window((1, len(taps)), padding=(0, 0, len(taps) // 2, (len(taps) - 1) // 2)))
    graph.add(Affine(np.kron(taps[::-1], np.eye(channels)), np.zeros(channels)))
    allowed = _NOISE_A_POINT * options.max_loss
    model = narrowest(
        Source(graph), X, lambda wanted, got: _error(wanted, got) <= allowed * _error(wanted, 0)
    )
    judged = test[0] if test else numbers(X)[:_MOST_HELD]
    fixed = model.predict(judged)
    wanted = graph(_signals(judged, "signals")).reshape(fixed.shape)
    method = f"the floating-point filter's outputs for {len(fixed):,} signals"
    settings = model.info["settings"] | {"taps": len(taps)}
    return replace(model, info=_info(settings, wanted, wanted, fixed, method))


def _learn(X: Any, y: Any, options: Options, test: tuple[Any, Any] | None) -> Model:
    signals, targets = _pairs(X, y)
    if len(signals) < 3:
        raise UserError(
            f"{len(signals)} signals are too few to learn from and to measure on",
            "cut long signals into many rows",
        )
    reach = np.abs(signals).max(axis=(0, 1, 2)) * (1 + HEADROOM)
    top = 2 ** (MAX_BITS - 1)
    low, high = (-top, top - 1) if signals.min() < 0 else (0, 2 * top - 1)
    scale = high / np.where(reach > 0, reach, 1)
    encoder = Encoder.affine(X, scale=scale, offset=0, low=low, high=high, shape=signals.shape[1:])
    codes, given = encoder.encode(X).codes, Tensor(encoder.shape, encoder.low, encoder.high)
    spread = float(np.sqrt(np.mean(targets**2))) or 1.0
    targets = (targets / spread).astype(np.float32)

    rng = np.random.default_rng(options.seed)
    held = min(math.ceil(len(codes) / 8), _MOST_HELD)
    chosen_on, measured, rest = np.split(
        rng.permutation(len(codes)), [held, held * (1 if test else 2)]
    )
    layers = options.layers or DEFAULT_FILTER
    shape = filter_shape(layers, given.shape, targets.shape[1:])
    loop = Loop(Network(shape, Inlet.fit(given, codes)), SQUARED_ERROR, rng)
    with step("Training in floating point"):
        pace = Pace.of(loop, len(rest), options.epochs, bits=MAX_BITS - 1)
        trainee = Trainee(loop, pace, given, Lesson(codes[rest], targets[rest]))
    reference = _error(targets[chosen_on], trainee.floating(codes[chosen_on])) + 1e-12

    def loss(checkpoint: Checkpoint) -> float:
        outputs = trainee.fixed(checkpoint, codes[chosen_on]) * checkpoint.unit
        return (_error(targets[chosen_on], outputs) / reference - 1) / _ERROR_A_POINT

    def model(path: list[float]) -> Model:
        checkpoint = trainee.checkpoint(path)
        stages, scale = tuple(checkpoint.stages), checkpoint.unit * spread
        return Model(encoder=encoder, stages=stages, labels=None, output_scale=scale)

    path = cheapest(trainee, loss, options.max_loss) if options.compress else []
    with step("Training on all rows"):
        pilot = None if test else model(path)
        trainee.revise(Lesson(codes, targets))
        final = model(path)
    if test:
        judged, wanted = encoder.encode(test[0]).codes, _pairs(*test)[1]
        if wanted.shape[1:] != targets.shape[1:]:
            raise UserError("the test targets have another shape than the others", "check --test")
    else:
        judged, wanted = codes[measured], targets[measured] * spread
    fixed = (pilot or final).scores(judged) * (pilot or final).output_scale
    method = f"{len(judged):,} {'test' if test else 'held-out'} signals"
    settings = {"layers": layers, "adder_luts": trainee.checkpoint(path).luts}
    info = _info(settings, wanted, trainee.floating(judged) * spread, fixed, method)
    return replace(final, info=info)


def _signals(X: Any, what: str) -> np.ndarray:
    """As (rows, 1, length, channels)."""
    values = numbers(X)
    if values.ndim not in (2, 3) or values.shape[1] < 2 or not len(values):
        raise UserError(
            f"the {what} have shape {values.shape}",
            "give them as (rows, length), or (rows, length, channels)",
        )
    if not np.isfinite(values).all():
        raise UserError(f"the {what} have missing or infinite values", "fill or remove those")
    return values.reshape(len(values), 1, values.shape[1], -1)


def _pairs(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    if np.ndim(y) < 2:
        raise UserError(
            "a filter's targets are signals, and these are single values",
            "give y a row of values for each row of X, or train a classifier with --model cnn",
        )
    signals, targets = _signals(X, "signals"), _signals(y, "targets")
    if len(signals) != len(targets):
        raise UserError(
            f"{len(signals):,} signals came with {len(targets):,} targets",
            "give one target a signal",
        )
    return signals, targets


def _error(wanted: np.ndarray, got: np.ndarray | float) -> float:
    return float(np.mean((wanted - got) ** 2))


def _info(
    settings: dict[str, Any], wanted: np.ndarray, floating: Any, fixed: Any, method: str
) -> dict[str, Any]:
    variance = float(wanted.var()) or 1.0
    first, last = (100 * (1 - _error(wanted, got) / variance) for got in (floating, fixed))
    return {
        "kind": "filter",
        "settings": settings,
        "accuracy": {"float": first, "fixed": last, "method": f"variance explained, of {method}"},
        "gate_k": 0.0,
        "steps": [
            {"name": "floating point", "accuracy": first},
            {"name": "quantising", "accuracy": last},
        ],
    }

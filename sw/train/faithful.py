"""Quantising a model that cannot be retrained: numbers as wide as its own answers need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sw.data import numbers
from sw.data.encoder import Encoder
from sw.model.stages import Dense, Rescale, run, tensors
from sw.model.tensor import Ints, Tensor
from sw.train.classifiers import KernelMachine, Linear, Neighbours
from sw.train.quantise import Stages, cheapest, classify, power_of_two_scale, versions
from sw.train.sklearn_import import Affine
from sw.train.synthetic import jitter

Imported = Linear | KernelMachine | Neighbours

_INPUT_BITS = (6, 8, 10, 12, 14, 16, 18, 21, 24)
_POINTS = 10_000
_FADED = 12.0
"""exp(-12) of a support vector's pull is as good as none."""


@dataclass(frozen=True)
class _Coding:
    """An encoder, stages that mix its codes, and the classifier over what they give."""

    encoder: Encoder
    front: Stages
    classifier: Imported

    @property
    def given(self) -> Tensor:
        x = Tensor(self.encoder.shape, self.encoder.low, self.encoder.high)
        return tensors(self.front, x)[-1]

    def __call__(self, raw: np.ndarray) -> Ints:
        return run(self.front, self.encoder.encode(raw).codes.astype(np.int64))

    def best_case(self, raw: np.ndarray) -> Ints:
        """The answers if only the inputs and the centres were rounded."""
        classifier = self.classifier
        if not isinstance(classifier, Linear):
            classifier = replace(classifier, centres=np.rint(classifier.centres))
        return classifier.predict(self(raw))


def quantise_faithfully(
    classifier: Imported,
    before: Affine,
    X: Any,
    oracle: Callable[[np.ndarray], Ints],
    allowed: float,
    rng: np.random.Generator,
) -> tuple[Encoder, Stages]:
    """The narrowest that changes at most `allowed` percent of the oracle's answers near `X`."""
    raw = numbers(X).reshape(len(X), -1)
    points = _points_near(X, raw, rng)
    wanted = oracle(points)

    def changed(answers: Ints) -> float:
        return 100 * float(np.mean(answers != wanted))

    codings = _codings(classifier, before, X, raw)
    coding = cheapest(codings, lambda coding: changed(coding.best_case(points)), allowed / 2)
    codes, x = coding(points), coding.given
    allowed = max(allowed, changed(coding.best_case(points)))
    choices = versions(coding.classifier, x, codes)
    stages = cheapest(choices, lambda stages: changed(classify(stages, x, codes)), allowed)
    return coding.encoder, coding.front + stages


def _points_near(X: Any, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows, and enough points around them to show a change of one answer in thousands."""
    fine = _by_feature(X, raw, 16)
    codes = fine.encode(raw).codes
    x = Tensor(fine.shape, fine.low, fine.high)
    near = jitter(codes, np.zeros(len(raw), np.int64), codes, x, _POINTS, rng).codes
    return rng.permutation(np.vstack([raw[:_POINTS], (near - fine.offset) / fine.scale]))


def _codings(classifier: Imported, before: Affine, X: Any, raw: np.ndarray) -> Iterator[_Coding]:
    for bits in _INPUT_BITS:
        if isinstance(classifier, Linear):
            encoder = _by_feature(X, raw, bits)
            whole = before.then(Affine(classifier.weights.T, classifier.bias))
            folded = Linear(whole.offset, classifier.decision, whole.gain.T)
            yield _Coding(encoder, (), folded.recoded(encoder.scale, encoder.offset))
            continue
        grid, top = _common_grid(classifier, before(raw), bits)
        whole = before.then(grid)
        recoded = classifier.recoded(grid.gain[0], grid.offset)
        if before.mixes:
            encoder = _by_feature(X, raw, bits)
            decode = Affine(1 / encoder.scale, -encoder.offset / encoder.scale)
            yield _Coding(encoder, _mixer(decode.then(whole), top, bits), recoded)
        else:
            linear: Any = {"scale": whole.gain, "offset": whole.offset, "shape": whole.gain.shape}
            yield _Coding(Encoder.affine(X, low=0, high=top, **linear), (), recoded)


def _grid(low: np.ndarray, high: np.ndarray, scale: np.ndarray) -> tuple[Affine, Ints]:
    """The map of `low`..`high` to codes from 0, and the highest codes. Whole numbers stay whole."""
    offset = -np.floor(low * scale)
    return Affine(scale, offset), np.ceil(high * scale + offset).astype(np.int64)


def _scale(span: np.ndarray, bits: int, values: np.ndarray) -> np.ndarray:
    """A power of two. Whole `values` gain nothing from one above 1."""
    scale = 2 ** np.floor(np.log2((2**bits - 3) / span))
    return scale.clip(max=1) if (values == np.rint(values)).all() else scale


def _by_feature(X: Any, raw: np.ndarray, bits: int) -> Encoder:
    """Each feature on its own scale, with its span again as headroom on either side."""
    low, high = raw.min(axis=0), raw.max(axis=0)
    span = np.where(high > low, high - low, 1.0)
    grid, top = _grid(low - span, high + span, _scale(3 * span, bits, raw))
    return Encoder.affine(X, scale=grid.gain, offset=grid.offset, low=0, high=top, shape=low.shape)


def _common_grid(
    classifier: KernelMachine | Neighbours, rows: np.ndarray, bits: int
) -> tuple[Affine, Ints]:
    """One scale for all features, as distances need, over the rows, the centres and headroom."""
    values = np.vstack([rows, classifier.centres])
    low, high = values.min(axis=0), values.max(axis=0)
    widest = float((high - low).max()) or 1.0
    room = widest / 2
    if isinstance(classifier, KernelMachine) and classifier.kernel.name == "rbf":
        # A sample that saturates must still be too far away to feel any support vector.
        reach = np.sqrt(_FADED / classifier.kernel.gamma)
        room = float(np.clip(reach, room, 32 * widest))
    scale = _scale(np.full(len(low), widest + 2 * room), bits, values)
    return _grid(low - room, high + room, scale)


def _mixer(affine: Affine, top: Ints, bits: int) -> Stages:
    scale = max(power_of_two_scale(np.abs(affine.gain).max(), min(bits + 2, 24)), 1)
    weights, bias = np.rint(affine.gain.T * scale), np.floor((affine.offset + 0.5) * scale)
    dense = Dense(weights.astype(np.int64), bias.astype(np.int64))
    return dense, Rescale(np.array(int(np.log2(scale))), np.array(0), top)

"""Training an MLP or a CNN: choose a checkpoint, measure it, and learn from every row."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sw.data.encoder import Encoded, Encoder, Layout
from sw.data.labels import classes_of
from sw.data.table import samples
from sw.model.decisions import Argmax
from sw.model.model import Model
from sw.model.tensor import Ints, Tensor
from sw.progress import say, step
from sw.train.budget import GATE_SHARE
from sw.train.gates import add_gate
from sw.train.measure import check_lengths, measure, truth_of
from sw.train.net.export import narrow_scores
from sw.train.net.layers import classifier_shape, default_cnn
from sw.train.net.lessons import MOST_TAUGHT_ROWS, Labelled, Taught
from sw.train.net.loop import CROSS_ENTROPY, Loop
from sw.train.net.network import Inlet, Network
from sw.train.net.ramp import Checkpoint, Pace, Trainee, cheapest
from sw.train.options import Options
from sw.train.splits import folds

DEFAULT_MLP = "64"
_MOST_HELD = 6000
_NARROWING_SHARE = 0.1
"""Of the accuracy budget, for cutting the scores' width."""


@dataclass(frozen=True)
class _Fitted:
    trainee: Trainee
    model: Model

    def answers(self, rows: Encoded) -> tuple[dict[str, Ints], np.ndarray]:
        """The answers after each step, and which of the last the gate gave."""
        whole = self.model.answer(*rows)
        steps = {"floating point": _decide(self.trainee.floating(rows.codes))}
        if self.model.gate:
            steps["quantising"] = replace(self.model, gate=None).answer(rows.codes).values
        return steps | {"gate" if self.model.gate else "quantising": whole.values}, whole.by_gate


def train_classifier(X: Any, y: Any, options: Options, test: tuple[Any, Any] | None) -> Model:
    X = samples(X)
    labels, classes = classes_of(y)
    check_lengths(X, classes)
    encoder, codes = _encode(X, options)
    if test:
        tested, truth = [encoder.encode(test[0])], truth_of(labels, test[1])
        check_lengths(tested[0].codes, truth)
        course = _Course(encoder, labels, codes, classes, options, False)
        judged = [final := course.final()]
        method = f"{len(truth):,} test rows"
    else:
        course = _Course(encoder, labels, codes, classes, options, True)
        judged, held, method = course.measuring()
        tested = [Encoded(course.rows.codes[rows], np.zeros(len(rows), bool)) for rows in held]
        truth, final = classes[np.concatenate(held)], course.final()

    answers, by_gate = zip(*map(_Fitted.answers, judged, tested, strict=True), strict=True)
    steps = {
        name: np.concatenate([part.get(name, part["quantising"]) for part in answers])
        for name in ("floating point", "quantising", "gate")[: 3 if final.model.gate else 2]
    }
    by_gate = np.concatenate(by_gate) & bool(final.model.gate)
    figures = measure(truth, steps, by_gate, classes=len(labels), method=method)
    return replace(final.model, info=final.model.info | figures)


class _Course:
    """A pilot network learns from most rows, and the first fold chooses how cheap it may get.

    A small table's network is quick, so it trains afresh on each other fold and then on all rows.
    Any other network keeps the pilot, and meets the held-out rows while its weights settle.
    """

    def __init__(
        self,
        encoder: Encoder,
        labels: np.ndarray,
        codes: np.ndarray,
        classes: Ints,
        options: Options,
        measured: bool,
    ) -> None:
        self.encoder, self.labels, self.options = encoder, labels, options
        self.rng = np.random.default_rng(options.seed)
        given = Tensor(encoder.shape, encoder.low, encoder.high)
        self.layers = options.layers or (
            DEFAULT_MLP if options.model == "mlp" else default_cnn(given.shape)
        )
        shape = classifier_shape(self.layers, given.shape, len(labels))
        self.loop = Loop(Network(shape, Inlet.fit(given, codes)), CROSS_ENTROPY, self.rng)
        self.afresh = options.model == "mlp" and len(codes) <= MOST_TAUGHT_ROWS
        self.rows = Labelled(codes, classes, given)
        if self.afresh:
            with step("Choosing an SVM as teacher"):
                self.rows = Taught.of(codes, classes, given, options)

        self.all = np.arange(len(codes))
        count = 4 if self.afresh else max(10, len(codes) // _MOST_HELD)
        self.folds = folds(classes, count, self.rng) or [(self.all, self.all)]
        self.piloted, self.chosen_on = self.folds[0]
        if measured and not self.afresh and len(self.folds) > 1:
            self.piloted = np.setdiff1d(self.piloted, self.folds[1][1])
        with step("Training in floating point"):
            self.pilot = self._trainee(self.piloted)
        self.path = self._choose() if options.compress else []

    def measuring(self) -> tuple[list[_Fitted], list[Ints], str]:
        """Models, the rows that each has never seen, and that in words."""
        if len(self.folds) == 1:
            method = "the training rows, as there are too few to hold any out"
            return [self._fit(self.pilot, self.piloted)], [self.all], method
        with step("Measuring"):
            if not self.afresh:
                held = self.folds[1][1]
                return [self._fit(self.pilot, self.piloted)], [held], f"{len(held):,} held-out rows"
            fits = [self._fit(self._trainee(rows), rows) for rows, _ in self.folds[1:]]
        method = f"{len(fits)} folds of {len(self.folds)}-fold cross-validation"
        return fits, [held for _, held in self.folds[1:]], method

    def final(self) -> _Fitted:
        with step("Training on all rows"):
            if self.afresh:
                return self._fit(self._trainee(self.all), self.all)
            self.pilot.revise(self.rows.lesson(self.all, self.rng))
            return self._fit(self.pilot, self.all)

    def _trainee(self, rows: Ints) -> Trainee:
        lesson = self.rows.lesson(rows, self.rng)
        pace = Pace.of(self.loop, len(lesson.codes), self.options.epochs, bits=4)
        return Trainee(self.loop, pace, self.rows.given, lesson)

    def _choose(self) -> list[float]:
        exam = self.rows.exam(self.piloted, self.chosen_on, self.rng)
        exam = replace(exam, reference=_decide(self.pilot.floating(exam.points.codes)))
        share = 1 - _NARROWING_SHARE - GATE_SHARE * (self.options.gate not in ("auto", "none"))

        def loss(checkpoint: Checkpoint) -> float:
            if self._harms(self.pilot, checkpoint, self.piloted):
                return math.inf
            return exam.loss(_decide(self.pilot.fixed(checkpoint, exam.points.codes)))

        path = cheapest(self.pilot, loss, share * self.options.max_loss)
        if not path:
            say(
                "no network small enough to unroll stays inside the accuracy budget, so this one "
                "keeps all its weights; a larger --max-loss would make it faster"
            )
        return path

    def _harms(self, trainee: Trainee, checkpoint: Checkpoint, rows: Ints) -> bool:
        """Whether it loses a row of a small class that floating point has right."""
        if not len(small := self.rows.small(rows)):
            return False
        codes, truth = self.rows.codes[small], self.rows.classes[small]
        right = _decide(trainee.floating(codes)) == truth
        return bool((_decide(trainee.fixed(checkpoint, codes)) != truth)[right].any())

    def _fit(self, trainee: Trainee, rows: Ints) -> _Fitted:
        path = list(self.path)
        while path and self._harms(trainee, trainee.checkpoint(path), rows):
            path.pop()
        checkpoint = trainee.checkpoint(path)
        stages = narrow_scores(
            checkpoint.stages,
            *trainee.scored(checkpoint),
            _NARROWING_SHARE * self.options.max_loss,
        )
        if self._harms(trainee, replace(checkpoint, stages=stages), rows):
            stages = checkpoint.stages
        settings = {"layers": self.layers, "adder_luts": checkpoint.luts}
        model = Model(
            encoder=self.encoder,
            stages=(*stages, Argmax()),
            labels=self.labels,
            info={"kind": self.options.model, "settings": settings},
        )
        # Unrolled, a network keeps up with its input already, so no gate could speed it up.
        if self.options.gate != "auto" or not path:
            model = add_gate(model, self.rows.codes[rows], self.rows.classes[rows], self.options)
        return _Fitted(trainee, model)


def _decide(scores: np.ndarray) -> Ints:
    return Argmax()(scores)[:, 0]


def _encode(X: Any, options: Options) -> tuple[Encoder, np.ndarray]:
    """Whole numbers that just reach a power of two, like 0 to 16, are scaled into one bit less.

    Dropping their low bits is then free in hardware. The paper's gate wants them exact.
    """
    encoder = Encoder.fit(X, layout=_layout(X.shape[1:]) if options.model == "cnn" else "table")
    codes = encoder.encode(X).codes
    top = int(codes.max())
    if top >= 8 and 2 * top - 1 == encoder.high.max() and options.gate != "aabb":
        scale, offset = (x * (top - 1) / top for x in (encoder.scale, encoder.offset))
        encoder = replace(encoder, scale=scale, offset=offset, high=top - 1)
        codes = encoder.encode(X, Counter()).codes
    return encoder, codes


def _layout(raw: tuple[int, ...]) -> Layout:
    """Whether samples of this shape are images or signals. A guess is made aloud."""
    if len(raw) == 1 and (side := math.isqrt(raw[0])) ** 2 == raw[0]:
        say(f"taking each row as an image of {side} by {side}; give signals as (rows, length, 1)")
        return "image"
    if len(raw) == 2 and 1 < raw[1] < 8 and raw[0] >= 4 * raw[1]:
        say(f"taking each sample as {raw[1]} signals; give images as (rows, height, width, 1)")
        return "signal"
    return "signal" if len(raw) == 1 or raw[1:] == (1,) else "image"

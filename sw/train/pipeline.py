"""Training from end to end: encode, fit, compress, quantise, gate, measure."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from sw.data.encoder import Encoded, Encoder
from sw.data.labels import classes_of
from sw.data.table import samples
from sw.model.model import Model
from sw.model.tensor import Ints, Tensor
from sw.progress import say, step
from sw.train.budget import GATE_SHARE, QUANTISING_SHARE, Judge, measurable, protected
from sw.train.classifiers import Classifier, KernelMachine, Neighbours
from sw.train.compress import Pilot, compress
from sw.train.fitting import tune
from sw.train.gates import add_gate
from sw.train.measure import check_lengths, measure, truth_of
from sw.train.options import Options
from sw.train.quantise import Stages, cheapest, classify, versions
from sw.train.splits import Split, folds, subsample
from sw.train.synthetic import jitter, synthesise

MOST_ROWS = {"svm": 12_000, "knn": 12_000, "linear": 200_000, "perceptron": 200_000}
_MOST_VALUES = 20_000_000
_FOLDS = 3
_ENOUGH_MEASURED = 3000
_MOST_MEASURED = 50_000
_JUDGED_POINTS = 20_000


@dataclass(frozen=True)
class _Fitted:
    model: Model
    floating: Classifier
    compressed: Classifier

    def answers(self, rows: Encoded) -> tuple[dict[str, Ints], np.ndarray]:
        """The answers after each step, and which of the last the gate gave."""
        whole = self.model.answer(*rows)
        return {
            "floating point": self.floating.predict(rows.codes),
            "compression": self.compressed.predict(rows.codes),
            "quantising": replace(self.model, gate=None).answer(rows.codes).values,
            "gate": whole.values,
        }, whole.by_gate


def train(X: Any, y: Any, options: Options, test: tuple[Any, Any] | None = None) -> Model:
    """A model of all the rows. Its accuracy comes from `test`, or else from cross-validation."""
    options.check()
    if options.model == "filter":
        from sw.train.net.filters import train_filter

        return train_filter(X, y, options, test)
    if options.model in ("mlp", "cnn"):
        from sw.train.net.classifying import train_classifier

        return train_classifier(X, y, options, test)
    X = samples(X)
    labels, classes = classes_of(y)
    check_lengths(X, classes)
    encoder = Encoder.fit(X)
    codes = encoder.encode(X).codes
    rng = np.random.default_rng(options.seed)
    rows = subsample(classes, min(MOST_ROWS[options.model], _MOST_VALUES // codes.shape[1]), rng)
    if len(rows) < len(codes):
        say(f"this {options.model} model trains on {len(rows):,} of the {len(codes):,} rows")

    def fit(rows: Ints, options: Options, shown: bool) -> _Fitted:
        return _fit(encoder, labels, codes[rows], classes[rows], options, shown)

    if test is None:
        final, splits, judged, method = _cross_validate(fit, classes, rows, options, rng)
        held = [Encoded(codes[held], np.zeros(len(held), bool)) for _, held in splits]
        truth = np.concatenate([classes[held] for _, held in splits])
    else:
        held, truth = [encoder.encode(test[0])], truth_of(labels, test[1])
        check_lengths(held[0].codes, truth)
        final = fit(rows, options, True)
        judged, method = [final], f"{len(truth):,} test rows"
    return _reported(final, list(zip(judged, held, strict=True)), truth, method, options)


def _cross_validate(
    fit: Callable[[Ints, Options, bool], _Fitted],
    classes: Ints,
    rows: Ints,
    options: Options,
    rng: np.random.Generator,
) -> tuple[_Fitted, list[Split], list[_Fitted], str]:
    """The fit on `rows`; the splits that measure it; each split's own fit; and that in words.

    Each fold repeats the whole of training, so no choice has seen the rows that it is scored on.
    """
    unused = np.setdiff1d(np.arange(len(classes)), rows, assume_unique=True)
    if len(unused) >= _ENOUGH_MEASURED:
        held = rng.permutation(unused)[:_MOST_MEASURED]
        final = fit(rows, options, True)
        return final, [(rows, held)], [final], f"{len(held):,} rows that training did not use"

    splits = [(rows[fitted], rows[held]) for fitted, held in folds(classes[rows], _FOLDS, rng)]
    method = f"{len(splits)}-fold cross-validation"
    if len(rows) > _FOLDS * _ENOUGH_MEASURED:
        splits, method = splits[:1], f"one fold of {method}"
    if len(rows) == classes.max() + 1:
        method = "the training rows, as no class has a second"
    cores = effective_n_jobs(options.jobs)
    at_once = 1 if options.scheduler else min(cores, len(splits) + 1)
    options = replace(options, jobs=cores // at_once)
    with step("Training and cross-validating", len(splits) + 1) as advance:

        def work(part: Ints) -> _Fitted:
            fitted = fit(part, options, part is rows)
            advance(1)
            return fitted

        with threadpool_limits(options.jobs):
            tasks = (delayed(work)(part) for part in [rows, *(fitted for fitted, _ in splits)])
            fits: Any = Parallel(at_once, backend="threading")(tasks)
    return fits[0], splits, fits[1:], method


def _reported(
    final: _Fitted,
    judged: list[tuple[_Fitted, Encoded]],
    truth: Ints,
    method: str,
    options: Options,
) -> Model:
    model = final.model
    assert model.labels is not None
    answers, by_gate = zip(*(fitted.answers(rows) for fitted, rows in judged), strict=True)
    steps = {name: np.concatenate([part[name] for part in answers]) for name in answers[0]}
    by_gate = np.concatenate(by_gate)
    if final.compressed is final.floating:
        del steps["compression"]
    if model.gate is None:
        del steps["gate"]
        by_gate[:] = False
        if options.gate in ("boxes", "margins"):
            say("no box stays inside the accuracy budget, so there is no gate; raise --max-loss")
    figures = measure(truth, steps, by_gate, classes=len(model.labels), method=method)
    return replace(model, info=model.info | figures)


def _fit(
    encoder: Encoder,
    labels: np.ndarray,
    codes: np.ndarray,
    classes: Ints,
    options: Options,
    shown: bool,
) -> _Fitted:
    stage = step if shown else nullcontext
    x = Tensor(encoder.shape, encoder.low, encoder.high)
    rng = np.random.default_rng(options.seed)
    with stage(f"Fitting the {options.model} model"):
        recipe = tune(codes, classes, options)
        floating = compressed = recipe.fit(codes, classes)
        pilot = Pilot(recipe.fit, codes, classes, x, rng)
    info: dict[str, Any] = {"kind": options.model, "settings": recipe.settings}
    if isinstance(floating, KernelMachine):
        info["support_vectors"] = len(floating.centres)
    if options.compress and isinstance(floating, KernelMachine | Neighbours):
        share = 1 - QUANTISING_SHARE - GATE_SHARE * (options.gate != "none")
        with stage("Compressing"):
            compressed = compress(floating, pilot, codes, classes, x, share * options.max_loss, rng)
        if shown and (needed := min(pilot.losses, default=0) / share) > options.max_loss:
            say(
                f"nothing smaller stays inside the accuracy budget, so all "
                f"{len(floating.centres):,} centres are kept; "
                f"--max-loss {math.ceil(10 * needed) / 10} would allow fewer"
            )
    with stage("Quantising"):
        stages = _quantise(floating, compressed, pilot, codes, classes, x, options, rng)
    with stage("Fitting the gate"):
        model = Model(encoder=encoder, stages=stages, labels=labels, info=info)
        return _Fitted(add_gate(model, codes, classes, options), floating, compressed)


def _quantise(
    floating: Classifier,
    compressed: Classifier,
    pilot: Pilot,
    codes: np.ndarray,
    classes: Ints,
    x: Tensor,
    options: Options,
    rng: np.random.Generator,
) -> Stages:
    """The narrowest version of `compressed` that stays inside quantising's share of the budget."""
    if isinstance(compressed, Neighbours) and not compressed.moved:
        return next(versions(compressed, x, codes))  # rows are whole numbers already
    if isinstance(compressed, KernelMachine) and not compressed.moved:
        # Beside a support vector its own term drowns all rounding, as it will not for a new row.
        points = synthesise(codes, classes, x, _JUDGED_POINTS, rng)
    else:
        points = jitter(codes, classes, codes, x, _JUDGED_POINTS, rng)
    logits = pilot.sharpness * floating.logits(points.codes)
    judge = Judge.believing(points, compressed.predict(points.codes), measurable(classes), logits)
    kept = protected(codes, classes, floating.predict)

    def loss(stages: Stages) -> float:
        harmed = np.count_nonzero(classify(stages, x, codes[kept]) != classes[kept])
        return judge.loss(classify(stages, x, points.codes)) + 100 * harmed

    return cheapest(
        versions(compressed, x, points.codes), loss, QUANTISING_SHARE * options.max_loss
    )

"""Fitting a gate to any model, and choosing the gate that pays most."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from sw.errors import UserError
from sw.model.cost import cost, gate_cost
from sw.model.gate import MISS, Gate
from sw.model.model import Model
from sw.model.stages import Stage, run
from sw.model.tensor import Ints
from sw.train.boxes import BoxList
from sw.train.budget import GATE_SHARE, Judge, measurable, protected
from sw.train.options import Options
from sw.train.splits import hold_out
from sw.train.synthetic import WIDE, jitter, synthesise

_POINTS = 300_000
_QUICK_POINTS = 100_000
_JUDGED_POINTS = 30_000
_PENALTIES = (8, 20, 60, 200, 600)
_AT_FAULT = 0.5
"""What a changed answer costs: the gate is taken to be the wrong one three times in four."""
_MOST_TERMS = 400
"""Weights of a margins gate. Each is one adder, of about six LUTs."""
_FEWEST_MACS = 128
"""A smaller classifier already takes one sample a cycle, so no gate can speed it up."""
_GATE_DISCOUNT = 0.25
"""The gate works beside the main classifier and not before it, so its cost counts for less."""
_LEAST_GAIN = 1.25


def add_gate(model: Model, codes: np.ndarray, classes: Ints | None, options: Options) -> Model:
    """`model` with the gate that `options` asks for, fitted on these training rows."""
    model = replace(model, gate=None)
    if options.gate == "none" or (options.gate == "auto" and model.labels is None):
        return model
    if model.labels is None:
        raise UserError("a filter gives no classes for a gate to answer", "pass --gate none")
    if options.gate == "auto" and model.macs_per_sample <= _FEWEST_MACS:
        return model
    fitter = _Fitter(model, codes, classes, options)
    if options.gate == "auto":
        return replace(model, gate=fitter.best())
    named = {"aabb": fitter.aabb, "boxes": fitter.boxes, "margins": fitter.margins}
    return replace(model, gate=named[options.gate]())


def bounding_boxes(codes: np.ndarray, classes: Ints) -> Gate:
    """The paper's gate: each class's smallest box. Its `k` is that of these same rows."""
    rows = codes.reshape(len(codes), -1)
    owners = np.unique(classes)
    members = [rows[classes == owner] for owner in owners]
    low = np.array([m.min(axis=0) for m in members], np.int64)
    high = np.array([m.max(axis=0) for m in members], np.int64)
    return Gate(low=low, high=high, owners=owners, k=0.0, exclusive=True)


class _Fitter:
    """Gates learn from points made of most rows, and are judged near the other rows."""

    def __init__(
        self, model: Model, codes: np.ndarray, classes: Ints | None, options: Options
    ) -> None:
        assert model.labels is not None
        self.model, self.count = model, len(model.labels)
        self.rng = np.random.default_rng(options.seed)
        self.allowed = GATE_SHARE * options.max_loss
        self.quick = options.gate == "auto"
        self.codes = codes.reshape(len(codes), -1)
        self.classes = self._main(self.codes) if classes is None else classes
        self.fitted, self.held = hold_out(self.classes, 0.2, self.rng)
        self.kept = protected(self.codes, self.classes, self._main)

    def _main(self, points: np.ndarray) -> Ints:
        return self.model.answer(points).values

    def _affordable(self, wanted: int) -> int:
        """Fewer points for a wide input or a slow classifier."""
        work = sum(t.size for t in self.model.tensors) + self.model.macs_per_sample / 100
        return int(max(min(wanted, 2e7 / self.model.input.size, 6e8 / work), 4096))

    def _lesson(self, rows: Ints) -> tuple[np.ndarray, Ints]:
        """These rows' share of the synthetic points, and the main classifier's answers."""
        count = self._affordable(_QUICK_POINTS if self.quick else _POINTS)
        count = max(count * len(rows) // len(self.codes), 1024)
        given = self.codes[rows], self.classes[rows], self.model.input
        points = synthesise(*given, count, self.rng, WIDE).codes
        if len(self.kept):
            places = self.rng.permutation(count)[: min(20 * len(self.kept), count // 10)]
            points[places] = self.codes[np.resize(self.kept, len(places))]
        return points, self._main(points)

    @cached_property
    def lesson(self) -> tuple[np.ndarray, Ints]:
        return self._lesson(self.fitted)

    @cached_property
    def last_lesson(self) -> tuple[np.ndarray, Ints]:
        return self._lesson(self.held)

    @cached_property
    def judge(self) -> Judge:
        rows = self.codes[self.held], self.classes[self.held], self.codes[self.fitted]
        points = jitter(*rows, self.model.input, self._affordable(_JUDGED_POINTS), self.rng)
        return Judge(points, self._main(points.codes), measurable(self.classes, self.count))

    def _shaped(self, points: np.ndarray) -> Ints:
        return points.astype(np.int64).reshape(len(points), *self.model.input.shape)

    def _features(self, stages: tuple[Stage, ...], points: np.ndarray) -> np.ndarray:
        if not stages:
            return points
        parts = np.array_split(points, len(points) // 4096 + 1)
        return np.concatenate([run(stages, self._shaped(part)) for part in parts])

    def _loss(self, answers: Ints) -> float:
        return _AT_FAULT * self.judge.loss(np.where(answers == MISS, self.judge.reference, answers))

    def _harms(self, gate: Gate) -> bool:
        """Whether it gets a protected row wrong."""
        if not len(self.kept):
            return False
        answers = gate(self._shaped(self.codes[self.kept]))
        return bool(np.any((answers != MISS) & (answers != self.classes[self.kept])))

    def _validation_k(self, gate: Gate) -> float:
        return float(np.mean(gate(self._shaped(self.codes[self.held[:_JUDGED_POINTS]])) != MISS))

    @cached_property
    def _pilot_aabb(self) -> Gate:
        return bounding_boxes(self.codes[self.fitted], self.classes[self.fitted])

    def aabb(self) -> Gate:
        k = self._validation_k(self._pilot_aabb)
        return replace(bounding_boxes(self.codes, self.classes), k=k)

    def boxes(self) -> Gate | None:
        return self._distil((), least=0.001 if self.quick else 0.00025)

    def margins(self) -> Gate | None:
        from sw.train.margins import fit_margins

        x = self.model.input
        terms = int(np.clip(cost(self.model.stages, x) // 150, 4 * self.count, _MOST_TERMS))
        hidden = int(np.clip(terms // 16, min(self.count, 16), 24))
        stages = fit_margins(*self.lesson, self.count, x, terms=terms, hidden=hidden, rng=self.rng)
        return self._distil(stages, least=0.002)

    def _distil(self, stages: tuple[Stage, ...], least: float) -> Gate | None:
        """The list that answers most inside the budget. A box must gain the share `least`."""
        points, answers = self.lesson
        values = self._features(stages, points)
        boxes = BoxList(values, answers, 256 if values.shape[1] < 16 else 64)
        boxes.grow(20, (1.0,) if self.quick else (0.3, 1.5, 6.0), least * len(points))
        judged = self._features(stages, self.judge.points.codes)
        cuts = []
        for penalty in _PENALTIES:
            boxes.refit(penalty)
            count, k = self._cut(boxes, stages, judged)
            cuts.append((k, penalty, boxes.boxes[:count]))
            if count == len(boxes.boxes):
                break  # the whole list is inside the budget, and a higher penalty only shrinks it
        _, penalty, boxes.boxes = max(cuts, key=lambda cut: cut[0])
        if not boxes.boxes:
            return None
        validated = boxes.gate(stages)
        k = self._validation_k(validated)

        points, answers = self.last_lesson
        boxes.add(self._features(stages, points), answers)
        boxes.refit(penalty)
        final = boxes.gate(stages)
        return replace(final if boxes.boxes and not self._harms(final) else validated, k=k)

    def _cut(
        self, boxes: BoxList, stages: tuple[Stage, ...], judged: np.ndarray
    ) -> tuple[int, float]:
        """How many of the first boxes stay inside the budget, and the share that they answer."""
        first = boxes.first(judged)
        for count in range(len(boxes.boxes), 0, -1):
            gate = boxes.gate(stages, count)
            answers = np.where(first < count, gate.owners.take(first, mode="clip"), MISS)
            if self._loss(answers) <= self.allowed and not self._harms(gate):
                return count, float(self.judge.points.weights @ (first < count))
        return 0, 0.0

    def _candidates(self) -> Iterator[Gate | None]:
        if self._loss(self._pilot_aabb(self.judge.points.codes)) <= self.allowed:
            yield self.aabb()
        yield self.margins()
        yield self.boxes()

    def best(self) -> Gate | None:
        main = cost(self.model.stages, self.model.input)

        def gain(gate: Gate) -> float:
            own = gate_cost(gate, self.model.input)
            return main / (_GATE_DISCOUNT * own + (1 - gate.k) * main) if own < gate.k * main else 0

        gates = [gate for gate in self._candidates() if gate and gain(gate) >= _LEAST_GAIN]
        return max(gates, key=gain, default=None)

"""The fewest centres, or stored neighbours, that stay inside the budget."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy.special import softmax

from sw.model.tensor import Ints, Tensor
from sw.train.budget import Judge, calibrate, measurable, protected, proven_loss
from sw.train.classifiers import Classifier, KernelMachine, Neighbours
from sw.train.fitting import Fit
from sw.train.splits import hold_out
from sw.train.synthetic import jitter

_SIZES = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_PILOT_STEPS, _FINAL_STEPS = 4000, 8000
_JUDGED_POINTS = 20_000
_STUDENT_SAYS = (0.0, 0.125, 0.25, 0.375, 0.5)


class Pilot:
    """The floating-point model fitted without a quarter of the rows, which then judge."""

    def __init__(
        self, fit: Fit, codes: np.ndarray, classes: Ints, x: Tensor, rng: np.random.Generator
    ) -> None:
        fitted, held = hold_out(classes, 0.25, rng)
        self.codes, self.classes = codes[fitted], classes[fitted]
        self.teacher = fit(self.codes, self.classes)
        self._held, self._truth = codes[held], classes[held]
        self._reference = self.teacher.predict(self._held)
        self._held_logits = self.teacher.logits(self._held)
        self.sharpness, _ = calibrate(self._held_logits, self._truth)
        self._measurable = measurable(classes)
        self._points = jitter(self._held, self._truth, self.codes, x, _JUDGED_POINTS, rng)
        self.losses: list[float] = []
        """Of the students judged so far."""

    @cached_property
    def _logits(self) -> np.ndarray:
        return self.teacher.logits(self._points.codes)

    def loss(self, student: Classifier) -> float:
        """The points that `student` is expected to lose, or that held-out labels prove, if more.

        Where the two differ, the teacher is not always right: some of its detail is noise. So
        the truth is taken to be a blend of both, in which the student has at most half the say,
        and each blend counts by how well it explains the held-out labels.
        """
        on_rows, on_points = student.logits(self._held), student.logits(self._points.codes)
        reference, answers = self._logits.argmax(axis=1), on_points.argmax(axis=1)
        unit = self._logits.std() / (on_points.std() or 1)
        losses, likelihoods = [], []
        for say in _STUDENT_SAYS:
            blend = (1 - say) * self._held_logits + say * unit * on_rows
            factor, likelihood = calibrate(blend, self._truth)
            logits = factor * ((1 - say) * self._logits + say * unit * on_points)
            judge = Judge.believing(self._points, reference, self._measurable, logits)
            losses.append(judge.loss(answers))
            likelihoods.append(likelihood)
        proven = proven_loss(self._truth, self._reference, on_rows.argmax(axis=1), self._measurable)
        self.losses.append(max(float(softmax(likelihoods) @ losses), proven))
        return self.losses[-1]


def compress(
    teacher: KernelMachine | Neighbours,
    pilot: Pilot,
    codes: np.ndarray,
    classes: Ints,
    x: Tensor,
    allowed: float,
    rng: np.random.Generator,
) -> KernelMachine | Neighbours:
    """Choose the size on the pilot, then teach from all rows. May give `teacher` back."""
    sizes = [size for size in _SIZES if classes.max() < size <= len(teacher.centres) // 2]
    if not sizes:
        return teacher
    from sw.train.students import novice, prepare, teach

    assert isinstance(pilot.teacher, KernelMachine | Neighbours)
    kept = protected(codes, classes, teacher.predict)
    lesson = prepare(pilot.teacher, pilot.codes, pilot.classes, kept[:0], x, rng)
    pupils: dict[int, KernelMachine | Neighbours] = {}

    def enough(size: int) -> bool:
        pupils[size] = teach(novice(lesson, size, rng), lesson, _PILOT_STEPS)
        return pilot.loss(pupils[size]) <= allowed

    sizes = _from_first(sizes, enough)
    if sizes:
        lesson = prepare(teacher, codes, classes, kept, x, rng)
    for size in sizes:
        student = teach(pupils.get(size) or novice(lesson, size, rng), lesson, _FINAL_STEPS)
        if np.array_equal(student.predict(codes[kept]), classes[kept]):
            return student
    return teacher


def _from_first(sizes: list[int], enough: Callable[[int], bool]) -> list[int]:
    """The sizes from the first that is enough. It climbs two at a time, then looks back."""
    enough = cache(enough)
    for n in [*range(0, len(sizes) - 1, 2), len(sizes) - 1]:
        if enough(sizes[n]):
            return sizes[n - 1 if n and enough(sizes[n - 1]) else n :]
    return []

"""Ramping up the pressure on a network's cost, to the cheapest checkpoint inside the budget."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sw.errors import UserError
from sw.model.stages import Stage, run
from sw.model.tensor import Ints, Tensor
from sw.progress import step
from sw.train.net.export import export
from sw.train.net.loop import Lesson, Loop, State

STARTS = (4200, 8500)
"""LUTs that the ramp starts from. The second, if needed, is all that the smallest board spares."""
_SAMPLES = 1_200_000
_PHASE_MACS = 2.1e11
_FEWEST_LUTS = 60
_SCORED_ROWS = 20_000
_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Pace:
    """How long to train. Floating point gets `steps`, and the other phases scale with it."""

    steps: int
    rounds: int
    """The most checkpoints to try."""
    bits: int
    """The width that values start from."""

    @classmethod
    def of(cls, loop: Loop, rows: int, epochs: int | None, *, bits: int) -> Pace:
        """By default a small network sees a million samples, and a large one five epochs."""
        macs = loop.network.shape.macs
        seen = max(min(_SAMPLES, _PHASE_MACS / macs, 100 * rows), min(5 * rows, 2 * _SAMPLES))
        rounds = int(np.clip(2 * _PHASE_MACS // (seen * macs), 2, 16))
        steps = epochs * rows // loop.batch if epochs else max(int(seen) // loop.batch, 500)
        return cls(steps=steps, rounds=rounds, bits=bits)


@dataclass(frozen=True)
class Checkpoint:
    """Integer stages without a decision. A step of their output is worth `unit`."""

    stages: list[Stage]
    unit: float
    luts: int | None
    """The estimate for its adders; None if all of it is meant for the array."""


class Trainee:
    """One network on one lesson, trained in floating point as soon as it is made."""

    def __init__(self, loop: Loop, pace: Pace, given: Tensor, lesson: Lesson) -> None:
        self.loop, self.pace, self.given, self.lesson = loop, pace, given, lesson
        start = loop.learn(loop.start(pace.bits), lesson, pace.steps)
        if not all(np.isfinite(np.asarray(weights)).all() for weights in start.params.weights):
            raise UserError("the network's training diverged", "use fewer --layers")
        self._states: dict[tuple[float, ...], State] = {(): start}
        self._checkpoints: dict[tuple[float, ...], Checkpoint] = {}

    def floating(self, codes: np.ndarray) -> np.ndarray:
        """The floating-point network's outputs."""
        params = self._states[()].params
        return self._in_chunks(lambda part: self.loop.outputs(params, part), codes)

    def fixed(self, checkpoint: Checkpoint, codes: np.ndarray) -> Ints:
        return self._in_chunks(lambda part: run(checkpoint.stages, part.astype(np.int64)), codes)

    def scored(self, checkpoint: Checkpoint) -> tuple[Ints, np.ndarray]:
        """The checkpoint's outputs for a part of the lesson, and their targets."""
        count = min(_SCORED_ROWS, int(_PHASE_MACS / 100 / self.loop.network.shape.macs) + 100)
        rows = self.loop.rng.permutation(len(self.lesson.codes))[:count]
        return self.fixed(checkpoint, self.lesson.codes[rows]), self.lesson.targets[rows]

    def revise(self, lesson: Lesson) -> None:
        """From now on learn from `lesson`, and settle each checkpoint anew."""
        self.lesson, self._checkpoints = lesson, {}

    def checkpoint(self, path: Sequence[float]) -> Checkpoint:
        """The network after squeezing to each cost of `path` in turn; with none, for the array."""
        if (path := tuple(path)) not in self._checkpoints:
            self._checkpoints[path] = self._settled(path)
        return self._checkpoints[path]

    def _settled(self, path: tuple[float, ...]) -> Checkpoint:
        loop, state = self.loop, self._squeezed(path)
        if not path:
            loop = replace(loop, network=replace(loop.network, shape=loop.network.shape.on_array()))
            bits = loop.network.initial(0, self.pace.bits).bits
            state = state._replace(params=state.params._replace(bits=bits))
        state = loop.settle(state, self.lesson, self.pace.steps // 2)
        stages, unit = export(loop.network, loop.rounded(state), self.given)
        return Checkpoint(stages, unit, round(float(state.luts)) if path else None)

    def _squeezed(self, path: tuple[float, ...]) -> State:
        if path not in self._states:
            steps = self.pace.steps * (3 if len(path) == 1 else 2) // 2
            state = self._squeezed(path[:-1])
            self._states[path] = self.loop.squeeze(state, self.lesson, steps, path[-1])
        return self._states[path]

    def _in_chunks(self, work: Callable[[np.ndarray], np.ndarray], codes: np.ndarray) -> np.ndarray:
        codes = codes.reshape(len(codes), *self.given.shape)
        count = max(_CHUNK_VALUES // self.loop.network.shape.widest, 1)
        return np.concatenate([work(codes[n : n + count]) for n in range(0, len(codes), count)])


def cheapest(trainee: Trainee, loss: Callable[[Checkpoint], float], allowed: float) -> list[float]:
    """The path to the cheapest checkpoint that loses `allowed` at most; empty if there is none."""
    paths = (_descend(trainee, start, loss, allowed) for start in STARTS)
    return next(filter(None, paths), [])


def _descend(
    trainee: Trainee, start: float, loss: Callable[[Checkpoint], float], allowed: float
) -> list[float]:
    """Steps are long while little is lost. Losses are noisy, so one near miss is not the end."""
    path, best, fewest, missed = [start], [], math.inf, False
    for _ in range(trainee.pace.rounds):
        with step(f"Pruning to {path[-1]:,.0f} LUTs of adders"):
            checkpoint = trainee.checkpoint(path)
            lost, luts = loss(checkpoint), checkpoint.luts or 0
        if lost <= allowed and luts < fewest:
            best, fewest = list(path), luts
        if (lost > allowed and missed) or 2 * allowed < lost < math.inf or luts < _FEWEST_LUTS:
            break
        missed = lost > allowed
        path.append(min(path[-1], luts) * (0.6 if lost < allowed / 2 else 0.85))
    return best

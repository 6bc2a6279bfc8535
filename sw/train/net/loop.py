"""The one training loop: in floating point, under pressure on the cost, and settling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from sw.train.net import widths
from sw.train.net.network import Network, Params

CHUNK = 25
"""Steps that run in one call."""
_ADAM = optax.scale_by_adam(b2=0.99)
_STEP_MACS = 42_000_000
_RATE = 0.0009
"""Times the batch, over the root of a layer's inputs, this is its peak learning rate."""
_FASTEST = 0.03
_BITS_RATE = 0.01
_DECAY = 0.01
_CURVATURE_MEMORY = 0.995
_STEERING = 0.03
"""The most that the pressure's logarithm moves in a step."""


class State(NamedTuple):
    params: Params
    adam: optax.OptState
    curvature: list[Array]
    """The loss's second derivative in each weight, from the mean square of its gradient."""
    used: list[Array]
    """Adders that each input channel feeds."""
    pressure: Array
    luts: Array


class _Controls(NamedTuple):
    """What one step is told."""

    rate: np.ndarray
    quantised: np.ndarray
    target: np.ndarray
    """The LUTs to steer towards, or 0 to leave all widths as they are."""
    settled: np.ndarray
    """Weights whose turn is under this are fixed at their rounded values."""


class Objective(NamedTuple):
    loss: Callable[[Array, Array], Array]
    """Of a batch's outputs and targets."""
    curvature: Callable[[Array], Array]
    """The sum of the loss's second derivatives in each output."""


def _logits(scores: Array) -> Array:
    """A single score is the second class's lead over the first."""
    return jnp.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0)))


CROSS_ENTROPY = Objective(
    lambda scores, targets: optax.softmax_cross_entropy(_logits(scores), targets).mean(),
    lambda scores: 1 - (jax.nn.softmax(_logits(scores)) ** 2).sum(axis=1).mean(),
)
SQUARED_ERROR = Objective(
    lambda values, targets: optax.l2_loss(values, targets).mean(), lambda values: jnp.float32(1)
)


@dataclass(frozen=True)
class Lesson:
    """Encoded samples and what to answer: a row of probabilities, or a filter's values."""

    codes: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True, eq=False)
class Loop:
    network: Network
    objective: Objective
    rng: np.random.Generator

    @property
    def batch(self) -> int:
        """Samples a step: fewer for a larger network."""
        return int(np.clip(_STEP_MACS // self.network.shape.macs, 8, 256))

    def start(self, bits: float) -> State:
        params = self.network.initial(int(self.rng.integers(2**32)), bits)
        flat = [jnp.zeros_like(weights) for weights in params.weights]
        used = [jnp.zeros_like(width) for width in params.bits]
        return State(params, _ADAM.init(params), flat, used, jnp.float32(1e-7), jnp.float32(0))

    def learn(self, state: State, lesson: Lesson, steps: int) -> State:
        """Train in floating point, through one cycle of the learning rate."""
        time = _clock(steps)
        rate = np.interp(time, [0, 0.15, 1], [0.05, 1, 0])
        return self._run(state, lesson, _Controls(rate, time < 0, time * 0, time * 0 - 1))

    def squeeze(self, state: State, lesson: Lesson, steps: int, luts: float) -> State:
        """Train with quantised values, while the pressure brings the cost down to `luts`."""
        time = _clock(steps)
        path = np.log([min(max(float(state.luts), luts), 3 * luts), luts])
        target = np.exp(np.interp(time, [0, 0.7], path))
        rate = np.interp(time, [0, 0.05, 0.7, 1], [0.3, 1, 1, 0.3])
        return self._run(state, lesson, _Controls(rate, time >= 0, target, time * 0 - 1))

    def settle(self, state: State, lesson: Lesson, steps: int) -> State:
        """Round the weights a few at a time, and let the others make up for each error.

        The pruned go first, then the rest from the most sensitive to the least.
        """
        turns = []
        for weights, (_, tolerance) in zip(state.params.weights, self._terms(state), strict=True):
            size = np.abs(weights) / np.asarray(tolerance)
            kept = np.sort(size[size > 1])
            turn = 1 - np.searchsorted(kept, size) / max(len(kept), 1)
            turns.append(np.where(size > 1, 0.1 + 0.9 * turn, 0).astype(np.float32))
        time = _clock(steps)
        rate = np.interp(time, [0, 0.8, 1], [0.4, 0.15, 0])
        return self._run(state, lesson, _Controls(rate, time >= 0, time * 0, time / 0.8), turns)

    @cached_property
    def outputs(self) -> Callable[[Params, np.ndarray], np.ndarray]:
        """The network in floating point."""
        return jax.jit(lambda params, codes: self.network(params, codes, False))

    def rounded(self, state: State) -> Params:
        """The parameters with every weight as hardware will have it."""
        return state.params._replace(weights=[weights for weights, _ in self._round(state)])

    @cached_property
    def _terms(self) -> Callable[[State], list[tuple[Array, Array]]]:
        """For each layer, the price of a digit and each weight's tolerance."""

        def terms(state: State) -> list[tuple[Array, Array]]:
            layers, result = self.network.shape.layers, []
            for n, layer in enumerate(layers):
                bits = jnp.round(state.params.bits[n]) + (0 if n else self.network.inlet.low < 0)
                price = widths.prices(layer, bits, state.used[n], layers[n - 1].copies if n else 0)
                result.append((price, widths.tolerance(price, state.pressure, state.curvature[n])))
            return result

        return jax.jit(terms)

    @cached_property
    def _round(self) -> Callable[[State], list[widths.Rounded]]:
        def round_all(state: State) -> list[widths.Rounded]:
            layers, result = self.network.shape.layers, []
            for n, (layer, (_, tolerance)) in enumerate(
                zip(layers, self._terms(state), strict=True)
            ):
                weights = state.params.weights[n]
                if layer.copies:
                    result.append(widths.signed_digits(weights, tolerance))
                else:
                    steps = jnp.tile(self.network.step(state.params, n), layer.positions)[:, None]
                    rounded = widths.uniform(weights, steps, shared=n + 1 == len(layers))
                    result.append(widths.Rounded(rounded, jnp.zeros_like(weights)))
            return result

        return jax.jit(round_all)

    def _run(
        self, state: State, lesson: Lesson, controls: _Controls, turns: list | None = None
    ) -> State:
        turns = turns or [np.zeros(weights.shape, np.float32) for weights in state.params.weights]
        turns = jax.device_put(turns)
        order = np.empty(0, np.int64)
        for start in range(0, len(controls.rate), CHUNK):
            while len(order) < CHUNK * self.batch:
                order = np.append(order, self.rng.permutation(len(lesson.codes)))
            rows, order = (
                order[: CHUNK * self.batch].reshape(CHUNK, -1),
                order[CHUNK * self.batch :],
            )
            told = _Controls(*(column[start : start + CHUNK] for column in controls))
            inputs = (lesson.codes[rows], lesson.targets[rows], told)
            state = jax.block_until_ready(self._chunk(state, turns, inputs))
        return state

    @cached_property
    def _chunk(self) -> Callable[..., State]:
        step = jax.jit(self._step)

        def scanned(state: State, turns: list[Array], inputs: tuple) -> State:
            return jax.lax.scan(lambda s, x: (step(s, turns, *x), None), state, inputs)[0]

        def stepped(state: State, turns: list[Array], inputs: tuple) -> State:
            for n in range(CHUNK):
                state = step(state, turns, *jax.tree.map(itemgetter(n), inputs))
            return state

        # Inside a compiled loop, XLA's convolutions run many times slower on a CPU.
        return stepped if self.network.shape.layers[0].window else jax.jit(scanned)

    def _step(
        self, state: State, turns: list[Array], codes: Array, targets: Array, told: _Controls
    ) -> State:
        layers, params = self.network.shape.layers, state.params
        terms, rounded = self._terms(state), self._round(state)
        steering, settling = told.target > 0, told.settled >= 0
        fixed = [
            (turn <= told.settled) & bool(layer.copies)
            for layer, turn in zip(layers, turns, strict=True)
        ]

        seen = [
            jnp.where(fixed[n] if layer.copies else settling, rounded[n].weights, params.weights[n])
            for n, layer in enumerate(layers)
        ]
        outputs, backward = jax.vjp(
            lambda p: self.network(p, codes, jnp.asarray(told.quantised)),
            params._replace(weights=seen),
        )
        slope = jax.grad(self.objective.loss)(outputs, targets)
        (grads,) = backward(slope)
        # A squared gradient is the curvature times the outputs' squared slope, over their own.
        gain = self.objective.curvature(outputs) / ((slope**2).sum() + 1e-20)
        curvature = [
            jnp.where(settling, old, old + (1 - _CURVATURE_MEMORY) * (gain * grad**2 - old))
            for old, grad in zip(state.curvature, grads.weights, strict=True)
        ]

        pressure, luts, used = state.pressure * steering, jnp.float32(0), []
        for n, (layer, (price, tolerance)) in enumerate(zip(layers, terms, strict=True)):
            used.append(widths.uses(layer, rounded[n].digits))
            if layer.copies:
                luts += (price * rounded[n].digits).sum()
                grads.weights[n] += widths.pull(params.weights[n], price, pressure, tolerance)
                grads.bits[n] += pressure * (layer.copies * used[n] + 1)

        moves, adam = _ADAM.update(grads, state.adam)
        params = self._move(params, moves, told.rate, fixed, steering)  # pyright: ignore
        excess = jnp.clip(2 * jnp.log((luts + 1) / (told.target + 1)), -1, 1)
        pressure = jnp.clip(state.pressure * jnp.exp(_STEERING * excess * steering), 1e-9, 1.0)
        used = jax.tree.map(lambda old, new: jnp.where(settling, old, new), state.used, used)
        return State(params, adam, curvature, used, pressure, luts)

    def _move(
        self, params: Params, moves: Params, rate: Array, fixed: list[Array], steering: Array
    ) -> Params:
        moved = Params([], [], [])
        for n, (weights, bias, bits) in enumerate(zip(*params, strict=True)):
            pace = rate * min(_RATE * self.batch / len(weights) ** 0.5, _FASTEST)
            change = pace * (moves.weights[n] + _DECAY * weights)
            moved.weights.append(jnp.where(fixed[n], weights, weights - change))
            moved.biases.append(bias - pace * moves.biases[n])
            bits = bits - _BITS_RATE * steering * moves.bits[n]
            moved.bits.append(jnp.clip(bits, *self.network.bit_limits(n)))
        return moved


def _clock(steps: int) -> np.ndarray:
    """Time from 0 to 1, over at least `steps` steps in whole chunks."""
    return np.linspace(0, 1, max(-(-steps // CHUNK), 1) * CHUNK, dtype=np.float32)

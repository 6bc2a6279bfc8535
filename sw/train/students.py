"""Small classifiers with freely placed centres, fitted to a teacher's beliefs."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

from sw.model.decisions import Argmax, Nearest
from sw.model.tensor import Ints, Tensor
from sw.train.classifiers import KernelMachine, Neighbours
from sw.train.descent import BATCH, Loss, batches, cross_entropy, descend
from sw.train.kernels import Kernel, distances
from sw.train.svm import normalised
from sw.train.synthetic import synthesise

Compressible = KernelMachine | Neighbours

_POINTS = 256 * BATCH
_MOST_VALUES = 20_000_000
_SHARPNESS = 7.0
_RATE = 0.03
_GAIN = 8.0
"""Output weights have further to go than centres, so they are kept in larger units."""
_RIDGE = 2e-5


@dataclass(frozen=True)
class Lesson:
    """Synthetic points and the teacher's beliefs. `z` is `(codes - origin) / spread`."""

    teacher: Compressible
    z: np.ndarray
    beliefs: np.ndarray
    weights: np.ndarray
    """What each point stands for: those near a boundary were drawn more often."""
    origin: np.ndarray
    spread: float


def prepare(
    teacher: Compressible,
    codes: np.ndarray,
    classes: Ints,
    kept: Ints,
    x: Tensor,
    rng: np.random.Generator,
) -> Lesson:
    """Points near the teacher's boundaries count most, and the rows `kept` come up often."""
    size = int(np.clip(_MOST_VALUES // x.size, _POINTS // 8, _POINTS))
    points = np.vstack([codes, synthesise(codes, classes, x, 3 * size // 2, rng).codes])
    beliefs = softmax(_SHARPNESS * teacher.logits(points), axis=1)
    doubt = 0.05 + 1 - beliefs.max(axis=1)
    chosen = rng.choice(len(points), size, p=doubt / doubt.sum())
    if len(kept):
        beliefs[kept] = np.eye(beliefs.shape[1])[classes[kept]]
        places = rng.permutation(size)[: min(100 * len(kept), size // 8)]
        chosen[places] = np.resize(kept, len(places))
    _, origin, spread = normalised(codes)
    spread /= np.sqrt(x.size)
    z = ((points[chosen] - origin) / spread).astype(np.float32)
    return Lesson(teacher, z, beliefs[chosen].astype(np.float32), 1 / doubt[chosen], origin, spread)


def novice(lesson: Lesson, size: int, rng: np.random.Generator) -> Compressible:
    """An untaught student with `size` centres, at least one a class."""
    centres, owners = _first_centres(lesson, size, rng)
    count = lesson.beliefs.shape[1]
    if isinstance(lesson.teacher, Neighbours):
        student = Neighbours(centres, Nearest(owners, 1, count), moved=True)
    else:
        kernel = lesson.teacher.kernel.stretched(1 / lesson.spread)
        if kernel.by_distance:
            kernel = Kernel(kernel.name, 0.5).stretched(np.sqrt(_reach(lesson, centres)))
        weights = np.zeros((1 if count == 2 else count, size))
        origin = np.zeros(centres.shape[1])
        student = KernelMachine(weights[:, 0], Argmax(), kernel, origin, centres, (weights,), True)
    return student.recoded(lesson.spread, lesson.origin)


def teach(student: Compressible, lesson: Lesson, steps: int) -> Compressible:
    """Move the centres, the kernel's width and the weights."""
    student = student.recoded(1 / lesson.spread, -lesson.origin / lesson.spread)
    if isinstance(student, Neighbours):
        student = _teach_prototypes(student, lesson, steps)
    else:
        student = _rebalanced(_teach_machine(student, lesson, steps), lesson)
    return student.recoded(lesson.spread, lesson.origin)


def _reach(lesson: Lesson, centres: np.ndarray) -> float:
    """The usual squared distance to the nearest centre."""
    return float(distances(lesson.z[:2000], centres).min(axis=1).mean()) + 1e-3


def _first_centres(lesson: Lesson, size: int, rng: np.random.Generator) -> tuple[np.ndarray, Ints]:
    """Each class's share of the centres, spread over its points by one round of k-means."""
    count = lesson.beliefs.shape[1]
    owners = np.sort(np.resize(np.argsort(-lesson.beliefs.sum(axis=0)), size))
    centres = []
    for c, share in enumerate(np.bincount(owners, minlength=count)):
        belief = lesson.beliefs[:, c].astype(float) ** 2 + 1e-12
        members = lesson.z[rng.choice(len(belief), max(400, 4 * share), p=belief / belief.sum())]
        seeds, _ = kmeans_plusplus(members, share, random_state=rng.integers(2**31))
        cell = np.eye(share)[distances(members, seeds).argmin(axis=1)]
        centres.append((seeds + cell.T @ members) / (1 + cell.sum(axis=0))[:, None])
    return np.vstack(centres).astype(np.float32), owners


def _fit(loss: Loss, start: Any, constants: Any, lesson: Lesson, steps: int) -> Any:
    x, y = batches(lesson.z), batches(lesson.beliefs)
    start = jax.tree.map(lambda value: np.asarray(value, np.float32), start)
    return jax.device_get(descend(loss, start, constants, x, y, steps, _RATE))


@cache
def _kernel_loss(shape: Kernel) -> Loss:
    """One function for each shape of kernel, so that JAX compiles it once."""

    def loss(now: Any, constants: Any, z: jax.Array, beliefs: jax.Array) -> jax.Array:
        centres, log_gamma, weights, bias = now
        coef0, unit = constants
        kernel = replace(shape, gamma=jnp.exp(log_gamma), coef0=coef0)
        values = kernel(kernel.arguments(z, centres, jnp), jnp)
        logits = (values / unit) @ (_GAIN * weights).T + bias
        return cross_entropy(logits, beliefs) + _RIDGE * jnp.sum(weights**2)

    return loss


def _teach_machine(student: KernelMachine, lesson: Lesson, steps: int) -> KernelMachine:
    kernel = student.kernel
    values = kernel(kernel.arguments(lesson.z[:2000], student.centres))
    unit = 1.0 if kernel.by_distance else 4 * float(values.std()) + 1e-12
    start = student.centres, np.log(kernel.gamma), student.blocks[0] * unit / _GAIN, student.bias
    loss = _kernel_loss(Kernel(kernel.name, 1.0, 0.0, kernel.degree))
    centres, log_gamma, weights, bias = _fit(loss, start, (kernel.coef0, unit), lesson, steps)
    return replace(
        student,
        kernel=replace(kernel, gamma=float(np.exp(log_gamma))),
        origin=np.zeros_like(student.origin),
        centres=centres,
        blocks=(weights.astype(float) * _GAIN / unit,),
        bias=bias.astype(float),
    )


def _rebalanced(student: KernelMachine, lesson: Lesson) -> KernelMachine:
    """Shift the biases until each class is answered as often as by the teacher.

    A student in doubt leans to the common classes, which would trade away the rare ones.
    """
    logits = student.logits(lesson.z).T.astype(np.float32, order="C")
    wanted = np.bincount(lesson.beliefs.argmax(axis=1), lesson.weights, len(logits))
    shift = np.zeros(len(logits), np.float32)
    for _ in range(8):
        answers = softmax(3 * (logits + shift[:, None]), axis=0)
        give = 3 * (answers * (1 - answers)) @ lesson.weights + 1
        shift += np.clip((wanted - answers @ lesson.weights) / give / 2, -0.5, 0.5)
    return replace(student, bias=student.bias + (np.diff(shift) if len(shift) == 2 else shift))


def _prototype_loss(now: Any, members: Any, z: jax.Array, beliefs: jax.Array) -> jax.Array:
    """Each class speaks through its nearest prototype."""
    centres, log_gamma = now
    far = distances(z, centres, jnp)[:, members].min(axis=2)
    return cross_entropy(-jnp.exp(log_gamma) * far, beliefs)


def _teach_prototypes(student: Neighbours, lesson: Lesson, steps: int) -> Neighbours:
    owners = student.decision.owners
    most = np.bincount(owners).max()
    members = np.array([np.resize(np.flatnonzero(owners == c), most) for c in np.unique(owners)])
    start = student.centres, -np.log(_reach(lesson, student.centres))
    return replace(student, centres=_fit(_prototype_loss, start, members, lesson, steps)[0])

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

_POINTS = 128 * BATCH
_SHARPNESS = 5.0
_STEPS = 2000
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
    """Points near the teacher's boundaries count most, and the rows `kept` come up again and again."""
    count = int(np.clip(2e7 // x.size, _POINTS // 4, 2 * _POINTS))
    points = np.vstack([codes, synthesise(codes, classes, x, count, rng).codes])
    beliefs = softmax(_SHARPNESS * teacher.logits(points), axis=1)
    doubt = 0.05 + 1 - beliefs.max(axis=1)
    chosen = rng.choice(len(points), _POINTS, p=doubt / doubt.sum())
    if len(kept):
        beliefs[kept] = np.eye(beliefs.shape[1])[classes[kept]]
        places = rng.permutation(_POINTS)[: min(100 * len(kept), _POINTS // 8)]
        chosen[places] = np.resize(kept, len(places))
    _, origin, spread = normalised(codes)
    spread /= np.sqrt(x.size)
    z = ((points[chosen] - origin) / spread).astype(np.float32)
    return Lesson(teacher, z, beliefs[chosen].astype(np.float32), origin, spread)


def teach(lesson: Lesson, size: int, rng: np.random.Generator) -> Compressible:
    """A student with `size` centres, at least one a class."""
    centres, owners = _first_centres(lesson, size, rng)
    reach = float(distances(lesson.z[:2000], centres).min(axis=1).mean()) + 1e-3
    if isinstance(lesson.teacher, Neighbours):
        student = _prototypes(lesson, centres, owners, reach)
    else:
        kernel = lesson.teacher.kernel.stretched(1 / lesson.spread)
        if kernel.by_distance:
            kernel = Kernel(kernel.name, 0.5).stretched(np.sqrt(reach))
        student = _kernel_machine(lesson, centres, kernel)
    return student.recoded(lesson.spread, lesson.origin)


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


def _fit(loss: Loss, start: Any, constants: Any, lesson: Lesson) -> Any:
    x, y = batches(lesson.z), batches(lesson.beliefs)
    return jax.device_get(descend(loss, start, constants, x, y, _STEPS, _RATE))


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


def _kernel_machine(lesson: Lesson, centres: np.ndarray, kernel: Kernel) -> KernelMachine:
    count = lesson.beliefs.shape[1]
    outputs = 1 if count == 2 else count
    values = kernel(kernel.arguments(lesson.z[:2000], centres))
    unit = 1.0 if kernel.by_distance else 4 * float(values.std()) + 1e-12
    zeros = np.zeros((outputs, len(centres)), np.float32)
    start = centres, np.float32(np.log(kernel.gamma)), zeros, zeros[:, 0]
    loss = _kernel_loss(Kernel(kernel.name, 1.0, 0.0, kernel.degree))
    centres, log_gamma, weights, bias = _fit(loss, start, (kernel.coef0, unit), lesson)
    kernel = replace(kernel, gamma=float(np.exp(log_gamma)))
    blocks = (weights.astype(float) * _GAIN / unit,)
    return KernelMachine(bias, Argmax(), kernel, np.zeros(centres.shape[1]), centres, blocks, True)


def _prototype_loss(now: Any, members: Any, z: jax.Array, beliefs: jax.Array) -> jax.Array:
    """Each class speaks through its nearest prototype."""
    centres, log_gamma = now
    far = distances(z, centres, jnp)[:, members].min(axis=2)
    return cross_entropy(-jnp.exp(log_gamma) * far, beliefs)


def _prototypes(lesson: Lesson, centres: np.ndarray, owners: Ints, reach: float) -> Neighbours:
    sizes = np.bincount(owners)
    members = np.array(
        [np.resize(np.flatnonzero(owners == c), sizes.max()) for c in range(len(sizes))]
    )
    centres, _ = _fit(_prototype_loss, (centres, np.float32(-np.log(reach))), members, lesson)
    return Neighbours(centres, Nearest(owners, 1, len(sizes)), moved=True)

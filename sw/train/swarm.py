"""A particle swarm over C, the kernel's parameters and the kernel's type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from sw.model.tensor import Ints
from sw.progress import step
from sw.train.kernels import Kernel
from sw.train.options import Kernel as KernelName
from sw.train.splits import Split, folds, hold_out
from sw.train.svm import Setting
from sw.train.trials import Trial, score

PARTICLES = 15
ROUNDS = 8
COORDINATES = 4

_ACCELERATION = 2.05
_CONSTRICTION = 0.7298  # Clerc and Kennedy's, for that acceleration
_MIGRATION = 0.25
_FEW_ROWS = 1000


@dataclass(frozen=True)
class Space:
    """The unit cube of kernel type, C, width or gain, and shape. `only` fixes the type."""

    only: KernelName | None = None

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A Latin hypercube, so that every kernel gets its share."""
        ranks = rng.permuted(np.tile(np.arange(count), (COORDINATES, 1)), axis=1).T
        return (ranks + rng.random(ranks.shape)) / count

    def setting(self, position: np.ndarray) -> Setting:
        kind, penalty, width, shape = position.clip(0, 1 - 1e-9).tolist()
        names: tuple[KernelName, ...] = get_args(KernelName)
        name = self.only or names[int(kind * len(names))]
        if name in ("rbf", "radial"):
            kernel = Kernel(name, 0.03 * 500**width)
        elif name == "sigmoid":
            kernel = Kernel(name, 0.03 * 100**width, -2 * shape)
        elif name == "poly":
            kernel = Kernel(name, 0.1 * 20**width, 1.0, 2 + int(4 * shape))
        else:
            kernel = Kernel(name, 0.5 * 4**width, 0.0, 1 + int(4 * shape))
        return Setting(kernel, 0.1 * 1000**penalty)


def validation(classes: Ints, rng: np.random.Generator) -> list[Split]:
    """A quarter of the rows held out; of a small table, each quarter in turn."""
    return folds(classes, 4, rng) if len(classes) < _FEW_ROWS else [hold_out(classes, 0.25, rng)]


def swarm_search(z: np.ndarray, classes: Ints, space: Space, rng: np.random.Generator) -> Setting:
    trials = [Trial(z, classes, *split) for split in validation(classes, rng)]
    return fly(trials, space, rng)[0]


def fly(trials: Sequence[Trial], space: Space, rng: np.random.Generator) -> list[Setting]:
    """The best setting that was seen of each type of kernel, the best of all first.

    Kernel types have no order, so that coordinate does not glide. A particle follows the leader
    of its own type, and after each round the worst quarter migrate to the best particle's type.
    """
    position = space.scatter(PARTICLES, rng)
    velocity = (space.scatter(PARTICLES, rng) - position) / 2
    best, merits = position.copy(), np.full(PARTICLES, -1.0)
    seen: list[tuple[float, Setting]] = []
    with step("Flying the swarm", ROUNDS) as advance:
        for _ in range(ROUNDS):
            settings = [space.setting(p) for p in position]
            found = score(trials, settings)
            seen += zip(found.tolist(), settings, strict=True)
            better = found > merits
            best[better], merits[better] = position[better], found[better]

            ranking = np.argsort(-merits, kind="stable")
            migrants = ranking[-int(_MIGRATION * PARTICLES) :]
            position[migrants, 0] = best[ranking[0], 0]
            leaders = {space.setting(best[n]).kernel.name: n for n in ranking[::-1]}
            followed = [leaders.get(space.setting(p).kernel.name, ranking[0]) for p in position]

            own, social = _ACCELERATION * rng.random((2, *position.shape))
            velocity += own * (best - position) + social * (best[followed] - position)
            velocity *= _CONSTRICTION
            position[:, 1:] = (position + velocity)[:, 1:].clip(0, 1)
            advance(1)
    by_kernel: dict[str, Setting] = {}
    for _, setting in sorted(seen, key=lambda pair: -pair[0]):
        by_kernel.setdefault(setting.kernel.name, setting)
    return list(by_kernel.values())

"""The five kernels. They work on NumPy's arrays and, given `xp`, on JAX's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sw.train.options import Kernel as KernelName


def distances(x: Any, centres: Any, xp: Any = np) -> Any:
    """Squared distances, (rows, centres)."""
    result = x @ (-2 * centres).T
    result += (x * x).sum(axis=1)[:, None]
    result += (centres * centres).sum(axis=1)
    return xp.maximum(result, 0)


@dataclass(frozen=True)
class Kernel:
    """A function of one argument: two points' squared distance, or else their dot product."""

    name: KernelName
    gamma: float
    coef0: float = 0.0
    degree: int = 1

    @property
    def by_distance(self) -> bool:
        return self.name in ("rbf", "radial")

    def arguments(self, x: Any, centres: Any, xp: Any = np) -> Any:
        return distances(x, centres, xp) if self.by_distance else x @ centres.T

    def __call__(self, argument: Any, xp: Any = np) -> Any:
        if self.name == "rbf":
            return xp.exp(-self.gamma * argument)
        if self.name == "radial":
            return xp.exp(-self.gamma * xp.sqrt(argument + 1e-9))  # sqrt has no slope at 0
        inner = self.gamma * argument + self.coef0
        if self.name == "sigmoid":
            return xp.tanh(inner)
        power = xp.ones_like(inner)
        for _ in range(self.degree):  # many times faster than `**`
            power *= inner
        return power

    def stretched(self, factor: float) -> Kernel:
        """The same kernel for points that were multiplied by `factor`."""
        gamma = self.gamma / factor ** (1 if self.name == "radial" else 2)
        return Kernel(self.name, float(gamma), self.coef0, self.degree)

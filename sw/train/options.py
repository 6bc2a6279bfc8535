"""What a user may ask of training. Importing this is instant, so the command line can use it."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["svm", "linear", "perceptron", "knn", "mlp", "cnn", "filter"]
GateKind = Literal["auto", "boxes", "aabb", "margins", "none"]
Search = Literal["grid", "pso", "two-level"]
Kernel = Literal["rbf", "radial", "poly", "poly-homogeneous", "sigmoid"]


@dataclass(frozen=True, kw_only=True)
class Options:
    model: Kind = "svm"
    gate: GateKind = "auto"
    max_loss: float = 0.5
    """Points of accuracy, plain and balanced, that quantising, compression and gate may cost."""
    compress: bool = True
    search: Search = "grid"
    kernel: Kernel | None = None
    """None leaves it to the search."""
    layers: str | None = None
    """A network's shape, such as `conv8,pool,conv16,pool,64`."""
    epochs: int | None = None
    taps: tuple[float, ...] | None = None
    """A filter's taps, where they are given and not learned."""
    seed: int = 0
    jobs: int = -1
    scheduler: str | None = None
    """A Dask scheduler's address, for the search."""

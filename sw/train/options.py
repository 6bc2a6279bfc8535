"""What a user may ask of training. Importing this is instant, so the command line can use it."""

from dataclasses import dataclass
from typing import Literal

from sw.errors import UserError

Kind = Literal["svm", "linear", "perceptron", "knn", "mlp", "cnn", "filter"]
GateKind = Literal["auto", "boxes", "aabb", "margins", "none"]
Search = Literal["grid", "pso", "two-level"]
Kernel = Literal["rbf", "radial", "poly", "poly-homogeneous", "sigmoid"]

MAX_EPOCHS = 10_000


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

    def check(self) -> None:
        """Refuse a value out of range, and an option that this kind of model would ignore."""
        if not 0 <= self.max_loss <= 100:
            raise UserError(
                f"a loss of {self.max_loss} points makes no sense", "pass a --max-loss of 0 to 100"
            )
        if self.epochs is not None and not 1 <= self.epochs <= MAX_EPOCHS:
            raise UserError(
                f"cannot train for {self.epochs} epochs", f"pass --epochs of 1 to {MAX_EPOCHS:,}"
            )
        if self.model != "svm" and (self.kernel or self.search != "grid"):
            raise UserError(
                f"--kernel and --search tune an SVM, not a {self.model} model",
                "leave them out, or pass --model svm",
            )
        if self.model not in ("mlp", "cnn", "filter") and (self.layers or self.epochs):
            raise UserError(
                f"--layers and --epochs shape a network, not a {self.model} model",
                "leave them out, or pass --model mlp or --model cnn",
            )
        if self.model != "filter" and self.taps is not None:
            raise UserError("only a filter has taps", "pass --model filter, or leave --taps out")

"""Training a network: `--model mlp`, `cnn` and `filter`."""

from typing import Any

from sw.errors import UserError
from sw.model.model import Model
from sw.train.options import Options

MAX_EPOCHS = 10_000


def train_network(X: Any, y: Any, options: Options, test: tuple[Any, Any] | None = None) -> Model:
    """A model of all the rows. Its accuracy comes from `test`, or else from held-out rows."""
    if options.kernel or options.search != "grid":
        raise UserError(
            f"--kernel and --search tune an SVM, not a {options.model} model",
            "leave them out, or pass --model svm",
        )
    if options.epochs is not None and not 1 <= options.epochs <= MAX_EPOCHS:
        raise UserError(
            f"cannot train for {options.epochs} epochs", f"pass --epochs of 1 to {MAX_EPOCHS:,}"
        )
    if options.model == "filter":
        from sw.train.net.filters import train_filter

        return train_filter(X, y, options, test)
    if options.taps is not None:
        raise UserError("only a filter has taps", "pass --model filter, or leave --taps out")
    from sw.train.net.classifying import train_classifier

    return train_classifier(X, y, options, test)

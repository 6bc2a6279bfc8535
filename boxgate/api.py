"""The Python functions. Each imports its heavy libraries only when it is called."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boxgate.settings import build_options, training_options
from sw.model import file
from sw.model.model import Model

if TYPE_CHECKING:
    from boxgate.builder.folder import Build
    from hw.core import Core

PathLike = str | os.PathLike[str]


def train(X: Any, y: Any = None, *, test: tuple[Any, Any] | None = None, **options: Any) -> Model:
    """Fit a classifier, or a filter, and quantise it. `X` is an array, a list or a data frame.

    The options are those of `boxgate train`: `model`, `gate`, `max_loss`, `compress`, `search`,
    `kernel`, `layers`, `epochs`, `taps`, `seed`, `jobs` and `scheduler`. Accuracy is measured on
    `test`, a pair like `(X, y)`, or else by cross-validation.
    """
    checked = training_options(**options)
    from sw.train import pipeline

    return pipeline.train(X, y, checked, test)


def convert(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    trust_pickle: bool = False,
    gate: str = "none",
    max_loss: float = 0.5,
    seed: int = 0,
) -> Model:
    """Quantise a fitted scikit-learn model, or the one in a skops, pickle or ONNX file.

    `X` holds typical samples, to calibrate on and to check agreement on.
    """
    checked = training_options(gate=gate, max_loss=max_loss, seed=seed)
    from sw.train.convert import convert

    source = Path(estimator) if isinstance(estimator, str | os.PathLike) else estimator
    return convert(
        source, X, y, trust_pickle=trust_pickle, gate=checked.gate, max_loss=max_loss, seed=seed
    )


def load(path: PathLike) -> Model:
    """Read a model file, or the one in a build folder. No code in it can run."""
    path = Path(path)
    return file.load(path / "model.npz" if path.is_dir() else path)


def build(
    model: Model | PathLike, output: PathLike = "build", *, data: Any = None, **options: Any
) -> Build:
    """Make a signed-off bitstream in the folder `output`, unless that already holds this build.

    The core's rate is measured on the samples in `data`. The options are those of `boxgate build`:
    `board`, `optimize`, `rate`, `toolchain`, `bitstream`, `baud`, `name`, `clock` and `seeds`.
    """
    checked = build_options(**options)
    from boxgate.builder.cache import cached_build

    model = model if isinstance(model, Model) else load(model)
    rows = None if data is None else model.encoder.encode(data)
    return cached_build(model, Path(output), checked, rows)


def core(model: Model | PathLike, **options: Any) -> Core:
    """The core as an Amaranth component, planned by `board`, `optimize`, `rate` and `clock`."""
    checked = build_options(**options)
    from boxgate.builder.design import plan_for
    from hw.core import Core

    return Core(plan_for(model if isinstance(model, Model) else load(model), checked))

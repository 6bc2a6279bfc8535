"""The commands that make a model: train and convert. Also the example data."""

import json
import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boxgate.cli import arguments as arg
from boxgate.cli import summaries
from boxgate.settings import training_options
from sw.errors import UserError
from sw.train.options import Options

if TYPE_CHECKING:
    from sw.data import Dataset
    from sw.model.model import Model


def train(
    data: arg.Data,
    output: arg.ModelOutput = Path("model.npz"),
    label: arg.Label = None,
    drop: arg.Drop = None,
    test: arg.Test = None,
    model: arg.ModelKind = Options.model,
    gate: arg.GateChoice = Options.gate,
    max_loss: arg.MaxLoss = Options.max_loss,
    compress: arg.Compress = Options.compress,
    search: arg.SearchKind = Options.search,
    kernel: arg.KernelKind = None,
    layers: arg.Layers = None,
    epochs: arg.Epochs = None,
    taps: arg.Taps = None,
    seed: arg.Seed = Options.seed,
    jobs: arg.Jobs = Options.jobs,
    scheduler: arg.Scheduler = None,
    as_json: arg.Json = False,
) -> None:
    """Fit a model to labelled data, and quantise it."""
    options = options_in(locals())
    _check_output(output, data, test)
    training, testing = read_training(data, test, label, drop, options)
    from sw.train import pipeline

    fitted = pipeline.train(training.X, training.y, options, testing and (testing.X, testing.y))
    _finish(fitted, output, as_json)


def convert(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="An ONNX, skops or pickle file.")
    ],
    data: Annotated[
        Path,
        typer.Option("--data", metavar="DATA", help="Typical samples, to calibrate and check on."),
    ],
    output: arg.ModelOutput = Path("model.npz"),
    label: arg.Label = None,
    drop: arg.Drop = None,
    trust_pickle: Annotated[
        bool, typer.Option("--trust-pickle", help="Open a pickle, which can run any code.")
    ] = False,
    gate: arg.GateChoice = "none",
    max_loss: arg.MaxLoss = Options.max_loss,
    seed: arg.Seed = Options.seed,
    as_json: arg.Json = False,
) -> None:
    """Quantise a model from scikit-learn or ONNX."""
    _check_output(output, source, data)
    from boxgate import api
    from sw.data import read

    X, y, _ = read(data, label=label, drop=drop or (), labelled=label is not None)
    converted = api.convert(
        source, X, y, trust_pickle=trust_pickle, gate=gate, max_loss=max_loss, seed=seed
    )
    _finish(converted, output, as_json)


def example(
    test: Annotated[bool, typer.Option("--test", help="Print the held-out rows instead.")] = False,
) -> None:
    """Print the digits that `build` trains on by default, as CSV."""
    import numpy as np

    X, y, _ = digits()[test]
    header = ",".join([*(f"pixel_{row}_{column}" for row, column in np.ndindex(8, 8)), "digit"])
    np.savetxt(
        sys.stdout,
        np.column_stack([np.asarray(X), np.asarray(y)]),
        "%d",
        ",",
        header=header,
        comments="",
    )


def digits() -> tuple[Dataset, Dataset]:
    """scikit-learn's digits: 70% to train on, and 30% held out."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from sw.data import Dataset

    X, y = load_digits(return_X_y=True)
    parts: Any = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    return Dataset(*parts[::2]), Dataset(*parts[1::2])


def options_in(given: dict[str, Any]) -> Options:
    """The training options among a command's arguments."""
    values = {field.name: given[field.name] for field in fields(Options)}
    return training_options(**values | {"taps": _taps(values["taps"])})


def read_training(
    data: Path, test: Path | None, label: str | None, drop: list[str] | None, options: Options
) -> tuple[Dataset, Dataset | None]:
    from sw.data import read, read_test

    labelled, targets = options.taps is None, options.model == "filter"
    training = read(data, label=label, drop=drop or (), labelled=labelled, targets=targets)
    return training, test and read_test(test, training)


def _taps(given: str | None) -> tuple[float, ...] | None:
    if given is None:
        return None
    try:
        text = Path(given).read_text() if os.path.isfile(given) else given
        return tuple(map(float, text.replace(",", " ").split()))
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot read the taps {given!r}: {error}",
            "give numbers, as in --taps 0.25,0.5,0.25, or a text file of them",
        ) from error


def _check_output(output: Path, *inputs: Path | None) -> None:
    from sw.data.output import protect_inputs
    from sw.model.file import check_target

    protect_inputs([output], filter(None, inputs))
    check_target(output)


def _finish(model: Model, output: Path, as_json: bool) -> None:
    from boxgate.report.training import model_figures

    model.save(output)
    figures = model_figures(model)
    summaries.trained(figures, output)
    if as_json:
        print(json.dumps(figures, indent=2))

"""The command `build`."""

import json
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from boxgate.cli import arguments as arg
from boxgate.cli import summaries
from boxgate.cli.training import digits, options_in, read_training
from boxgate.settings import BuildOptions, Toolchain, build_options
from sw.errors import UserError
from sw.train.options import Options

if TYPE_CHECKING:
    from sw.data import Dataset
    from sw.model.model import Model


def build(
    source: Annotated[
        Path | None,
        Argument(metavar="MODEL | DATA", help="A model, or data to train on. By default, digits."),
    ] = None,
    output: Annotated[Path, Option("-o", "--output", help="The folder to write.")] = Path("build"),
    board: arg.BoardName = BuildOptions.board,
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Measure the core's rate on these rows.")
    ] = None,
    optimize: arg.Goal = BuildOptions.optimize,
    rate: arg.Rate = None,
    toolchain: Annotated[Toolchain, Option(help="What makes the bitstream.")] = "open",
    estimate: Annotated[
        bool, Option("--estimate", help="Only show the plan, and the choices around it.")
    ] = False,
    bitstream: Annotated[bool, Option(help="Without one, stop at the checked core.")] = True,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="The core's module, with --no-bitstream.")
    ] = BuildOptions.name,
    baud: Annotated[int, Option(metavar="N", help="The UART's rate.")] = BuildOptions.baud,
    clock: Annotated[
        float, Option(metavar="MHZ", help="The fastest clock to try.")
    ] = BuildOptions.clock,
    seeds: Annotated[
        int, Option(metavar="N", help="Placements to try at a clock that is nearly met.")
    ] = BuildOptions.seeds,
    as_json: arg.Json = False,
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
) -> None:
    """Make a signed-off bitstream from a model, or from data."""
    given = dict(locals())
    options = build_options(**{field.name: given[field.name] for field in fields(BuildOptions)})
    training = options_in(given)
    from boxgate import api
    from boxgate.builder.cache import cached_build
    from boxgate.builder.folder import Folder
    from sw.data import read
    from sw.data.output import protect_inputs
    from sw.host.protocol import check_baud

    check_baud(options.baud, options.clock_mhz)
    protect_inputs([output], filter(None, [data, test]))
    if source and _is_model(source):
        if training != Options() or test or drop:
            raise UserError(
                f"{source} is a model already, so options for training cannot change it",
                "leave them out, or name the data instead; --data measures a model's rate",
            )
        fitted, rows = api.load(source), None
    else:
        protect_inputs([output], filter(None, [source]))
        if not estimate:
            Folder(output).check_free()
        fitted, rows = _train(source, test, label, drop, training)
    if data:
        rows = read(data, label=label, encoder=fitted.encoder)

    if estimate:
        from boxgate.report.estimate import estimate_figures

        figures = estimate_figures(fitted, options)
        if not as_json:
            summaries.estimated(figures)
    else:
        built = cached_build(fitted, output, options, rows and fitted.encoder.encode(rows.X))
        figures = built.report
        summaries.built(built)
    if as_json:
        print(json.dumps(figures, indent=2))


def _is_model(source: Path) -> bool:
    from sw.model.file import is_model

    return is_model(source / "model.npz" if source.is_dir() else source)


def _train(
    source: Path | None,
    test: Path | None,
    label: str | None,
    drop: list[str] | None,
    options: Options,
) -> tuple[Model, Dataset]:
    """The model, and the rows to measure its core on."""
    from boxgate.builder.cache import cached_training
    from sw.progress import say

    if source:
        training, testing = read_training(source, test, label, drop, options)
    elif test or label or drop:
        raise UserError("--test, --label and --drop go with DATA", "name the data to train on")
    else:
        say("No data was named, so this is scikit-learn's digits, with 30% held out.")
        training, testing = digits()
    fitted = cached_training(training.X, training.y, options, testing and (testing.X, testing.y))
    return fitted, testing or training

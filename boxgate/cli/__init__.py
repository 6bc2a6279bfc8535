"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from boxgate.cli import answers, building, desk, training
from sw.errors import UserError

_COMMANDS = (
    training.train,
    training.convert,
    building.build,
    answers.predict,
    answers.sim,
    desk.program,
    answers.stream,
    desk.virtual,
    desk.boards,
    desk.doctor,
    training.example,
)


def application() -> typer.Typer:
    app = _app(*_COMMANDS)
    app.callback(no_args_is_help=True)(_about)
    return app


def main() -> None:
    _run(application(), "boxgate")


def build_main() -> None:
    _run(_app(building.build), "python -m hw.build")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"boxgate {version('boxgate')}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """From labelled data to a bit-exact classifier on a Xilinx FPGA, with open tools."""


def _app(*commands: Callable[..., None]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in commands:
        app.command()(command)
    return app


def _run(app: typer.Typer, name: str) -> None:
    try:
        app(prog_name=name)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)

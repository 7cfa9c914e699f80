"""The `osm` application: its commands, help and version."""

import importlib
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from oversmooth_cli import __version__
from oversmooth_cli.errors import InputError

COMMANDS = ("measure", "train", "receptive_field", "rewire", "synthetic")


class Application(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types_of_flags(self.get_params(ctx))
        super().format_help(ctx, formatter)


class CommandWithExamples(TyperCommand):
    """Typer's own epilog is wrapped as prose, which breaks commands that are meant to be copied."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types_of_flags(self.get_params(ctx))
        super().format_help(ctx, formatter)
        examples = getattr(self.callback, "examples", ())
        typer.echo("\n".join([" Examples:", *(f"   {example}" for example in examples), ""]))


def _hide_types_of_flags(parameters: list[Any]) -> None:
    """Typer lists a flag as `<bool>`, which reads as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"osm {__version__}")
        raise typer.Exit


def osm(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Is depth hurting your graph neural network, at which layer, why, and what should change?"""


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=Application,
        context_settings={"help_option_names": ["--help", "-h"]},
        epilog="Try it with no data: osm synthetic --weights large --act tanh\n\n"
        "Exit codes: 0 ran, 1 a defect in osm, 2 bad input, 3 a gate failed.",
    )
    app.callback()(osm)
    for name in COMMANDS:
        module = importlib.import_module(f"oversmooth_cli.cli.{name}")
        app.command(name.replace("_", "-"), cls=CommandWithExamples)(getattr(module, name))
    return app


def invoke(arguments: Sequence[str]) -> int:
    application = typer.main.get_command(build_app())
    try:
        return application.main(arguments or ["--help"], standalone_mode=False) or 0
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "osm"
        cause = error.format_message()
        stop = "" if cause.endswith((".", "?")) else "."
        raise InputError(f"{cause}{stop} See '{command} --help'.") from None

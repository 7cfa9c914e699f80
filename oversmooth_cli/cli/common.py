"""The options that every command has, and the decorator that makes a function a command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from oversmooth_cli.formats import FORMATS
from oversmooth_cli.report import FINDING_CODES, Report

GRAPH, OUTPUT, GATES, RUNNING = "Graph", "Output", "Gates", "Running"


def option(*names: str, metavar: str, help: str, panel: str, **details: Any) -> Any:
    """A Typer option, listed in the group `panel` of the command's help."""
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **details)


@dataclass(frozen=True)
class Common:
    graph: Annotated[
        str | None,
        option(
            "--graph",
            "--dataset",
            metavar="SOURCE",
            help="A dataset (cora, mutag, tu:NAME), karate, a generator (ba:n=10,m=2) or a file.",
            panel=GRAPH,
        ),
    ] = None
    features: Annotated[
        Path | None, option(metavar="FILE", help="Node features, as CSV or .npy.", panel=GRAPH)
    ] = None
    labels: Annotated[
        Path | None, option(metavar="FILE", help="Node labels, as CSV or .npy.", panel=GRAPH)
    ] = None
    data_dir: Annotated[
        Path | None,
        option(
            metavar="DIR",
            help="Where datasets lie, in PyG's layout; by default $OSM_DATA_DIR. Missing ones are "
            "downloaded to your cache.",
            panel=GRAPH,
        ),
    ] = None
    format: Annotated[
        str,
        option(
            "--format",
            metavar="NAME",
            help=f"The report's format: {', '.join(FORMATS)}.",
            panel=OUTPUT,
            autocompletion=lambda: FORMATS,
        ),
    ] = "table"
    table: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="The table that csv prints, by default the first. The formats table and "
            "markdown print it alone, with every row and column.",
            panel=OUTPUT,
        ),
    ] = None
    plot: Annotated[
        Path | None,
        option(metavar="FILE", help="Draw the figure to a .png, .svg or .pdf file.", panel=OUTPUT),
    ] = None
    figure: Annotated[
        int | None,
        option(metavar="N", help="Draw only the plot's Nth figure, from the top.", panel=OUTPUT),
    ] = None
    fail_if: Annotated[
        list[str] | None,
        option(
            metavar="EXPR",
            help="Exit 3 if this holds for a summary value ('erank<2') or for any row of a table "
            "('layers.norm>1e6'). Repeatable.",
            panel=GATES,
        ),
    ] = None
    fail_on: Annotated[
        list[str] | None,
        option(
            metavar="CODE",
            help="Exit 3 on a finding with this code; 'any' covers all. Repeatable.",
            panel=GATES,
            autocompletion=lambda: ["any", *FINDING_CODES],
        ),
    ] = None
    baseline: Annotated[
        Path | None,
        option(
            metavar="FILE",
            help="Exit 3 on a regression from this JSON report, or on a new finding.",
            panel=GATES,
        ),
    ] = None
    tolerance: Annotated[
        list[str] | None,
        option(
            metavar="SHARE",
            help="How much worse than the baseline a value may be: '5%' for all, or 'erank=20%' "
            "for one. Repeatable.",
            panel=GATES,
        ),
    ] = None
    junit: Annotated[
        Path | None, option(metavar="FILE", help="Write the gates as JUnit XML.", panel=GATES)
    ] = None
    seed: Annotated[
        int, option(metavar="N", help="Seeds all randomness.", panel=RUNNING, min=0, max=2**31 - 1)
    ] = 0
    threads: Annotated[
        int | None,
        option(metavar="N", help="CPU threads; by default all.", panel=RUNNING, min=1, max=1024),
    ] = None
    device: Annotated[
        str, option(metavar="NAME", help="Where networks run: cpu, cuda, cuda:1.", panel=RUNNING)
    ] = "cpu"

    @property
    def wants_figures(self) -> bool:
        return self.plot is not None or self.format.strip().lower() == "html"


def command(*examples: str) -> Callable[[Callable[..., Report]], Callable[..., int]]:
    """Make `function(common: Common, ...) -> Report` a command, with `examples` in its help.

    The command takes the function's own options and those of `Common`. An option named `out` is
    checked as a file to be written, and all others as possible inputs.
    """

    def decorate(function: Callable[..., Report]) -> Callable[..., int]:
        @functools.wraps(function)
        def run_command(**options: Any) -> int:
            from oversmooth_cli.cli.execute import execute

            common = Common(**{field.name: options.pop(field.name) for field in fields(Common)})
            return execute(function, common, options)

        own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
        parameters = [*own, *inspect.signature(Common).parameters.values()]
        vars(run_command).update(
            examples=examples,
            __signature__=inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters]),
        )
        run_command.__annotations__ = {p.name: p.annotation for p in parameters}
        return run_command

    return decorate

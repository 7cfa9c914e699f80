"""What happens around every command: checks first, then the work, the gates and the output."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from oversmooth_cli.checks import parse_gates
from oversmooth_cli.cli.common import Common
from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.formats import FORMATS, plot_format, print_report, table_name
from oversmooth_cli.gates import Gate
from oversmooth_cli.outputs import check_outputs
from oversmooth_cli.registry import choose
from oversmooth_cli.report import GateResult, Report
from oversmooth_cli.threads import limit_threads

GATE_FAILED = 3
STDOUT, STDERR = 1, 2


def execute(work: Callable[..., Report], common: Common, options: dict[str, Any]) -> int:
    command = work.__name__.replace("_", "-")
    format = choose("format", common.format, FORMATS)
    gates = parse_gates(command, common.fail_if, common.fail_on, common.baseline, common.tolerance)
    if common.plot:
        plot_format(common.plot)
    elif common.figure is not None:
        raise InputError("--figure chooses a part of the plot. Add --plot FILE.")
    check_outputs(vars(common) | options)

    with limit_threads(common.threads), _users_code_contained():
        report = work(common, **options)

    # A mistake that shows only now must not cost the user the report of a long run.
    mistakes: list[InputError] = []
    for gate in gates:
        _apply(gate, report, mistakes)
    table = None
    with _deferred(mistakes):
        table = common.table and table_name(report, common.table)
    with _deferred(mistakes):
        _write_files(report, common)
    print_report(report, format, table)
    if mistakes:
        raise mistakes[0]
    if not report.passed and not (format == "table" and sys.stdout.isatty()):
        _name_failed_gates(report)
    return 0 if report.passed else GATE_FAILED


@contextmanager
def _users_code_contained() -> Iterator[None]:
    """What a user's model prints stays out of the report, and its exit is never a pass."""
    # Worker processes and C code write to the descriptor, not to sys.stdout.
    original = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as error:
        raise InputError(
            f"Your code called sys.exit({error.code!r}). Put a script's own work under "
            "`if __name__ == '__main__':`."
        ) from error
    finally:
        os.dup2(original, STDOUT)
        os.close(original)


@contextmanager
def _deferred(mistakes: list[InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        mistakes.append(error)


def _apply(gate: Gate, report: Report, mistakes: list[InputError]) -> None:
    try:
        report.gates += gate.check(report)
    except InputError as error:
        mistakes.append(error)
        report.gates.append(GateResult(gate.rule, None, False, "could not be checked"))


def _write_files(report: Report, common: Common) -> None:
    # A checkpoint names inputs that the command line does not.
    inputs = {name: report.settings.get(name) for name in ("graph", "features", "labels", "split")}
    check_outputs(inputs | {"plot": common.plot, "junit": common.junit})
    if common.junit:
        from oversmooth_cli.formats.junit import render

        with atomic_write(common.junit) as stream:
            stream.write(render(report).encode())
    if common.plot:
        report.plot(common.plot, common.figure)


def _name_failed_gates(report: Report) -> None:
    """The report has gone to a file or a pipe, and the log should still say why the run failed."""
    from oversmooth_cli.formats.view import gate_line

    for gate in report.gates:
        if not gate.passed:
            print(f"Gate failed: {gate_line(gate)}", file=sys.stderr)

"""All of a run's gates, from the options that name them."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

from oversmooth_cli.baseline import load_baseline
from oversmooth_cli.errors import InputError
from oversmooth_cli.gates import Gate, parse_finding_gate, parse_threshold
from oversmooth_cli.report import Report

Several = str | Iterable[str] | None


def parse_gates(
    command: str,
    fail_if: Several = None,
    fail_on: Several = None,
    baseline: str | PathLike[str] | None = None,
    tolerance: Several | float = None,
) -> list[Gate]:
    """Finds every mistake that shows without the report, so that it costs no run."""
    gates: list[Gate] = [*map(parse_threshold, _listed(fail_if))]
    codes = [code for listing in _listed(fail_on) for code in listing.split(",")]
    gates += [parse_finding_gate(code, command) for code in codes]
    if baseline is not None:
        stored = load_baseline(baseline, _listed(tolerance))
        stored.require_command(command)
        gates.append(stored)
    elif _listed(tolerance):
        raise InputError("--tolerance has nothing to compare with. Add --baseline REPORT.json.")
    return gates


def check(
    report: Report,
    *,
    fail_if: Several = None,
    fail_on: Several = None,
    baseline: str | PathLike[str] | None = None,
    tolerance: Several | float = None,
) -> Report:
    """A copy of `report` with these gates applied, as by the options of the same names.

    >>> assert check(report, fail_if="erank<2", fail_on="any").passed
    """
    gates = parse_gates(report.command, fail_if, fail_on, baseline, tolerance)
    results = [result for gate in gates for result in gate.check(report)]
    return replace(report, gates=[*report.gates, *results])


def _listed(given: Several | float) -> list[str]:
    if isinstance(given, str | int | float):
        return [str(given)]
    return list(given or ())

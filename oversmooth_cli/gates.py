"""Gates: conditions on a report that fail the run. They are parsed, never evaluated as code."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Any, Protocol

from oversmooth_cli.errors import InputError
from oversmooth_cli.registry import canonical, choose
from oversmooth_cli.report import (
    AXES,
    FINDING_CODES,
    FINDINGS_BY_COMMAND,
    REACH_FINDINGS,
    GateResult,
    Report,
    Row,
    flatten,
    native,
)

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_NAME = r"[A-Za-z_][\w.-]*"
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_SPAN = r"\[(?P<first>\d{0,9})\.\.(?P<last>\d{0,9})\](?P<column>\.[\w-]+)"
_RULE = re.compile(
    rf"(?P<name>{_NAME})(?:{_SPAN})? *(?P<comparison>{'|'.join(_COMPARISONS)}) *"
    rf"(?:(?P<number>{_NUMBER})|(?P<word>{_NAME}))",
    re.ASCII,
)
_TRUTH = {"true": True, "false": False}
# A score above 1 is a percentage written by mistake, and its gate could never change.
_SHARES = re.compile(r"(accuracy|roc.auc|probe.score|agreement)$", re.IGNORECASE)


class Gate(Protocol):
    @property
    def rule(self) -> str: ...

    def check(self, report: Report) -> list[GateResult]:
        """Raises InputError if the report holds nothing for the gate to judge."""


@dataclass(frozen=True)
class Threshold:
    """Fails when the comparison holds, or the value is undefined, in the summary or in any row.

    `span` keeps to some layers or hops: `layers[1..8].erank<2`.
    """

    rule: str
    name: str
    comparison: str
    bound: float | bool | str
    span: range | None = None

    def check(self, report: Report) -> list[GateResult]:
        try:
            rows, column = _find(report, self.name)
            rows = rows if self.span is None else _within(rows, self.span)
        except InputError as error:
            raise InputError(f"--fail-if {self.rule!r}: {error}") from None
        values = [self._comparable(row.get(column)) for row in rows or [flatten(report.summary)]]
        offenders = [number for number, value in enumerate(values) if self._fails(value)]
        if not offenders:
            nearest = {"<": min, ">": max}.get(self.comparison[0], operator.itemgetter(-1))
            return [GateResult(self.rule, nearest(values), True)]
        detail = _locate(rows, offenders) if rows else ""
        if rows and rows[0].get("layer") == 0 and offenders == [0] and is_undefined(values[0]):
            detail += f"; write layers[1..].{column} to leave out the input"
        return [GateResult(self.rule, values[offenders[0]], False, detail)]

    def _fails(self, value: Any) -> bool:
        return is_undefined(value) or _COMPARISONS[self.comparison](value, self.bound)

    def _comparable(self, value: Any) -> Any:
        value = native(value)
        wanted = str if isinstance(self.bound, str) else int | float
        if value is not None and not isinstance(value, wanted):
            kind = "text" if wanted is str else "a number"
            raise InputError(
                f"--fail-if {self.rule!r}: {self.name} holds {value!r}, which is not {kind}. "
                "Compare like with like, and use --fail-on for findings."
            )
        return value


@dataclass(frozen=True)
class NoFinding:
    """Fails on a finding with this code, also in one of a sweep's runs."""

    code: str

    @property
    def rule(self) -> str:
        return f"finding:{self.code}"

    def check(self, report: Report) -> list[GateResult]:
        found = [code for code in finding_codes(report) if self.code in ("any", code)]
        if not found and (reason := _why_not_judged(report, self.code)):
            raise InputError(f"--fail-on {self.code} could not fail: {reason}.")
        return [GateResult(self.rule, len(found), not found, ", ".join(dict.fromkeys(found)))]


def parse_threshold(rule: str) -> Threshold:
    match = _RULE.fullmatch(rule.strip())
    if match is None:
        raise InputError(
            f"--fail-if {rule!r} is not a gate. Write a name, one of {' '.join(_COMPARISONS)} and "
            "a number, in quotes: 'erank<2', 'layers.norm>1e6' or 'layers[1..8].erank<2'. "
            "Repeat the option for several."
        )
    name, comparison, word = match["name"], match["comparison"], match["word"]
    span = None
    if match["column"]:
        name += match["column"]
        span = range(int(match["first"] or 0), int(match["last"] or 10**9) + 1)
    bound: float | bool | str
    if word is None:
        bound = float(match["number"])
        if math.isinf(bound):
            raise InputError(f"--fail-if {rule!r}: the number is too large. Stay below 1e308.")
        if bound > 1 and _SHARES.search(name):
            raise InputError(f"--fail-if {rule!r}: {name} runs from 0 to 1. Write 0.8 for 80%.")
    elif word.lower() in _TRUTH and comparison in ("==", "!="):
        bound = _TRUTH[word.lower()]
    elif comparison == "!=":
        # With `==`, a misspelt word would pass for ever.
        bound = word
    else:
        raise InputError(
            f"--fail-if {rule!r}: {word!r} is not a number. Compare with a number, true or false; "
            "text takes only != ('runs.status!=ok'). Undefined values fail any gate."
        )
    return Threshold(rule.strip(), name, comparison, bound, span)


def parse_finding_gate(name: str, command: str) -> NoFinding:
    code = choose("finding code", name, ("any", *FINDING_CODES))
    if not FINDINGS_BY_COMMAND[command]:
        raise InputError(
            f"--fail-on {code} could not fail: osm {command} has no findings. Use --fail-if."
        )
    if code not in ("any", *FINDINGS_BY_COMMAND[command]):
        finder = next(other for other, codes in FINDINGS_BY_COMMAND.items() if code in codes)
        raise InputError(
            f"--fail-on {code} could not fail: osm {command} never finds it. Use osm {finder}."
        )
    return NoFinding(code)


def is_undefined(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def finding_codes(report: Report) -> list[str]:
    """The code of each finding: the report's own, then any others in a sweep's runs."""
    own = [finding.code for finding in report.findings]
    runs = report.tables["runs"].rows if "runs" in report.tables else []
    return own + [code for run in runs for code in run.get("findings") or () if code not in own]


def _why_not_judged(report: Report, code: str) -> str | None:
    """What kept this run from looking for the finding, so that its absence proves nothing."""
    if report.command == "synthetic" and report.settings.get("grid"):
        return "--grid makes no diagnosis. Run one case, or use --fail-if"
    if report.command != "receptive-field":
        return None
    if "model_steps" not in report.summary:
        return "findings are about a model. Add --checkpoint, or use --fail-if"
    if report.settings.get("node") is not None:
        return "one node gives no findings. Leave out --node"
    if code in REACH_FINDINGS and report.summary["recommended_depth"] is None:
        return "it needs the task's radius, which was not found. The report says why"
    return None


def _find(report: Report, name: str) -> tuple[list[Row], str]:
    """The rows (none for the summary) and the key that `name` means."""
    places: dict[str, tuple[list[Row], str]] = {}
    for title, table in report.tables.items():
        places |= {f"{title}.{column}": (table.rows, column) for column in table.columns}
    places |= {key: ([], key) for key in flatten(report.summary)}
    name = canonical(name).removeprefix("summary.")
    in_tables = [place for place in places if canonical(place).endswith(f".{name}")]
    if in_tables and name not in map(canonical, places):
        raise InputError(f"the summary has no {name!r}. Did you mean {' or '.join(in_tables)}?")
    try:
        return places[choose("value", name, places)]
    except InputError as error:
        hint = " A metric is there only if --metrics includes it." * ("layers" in report.tables)
        raise InputError(f"this report does not hold it. {error}{hint}") from None


def _within(rows: list[Row], span: range) -> list[Row]:
    axis = next(iter(rows[0])) if rows else None
    if axis not in AXES:
        raise InputError("only a table of layers or hops takes a range. Leave out the brackets.")
    if inside := [row for row in rows if int(row[axis]) in span]:
        return inside
    raise InputError(f"no {axis} is in that range. They run {rows[0][axis]}..{rows[-1][axis]}.")


def _locate(rows: list[Row], offenders: list[int]) -> str:
    key, value = next(iter(rows[offenders[0]].items()))
    place = f"{key} {value}" if key in AXES else f"row {offenders[0] + 1}"
    return f"first at {place}; {len(offenders)} of {len(rows)} rows"

"""The gate that compares a report with a stored one."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath
from typing import Any

from oversmooth_cli.errors import InputError
from oversmooth_cli.gates import finding_codes, is_undefined
from oversmooth_cli.registry import canonical, choose
from oversmooth_cli.report import GateResult, Noise, Report, flatten, native
from oversmooth_cli.stored_report import load_report

DEFAULT_TOLERANCE = 0.05
EVERY_VALUE = ""
# A single run of `train` ends with what `measure` reports, so either is a baseline for the other.
_MEASURE_ALIKE = ("train", "measure")
_CELL_SCORES = ("test_accuracy", "test_roc_auc")

_WORSE_WHEN_LOWER = re.compile(
    r"(.*_)?(accuracy|roc_auc|score|rank)|erank|spectral_gap(_after)?|influence_radius"
)
_WORSE_WHEN_HIGHER = re.compile(
    r"(total_resistance|diameter|components|.*commute_time)(_after)?|(failed|diverged)_runs"
)
# A better model often has a lower energy, so these are compared only when they are named.
_ENERGIES = re.compile(r"dirichlet(_norm|_rusch)?|mu(_norm)?|subspace_distance|mad(_gap)?")


@dataclass(frozen=True)
class Baseline:
    """Fails on a value that is worse than the stored one by more than its tolerance, or on a
    finding that is new. A value with no worse direction counts, both ways, if it has a tolerance
    of its own, or if the report holds nothing else."""

    path: str
    stored: Report
    tolerances: Mapping[str, float]
    rule: str = "baseline"

    def require_command(self, command: str) -> None:
        is_one_model = "layers" in self.stored.tables and self.stored.command in _MEASURE_ALIKE
        if command not in (_MEASURE_ALIKE if is_one_model else [self.stored.command]):
            kind = "a sweep" if "depths" in self.stored.tables else "a report"
            raise InputError(
                f"The baseline {self.path} is {kind} of osm {self.stored.command}, and this is "
                f"osm {command}. Make the baseline with the same command."
            )

    def check(self, report: Report) -> list[GateResult]:
        self.require_command(report.command)
        self._require_same_graph(report)
        before, now = _numbers(self.stored), _values(report)
        if report.command != self.stored.command:
            self._require_one_model(report)
            before = _as_measured(before)
        watched = list(filter(self._is_watched, before)) or list(before)
        if absent := [name for name in watched if name not in now]:
            raise InputError(
                f"The baseline {self.path} has {', '.join(absent[:5])}, which this run lacks. "
                "Run with the baseline's options, or make the baseline again."
            )
        if not watched:
            raise InputError(f"The baseline {self.path} has no number to compare. Use --fail-if.")
        new = sorted(set(finding_codes(report)) - set(finding_codes(self.stored)))
        return [
            *(self._compare(name, before[name], now[name]) for name in watched),
            GateResult("baseline:new-findings", len(new), not new, ", ".join(new)),
        ]

    def _is_watched(self, name: str) -> bool:
        metric = _metric_of(name)
        is_telling = _worse_direction(metric) != 0 and not _ENERGIES.fullmatch(metric)
        return is_telling or metric in self.tolerances

    def _compare(self, name: str, before: float, now: Any) -> GateResult:
        tolerance = self.tolerances.get(_metric_of(name), self.tolerances[EVERY_VALUE])
        direction = _worse_direction(_metric_of(name))
        if is_undefined(now):
            passed = False
        elif isinstance(before, Noise) and isinstance(now, Noise):
            passed = True
        else:
            worsening = (now - before) * direction if direction else abs(now - before)
            passed = worsening <= tolerance * abs(before)
        verb = {-1: "fall", 0: "change", 1: "rise"}[direction]
        detail = f"was {before:.4g}; may {verb} by {tolerance * 100:g}%"
        return GateResult(f"baseline:{name}", now, bool(passed), detail)

    def _require_one_model(self, report: Report) -> None:
        if "layers" not in report.tables:
            raise InputError(
                f"The baseline {self.path} is of one model, and this run is a sweep. "
                "Make the baseline with the same command."
            )

    def _require_same_graph(self, report: Report) -> None:
        was, now = (side.settings.get("graph") for side in (self.stored, report))
        # The same file lies in another folder on each CI machine.
        if canonical(PurePath(str(was)).name) != canonical(PurePath(str(now)).name):
            raise InputError(
                f"The baseline {self.path} was measured on {was}, and this run on {now}. "
                "Make the baseline on the same graph."
            )


def load_baseline(path: str | PathLike[str], tolerances: Iterable[str | float] = ()) -> Baseline:
    stored = load_report(path)
    known = dict.fromkeys(map(_metric_of, _numbers(stored)))
    shares = {EVERY_VALUE: DEFAULT_TOLERANCE}
    for text in (part for listing in tolerances for part in str(listing).split(",")):
        name, _, share = text.rpartition("=")
        key = choose("value of the baseline", name, known) if name else EVERY_VALUE
        shares[key] = _parse_share(share.strip())
    return Baseline(str(path), stored, shares)


def _parse_share(text: str) -> float:
    is_percent = text.endswith("%")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    # A bare 5 is likelier to mean 5% than 500%, which would let everything pass.
    if not 0 <= number < (math.inf if is_percent else 1):
        raise InputError(f"--tolerance {text!r} is not a share. Write 5%, 0.05 or erank=20%.")
    return number / 100 if is_percent else number


def _worse_direction(metric: str) -> int:
    if _WORSE_WHEN_LOWER.fullmatch(metric) or _ENERGIES.fullmatch(metric):
        return -1
    return 1 if _WORSE_WHEN_HIGHER.fullmatch(metric) else 0


def _metric_of(name: str) -> str:
    return name.partition("[")[0]


def _values(report: Report) -> dict[str, Any]:
    """The summary, and a sweep's score in each cell: its best cell can hide a loss in the rest."""
    values = flatten(report.summary)
    for cell in report.tables["depths"].rows if "depths" in report.tables else ():
        place = " ".join(str(cell.get(key)) for key in ("model", "depth", "rewire"))
        values |= {f"{key}[{place}]": cell[key] for key in _CELL_SCORES if key in cell}
    return {name: native(value) for name, value in values.items()}


def _as_measured(values: dict[str, float]) -> dict[str, float]:
    """Less what only `train` reports: its divergence, and accuracy where ROC AUC is the score."""
    endings = ("diverged_runs", "_accuracy") if "test_roc_auc" in values else "diverged_runs"
    return {name: value for name, value in values.items() if not name.endswith(endings)}


def _numbers(report: Report) -> dict[str, float]:
    return {
        name: value
        for name, value in _values(report).items()
        if isinstance(value, int | float) and not is_undefined(value)
    }

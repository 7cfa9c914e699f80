"""One case of `osm synthetic`: its options, its networks over seeds, and its tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oversmooth_cli.diagnosis.decay import decays
from oversmooth_cli.engine.untrained_runs import Course, median
from oversmooth_cli.errors import InputError
from oversmooth_cli.figures import Series
from oversmooth_cli.metrics.evaluate import as_cell
from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.models import MODELS
from oversmooth_cli.models.activations import activation_named
from oversmooth_cli.registry import choose, parse_spec, write_spec
from oversmooth_cli.report import Row

WEIGHTS = {"identity": None, "small": 0.1, "large": 1.0}
# One step must not carry a state across the window in which `Untrained` keeps it.
MAX_WEIGHT_DECADES = 12
OPERATORS = {
    "dad": "gcn",
    "da": "gcn:operator=da",
    "attention": "gat",
    "laplacian": "laplacian",
    "taubin": "taubin",
}
# These have neither weights nor an activation unless they are given one.
FILTERS = ("laplacian", "taubin")


@dataclass(frozen=True)
class Case:
    weights: str
    # An operator or, given `--model`, that model, with any options.
    operator: str
    act: str
    model: str
    weight_std: float | None

    @classmethod
    def of(
        cls, weights: str | float | None, act: str | None, operator: str | None, model: str | None
    ) -> "Case":
        if operator is not None and model is not None:
            raise InputError("--operator and --model both choose the step. Give only one of them.")
        name, options = parse_spec(operator or model or "dad")
        name = MODELS.resolve(name) if model else choose("operator", name, OPERATORS)
        label = write_spec(name, options)
        name, implied = parse_spec(name if model else OPERATORS[name])
        weights, std = _weight_std("identity" if weights is None else str(weights))
        act = activation_named(act or ("identity" if name in FILTERS else "leaky-relu")).name
        if name in FILTERS and (weights, act) != ("identity", "identity"):
            implied["weights"] = "true"
        return cls(weights, label, act, write_spec(name, implied | options), std)

    @property
    def key(self) -> Row:
        return {"weights": self.weights, "operator": self.operator, "act": self.act}


def _weight_std(text: str) -> tuple[str, float | None]:
    try:
        std = float(text)
    except ValueError:
        name = choose("--weights (a standard deviation, or a name)", text, WEIGHTS)
        return name, WEIGHTS[name]
    if not 10**-MAX_WEIGHT_DECADES <= std <= 10**MAX_WEIGHT_DECADES:
        raise InputError(
            f"--weights is {text}. Give a standard deviation from 1e-{MAX_WEIGHT_DECADES} to "
            f"1e{MAX_WEIGHT_DECADES}, or one of: {', '.join(WEIGHTS)}."
        )
    return f"{std:g}", std


def layer_rows(courses: Sequence[Course], metrics: Mapping[str, Metric]) -> list[Row]:
    """The median over seeds. `log10_norm` holds what `norm` cannot, past the range of a float."""
    columns = {}
    for name in metrics:
        values, noise = zip(*(course.metrics[name].as_floats() for course in courses), strict=True)
        columns[name] = map(as_cell, median(values).tolist(), np.mean(noise, axis=0) >= 0.5)
    norms = [course.metrics["norm"] for course in courses]
    with np.errstate(divide="ignore"):
        logs = median([np.log10(norm.value) + norm.exponent * math.log10(2) for norm in norms])
    columns["log10_norm"] = map(as_cell, logs.tolist(), np.zeros(len(logs), dtype=bool))
    return [
        {"layer": layer, **dict(zip(columns, cells, strict=True))}
        for layer, cells in enumerate(zip(*columns.values(), strict=True))
    ]


def decay_rows(case: Case, courses: Sequence[Course], metrics: Mapping[str, Metric]) -> list[Row]:
    """The verdict of most seeds, and the share that give it. Undefined metrics have no row."""
    rows = []
    for name, metric in metrics.items():
        is_defined = any(np.isfinite(each.metrics[name].value).any() for each in courses)
        if metric.collapsed is not None and is_defined:
            votes = sum(
                decays(metric, each.metrics[name], each.metrics["norm"]) for each in courses
            )
            verdict = 2 * votes > len(courses)
            agreement = (votes if verdict else len(courses) - votes) / len(courses)
            rows.append(case.key | {"metric": name, "decays": verdict, "agreement": agreement})
    return rows


def spread_series(label: str, name: str, courses: Sequence[Course]) -> Series:
    """The median, in a band from the lowest seed to the highest. Noise is left out."""
    values, noise = np.array([course.metrics[name].as_floats() for course in courses]).swapaxes(
        0, 1
    )
    shown = np.where(noise.mean(axis=0) < 0.5, values, np.nan)
    layers = np.arange(shown.shape[1])
    return Series(label, layers, median(shown), np.fmin.reduce(shown), np.fmax.reduce(shown))

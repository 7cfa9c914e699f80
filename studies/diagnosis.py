"""Does the diagnosis find the models that failed, and leave the sound ones alone?

    python -m studies.diagnosis build FOLDER      train the population; resumable
    python -m studies.diagnosis calibrate FOLDER  choose thresholds on the calibration datasets
    python -m studies.diagnosis report FOLDER     the tables of docs/diagnosis.md

FOLDER keeps each model's evidence, so that judging needs no retraining.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from oversmooth_cli.diagnosis.diagnose import diagnose, needs_explaining, shows_a_symptom
from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.diagnosis.thresholds import THRESHOLDS, Thresholds
from studies.diagnosis_population import CALIBRATION, HELD_OUT, METRICS, Model, build, load

# Round values only, from strict to loose, and none so loose that its finding's words are untrue.
CANDIDATES = {
    "off_subspace": (0.01, 0.02, 0.05, 0.1, 0.2),
    "erank": (1.2, 1.5, 1.8, 2.0, 2.5, 3.0, 4.0),
    "feature_effect": (0.001, 0.01, 0.05),
    "gradient": (1e-6, 1e-4, 1e-3, 1e-2),
    "decades": (6, 4, 3, 2),
}
MARGINS_KEPT = (0.5, 0.6, 0.7, 0.8, 0.9)

Test = Callable[[Model], bool]


def without_labels(evidence: Evidence) -> Evidence:
    readings = [replace(reading, probe_score=math.nan) for reading in evidence.readings]
    return replace(evidence, readings=readings, model_score=math.nan)


def without_checks(evidence: Evidence) -> Evidence:
    readings = [replace(reading, gradient=math.nan) for reading in evidence.readings]
    return replace(evidence, readings=readings, output_effect=math.nan)


def codes(model: Model, thresholds: Thresholds, labels: bool) -> list[str]:
    """As `osm` would judge it: the costlier checks count only where it would have run them."""
    evidence = model.evidence if labels else without_labels(model.evidence)
    if not shows_a_symptom(without_checks(evidence), thresholds):
        evidence = replace(evidence, smoothed_score=math.nan)
    if not needs_explaining(without_checks(evidence), thresholds):
        evidence = without_checks(evidence)
    return [finding.code for finding in diagnose(evidence, thresholds=thresholds).findings]


def diagnosis(thresholds: Thresholds, labels: bool) -> Test:
    return lambda model: bool(codes(model, thresholds, labels))


def counts(models: Sequence[Model], test: Test, status: str) -> tuple[int, int]:
    flagged = [test(model) for model in models if model.status == status]
    return sum(flagged), len(flagged)


def merit(models: Sequence[Model], test: Test) -> float:
    """Youden's index: the share of the failed that are flagged, less that of the sound."""
    (caught, failed), (blamed, sound) = (counts(models, test, s) for s in ("failed", "sound"))
    return caught / failed - blamed / sound


def calibrate(models: Sequence[Model]) -> Thresholds:
    """One threshold at a time, until none gains. The `unknown` limits answer for both modes."""

    def neighbours(of: Thresholds) -> Iterator[Thresholds]:
        yield from (replace(of, margin_kept=share) for share in MARGINS_KEPT)
        for tier in ("harmed", "unknown"):
            for name, values in CANDIDATES.items():
                for value in values:
                    yield replace(of, **{tier: replace(getattr(of, tier), **{name: value})})

    def worth(of: Thresholds) -> float:
        return sum(merit(models, diagnosis(of, labels)) for labels in (True, False))

    best = THRESHOLDS
    while worth(better := max(neighbours(best), key=worth)) > worth(best):
        best = better
    return best


def single_values() -> dict[str, Callable[[Model], float | None]]:
    def kept(model: Model, score: float) -> float:
        evidence = model.evidence
        best = np.nanmax([evidence.smoothed_score, *(one.probe_score for one in evidence.readings)])
        return (score - evidence.chance) / max(best - evidence.chance, 1e-9)

    values = {f"`{name}`": lambda m, name=name: m.metrics[name] for name in METRICS.split(",")}
    return values | {
        "probe's margin kept": lambda m: kept(m, m.evidence.readings[-1].probe_score),
        "model's validation margin kept": lambda m: kept(m, m.evidence.model_score),
    }


def best_cut(models: Sequence[Model], value: Callable[[Model], float | None]) -> tuple[str, Test]:
    """The best threshold in either direction. An undefined value is flagged, as a gate would."""

    def cut(sign: int, level: float) -> Test:
        return lambda model: (found := value(model)) is None or not sign * found >= sign * level

    levels = np.unique([found for model in models if (found := value(model)) is not None])
    between = (levels[1:] + levels[:-1]) / 2
    choices = [(sign, level) for sign in (1, -1) for level in between[np.isfinite(between)]]
    sign, level = max(choices, key=lambda choice: merit(models, cut(*choice)))
    return f"{'<' if sign == 1 else '>'} {level:.3g}", cut(sign, level)


def cells(models: Sequence[Model], test: Test) -> str:
    found = (counts(models, test, status) for status in ("failed", "sound"))
    return " | ".join(f"{k}/{n} ({k / n:.0%})" if n else "–" for k, n in found)


def report(calibration: list[Model], held_out: list[Model]) -> None:
    everything = calibration + held_out
    print(f"{len(everything)} models: {dict(Counter(model.status for model in everything))}\n")
    print(f"{len(decidable(held_out))} of {len(held_out)} held-out models are decidable.\n")
    labelled, blind = (diagnosis(THRESHOLDS, labels) for labels in (True, False))
    groups = {"**Held out**": held_out}
    groups |= {name: [m for m in held_out if m.dataset == name] for name in HELD_OUT}
    groups |= {"**Calibration**": calibration, "Calibration, decidable": decidable(calibration)}
    groups |= {name: [m for m in calibration if m.dataset == name] for name in CALIBRATION}
    print(
        "| Models | Failed, with labels | Sound, with labels | Failed, without | Sound, without |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, models in groups.items():
        print(f"| {name} | {cells(models, labelled)} | {cells(models, blind)} |")

    print("\n| Rule | Labels | Failed | Sound |")
    print("|---|---|--:|--:|")
    rules = {
        "**The diagnosis** | yes": labelled,
        "**The diagnosis**, without the model's score | yes": lambda model: labelled(
            replace(model, evidence=replace(model.evidence, model_score=math.nan))
        ),
        "**The diagnosis** | no": blind,
    }
    for name, value in single_values().items():
        level, test = best_cut(decidable(calibration), value)
        rules[f"{name} {level} | {'yes' if 'probe' in name or 'margin' in name else 'no'}"] = test
    for name, test in rules.items():
        print(f"| {name} | {cells(held_out, test)} |")

    print("\nHeld-out errors, with labels:")
    for model in held_out:
        if model.status == ("sound" if labelled(model) else "failed"):
            print(
                f"- {model.dataset} {model.architecture} {model.depth}: {model.status}",
                f"(keeps {model.kept:.2f}{'' if model.decidable else ', undecidable'})",
                *codes(model, THRESHOLDS, True),
            )


def decidable(models: Sequence[Model]) -> list[Model]:
    return [model for model in models if model.decidable]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("step", choices=["build", "calibrate", "report"])
    parser.add_argument("folder", type=Path)
    step, folder = vars(parser.parse_args()).values()
    if step == "build":
        build(folder, CALIBRATION + HELD_OUT)
    elif step == "calibrate":
        best = calibrate(decidable(load(folder, CALIBRATION)))
        print(
            best, "These are in use." if best == THRESHOLDS else "These are NOT in use.", sep="\n"
        )
    else:
        report(load(folder, CALIBRATION), load(folder, HELD_OUT))


if __name__ == "__main__":
    main()

"""From evidence to findings, notes and a conclusion."""

from dataclasses import dataclass

from oversmooth_cli.diagnosis import remarks
from oversmooth_cli.diagnosis.advice import Adviser
from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.diagnosis.harm import assess_harm
from oversmooth_cli.diagnosis.symptoms import find_symptoms, non_finite
from oversmooth_cli.diagnosis.thresholds import THRESHOLDS, Thresholds
from oversmooth_cli.report import Finding, Row


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    notes: list[str]
    conclusion: str


def shows_a_symptom(evidence: Evidence, thresholds: Thresholds = THRESHOLDS) -> bool:
    """Whether anything in the table would be a finding if the labels showed harm."""
    return bool(find_symptoms(evidence, thresholds.harmed))


def needs_explaining(evidence: Evidence, thresholds: Thresholds = THRESHOLDS) -> bool:
    """Whether the table shows enough to pay for zeroing the features and for a backward pass."""
    verdict = assess_harm(evidence, thresholds).verdict
    if not evidence.hidden or non_finite(evidence) or verdict == "model_sound":
        return False
    return verdict == "harmed" or shows_a_symptom(evidence, thresholds)


def diagnose(
    evidence: Evidence, adviser: Adviser | None = None, thresholds: Thresholds = THRESHOLDS
) -> Diagnosis:
    adviser = adviser or Adviser()
    harm = assess_harm(evidence, thresholds)
    symptoms = find_symptoms(evidence, getattr(thresholds, harm.verdict))
    depth = evidence.readings[-1].layer
    scores: Row = {}
    shallower = None
    if harm.verdict == "harmed":
        shallower = harm.best_depth if 0 < harm.best_depth < depth else None
        scores = {
            "best_depth": harm.best_depth,
            "best_probe_score": harm.best_score,
            "last_probe_score": evidence.readings[-1].probe_score,
            "chance": evidence.chance,
        }
    typed = {} if evidence.node_type is None else {"node_type": evidence.node_type}
    prefix = f"Node type {evidence.node_type}: " if typed else ""
    findings = [
        Finding(
            symptom.code,
            symptom.layer,
            prefix + symptom.message,
            adviser.advise(symptom.code, max(depth, 1), shallower),
            symptom.evidence | scores | typed,
        )
        for symptom in symptoms
    ]

    notes = list(remarks.disagreements(evidence, thresholds.unknown))
    if harm.verdict in ("probe_sound", "model_sound") and not symptoms:
        notes += remarks.spared(find_symptoms(evidence, thresholds.unknown), harm)
    if harm.verdict == "probe_sound" and any(each.code == "oversmoothing" for each in symptoms):
        notes.append(
            "The probe still reads the labels, but only because it magnifies differences of any "
            "size. A trained head is unlikely to."
        )
    if harm.verdict == "unknown" and any(symptom.code != "non-finite" for symptom in symptoms):
        reason = "No layer's probe clearly beats chance" if harm.sentence else "There are no labels"
        notes.append(f"{reason}, so whether this harms a task is not known.")
    conclusion = remarks.conclude(evidence, symptoms, harm)
    return Diagnosis(findings, [prefix + note for note in notes], prefix + conclusion)

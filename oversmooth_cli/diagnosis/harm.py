"""Whether label information survives to the end, which decides if a symptom is a fault."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.diagnosis.thresholds import SIGNIFICANT_ERRORS, Thresholds

Verdict = Literal["harmed", "unknown", "probe_sound", "model_sound"]
SMOOTHING_STEPS = 2


@dataclass(frozen=True)
class Harm:
    verdict: Verdict
    # The depth at which the labels are easiest to read, and the score there.
    best_depth: int = 0
    best_score: float = math.nan
    sentence: str = ""
    # The probe still reads the labels from the last hidden layer, whatever the model scores.
    labels_survive: bool = False


def assess_harm(evidence: Evidence, thresholds: Thresholds) -> Harm:
    probed = [reading for reading in evidence.readings if not math.isnan(reading.probe_score)]
    if not probed:
        return Harm("unknown")
    best = max(probed, key=lambda reading: reading.probe_score)
    chance, model, last = evidence.chance, evidence.model_score, evidence.readings[-1].probe_score
    noticeable = chance + SIGNIFICANT_ERRORS * evidence.score_error
    reachable = max(best.probe_score, evidence.smoothed_score)
    enough = chance + thresholds.margin_kept * (reachable - chance)
    verdict: Verdict
    # A few validation labels cannot put even a perfect score clearly above chance.
    if (model > noticeable or model == 1 > chance) and model >= enough:
        verdict = "model_sound"
    elif reachable <= noticeable:
        verdict = "unknown"
    else:
        verdict = "probe_sound" if math.isnan(model) and last >= enough else "harmed"

    scores = [f"{best.probe_score:.2f} at layer {best.layer}"]
    if best is not probed[-1]:
        scores.append(f"{probed[-1].probe_score:.2f} at layer {probed[-1].layer}")
    if verdict == "harmed" and reachable > best.probe_score:
        scores.insert(0, f"{reachable:.2f} on the input smoothed twice")
    sentence = f"On validation labels a linear probe scores {listing(scores)}"
    if not math.isnan(model):
        sentence += f"; the model scores {model:.2f}"
    best_depth = best.layer if reachable == best.probe_score else SMOOTHING_STEPS
    sentence += f" (chance is {chance:.2f})."
    return Harm(verdict, best_depth, reachable, sentence, labels_survive=last >= enough)


def listing(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"

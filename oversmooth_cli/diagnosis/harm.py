"""Whether label information survives to the end, which decides if a symptom is a fault."""

import math
from dataclasses import dataclass
from typing import Literal

from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.diagnosis.thresholds import SIGNIFICANT_ERRORS, Thresholds

Verdict = Literal["harmed", "unknown", "probe_sound", "model_sound"]


@dataclass(frozen=True)
class Harm:
    verdict: Verdict
    best_layer: int = 0
    best_score: float = math.nan
    # The last layer whose probe keeps enough of the best margin.
    last_good_layer: int = 0
    sentence: str = ""


def assess_harm(evidence: Evidence, thresholds: Thresholds) -> Harm:
    probed = [reading for reading in evidence.readings if not math.isnan(reading.probe_score)]
    if not probed:
        return Harm("unknown")
    best = max(probed, key=lambda reading: reading.probe_score)
    chance, model, last = evidence.chance, evidence.model_score, evidence.readings[-1].probe_score
    noticeable = chance + SIGNIFICANT_ERRORS * evidence.score_error
    enough = chance + thresholds.margin_kept * (best.probe_score - chance)
    verdict: Verdict
    if model > noticeable and model >= enough:
        verdict = "model_sound"
    elif best.probe_score <= noticeable:
        verdict = "unknown"
    else:
        verdict = "probe_sound" if math.isnan(model) and last >= enough else "harmed"

    scores = [f"{best.probe_score:.2f} at layer {best.layer}"]
    if best is not probed[-1]:
        scores.append(f"{probed[-1].probe_score:.2f} at layer {probed[-1].layer}")
    sentence = f"On validation labels a linear probe scores {' and '.join(scores)}"
    if not math.isnan(model):
        sentence += f", and the model {model:.2f}"
    good = [reading.layer for reading in probed if reading.probe_score >= enough]
    return Harm(
        verdict,
        best.layer,
        best.probe_score,
        max(good, default=0),
        f"{sentence} (chance is {chance:.2f}).",
    )

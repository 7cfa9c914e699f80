"""One function a finding code. Each looks for its symptom and says where it starts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from oversmooth_cli.diagnosis.evidence import Evidence, Reading
from oversmooth_cli.diagnosis.thresholds import SIGNIFICANT_ERRORS, Limits
from oversmooth_cli.report import Row

# Under this share of the norm off the dominant eigenspace, the normalised energies show collapse.
PLAINLY_ALIGNED = 0.05
# A narrow state has a low rank by construction. It has collapsed only if it uses less than this
# share of the dimensions that it has beyond the first.
USED_SHARE = 0.25
# A rank that was always low has not collapsed: it must lose half of its excess over 1.
KEPT_RANK_SHARE = 0.5
# A drift of the scale starts where it passes this many powers of ten.
FIRST_DECADES = 1.0
# A change of the output this small is no use of the features, whatever the model scores.
NO_EFFECT = 1e-4
# A smaller share may be the rounding error of a float32 state.
SMALLEST_QUOTED = 1e-6


@dataclass(frozen=True)
class Symptom:
    code: str
    layer: int
    message: str
    evidence: Row


def find_symptoms(evidence: Evidence, limits: Limits) -> list[Symptom]:
    """Causes come before their effects."""
    found = [non_finite(evidence)]
    finite = [reading for reading in evidence.hidden if reading.finite]
    if finite:
        found.append(_scale_change(evidence, finite, limits))
    if finite and len(finite) == len(evidence.hidden):
        dead, collapse = _dead_network(evidence, limits), _collapse(evidence, limits)
        if dead and collapse:
            message = f"{collapse.message} A dead network always looks so: mend that first."
            collapse = replace(collapse, message=message)
        found += [dead, _vanishing_gradients(evidence, limits), collapse]
    return [symptom for symptom in found if symptom is not None]


def power_of_ten(exponent: float) -> str:
    if math.isinf(exponent):
        return "0"
    return f"{10**exponent:.3g}" if abs(exponent) < 3 else f"1e{exponent:+.0f}"


def _onset(readings: Sequence[Reading], shows: Callable[[Reading], bool]) -> int | None:
    """The layer from which the symptom shows without a break to the end."""
    layer = None
    for reading in reversed(readings):
        if not shows(reading):
            break
        layer = reading.layer
    return layer


def non_finite(evidence: Evidence) -> Symptom | None:
    for reading in evidence.readings:
        if not reading.finite:
            where = f"The state of layer {reading.layer}" if reading.layer else "The input"
            return Symptom("non-finite", reading.layer, f"{where} holds NaN or infinity.", {})
    if evidence.output_finite:
        return None
    message = "The output holds NaN or infinity, though every hidden state is finite."
    return Symptom("non-finite", evidence.readings[-1].layer, message, {})


def _scale_change(evidence: Evidence, finite: list[Reading], limits: Limits) -> Symptom | None:
    """A change counts if it holds against both the input and layer 1, whose units may differ."""
    origins = [reading.log_scale for reading in evidence.readings[:2] if reading.finite]
    origins = [origin for origin in origins if math.isfinite(origin)][: len(finite)]
    if not origins:
        return None
    last = finite[-1]
    grows = last.log_scale > max(origins)
    origin, sign = (max(origins), 1) if grows else (min(origins), -1)
    if sign * (last.log_scale - origin) < limits.decades:
        return None
    start = min(limits.decades, FIRST_DECADES)
    layer = _onset(finite, lambda reading: sign * (reading.log_scale - origin) >= start)
    assert layer is not None
    code, verb = ("exploding-norm", "grow") if grows else ("vanishing-norm", "shrink")
    message = (
        f"Entries {verb} from a size of {power_of_ten(origin)} to "
        f"{power_of_ten(last.log_scale)} at layer {last.layer}."
    )
    return Symptom(code, layer, message, {"decades": last.log_scale - origin})


def _dead_network(evidence: Evidence, limits: Limits) -> Symptom | None:
    hidden, effect = evidence.hidden, evidence.output_effect
    # Beside a large bias, a small change may be all of the prediction. Only a score rules that out.
    at_chance = evidence.model_score <= evidence.chance + SIGNIFICANT_ERRORS * evidence.score_error
    limit = limits.feature_effect if at_chance else min(limits.feature_effect, NO_EFFECT)
    if not effect <= limit:
        return None
    layer = _onset(hidden, lambda reading: reading.feature_effect <= limit)
    amount = f"{effect:.2g}" if effect >= SMALLEST_QUOTED else f"less than {SMALLEST_QUOTED:g}"
    change = f"changes it by {amount} of its size" if effect else "does not change it at all"
    message = f"The output ignores the features: zeroing them {change}."
    return Symptom("dead-network", layer or hidden[-1].layer, message, {"output_effect": effect})


def _vanishing_gradients(evidence: Evidence, limits: Limits) -> Symptom | None:
    """Gradients flow backwards, so this one starts at the deepest layer that they fail to reach."""
    hidden = evidence.hidden
    layer = _onset(hidden[::-1], lambda reading: reading.gradient <= limits.gradient)
    if layer is None:
        return None
    first, last = hidden[0], hidden[-1]
    size = f"{first.gradient:.2g} of that at layer {last.layer}" if first.gradient else "zero"
    message = (
        f"The gradient at layer {first.layer} is {size}, so the layers up to {layer} hardly learn."
    )
    return Symptom("vanishing-gradients", layer, message, {"gradient_ratio": hidden[0].gradient})


def _collapse(evidence: Evidence, limits: Limits) -> Symptom | None:
    """Smoothing also lowers the rank. Where both show, it is blamed only if it is plain to see."""
    smoothing, rank = _oversmoothing(evidence, limits), _rank_collapse(evidence, limits)
    if smoothing and evidence.readings[-1].off_subspace <= PLAINLY_ALIGNED:
        return smoothing
    return rank or smoothing


def _oversmoothing(evidence: Evidence, limits: Limits) -> Symptom | None:
    def shows(reading: Reading, limit: float) -> bool:
        # Graphs that stay apart can still be told apart, however smooth each is within.
        return reading.off_subspace <= limit and not reading.pooled_spread > limit

    last, start = evidence.readings[-1], max(limits.off_subspace, PLAINLY_ALIGNED)
    layer = _onset(evidence.hidden, lambda reading: shows(reading, start))
    if layer is None or not shows(last, limits.off_subspace):
        return None
    share = f"only {last.off_subspace:.2g} of the norm lies"
    if last.off_subspace < SMALLEST_QUOTED:
        share = f"less than {SMALLEST_QUOTED:g} of the norm lies"
    message = f"States align with the dominant eigenspace: at layer {last.layer} {share} off it"
    if evidence.readings[0].off_subspace > last.off_subspace:
        first = evidence.readings[0]
        message += f", against {first.off_subspace:.2g} at layer {first.layer}"
    found = {"off_subspace": last.off_subspace, "erank": last.erank}
    return Symptom("oversmoothing", layer, f"{message}.", found)


def _rank_collapse(evidence: Evidence, limits: Limits) -> Symptom | None:
    is_pooled = evidence.graphs > 1
    rows = evidence.graphs if is_pooled else evidence.nodes

    def rank(reading: Reading) -> float:
        return max(reading.erank, reading.pooled_erank) if is_pooled else reading.erank

    ranks = [each.width if math.isnan(rank(each)) else rank(each) for each in evidence.readings]
    highest = min(limits.erank, 1 + KEPT_RANK_SHARE * (max(ranks) - 1))

    def shows(reading: Reading) -> bool:
        limit = min(highest, 1 + USED_SHARE * (min(reading.width, rows) - 1))
        return limit > 1 + SMALLEST_QUOTED and rank(reading) <= limit

    layer, last = _onset(evidence.hidden, shows), evidence.readings[-1]
    if layer is None:
        return None
    message = f"The effective rank is {last.erank:.3g} of {last.width} at layer {last.layer}"
    if is_pooled:
        message += f" ({last.pooled_erank:.3g} across graphs)"
    if last.off_subspace > PLAINLY_ALIGNED:
        message += (
            f", though {last.off_subspace:.2g} of the norm lies off the dominant eigenspace. "
            "The energies do not reach zero in such a collapse: trust the rank"
        )
    found = {"erank": last.erank, "off_subspace": last.off_subspace}
    return Symptom("rank-collapse", layer, f"{message}.", found)

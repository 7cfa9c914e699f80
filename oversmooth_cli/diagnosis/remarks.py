"""Where the metrics disagree, which to trust, and the closing sentence."""

import math
from collections.abc import Iterator, Sequence

from oversmooth_cli.diagnosis.evidence import Evidence
from oversmooth_cli.diagnosis.harm import Harm, listing
from oversmooth_cli.diagnosis.symptoms import Symptom, power_of_ten
from oversmooth_cli.diagnosis.thresholds import Limits

# A change of this many powers of ten in the norm swamps what an energy says of smoothness.
MISLEADING_DECADES = 1.0

_WHAT_HAPPENS = {
    "oversmoothing": "the nodes become alike",
    "rank-collapse": "the rank collapses",
    "dead-network": "the features are ignored",
    "vanishing-gradients": "gradients vanish",
    "vanishing-norm": "the norm vanishes",
    "exploding-norm": "the norm explodes",
    "non-finite": "values are not finite",
}


def disagreements(evidence: Evidence, limits: Limits) -> Iterator[str]:
    if not evidence.hidden or not evidence.readings[-1].finite:
        return
    first, last = evidence.hidden[0], evidence.readings[-1]
    change = last.log_scale - first.log_scale
    aligned = last.off_subspace <= limits.off_subspace
    if change <= -MISLEADING_DECADES and last.off_subspace > limits.off_subspace:
        yield (
            f"dirichlet and mu fall because the norm does (times {power_of_ten(change)} since "
            f"layer {first.layer}), not because nodes become alike. Trust mu_norm and erank."
        )
    if aligned and change >= MISLEADING_DECADES:
        yield (
            f"dirichlet and mu hide the smoothing, because the norm grows (times "
            f"{power_of_ten(change)} since layer {first.layer}). Trust mu_norm and erank."
        )
    if aligned and evidence.components > evidence.graphs and last.erank > limits.erank:
        yield (
            f"erank stays at {last.erank:.3g}, and mu_norm above 0, because each of the "
            f"{evidence.components:,} components collapses to a state of its own. "
            "Trust subspace_distance, which allows for that."
        )
    elif aligned and last.off_dad > limits.off_subspace:
        yield (
            "The rows become equal, which the degree scaling in dirichlet and dirichlet_norm does "
            "not count as smooth. Trust erank, and mu as a share of the norm."
        )
    elif aligned and last.off_da > limits.off_subspace and abs(change) < MISLEADING_DECADES:
        yield (
            "The rows differ only by their degree, which keeps mu from falling. "
            "Trust dirichlet_norm and erank."
        )
    if last.erank <= limits.erank < last.pooled_erank:
        yield (
            f"The rank within a graph is low, but across the graphs it is {last.pooled_erank:.3g}, "
            "so a readout can still tell them apart."
        )


def spared(symptoms: Sequence[Symptom], harm: Harm) -> Iterator[str]:
    """Symptoms that would be findings, were it not for the labels."""
    if symptoms:
        words = _WHAT_HAPPENS | {"rank-collapse": "the rank is low"}
        happens = listing([words[symptom.code] for symptom in symptoms])
        yield f"At the last layer {happens}, but the labels survive, so it is not a fault."


def conclude(evidence: Evidence, symptoms: Sequence[Symptom], harm: Harm) -> str:
    if not evidence.hidden:
        return "There is no hidden layer to judge."
    last = evidence.readings[-1]
    if symptoms:
        happens = listing([_what_and_where(symptom) for symptom in symptoms])
        if symptoms[0].code == "non-finite":
            happens = f"This network is broken: {happens}"
        elif harm.verdict != "harmed":
            happens = f"In this network {happens}"
        elif harm.labels_survive:
            happens = (
                f"In this network {happens}, but its last layer still holds the labels, so it may "
                "only be undertrained"
            )
        else:
            happens = f"Depth is hurting this network: {happens}"
        return f"{happens}. {harm.sentence}".strip()
    rank = "" if math.isnan(last.erank) else f", where the effective rank is {last.erank:.3g}"
    if harm.verdict == "harmed":
        return (
            f"Nothing collapses by layer {last.layer}{rank}, yet the network does worse than a "
            f"linear probe: it may be undertrained or overfitted. {harm.sentence}"
        )
    opening = "No collapse" if harm.verdict == "unknown" else "No harm from depth"
    return f"{opening} up to layer {last.layer}{rank}. {harm.sentence}".strip()


def _what_and_where(symptom: Symptom) -> str:
    where = "up to" if symptom.code == "vanishing-gradients" else "from"
    return f"{_WHAT_HAPPENS[symptom.code]} {where} layer {symptom.layer}"

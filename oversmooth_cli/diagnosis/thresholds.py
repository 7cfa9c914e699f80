"""Where a symptom becomes a finding. `studies/diagnosis.py` sets those that trained models test."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """A symptom is a value at or past its limit at the last hidden layer."""

    off_subspace: float
    erank: float
    feature_effect: float
    gradient: float
    # Powers of ten by which the scale of the entries has changed.
    decades: float


@dataclass(frozen=True)
class Thresholds:
    """The more the labels show that harm was done, the milder the symptom that may explain it."""

    # Harm is keeping less than this share of the best layer's margin over chance.
    margin_kept: float = 0.7
    harmed: Limits = Limits(0.2, 4.0, 0.05, 1e-2, 2)
    # There are no labels, or they cannot tell.
    unknown: Limits = Limits(0.05, 2.5, 1e-2, 1e-4, 4)
    # A probe still reads the labels. It rescales what it reads, which a model's head cannot.
    probe_sound: Limits = Limits(1e-3, 1.01, 1e-4, 1e-6, 6)
    # The model itself scores well, so only a scale that threatens its arithmetic is a fault.
    model_sound: Limits = Limits(-1, -1, -1, -1, 6)


THRESHOLDS = Thresholds()
# The labels can tell if the best layer beats chance by this many standard errors.
SIGNIFICANT_ERRORS = 2.0

import numpy as np
import pytest

from oversmooth_cli.diagnosis.decay import decays
from oversmooth_cli.metrics import METRICS
from oversmooth_cli.metrics.evaluate import Measured

LAYERS = np.arange(201.0)
ONES = np.ones(201)
WOBBLE = np.exp(0.3 * np.random.default_rng(0).standard_normal(201))


def judged(name, values, norm=ONES, floor=0.0):
    exponent = np.zeros(201, int)
    return decays(
        METRICS.get(name), Measured(values, floor * ONES, exponent), Measured(norm, 0, exponent)
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (0.8**LAYERS, True),
        (0.99**LAYERS, True),  # slow, but at a steady rate
        (0.999**LAYERS, False),  # too slow to matter at this depth
        (1 / (1 + LAYERS), True),
        (0.9**LAYERS * WOBBLE, True),
        (0.5**LAYERS + 1e-8, False),  # a plateau, however low
        (1e-4 * WOBBLE + 0.5**LAYERS, False),
        (0.3 + 0.97**LAYERS, False),
        (ONES, False),
        (1.01**LAYERS, False),
    ],
)
def test_the_trend_decides_and_not_the_level(values, expected):
    assert judged("mu_norm", values) == expected
    assert judged("erank", 1 + values) == expected


def test_reaching_the_noise_floor_is_decay_only_on_the_way_down():
    assert judged("mu_norm", np.maximum(0.5**LAYERS, 1e-16), floor=1e-15)
    norm = 4.0**LAYERS
    assert not judged("mu", np.maximum(2.0**LAYERS, 1e-16 * norm), norm, floor=1e-15 * norm)


def test_an_energy_decays_only_if_its_scale_free_part_or_the_norm_does():
    mild, steep = (1 + LAYERS) ** -0.5, 0.9**LAYERS
    assert not judged("dirichlet", mild**2, norm=mild)
    assert judged("dirichlet", steep**2, norm=steep)
    assert judged("dirichlet", mild**2)

import math

import numpy as np
import pytest

from oversmooth_cli.figures import Drawing, Figure, Histogram, Lines, Points, Series
from oversmooth_cli.report import Finding, GateResult, Noise, Report, Table

METRICS = ["dirichlet_norm", "mu_norm", "subspace_distance", "participation_rank", "stable_rank"]


def layer_row(layer):
    energy = 10.0 ** (-layer / 5)
    return {
        "layer": layer,
        "source": f"convs.{layer - 1}" if layer else "input",
        "norm": 7.0**layer,
        "erank": 1084.7312 if layer == 0 else 1 + 23 / layer,
        "dirichlet": Noise(1e-33) if layer > 150 else energy,
        "contraction": 0.9 if layer else None,
        **{name: math.exp(-layer / 40) * (1 + number) for number, name in enumerate(METRICS)},
    }


@pytest.fixture
def report():
    rows = [layer_row(layer) for layer in range(201)]
    return Report(
        "measure",
        {"graph": "cora", "seed": 0, "lr": 0.01, "labels": None},
        {"erank": 1.115, "test_accuracy": np.float32(0.25), "mad": math.nan, "norm": math.inf},
        {"layers": Table(rows, trend=True), "hidden": Table([{"secret": 1}], shown=())},
        [Finding("rank-collapse", 137, "Rank falls to 1.1.", "Try `osm train --model gcnii`.")],
        notes=["Read 2708 nodes."],
        conclusion="The rank collapses from layer 137.",
        gates=[GateResult("erank<2", 1.115, False), GateResult("test_accuracy<0.1", 0.25, True)],
    )


@pytest.fixture
def figures():
    random = np.random.default_rng(0)
    layers = np.arange(30)
    ring = np.stack([np.arange(12), np.roll(np.arange(12), 1)])
    circle = np.stack([np.cos(ring[0] * np.pi / 6), np.sin(ring[0] * np.pi / 6)], axis=1)
    falling = 0.5**layers
    series = [Series("gcn", layers, falling, falling / 3, falling * 3), Series("gat", [0], [0.1])]
    panels = [
        Lines("Energy", "layer", "dirichlet", series, log_y=True),
        Points("Layer 2", random.normal(size=(34, 2)), random.integers(-1, 3, 34)),
        Histogram("Curvature", "ollivier", {"before": random.normal(size=99), "after": [0, 1]}),
        Drawing("Graph", circle, ring, np.linspace(-1, 1, 12), "ollivier", added=[[0], [6]]),
    ]
    return [Figure("Collapse", panels[:2]), Figure("Bottlenecks", panels[2:])]


@pytest.fixture
def report_of_text():
    """A report with the same text in every place that can hold a user's."""

    def build(text):
        return Report(
            "rewire",
            {"graph": text},
            {"worst_node": text},
            {"edges": Table([{"u": text, "v": "b", "ollivier": -0.5}])},
            [Finding("over-squashing", None, f"At {text} now.", f"Open {text} first.")],
            notes=[text],
            conclusion=text,
            gates=[GateResult("edges.u!=a", text, False)],
        )

    return build

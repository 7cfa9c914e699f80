import networkx as nx
import numpy as np
import pytest

from oversmooth_cli.curvature import label_mixing as module
from oversmooth_cli.curvature.forman import balanced_forman
from oversmooth_cli.curvature.label_mixing import label_mixing
from tests.curvature.direct import adjacency_of


def test_bottlenecks_between_planted_classes_are_found():
    adjacency = adjacency_of(nx.planted_partition_graph(4, 20, 0.6, 0.02, seed=0))
    result = label_mixing(adjacency, balanced_forman(adjacency), np.arange(80) // 20)
    assert result.mixes_classes
    assert result.low_share > 0.75 > result.other_share  # what four classes give by chance


def test_random_labels_are_flagged_no_more_than_the_level_allows(monkeypatch):
    """With hubs and unequal classes, a test that took edges as independent would fail this."""
    monkeypatch.setattr(module, "PERMUTATIONS", 99)
    adjacency = adjacency_of(nx.barabasi_albert_graph(200, 3, seed=0))
    values, random = -adjacency.degree[adjacency.edges].max(axis=0), np.random.default_rng(0)
    p_values = np.array(
        [
            label_mixing(adjacency, values, (random.random(200) < 0.2).astype(int), seed).p_value
            for seed in range(200)
        ]
    )
    assert np.mean(p_values <= 0.05) < 0.09
    assert 0.4 < p_values.mean() < 0.6


@pytest.mark.parametrize(
    ("network", "labels"),
    [
        (nx.cycle_graph(30), np.arange(30) % 2),
        (nx.karate_club_graph(), np.zeros(34, int)),
        (nx.karate_club_graph(), np.array([0, 1, 0] + [-1] * 31)),
    ],
    ids=["one value", "one class", "few labels"],
)
def test_nothing_to_compare(network, labels):
    adjacency = adjacency_of(network)
    assert label_mixing(adjacency, balanced_forman(adjacency), labels) is None

"""Another distribution adds a metric, a model and a rewiring method through entry points."""

import json
import sys

import pytest

from oversmooth_cli.cli.main import run

PLUGIN = """
import numpy as np

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.models.step import Step
from oversmooth_cli.rewiring.edits import with_edits


@declare(degree=2, collapsed=None)
def square_norm(state):
    return Estimate(state.square_norm)


class Scale(Step):
    activated = False

    def __init__(self, slot, *, factor: float = 2.0):
        super().__init__(slot)
        self.out_width = slot.in_width
        self.factor = factor

    def forward(self, x, flow, act):
        return self.factor * x


def shortcut(graph, seed, *, to: int = 2):
    return with_edits(graph, np.array([[0], [to]]))
"""
ENTRY_POINTS = """
[oversmooth_cli.metrics]
square_norm = osm_plugin:square_norm
[oversmooth_cli.models]
scale = osm_plugin:Scale
[oversmooth_cli.rewiring]
shortcut = osm_plugin:shortcut
"""


@pytest.fixture
def osm(tmp_path, monkeypatch, capsys):
    (metadata := tmp_path / "osm_plugin-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: osm-plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "osm_plugin.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)

    def report(arguments):
        code = run([*arguments.split(), "--format", "json"])
        out, err = capsys.readouterr()
        assert code == 0, err
        return json.loads(out)

    yield report
    sys.modules.pop("osm_plugin", None)


def test_a_metric(osm):
    report = osm("synthetic --depth 3 --seeds 1 --metrics norm,Square-Norm")
    assert report["summary"]["square_norm"] == pytest.approx(report["summary"]["norm"] ** 2)


def test_a_model(osm):
    report = osm("synthetic --depth 3 --seeds 1 --model scale:factor=3")
    norms = [row["norm"] for row in report["tables"]["layers"]]
    assert norms == pytest.approx([norms[0] * 3**layer for layer in range(4)])
    assert osm("train --graph karate --model scale --epochs 2")["settings"]["model"] == "scale"


def test_a_rewiring_method(osm):
    summary = osm("rewire --graph path:n=10 --method shortcut:to=9")["summary"]
    assert (summary["added"], summary["diameter"], summary["diameter_after"]) == (1, 9, 5)

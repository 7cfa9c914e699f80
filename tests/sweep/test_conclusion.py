import pytest

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.sweep.outcome import Outcome
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.summary import run_row, sweep_report


def report_of(scores, test_size=1000):
    """From each (rewiring, depth) to the score of each seed, on validation and test alike."""
    runs, outcomes = [], []
    for (rewire, depth), values in scores.items():
        for seed, value in enumerate(values):
            runs.append(Run("gcn", rewire, depth, TrainSettings(), seed, 0, ""))
            summary = {"validation_accuracy": value, "test_accuracy": value, "epoch_ms": 1.25}
            outcomes.append(Outcome("ok", summary))
    rows = [run_row(*pair, "accuracy", ["erank"]) for pair in zip(runs, outcomes, strict=True)]
    return sweep_report(runs, outcomes, rows, "accuracy", ["erank"], test_size)


@pytest.mark.parametrize(
    ("by_depth", "sentence"),
    [
        ([[0.7, 0.7], [0.8, 0.8], [0.3, 0.32]], "hurts gcn: from 0.800 at depth 4 to 0.310 at"),
        ([[0.5, 0.5], [0.8, 0.8], [0.79, 0.8]], "helps gcn: from 0.500 at depth 2 to 0.795 at"),
        ([[0.8, 0.8], [0.8, 0.81], [0.79, 0.8]], "Up to depth 8 there is no loss for gcn."),
        ([[0.8, 0.8], [0.8, 0.8], [0.2, 0.8]], "What depth does to gcn is within chance."),
        ([[0.8], [0.7], [0.6]], "Each figure is from one run"),
    ],
)
def test_what_depth_did(by_depth, sentence):
    scores = {("none", 2 << n): values for n, values in enumerate(by_depth)}
    assert sentence in report_of(scores).conclusion


def test_one_item_of_a_small_test_set_is_not_an_effect():
    scores = {("none", 2): [6 / 7] * 3, ("none", 4): [5 / 7] * 3}
    assert "within chance" in report_of(scores, test_size=7).conclusion
    assert "Depth hurts" in report_of(scores, test_size=700).conclusion


def test_rewirings_are_compared_at_their_own_best_depths():
    report = report_of(
        {
            ("none", 2): [0.7, 0.7],
            ("none", 4): [0.5, 0.5],
            ("borf", 2): [0.6, 0.6],
            ("borf", 4): [0.79, 0.81],
            ("egp", 2): [0.4, 0.4],
            ("egp", 4): [0.3, 0.3],
        }
    )
    assert "no rewiring (0.700), borf helps (0.800), egp hurts (0.400)." in report.conclusion
    assert report.tables["paper"].rows[1] == {
        "model": "gcn",
        "rewire": "borf",
        "depth_2": "60.0 ± 0.0 (1.2 ms)",
        "depth_4": "80.0 ± 1.4 (1.2 ms)",
    }

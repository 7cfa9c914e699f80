import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from oversmooth_cli.report import Noise
from oversmooth_cli.sweep.grid import repeats
from oversmooth_cli.sweep.statistics import best_row, mean_and_deviation, select, tracking_rows


def run(depth, validation, test, fold=0, **more):
    cell = {"model": "gcn", "rewire": "none", "depth": depth, "fold": fold}
    return cell | {"validation_accuracy": validation, "test_accuracy": test} | more


def test_the_best_depth_is_chosen_by_validation_and_ties_go_to_the_shallower():
    runs = [run(8, 0.8, 0.7), run(4, 0.8, 0.6), run(2, 0.7, 0.99), run(16, None, None)]
    best = best_row(runs, "accuracy")
    assert (best["depth"], best["test_accuracy"]) == (4, 0.6)


def test_each_fold_chooses_for_itself():
    """Depth 4 has the best mean validation score, yet only the last fold may use it."""
    runs = [run(2, 0.6, 0.5, 0), run(2, 0.6, 0.6, 1), run(2, 0.1, 0.0, 2)]
    runs += [run(4, 0.5, 1.0, 0), run(4, 0.5, 1.0, 1), run(4, 0.9, 0.7, 2)]
    best = best_row(runs, "accuracy")
    assert (best["depth"], best["agreement"]) == (2, pytest.approx(2 / 3))
    assert best["test_accuracy"] == pytest.approx(0.6)
    assert best["test_accuracy_std"] == pytest.approx(0.1)


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 3), min_size=12, max_size=12))
def test_test_scores_never_change_the_choice(scores):
    def chosen(column):
        runs = [run(n % 3 + 1, s[0], s[column], n % 2, number=n) for n, s in enumerate(scores)]
        return [each["number"] for each in select(runs, "accuracy")]

    assert chosen(1) == chosen(2)


def test_the_deviation_is_over_folds_once_retrainings_are_averaged():
    scores = np.random.default_rng(0).random((10, 3))
    runs = [run(2, 0, test, fold) for (fold, _), test in np.ndenumerate(scores)]
    assert mean_and_deviation(runs, "test_accuracy") == pytest.approx(
        {"test_accuracy": scores.mean(), "test_accuracy_std": scores.mean(axis=1).std(ddof=1)}
    )
    one_fold = mean_and_deviation(runs[:3], "test_accuracy")
    assert one_fold["test_accuracy_std"] == pytest.approx(scores[0].std(ddof=1))
    assert mean_and_deviation(runs[:1], "test_accuracy")["test_accuracy_std"] is None


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=4, max_size=30))
def test_tracking_is_spearmans_correlation(pairs):
    runs = [run(2, 0, test, erank=erank) for erank, test in pairs]
    [row] = tracking_rows([*runs, run(2, 0, 1, erank=None)], "accuracy", ["erank"])
    columns = list(zip(*pairs, strict=True))
    is_defined = all(len(set(column)) > 1 for column in columns)
    expected = pytest.approx(spearmanr(*columns).statistic) if is_defined else None
    assert row == {"metric": "erank", "correlation": expected, "runs": len(pairs)}


def test_rounding_noise_tracks_nothing():
    runs = [run(2, 0, n / 10, mu=Noise(n * 1e-20)) for n in range(6)]
    assert tracking_rows(runs, "accuracy", ["mu"])[0]["correlation"] is None


def test_ten_folds_with_three_retrainings_are_thirty_seeds():
    protocol = repeats(0, 3, "all", 10)
    assert sorted(fold for _, fold in protocol) == sorted([*range(10)] * 3)
    assert protocol == repeats(0, 30, None, 10)
    assert repeats(5, 2, 2, 10) == [(5, 0), (6, 1), (15, 0), (16, 1)]
    assert repeats(7, 3, None, 1) == [(7, 0), (8, 0), (9, 0)]

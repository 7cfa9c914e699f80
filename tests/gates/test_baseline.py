import pytest

from oversmooth_cli.checks import check
from oversmooth_cli.errors import InputError
from oversmooth_cli.report import Finding, Noise, Report, Table
from oversmooth_cli.stored_report import load_report

STORED = {
    "erank": 10.0,
    "test_accuracy": 0.8,
    "mad_gap": -0.2,
    "total_resistance": 100.0,
    "norm": 5.0,
    "mu_norm": Noise(1e-8),
    "mad": None,
}
EXPLODING = Finding("exploding-norm", 3, "", "")


def report(command="measure", graph="data/edges.csv", findings=(EXPLODING,), **changes):
    return Report(command, {"graph": graph}, STORED | changes, {}, list(findings))


@pytest.fixture
def failures(tmp_path):
    (tmp_path / "baseline.json").write_text(report().render("json"))

    def compare(now, tolerance=None):
        gates = check(now, baseline=tmp_path / "baseline.json", tolerance=tolerance).gates
        return [gate.rule.removeprefix("baseline:") for gate in gates if not gate.passed]

    return compare


@pytest.mark.parametrize(
    ("name", "tolerated", "regressed", "improved"),
    [
        ("erank", 9.6, 9.4, 50.0),
        ("test_accuracy", 0.77, 0.75, 1.0),
        ("total_resistance", 104.0, 106.0, 1.0),
    ],
)
def test_only_the_bad_direction_beyond_the_tolerance_fails(
    failures, name, tolerated, regressed, improved
):
    assert failures(report(**{name: tolerated})) == []
    assert failures(report(**{name: improved})) == []
    assert failures(report(**{name: regressed})) == [name]
    assert failures(report(**{name: None})) == [name]


def test_tolerances(failures):
    worse = report(erank=7.0, test_accuracy=0.7)
    assert failures(worse, "erank=40%") == ["test_accuracy"]
    assert failures(worse, 0.2) == ["erank"]
    assert failures(worse, ["50%", "test-accuracy=1%"]) == ["test_accuracy"]
    assert failures(report(), 0) == []


def test_a_value_with_no_bad_direction_counts_only_when_named(failures):
    assert failures(report(norm=50.0)) == []
    assert failures(report(norm=50.0), "norm=10%") == ["norm"]
    assert failures(report(norm=0.5), "norm=10%") == ["norm"]


def test_an_energy_counts_only_when_named_and_only_when_it_falls(failures):
    assert failures(report(mad_gap=-0.9)) == []
    assert failures(report(mad_gap=-0.205), "mad_gap=5%") == []
    assert failures(report(mad_gap=-0.22), "mad_gap=5%") == ["mad_gap"]
    assert failures(report(mad_gap=0.5), "mad_gap=5%") == []


def test_each_cell_of_a_sweep_is_compared(tmp_path):
    def sweep(deep_score):
        cells = [
            {"model": "gcn", "depth": depth, "rewire": "none", "test_accuracy": score}
            for depth, score in ((2, 0.8), (16, deep_score))
        ]
        return Report("train", {}, {"test_accuracy": 0.8}, {"depths": Table(cells)})

    (tmp_path / "sweep.json").write_text(sweep(0.7).render("json"))
    gates = check(sweep(0.3), baseline=tmp_path / "sweep.json").gates
    failed = [gate.rule for gate in gates if not gate.passed]
    assert failed == ["baseline:test_accuracy[gcn 16 none]"]


def test_a_training_run_and_a_measurement_are_baselines_of_each_other(tmp_path):
    def made_by(command, table, **summary):
        return Report(command, {"graph": "cora"}, summary, {table: Table([{"layer": 0}])})

    def verdict(stored, now):
        (tmp_path / "stored.json").write_text(stored.render("json"))
        return check(now, baseline=tmp_path / "stored.json").passed

    trained = made_by("train", "layers", erank=9.0, diverged_runs=0)
    sweep = made_by("train", "depths", erank=9.0)
    measured, worse = (made_by("measure", "layers", erank=erank) for erank in (9.0, 2.0))
    assert verdict(trained, measured)
    assert verdict(measured, trained)
    assert not verdict(trained, worse)
    by_auc = made_by("train", "layers", test_roc_auc=0.9, test_accuracy=0.8)
    assert verdict(by_auc, made_by("measure", "layers", test_roc_auc=0.9))
    for pair in ((sweep, measured), (measured, sweep)):
        with pytest.raises(InputError, match="a sweep"):
            verdict(*pair)


def test_noise_is_not_compared_with_noise(failures):
    assert failures(report(mu_norm=Noise(1e-12)), "mu_norm=5%") == []


def test_a_report_with_noise_past_the_range_of_a_float_is_read_back(tmp_path):
    exploded = report(dirichlet=Noise("inf"))
    (tmp_path / "stored.json").write_text(exploded.render("json"))
    assert load_report(tmp_path / "stored.json").to_dict() == exploded.to_dict()
    assert check(exploded, baseline=tmp_path / "stored.json").passed


def test_a_new_finding_fails(failures):
    assert failures(report(findings=())) == []
    assert failures(report(findings=[Finding("dead-network", 1, "", "")])) == ["new-findings"]


def test_reports_that_cannot_be_compared_are_refused(failures):
    assert failures(report(graph="/ci/checkout/data/edges.csv")) == []
    with pytest.raises(InputError, match="same graph"):
        failures(report(graph="cora"))
    with pytest.raises(InputError, match="same command"):
        failures(report("rewire"))
    fewer = report()
    del fewer.summary["erank"]
    with pytest.raises(InputError, match="erank, which this run lacks"):
        failures(fewer)


@pytest.mark.parametrize("tolerance", ["5", "-1%", "nan", "inf%", "", "erank=", "ernak=5%"])
def test_a_wrong_tolerance_is_refused(failures, tolerance):
    with pytest.raises(InputError, match=r"not a share|Did you mean erank"):
        failures(report(), tolerance)


def test_where_nothing_has_a_bad_direction_every_number_is_compared(tmp_path):
    def radius(hops):
        return Report("receptive-field", {}, {"problem_radius": hops}, {})

    (tmp_path / "radius.json").write_text(radius(2).render("json"))
    verdicts = [check(radius(hops), baseline=tmp_path / "radius.json").passed for hops in (1, 2, 3)]
    assert verdicts == [False, True, False]


def test_a_baseline_with_nothing_to_compare_is_never_a_pass(tmp_path):
    bare = Report("rewire", {}, {"nodes": None}, {})
    (tmp_path / "bare.json").write_text(bare.render("json"))
    with pytest.raises(InputError, match="no number to compare"):
        check(bare, baseline=tmp_path / "bare.json")
    with pytest.raises(InputError, match="Add --baseline"):
        check(bare, tolerance="5%")

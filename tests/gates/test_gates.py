import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversmooth_cli.checks import check, parse_gates
from oversmooth_cli.errors import InputError
from oversmooth_cli.report import Finding, GateResult, Report, Table

LAYERS = [
    {"layer": 0, "source": "input", "norm": 1.0, "contraction": None, "decays": False},
    {"layer": 1, "source": "a", "norm": 2e6, "contraction": 0.5, "decays": False},
    {"layer": 2, "source": "b", "norm": 3e7, "contraction": 0.5, "decays": True},
]
SUMMARY = {
    "erank": 1.62,
    "test_accuracy": np.float32(0.25),
    "mad": None,
    "mu": math.nan,
    "dirichlet": math.inf,
    "best_depth": {"gcn": 2},
}
REPORT = Report(
    "measure",
    {},
    SUMMARY,
    {"layers": Table(LAYERS), "empty": Table([])},
    [Finding("rank-collapse", 2, "", "")],
)


@pytest.mark.parametrize(
    ("rule", "value", "passed"),
    [
        ("erank<2", 1.62, False),
        ("erank < 1.62", 1.62, True),
        ("erank<=1.62", 1.62, False),
        ("ERANK>=2", 1.62, True),
        ("summary.erank>-1e-3", 1.62, False),
        ("test-accuracy<.3", 0.25, False),
        ("best_depth.gcn!=2", 2, True),
        ("layers.norm>1e6", 2e6, False),
        ("layers.norm>1e8", 3e7, True),
        ("layers.norm<0.5", 1.0, True),
        ("layers[1..].contraction>1", 0.5, True),
        ("layers[1..].contraction>0.4", 0.5, False),
        ("layers[..1].norm>1e7", 2e6, True),
        ("layers[2..2].norm>1e6", 3e7, False),
        ("layers.decays==true", True, False),
        ("layers.source!=input", "a", False),
    ],
)
def test_thresholds(rule, value, passed):
    (result,) = check(REPORT, fail_if=rule).gates
    assert (result.rule, result.value, result.passed) == (rule, value, passed)


@pytest.mark.parametrize("name", ["mad", "mu", "dirichlet", "layers.contraction"])
@pytest.mark.parametrize("comparison", ["<-1", ">1", "==7"])
def test_an_undefined_or_infinite_value_fails(name, comparison):
    assert not check(REPORT, fail_if=name + comparison).passed


def test_a_gate_on_a_table_says_where_it_failed():
    assert check(REPORT, fail_if="layers.norm>9").gates[0].detail == "first at layer 1; 2 of 3 rows"
    assert (
        "layers[1..].contraction" in check(REPORT, fail_if="layers.contraction>1").gates[0].detail
    )


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ("ernak<2", "Did you mean erank"),
        ("norm>1", "Did you mean layers.norm"),
        ("layer.norm>1", "layers.norm"),
        ("layers.mad_gap>1", "--metrics"),
        ("layers[3..].norm>1", "They run 0..2"),
        ("layers[2..1].norm>1", "no layer is in that range"),
        ("best_depth[1..].gcn>1", "Leave out the brackets"),
        ("empty.norm>1", "does not hold"),
        ("layers.source<1", "not a number"),
        ("erank!=high", "not text"),
    ],
)
def test_a_gate_that_names_nothing_real_is_an_error(rule, remedy):
    with pytest.raises(InputError, match=remedy):
        check(REPORT, fail_if=rule)


@pytest.mark.parametrize(
    "rule",
    [
        "",
        "erank",
        "erank<",
        "erank=2",
        "2>erank",
        "1<erank<2",
        "erank<2 or mad<1",
        "erank<nan",
        "erank>inf",
        "erank>1e999",
        "erank<1,5",
        "erank<mad",
        "test_accuracy>80",
        "layers.source==inptu",
        "__import__('os').getcwd()<1",
    ],
)
def test_a_malformed_gate_is_refused_before_any_work(rule):
    with pytest.raises(InputError, match="--fail-if"):
        parse_gates("measure", fail_if=[rule])


def test_gates_on_findings():
    assert check(REPORT, fail_on=["Rank_Collapse,dead-network", "any"]).gates == [
        GateResult("finding:rank-collapse", 1, False, "rank-collapse"),
        GateResult("finding:dead-network", 0, True),
        GateResult("finding:any", 1, False, "rank-collapse"),
    ]
    assert REPORT.passed
    with pytest.raises(InputError, match="Did you mean rank-collapse"):
        parse_gates("measure", fail_on="rank-colapse")


@pytest.mark.parametrize(("command", "settings"), [("rewire", {}), ("synthetic", {"grid": True})])
def test_a_run_without_a_diagnosis_cannot_pass_a_gate_on_findings(command, settings):
    with pytest.raises(InputError, match="could not fail"):
        check(Report(command, settings, {}, {}), fail_on="any")


def test_a_finding_in_one_run_of_a_sweep_counts():
    runs = Table([{"findings": []}, {"findings": ["dead-network"]}])
    assert not check(Report("train", {}, {}, {"runs": runs}), fail_on="dead-network").passed


FINITE = st.floats(allow_nan=False, allow_infinity=False)
SIGNS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


@given(st.lists(FINITE, min_size=1, max_size=4), st.sampled_from(list(SIGNS)), FINITE)
def test_a_gate_fails_exactly_when_its_comparison_holds_in_a_row(values, sign, bound):
    report = Report("measure", {}, {}, {"t": Table([{"x": value} for value in values])})
    holds = any(getattr(operator, SIGNS[sign])(value, bound) for value in values)
    assert check(report, fail_if=f"t.x{sign}{bound!r}").passed != holds


PIECES = ["erank", "layers", "norm", "source", "true", "[1..]", "[..0].", *SIGNS, *"1e.-+ =()٣\n"]


@settings(max_examples=500)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=7).map("".join)))
def test_any_text_is_one_gate_or_one_message(text):
    try:
        gates = check(REPORT, fail_if=text).gates
    except InputError as error:
        assert str(error).startswith("--fail-if")
    else:
        assert [gate.rule for gate in gates] == [text.strip()]

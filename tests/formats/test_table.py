import io
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from oversmooth_cli.formats import trend
from oversmooth_cli.formats.cells import show_column
from oversmooth_cli.formats.table import render_for_stream
from oversmooth_cli.report import GateResult, Noise, Report, Table


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def cells_by_layer(text):
    """Joins each layer's cells across the parts of a split table."""
    cells = {}
    for line in text.splitlines():
        first, *rest = line.lstrip("▶").split() or [""]
        if first.isdigit() and "rows" not in line:
            cells.setdefault(int(first), []).extend(rest)
    return cells


@pytest.mark.parametrize("width", [40, 60, 80, 200])
def test_every_number_is_whole_at_any_width(report, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    text = report.render()
    assert max(map(cell_len, text.splitlines())) <= width
    for layer in (1, 137):
        _, source, *numbers = report.tables["layers"].rows[layer].values()
        shown = cells_by_layer(text)[layer]
        assert shown[0] == source
        assert list(map(float, shown[1:])) == pytest.approx(numbers, rel=0.01)


def test_a_wide_terminal_gets_one_part(report, monkeypatch):
    assert report.render().count("trend") == 2
    monkeypatch.setenv("COLUMNS", "200")
    assert report.render().count("trend") == 1


def test_a_wide_terminal_also_gets_the_metrics_of_the_summary(report, monkeypatch):
    report.tables["layers"].shown = ("layer", "dirichlet")
    assert len(cells_by_layer(report.render())[1]) == 1
    monkeypatch.setenv("COLUMNS", "200")
    assert cells_by_layer(report.render())[1] == ["7.00e+00", "24.00", "6.31e-01"]


def test_a_long_table_is_thinned_but_keeps_the_layer_of_a_finding(report):
    text = report.render()
    layers = cells_by_layer(text)
    assert {0, 1, 2, 137, 199, 200} <= set(layers)
    assert len(layers) < 33
    assert re.search(r"^▶ +137 ", text, re.MULTILINE)
    assert len(cells_by_layer(report.render(table="layers"))) == 201


def test_noise_and_undefined_values_are_not_shown_as_numbers(report):
    layers = cells_by_layer(report.render())
    assert layers[200][3] == "noise"
    assert layers[0][2:5] == ["1084.73", "1.00e+00", "n/a"]


def test_it_ends_with_the_conclusion_and_hides_tables_for_programs(report):
    assert repr(report).endswith("\nThe rank collapses from layer 137.")
    assert str(report) == repr(report)
    assert "secret" not in report.render()
    assert "secret" in report.render(table="hidden")


def test_a_deviation_joins_its_mean_and_keys_repeat_in_each_part():
    scores = {f"long_metric_name{n}{suffix}": 0.5 for n in range(6) for suffix in ("", "_std")}
    rows = [{"model": "gcn", "depth": 2, **scores}]
    text = Report("train", {}, {}, {"depths": Table(rows)}).render()
    assert text.count("0.500 ± 0.500") == 6
    assert len(re.findall(r"gcn +2 ", text)) == 2


def test_the_rest_of_a_split_table_has_only_the_rows_that_it_adds_to():
    wide = {"a" * 17: 0.5, "b" * 17: 0.5}
    rows = [{"depth": 2, **wide, "findings": []}, {"depth": 9, **wide, "findings": ["x" * 38]}]
    cells = cells_by_layer(text := Report("train", {}, {}, {"depths": Table(rows)}).render())
    assert cells == {2: ["0.500"] * 2, 9: ["0.500"] * 2 + ["x" * 38]}
    assert re.findall(r"^ +(\d)\b", text, re.MULTILINE) == ["2", "9", "9"]


def test_a_gates_value_is_never_rounded_onto_its_bound():
    gates = [GateResult("erank<3", 2.9999999, False), GateResult("edges>9", 1234567, False)]
    text = Report("measure", {}, {}, {}, gates=gates).render()
    assert "erank<3: 2.9999999\n" in text
    assert "edges>9: 1234567\n" in text


def test_the_trend_of_a_logarithm_is_that_of_its_number():
    rows = [{"layer": n, "log10_norm": value} for n, value in enumerate([1.26, 400.0, 880.51])]
    text = Report("synthetic", {}, {}, {"layers": Table(rows, trend=True)}).render()
    assert text.split()[-4:] == ["trend", "▁▄█", "change", "↑2e879×"]


def test_before_and_after_share_a_line_each_with_its_own_deviation():
    summary = {"gap": 0.00478, "gap_after": 0.00484, "total": 2.0, "total_after": 1.0}
    text = Report("rewire", {}, summary | {"total_after_std": 0.25}, {}).render()
    assert "0.00478 → 0.00484" in text
    assert "2.00 → 1.00 ± 0.25" in text


def test_a_command_wider_than_the_terminal_can_still_be_pasted(report):
    words = [
        "osm",
        "train",
        *(word for n in range(9) for word in ("--model", f"gcnii:alpha=0.{n}")),
    ]
    report.findings[0] = replace(report.findings[0], advice=f"Try `{' '.join(words)}`.")
    text = report.render()
    assert max(map(cell_len, text.splitlines())) <= 80
    pasted = text.split("`")[1].replace("\\\n", "")
    assert ("\n" in pasted, pasted.split()) == (False, words)


def test_a_command_in_advice_stays_on_one_line(report):
    command = "`osm train --graph cora --model gcnii --depth 24`"
    advice = f"{'word ' * 12}{command}."
    report.findings[0] = replace(report.findings[0], advice=advice)
    assert command in report.render()


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "latin-1"])
def test_a_terminal_without_unicode(report, encoding):
    report.tables["edges"] = Table([{"u": "東京" * 9, "v": "b", "ollivier": -0.5}])
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    text = render_for_stream(stream, report).decode(encoding)
    assert max(map(len, text.splitlines())) <= 80
    assert "\\u6771" in text
    assert "\\u25" not in text


def test_colour_only_on_a_terminal(report, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8")
    plain = render_for_stream(stream, report).decode()
    assert plain == report.render()
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = render_for_stream(stream, report).decode()
    assert coloured != plain
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_a_shown_number_is_close_to_the_true_one(values):
    values = [value / 2 for value in values]
    assert list(map(float, show_column(values))) == pytest.approx(values, rel=0.05, abs=0)


@given(st.lists(st.one_of(st.none(), st.floats(), st.floats(0, 1).map(Noise)), max_size=12))
def test_any_column_has_a_short_trend(values):
    assert len(trend.spark(values)) <= trend.SPARK_LENGTH
    assert len(trend.change(values)) <= 8


@pytest.mark.parametrize(
    ("values", "bars", "change"),
    [
        ([1e-300, 1.0, 1e300], "▁▅█", "↑1e600×"),
        ([32.6, 1e-2, 8.9e-6], "█▄▁", "↓4e6×"),
        ([1.0, 1e3, 9.7e6], "▁▄█", "↑1e7×"),
        ([9.98, 5.0, 1.0], "█▄▁", "↓10×"),
        ([8.0, 4.0, 1.0], "█▄▁", "↓8.0×"),
        ([1.0, 1.0 + 1e-9, 1.0], "▄▄▄", "same"),
        ([None, 2.0, 1.5], "·█▁", "↓25%"),
        ([2.0, 1.0, Noise(1e-17)], "█▁▁", "→noise"),
        ([2.0, 1.0, 0.0], "█▅▁", "↓to 0"),
    ],
)
def test_trends(values, bars, change):
    assert (trend.spark(values), trend.change(values)) == (bars, change)

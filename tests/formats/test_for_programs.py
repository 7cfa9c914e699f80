"""JSON, CSV and JUnit XML."""

import csv
import io
import json
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.formats import junit
from oversmooth_cli.report import FINDING_CODES, Noise
from oversmooth_cli.stored_report import load_report

SCHEMA = json.loads((files("oversmooth_cli") / "report.schema.json").read_text())


def test_json_is_strict_and_fits_the_schema(report):
    stored = json.loads(report.render("json"), parse_constant=pytest.fail)
    assert stored == report.to_dict()
    assert stored["summary"] == {"erank": 1.115, "test_accuracy": 0.25, "mad": None, "norm": None}
    assert stored["gates"][0] == {"rule": "erank<2", "value": 1.115, "passed": False}
    assert stored["tables"]["layers"][200]["noise"] == ["dirichlet"]
    jsonschema.validate(stored, SCHEMA)


def test_the_schema_refuses_a_wrong_report(report):
    assert SCHEMA["$defs"]["code"]["enum"] == list(FINDING_CODES)
    report.tables["layers"].rows[3]["test_accuracy"] = 81.5
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report.to_dict(), SCHEMA)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_report_reads_back(report, tmp_path, encoding):
    (tmp_path / "report.json").write_text(report.render("json"), encoding)
    stored = load_report(tmp_path / "report.json")
    assert stored.to_dict() == report.to_dict()
    assert isinstance(stored.tables["layers"].rows[200]["dirichlet"], Noise)


def test_a_report_of_the_first_release_still_opens():
    stored = load_report(Path(__file__).with_name("report_v1.json"))
    assert stored.summary == {"erank": 1.62, "test_accuracy": 0.31}
    assert stored.findings[0].layer == 1
    assert not stored.passed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"schema": 1, "comm', "as a JSON report"),
        ("[1, 2]", "not a report"),
        ('{"schema": 1, "command": "measure"}', "as a JSON report"),
        ('{"schema": 2, "command": "measure"}', "newer"),
        pytest.param("[" * 100_000, "as a JSON report", id="deep"),
    ],
)
def test_a_damaged_report_is_refused(tmp_path, content, cause):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_report(tmp_path / "report.json")


def test_csv_has_every_row_and_digit(report):
    rows = list(csv.DictReader(io.StringIO(report.render("csv"))))
    true = report.tables["layers"].rows
    assert [float(row["mu_norm"]) for row in rows] == [row["mu_norm"] for row in true]
    assert (rows[0]["contraction"], rows[0]["noise"], rows[200]["noise"]) == ("", "", "dirichlet")


def test_csv_of_another_table(report):
    assert report.render("csv", "Hidden") == "secret\n1\n"
    assert report.render("csv", "summary") == "erank,test_accuracy,mad,norm\n1.115,0.25,,\n"
    assert report.render("csv", "findings").splitlines()[1].startswith("rank-collapse,137,")
    with pytest.raises(InputError, match="Did you mean layers"):
        report.render("csv", "layer")


def test_junit_has_a_case_for_each_gate(report):
    suite = ElementTree.fromstring(junit.render(report)).find("testsuite")
    failed = {case.get("name"): case.find("failure") is not None for case in suite}
    assert failed == {"run": False, "erank<2": True, "test_accuracy<0.1": False}
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert "rank-collapse at layer 137" in suite.find(".//failure").text

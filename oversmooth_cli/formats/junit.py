"""JUnit XML: a test case for each gate, so that CI lists them beside its other tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from oversmooth_cli.formats.text import printable, printable_lines
from oversmooth_cli.formats.view import finding_title, gate_line
from oversmooth_cli.report import Report


def render(report: Report) -> str:
    name = f"osm.{report.command}"
    failures = sum(not gate.passed for gate in report.gates)
    counts = {"tests": str(len(report.gates) + 1), "failures": str(failures), "errors": "0"}
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name=name)
    # Findings alone never fail a run, and CI systems refuse a file with no case at all.
    run = SubElement(suite, "testcase", classname=name, name="run")
    SubElement(run, "system-out").text = _diagnosis(report)
    for gate in report.gates:
        case = SubElement(suite, "testcase", classname=name, name=printable(gate.rule))
        if not gate.passed:
            failure = SubElement(case, "failure", message=gate_line(gate), type="gate")
            failure.text = f"{gate_line(gate)}\n\n{_diagnosis(report)}"
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _diagnosis(report: Report) -> str:
    findings = [f"{finding_title(item)}: {item.message}\n{item.advice}" for item in report.findings]
    return printable_lines("\n\n".join([*findings, report.conclusion]))

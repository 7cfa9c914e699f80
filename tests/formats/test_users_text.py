"""Node names and paths stay text in every format."""

import csv
import io
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from oversmooth_cli.formats import FORMATS, junit, markdown
from oversmooth_cli.formats.text import printable

MARKUP = [
    "[bold]a[/bold]",
    "package[extra]",
    "[/]",
    ":smile:",
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "a|b",
    "*a* _b_ __c__ ~~d~~",
    "[a](b)",
    "![a](b)",
    "# a",
    "- a",
    "1. a",
    "---",
    "&amp;",
    "]]>",
    "{{7*7}}",
    "a\\",
    "```",
]
CONTROL = ["\x1b[2J", "\x9b31m", "a\nb", "a\rb", "\x00", "\u202eabc", "\udcff", "\uffff"]
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def as_page(report, format):
    text = report.render(format)
    return Page(PARSER.render(text) if format == "markdown" else text)


@pytest.mark.parametrize("text", MARKUP)
def test_markup_is_shown_as_written(report_of_text, text):
    report = report_of_text(text)
    assert report.render().count(text) >= 8
    for format in ("markdown", "html"):
        page = as_page(report, format)
        assert page.tags == as_page(report_of_text("plain"), format).tags
        assert page.text.count(text) >= 8
    assert text in ElementTree.fromstring(junit.render(report)).find(".//failure").get("message")


@pytest.mark.parametrize("text", CONTROL)
def test_control_characters_reach_no_output(report_of_text, text):
    report = report_of_text(text)
    xml = junit.render(report)
    for output in [xml, *(report.render(format) for format in FORMATS)]:
        assert output.replace("\n", "").isprintable()
    assert ElementTree.fromstring(xml.encode()).get("failures") == "1"
    assert json.loads(report.render("json"))["tables"]["edges"][0]["u"] == text


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("+cmd", "'+cmd"),
        ("-2+3", "'-2+3"),
        (" =1", "' =1"),
        ("\t=1", "\\t=1"),
        ("-1", "-1"),
        ("007", "007"),
        ('a,"b"', 'a,"b"'),
    ],
)
def test_csv_holds_no_formula(report_of_text, name, field):
    rows = list(csv.reader(io.StringIO(report_of_text(name).render("csv"))))
    assert rows == [["u", "v", "ollivier"], [field, "b", "-0.5"]]


@settings(max_examples=300)
@given(st.text("ab1 .)(*_`[]<>|&~#-+=!\\:\n", min_size=1, max_size=8))
def test_escaped_markdown_reads_back(text):
    page = Page(PARSER.render(markdown.escape(text)))
    assert page.text.strip() == printable(text).strip()
    assert page.tags in (["p"], [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(max_size=120))
def test_any_name_fits_the_terminal(report_of_text, monkeypatch, text):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(cell_len, report_of_text(text).render().split("\n"))) <= 80

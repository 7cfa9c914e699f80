"""The HTML page in a real browser."""

import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

NAME = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


def test_the_page_stands_alone_with_the_findings_first(browser, report, figures, tmp_path):
    report.figures = figures
    report.tables["layers"].rows[1]["source"] = NAME
    file = tmp_path / "report.html"
    file.write_text(report.render("html"), "utf-8")
    page = browser.new_page(offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(file.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert complaints == []
    assert page.title() == "osm measure on cora"
    tops = [page.locator(part).first.bounding_box()["y"] for part in ("article", "img", "table")]
    assert tops == sorted(tops)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 400)") == [1, 1]
    assert page.locator("tbody tr").count() == 201
    assert page.get_by_text("Scroll for all 201 rows.").is_visible()
    assert page.locator("th").last.inner_text() == "stable_rank"
    assert page.locator("tr.marked td").first.inner_text() == "137"
    assert page.get_by_role("cell", name=NAME).count() == 1
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_in_a_notebook_the_report_styles_only_itself(browser, report):
    page = browser.new_page(offline=True)
    style = "[...document.querySelectorAll('body, #own, #own *')].map(element => {"
    style += "const s = getComputedStyle(element); return [s.font, s.padding, s.maxWidth]})"
    notebook = "<!doctype html><div id=own><h2>a</h2><p>b</p><table><td>c</table></div>"
    page.set_content(notebook)
    alone = page.evaluate(style)
    page.set_content(notebook + report._repr_html_())
    assert page.evaluate(style) == alone
    assert page.locator(".osm-report .conclusion").inner_text() == report.conclusion

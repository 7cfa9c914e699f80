"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MARKED_BLOCK = re.compile(r"^ *```(bash|python) test\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def as_script(page):
    """One program for the page, so that its Python blocks share their variables."""
    steps = []
    for language, block in MARKED_BLOCK.findall(page.read_text("utf-8")):
        code = textwrap.dedent(block)
        shell = ["bash", "-e", "-o", "pipefail", "-c", code]
        steps.append(
            code if language == "python" else f"import subprocess\nsubprocess.check_call({shell!r})"
        )
    return "\n".join(steps)


@pytest.mark.parametrize("page", list(filter(as_script, PAGES)), ids=lambda page: page.name)
def test_blocks_marked_test_run(page, tmp_path):
    (tmp_path / "page.py").write_text(as_script(page), "utf-8")
    (folder := tmp_path / "empty").mkdir()
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    environment.pop("OSM_DATA_DIR", None)
    done = subprocess.run(
        [sys.executable, tmp_path / "page.py"],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


def test_the_readme_has_a_tested_example():
    assert as_script(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link

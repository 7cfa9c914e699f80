import io
import sys

from oversmooth_cli import progress as module
from oversmooth_cli.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_quick_work_is_silent(capsys):
    with progress("Work", 3) as advance:
        advance(3)
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_few_lines_and_none_from_nested_work(capsys, monkeypatch):
    monkeypatch.setattr(module, "QUIET_SECONDS", 0)
    with progress("Outer", 100) as advance, progress("Inner", 5) as inner:
        for _ in range(100):
            inner()
            advance(status="going")
    assert capsys.readouterr() == ("", "Outer: 1/100 going\n")


def test_a_terminal_gets_a_bar_whose_text_is_not_markup(monkeypatch):
    monkeypatch.setattr(module, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with progress("Reading [bold].csv", 4) as advance:
        advance(2)
    assert "Reading [bold].csv" in sys.stderr.getvalue()
    assert "2/4" in sys.stderr.getvalue()

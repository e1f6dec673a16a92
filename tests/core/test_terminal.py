import io
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from salzoo.core import console
from salzoo.core.table import Table

NAME = "[bold]net[/bold] :smile: [/x]"
SCORES = Table(
    "Scores",
    ["Model", "LL", "NSS"],
    [[NAME, "-1.234 ±0.056", "12,345.678 ±9.000"], ["映像", "–", "1.000"]],
    ["A note."],
)


@pytest.mark.parametrize("width", [5, 30, 45, 80, 160])
def test_no_word_or_number_is_cut_broken_or_read_as_markup(width, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = SCORES.text(width)
    assert {word for row in SCORES.rows for cell in row for word in cell.split()} <= set(text.split())
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= max(width, 28)


def test_columns_line_up_under_wide_characters():
    assert Table("", ["Model", "LL"], [["映像", "1.0"], ["a", "-10.0"]]).text(80).splitlines() == [
        "Model     LL",
        "────────────",
        "映像     1.0",
        "a      -10.0",
    ]


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    console._bars.cache_clear()
    yield
    console._bars.cache_clear()


def test_a_log_gets_plain_lines(at_once, capsys):
    with console.progress(NAME, 2000, "frames") as advance:
        advance(1000)
        advance(500)
    out, err = capsys.readouterr()
    assert not out
    assert re.fullmatch(re.escape(NAME) + r": 1,000 of 2,000 frames[^\n\x1b]*\n", err)


def test_no_rate_is_given_within_the_first_burst(at_once, capsys, monkeypatch):
    clock = iter([100, 108, 109, 150])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.progress("Predicting", 300, "frames") as advance:
        for _ in range(3):
            advance(20)
    early, later = capsys.readouterr().err.splitlines()
    assert early == "Predicting: 20 of 300 frames"
    assert re.fullmatch(r"Predicting: 60 of 300 frames, .*/s, .* left", later)


def test_a_terminal_gets_nested_bars_and_its_cursor_back(at_once, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    with pytest.raises(KeyboardInterrupt), console.progress(NAME, 2, "files") as outer:
        outer(1)
        with console.progress("Inner", None, "bytes") as inner:
            inner(3_000_000)
            console.notify("[red]notice")
            raise KeyboardInterrupt
    shown = terminal.getvalue()
    assert all(text in shown for text in (NAME, "1 of 2 files", "3.0 MB", "[red]notice"))
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


def test_quick_work_shows_nothing(capsys):
    with console.progress("Quick", 2, "files") as advance:
        advance(1)
        advance(1)
    assert capsys.readouterr() == ("", "")


def test_starting_does_not_import_rich():
    subprocess.run([sys.executable, "-c", "import sys, salzoo.cli; assert 'rich' not in sys.modules"], check=True)

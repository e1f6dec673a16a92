"""The docs' examples run, their links lead somewhere, and their tables follow the registry."""

import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import salzoo
from support import command, run

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_readme_tables_follow_the_registry():
    text = (ROOT / "README.md").read_text("utf-8")
    assert runpy.run_path(str(ROOT / "docs/tables.py"))["with_tables"](text) == text, "run: python docs/tables.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_the_readme_spells_out_what_make_does():
    page, makefile = ((ROOT / name).read_text("utf-8") for name in ("README.md", "Makefile"))
    commands = re.findall(r"^    (\S.*)", page.partition("Without `make`")[2].partition("![")[0], re.MULTILINE)
    for line in commands[2:]:  # after making and entering the environment
        assert re.search(".*".join(map(re.escape, line.split())), makefile)
    assert len(commands) == 5


def test_python_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)), {})
    assert "gold standard" in capsys.readouterr().out
    assert (tmp_path / "overlay.mp4").exists()


def follow(page, tmp_path, monkeypatch):
    """Write a page's files, run its commands, and return what each printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    text = (ROOT / page).read_text("utf-8")
    for name, contents in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(contents, "utf-8")
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", "site", "."]
    outputs = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        done = run({"pip": install, "python": [sys.executable, *arguments], "salzoo": command(*arguments)}[program])
        assert done.returncode == 0, done.stdout + done.stderr
        outputs[line] = done.stdout
    return outputs


@pytest.mark.slow
def test_from_a_plain_network_to_the_leaderboard(tmp_path, monkeypatch):
    outputs = follow("docs/own-model.md", tmp_path, monkeypatch)
    assert "glimpse-draft" in outputs["salzoo leaderboard demo"]
    draft, plugin = sorted(salzoo.stored_results("demo"), key=lambda result: result.model, reverse=True)[1:]
    assert (draft.model, plugin.model) == ("glimpse-draft", "glimpse")
    assert plugin.scores["ll"].value == pytest.approx(draft.scores["ll"].value, abs=0.01)
    assert plugin.scores["ll"].value > 1


@pytest.mark.slow
def test_contributing_examples(tmp_path, monkeypatch):
    outputs = follow("CONTRIBUTING.md", tmp_path, monkeypatch)
    assert "glint" in outputs["salzoo leaderboard demo"]
    assert "passes" in outputs["salzoo check trail.py:Trail"]

"""The manual: its links lead somewhere, its commands parse, and the marked pages' examples run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from boards import tools
from boxgate import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNS = "<!-- The examples on this page run in the tests. -->"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each(PAGES)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_command_line_parses():
    commands = typer.main.get_command(cli.application()).commands
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    code = "\n".join(body for language, body in BLOCK.findall(text) if language != "text")
    lines = re.findall(r"^(?:\$ )?boxgate (\w+)([^|>#&\n]*)", code, re.MULTILINE)
    assert len(lines) > 10
    for name, arguments in lines:
        commands[name].make_context(name, shlex.split(arguments))


@pytest.mark.slow
@each([page for page in PAGES if RUNS in page.read_text()])
def test_the_examples_run(page, tmp_path):
    env = tools.simulator_env()
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
    runners = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
    blocks = [block for block in BLOCK.findall(page.read_text()) if block[0] in runners]
    assert blocks
    for language, body in blocks:
        subprocess.run([*runners[language], body], cwd=tmp_path, env=env, check=True)

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest
from toolkit import ozonelab_cli

import ozonelab
from ozonelab.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\s*)?```(\w*)\n(.*?)```", re.DOTALL)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    blocks = "\n".join(text for _, language, text in BLOCK.findall(page.read_text()) if language in ("sh", "console"))
    lines = re.findall(r"^\s*(?:\$ )?ozonelab ([^>\n]*)", blocks, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def without_numbers(text):
    """Scores may differ in their last digits on another processor."""
    return " ".join(re.sub(r"\d[\d.,]*", "0", text).split())


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_every_command_shown_is_accepted():
    parser = build_parser()
    shown = [words for page in PAGES for words in commands(page)]
    assert len(shown) > 40
    for words in shown:
        assert parser.parse_args(words).command


def test_the_readme_starts_with_commands_that_the_tutorial_runs():
    tutorial = commands(ROOT / "docs/tutorial.md")
    assert [words for words in commands(ROOT / "README.md") if words not in tutorial] == []


@pytest.mark.slow
def test_the_tutorial_runs_as_written_and_prints_what_it_shows(home, tmp_path):
    environment = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    for file, _, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if file:
            (tmp_path / file).write_text(text)
            continue
        script = "\n".join(line[2:] for line in text.splitlines() if line.startswith("$ "))
        printed = subprocess.check_output(["sh", "-e", "-c", script], cwd=tmp_path, env=environment, text=True)
        for line in text.splitlines():
            assert line.startswith("$ ") or without_numbers(line) in without_numbers(printed)
    assert "demo_rural" in (tmp_path / "tomorrow.html").read_text()

    before = ozonelab.results("site")
    model = tmp_path / "analogues.py"
    model.write_text(model.read_text().replace("np.median", "np.mean"))
    ozonelab_cli("run", "mine.yaml", cwd=tmp_path)
    assert set(before["model"][ozonelab.results("site")["run_id"] != before["run_id"]]) == {"analogues"}

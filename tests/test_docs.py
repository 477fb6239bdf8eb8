"""The manual's `sh` and `python` blocks run, page by page, beside a copy of the bundled data."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from gapbatch.cli.app import app
from gapbatch.core.config import Job

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page):
    return re.findall(
        r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_page_s_commands_run(page, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    for folder in ("datasets", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            (tmp_path / "gapbatch.toml").write_text(code)
            assert "[jobs" in code or run_cli("calendar", "show", "gapbatch.toml").status == 0
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
            if program == "gapbatch":
                assert run_cli(*arguments)[::2] == (0, ""), line
            else:
                subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def test_every_command_and_setting_is_in_the_manual():
    groups = typer.main.get_command(app).commands
    commands = [
        f"{name} {sub}".strip()
        for name, group in groups.items()
        for sub in getattr(group, "commands", [""])
    ]
    assert [name for name in commands if f"gapbatch {name}" not in MANUAL] == []
    assert [
        name
        for name in Job.model_fields
        if not re.search(f"(--|`){name.replace('_', '[-_]')}\\b|{name} =", MANUAL)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_recovery_example_fills_what_it_can_and_gives_up_on_the_rest():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/recovery/walkthrough.py"], capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [
        "The night's file lacks 4 bars.",
        "00:00 {'delivered': 1, 'empty': 1}",
        "03:00 {'delivered': 1, 'empty': 1}",
        "06:00 {'empty': 1}",
        "09:00 nothing is due",
        "2024-03-05T15:00:00Z 2 resolved 1",
        "2024-03-05T15:02:00Z 1 resolved 2",
        "2024-03-05T17:00:00Z 1 exhausted 3",
    ]

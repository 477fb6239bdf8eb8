"""The names that the manual gives to arguments are the real ones."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import gapbatch
from gapbatch.core.settings import Settings
from tests.support.making import totals
from tests.support.nightly import NEXT_EVENING

MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text()
OWNERS = {"Functions": gapbatch, "Result": gapbatch.Result, "Store": gapbatch.Store}


def shown_calls(heading):
    """The calls in the first column of a section's tables."""
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"(?m)^\| (.*?) \|", section))
    return re.findall(r"`(\w+\([^`]*\))`", first_cells)


@pytest.mark.parametrize("heading", OWNERS)
def test_every_argument_that_the_manual_shows_exists(heading):
    shown, unknown = shown_calls(heading), []
    for text in shown:
        call = ast.parse(text, mode="eval").body
        parameters = inspect.signature(getattr(OWNERS[heading], call.func.id)).parameters
        real = {name for name, one in parameters.items() if one.kind != one.POSITIONAL_ONLY}
        if "settings" in parameters:
            real |= set(Settings.model_fields)
        names = [one.id for one in call.args] + [one.arg for one in call.keywords if one.arg]
        unknown += [f"{call.func.id}({name}=)" for name in names if name not in real]
    assert len(shown) > 5
    assert unknown == []


def test_a_store_and_its_commits_open_by_keyword(project):
    project.night("2024-03-05", ["10:00"])
    project.run()
    project.night("2024-03-06")
    project.run(NEXT_EVENING)
    store = gapbatch.open(path=project.folder / "store")
    assert (totals(store.at(commit=1)), totals(store)) == ((390, 1), (780, 1))


def test_calendars_are_compared_by_keyword():
    new_york, london = gapbatch.load_calendar("XNYS"), gapbatch.load_calendar("XLON")
    found = gapbatch.diff_calendars(b=london, a=new_york, start="2024-07-04", end="2024-07-04")
    assert found.select("left", "right").rows() == [("closed", "08:00-16:30")]

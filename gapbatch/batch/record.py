"""The record of a run, which run.json keeps."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import polars as pl

from gapbatch.batch.inputs import ACTIVITY_SOURCES, Survey
from gapbatch.ladder.rungs import CLASSIFIER_VERSION
from gapbatch.pipeline.plan import Plan
from gapbatch.store.folder import FORMAT


def make_record(survey: Survey, plans: Sequence[Plan], summary: dict[str, Any]) -> dict[str, Any]:
    """`sources` resolves every evidence id that is not a row of the evidence table."""
    fingerprints = {
        flag: [one.fingerprint for one in inputs]
        for flag, inputs in survey.inputs.items()
        if inputs or flag == "bars"
    }
    calendars = [plan.layout.calendar for plan in plans] + ([survey.rival] if survey.rival else [])
    sources: dict[str, Any] = {
        f"input:{flag}": {"inputs": flag}
        for flag in ("bars", *ACTIVITY_SOURCES)
        if flag in fingerprints
    }
    sources |= {f"assume:{name}": {"assumption": name} for name in survey.settings.assume}
    sources |= {calendar.evidence_id: {"calendar": calendar.document()} for calendar in calendars}
    zones = {convention.zone for convention in survey.bars.conventions}
    labels = {convention.label for convention in survey.bars.conventions}
    conventions = {
        "timezone": zones.pop() if len(zones) == 1 else survey.settings.timezone,
        "label": "close" if labels == {"close"} else "open",
    }
    return {
        "gapbatch": version("gapbatch"),
        "format": FORMAT,
        "versions": {"classifier": CLASSIFIER_VERSION, "polars": pl.__version__},
        "settings": survey.settings.model_dump(mode="json"),
        "conventions": conventions if labels else {},
        "window_us": [
            min(plan.window.start for plan in plans),
            max(plan.window.end for plan in plans),
        ],
        "summary": summary,
        "inputs": fingerprints,
        "sources": sources,
    }

"""The summary of a batch, which --json prints."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from gapbatch.batch import basis
from gapbatch.batch.inputs import Inputs
from gapbatch.batch.scans import Scans
from gapbatch.core import clock
from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.vocabulary import ANOMALY_KINDS, CLASSES, GAP_STATUSES, LAYERS
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tally import Tally

SHOWN_INCIDENTS = 20
_SHOWN_INSTRUMENTS = 10
SUPPLIED_BY = {layer.name: layer.supplied_by for layer in LAYERS} | {
    "independence": "--independent, if the trades came by another path than the bars",
    "bar": "a valid row, or --duplicates last",
}


def incident_rows(incidents: pl.DataFrame) -> list[dict[str, Any]]:
    if incidents.is_empty():
        return []
    return as_json_rows(
        incidents.head(SHOWN_INCIDENTS).with_columns(
            pl.col("instruments").list.head(_SHOWN_INSTRUMENTS)
        )
    )


def counted(tally: Tally, incidents: pl.DataFrame) -> dict[str, Any]:
    return {
        "incidents": incident_rows(incidents),
        "incident_count": incidents.height,
        "expected": tally.totals["expected"],
        "missing": tally.totals["missing"],
        "slots": {name: tally.slots[name] for name in CLASSES},
        "gaps": {name: tally.gaps[name] for name in GAP_STATUSES},
        "anomalies": {name: tally.anomalies[name] for name in ANOMALY_KINDS},
        "hints": dict(sorted(tally.hints.items())),
        "largest_gaps": tally.largest,
        "missing_evidence": [
            {"layer": layer, "slots": tally.unsettled[layer], "supplied_by": flags}
            for layer, flags in SUPPLIED_BY.items()
            if tally.unsettled[layer] > 0
        ],
    }


def summarise(
    inputs: Inputs,
    scans: Scans,
    plans: Sequence[Plan],
    tally: Tally,
    incidents: pl.DataFrame,
    evidence: pl.DataFrame,
    unmatched: Mapping[str, str],
) -> dict[str, Any]:
    return counted(tally, incidents) | {
        "checked": {
            "calendars": [plan.spec.calendar.version for plan in plans],
            "timezone": plans[0].spec.calendar.timezone,
            "first_session": str(clock.day_date(min(plan.window.first_day for plan in plans))),
            "last_session": str(clock.day_date(max(plan.window.last_day for plan in plans))),
            "sessions": len(tally.sessions),
            "series": sum(plan.series.height for plan in plans),
            "files": len(inputs.sources["bars"]),
            "bar_size": clock.duration_text(scans.bars.size),
            "session_scope": plans[0].spec.calendar.scope,
            "as_of": clock.iso(inputs.as_of),
        },
        "defaults": dict(basis.defaults_used(inputs, scans)),
        "evidence": basis.evidence_spans(evidence, tally, inputs, scans),
        "assumptions": list(inputs.settings.assume),
        "notes": list(basis.notes(inputs, scans, plans, evidence, incidents, unmatched)),
    }


def combined(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Several jobs' summaries as one."""
    whole: dict[str, Any] = counted(Tally(), pl.DataFrame()) | {
        "evidence": [],
        "assumptions": [],
        "notes": [],
        "failed": [],
    }
    for summary in summaries:
        for key, ours in whole.items():
            theirs = summary[key]
            if isinstance(ours, dict):
                whole[key] = ours | {
                    name: ours.get(name, 0) + count for name, count in theirs.items()
                }
            else:
                whole[key] = ours + theirs
    if not summaries:
        return whole
    checked = [summary["checked"] for summary in summaries]

    def listed(values: Any) -> str:
        return ", ".join(dict.fromkeys(filter(None, values)))

    overall = {key: sum(one[key] for one in checked) for key in ("sessions", "series", "files")}
    overall |= {key: listed(one[key] for one in checked) for key in ("bar_size", "session_scope")}
    overall["calendars"] = sorted({name for one in checked for name in one["calendars"]})
    overall["first_session"] = min(one["first_session"] for one in checked)
    overall["last_session"] = max(one["last_session"] for one in checked)
    overall["timezone"] = (
        checked[0]["timezone"] if len({one["timezone"] for one in checked}) == 1 else "UTC"
    )
    names = dict.fromkeys(name for summary in summaries for name in summary["defaults"])
    defaults = {
        name: listed(summary["defaults"].get(name) for summary in summaries) for name in names
    }
    return whole | {"checked": checked[-1] | overall, "defaults": defaults}

"""The summary of a batch, which --json prints."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from gapbatch.batch import basis
from gapbatch.batch.doubts import doubts, extended_hours_note, hedged
from gapbatch.batch.inputs import Inputs
from gapbatch.batch.reconciling import combined_daily
from gapbatch.batch.scans import Scans
from gapbatch.calendars.grid import slot_count
from gapbatch.calendars.schedule import schedule, session_for
from gapbatch.core import clock
from gapbatch.core.frames import count_below, lookup
from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.pieces import Pieces
from gapbatch.core.vocabulary import (
    ANOMALY_KINDS,
    CLASSES,
    GAP_STATUSES,
    HELD,
    LAYERS,
    to_follow_up,
)
from gapbatch.incidents.losses import loss_of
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
        "gaps": {name: tally.gaps[name] for name in (*GAP_STATUSES, HELD)},
        "anomalies": {name: tally.anomalies[name] for name in ANOMALY_KINDS},
        "suspect_bars": tally.totals["suspect_bars"],
        "harmless_bars": tally.totals["harmless_bars"],
        "worst_anomalies": tally.worst_anomalies,
        "traded_closures": sorted(map(str, tally.traded_closures)),
        "hints": dict(sorted(tally.hints.items())),
        "largest_gaps": tally.largest,
        "missing_evidence": [
            {"layer": layer, "slots": tally.unsettled[layer], "supplied_by": flags}
            for layer, flags in SUPPLIED_BY.items()
            if tally.unsettled[layer] > 0
        ],
    }


def with_loss(summary: dict[str, Any], losses: pl.LazyFrame) -> dict[str, Any]:
    """Lead with the loss. `ordinary` are the slots to follow up that usual trading can explain."""
    loss, slots = loss_of(losses)
    at_the_ends = summary.get("hints", {}).get("input_edge", 0)
    ordinary = (
        to_follow_up(summary["slots"] | {"missing": summary["missing"]}) - at_the_ends - slots
    )
    counts = {"loss": loss, "ordinary": max(0, ordinary)}
    return counts | summary | counts


def late_starters(plans: Sequence[Plan]) -> dict[str, Any]:
    """The instruments that start later than the others, and their slots before they do."""
    names, slots = list[str](), 0
    for plan in plans:
        window, first_day = plan.window, pl.col("first_bar_day")
        late = plan.series.filter(first_day > window.first_day, window.first_day <= window.last_day)
        if late.height:
            hours = schedule(plan.spec.calendar, window.first_day, window.last_day).hours
            due = hours.filter(session_for(plan.spec.size) == "open")
            days, counts = due.select("day", slot_count(plan.spec))
            skipped = lookup(pl.Series([0]).append(counts).cum_sum(), count_below(days, first_day))
            late = late.with_columns(slots=skipped).filter(pl.col("slots") > 0)
            names, slots = names + late["instrument"].to_list(), slots + int(late["slots"].sum())
    return {"count": len(names), "instruments": sorted(names)[:_SHOWN_INSTRUMENTS], "slots": slots}


def summarise(
    inputs: Inputs,
    scans: Scans,
    plans: Sequence[Plan],
    tally: Tally,
    incidents: pl.DataFrame,
    evidence: Pieces,
    unmatched: Mapping[str, str],
    traded: pl.Series,
) -> dict[str, Any]:
    doubted = list(doubts(scans.bars, plans, tally, incidents))
    pointer = () if doubted else extended_hours_note(plans, tally, scans.bars.size)
    counts = counted(tally, incidents)
    # A doubt has its own advice, which the incidents' would contradict.
    patterns = () if doubted else basis.pattern_note(incidents)
    return counts | {
        "incidents": hedged(counts["incidents"], doubted),
        "missing_evidence": basis.obtainable(counts["missing_evidence"], scans.bars.size),
        "doubts": doubted,
        "late_starters": late_starters(plans),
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
        "columns": basis.columns_read(scans),
        "defaults": dict(basis.defaults_used(inputs, scans)),
        "evidence": basis.evidence_spans(evidence, tally, inputs, scans),
        "assumptions": list(inputs.settings.assume),
        "notes": [
            *basis.notes(inputs, scans, plans, evidence, unmatched, traded),
            *patterns,
            *basis.calendar_notes(tally, scans.bars),
            *pointer,
        ],
    }


def combined(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Several jobs' summaries as one."""
    whole: dict[str, Any] = counted(Tally(), pl.DataFrame()) | {
        "loss": {"proven": 0, "estimated": 0, "unusable": 0},
        "late_starters": {"count": 0, "instruments": [], "slots": 0},
        "evidence": [],
        "assumptions": [],
        "doubts": [],
        "notes": [],
        "failed": [],
    }
    for summary in summaries:
        for key, ours in whole.items():
            theirs = summary.get(key, type(ours)())
            if isinstance(ours, dict):
                whole[key] = ours | {
                    name: ours[name] + more if name in ours else more
                    for name, more in theirs.items()
                }
            else:
                whole[key] = ours + theirs
    whole = {"loss": whole["loss"]} | whole
    whole |= combined_daily(summaries)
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
    tables = [summary.get("columns", {}) for summary in summaries]
    columns = {
        role: listed(one.get(role) for one in tables) or None for table in tables for role in table
    }
    return whole | {"checked": checked[-1] | overall, "columns": columns, "defaults": defaults}

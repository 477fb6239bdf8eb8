"""The summary of a run, which --json prints, and the record that run.json keeps."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import polars as pl

from gapbatch import clock
from gapbatch.ladder import CLASSIFIER_VERSION
from gapbatch.pipeline.tally import Tally
from gapbatch.plan import Plan
from gapbatch.schemas import INSTANT
from gapbatch.states import ANOMALY_KINDS, CLASSES, GAP_STATUSES, LAYERS
from gapbatch.store.folder import FORMAT
from gapbatch.survey import ACTIVITY_SOURCES, Survey

SHOWN_INCIDENTS = 20
_SHOWN_INSTRUMENTS = 10
_SHOWN_SOURCES = 20
SUPPLIED_BY = {layer.name: layer.supplied_by for layer in LAYERS} | {
    "independence": "--independent, if the trades came by another path than the bars",
    "bar": "a valid row, or --duplicates last",
}


def json_ready(frame: pl.DataFrame) -> pl.DataFrame:
    times = pl.col(INSTANT).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return frame.with_columns(times, pl.col(pl.Date).cast(pl.String))


def as_json_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return json_ready(frame).to_dicts()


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
    survey: Survey,
    plans: Sequence[Plan],
    tally: Tally,
    incidents: pl.DataFrame,
    evidence: pl.DataFrame,
    unmatched: set[str],
) -> dict[str, Any]:
    return counted(tally, incidents) | {
        "checked": {
            "calendars": [plan.layout.calendar.version for plan in plans],
            "timezone": plans[0].layout.calendar.timezone,
            "first_session": str(clock.day_date(min(plan.window.first_day for plan in plans))),
            "last_session": str(clock.day_date(max(plan.window.last_day for plan in plans))),
            "sessions": tally.totals["sessions"],
            "series": sum(plan.series.height for plan in plans),
            "files": len(survey.inputs["bars"]),
            "bar_size": clock.duration_text(survey.bars.size),
            "session_scope": plans[0].layout.calendar.scope,
            "as_of": clock.iso(survey.as_of),
        },
        "defaults": dict(_defaults(survey)),
        "evidence": _evidence_coverage(evidence, tally, survey),
        "assumptions": list(survey.settings.assume),
        "notes": list(_notes(survey, plans, evidence, incidents, unmatched)),
    }


def combined(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Several jobs' summaries as one."""
    whole = counted(Tally(), pl.DataFrame()) | {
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


def _defaults(survey: Survey) -> Iterator[tuple[str, str]]:
    """Each choice that the user left to gapbatch, and what it chose."""
    settings, conventions = survey.settings, list(survey.bars.conventions)

    def listed(values: Any) -> str:
        return ", ".join(sorted(set(filter(None, values))))

    layouts = listed(
        c.layout for c in conventions if c.layout != "plain" and " or " not in c.layout
    )
    chosen = {
        "bar_size": f"{clock.duration_text(survey.bars.size)}, inferred from the stamps",
        "label": listed(c.label for c in conventions),
        "timezone": (zones := listed(c.zone for c in conventions))
        and f"{zones}, for stamps without one",
        "anchor": "session" if survey.bars.size < clock.DAY else "",
        "format": layouts,
        "start": "the first session with a bar",
        "end": "the last session with a bar",
        "as_of": "now",
        "instrument": ""
        if survey.universe
        else "named by each file's path"
        if any(c.named_by_path for c in conventions)
        else "those with bars",
    }
    if trades := survey.activity.get("trades"):
        chosen["trade_rules"] = listed(c.trade_rules for c in trades.conventions)
    if settings.heartbeats and "heartbeat_timeout" not in settings.model_fields_set:
        yield "heartbeat_timeout", clock.duration_text(clock.micros(settings.heartbeat_timeout))
    yield from (
        (name, text) for name, text in chosen.items() if text and not getattr(settings, name)
    )


def _evidence_coverage(
    evidence: pl.DataFrame, tally: Tally, survey: Survey
) -> list[dict[str, Any]]:
    rows = []
    if evidence.height:
        spans = evidence.group_by("source", "layer").agg(
            pl.col("start").min(), end=pl.coalesce("end", "start").max(), rows=pl.len()
        )
        rows = as_json_rows(spans.sort("source", "layer").head(_SHOWN_SOURCES))
    for source in survey.activity:
        spans = [
            span
            for span in (tally.covered.get(source), survey.context.declared.get(source))
            if span
        ]
        start, end = (
            (clock.iso(min(s[0] for s in spans)), clock.iso(max(s[1] for s in spans)))
            if spans
            else (None, None)
        )
        rows.append(
            {"source": source, "layer": "activity", "start": start, "end": end, "rows": None}
        )
    return rows


def _notes(
    survey: Survey,
    plans: Sequence[Plan],
    evidence: pl.DataFrame,
    incidents: pl.DataFrame,
    unmatched: set[str],
) -> Iterator[str]:
    bars = survey.bars
    if empty := [
        name
        for name, extent in bars.extents.items()
        if extent.first > extent.last and not extent.withheld and not survey.universe
    ]:
        yield f"{len(empty):,} file(s) hold no bars, such as {empty[0]}."
    if left_out := survey.universe and sorted(
        {key[2] for key in bars.series if not bars.reading.calendar_of(key[2])}
    ):
        yield f"{len(left_out):,} instrument(s) in the bars are not selected, such as {left_out[0]}."
    for source in sorted(unmatched):
        example = next(iter(survey.activity[source].series))[2]
        yield f"--{source.replace('_', '-')} holds no instrument under diagnosis; it has {example}. One --instrument names files without symbols."
    for name in ("venue", "feed") if evidence.height else ():
        ours = {value.upper() for plan in plans for value in plan.series[name].unique()}
        if foreign := sorted(
            value for value in evidence[name].drop_nulls().unique() if value.upper() not in ours
        ):
            yield f"Evidence for the {name} {foreign[0]!r} applies to no bars; theirs is {min(ours)!r}."
    for plan in plans:
        calendar, window = plan.layout.calendar, plan.window
        if window.first_day > window.last_day:
            yield f"No {calendar.name} session in the window had ended by {clock.iso(plan.as_of)}."
        elif window.first_day < calendar.first or window.last_day > calendar.last:
            covered = f"{clock.day_date(calendar.first)} to {clock.day_date(calendar.last)}"
            yield f"{calendar.name} covers only {covered}; other dates are unknown."
    for start, end in (
        incidents.filter(pl.col("hint") == "daily_pattern")
        .select("start", "end")
        .head(1)
        .iter_rows()
    ):
        length = clock.micros(end - start)
        cause = (
            ", which matches a UTC offset: check the time zone of the requests"
            if length % (30 * clock.MINUTE) == 0
            else ""
        )
        yield f"The same {clock.duration_text(length)} are missing day after day{cause}. For a daily pause, give --hours."


def record(survey: Survey, plans: Sequence[Plan], summary: dict[str, Any]) -> dict[str, Any]:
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
    return {
        "gapbatch": version("gapbatch"),
        "format": FORMAT,
        "versions": {"classifier": CLASSIFIER_VERSION, "polars": pl.__version__},
        "settings": survey.settings.model_dump(mode="json"),
        "conventions": {
            "timezone": zones.pop() if len(zones) == 1 else survey.settings.timezone,
            "label": "close" if labels == {"close"} else "open",
        },
        "summary": summary,
        "inputs": fingerprints,
        "sources": sources,
    }

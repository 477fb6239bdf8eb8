"""The ladder for one slot, rung by rung, with its evidence."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import polars as pl

from gapbatch.bars.daily import session_opens
from gapbatch.batch.summary import SUPPLIED_BY
from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import DAYS_AHEAD
from gapbatch.core import clock, zones
from gapbatch.core.errors import InputError
from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.vocabulary import LAYERS, OPEN_ENDED_STATUSES, REPAIRS, UNKNOWN
from gapbatch.evidence.addressing import speaks_of
from gapbatch.incidents.losses import loss_of
from gapbatch.ladder.rungs import LADDER
from gapbatch.queries.findings import ChosenSeries, Tables
from gapbatch.queries.periods import explain_period, is_month_or_year
from gapbatch.queries.slots import slots
from gapbatch.sources import stamps
from gapbatch.sources.cells import BadCellError
from gapbatch.sources.wall_clock import to_utc

_SHOWN_FILES = 3


def explain(series: ChosenSeries, when: str | date | None) -> dict[str, Any]:
    """Of a period if `when` names more than one slot, and else of that slot."""
    if when is None or is_month_or_year(when):
        return explain_period(series, when)
    moment, is_date = _moment(when, series.calendar)
    size = clock.micros(clock.parse_duration(series.days[-1, "bar_size"]))
    if is_date and size < clock.DAY:
        return explain_period(series, clock.day_date(moment // clock.DAY))
    if size > clock.DAY or (size == clock.DAY and not is_date):
        sunday_ends = series.job.record["settings"].get("label") == "close"
        opens = session_opens(pl.Series([moment]), False, series.calendar, size, sunday_ends)
        moment, is_date = opens.item(), False
    return _explain_slot(series, moment, is_date)


def _explain_slot(series: ChosenSeries, moment: int, is_date: bool) -> dict[str, Any]:
    """The fields of an `Explanation`."""
    name, chosen, days, job, calendar = series
    record, tables, calendars = job.record, job.table, job.calendars
    around = pl.col("session_date").is_between(
        clock.day_date(moment // clock.DAY - 1), clock.day_date(moment // clock.DAY + DAYS_AHEAD)
    )

    def nearby(table: str) -> pl.LazyFrame:
        return tables(table).filter(around, *(chosen if table != "grid" else ()))

    at = clock.instant(moment)
    holds = (pl.col("start") <= at) & (pl.col("end") > at)
    if is_date:
        holds = pl.col("session_date") == clock.day_date(moment // clock.DAY)
    found = slots(nearby).filter(holds).collect()
    if found.height != 1:
        raise _no_slot(name, moment, calendar, days)
    slot = found.row(0, named=True)
    suspect = nearby("anomalies").filter(
        pl.col("start") < slot["end"], pl.col("end") > slot["start"]
    )
    return dict(
        instrument=name,
        start=clock.iso(clock.micros(slot["start"])),
        end=clock.iso(clock.micros(slot["end"])),
        timezone=calendar.timezone,
        **{
            key: slot[key]
            for key in ("classification", "decisive_layer", "reason", "hint", "warnings")
        },
        repair=REPAIRS[slot["classification"]],
        rungs=_rungs(slot),
        evidence=_evidence(slot, record, tables, calendars),
        would_settle=_would_settle(slot),
        loss=loss_of(tables("losses").filter(*chosen, session_date=slot["session_date"]))[0],
        anomalies=suspect.select("kind", "file").collect().to_dicts(),
    )


def _moment(when: str | date, calendar: Calendar) -> tuple[int, bool]:
    """The instant, and whether only a date was given."""
    text = when.isoformat() if isinstance(when, date | datetime) else str(when)
    try:
        parsed = stamps.parse(pl.Series([text]))
        moment = (parsed.values if parsed.dates_only else to_utc(parsed, calendar.timezone)).item()
        clock.instant(moment)
    except (BadCellError, InputError, TypeError):
        raise InputError(
            f"{text!r} is not a time, or not a single one in {calendar.timezone}.",
            "write '2024-03-05 09:30' in venue time, or 2024-03-05T14:30:00Z.",
        ) from None
    return moment, parsed.dates_only


def _no_slot(name: str, moment: int, calendar: Calendar, days: pl.DataFrame) -> InputError:
    return InputError(
        f"{name} has no slot at {zones.wall_text(moment, calendar.timezone)} {calendar.timezone}: "
        "nights, weekends, breaks and times outside the window have none.",
        f"give a time within a session from {days['session_date'].min()!s} to "
        f"{days['session_date'].max()!s}.",
    )


def _rungs(slot: Mapping[str, Any]) -> list[dict[str, Any]]:
    steps: dict[str, dict[str, Any]] = {}
    for rung in LADDER:
        steps.setdefault(rung.layer, {}).update({field: slot[field] for field in rung.fields})
    deciding = list(steps).index(slot["decisive_layer"])
    outcomes = ["passed"] * deciding + ["decides"] + ["not reached"] * len(steps)
    return [
        {"layer": layer, "state": state, "outcome": outcome}
        for (layer, state), outcome in zip(steps.items(), outcomes, strict=False)
    ]


def _evidence(
    slot: Mapping[str, Any],
    record: Mapping[str, Any],
    tables: Tables,
    calendars: Mapping[str, Calendar],
) -> list[dict[str, Any]]:
    cited = []
    day = clock.day_number(slot["session_date"])
    for name in slot["evidence_ids"]:
        source = record["sources"].get(name, {})
        if "calendar" in source:
            calendar = calendars[name.removeprefix("calendar:")]
            hours = calendar.described(day) if calendar.covers(day) else "not covered"
            note = f" ({calendar.notes[day]})" if day in calendar.notes else ""
            cited.append(
                {
                    "evidence_id": name,
                    "layer": "session",
                    "status": hours + note,
                    "file": calendar.source,
                }
            )
        elif "inputs" in source:
            files = [one["file"] for one in record["inputs"].get(source["inputs"], [])]
            more = f" and {len(files) - _SHOWN_FILES:,} more" if len(files) > _SHOWN_FILES else ""
            layer, field = (
                ("bar", "bar_state")
                if source["inputs"] == "bars"
                else ("activity", "activity_status")
            )
            cited.append(
                {
                    "evidence_id": name,
                    "layer": layer,
                    "status": slot[field],
                    "file": ", ".join(files[:_SHOWN_FILES]) + more,
                }
            )
        elif "finding" in source:
            cited.append(
                {
                    "evidence_id": name,
                    "layer": "session",
                    "status": "open",
                    "file": source["finding"],
                }
            )
        elif "assumption" in source:
            cited.append(
                {"evidence_id": name, "layer": "", "status": "assumed", "file": "--assume"}
            )
    # A present bar cites no row, but a halt or an outage that touches it is worth seeing.
    touches = (
        (pl.col("start") < slot["end"])
        & (pl.col("end") > slot["start"])
        & pl.col("status").is_in(OPEN_ENDED_STATUSES)
    )
    wanted = (
        touches & speaks_of(slot)
        if slot["classification"] == "present"
        else pl.col("evidence_id").is_in(slot["evidence_ids"])
    )
    rows = tables("evidence").filter(wanted).collect()
    return cited + as_json_rows(rows)


def _would_settle(slot: Mapping[str, Any]) -> list[str]:
    """What an `unknown` waits for: each silent layer, down to the first that would decide."""
    if slot["classification"] != UNKNOWN:
        return []
    if slot["bar_state"] == UNKNOWN:
        return [f"bar: {SUPPLIED_BY['bar']}"]
    if slot["hint"] == "before_first_bar":
        return ["session: --universe or --instrument, to say when the instrument was listed"]
    needed: list[str] = []
    for layer in LAYERS:
        outage = layer.name in ("heartbeat", "sequence", "activity") and (
            slot["heartbeat_status"] == "lost" or slot["sequence_status"] == "gap"
        )
        if (
            outage
            or slot[layer.field] == "conflicting"
            or (layer.exception_needs_whole_slot and slot[layer.field] == layer.exception)
        ):
            return needed
        # Weekly and monthly bars take no trades or reference bars.
        by_rows = layer.name == "activity" and slot["bar_size"] in ("1w", "1mo")
        if slot[layer.field] == UNKNOWN:
            needed.append(f"{layer.name}: {'--evidence' if by_rows else layer.supplied_by}")
    if slot["activity_status"] != UNKNOWN and not slot["activity_independent"]:
        needed.append(f"activity: {SUPPLIED_BY['independence']}")
    return needed

"""Halt lists: the NYSE download, Nasdaq's RSS feed, Databento status, or a plain table."""

from dataclasses import replace

import polars as pl

from gapbatch.calendars.schedule import day_of, day_start
from gapbatch.core.clock import DAY
from gapbatch.evidence.context import Context, row_id, time_text
from gapbatch.evidence.table import evidence_rows
from gapbatch.sources import stamps
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import Sheet, read_sheets
from gapbatch.sources.source import Source

_VOCABULARY = Vocabulary(
    "halt lists",
    {
        "instrument": ["instrument|symbol|ticker|issue symbol"],
        "date": ["date"],
        "venue": ["venue"],
        "available_at": ["available at"],
        "instrument_id": ["instrument id"],
        "halt_date": ["halt date"],
        "resume_date": ["resum(e|ption) date"],
        "start": ["start|halt time|ts event", "(halt )?start( time| at)?( utc)?|halted( at)?|from"],
        "end": [
            "end|(nyse )?resume time|resumption trade time",
            "(halt )?end( time| at)?( utc)?|resumed?( at)?|to",
        ],
        "action": ["action"],
        "received": ["ts recv"],
        "code": ["reason code"],
    },
)
_EXCHANGE_ZONE = "America/New_York"
_HALTING_ACTIONS = ["8", "9", "10", "halt", "pause", "suspend"]
# These status messages say nothing about whether the instrument trades.
_NEUTRAL_ACTIONS = ["0", "6", "14", "15", "none", "new_price_indication", "ssr_change"]
# Quotes resume before trading does.
_REOPENING_ACTIONS = [
    "1",
    "2",
    "3",
    "4",
    "5",
    "pre_open",
    "pre_cross",
    "quoting",
    "cross",
    "rotation",
]
_MARKET_WIDE_REASONS = ["MWC1", "MWC2", "MWC3", "MWC0"]
# A halt "ends" as stated (in Nasdaq's "snapshot" too), is "chained" to the next, or lasts until
# a "trading" status message.
_EVENTS = pl.Schema(
    {
        "instrument": pl.String,
        "venue": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "kind": pl.String,
        "known_at": pl.Int64,
        "file": pl.String,
    }
)


def read_halts(source: Source, context: Context) -> pl.DataFrame:
    sheets = read_sheets([source], _VOCABULARY, ["start"], context.settings.date_order)
    frames = [
        _status(sheet) if sheet.has("action", "received") else _listed(sheet, context)
        for sheet in sheets
        if len(sheet)
    ]
    return pl.concat([_EVENTS.to_frame(), *frames])


def _events(
    sheet: Sheet, instrument: pl.Series, start: pl.Series, **columns: pl.Series | pl.Expr
) -> pl.DataFrame:
    sheet.require(start.is_not_null(), "start", "give every halt its start.")
    frame = pl.DataFrame({"instrument": instrument, "venue": sheet.text("venue"), "start": start})
    return frame.with_columns(file=pl.lit(sheet.file), **columns).select(*_EVENTS).cast(_EVENTS)


def _listed(sheet: Sheet, context: Context) -> pl.DataFrame:
    for role in ("instrument", "end"):
        if not sheet.has(role):
            raise _VOCABULARY.missing(role, list(sheet.headers.values()), sheet.file)
    if sheet.has("halt_date"):
        chained = sheet.text("end").str.to_lowercase().str.starts_with("see").fill_null(False)
        resume_date = sheet.text("resume_date").fill_null(sheet.text("halt_date"))
        resume = stamps.join_date_and_time(resume_date, sheet.raw("end"))
        resume = resume.set(chained | sheet.text("end").is_null(), None)
        halted = stamps.join_date_and_time(sheet.raw("halt_date"), sheet.raw("start"))
        sheet = replace(sheet, date_order="mdy")
        start, end = (
            sheet.instants("start", _EXCHANGE_ZONE, halted),
            sheet.instants("end", _EXCHANGE_ZONE, resume),
        )
    else:
        chained = pl.repeat(False, len(sheet), eager=True)
        start, end = (_plain_time(sheet, role, context.zone) for role in ("start", "end"))
    sheet.require(
        (end >= start).fill_null(True), "end", "give an end that is not before the start."
    )
    market_wide = sheet.text("code").is_in(_MARKET_WIDE_REASONS).fill_null(False)
    ends = pl.lit("snapshot" if sheet.has("code") else "ends")
    kind = pl.when(chained).then(pl.lit("chained")).otherwise(ends)
    return _events(
        sheet,
        sheet.text("instrument").set(market_wide, None),
        start,
        end=end,
        kind=kind,
        known_at=pl.coalesce(sheet.instants("available_at", "UTC"), start),
    )


def _plain_time(sheet: Sheet, role: str, zone: str) -> pl.Series:
    """A time, which may share a date column. A bare date as the end includes that day."""
    if sheet.has("date") and stamps.is_time_of_day(sheet.raw(role)):
        joined = stamps.join_date_and_time(sheet.raw("date"), sheet.raw(role))
        return sheet.instants(role, zone, joined.set(sheet.text(role).is_null(), None))
    if role == "end" and sheet.stamps(role).dates_only:
        return sheet.instants(role, zone, (sheet.days(role) + 1).cast(pl.Date))
    return sheet.instants(role, zone)


def _status(sheet: Sheet) -> pl.DataFrame:
    action = sheet.text("action").str.to_lowercase()
    kind = (
        pl.when(action.is_in(_HALTING_ACTIONS)).then(pl.lit("halting"))
        .when(action.is_in(_NEUTRAL_ACTIONS + _REOPENING_ACTIONS)).then(pl.lit("neutral"))
        .otherwise(pl.lit("trading"))
    )  # fmt: skip
    start, received = sheet.instants("start", "UTC"), sheet.instants("received", "UTC")
    instrument = sheet.text("instrument").fill_null(sheet.text("instrument_id"))
    sheet.require(instrument.is_not_null(), "instrument", "export the file with its symbols.")
    return _events(sheet, instrument, start, end=pl.lit(None), kind=kind, known_at=received)


def halt_evidence(events: pl.DataFrame, context: Context) -> pl.DataFrame:
    """An `active` row for each halt as it stood at the cutoff, and `inactive` for the coverage."""
    events = events.filter(
        pl.col("known_at").fill_null(pl.col("start")) <= context.as_of
    ).with_columns(end=pl.when(pl.col("end") <= context.as_of).then("end"))
    status = pl.col("kind").is_in(["halting", "trading", "neutral"])
    halts = pl.concat([_listed_halts(events.filter(~status)), _status_halts(events.filter(status))])
    halts = halts.sort("end", nulls_last=True).unique(
        ["instrument", "venue", "start"], keep="first"
    )
    active = evidence_rows(
        halts,
        evidence_id=row_id(
            "halts", pl.col("venue"), pl.col("instrument"), time_text(pl.col("start"))
        ),
        source="halts",
        layer="halt",
        status="active",
    )
    return pl.concat(
        [active, _covered(events.with_columns(pl.when(status).then("instrument")), context)]
    )


def _listed_halts(events: pl.DataFrame) -> pl.DataFrame:
    """Of twin rows, the one that says more wins. A chained halt lasts until the next starts."""
    twins = events.sort(
        pl.col("end").is_null(), pl.col("kind") != "chained", -pl.col("end"), "file"
    )
    halts = twins.unique(["instrument", "venue", "start"], keep="first").sort("start")
    following = pl.col("start").shift(-1).over("instrument")
    end = pl.coalesce("end", pl.when(pl.col("kind") == "chained").then(following))
    return halts.select("instrument", "venue", "start", end.alias("end"), "file")


def _status_halts(events: pl.DataFrame) -> pl.DataFrame:
    changes = (
        events.filter(pl.col("kind") != "neutral")
        .sort("start", "known_at", "kind")
        .filter(pl.col("kind").ne_missing(pl.col("kind").shift().over("instrument")))
        .with_columns(end=pl.col("start").shift(-1).over("instrument"))
    )
    return changes.filter(pl.col("kind") == "halting").select(
        "instrument", "venue", "start", "end", "file"
    )


def _covered(events: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Whole session dates from the first row to the last. Status files cover only their symbols."""
    # Nasdaq's feed also lists every older halt that is still on, which vouches for none of
    # those days.
    newest = pl.col("start").max().over("file")
    carried_over = (
        (pl.col("kind") == "snapshot")
        & (pl.col("start") < newest - DAY)
        & (pl.col("end") > newest - DAY).fill_null(True)
    )
    events = events.filter(~carried_over)
    spans = []
    for _, group in events.group_by(pl.col("instrument").is_null()):
        first, last = group["start"].sort()[[0, -1]]
        start = day_start(context.calendar, day_of(context.calendar, first))
        end = day_start(context.calendar, day_of(context.calendar, last) + 1)
        span = (start, min(end, context.as_of), group["file"].min())
        spans += [("covered", instrument, *span) for instrument in group["instrument"].unique()]
    if "halts" in context.declared:
        spans.append(("declared", None, *context.declared["halts"], "--coverage"))
    columns = {
        "basis": pl.String,
        "instrument": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "file": pl.String,
    }
    return evidence_rows(
        pl.DataFrame(spans, columns, orient="row"),
        evidence_id=row_id("halts", pl.col("basis"), pl.col("instrument")),
        source="halts",
        layer="halt",
        status="inactive",
    )

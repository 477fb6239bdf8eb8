"""Sequence logs, by MoldUDP64's rules: each packet starts where the one before it ended."""

import polars as pl

from gapbatch.core import clock, intervals
from gapbatch.core.errors import InputError
from gapbatch.core.intervals import END, LENGTH, START
from gapbatch.evidence.context import Context, row_id, time_text
from gapbatch.evidence.heartbeats import LOG_ROLES
from gapbatch.evidence.table import SCHEMA, evidence_rows
from gapbatch.sources import cells
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import Sheet, read_sheets
from gapbatch.sources.source import Source

_VOCABULARY = Vocabulary(
    "sequence logs",
    LOG_ROLES
    | {
        "sequence": ["(first )?seq(uence)?( num(ber)?| no)?|msg seq num"],
        "count": ["((message|msg) )?count|(n |num )?(messages|msgs)"],
        "feed_session": ["feed session", "session( id)?", "channel"],
        "channel": ["channel"],
    },
)
_KEYS = ("venue", "feed", "feed_session")
_END_OF_SESSION = 0xFFFF
# Packets that follow each other without a hole: messages `lo` up to `hi`, heard from `first` to
# `last`. A store keeps these columns.
_STREAKS = pl.Schema(
    {
        **dict.fromkeys(_KEYS, pl.String),
        **dict.fromkeys(("lo", "hi", "first", "last"), pl.Int64),
        "ends_session": pl.Boolean,
        "file": pl.String,
    }
)


_LO, _HI, _FIRST, _LAST = map(pl.col, ("lo", "hi", "first", "last"))


def read_sequences(source: Source, context: Context) -> tuple[pl.DataFrame, bool]:
    """Streaks of packets, and whether any packet came after the cutoff."""
    streaks, withheld = [_STREAKS.to_frame()], False
    required = ["timestamp", "sequence"]
    for sheet in read_sheets([source], _VOCABULARY, required, context.settings.date_order):
        packets = _packets(sheet, context)
        if (packets["time"] > context.as_of).any():
            packets, withheld = packets.filter(pl.col("time") <= context.as_of), True
        keys = [key for key in _KEYS if sheet.has(key)]
        alike = all((packets[key].eq_missing(packets[key].first())).all() for key in keys)
        for session in [packets] if alike else packets.partition_by(keys):
            if session.height:
                names = {
                    key: pl.lit(cells.names(session[key].head(1)).item(), pl.String) for key in keys
                }
                found = _streaks(session).with_columns(file=pl.lit(sheet.file), **names)
                if found.height > max(100, session.height // 2):
                    raise InputError(
                        f"{sheet.file}: most sequence numbers do not follow the one before.",
                        "log the whole channel, not one symbol, "
                        "with the messages in each packet as 'count'.",
                    )
                streaks.append(found.match_to_schema(_STREAKS, missing_columns="insert"))
    return pl.concat(streaks), withheld


def _packets(sheet: Sheet, context: Context) -> pl.DataFrame:
    columns = [sheet.raw(key) for key in _KEYS if sheet.has(key)]
    frame = pl.DataFrame([*columns, context.times(sheet).alias("time"), sheet.integers("sequence")])
    if sheet.has("channel"):
        frame = frame.with_columns(
            feed_session=sheet.text("feed_session") + "/" + sheet.text("channel")
        )
    return frame.with_columns(
        count=sheet.integers("count") if sheet.has("count") else pl.lit(1, pl.Int64)
    )


def _streaks(packets: pl.DataFrame) -> pl.DataFrame:
    time, number = pl.col("time"), pl.col("sequence")
    goes_back = (time < time.shift()) | ((time == time.shift()) & (number < number.shift()))
    if packets.select(goes_back.any()).item():
        packets = packets.sort("time", "sequence", "count")
    # Heartbeats and the end of a session announce the next number and carry no message.
    ends = pl.col("count") == _END_OF_SESSION
    rows = packets.select(
        lo=number,
        hi=pl.when(ends).then(number).otherwise(number + pl.col("count")),
        first=time,
        last=time,
        ends_session=ends,
        hour=time // clock.HOUR,
    )
    follows = (_HI.shift() == _LO) | ((_LO.shift() == _LO) & (_HI.shift() == _HI))
    # A streak stays within an hour, so that a night's silence shows between two.
    joins = follows & ~pl.col("ends_session").shift() & (pl.col("hour").shift() == pl.col("hour"))
    opens = rows.select(~joins.fill_null(False)).to_series()
    return rows.select(
        pl.col("lo", "first").filter(opens),
        pl.col("hi", "last", "ends_session").filter(opens.shift(-1, fill_value=True)),
    )


def sequence_evidence(streaks: pl.DataFrame, context: Context) -> pl.DataFrame:
    sessions = streaks.sort("first", "lo", "hi").partition_by(*_KEYS)
    rows = [_session_evidence(session) for session in sessions]
    if "sequences" in context.declared:
        start, end = context.declared["sequences"]
        span = pl.DataFrame({"start": [start], "end": [end], "file": ["--coverage"]})
        rows.append(
            evidence_rows(
                span,
                evidence_id="sequences:declared",
                source="sequences",
                layer="sequence",
                status="continuous",
            )
        )
    return pl.concat([SCHEMA.to_frame(), *rows])


def _resets() -> pl.Expr:
    """Where numbering starts again: back at 1, or lower down after a long silence."""
    reached, following = _HI.shift(), _LO.shift(-1, fill_value=-1)
    # A second capture of the same packets overlaps the first in time.
    goes_back = (reached > _LO) & (_LAST.cum_max().shift() < _FIRST)
    # A late copy of the first packet is no reset: the old numbering goes on after it.
    copy = (following >= reached) & (following != _HI) & ~pl.col("ends_session").shift()
    # The first packets of a new numbering may be lost too.
    near_one = (_LO <= 1) | (reached >= _LO * 100)
    # A capture that joins a new day late starts above 1, and goes on from there.
    overnight = (_FIRST.diff() > clock.HOUR) & (following >= _HI) & (following < reached)
    return (goes_back & ~copy & (near_one | overnight)).fill_null(True) | reached.is_null()


def _session_evidence(streaks: pl.DataFrame) -> pl.DataFrame:
    """Each numbering is continuous from its first packet to its newest, but for its holes."""
    expected, heard = pl.col("expected"), pl.col("heard")
    numbered = (
        streaks.with_columns(numbering=_resets().cum_sum())
        .with_columns(expected=_HI.cum_max().over("numbering"))
        .with_columns(heard=pl.when(expected <= _HI).then(_LAST).cum_max().forward_fill())
    )
    holes = numbered.with_columns(
        lost_from=expected.shift().over("numbering"), start=heard.shift(), end=_FIRST
    ).filter(pl.col("lost_from") < _LO)
    holes = holes.with_columns(repaired_at=_repairs(holes, numbered))
    spans = numbered.group_by("numbering", maintain_order=True).agg(
        pl.col("lo", "file", *_KEYS).first(), start=_FIRST.first(), end=heard.last()
    )

    def row_named(name: str) -> pl.Expr:
        return row_id("sequences", *map(pl.col, _KEYS), name, time_text(START), _LO)

    def rows(frame: pl.DataFrame, status: str, name: str, **more: pl.Expr) -> pl.DataFrame:
        said = {"source": "sequences", "layer": "sequence", "status": status}
        return evidence_rows(frame, evidence_id=row_named(name), **said, **more)

    repaired = {"supersedes": row_named("gap"), "available_at": pl.col("repaired_at")}
    return pl.concat(
        [
            rows(spans.filter(START < END), "continuous", "continuous"),
            rows(holes, "gap", "gap"),
            rows(holes.drop_nulls("repaired_at"), "continuous", "retransmitted", **repaired),
        ]
    )


def _repairs(holes: pl.DataFrame, streaks: pl.DataFrame) -> pl.Series:
    """When the last of each hole's messages arrived after all, or null."""
    lost = holes.select("numbering", start="lost_from", end=_LO).with_row_index("hole")
    received = streaks.filter(_LO < _HI).select("numbering", "last", start=_LO, end=_HI)
    arrived = intervals.intersect(received, lost, "numbering")
    filled = intervals.shared_length(lost, intervals.union(arrived, "numbering"), "numbering")
    latest = lost.join(
        arrived.group_by("hole").agg(_LAST.max()), "hole", "left", maintain_order="left"
    )
    return latest.select(pl.when(filled == LENGTH).then(_LAST)).to_series()

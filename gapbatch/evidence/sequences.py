"""Sequence logs, by MoldUDP64's rules: each packet starts where the one before it ended."""

import numpy as np
import polars as pl

from gapbatch.core import clock
from gapbatch.core.errors import InputError
from gapbatch.core.spans import Array, Spans, groups, intersect, is_sorted, union
from gapbatch.evidence.context import Context, row_id, time_text
from gapbatch.evidence.heartbeats import LOG_ROLES
from gapbatch.evidence.table import SCHEMA, evidence_rows
from gapbatch.sources.cells import clean_name
from gapbatch.sources.locate import Input
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import Sheet, read_sheets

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
# Packets that follow each other without a hole: messages `lo` up to `hi`, from `first` to `last`.
_RUNS = pl.Schema(
    {
        **dict.fromkeys(_KEYS, pl.String),
        **dict.fromkeys(("lo", "hi", "first", "last"), pl.Int64),
        "ends_session": pl.Boolean,
        "file": pl.String,
    }
)


def read_sequences(source: Input, context: Context) -> tuple[pl.DataFrame, bool]:
    """Runs of packets, and whether any packet came after the cutoff."""
    runs, withheld = [_RUNS.to_frame()], False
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
                    key: pl.lit(clean_name(session[0, key]) or None, pl.String) for key in keys
                }
                found = _runs(session).with_columns(file=pl.lit(sheet.place.file), **names)
                if found.height > max(100, session.height // 2):
                    raise InputError(
                        f"{sheet.place.file}: most sequence numbers do not follow the one before.",
                        "log the whole channel, not one symbol, "
                        "with the messages in each packet as 'count'.",
                    )
                runs.append(found.match_to_schema(_RUNS, missing_columns="insert"))
    return pl.concat(runs), withheld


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


def _runs(packets: pl.DataFrame) -> pl.DataFrame:
    time, lo, count = (packets[name].to_numpy() for name in ("time", "sequence", "count"))
    tied_out_of_order = ((time[1:] == time[:-1]) & (lo[1:] < lo[:-1])).any()
    if tied_out_of_order or not is_sorted(time):
        order = np.lexsort((count, lo, time))
        time, lo, count = time[order], lo[order], count[order]
    # Heartbeats and the end of a session announce the next number and carry no message.
    ends = count == _END_OF_SESSION
    hi = lo + count * ~ends
    repeated = (lo[1:] == lo[:-1]) & (hi[1:] == hi[:-1])
    # A run stays within an hour, so that a night's silence shows between two runs.
    joins = ((lo[1:] == hi[:-1]) | repeated) & ~ends[:-1] & (np.diff(time // clock.HOUR) == 0)
    rows = groups(joins, len(time))
    last = rows.hi - 1
    columns = {"lo": lo[rows.lo], "hi": hi[last], "first": time[rows.lo], "last": time[last]}
    return pl.DataFrame(columns | {"ends_session": ends[last]})


def sequence_evidence(runs: pl.DataFrame, context: Context) -> pl.DataFrame:
    sessions = runs.sort("first", "lo", "hi").partition_by(*_KEYS)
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


def _resets(numbers: Spans, first: Array, last: Array, ended: Array) -> Array:
    """Where numbering starts again: back at 1, or lower down after a long silence."""
    lo, hi = numbers
    resets = np.zeros(len(lo), bool)
    resets[0] = True
    # A second capture of the same packets overlaps the first in time.
    back = np.flatnonzero((lo[1:] < hi[:-1]) & (first[1:] > np.maximum.accumulate(last)[:-1])) + 1
    # A late copy of the first packet is no reset: the old numbering goes on after it.
    following = np.append(lo, -1)[back + 1]
    copy = (following >= hi[back - 1]) & (following != hi[back]) & ~ended[back - 1]
    # The first packets of a new numbering may be lost too.
    resets[back] = ((lo[back] <= 1) | (lo[back] * 100 <= hi[back - 1])) & ~copy
    # A capture that joins a new day late starts above 1, and goes on from there.
    overnight = (first[back] - first[back - 1] > clock.HOUR) & (following >= hi[back]) & ~copy
    resets[back] |= overnight & (following < hi[back - 1])
    return resets


def _session_evidence(runs: pl.DataFrame) -> pl.DataFrame:
    lo, hi, first, last, ended = (
        runs[n].to_numpy() for n in ("lo", "hi", "first", "last", "ends_session")
    )
    resets = _resets(Spans(lo, hi), first, last, ended)
    # Shift each numbering above the one before, so that one running maximum serves them all.
    numbering = np.cumsum(resets) - 1
    starts = np.flatnonzero(resets)
    floor = np.minimum.reduceat(lo, starts)
    width = np.maximum.reduceat(hi, starts) - floor + 1
    shift = (np.cumsum(width) - width - floor)[numbering]
    lo, hi = lo + shift, hi + shift
    expected = np.maximum.accumulate(hi)
    advances = hi >= expected
    heard = np.maximum.accumulate(np.where(advances, last, clock.ALWAYS))
    after = np.flatnonzero((lo[1:] > expected[:-1]) & ~resets[1:]) + 1
    lost = Spans(expected[after - 1], lo[after])
    repaired_at = _repairs(lost, Spans(lo, hi), last)
    keys = {key: pl.lit(runs[0, key], pl.String) for key in _KEYS}

    def rows(
        status: str, name: str, start: Array, end: Array, run: Array, **more: pl.Series | pl.Expr
    ) -> pl.DataFrame:
        frame = pl.DataFrame(
            {
                "start": start,
                "end": end,
                "file": runs["file"].gather(run),
                "number": (lo - shift)[run],
            }
        )
        return evidence_rows(
            frame,
            evidence_id=row_id_of(name),
            source="sequences",
            layer="sequence",
            status=status,
            **keys,
            **more,
        )

    def row_id_of(name: str) -> pl.Expr:
        return row_id(
            "sequences", *keys.values(), name, time_text(pl.col("start")), pl.col("number")
        )

    mended = repaired_at < clock.NEVER
    gaps = rows("gap", "gap", heard[after - 1], first[after], after)
    repairs = rows(
        "continuous",
        "retransmitted",
        heard[after - 1][mended],
        first[after][mended],
        after[mended],
        supersedes=row_id_of("gap"),
        available_at=pl.Series(repaired_at[mended]),
    )
    spans = rows(
        "continuous", "continuous", first[starts], heard[np.append(starts[1:], len(lo)) - 1], starts
    )
    return pl.concat([spans.filter(pl.col("end") > pl.col("start")), gaps, repairs])


def _repairs(lost: Spans, received: Spans, received_at: Array) -> Array:
    """When the last of each hole's messages arrived after all, or NEVER."""
    pieces, run, hole = intersect(received.take(received.lengths > 0), lost)
    arrived = received_at[received.lengths > 0][run]
    filled = union(pieces)
    whole = np.zeros(len(lost.lo), np.int64)
    overlaps, _, holes = intersect(filled, lost)
    np.add.at(whole, holes, overlaps.lengths)
    when = np.full(len(lost.lo), clock.ALWAYS)
    np.maximum.at(when, hole, arrived)
    return np.where(whole == lost.lengths, when, clock.NEVER)

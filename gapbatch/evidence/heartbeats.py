"""Heartbeat logs: the feed is healthy between beats, and lost in a longer silence."""

import numpy as np
import polars as pl

from gapbatch.calendars.hours import parse_hours
from gapbatch.calendars.schedule import day_of
from gapbatch.core import clock
from gapbatch.core.errors import InputError
from gapbatch.core.spans import NO_SPANS, Spans, intersect, union
from gapbatch.evidence.context import Context, row_id, time_text
from gapbatch.evidence.table import SCHEMA, evidence_rows
from gapbatch.sources.locate import Input
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.sheets import read_sheets

LOG_ROLES = {
    "timestamp": [
        "(frame )?(time stamp|date time|time|ts)( utc| ns| us| ms| epoch)?",
        "received( at)?|(ts )?recv( time| ts)?|(heart)? beat( at| time)?|arrived( at)?|at",
    ],
    "date": ["date"],
    "feed": ["feed", "provider"],
    "venue": ["venue"],
}
_VOCABULARY = Vocabulary(
    "heartbeat logs",
    LOG_ROLES
    | {
        "source": ["source|monitor"],
        "feed_session": ["feed session|channel"],
        "status": ["status|state|alive|connected"],
    },
    headerless=[(r"\d[\d/.: TZ+-]{8,}", ["timestamp"])],
)
_KEYS = ("source", "venue", "feed", "feed_session")
_NO_BEAT = r"(?i)^(down|lost|dead|missed|timeout|error|fail|disconnect|unhealthy|false$|0$)"
_BEATING = pl.Schema(
    {**dict.fromkeys(_KEYS, pl.String), "first": pl.Int64, "last": pl.Int64, "file": pl.String}
)


def read_heartbeats(source: Input, context: Context) -> tuple[pl.DataFrame, bool]:
    """Stretches of beats without a long silence, and whether any beat came after the cutoff."""
    stretches, withheld = [_BEATING.to_frame()], False
    for sheet in read_sheets([source], _VOCABULARY, ["timestamp"], context.settings.date_order):
        times = context.times(sheet)
        beats = pl.DataFrame(
            [*(sheet.text(key) for key in _KEYS if sheet.has(key)), times.alias("first")]
        )
        known = beats.filter(times <= context.as_of).with_columns(last="first")
        withheld |= known.height < beats.height
        if sheet.has("status"):
            beating = ~sheet.text("status").str.contains(_NO_BEAT).fill_null(False)
            known = known.filter(beating.filter(times <= context.as_of))
        joined = _joined(known, context).with_columns(file=pl.lit(sheet.place.file))
        if (
            joined.height > max(20, known.height // 4)
            and "heartbeat_timeout" not in context.settings.model_fields_set
        ):
            raise InputError(
                f"{sheet.place.file}: beats are often more than the default 30s apart, "
                "so the feed would be lost all day.",
                "add --heartbeat-timeout, of two or three times their usual spacing.",
            )
        stretches.append(joined.match_to_schema(_BEATING, missing_columns="insert"))
    return pl.concat(stretches), withheld


def _joined(stretches: pl.DataFrame, context: Context) -> pl.DataFrame:
    timeout = clock.micros(context.settings.heartbeat_timeout)
    keys = [key for key in _KEYS if key in stretches.columns]
    reach = pl.col("last").cum_max().shift()
    silent = (pl.col("first") - (reach.over(keys) if keys else reach) > timeout).fill_null(True)
    stretch = silent.cum_sum()
    numbered = stretches.sort(*keys, "first").with_columns(stretch=stretch)
    others = pl.exclude("last").first()
    return (
        numbered.group_by("stretch", maintain_order=True)
        .agg(others, pl.col("last").max())
        .drop("stretch")
    )


def heartbeat_evidence(stretches: pl.DataFrame, context: Context) -> pl.DataFrame:
    logs = _joined(stretches, context).partition_by(*_KEYS)
    if not logs and "heartbeats" in context.declared:
        logs = [_BEATING.to_frame()]
    return pl.concat([SCHEMA.to_frame(), *(_log_evidence(log, context) for log in logs)])


def _log_evidence(log: pl.DataFrame, context: Context) -> pl.DataFrame:
    first, last = log["first"].to_numpy(), log["last"].to_numpy()
    silences = Spans(np.append(clock.ALWAYS, last), np.append(first, context.as_of))
    lost, _silence, _ = intersect(silences, _beats_due(Spans(first, last), context))
    is_lost = lost.lengths > clock.micros(context.settings.heartbeat_timeout)
    # A wait for the first beat, or after the last, that stays within the timeout is healthy.
    healthy = union(Spans(np.append(first, lost.lo[~is_lost]), np.append(last, lost.hi[~is_lost])))
    lost = lost.take(is_lost)
    files = log["file"] if log.height else pl.Series(["--coverage"])

    def rows(spans: Spans, status: str) -> pl.DataFrame:
        stretch = np.clip(np.searchsorted(first, spans.lo, "right") - 1, 0, None)
        frame = pl.DataFrame({"start": spans.lo, "end": spans.hi, "file": files.gather(stretch)})
        keys = {key: pl.lit(log[0, key] if log.height else None, pl.String) for key in _KEYS}
        return evidence_rows(
            frame,
            evidence_id=row_id("heartbeats", *keys.values(), status, time_text(pl.col("start"))),
            **(keys | {"source": row_id("heartbeats", keys["source"])}),
            layer="heartbeat",
            status=status,
        )

    return pl.concat([rows(healthy.take(healthy.lengths > 0), "healthy"), rows(lost, "lost")])


def _beats_due(beating: Spans, context: Context) -> Spans:
    """The log's own span and any declared one. Capture hours go on to the cutoff."""
    spans = [(int(beating.lo[0]), int(beating.hi[-1]))] if len(beating.lo) else []
    spans += [span for name, span in context.declared.items() if name == "heartbeats"]
    if not spans:
        return NO_SPANS
    if not context.settings.capture_hours:
        return union(Spans(*np.array(spans).T))
    calendar = context.calendar
    hours = np.array(parse_hours(context.settings.capture_hours, "--capture-hours")).reshape(-1, 2)
    every_day = range(day_of(calendar, min(spans)[0]), day_of(calendar, context.as_of) + 1)
    days = np.array([day for day in every_day if calendar.hours(day)], np.int64)
    wall = days[:, None, None] * clock.DAY + hours * clock.MINUTE
    return union(Spans(*clock.from_wall(wall.reshape(-1, 2), calendar.timezone).T))

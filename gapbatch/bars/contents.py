"""What each file of a chunk holds, in brief: its stamps' span, its instruments, and a sample."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from gapbatch.bars.absurd_rows import absurd_rows
from gapbatch.bars.collapse import Collapsed, collapse
from gapbatch.bars.conventions import Convention
from gapbatch.bars.copies import moving
from gapbatch.bars.fit import season, sessions
from gapbatch.bars.misreading import Sign
from gapbatch.bars.reading import Reading
from gapbatch.bars.runs import COUNT, LAST_STAMP, STAMP, cut_at_midnight, stamp_span
from gapbatch.bars.size import Spacings, commonest
from gapbatch.calendars.model import Calendar
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.frames import picked
from gapbatch.sources.source import Chunk

FEW_INSTRUMENTS = 20
_SAMPLED_SERIES = 4


class FileContents(NamedTuple):
    origin: int
    first: int
    last: int
    middle: int
    # No more than shows that there are more than a few.
    instruments: list[str]
    # The first and last stamp again, without those at the epoch or in the future.
    real_span: tuple[int, int]
    spacings: Spacings


class Contents(NamedTuple):
    """Each run stays within a day in UTC. Members say `has_volume`, `has_quiet_bars`, `moves`."""

    collapsed: Collapsed
    # Of the files that have runs.
    files: list[FileContents]
    # The runs of the densest series of each file that needs judging, with their `origin`.
    sample: pl.DataFrame
    # Files whose columns seem to have the wrong roles, and how many more rows are valid than not.
    absurdities: list[tuple[str, Sign]]
    valid_lead: int


def read_contents(chunk: Chunk, reading: Reading) -> list[Contents]:
    return [_contents(chunk, *outcome, reading) for outcome in collapse(chunk, reading)]


def _contents(
    chunk: Chunk, collapsed: Collapsed, spacings: dict[int, Spacings], reading: Reading
) -> Contents:
    members = collapsed.members
    runs = collapsed.runs.with_columns(picked(members["origin"], collapsed.runs["member"]))
    files = _files(runs, members, spacings, reading.far_future)
    doubtful = [
        file.origin
        for file in files
        if reading.purpose != "trades"
        and not is_whole_session(file, collapsed.calendar, collapsed.convention, reading)
    ]
    within_days = collapsed.runs
    if any(file.first // DAY != file.last // DAY for file in files):
        within_days = cut_at_midnight(within_days)
    traits = _with_volume(members, runs).with_columns(moves=moving(members, runs))
    described = collapsed._replace(runs=within_days, members=traits)
    absurdities = list(absurd_rows(chunk, collapsed, reading))
    invalid = runs["count"].filter(runs["kind"] == "invalid")
    valid_lead = int(runs["count"].sum()) - 2 * int(invalid.sum())
    return Contents(described, files, _densest(runs, doubtful), absurdities, valid_lead)


def _files(
    runs: pl.DataFrame, members: pl.DataFrame, spacings: dict[int, Spacings], far_future: int
) -> list[FileContents]:
    def real_span(origin: int, first: int, last: int) -> tuple[int, int]:
        """Stamps at the epoch or in the future would make a file seem to span every session."""
        if last < far_future and not -DAY <= first < DAY:
            return first, last
        real = runs.filter(STAMP < far_future, STAMP.abs() >= DAY, origin=origin)
        return stamp_span(real) if real.height else (NEVER, ALWAYS)

    spans = (
        runs.with_columns(pl.col("origin").set_sorted(), last=LAST_STAMP)
        .group_by("origin", maintain_order=True)
        .agg(STAMP.min(), pl.max("last"), middle=STAMP.get(pl.len() // 2))
    )
    some = pl.col("instrument").unique().head(FEW_INSTRUMENTS + 1)
    instruments = dict(members.set_sorted("origin").group_by("origin").agg(some).iter_rows())
    return [
        FileContents(
            origin, first, last, middle, instruments[origin], real_span(origin, first, last),
            spacings.get(origin) or Counter(),
        )
        for origin, first, last, middle in spans.iter_rows()
    ]  # fmt: skip


def _with_volume(members: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    def any_run_is(kind: str) -> pl.Series:
        theirs = runs["member"].filter(runs["kind"] == kind).set_sorted().unique()
        return pl.repeat(False, members.height, eager=True).scatter(theirs, True)

    return members.with_columns(has_volume=any_run_is("traded"), has_quiet_bars=any_run_is("quiet"))


def _densest(runs: pl.DataFrame, origins: list[int]) -> pl.DataFrame:
    if origins:
        sizes = runs.set_sorted("member").group_by("member").agg(pl.first("origin"), COUNT.sum())
        ranked = sizes.filter(pl.col("origin").is_in(origins)).sort(-COUNT, "member")
        chosen = ranked.group_by("origin").head(_SAMPLED_SERIES)["member"]
        runs = runs.filter(pl.col("member").is_in(chosen.implode()))
    return (runs if origins else runs.clear())["origin", "stamp", "count", "spacing"]


def is_whole_session(
    file: FileContents, calendar: Calendar, convention: Convention, reading: Reading
) -> bool:
    """Whether the bars start exactly at one session's open and end at its close, as read."""
    span = _span(file, calendar, convention, reading)
    return span is not None and sessions(calendar, season(span[0])).get(span[0]) == span[1]


def is_from_open_to_close(
    file: FileContents, calendar: Calendar, convention: Convention, reading: Reading
) -> bool:
    """The same, where the close may be another session's."""
    if (span := _span(file, calendar, convention, reading)) is None:
        return False
    opens, closes = (sessions(calendar, season(instant)) for instant in span)
    return span[0] in opens and span[1] in closes.values()


def _span(
    file: FileContents, calendar: Calendar, convention: Convention, reading: Reading
) -> tuple[int, int] | None:
    """From the first bar's start to the last one's end, where bars must follow the sessions."""
    if reading.settings.anchor not in (None, "session") or calendar.never_pauses:
        return None
    size = reading.bar_size or commonest(file.spacings or Counter([DAY]))
    start = file.first - (size - 1 if convention.label == "close" else 0)
    return start, start + file.last - file.first + size

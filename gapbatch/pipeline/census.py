"""How many of a feed's series lack each slot, and the stretches in which the feed went dark."""

import polars as pl

from gapbatch.calendars.grid import Grid
from gapbatch.calendars.schedule import IS_OPEN
from gapbatch.core.clock import MINUTE
from gapbatch.core.frames import changes, conform, lookup
from gapbatch.core.intervals import START
from gapbatch.core.schemas import DAY_NUMBER, HINT, NUMBER, declare
from gapbatch.pipeline import chance
from gapbatch.pipeline.plan import BARS_ARE_DUE
from gapbatch.pipeline.usual import LEAST_SIDE_SLOTS

# For each feed's open slots, in order: how many series are expected, and how many lack a bar.
CENSUS = declare(
    {"feed_id": NUMBER, "day": DAY_NUMBER, "slot": NUMBER, "members": pl.Int64, "absent": pl.Int64}
)
# Tidy stretches in which a feed lacks far more bars than in the session's other slots.
DARK = declare(
    {
        "feed_id": NUMBER,
        "day": DAY_NUMBER,
        "start": NUMBER,
        "end": NUMBER,
        "chance": pl.Float64,
        "at_start": pl.Boolean,
        "at_end": pl.Boolean,
        "hint": HINT,
        # Of the bars that the slots around it lead one to expect.
        "share_lost": pl.Float64,
        # Whether it may become a market-wide incident.
        "reported": pl.Boolean,
    }
)
_WORTH_A_HINT = -5.0
# A feed goes dark when at most this share of its usual number of instruments has a bar.
_DARK_SHARE, _DARK_SHARE_AT_AN_EDGE = 0.75, 0.5
_NEARLY_NONE = 0.02
_PRESENT, _USUAL, _MEMBERS = map(pl.col, ("present", "usual", "members"))


def take_census(absences: pl.DataFrame, days: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    members = days.filter(BARS_ARE_DUE).group_by("feed_id", "day").len("members")
    slots = grid.slots.select("day", open=IS_OPEN, slot=pl.int_range(pl.len(), dtype=NUMBER))
    rows = members.sort("feed_id", "day").join(
        slots.filter("open"), "day", maintain_order="left_right"
    )
    # Counting on one line for all feeds takes one pass: absences that have begun, less those over.
    feed_start = pl.col("feed_id").cast(pl.Int64) * grid.slots.height
    here = rows.select(feed_start + pl.col("slot")).to_series()
    runs = absences["instrument_day", "start", "end"].filter(absences["expected"])
    offsets = days.select(feed_start).to_series()[runs["instrument_day"]]

    def count_so_far(edge: str) -> pl.Series:
        edges, counts = (offsets + runs[edge]).value_counts().sort("feed_id")
        totals = pl.Series([0]).append(counts.cast(pl.Int64)).cum_sum()
        return totals.gather(edges.search_sorted(here, "right"))

    return conform(rows.with_columns(absent=count_so_far("start") - count_so_far("end")), CENSUS)


def added_up(shards: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(shards).group_by("feed_id", "day", "slot").sum().sort("feed_id", "slot")


def dark_stretches(census: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    slots = census.filter(_MEMBERS > 1).with_columns(
        present=_MEMBERS - pl.col("absent"),
        session=changes("feed_id", "day").cum_sum().set_sorted(),
    )
    # The median, over the session's slots in which any instrument has a bar.
    usual = _PRESENT.sort(descending=True).get((_PRESENT > 0).sum() // 2).over("session")
    is_dark = ((_PRESENT <= _DARK_SHARE * _USUAL) & (_PRESENT <= _USUAL - 2)) | (_USUAL == 0)
    slots = slots.with_columns(usual=usual).with_columns(dark=is_dark)
    if not slots["dark"].any():
        return DARK.to_frame()
    length, lost = pl.col("length"), pl.col("lost")
    absent, judged, around = pl.col("session_absent"), pl.col("session_slots"), pl.col("around")
    in_its_session = chance.of_share(lost, length * _MEMBERS, absent, judged * _MEMBERS)
    beside_it = chance.of_absences(lost, length * _MEMBERS, around / _MEMBERS).fill_nan(None)
    stretches = _stretches(slots).with_columns(
        chance=pl.max_horizontal(in_its_session, beside_it),
        at_start=pl.col("before").is_null(),
        at_end=pl.col("after").is_null(),
    )
    whole_session = _USUAL == 0
    nearly_none = length * _MEMBERS - lost <= _NEARLY_NONE * length * _USUAL
    # Presence falls off a cliff at both edges. A lunchtime lull only slopes. At the open or the
    # close there is just one edge, so it must be steeper.
    fall, rise = pl.col("just_begun") / pl.col("before"), pl.col("nearly_over") / pl.col("after")
    at_an_edge = pl.col("at_start") | pl.col("at_end")
    steep = pl.when(at_an_edge).then(_DARK_SHARE_AT_AN_EDGE).otherwise(_DARK_SHARE)
    sudden = pl.max_horizontal(fall, rise) <= steep
    stands_out = (pl.col("chance") < _WORTH_A_HINT) & (nearly_none | sudden)
    # Every instrument missing a whole day, or stopping on a round time, smells of a closure.
    on_the_half_hour = lookup(grid.slots["stamp"], START) % (30 * MINUTE) == 0
    stops_on_time = pl.col("at_end") & on_the_half_hour & (grid.spec.size < 30 * MINUTE)
    hint = (
        pl.when(whole_session | stops_on_time).then(pl.lit("calendar_suspect"))
        .otherwise(pl.lit("market_wide"))
    )  # fmt: skip
    reported = whole_session | (pl.col("chance") < chance.INCIDENT)
    share_lost = (1 - (length * _MEMBERS - lost) / (length * around)).fill_nan(1).fill_null(1)
    found = stretches.filter(whole_session | stands_out).with_columns(
        hint=hint, reported=reported, share_lost=share_lost
    )
    return conform(found, DARK)


def _stretches(slots: pl.DataFrame) -> pl.DataFrame:
    """The dark slots that follow each other, with the presence just inside and outside them."""

    def nearby(direction: int) -> pl.Expr:
        session = pl.col("session")
        shifts = (direction, 2 * direction)
        return pl.max_horizontal(
            pl.when(session.shift(n) == session).then(_PRESENT.shift(n)) for n in shifts
        )

    def mean_beside(direction: int) -> pl.Expr:
        """Over the nearest slots that are not dark, and so belong to no outage."""
        lit = pl.when(~pl.col("dark")).then(_PRESENT)
        mean = (lit if direction > 0 else lit.reverse()).rolling_mean(
            LEAST_SIDE_SLOTS, min_samples=1
        )
        return (mean if direction > 0 else mean.reverse()).over("session")

    described = slots.with_columns(
        mean_before=mean_beside(1),
        mean_after=mean_beside(-1),
        stretch=changes("session", "dark").cum_sum().set_sorted(),
        before=nearby(1),
        after=nearby(-1),
        session_absent=pl.col("absent").sum().over("session"),
        session_slots=pl.len().cast(pl.Int64).over("session"),
    )
    constant = ("feed_id", "day", "members", "usual", "session_absent", "session_slots")
    return (
        described.filter("dark")
        .group_by("stretch", maintain_order=True)
        .agg(
            pl.col(*constant, "before").first(),
            pl.col("after").last(),
            around=pl.min_horizontal(pl.first("mean_before"), pl.last("mean_after")),
            start=pl.col("slot").first(),
            end=pl.col("slot").last() + 1,
            length=pl.len().cast(pl.Int64),
            lost=pl.col("absent").sum(),
            just_begun=_PRESENT.head(2).min(),
            nearly_over=_PRESENT.tail(2).min(),
        )
    )

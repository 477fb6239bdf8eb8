"""The slot grid of some days of one calendar.

Bins of one bar's length tile all of the time, so that every stamp falls in one. The bins that are
candidates for a bar are the slots. Each is numbered by its row, and `start` and `end` in the
grid's other frames are those numbers.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import polars as pl

from gapbatch.calendars.model import Calendar
from gapbatch.calendars.periods import period_of, period_slots, slots_holding, whole_periods
from gapbatch.calendars.schedule import (
    DAYS_AHEAD,
    IS_OPEN,
    MAY_TRADE,
    SESSION,
    day_of,
    in_order,
    schedule,
    session_for,
    slot_origin,
)
from gapbatch.core import intervals, zones
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.frames import (
    ceil_div,
    changes,
    conform,
    count_below,
    count_up_to,
    lookup,
    narrowed,
    picked,
)
from gapbatch.core.intervals import END, START
from gapbatch.core.schemas import DAY_NUMBER, MICROS, NUMBER, declare

# A bar's `stamp` precedes `opens` where a slot on the clock holds the open.
_TIMES = {"stamp": MICROS, "opens": MICROS, "closes": MICROS}
# `compared` is what a second calendar says of the slot.
SLOTS = declare({"day": DAY_NUMBER, **_TIMES, "session": SESSION, "compared": SESSION})
# A bin lasts from its `edge` to the next one's.
BINS = declare({"edge": MICROS, "day": DAY_NUMBER, **_TIMES, "session": SESSION})

_STAMP, _OPENS, _CLOSES = map(pl.col, _TIMES)
_NUMBERED = {"start": pl.int_range(pl.len(), dtype=NUMBER)}
_NUMBERED["end"] = _NUMBERED["start"] + 1


class GridSpec(NamedTuple):
    """What decides where slots lie."""

    calendar: Calendar
    size: int
    anchor: str
    compared: Calendar | None = None


@dataclass(frozen=True)
class Grid:
    spec: GridSpec
    first_day: int
    last_day: int
    slots: pl.DataFrame
    bins: pl.DataFrame
    # The instants at which the first bin starts and the last one ends.
    start: int
    end: int

    @cached_property
    def uniform(self) -> bool:
        """Whether every bin is one whole bar long, so that division finds a stamp's bin."""
        lengths = pl.col("edge").shift(-1, fill_value=self.end) - pl.col("edge")
        size = self.spec.size
        return size < DAY and bool(self.bins.select((lengths == size).all()).item())

    @cached_property
    def days(self) -> pl.DataFrame:
        """Each day's slots."""
        return self.slot_runs("day")

    @cached_property
    def day_bins(self) -> pl.DataFrame:
        return self.bin_runs("day")

    @cached_property
    def stretches(self) -> pl.DataFrame:
        """Slots of one day and session status that follow each other a bar apart."""
        phase = _STAMP - START.cast(MICROS) * self.spec.size
        rows = self.slots.with_columns(**_NUMBERED)
        joined = intervals.join_adjoining(rows, ["day", "session", phase])
        return joined.select("day", "session", "start", "end")

    @cached_property
    def open_hours(self) -> pl.DataFrame:
        """For each day that has open slots: from the first to the last, and how many are open."""
        days = self.stretches.filter(IS_OPEN).group_by("day", maintain_order=True)
        return days.agg(START.min(), END.max(), slot_count=(END - START).sum())

    @cached_property
    def closed_days(self) -> pl.DataFrame:
        """The slots of each day on which the venue cannot have traded."""
        days = self.stretches.group_by("day", maintain_order=True)
        spans = days.agg(START.min(), END.max(), may_trade=MAY_TRADE.any())
        return spans.filter(~pl.col("may_trade"))["day", "start", "end"]

    def slot_runs(self, *alike: str, **more: pl.Expr) -> pl.DataFrame:
        """The longest runs of slots that agree on some columns, and on some that are added."""
        return _runs(self.slots.select(*alike, **more))

    def bin_runs(self, *alike: str, **more: pl.Expr) -> pl.DataFrame:
        return _runs(self.bins.select(*alike, **more))

    def slot_counter(self, counts: pl.Expr) -> pl.Series:
        """How many slots that count precede each slot number. See `count_between`."""
        return _counter(self.slots, counts)

    def bins_to_slots(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Runs of bins as the slots among them. Those without any are left out."""
        before = self._slots_before_bin
        start, end = (picked(before, runs[edge]) for edge in ("start", "end"))
        return runs.with_columns(start=start, end=end).filter(start < end)

    @cached_property
    def _slots_before_bin(self) -> pl.Series:
        return _counter(self.bins, pl.col("session").is_not_null())

    def bin_at(self, instants: pl.Expr) -> pl.Expr:
        return count_up_to(self.bins["edge"], instants).cast(NUMBER) - 1

    def touching(self, times: pl.DataFrame) -> pl.DataFrame:
        """Intervals of time as the slots that they overlap. An instant lies in its slot."""
        return self._as_slots(
            times,
            count_up_to(self.slots["closes"], START),
            count_below(self.slots["opens"], pl.max_horizontal(END, START + 1)),
        )

    def inside(self, times: pl.DataFrame) -> pl.DataFrame:
        """Intervals of time as the slots that they cover whole."""
        return self._as_slots(
            times,
            count_below(self.slots["opens"], START),
            count_up_to(self.slots["closes"], END),
        )

    @staticmethod
    def _as_slots(times: pl.DataFrame, start: pl.Expr, end: pl.Expr) -> pl.DataFrame:
        return times.with_columns(start=narrowed(start), end=narrowed(end)).filter(START < END)

    def slot_times(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Runs of slots as intervals of time."""
        return _as_times(runs, self.slots)

    def bin_times(self, runs: pl.DataFrame) -> pl.DataFrame:
        return _as_times(runs, self.bins)


def count_between(counter: pl.Series) -> pl.Expr:
    """How many slots of each run count, by a `slot_counter`."""
    return lookup(counter, END) - lookup(counter, START)


def _counter(rows: pl.DataFrame, counts: pl.Expr) -> pl.Series:
    return rows.select(pl.zeros(1, NUMBER).append(counts.cast(NUMBER).cum_sum())).to_series()


def _runs(rows: pl.DataFrame) -> pl.DataFrame:
    numbered = rows.with_columns(start=_NUMBERED["start"])
    firsts = numbered.filter((START == 0) | changes(*rows.columns))
    return firsts.with_columns(end=START.shift(-1, fill_value=rows.height))


def _as_times(runs: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    return runs.with_columns(
        start=picked(rows["stamp"], runs["start"]), end=picked(rows["closes"], runs["end"] - 1)
    )


def _stamps(origin: pl.Expr, size: int, first: pl.Expr) -> pl.Expr:
    """A list for each row: the steps from `origin`, from step `first` up to the row's end."""
    return pl.int_ranges(origin + first * size, END, size)


def slot_count(spec: GridSpec) -> pl.Expr:
    """How many slots each row of a schedule's hours has."""
    if spec.size >= DAY:
        period = period_of(pl.col("day"), spec.calendar, spec.size)
        return period.is_last_distinct().cast(pl.Int64).alias("slots")
    origin = slot_origin(spec.anchor)
    return (ceil_div(END - origin, spec.size) - (START - origin) // spec.size).alias("slots")


def _intraday_slots(hours: pl.DataFrame, size: int, anchor: str) -> pl.DataFrame:
    origin = slot_origin(anchor)
    slots = (
        hours.with_columns(stamp=_stamps(origin, size, (START - origin) // size))
        .explode("stamp")
        .with_columns(
            opens=pl.max_horizontal(_STAMP, START), closes=pl.min_horizontal(_STAMP + size, END)
        )
    )
    # One stamp names one bar. A slot that may trade keeps it from a closed one, and otherwise an
    # earlier from a later.
    shares_with_next = (_STAMP.shift(-1) < _CLOSES).fill_null(False)
    yields = ~MAY_TRADE & MAY_TRADE.shift(-1, fill_value=False)
    loses = (shares_with_next & yields) | (shares_with_next & ~yields).shift(fill_value=False)
    return slots.filter(~loses)


def _intraday_edges(slots: pl.DataFrame, days: pl.DataFrame, spec: GridSpec) -> pl.Series:
    """Slots keep their full length where there is room. Bins on the clock fill the rest."""
    zone = "UTC" if spec.anchor == "utc" else spec.calendar.timezone
    midnight = zones.from_wall(pl.col("day").cast(MICROS) * DAY, zone)
    taken = slots.select(start=_STAMP, end=pl.min_horizontal(_STAMP + spec.size, _STAMP.shift(-1)))
    free = intervals.subtract(days.with_columns(midnight=midnight), intervals.union(taken))
    origin = pl.col("midnight")
    on_the_clock = free.select(
        _stamps(origin, spec.size, ceil_div(START - origin, spec.size)).explode()
    )
    edges = [slots["stamp"], free["start"], days["start"], on_the_clock.to_series()]
    return pl.concat(edges).sort().unique(maintain_order=True)


def _compared_session(slots: pl.DataFrame, spec: GridSpec, days: range) -> pl.Expr:
    if (compared := spec.compared) is None:
        return pl.lit("unknown")
    theirs = schedule(compared, days[0] - 1 - spec.size // DAY, days[-1] + DAYS_AHEAD).hours
    ours, said = slots.select(start=_OPENS, end=_CLOSES), session_for(spec.size)
    trades, may_trade = (
        intervals.touches(ours, theirs.filter(said == session)) for session in ("open", "unknown")
    )
    uncovered = pl.col("day").is_in([day for day in days if not compared.covers(day)])
    return (
        pl.when(uncovered).then(pl.lit("unknown"))
        .when(trades).then(pl.lit("open"))
        .when(may_trade).then(pl.lit("unknown"))
        .otherwise(pl.lit("closed"))
    )  # fmt: skip


@lru_cache(maxsize=8)
def build_grid(
    spec: GridSpec, first: int, last: int, start: int = ALWAYS, end: int = NEVER
) -> Grid:
    """The days from `first` to `last`, less the bins that are stamped outside `start` to `end`.

    >>> from gapbatch.calendars.library import named_calendar
    >>> hourly = GridSpec(named_calendar("XNYS"), 3_600_000_000, "session")
    >>> build_grid(hourly, 20_056, 20_056).stretches.rows()  # A half day: 2024-11-29.
    [(20056, 'open', 0, 4), (20056, 'closed', 4, 7)]
    """
    # The days on either side decide where these start and end.
    if spec.size >= DAY:
        periods = period_slots(whole_periods(spec.calendar, spec.size, first, last, spec.compared))
        bins = periods.select("day", "session", "opens", "closes", stamp=_OPENS, edge=START)
    else:
        days, hours = schedule(spec.calendar, first - 1, last + DAYS_AHEAD, spec.compared)
        slots = _intraday_slots(hours, spec.size, spec.anchor).select("day", *_TIMES, "session")
        firsts = slots.group_by("day").agg(_STAMP.min())
        days = (
            days.join(firsts, "day", "left", maintain_order="left")
            .select("day", in_order(pl.min_horizontal(START, _STAMP)), END)
            .with_columns(end=START.shift(-1).fill_null(END))
        )
        bins = (
            pl.DataFrame({"edge": _intraday_edges(slots, days, spec)})
            .join_asof(days.select("day", edge=START), on="edge")
            .join(
                slots.drop("day").with_columns(edge=_STAMP), "edge", "left", maintain_order="left"
            )
        )
    edge, next_edge = pl.col("edge"), pl.col("edge").shift(-1)
    bins = bins.with_columns(
        pl.col("stamp", "opens").fill_null(edge), _CLOSES.fill_null(next_edge), next_edge=next_edge
    )
    from_start = bins.filter(pl.col("day") >= first, _STAMP >= start)
    bins = from_start.filter(pl.col("day") <= last, _STAMP < end)
    span = (bins.item(0, "edge"), bins.item(-1, "next_edge")) if bins.height else (0, 0)
    slots = bins.drop_nulls("session")
    compared = _compared_session(slots, spec, range(first, last + 1))
    slots = conform(slots.with_columns(compared=compared), SLOTS)
    return Grid(spec, first, last, slots.rechunk(), conform(bins, BINS).rechunk(), *span)


@lru_cache(maxsize=32)
def horizon(spec: GridSpec, as_of: int) -> int:
    """The start of the first bin that has not ended at `as_of`. Nothing from there on counts."""
    day = day_of(spec.calendar, as_of)
    if spec.size > DAY:
        # Its bar may be dated on its last day, after its last session, and be unknown till then.
        return int(slots_holding(spec.calendar, spec.size, pl.Series([day])).item(0, "start"))
    unfinished = build_grid(spec, day, day + 1).bins.filter(_CLOSES > as_of)
    return int(unfinished.item(0, "edge"))

"""Evidence rows as statements on a plan's series: who says what of whom, from when to when."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from gapbatch.calendars.model import Calendar
from gapbatch.calendars.schedule import schedule
from gapbatch.core.clock import DAY, NEVER
from gapbatch.core.frames import conform, count_up_to, lookup
from gapbatch.core.intervals import END, START
from gapbatch.core.pieces import Pieces
from gapbatch.core.schemas import LAYER, MICROS, NUMBER, STANCE, declare
from gapbatch.core.vocabulary import LAYERS
from gapbatch.evidence.addressing import instrument_key, is_for_feed
from gapbatch.evidence.table import KNOWN_AT
from gapbatch.evidence.venue_halts import IS_SHIPPED, is_for_calendar

STATEMENTS = declare(
    {
        # The row of the evidence table.
        "row": NUMBER,
        "layer": LAYER,
        "stance": STANCE,
        # Distinct for each source, layer and kind of independence.
        "source": NUMBER,
        "independent": pl.Boolean,
        # Whether the row is a venue-wide halt that came with the package.
        "shipped": pl.Boolean,
        # Whether the row names an instrument.
        "named": pl.Boolean,
        # Null for a statement on all the series of a feed.
        "series": NUMBER,
        "feed_id": NUMBER,
        "start": MICROS,
        "end": MICROS,
    }
)
_STANCES = {
    status: stance
    for layer in LAYERS
    for status, stance in zip(layer.statuses, STANCE.categories, strict=True)
}
# A closure this long is unheard of, so a session follows within it.
_LONGEST_CLOSURE_DAYS = 60

# From open-ended rows (evidence_id, series, start) to the start of each one's next bar, or NEVER.
NextBars = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Statements:
    """A plan's STATEMENTS, roughly in order of time, so that some days need only a few pieces."""

    table: Pieces
    # The first `start` and the last `end` of each piece.
    spans: pl.DataFrame
    # The series that are listened for, if not all.
    series: pl.Series | None = None

    def narrowed(self, series: pl.Series) -> "Statements":
        return replace(self, series=series)

    def touching(self, start: int, end: int) -> Iterator[pl.DataFrame]:
        """Those that touch some time, a piece at once. There is always one."""
        touches = (START < end) & (END >= start)
        yield STATEMENTS.to_frame()
        for number in self.spans.select(touches.arg_true()).to_series():
            rows = self.table.pieces[number].read().filter(touches)
            if self.series is not None:
                rows = rows.filter(pl.col("series").is_in(self.series.implode()).fill_null(True))
            yield rows


def make_statements(
    evidence: Pieces, series: pl.DataFrame, calendar: Calendar, next_bars: NextBars
) -> Statements:
    """`series` has each one's number, `feed_id` and names."""
    frames = _statements(evidence, series, calendar, next_bars) if evidence.height else ()
    table = Pieces.of(conform(rows, STATEMENTS) for rows in chain([STATEMENTS.to_frame()], frames))
    return Statements(table, table.each(lambda rows: rows.select(START.min(), END.max())))


def _statements(
    evidence: Pieces, series: pl.DataFrame, calendar: Calendar, next_bars: NextBars
) -> Iterator[pl.DataFrame]:
    sources = evidence.distinct("source")["source"].sort()
    first, open_ended = 0, []
    for rows in evidence.frames():
        addressed = _addressed(_said(rows.with_row_index("row", first), sources, calendar), series)
        first += rows.height
        if addressed["end"].has_nulls():
            open_ended.append(addressed.filter(END.is_null()))
        yield addressed.drop_nulls("end")
    if open_ended:
        yield from _ended(pl.concat(open_ended), calendar, next_bars)


def _said(rows: pl.DataFrame, sources: pl.Series, calendar: Calendar) -> pl.DataFrame:
    is_blanket, layer = pl.col("stance") == "blanket", pl.col("layer")
    source = pl.col("source").cast(pl.Enum(sources)).to_physical().cast(NUMBER)
    source = source * 2 + pl.col("independent")
    rows = rows.filter(is_for_calendar(calendar))
    rows = rows.select(
        "row",
        "evidence_id",
        "independent",
        "venue",
        "feed",
        pl.col("start", "end").to_physical(),
        layer.cast(LAYER),
        stance=pl.col("status").replace_strict(_STANCES, return_dtype=STANCE),
        source=source * len(LAYERS) + layer.cast(LAYER).to_physical(),
        shipped=IS_SHIPPED,
        key=instrument_key(pl.col("instrument")),
        named=pl.col("instrument").is_not_null(),
        known_at=KNOWN_AT.to_physical(),
    )
    # Only a calendar can vouch for a time that had not come when it spoke.
    end = pl.when(is_blanket & (layer != "session")).then(pl.min_horizontal(END, "known_at"))
    return rows.with_columns(end=end.otherwise(END)).filter(~is_blanket | (START < END))


def _addressed(rows: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Each row with each series or feed that it speaks of."""
    members = series.select(
        "series",
        "feed_id",
        key=instrument_key(pl.col("instrument")),
        their_venue="venue",
        their_feed="feed",
    )
    feeds = members.unique("feed_id").with_columns(series=pl.lit(None, NUMBER))
    general = rows.filter(~pl.col("named")).drop("key")
    pairs = (
        rows.join(members, "key", maintain_order="left"),
        general.drop_nulls("end").join(feeds, how="cross"),
        # Each instrument's own next bar ends an open-ended row.
        general.filter(END.is_null()).join(members, how="cross"),
    )
    fits = is_for_feed(pl.col("their_venue"), pl.col("their_feed"))
    kept = [*STATEMENTS, "evidence_id", "known_at"]
    return pl.concat(frame.filter(fits).select(kept) for frame in pairs)


def _ended(rows: pl.DataFrame, calendar: Calendar, next_bars: NextBars) -> list[pl.DataFrame]:
    """An open-ended row holds for a while and is then in doubt, until a bar shows it is over."""
    first, last = rows.select(first=START.min() // DAY, last=START.max() // DAY).row(0)
    trading = schedule(calendar, first - 2, last + _LONGEST_CLOSURE_DAYS).trading
    closes = trading.group_by("day", maintain_order=True).agg(END.last())["end"]
    first_close = lookup(closes.extend_constant(NEVER, 1), count_up_to(closes, START))
    held, over = pl.col("held"), pl.col("over")
    bounded = rows.with_columns(
        held=pl.max_horizontal("known_at", first_close), over=next_bars(rows)
    )
    return [
        bounded.with_columns(end=pl.min_horizontal(held, over)),
        bounded.filter(held < over).with_columns(start=held, end=over, stance=pl.lit("unknown")),
    ]

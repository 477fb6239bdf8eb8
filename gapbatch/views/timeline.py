"""Sessions of single series as lanes: what was lost, the bars, then each layer of evidence."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from gapbatch.core import clock, zones
from gapbatch.core.schemas import SERIES_DAY
from gapbatch.core.vocabulary import CLASSES, LAYERS
from gapbatch.evidence.addressing import instrument_key, is_for_feed
from gapbatch.queries.findings import Findings
from gapbatch.queries.slots import slots
from gapbatch.views.labels import label
from gapbatch.views.lanes import LANES, slot_lanes
from gapbatch.views.ranking import WHOLE_BARS_LOST, days_with_loss, loss_text, losses_of
from gapbatch.views.segments import merged, placed, shapes

# A day of minutes is drawn slot by slot, even one of 25 hours; finer bars are pooled.
MOST_STEPS = 1500
_SLOTS_AT_ONCE = 100_000
_MOST_TICKS = 14
_TICK_MINUTES = (1, 5, 15, 30, 60, 120, 180, 360, 1440)
_ALWAYS = {"bars", *(layer.name for layer in LAYERS)}
_Rows = dict[str, pl.DataFrame]


class Timeline(NamedTuple):
    """Positions are minutes since the first slot, and times are text in the venue's zone.

    `day` is the row that was asked for. `segments` and `shapes` are as `placed` and `shapes` give.
    """

    day: dict[str, Any]
    title: str
    caption: list[str]
    lanes: list[str]
    minutes: float
    ticks: dict[float, str]
    segments: pl.DataFrame
    shapes: list[dict[str, Any]]


def timelines(result: Findings, wanted: pl.DataFrame) -> Iterator[Timeline]:
    """A timeline for each row of `wanted` that has slots, in order, from one read of each table.

    A row names a series, its `label` and a `session_date`, as those of `worst_sessions` do.
    Timelines are made in batches, so stopping early saves the work of the rest.
    """
    left = wanted.select(*SERIES_DAY, "label").with_row_index("picture")
    jobs: list[tuple[Findings, _Rows]] = []
    for job in result.by_job():
        days = days_with_loss(job).join(left.lazy(), SERIES_DAY, nulls_equal=True).collect()
        if days.height:
            jobs.append((job, _read(job, days)))
            left = left.join(days, "picture", "anti")
    if not jobs:
        return
    size = pl.sum_horizontal(CLASSES).alias("size")
    sizes = pl.concat(rows["coverage"].select("picture", size) for _, rows in jobs).sort("picture")
    batch_number = pl.col("size").cum_sum() // _SLOTS_AT_ONCE
    for _, batch in sizes.group_by(batch_number, maintain_order=True):
        made = [one for job, rows in jobs for one in _batch(job, rows, batch)]
        yield from sorted(made, key=lambda one: one.day["picture"])


def _read(job: Findings, days: pl.DataFrame) -> _Rows:
    """All that these days' timelines show."""
    keys = days.lazy().select(*SERIES_DAY, "picture")
    on_the_dates = pl.col("session_date").is_in(days["session_date"].unique().implode())
    named = pl.col("instrument").is_in(days["instrument"].unique().implode())
    tables = {"diagnoses": job.diagnoses, "anomalies": job.anomalies, "losses": losses_of(job)}
    rows = {
        name: table.filter(on_the_dates, named)
        .join(keys, SERIES_DAY, nulls_equal=True)
        .collect(engine="streaming")
        for name, table in tables.items()
    }
    key = instrument_key(pl.col("instrument"))
    evidence = job.evidence.select(
        "layer", "status", "source", "start", "end", "venue", "feed", key=key
    ).filter(pl.col("key").is_in(days.select(key.unique()).to_series().implode()).fill_null(True))
    grid = job.table("grid").filter(on_the_dates).collect()
    return rows | {"coverage": days, "grid": grid, "evidence": evidence.collect(engine="streaming")}


def _batch(job: Findings, rows: _Rows, batch: pl.DataFrame) -> Iterator[Timeline]:
    for (version,), days in rows["coverage"].join(batch, "picture").group_by("calendar_version"):
        ours = {
            name: table.join(days, "picture", "semi") if "picture" in table.columns else table
            for name, table in rows.items()
        }
        yield from _in_one_zone(ours, job.calendars[str(version)].timezone)


def _in_one_zone(rows: _Rows, zone: str) -> Iterator[Timeline]:
    every = _every_slot(rows)
    spans = every.group_by("picture").agg(
        first=pl.min("start"), last=pl.max("end"), pooled=pl.first("pooled")
    )
    days = rows["coverage"].join(spans, "picture").with_columns(WHOLE_BARS_LOST)
    losses = rows["losses"].join(days.filter(pl.col("lost") > 0), "picture", "semi")
    lanes = slot_lanes(every, losses, _evidence_about(rows["evidence"], days), rows["anomalies"])
    joined = pl.concat(merged(every, tones).with_columns(lane=pl.lit(n)) for n, tones in lanes)
    segments = placed(joined.join(spans, "picture"), zone)
    drawn = shapes(segments).rows_by_key("picture", named=True)
    by_picture = segments.partition_by("picture", as_dict=True, include_key=False)
    for day in days.iter_rows(named=True):
        first, last = clock.micros(day["first"]), clock.micros(day["last"])
        its_shapes = drawn[day["picture"]]
        used = _ALWAYS | {shape["lane"] for shape in its_shapes}
        yield Timeline(
            day=day,
            title=f"{label(day['label'])}, {day['session_date']}",
            caption=_caption(day, zone),
            lanes=[lane for lane in LANES if lane in used],
            minutes=(last - first) / clock.MINUTE,
            ticks=_ticks(first, last, zone),
            segments=by_picture[day["picture"],],
            shapes=its_shapes,
        )


def _every_slot(rows: _Rows) -> pl.DataFrame:
    """Slots by picture and time. Each `step` pools some, and never spans a break."""
    after_a_break = (pl.col("start") > pl.col("end").shift()).fill_null(False)
    place = pl.int_range(pl.len()).over("picture") // pl.col("pooled")
    return (
        slots(lambda name: rows[name].lazy())
        .collect()
        .join(
            rows["coverage"].select(*SERIES_DAY, "picture", "judged"), SERIES_DAY, nulls_equal=True
        )
        .sort("picture", "start")
        .with_row_index("slot")
        .with_columns(pooled=(pl.len().over("picture") - 1) // MOST_STEPS + 1)
        .with_columns(place=place, stretch=after_a_break.cum_sum())
        .with_columns(step=pl.struct("picture", "place", "stretch").rle_id())
    )


def _evidence_about(evidence: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """A copy of each evidence row for each picture whose series and time it speaks of."""
    pictures = days.lazy().select(
        "picture",
        "first",
        "last",
        its_key=instrument_key(pl.col("instrument")),
        its_venue="venue",
        its_feed="feed",
    )
    rows = evidence.lazy().with_columns(until=pl.coalesce("end", "start"))
    overlaps = pl.col("start") < pl.col("last"), pl.col("until") >= pl.col("first")
    named = rows.join(pictures, left_on="key", right_on="its_key", coalesce=False).filter(overlaps)
    general = rows.filter(pl.col("key").is_null()).join_where(pictures, *overlaps)
    applies = is_for_feed(pl.col("its_venue"), pl.col("its_feed"))
    return pl.concat([named, general]).filter(applies).collect()


def _caption(day: dict[str, Any], zone: str) -> list[str]:
    text = f"{day['missing']:,} of {day['expected']:,} expected {day['bar_size']} bars missing"
    if day["lost"] and day["judged"]:
        text += f", {loss_text(day['lost'], day['estimated'])}"
    pooling = [f"Each step shows the gravest of {day['pooled']:,} slots."] * (day["pooled"] > 1)
    return [f"{text}. Times in {zone}.", *pooling]


@lru_cache(maxsize=256)
def _ticks(first: int, last: int, zone: str) -> dict[float, str]:
    """Round times on the venue's clock."""
    lengths = (minutes * clock.MINUTE for minutes in _TICK_MINUTES)
    step = next((size for size in lengths if last - first <= size * _MOST_TICKS), clock.DAY)
    start = first + -zones.wall_at(first, zone) % step
    return {
        (moment - first) / clock.MINUTE: zones.wall_text(moment, zone)[11:]
        for moment in range(start, last + 1, step)
    }

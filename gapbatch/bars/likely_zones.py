"""The few zones, of many, in which a file's stamps are worth scoring."""

import polars as pl

from gapbatch.bars.fit import is_within, reread, seasons_of
from gapbatch.bars.possible_hours import possible_hours
from gapbatch.bars.runs import STAMP
from gapbatch.bars.samples import Kin
from gapbatch.core.clock import MINUTE
from gapbatch.core.frames import lookup
from gapbatch.core.repeats import distinct

BROKERS_CLOCK = "America/New_York+7"
# They differ only in the weeks when America has changed its clocks and Europe has not.
BROKERS_CLOCKS = (BROKERS_CLOCK, "Europe/Athens")
# Of zones that fit alike, the earlier is named.
COMMON_ZONES = (
    *("America/New_York", "America/Chicago", BROKERS_CLOCK, "America/Los_Angeles"),
    *("America/Denver", "Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow"),
    *("Asia/Dubai", "Asia/Kolkata", "Asia/Shanghai", "Asia/Tokyo", "Australia/Sydney", "-05:00"),
)
ZONES = tuple(dict.fromkeys((*COMMON_ZONES, *(f"{h:+03}:00" for h in range(-10, 14) if h))))
_BIN = 30 * MINUTE
_MOST = 8
# Zones that leave this share more of the bars outside the hours than the best are dropped.
_SLACK = 0.02


def likely_zones(kin: Kin, stamps: pl.DataFrame) -> dict[int, list[str]]:
    """For each `file`, the zones that put most bars in the venue's hours, by either label."""
    bins = stamps.group_by("file", STAMP // _BIN * _BIN).len()
    times, number = distinct(bins, ["stamp"])
    seasons, reach = seasons_of(stamps), max(kin.size, _BIN)
    moved = times.select(**{zone: reread(STAMP, kin.convention.zone, zone) for zone in ZONES})
    together = moved.unpivot(value_name="stamp").select(
        pl.mean_horizontal(
            is_within(STAMP - kin.size, STAMP + reach, calendar, seasons)
            for calendar in (kin.calendar, possible_hours(kin.calendar))
        )
    )
    inside, bars = together.to_series(), pl.col("len")
    shares = (
        bins.with_columns(number=number)
        .with_columns(
            (lookup(inside.slice(n * times.height, times.height), "number") * bars).alias(zone)
            for n, zone in enumerate(ZONES)
        )
        .group_by("file")
        .agg(pl.col(ZONES).sum() / bars.sum())
        .unpivot(index="file", variable_name="zone", value_name="share")
    )
    share = pl.col("share")
    best = shares.filter(share >= share.max().over("file") - _SLACK)
    ranked = best.sort(share.round(3), descending=True, maintain_order=True)
    return dict(ranked.group_by("file").agg(pl.col("zone").head(_MOST)).iter_rows())

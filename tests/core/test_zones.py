import random
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from gapbatch.core import clock, zones


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"]
)
def test_wall_clocks_agree_with_the_standard_library(zone):
    rng = random.Random(zone)
    instants = pl.Series([rng.randrange(2 * 10**9) * clock.SECOND for _ in range(2000)])
    local = [clock.instant(value).astimezone(ZoneInfo(zone)) for value in instants]
    wall = pl.select(zones.to_wall(pl.lit(instants), zone)).to_series()
    assert wall.to_list() == [
        clock.micros(clock.as_utc(when.replace(tzinfo=None))) for when in local
    ]
    passes = [
        pl.select(zones.from_wall(pl.lit(wall), zone, after)).to_series() for after in (False, True)
    ]
    assert [passes[when.fold][row] for row, when in enumerate(local)] == instants.to_list()


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe"])
@pytest.mark.parametrize("first_day", [19791, 19818])
def test_single_times_are_right_around_a_change_of_the_clock(zone, first_day):
    for instant in range(first_day * clock.DAY, (first_day + 3) * clock.DAY, 1800 * clock.SECOND):
        local = clock.instant(instant).astimezone(ZoneInfo(zone))
        assert zones.wall_text(instant, zone) == local.strftime("%Y-%m-%d %H:%M")

"""Each threshold at which a lull gets a closer look, from both sides."""

import re

import polars as pl
import pytest

import gapbatch
from gapbatch.calendars.grid import GridSpec, build_grid
from gapbatch.core.clock import MINUTE
from gapbatch.pipeline.lulls import find_lulls
from gapbatch.pipeline.trading import Trading
from tests.incidents.drawn import day, gap
from tests.support.making import bars, stamps, xnys

GRID = build_grid(GridSpec(gapbatch.load_calendar("24/7"), MINUTE, "session"), 0, 0)
KEYS = {"series": 0, "instrument_day": 0}


def lulls(session):
    """Those of one drawn session."""
    absences = [KEYS | {"start": m.start(), "end": m.end()} for m in re.finditer(r"\.+", session)]
    counts = {"end": len(session), "slots": len(session), "absent": session.count(".")}
    days = pl.DataFrame([KEYS | {"feed_id": 0, "start": 0} | counts])
    dark = days.select("feed_id", "start", "end").clear()
    return find_lulls(Trading(days, pl.DataFrame(absences), dark), GRID)


def beside(holes, lull):
    """A session that starts with a lull, and has so many `holes` in 999 slots without it."""
    return day(lull, "##." * holes, slots=999 + lull.count("."))


CASES = {
    "3 slots": (gap(100, 3), []),
    "4 slots": (gap(100, 4), [4]),
    "a chance of 1.06e-6": (beside(100, "#" + "." * 6), []),
    "a chance of 0.94e-6": (beside(98, "#" + "." * 6), [6]),
    "a chance of 1.02e-2 at the open": (beside(100, ".."), []),
    "a chance of 0.98e-2 at the open": (beside(98, ".."), [2]),
    "a chance of 1.02e-2 at the close": (beside(100, "..")[::-1], []),
    "a chance of 0.98e-2 at the close": (beside(98, "..")[::-1], [2]),
    "20 of 41 slots": (day("#", "." * 20, "#.." * 6, slots=41), []),
    "20 of 40 slots": (day("#", "." * 20, "#.." * 6, slots=40), [20]),
}


@pytest.mark.parametrize(("session", "expected"), CASES.values(), ids=list(CASES))
def test_which_lulls_get_a_closer_look(session, expected):
    assert lulls(session)["slots"].to_list() == expected


@pytest.mark.parametrize(("holes", "slots"), [(80, 991), (78, 979)], ids=["1.1e-12", "0.9e-12"])
def test_a_glaring_lull_is_left_out_of_the_fills_of_another(holes, slots):
    session = day("#", "." * 12, "##." * holes, "#" * 100, "." * 20, slots=1011)
    assert lulls(session).filter(slots=20)["overall_slots"].item() == slots


def test_only_the_regular_hours_of_an_extended_session_are_judged():
    def without(start, end):
        return stamps("04:00", start) + stamps(end, "20:00")

    series = {
        "EARLY4": without("09:00", "09:34"),
        "EARLY5": without("09:00", "09:35"),
        "LATE4": without("15:56", "16:30"),
        "LATE5": without("15:55", "16:30"),
    }
    feeds = [bars(times, name, feed=name) for name, times in series.items()]
    assert sorted(xnys(feeds, session="extended").incidents()["feed"]) == ["EARLY5", "LATE5"]

"""The New York Stock Exchange's sessions. Times are microseconds since 1970, in UTC."""

import exchange_calendars
import polars as pl

SECOND = 1_000_000
MINUTE = 60 * SECOND
UTC = pl.Datetime("us", "UTC")
Hours = tuple[int, int]


def sessions_between(first: str, last: str) -> dict[str, Hours]:
    """Each session's date, with its open and close."""
    calendar = exchange_calendars.get_calendar("XNYS", start="2014-01-01", end="2025-12-31")
    schedule = calendar.schedule.loc[first:last, ["open", "close"]]
    return {
        str(day.date()): (opens.value // 1000, closes.value // 1000)
        for day, opens, closes in schedule.itertuples()
    }

"""The suspects of a plan's partitions, collected in bounded memory until incidents are judged."""

import numpy as np
import polars as pl

from gapbatch.core.spans import Array
from gapbatch.incidents.suspects import TRACK_RECORD, Suspects

# A series with this many holed sessions, and fewer full ones, just trades thinly.
_MOST_HOLED_SESSIONS = 20


class Watch:
    """`earlier` is the series' track record from sessions that are not part of this run."""

    def __init__(self, series: int, earlier: Array | None = None) -> None:
        self.recent = np.zeros((len(TRACK_RECORD), series), np.int64)
        self._earlier = np.zeros_like(self.recent) if earlier is None else earlier
        self._holed_sessions = np.zeros(series, np.int64)
        self._rows: dict[str, list[pl.DataFrame]] = {"runs": [], "dark": [], "holed": []}

    def add(self, suspects: Suspects) -> None:
        self.recent += suspects.track_record
        series = suspects.holed["series"].to_numpy()
        worth_keeping = self._holed_sessions <= _MOST_HOLED_SESSIONS + self.record("full_sessions")
        np.add.at(self._holed_sessions, series, 1)
        holed = suspects.holed.filter(pl.Series(worth_keeping[series]))
        for name, rows in (("runs", suspects.runs), ("dark", suspects.dark), ("holed", holed)):
            self._rows[name] += [rows] if rows.height else []

    def record(self, name: str) -> Array:
        """One line of every series' whole track record."""
        index = TRACK_RECORD.index(name)
        line: Array = self.recent[index] + self._earlier[index]
        return line

    def rows(self, name: str) -> pl.DataFrame | None:
        return pl.concat(self._rows[name], how="vertical_relaxed") if self._rows[name] else None

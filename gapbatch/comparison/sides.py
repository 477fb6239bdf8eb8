"""The first pass over one side: read and guarded as by `diagnose`, to learn what it holds."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import polars as pl

from gapbatch.bars.extent import plausible_span
from gapbatch.bars.runs import COUNT, LAST_STAMP, STAMP
from gapbatch.bars.scan import Scan
from gapbatch.batch.inputs import Inputs, find_inputs
from gapbatch.batch.scans import Scans
from gapbatch.calendars.grid import GridSpec
from gapbatch.comparison.settings import speaking_of
from gapbatch.core.clock import DAY
from gapbatch.core.errors import InputError
from gapbatch.core.fields import source_name
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Workers


@dataclass(frozen=True)
class Side:
    name: str
    inputs: Inputs
    scan: Scan

    @property
    def spec(self) -> GridSpec:
        anchor = self.inputs.settings.anchor or "session"
        return GridSpec(self.inputs.calendar, self.scan.size, anchor)

    @property
    def title(self) -> str:
        first, *others = self.inputs.settings.bars
        return source_name(first) + (f" and {len(others):,} more" if others else "")

    @property
    def is_named_by_path(self) -> bool:
        return all(convention.named_by_path for convention in self.scan.conventions)

    @property
    def plausible_span(self) -> tuple[int, int]:
        return plausible_span(self.scan, self.inputs.calendar)

    def holdings(self, period_days: int) -> pl.DataFrame:
        """For each `series` and `period`: how many `rows`, and the `first` and `last` stamp."""
        period = STAMP // (period_days * DAY)
        totals = pl.sum("rows"), pl.min("first"), pl.max("last")
        pages = [
            runs.select(
                "series", period=period, rows=COUNT.cast(pl.Int64), first=STAMP, last=LAST_STAMP
            )
            .group_by("series", "period")
            .agg(totals)
            for runs in self.scan.pages(self.inputs.calendar, *self.plausible_span)
        ]
        if not pages:
            raise _no_bars(self)
        return pl.concat(pages).group_by("series", "period").agg(totals)


@contextmanager
def scanned_side(name: str, settings: Settings, now: int, workers: Workers) -> Iterator[Side]:
    with speaking_of(name):
        inputs = find_inputs(settings, now)
    with closing(Scans(inputs, workers)) as scans:
        side = Side(name, inputs, scans.bars)
        with speaking_of(name):
            # The advice that `diagnose` gives about an empty input does not apply here.
            scans.bars.add(inputs.sources["bars"])
            if not scans.bars.files:
                raise _no_bars(side)
            scans.read("bars", inputs.sources["bars"])
            scans.require_one_size()
            if scans.bars.size > DAY:
                raise InputError(
                    f"{side.title} holds weekly or monthly bars, which compare does not take.",
                    "compare bars of a day or less, or diagnose each side on its own.",
                )
        yield side


def _no_bars(side: Side) -> InputError:
    settings = side.inputs.settings
    where = f" in {side.title}" if settings.bars else ""
    chosen = f" of {', '.join(settings.instrument)}" if settings.instrument else ""
    return InputError(
        f"Nothing was compared: there are no bars{chosen}{where}.",
        "check the download, and any --instrument or --as-of.",
    )

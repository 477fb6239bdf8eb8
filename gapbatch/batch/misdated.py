"""Misdated bars, as of 1970 or 2099: anomalies that lie outside every partition."""

from collections.abc import Iterator

import polars as pl

from gapbatch.bars import extent
from gapbatch.bars.runs import COUNT, SPACING, STAMP, bar_start
from gapbatch.bars.scan import renumbered
from gapbatch.batch.loading import Loader
from gapbatch.calendars.schedule import day_start
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.frames import conform
from gapbatch.core.schemas import ANOMALIES
from gapbatch.pipeline.tables import anomalies_table

_SCHEMA = pl.Schema(ANOMALIES)


def misdated_bars(loader: Loader) -> pl.DataFrame:
    scan, plan = loader.scans.bars, loader.plan
    calendar, window = plan.spec.calendar, plan.window
    start, end = extent.plausible_span(scan, calendar)
    start = min(start, day_start(calendar, window.first_day))
    end = max(end, day_start(calendar, window.last_day + 1))
    spool = scan.spools[calendar]
    pages = [*spool.pages(ALWAYS, start), *spool.pages(end, NEVER)]
    if not pages:
        return _SCHEMA.to_frame()
    misdated = renumbered(pl.concat(pages), loader.numbers).with_columns(
        day=STAMP // DAY,
        start=bar_start(scan.size),
        end=bar_start(scan.size) + (COUNT - 1) * SPACING + scan.size,
        bar_count=COUNT,
        anomaly=pl.lit("outside_session"),
    )
    return conform(anomalies_table(plan, misdated, loader.files), _SCHEMA)


def misdated_note(misdated: pl.DataFrame) -> Iterator[str]:
    for day, file in misdated.sort("start", "file").head(1)["session_date", "file"].iter_rows():
        yield (
            f"{misdated['bar_count'].sum():,} bar(s) lie in the future or a year from the others, "
            f"and fill no slot, such as one of {day} in {file}. Check their stamps."
        )

"""Stray stamps, such as 1970 or 2099: anomalies that lie outside every partition."""

import numpy as np
import pyarrow as pa

from gapbatch.bars import extent
from gapbatch.bars.runs import concatenate
from gapbatch.batch.loading import Loader
from gapbatch.calendars.schedule import day_start
from gapbatch.core.clock import ALWAYS, DAY, NEVER
from gapbatch.core.vocabulary import ANOMALY_KINDS
from gapbatch.pipeline.anomalies import Anomalies
from gapbatch.pipeline.tables import anomalies_table


def stray_anomalies(loader: Loader) -> pa.Table | None:
    scan, plan = loader.survey.bars, loader.plan
    calendar, window = plan.layout.calendar, plan.window
    start, end = extent.plausible_span(scan, calendar)
    start = min(start, day_start(calendar, window.first_day))
    end = max(end, day_start(calendar, window.last_day + 1))
    shelf, found = scan.shelves[calendar], []
    for lo, hi in ((ALWAYS, start), (end, NEVER)):
        runs = concatenate(list(shelf.batches(lo, hi, loader.renumber)))
        if len(runs):
            first = runs.stamp - runs.closes * (scan.size - 1)
            kind = np.full(len(runs), ANOMALY_KINDS.index("outside_session"))
            file = plan.distinct_files[0][runs.block]
            last = first + (runs.count - 1) * runs.step + scan.size
            found.append(
                Anomalies(kind, runs.series, runs.stamp // DAY, first, last, runs.count, file)
            )
    return (
        anomalies_table(plan, Anomalies(*map(np.concatenate, zip(*found, strict=True))), 0)
        if found
        else None
    )

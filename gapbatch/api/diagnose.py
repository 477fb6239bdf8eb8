"""`diagnose`: scan once, freeze a plan, and map the pipeline over its partitions."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gapbatch.api.result import Result
from gapbatch.batch import gate
from gapbatch.batch.single import diagnose_all
from gapbatch.core.schemas import TABLES
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Progress, open_workers
from gapbatch.store import parts
from gapbatch.store.folder import Folder, HeldParts, drafting


def diagnose(
    bars: Any = (),
    *,
    out: str | Path | None = None,
    executor: Any = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Diagnose every slot of some bars.

    `bars` are paths, globs, or polars, pandas or Arrow frames. Each flag of `gapbatch diagnose`
    is the keyword of the same name; `calendar` is required. `executor` takes any
    `concurrent.futures` executor or a Dask client. Bad input raises `InputError`.

    >>> result = gapbatch.diagnose("bars.csv", calendar="XNYS")
    >>> result.diagnoses.select("instrument", "slot_count", "classification").collect().rows()
    [('ACME', 2, 'unknown')]
    """
    parsed = Settings.parse({"bars": bars, **settings})
    gate.thresholds(parsed)
    with ExitStack() as stack:
        sink = HeldParts() if out is None else stack.enter_context(drafting(out))
        workers = stack.enter_context(open_workers(executor, scheduler, progress))
        record = diagnose_all(parsed, workers, sink)
        if isinstance(sink, Folder):
            sink.publish(record)
    return Result(record, lambda table: parts.scan(sink.parts(table), TABLES[table]))

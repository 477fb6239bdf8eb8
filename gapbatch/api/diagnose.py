"""`diagnose`: scan once, freeze a plan, and map the pipeline over its partitions."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.api.result import Result
from gapbatch.batch import gate, summary
from gapbatch.batch.inputs import Survey
from gapbatch.batch.loading import Loader, claims_of, unmatched_sources
from gapbatch.batch.mapping import run_days
from gapbatch.batch.misreadings import require_sensible_reading
from gapbatch.batch.planning import check_window_early, make_plans
from gapbatch.batch.record import make_record
from gapbatch.batch.strays import stray_anomalies
from gapbatch.core import arrays, clock
from gapbatch.core.schemas import TABLES
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Progress, open_workers
from gapbatch.evidence.gather import evidence_table
from gapbatch.incidents import judging as incidents
from gapbatch.incidents.dossier import Watch
from gapbatch.pipeline.tally import Tally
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
    """
    parsed = Settings.parse({"bars": bars, **settings})
    gate.thresholds(parsed)
    with ExitStack() as stack:
        sink = HeldParts() if out is None else stack.enter_context(drafting(out))
        workers = stack.enter_context(open_workers(executor, scheduler, progress))
        survey = stack.enter_context(closing(Survey(parsed, workers, time.time_ns() // 1000)))
        record = _run(survey, sink)
        if isinstance(sink, Folder):
            sink.publish(record)
    return Result(record, lambda table: parts.scan(sink.parts(table), TABLES[table]))


def _run(survey: Survey, sink: HeldParts | Folder) -> dict[str, Any]:
    check_window_early(survey)
    digests = survey.read_everything()
    gate.require_possible(survey.settings, digests.get("evidence"))
    evidence = evidence_table(digests, survey.context)
    del digests
    plans, _ = make_plans(survey)
    loaders = [Loader(survey, plan, evidence, claims_of(survey, plan, evidence)) for plan in plans]
    gate.require_matched(survey.settings, unmatched_sources(loaders))
    tally, written = Tally(), set[str]()
    found = incidents.ranked(
        [_run_market(number, loader, sink, tally, written) for number, loader in enumerate(loaders)]
    )
    require_sensible_reading(survey, tally)
    _write_strays(loaders, sink, tally, written)
    whole = {"evidence": evidence, "incidents": found}
    # Every table has a part, so that a reader's glob always matches.
    for table in TABLES.keys() - written:
        sink.put(
            table,
            "part-0.parquet",
            parts.encode(whole.get(table, pl.Schema(TABLES[table]).to_frame())),
        )
    counts = summary.summarise(survey, plans, tally, found, evidence, unmatched_sources(loaders))
    return make_record(survey, plans, counts | {"failed": gate.failures(survey.settings, counts)})


def _run_market(
    number: int, loader: Loader, sink: HeldParts | Folder, tally: Tally, written: set[str]
) -> pl.DataFrame:
    """Write one calendar's partitions. Returns its incidents."""
    window, watch = loader.plan.window, Watch(loader.plan.series.height)
    for (first, _), outcome in run_days(loader, [(window.first_day, window.last_day)]):
        for table, encoded in outcome.tables.items():
            for index, data in enumerate(encoded):
                sink.put(table, f"part-{clock.day_date(first)}-{number}-{index:04}.parquet", data)
        written.update(outcome.tables)
        tally.add(outcome.tally)
        watch.add(outcome.suspects)
    return incidents.find_incidents(loader.plan, watch)


def _write_strays(
    loaders: Sequence[Loader], sink: HeldParts | Folder, tally: Tally, written: set[str]
) -> None:
    for number, loader in enumerate(loaders):
        if strays := stray_anomalies(loader):
            sink.put("anomalies", f"part-strays-{number}.parquet", parts.encode(strays))
            written.add("anomalies")
            tally.anomalies["outside_session"] += int(arrays.to_series(strays["bar_count"]).sum())

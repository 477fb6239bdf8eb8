"""Running a file's jobs, each in a commit of its own."""

import time
from contextlib import closing
from datetime import date
from functools import partial
from typing import Any

from gapbatch.batch import gate, summary
from gapbatch.batch.inputs import find_inputs
from gapbatch.batch.scans import Scans
from gapbatch.batch.single import diagnose_all
from gapbatch.core import clock
from gapbatch.core.config import Config, read_config
from gapbatch.core.errors import InputError
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Workers
from gapbatch.nightly.carryover import Carryover, Mode
from gapbatch.nightly.night import Night
from gapbatch.store.folder import HeldParts
from gapbatch.store.manifests import Transaction, commit
from gapbatch.store.objects import open_objects

When = str | date | None


def clock_at(as_of: When) -> int:
    """The given instant, or now. A store's clock must never be set ahead."""
    now = time.time_ns() // 1000
    given = Settings.parse({"calendar": "", "as_of": as_of}).as_of
    if given and clock.micros(given) > now + clock.HOUR:
        raise InputError(
            f"--as-of {as_of} is in the future.", "give a time that has come, or leave it out."
        )
    return clock.micros(given) if given else now


def run_jobs(
    config: Config, job: str | None, as_of: When, mode: Mode, workers: Workers
) -> dict[str, Any]:
    """A job with bad input does not stop the others. Its error is raised once they have run."""
    chosen, objects = config.chosen(job), open_objects(config.store)
    clock_at(as_of)
    summaries, errors = {}, []
    for name in (name for name, settings in chosen.items() if settings.active):
        try:
            summaries[name] = commit(objects, partial(_night, config, name, as_of, workers, mode))
        except InputError as error:
            named = InputError(f"Job {name!r}: {error.problem}", error.fix)
            errors.append(named if len(chosen) > 1 else error)
    if errors:
        raise UnfinishedRun(
            InputError(" ".join(error.problem for error in errors), errors[0].fix),
            _combined(summaries),
        )
    return _combined(summaries) | {"inactive": sorted(chosen.keys() - summaries.keys())}


class UnfinishedRun(InputError):
    """A job had bad input. `summary` holds what the other jobs found and committed."""

    def __init__(self, cause: InputError, found: dict[str, Any]) -> None:
        super().__init__(cause.problem, cause.fix)
        self.summary = found


def _night(
    config: Config,
    name: str,
    as_of: When,
    workers: Workers,
    mode: Mode,
    transaction: Transaction,
) -> dict[str, Any]:
    job, now, latest = config.jobs[name], clock_at(as_of), transaction.base.latest_run_time
    # Another machine's clock may be a little ahead.
    now = now if as_of else max(now, latest)
    settings = job.model_copy(update={"end": "latest", "as_of": clock.instant(now)})
    gate.thresholds(settings)
    if now < latest:
        past: dict[str, Any] = diagnose_all(settings, workers, HeldParts())["summary"]
        past["notes"].append(
            f"Not committed: the store already knows more, as of {clock.iso(latest)}."
        )
        return past | {"job": name, "run": None, "versioned_sessions": 0}
    _take_over(transaction, config, name)
    latest_at = None if mode.new_sessions else transaction.base.jobs.get(name, {}).get("latest_at")
    inputs = find_inputs(settings, time.time_ns() // 1000, may_be_empty=True, latest_at=latest_at)
    earlier = Carryover(transaction, name, job, mode)
    with closing(Scans(inputs, workers, earlier.state.get("bar_size"))) as scans:
        news = Night(inputs, scans, earlier, config.path.parent).stage()
    transaction.jobs[name]["config"] = str(config.path)
    return news


def _take_over(transaction: Transaction, config: Config, name: str) -> None:
    """A new job with the bars of one that has left the file is that job, renamed."""
    stored, bars = transaction.base.jobs, list(config.jobs[name].bars)
    left = [
        old
        for old, job in stored.items()
        if old not in config.jobs and job["settings"].get("bars") == bars
    ]
    if (
        name not in stored
        and left
        and config.path.exists()
        and left[0] not in read_config(config.path).jobs
    ):
        stored[name] = transaction.jobs[name] = transaction.jobs.pop(left[0])
        del stored[left[0]]


def _combined(summaries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    named = [
        job | {"failed": [f"{name}: {failure}" for failure in job["failed"]]}
        for name, job in summaries.items()
    ]
    return summary.combined(named) | {"jobs": summaries}

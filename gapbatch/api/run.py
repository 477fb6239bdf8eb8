"""`run`: each job's night, committed to the store."""

import time
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from gapbatch.api.diagnose import diagnose
from gapbatch.batch import gate, summary
from gapbatch.batch.inputs import Survey
from gapbatch.core import clock
from gapbatch.core.config import DEFAULT_FILE, Config, read_config
from gapbatch.core.errors import InputError
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Progress, Workers, open_workers
from gapbatch.nightly.memory import Memory, Mode
from gapbatch.nightly.night import Night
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


def run(
    config: str | Path | Config = DEFAULT_FILE,
    job: str | None = None,
    as_of: When = None,
    *,
    rescan: bool = False,
    rebuild: bool = False,
    new_sessions: bool = True,
    executor: Any = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Run the active jobs of a gapbatch.toml, or one of them, and commit each to the store.

    Returns the counts of what is new, over all jobs, with each job's own summary under "jobs".
    A job with bad input does not stop the others; its error is raised once they have run.
    Without `new_sessions`, only the sessions that earlier runs reached are looked at again.
    """
    config = config if isinstance(config, Config) else read_config(config)
    chosen, objects = config.chosen(job), open_objects(config.store)
    clock_at(as_of)
    summaries, errors = {}, []
    with open_workers(executor, scheduler, progress) as workers:
        for name in (name for name, settings in chosen.items() if settings.active):
            try:
                summaries[name] = commit(
                    objects,
                    partial(
                        _night, config, name, as_of, workers, Mode(rescan, rebuild, new_sessions)
                    ),
                )
            except InputError as error:
                errors.append(
                    InputError(f"Job {name!r}: {error.problem}", error.fix)
                    if len(chosen) > 1
                    else error
                )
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
        keys = job.model_fields_set & Settings.model_fields.keys() | {"end", "as_of"}
        past = diagnose(
            executor=workers.executor, **{key: getattr(settings, key) for key in keys}
        ).summary()
        past["notes"].append(
            f"Not committed: the store already knows more, as of {clock.iso(latest)}."
        )
        return past | {"job": name, "run": None, "versioned_sessions": 0}
    _take_over(transaction, config, name)
    with closing(Survey(settings, workers, time.time_ns() // 1000, may_be_empty=True)) as survey:
        if not mode.new_sessions and name in transaction.base.jobs:
            survey.latest_at = transaction.base.jobs[name]["latest_at"]
        news = Night(Memory(transaction, name, job, mode), survey, config.path.parent).run()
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

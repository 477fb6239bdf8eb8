"""Running a file's jobs, each in a commit of its own."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from gapbatch.bars.naming import is_reply
from gapbatch.batch import gate, summary
from gapbatch.batch.inputs import Inputs, find_inputs
from gapbatch.batch.scans import BadSourceError, Scans
from gapbatch.core import clock
from gapbatch.core.config import Config, Job, read_config
from gapbatch.core.errors import InputError
from gapbatch.core.fields import source_name
from gapbatch.core.settings import Settings
from gapbatch.core.workers import Workers
from gapbatch.nightly import notifying
from gapbatch.nightly.alert_tables import stage_tables
from gapbatch.nightly.alerts import alert_rows
from gapbatch.nightly.carryover import Carryover, Mode
from gapbatch.nightly.databases import with_versions
from gapbatch.nightly.messages import news_message
from gapbatch.nightly.night import Night
from gapbatch.nightly.publishing import publish, require_outlets
from gapbatch.nightly.replies import Replies
from gapbatch.nightly.staleness import reading_digest
from gapbatch.sources.source import Source
from gapbatch.store import damage
from gapbatch.store.manifests import Transaction, commit, read_snapshot
from gapbatch.store.objects import open_objects

When = str | date | None
_SKEW = 5 * clock.MINUTE
# More are a fault of the job, not of its files.
_MOST_BAD_FILES = 10


def clock_at(as_of: When) -> int:
    """The given instant, or now. A store's clock must never be set ahead."""
    now = time.time_ns() // 1000
    given = Settings.parse({"calendar": "", "as_of": as_of}).as_of
    if given and clock.micros(given) > now + clock.HOUR:
        raise InputError(
            f"--as-of {as_of} is in the future.", "give a time that has come, or leave it out."
        )
    return clock.micros(given) if given else now


def require_not_behind(now: int, as_of: When, last_run: int) -> int:
    """The clock to work by. Another machine's may be a little ahead."""
    if now < last_run - (0 if as_of else _SKEW):
        raise InputError(
            f"The clock says {clock.iso(now)}, which is before the store's last run, at "
            f"{clock.iso(last_run)}.",
            "set the clock or --as-of right. If that run's was wrong, run with --rebuild. "
            "To look back, use `export --as-of`.",
        )
    return max(now, last_run)


def run_jobs(
    config: Config, job: str | None, as_of: When, mode: Mode, workers: Workers
) -> dict[str, Any]:
    """A job with bad input does not stop the others. Its error is raised once they have run."""
    chosen = config.chosen(job)
    clock_at(as_of)
    summaries, errors = dict[str, Any](), []
    for name in (name for name, settings in chosen.items() if settings.active):
        news, faults = _run_job(config, name, as_of, mode, workers)
        faults = publish(config, name, news, faults, is_a_run=mode.new_sessions)
        summaries |= {name: news} if news else {}
        prefix = f"Job {name!r}: " if len(chosen) > 1 else ""
        errors += [InputError(prefix + fault.problem, fault.fix) for fault in faults]
    if errors:
        problem = " ".join(error.problem for error in errors)
        raise UnfinishedRun(problem, errors[0].fix, _combined(summaries))
    return _combined(summaries) | {"inactive": sorted(chosen.keys() - summaries.keys())}


class UnfinishedRun(InputError):
    """A job had bad input. `summary` holds what was found and committed all the same."""

    def __init__(self, problem: str, fix: str, summary: dict[str, Any] | None = None) -> None:
        super().__init__(problem, fix)
        self.summary = summary


def _run_job(
    config: Config, name: str, as_of: When, mode: Mode, workers: Workers
) -> tuple[dict[str, Any] | None, list[InputError]]:
    """A file that cannot be read is set aside, so that it does not stop every later night."""
    objects, bad = open_objects(config.store), list[BadSourceError]()
    # These are told of in the summary, and however many there are, they are no error.
    bad_replies: dict[str, str] = {}
    read = partial(damage.mended, name) if mode.rebuild else read_snapshot
    while True:
        try:
            night = partial(_night, config, name, as_of, workers, mode, bad, bad_replies)
            with damage.naming_damage(lambda: damage.part_addresses(read_snapshot(objects))):
                return commit(objects, night, read), list(bad)
        except BadSourceError as error:
            if is_reply(error.source) and error.source not in bad_replies:
                bad_replies[error.source] = error.problem
                continue
            if len(bad) == _MOST_BAD_FILES or error.source in (one.source for one in bad):
                return None, [bad[0]]
            bad.append(error)
        except InputError as error:
            return None, [*bad[:1]] or [error]


def _night(
    config: Config,
    name: str,
    as_of: When,
    workers: Workers,
    mode: Mode,
    bad: Sequence[BadSourceError],
    bad_replies: dict[str, str],
    transaction: Transaction,
) -> dict[str, Any]:
    old_name = _take_over(transaction, config, name)
    job, base, now = config.jobs[name], transaction.base, clock_at(as_of)
    last_run = base.jobs.get(name, {})
    if last_run and not mode.rebuild:
        now = require_not_behind(now, as_of, last_run["as_of"])
    settings = job.model_copy(
        update={"bars": job.all_bars, "end": "latest", "as_of": clock.instant(now)}
    )
    gate.thresholds(settings)
    require_outlets(job)
    latest_at = None if mode.new_sessions else last_run.get("latest_at")
    inputs = find_inputs(settings, time.time_ns() // 1000, may_be_empty=True, latest_at=latest_at)
    state = base.state(name)
    forgets = mode.rescan or mode.rebuild or state.get("reading") != reading_digest(job)
    replies = Replies(with_versions(inputs), state, config.path.parent, forgets)
    replies.check(bad_replies, None if mode.rebuild else state.get("bar_size"), workers)
    inputs, unreadable = _set_aside(replies.sound_inputs, {error.source for error in bad})
    # A rebuild lets the files show their bar size afresh.
    infers = mode.rebuild and inputs.sources["bars"]
    size = None if infers else state.get("bar_size")
    with closing(Scans(inputs, workers, size)) as scans:
        if infers:
            scans.read("bars", inputs.sources["bars"])
        earlier = Carryover(transaction, name, job, mode, scans.bars.size)
        earlier.rejected_replies = replies.stored()
        night = Night(inputs, unreadable, scans, earlier, config.path.parent)
        if bad and mode.new_sessions and not (last_run and night.goes_on_without_them):
            raise InputError(bad[0].problem, bad[0].fix)
        lost = [f"{key} was damaged, and was left out." for key in base.lost]
        news = night.stage([*lost, *replies.notes()]) | {"rejected_replies": replies.problems}
    transaction.jobs[name]["config"] = str(config.path)
    news |= {"renamed_from": old_name} if old_name else {}
    return _with_alerts(transaction, config, night, news)


def _with_alerts(
    transaction: Transaction, config: Config, night: Night, news: dict[str, Any]
) -> dict[str, Any]:
    """Stage what the alerts remember, and the message that is to follow the commit."""
    name, job = news["job"], config.jobs[news["job"]]
    assert night.roster is not None
    news = news | {"alerts": alert_rows(night.settled.alerts, night.roster, name)}
    message = news_message(news, config.path, bool(job.fetch)) if job.notify else None
    outbox = notifying.queued(transaction, name, message)
    stage_tables(transaction, name, known=night.settled.known, outbox=outbox)
    return news


def _set_aside(inputs: Inputs, names: set[str]) -> tuple[Inputs, dict[str, list[Source]]]:
    given = inputs.sources.items()
    sound = {flag: [one for one in some if one.name not in names] for flag, some in given}
    aside = {flag: [one for one in some if one.name in names] for flag, some in given}
    return replace(inputs, sources=sound), aside


def _take_over(transaction: Transaction, config: Config, name: str) -> str | None:
    """A new job with the bars of one that has left the file is that job. Returns its old name."""
    stored, bars = transaction.base.jobs, list(map(source_name, config.jobs[name].bars))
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
        _require_refetches(stored[left[0]]["settings"].get("refetched"), config.jobs[name])
        stored[name] = transaction.jobs[name] = transaction.jobs.pop(left[0])
        del stored[left[0]]
        return left[0]
    return None


def _require_refetches(folder: str | None, renamed: Job) -> None:
    if folder and folder != renamed.refetched and any(Path(folder).glob("*.parquet")):
        raise InputError(
            f"The job was renamed, and its refetched bars are still in {folder}.",
            f"move them to {renamed.refetched}.",
        )


def _combined(summaries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    named = [
        job | {"failed": [f"{name}: {failure}" for failure in job["failed"]]}
        for name, job in summaries.items()
    ]
    counts = {
        key: sum(job[key] for job in summaries.values()) for key in ("arrived", "reclassified")
    }
    alerts = [alert for job in summaries.values() for alert in job["alerts"]]
    return summary.combined(named) | counts | {"alerts": alerts, "jobs": summaries}

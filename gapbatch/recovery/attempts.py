"""One job's round of requests: each attempt is committed before anything is fetched."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from gapbatch.core import clock
from gapbatch.core.config import Job
from gapbatch.core.json_rows import as_json_rows
from gapbatch.ledger import actions
from gapbatch.recovery import claims
from gapbatch.recovery.fetchers import Ending, Fetcher, Request
from gapbatch.recovery.provider import MOST_FAILURES, Provider, provider_of, remember
from gapbatch.store.manifests import Transaction, commit, read_snapshot
from gapbatch.store.objects import Objects

_REJECTED = "its reply was left out"


@dataclass
class _Attempt:
    # One row.
    request: pl.DataFrame
    claimed_at: int
    ending: Ending


class Round:
    def __init__(
        self, objects: Objects, name: str, job: Job, fetcher: Fetcher, now: Callable[[], int]
    ) -> None:
        self._objects, self._name, self._job = objects, name, job
        self._fetcher, self._now = fetcher, now
        self._before = provider_of(read_snapshot(objects), name)
        self._attempts: list[_Attempt] = []
        self.notes: list[str] = []
        # What the provider said of a bad key.
        self.refusal: str | None = None

    @property
    def made(self) -> list[dict[str, Any]]:
        return [
            as_json_rows(one.request)[0] | {"outcome": one.ending.outcome, "note": one.ending.note}
            for one in self._attempts
        ]

    def make(self, requests: pl.DataFrame) -> None:
        """Claim, fetch and record one at a time, so that a crash costs one attempt at most."""
        this_round = Provider()
        for done, planned in enumerate(requests.iter_slices(1), start=1):
            request, claimed_at = self._claim_in_turn(planned)
            if request.is_empty():
                continue
            asked_at = _real_time()
            ending = self._fetcher(Request(**request.row(0, named=True)))
            self._attempts.append(attempt := _Attempt(request, claimed_at, ending))
            commit(self._objects, partial(self._record, attempt, asked_at, self._now()))
            if ending.bad_key:
                self.refusal = ending.note
                return
            this_round = this_round.after(ending.outcome)
            if ending.outcome == "throttled" or this_round.is_down:
                why = f"{MOST_FAILURES} failures in a row" if this_round.is_down else "throttling"
                left = requests.height - done
                self.notes.append(
                    f"Job {self._name} stopped after {why}, with {left:,} left to ask for. "
                    "Its last request cost no attempt."
                )
                return

    def _claim_in_turn(self, planned: pl.DataFrame) -> tuple[pl.DataFrame, int]:
        """The pace is kept in the store, so that it holds across rounds and processes."""
        pace = self._job.requests_per_minute
        while True:
            last = provider_of(read_snapshot(self._objects), self._name).asked_at if pace else None
            if pace and last:
                # Another machine's clock may be ahead.
                passed = max(0, _real_time() - last) / clock.SECOND
                time.sleep(max(0, 60 / pace - passed))
            now = self._now()
            request = commit(self._objects, partial(self._claim, planned, last, now))
            if request is not None:
                return request, now

    def _claim(
        self, planned: pl.DataFrame, last: int | None, now: int, transaction: Transaction
    ) -> pl.DataFrame | None:
        """None if another writer has taken the turn that followed the `last` request."""
        if last not in (None, provider_of(transaction, self._name).asked_at):
            return None
        remember(transaction, self._name, asked_at=_real_time())
        return claims.claim(transaction, {self._name: self._job}, now, planned)

    def _record(self, attempt: _Attempt, asked_at: int, now: int, transaction: Transaction) -> None:
        latest = max(asked_at, provider_of(transaction, self._name).asked_at)
        remember(transaction, self._name, asked_at=min(latest, _real_time()))
        rows = self._rows(attempt, now, transaction).filter(pl.col("lease_until_ms").is_not_null())
        claims.record(transaction, {self._name: self._job}, now, rows, attempt.ending)

    def _rows(self, attempt: _Attempt, now: int, transaction: Transaction) -> pl.DataFrame:
        request, jobs = attempt.request, {self._name: self._job}
        ids = request[0, "gap_ids"].to_list()
        rows = claims.asked_rows(transaction.base, jobs, now, request)
        # Only rows that a run has since replaced, or put on hold, are worth a search of the rest.
        if set(rows.filter(~pl.col("resolved"))["gap_id"]) != set(ids):
            rows = claims.descendants(transaction.base, jobs, now, ids, request)
        # If the lease ran out and another writer claimed the row, the attempt is now theirs.
        return rows.filter(last_attempt_ms=attempt.claimed_at // clock.MILLISECOND)

    def reject(self, replies: Mapping[str, str]) -> None:
        """Count as failures the requests whose replies a scan has left out, given by name.

        A provider that is down may answer every request with a page that says so.
        """
        provider, failed = self._before, []
        for attempt in self._attempts:
            stem, outcome = attempt.request[0, "file_stem"], attempt.ending.outcome
            if outcome in ("delivered", "empty") and any(stem in name for name in replies):
                attempt.ending = Ending("failed", _REJECTED)
                failed.append((attempt, provider.after("failed").is_down))
            provider = provider.after(attempt.ending.outcome)
        for attempt, given_back in failed:
            change = partial(self._fail, attempt, given_back, provider.failures, self._now())
            commit(self._objects, change)

    def _fail(
        self, attempt: _Attempt, given_back: bool, failures: int, now: int, transaction: Transaction
    ) -> None:
        remember(transaction, self._name, failures=failures)
        changes = actions.record("failed", _REJECTED, given_back, now // clock.MILLISECOND)
        rows = self._rows(attempt, now, transaction).filter(~pl.col("resolved"))
        jobs, entry = {self._name: self._job}, {"operation": "record"}
        claims.change_rows(transaction, jobs, now, rows, lambda _: changes, entry)


def _real_time() -> int:
    return time.time_ns() // 1000

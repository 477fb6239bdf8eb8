"""One job's ledger within a transaction.

Rows that may yet be recovered get parts of their own, since most of a thin market's rows are on
hold and a claim should not rewrite them. Each entry says whether it is `active` in that sense, and
when the clock alone next changes one of its rows (`wake_ms`). A change to some of a part's rows is
stored as an amendment to it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial

import polars as pl

from gapbatch.core.schemas import LEDGER, SERIES_DAY
from gapbatch.ledger.rows import END_MS, START_MS
from gapbatch.ledger.rules import Rules, count_statuses, next_change_ms, with_state
from gapbatch.ledger.worth import LOOKS_THIN, with_thin_hints
from gapbatch.store import amendments, index, parts
from gapbatch.store.index import Entry
from gapbatch.store.manifests import Transaction

_EXTENT = (START_MS, END_MS, "missing_bars_count")
# A part is written afresh once its amendments hold half as many rows as it has, and this many.
_MANY_ROWS = 1000
# Sessions with more changed rows get new parts, which bounds the memory.
_MOST_CHANGES = 50_000
ACTIVE = pl.col("status").is_in(["pending", "open"]) & pl.col("hold").is_null()


class Ledger:
    def __init__(self, transaction: Transaction, job: str, rules: Rules, now_ms: int) -> None:
        self._transaction, self.rules, self._now_ms = transaction, rules, now_ms
        self.entries: list[Entry] = transaction.jobs.get(job, {}).get("ledger", [])
        # Rows that are new, or whose status changed, by their status now.
        self.news: Counter[str] = Counter()

    def scan(self, calendar: str, days: Collection[int]) -> pl.LazyFrame:
        return index.scan(
            self._transaction.base, index.within(self.entries, calendar, days), LEDGER
        )

    def replace(
        self,
        calendar: str,
        days: Collection[int],
        batches: Iterable[tuple[pl.DataFrame, pl.DataFrame]],
    ) -> None:
        """Replace some days' rows, given in batches of (new, old), if that changes any."""
        drafts, ids, fresh, old_count = [], pl.Series(dtype=pl.String), [], 0
        for unstated, old in batches:
            rows = self._stated(unstated, old)
            drafts += self._drafts(calendar, rows)
            old_count += old.height
            if len(ids) <= _MOST_CHANGES:
                stale, changed = _changes(old, rows)
                ids.append(stale)
                fresh.append(changed)
        if len(ids) > min(_MOST_CHANGES, old_count / 2):
            self.entries = index.without(self.entries, calendar, days)
            self.entries += [self._put(*draft) for draft in drafts]
        elif len(ids):
            self._exchange(calendar, days, ids, pl.concat(fresh))

    def replace_some(
        self, calendar: str, days: Collection[int], new: pl.DataFrame, old: pl.DataFrame
    ) -> None:
        """Replace a few of some days' rows, and leave the others where they are."""
        self._exchange(calendar, days, *_changes(old, self._stated(new, old)))

    def _exchange(
        self, calendar: str, days: Collection[int], ids: pl.Series, fresh: pl.DataFrame
    ) -> None:
        """Take these ids out. Put each fresh row where it or its parent was, or in a new part."""
        near = {part["key"] for part in index.within(self.entries, calendar, days)}
        is_stale = pl.col("gap_id").is_in(ids.implode())
        for part in [part for part in self.entries if part["key"] in near]:
            rows = self._rows(part)
            theirs = rows.select("gap_id").filter(is_stale).collect()["gap_id"]
            if len(theirs):
                belongs = pl.any_horizontal(
                    pl.col("gap_id", "parent_gap_id").is_in(theirs.implode())
                ).fill_null(False)
                old = rows.collect()
                # Amending a part sets when it is next woken, so none of its rows may be overdue.
                kept = self._stated(old.filter(~is_stale), old)
                self._amend(part, old, pl.concat([kept, fresh.filter(belongs)]))
                fresh = fresh.filter(~belongs)
        self.entries = self.entries + [self._put(*draft) for draft in self._drafts(calendar, fresh)]

    def update(self, part: Entry, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Store what the change or the clock alters in one part. It may add or remove rows."""
        old = self._rows(part).collect()
        self._amend(part, old, self._stated(change(old), old))

    def _rows(self, part: Entry) -> pl.LazyFrame:
        return index.scan(self._transaction.base, [part], LEDGER)

    def _amend(self, part: Entry, old: pl.DataFrame, rows: pl.DataFrame) -> None:
        changes = amendments.between(old, rows)
        if changes.is_empty():
            part |= self._outlook(rows)
            return
        amended = changes.height + sum(count for _, count in part.get("amendments", []))
        if amended >= max(_MANY_ROWS, rows.height / 2):
            new = self._put(*self._draft(part["calendar"], rows))
        else:
            put = partial(self._transaction.put, "ledger", suffix=amendments.SUFFIX)
            listed = amendments.appended(self._transaction.base.objects, part, changes, put)
            new = part | self._outlook(rows) | {"amendments": listed}
        self.entries = [new if one is part else one for one in self.entries]

    def follow_losses(self, losses: pl.DataFrame, changed: pl.DataFrame) -> None:
        """Bring the holds on thin rows into line with the losses, on the `changed` series-days."""
        days = set(changed["session_date"].to_physical())
        for part in [part for part in self.entries if not days.isdisjoint(part["days"])]:
            judged = partial(with_thin_hints, losses=losses.filter(index.on_days(part["days"])))
            thin = self._rows(part).filter(LOOKS_THIN).join(changed.lazy(), SERIES_DAY, "semi")
            theirs = thin.select(*SERIES_DAY, *_EXTENT, "hint", "resolved").collect()
            if not judged(theirs).equals(theirs):
                self.update(part, judged)

    def forget_the_future(self, calendar: str, last_day: int) -> None:
        """Undo what was done under a clock that was ahead."""
        later = {day for part in self.entries for day in part["days"] if day > last_day}
        self.entries = index.without(self.entries, calendar, later)
        ahead = pl.col("last_attempt_ms") > self._now_ms
        times = (
            pl.col("last_attempt_ms", "retry_at_ms").clip(None, self._now_ms),
            pl.when(~ahead).then("lease_until_ms"),
        )
        for part in [part for part in self.entries if part["calendar"] == calendar]:
            self.update(part, lambda rows: rows.with_columns(times))

    def wake(self, everything: bool) -> None:
        """Bring up to date the rows whose time has come, or all."""
        for part in list(self.entries):
            if everything or (part["wake_ms"] or self._now_ms + 1) <= self._now_ms:
                self.update(part, lambda rows: rows)

    def _stated(self, rows: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
        stated = with_state(rows, self.rules, self._now_ms)
        new = stated.select("gap_id", "status", "hold").join(old, ["gap_id", "status"], "anti")
        self.news.update(count_statuses(new.lazy()))
        return stated

    def _outlook(self, rows: pl.DataFrame) -> Entry:
        upcoming = next_change_ms(self.rules)
        wake = upcoming.filter(upcoming > self._now_ms).min()
        return rows.select(wake_ms=wake, active=ACTIVE.any()).row(0, named=True)

    def _drafts(self, calendar: str, rows: pl.DataFrame) -> list[tuple[Entry, bytes]]:
        halves = (rows.filter(ACTIVE), rows.filter(~ACTIVE))
        return [self._draft(calendar, half) for half in halves if half.height]

    def _draft(self, calendar: str, rows: pl.DataFrame) -> tuple[Entry, bytes]:
        entry = index.entry("", calendar, rows["session_date"].to_physical().unique())
        return entry | self._outlook(rows), parts.encode(rows)

    def _put(self, entry: Entry, data: bytes) -> Entry:
        return entry | {"key": self._transaction.put("ledger", data)}


def _changes(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """The ids of the rows that came, went or changed, and the new rows among those."""
    changes = amendments.between(old, new) if old.height else new
    return changes["gap_id"], new.join(changes, "gap_id", "semi", maintain_order="left")

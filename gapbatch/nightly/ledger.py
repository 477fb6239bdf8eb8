"""One job's ledger within a transaction."""

from collections.abc import Collection

import polars as pl

from gapbatch.ledger.rules import Rules, next_change_ms, with_state
from gapbatch.schemas import LEDGER
from gapbatch.store import index
from gapbatch.store.index import Entry
from gapbatch.store.manifests import Transaction


class Ledger:
    """Each entry also has `wake_ms`: when the clock alone next changes one of its rows."""

    def __init__(self, transaction: Transaction, job: str, rules: Rules, now_ms: int) -> None:
        self._transaction, self._rules, self._now_ms = transaction, rules, now_ms
        self.entries: list[Entry] = transaction.jobs.get(job, {}).get("ledger", [])

    def read(self, calendar: str, days: Collection[int]) -> pl.DataFrame:
        return index.scan(
            self._transaction.base, index.within(self.entries, calendar, days), LEDGER
        ).collect()

    def write(
        self, calendar: str, days: Collection[int], rows: pl.DataFrame, old: pl.DataFrame
    ) -> pl.DataFrame:
        """Replace some days' rows, if that changes any. Returns the rows in their present state."""
        key = ("gap_start_open_time_ms", "gap_id")
        rows = with_state(rows, self._rules, self._now_ms).sort(key)
        upcoming = next_change_ms(self._rules)
        wake = rows.select(upcoming.filter(upcoming > self._now_ms).min()).item()
        if rows.height != old.height or not rows.equals(old.sort(key)):
            self.entries = index.without(self.entries, calendar, days)
            if rows.height:
                held = rows["session_date"].to_physical().unique()
                self.entries.append(
                    index.entry(self._transaction.put("ledger", rows), calendar, held)
                    | {"wake_ms": wake}
                )
        return rows

    def wake(self, everything: bool) -> pl.DataFrame:
        """Bring up to date the rows whose time has come, or all. Returns those whose status changed."""
        changed = [pl.Schema(LEDGER).to_frame()]
        for part in list(self.entries):
            if everything or (part["wake_ms"] or self._now_ms + 1) <= self._now_ms:
                days = set(part["days"])
                old = self.read(part["calendar"], days)
                changed.append(newly_stated(self.write(part["calendar"], days, old, old), old))
        return pl.concat(changed)


def newly_stated(rows: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    return rows.join(old, ["gap_id", "status"], "anti")

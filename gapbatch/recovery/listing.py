"""Ledger rows as they stand now, a few sessions at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import polars as pl

from gapbatch.core.errors import InputError
from gapbatch.core.schemas import GAPS
from gapbatch.core.vocabulary import GAP_STATUSES, HELD
from gapbatch.ledger.rows import START_MS
from gapbatch.ledger.rules import STATUS_OR_HELD
from gapbatch.ledger.worth import has_losses, lost_bars
from gapbatch.nightly.ledger import ACTIVE
from gapbatch.queries.versions import stored_table
from gapbatch.recovery import claims
from gapbatch.store import index
from gapbatch.store.batches import by_time
from gapbatch.store.damage import naming_damage, part_addresses
from gapbatch.store.manifests import Snapshot

_ROWS_AT_ONCE = 50_000
_RANKED_ROWS = 10_000
_STATUSES = (*GAP_STATUSES, HELD)
_ALL = pl.lit(True)
_LOST = pl.col("lost_bars")
_COLUMNS = ["job", *GAPS, "hint", "outcome", "note", "blocked_by"]


@dataclass(frozen=True)
class Listing:
    snapshot: Snapshot
    jobs: claims.Jobs
    now: int
    # Each leaves out the other rows, unless it is empty.
    gap_ids: Sequence[str]
    statuses: Sequence[str]
    instruments: Sequence[str]

    def __post_init__(self) -> None:
        for unknown in set(self.statuses) - set(_STATUSES):
            raise InputError(
                f"--status: found {unknown!r}.", f"write one of {', '.join(_STATUSES)}."
            )

    def batches(self) -> Iterator[pl.DataFrame]:
        """First the rows that lost most, then the others that may be recovered, and then the rest;
        these by session and key. There is always one batch."""
        with naming_damage(partial(part_addresses, self.snapshot)):
            top, losers = pl.DataFrame(), self._losses().select("instrument").unique().collect()
            for rows in self._rows(ACTIVE, only_active=True, among=has_losses(losers)):
                top = (
                    pl.concat([top, rows.filter(_LOST > 0)])
                    .sort(-_LOST, START_MS, "gap_id")
                    .head(_RANKED_ROWS)
                )
            yield top
            unranked = ~pl.col("gap_id").is_in(top["gap_id"].implode())
            for keep, only_active in ((ACTIVE, True), (~ACTIVE, False)):
                yield from chain.from_iterable(
                    map(_in_order, self._rows(keep & unranked, only_active))
                )

    def count(self) -> int:
        with naming_damage(partial(part_addresses, self.snapshot)):
            return sum(rows.select(pl.len()).collect().item() for rows in self._queries(False))

    def _losses(self) -> pl.LazyFrame:
        return stored_table(self.snapshot, list(self.jobs), "losses")

    def _rows(
        self, keep: pl.Expr, only_active: bool, among: pl.Expr = _ALL
    ) -> Iterator[pl.DataFrame]:
        losses = self._losses()
        for query in chain.from_iterable(map(by_time, self._queries(only_active, among))):
            rows = query.filter(keep).select(_COLUMNS).collect()
            theirs = losses.filter(
                index.on_days(rows["session_date"].to_physical().unique())
            ).collect()
            yield rows.with_columns(lost_bars(rows, theirs).round(1))

    def _queries(self, only_active: bool, among: pl.Expr = _ALL) -> Iterator[pl.LazyFrame]:
        """`among` leaves rows out before their state is worked out."""
        ours = among & pl.col("instrument").is_in(self.instruments) if self.instruments else among
        wanted = STATUS_OR_HELD.is_in(self.statuses) if self.statuses else _ALL
        if self.gap_ids:
            rows = claims.descendants(self.snapshot, self.jobs, self.now, self.gap_ids)
            yield rows.lazy().filter(ours, wanted)
            return
        entries = {
            name: claims.may_be_due(self.snapshot, name, job)
            if only_active
            else self.snapshot.jobs[name]["ledger"]
            for name, job in self.jobs.items()
        }
        for days in list(index.day_batches(p for some in entries.values() for p in some)) or [[]]:
            yield pl.concat(
                claims.job_rows(
                    self.snapshot,
                    name,
                    job,
                    self.now,
                    ours,
                    index.within(entries[name], None, days),
                )
                for name, job in self.jobs.items()
            ).filter(wanted)


def _in_order(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Slices, since a sorted copy of the whole would double the memory."""
    # As one struct, the keys sort three times as fast.
    order = rows.select("session_date", START_MS, "gap_id").to_struct().arg_sort()
    for first in range(0, max(1, len(order)), _ROWS_AT_ONCE):
        yield rows[order[first : first + _ROWS_AT_ONCE]]

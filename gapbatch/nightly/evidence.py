"""Evidence files across runs: each is read once, and what it said is kept."""

import os
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from gapbatch.batch.inputs import Inputs
from gapbatch.core.pieces import Pieces, evenly
from gapbatch.evidence.gather import Extract
from gapbatch.nightly.carryover import Carryover
from gapbatch.nightly.catalog import file_key, file_version
from gapbatch.nightly.departures import emptied
from gapbatch.sources.source import Source

_INPUT = pl.col("input")


class EvidenceFiles:
    """Those of one flag. Their rows are stored together, each with the key of its `input`."""

    def __init__(
        self,
        flag: str,
        inputs: Inputs,
        unreadable: Collection[Source],
        earlier: Carryover,
        folder: Path,
    ) -> None:
        self._flag, self._earlier = flag, earlier
        self._sources = {file_key(one, folder): one for one in inputs.sources[flag]}
        self._listed = [os.path.relpath(one, folder) for one in getattr(inputs.settings, flag)]
        known = {} if earlier.mode.rescan else earlier.state.get("evidence", {}).get(flag, {})
        self._key: str | None = known.get("key")
        self._same_listing = known.get("sources") == self._listed
        # A version is None for a file that was archived.
        self._versions: dict[str, str | None] = dict(known.get("files", {}))
        self._unreadable = {file_key(one, folder) for one in unreadable}
        self.changed = {
            key: one
            for key, one in self._sources.items()
            if earlier.must_reread or self._versions.get(key) != file_version(one)
        }

    def rows(self, extracts: dict[str, Extract]) -> Pieces | None:
        """All that is known, given the extracts of the changed files by name. It uses them up."""
        if not (self._key or self.changed):
            return None
        fresh = []
        for key, one in self.changed.items():
            rows, withheld = extracts.pop(one.name)
            fresh.append(rows.with_text("input", key))
            self._versions[key] = "" if withheld else file_version(one)
        gone = self._versions.keys() - self._sources.keys() - self._unreadable
        old = [Pieces.of(self._still_known(self._key, gone, fresh))] if self._key else []
        rows = Pieces.joined([*old, *fresh])
        if fresh or gone:
            self._key = self._earlier.transaction.revise("memory", self._key, rows)
        return rows.without("input")

    def stored(self) -> dict[str, Any]:
        return {"files": self._versions, "key": self._key, "sources": self._listed}

    def _still_known(self, key: str, gone: set[str], fresh: list[Pieces]) -> Iterator[pl.DataFrame]:
        def unchanged() -> Iterator[pl.DataFrame]:
            stored = self._earlier.transaction.base.frames(key)
            return (rows.filter(~_INPUT.is_in(list(self.changed))) for rows in stored)

        archived: set[str] = set()
        if gone and self._same_listing:
            archived = self._archived(gone, chain(unchanged(), *(one.frames() for one in fresh)))
        self._versions = {key: v for key, v in self._versions.items() if key not in gone}
        self._versions |= dict.fromkeys(archived)
        for rows in unchanged():
            yield _not_restated(rows.filter(~_INPUT.is_in(list(gone - archived))), archived, fresh)

    def _archived(self, gone: set[str], frames: Iterator[pl.DataFrame]) -> set[str]:
        """Files older than all that stay. What any other said is withdrawn with it."""
        earlier = {key for key in gone if self._versions[key] is None}
        if self._earlier.job.archive or gone == earlier:
            return gone
        if not (self._sources or self._unreadable):
            raise emptied(self._flag)
        time, is_gone = pl.col("time"), _INPUT.is_in(list(gone))
        of_pieces = pl.concat(
            rows.group_by("input").agg(time=pl.max("start" if "start" in rows else "last"))
            for rows in frames
        )
        newest = of_pieces.group_by("input").max()
        return earlier | set(newest.filter(is_gone, time < time.filter(~is_gone).min())["input"])


def _not_restated(old: pl.DataFrame, archived: set[str], fresh: list[Pieces]) -> pl.DataFrame:
    """Archived rows that have come again in another file are that file's to correct."""
    theirs = old.filter(_INPUT.is_in(list(archived)))
    if theirs.is_empty() or not fresh:
        return old
    said = ["evidence_id"] if "evidence_id" in old else old.drop("file", "input").columns
    again = evenly(Pieces.joined(fresh).frames(*said))
    restated = pl.concat(theirs.join(rows, said, "semi", nulls_equal=True) for rows in again)
    return old.join(restated, [*said, "input"], "anti", nulls_equal=True, maintain_order="left")

"""Numbered manifests. Creating the next one, only if it is absent, is the commit."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

import polars as pl

from gapbatch.core import clock
from gapbatch.core.errors import InputError
from gapbatch.core.pieces import Pieces
from gapbatch.sources.source import POLARS_FAILURES
from gapbatch.store import long_tables, parts
from gapbatch.store.folder import FORMAT, require_known_format
from gapbatch.store.layers import Decode, next_layer, read_layers
from gapbatch.store.objects import DamagedError, Objects, damaged
from gapbatch.store.patches import compact_json
from gapbatch.store.upgrades import upgraded_manifest, upgraded_state

Outcome = TypeVar("Outcome")
# The name of every file that a transaction writes.
FILE_KEY = re.compile(
    r"\b[a-z_]+/(?P<commit>\d{10})-[0-9a-f]{12}\.(?:parquet|layer|json\.gz|json)",
)
# What is too long to repeat in each manifest, and is kept in a job's `details`.
DETAILS = ("settings", "ledger")
_MOST_TRIES = 100
_FAILURES = (InputError, OSError, *POLARS_FAILURES)


@dataclass(frozen=True)
class Snapshot:
    """The store as one commit left it. Number 0 is the empty store.

    For each job the manifest names two documents. Its `details` are its settings and its ledger's
    parts, which `read_snapshot` adds to its entry. Its `state` has its other tables and all that
    the next run needs.
    """

    objects: Objects
    manifest: dict[str, Any]
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The damaged files that a mended snapshot leaves out.
    lost: list[str] = field(default_factory=list)

    @property
    def number(self) -> int:
        return int(self.manifest["number"])

    @property
    def jobs(self) -> dict[str, Any]:
        jobs: dict[str, Any] = self.manifest["jobs"]
        return jobs

    @property
    def kept_from(self) -> int:
        """The oldest commit whose version had not been dropped by then."""
        return int(self.manifest.get("kept_from", 1))

    @property
    def latest_run_time(self) -> int:
        return int(max((job["as_of"] for job in self.jobs.values()), default=clock.ALWAYS))

    def state(self, job: str) -> dict[str, Any]:
        if job not in self.states:
            entry = self.jobs.get(job)
            self.states[job] = (
                upgraded_state(self.document(entry["state"]), entry["as_of"]) if entry else {}
            )
        return self.states[job]

    def document(self, key: str) -> dict[str, Any]:
        document: dict[str, Any] = self._layered(key)
        return document

    def address(self, key: str) -> str:
        return f"{self.objects.location}/{key}"

    def frame(self, key: str) -> pl.DataFrame:
        table: pl.DataFrame = self._layered(key)
        return table

    def frames(self, key: str) -> Iterator[pl.DataFrame]:
        """A long table, a piece at a time."""
        try:
            yield from self._layered(key, long_tables.decoded).frames()
        except POLARS_FAILURES:
            raise damaged(self.address(key)) from None

    def _layered(self, key: str, decode: Decode | None = None) -> Any:
        try:
            return read_layers(self.objects, key, decode)[-1].value
        except DamagedError:
            self.require_kept()
            raise

    def require_kept(self) -> None:
        """Stop if this version has been dropped, even since it was opened."""
        try:
            oldest = read_runs(self.objects).kept_from
        except DamagedError:
            return
        if 0 < self.number < oldest:
            raise DroppedError(
                f"The version of commit {self.number} was dropped by `gapbatch compact`.",
                f"ask for commit {oldest} or a later one; `gapbatch history` gives their times.",
            )


class DroppedError(DamagedError):
    """A version's files were deleted on request."""


def keys_in(value: Any) -> list[str]:
    """The files that a document names anywhere, so that no new kind of part is overlooked."""
    return [found[0] for found in FILE_KEY.finditer(repr(value))]


def _key(number: int) -> str:
    return f"manifests/{number:010}.json"


def latest_number(objects: Objects) -> int:
    names = (name for name in objects.names("manifests") if re.fullmatch(r"\d{10}\.json", name))
    return int(max(names, default="0")[:10])


def read_runs(objects: Objects, number: int | None = None) -> Snapshot:
    """A snapshot without its jobs' `details`. Its manifest outlasts any compaction."""
    number = latest_number(objects) if number is None else number
    if not number:
        return Snapshot(objects, {"number": 0, "jobs": {}})
    try:
        manifest = json.loads(objects.read(_key(number)))
    except (OSError, ValueError):
        raise damaged(f"{objects.location}/{_key(number)}") from None
    require_known_format(manifest, objects.location)
    return Snapshot(objects, upgraded_manifest(manifest))


def read_snapshot(objects: Objects, number: int | None = None) -> Snapshot:
    snapshot = read_runs(objects, number)
    try:
        for job in snapshot.jobs:
            add_details(snapshot, job)
    except DroppedError:
        if number is not None:
            raise
        return read_snapshot(objects)
    return snapshot


def add_details(snapshot: Snapshot, job: str) -> None:
    """Before format version 3 they were in the manifest."""
    if key := snapshot.jobs[job].get("details"):
        snapshot.jobs[job] |= snapshot.document(key)


def read_version(objects: Objects, number: int) -> Snapshot:
    """A snapshot that someone asked for, which may have been dropped."""
    read_runs(objects, number).require_kept()
    return read_snapshot(objects, number)


def newest_first(snapshot: Snapshot) -> Iterator[Snapshot]:
    """This commit and those before it, which come without `details`."""
    for number in range(snapshot.number, 0, -1):
        yield snapshot if number == snapshot.number else read_runs(snapshot.objects, number)


class Transaction:
    """New files, which no reader sees until a manifest names them."""

    def __init__(self, base: Snapshot) -> None:
        self.base = base
        self.jobs: dict[str, Any] = deepcopy(base.jobs)
        # What the commit is. Without it, nothing is committed.
        self.entry: dict[str, Any] | None = None
        self.written: list[str] = []
        self._part_bytes = 0

    def put(self, folder: str, data: bytes | pl.DataFrame, suffix: str = "parquet") -> str:
        data = data if isinstance(data, bytes) else parts.encode(data)
        self._part_bytes += len(data)
        return self._create(folder, data, suffix)

    def revise(
        self, folder: str, key: str | None, value: pl.DataFrame | Pieces | dict[str, Any]
    ) -> str:
        """Store what differs between a document or a table and the one at `key`, if anything."""
        if isinstance(value, Pieces):
            return self._revise_long(folder, key, value)
        below = []
        with suppress(DamagedError):
            below = read_layers(self.base.objects, key) if key else []
        # Compare it as it will be read.
        if isinstance(value, dict):
            value = json.loads(compact_json(value))
            is_same = bool(below) and below[-1].value == value
        else:
            value = pl.read_parquet(parts.encode(value))
            below = below if below and below[-1].value.schema == value.schema else []
            is_same = bool(below) and below[-1].value.equals(value)
        if is_same:
            return below[-1].key
        return self._create(folder, *next_layer(below, value, self._part_bytes))

    def _revise_long(self, folder: str, key: str | None, table: Pieces) -> str:
        # Damage below shows only as its pieces are read. The table is then written whole.
        layer = None
        with suppress(DamagedError, long_tables.ScatteredError, *POLARS_FAILURES):
            below = read_layers(self.base.objects, key, long_tables.decoded) if key else []
            if below and below[-1].value.rows.schema == table.schema:
                if long_tables.is_same(below[-1].value, table):
                    return below[-1].key
                layer = next_layer(below, table, self._part_bytes, long_tables.encoded)
        return self._create(folder, *(layer or next_layer([], table, 0, long_tables.encoded)))

    def _create(self, folder: str, data: bytes, suffix: str) -> str:
        key = f"{folder}/{self.base.number + 1:010}-{uuid.uuid4().hex[:12]}.{suffix}"
        self.base.objects.create(key, data)
        self.written.append(key)
        return key

    def manifest(self) -> bytes:
        """Write the jobs' details, and return the manifest that names them."""
        assert self.entry
        header = {"format": FORMAT, "gapbatch": _version(), "number": self.base.number + 1}
        header |= {"committed_at": clock.iso(time.time_ns() // 1000), "id": uuid.uuid4().hex}
        header |= {"kept_from": self.base.kept_from}
        jobs = {name: self._without_details(name) for name in self.jobs}
        return compact_json(header | self.entry | {"jobs": jobs})

    def _without_details(self, job: str) -> dict[str, Any]:
        entry, before = dict(self.jobs[job]), self.base.jobs.get(job, {})
        details = {name: entry.pop(name) for name in DETAILS}
        if "details" not in entry or any(details[name] != before[name] for name in DETAILS):
            entry["details"] = self.revise("jobs", before.get("details"), details)
        return entry


@cache
def _version() -> str:
    return version("gapbatch")


def commit(
    objects: Objects,
    change: Callable[[Transaction], Outcome],
    read: Callable[[Objects], Snapshot] = read_snapshot,
) -> Outcome:
    """Apply a change to the latest snapshot.

    A writer that loses the race reads again and redoes it.
    """
    for _ in range(_MOST_TRIES):
        transaction = Transaction(read(objects))
        try:
            outcome = change(transaction)
            manifest = transaction.manifest() if transaction.entry else None
        except BaseException as error:
            _discard(transaction)
            # A compaction may have deleted the files of a writer that has lost anyway.
            if isinstance(error, _FAILURES) and _was_compacted(transaction.base):
                continue
            raise
        if manifest is None:
            _discard(transaction)
            return outcome
        if _won(transaction.base, manifest):
            return outcome
        _discard(transaction)
    raise InputError(
        f"{objects.location}: other writers kept committing first.", "run fewer at once."
    )


def _was_compacted(base: Snapshot) -> bool:
    with suppress(InputError):
        latest = read_runs(base.objects)
        return latest.number > base.number and latest.kept_from > base.kept_from
    return False


def _won(base: Snapshot, manifest: bytes) -> bool:
    objects, key = base.objects, _key(base.number + 1)
    try:
        objects.create(key, manifest)
    except FileExistsError:
        # A retried request can lose to its own first try.
        return objects.read(key) == manifest
    return True


def _discard(transaction: Transaction) -> None:
    for key in transaction.written:
        transaction.base.objects.discard(key)

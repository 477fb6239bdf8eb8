"""Damaged files of a store or a result: naming one, and going on without them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import wraps
from itertools import takewhile
from typing import Any, TypeVar, cast

import polars as pl

from gapbatch.core.errors import InputError
from gapbatch.sources import remote
from gapbatch.sources.source import POLARS_FAILURES
from gapbatch.store import amendments, index
from gapbatch.store.layers import PARTIAL_TABLE
from gapbatch.store.manifests import (
    DETAILS,
    Snapshot,
    add_details,
    keys_in,
    latest_number,
    read_runs,
)
from gapbatch.store.objects import DamagedError, Objects, damaged

Method = TypeVar("Method", bound=Callable[..., Any])
_FAILURES = (OSError, *POLARS_FAILURES)
# These tables say together which slots had a bar, so none can be trusted without the others.
_INSEPARABLE = ("diagnoses", "coverage", "grid")


def is_damaged(address: str) -> bool:
    try:
        with remote.open_any(address) as file:
            pl.read_parquet(file.read())
    except (FileNotFoundError, *POLARS_FAILURES):
        return True
    return False


@contextmanager
def naming_damage(addresses: Callable[[], Iterable[str]]) -> Iterator[None]:
    """A query does not say which of its parts it failed on, so they are then tried one by one."""
    try:
        yield
    except (InputError, *_FAILURES) as error:
        # An export takes a missing part for a failure to write.
        if isinstance(error, InputError) and not isinstance(error.__context__, OSError):
            raise
        for address in filter(is_damaged, addresses()):
            raise damaged(address) from None
        raise


def names_damage(method: Method) -> Method:
    """`naming_damage` for a method of something that has `part_addresses`."""

    @wraps(method)
    def naming(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with naming_damage(self.part_addresses):
            return method(self, *arguments, **keywords)

    return cast(Method, naming)


def part_addresses(snapshot: Snapshot) -> Iterator[str]:
    """Every part that a commit names, and those of the runs that it is compared with."""
    snapshot.require_kept()
    keys = keys_in(snapshot.jobs)
    for name, job in snapshot.jobs.items():
        keys += keys_in(snapshot.state(name))
        if job["previous_run"]:
            keys += keys_in(read_runs(snapshot.objects, job["previous_run"]).state(name))
    return (snapshot.address(key) for key in dict.fromkeys(keys) if key.endswith(".parquet"))


def mended(job: str, objects: Objects) -> Snapshot:
    """The latest snapshot, less what is damaged of one job."""
    snapshot = _last_readable(objects)
    for name, entry in snapshot.jobs.items():
        try:
            add_details(snapshot, name)
        except DamagedError:
            # Another job's entry goes on naming the damaged file, until that job is rebuilt.
            entry |= _earlier_details(snapshot, name)
            snapshot.lost.extend([entry["details"]] if name == job else [])
    if job not in snapshot.jobs:
        return snapshot
    entry, lost = snapshot.jobs[job], snapshot.lost
    try:
        state = deepcopy(snapshot.state(job))
    except DamagedError:
        lost.append(entry["state"])
        state = _earlier_state(snapshot, job)
    snapshot.states[job] = state
    parts = (key for key in keys_in([entry, state]) if not key.endswith(".json"))
    lost += (key for key in dict.fromkeys(parts) if _cannot_be_read(snapshot, key))
    if lost:
        entry["ledger"] = [
            _sound(part, lost) for part in entry["ledger"] if part["key"] not in lost
        ]
        for name, keys in entry.items():
            if isinstance(keys, dict):
                entry[name] = {table: key for table, key in keys.items() if key not in lost}
        # No later run can be compared with a damaged one.
        entry["run"] = None
        _leave_out(state, lost)
    return snapshot


def _cannot_be_read(snapshot: Snapshot, key: str) -> bool:
    try:
        if key.endswith(amendments.SUFFIX):
            amendments.text_of(snapshot.objects, key)
        elif key.endswith(PARTIAL_TABLE):
            for _ in snapshot.frames(key):
                pass
        else:
            return is_damaged(snapshot.address(key))
    except DamagedError:
        return True
    return False


def _sound(part: index.Entry, lost: list[str]) -> index.Entry:
    """A ledger's entry as it was before its first damaged amendment."""
    sound = list(takewhile(lambda one: one[0] not in lost, part.get("amendments", [])))
    if sound == part.get("amendments", []):
        return part
    # Its rows are looked at again, since they may be due once more.
    return part | {"amendments": sound, "active": True, "wake_ms": 1}


def _last_readable(objects: Objects) -> Snapshot:
    """Under the latest number, so that the next commit follows every damaged one."""
    latest, lost = latest_number(objects), list[str]()
    for number in range(latest, 0, -1):
        with suppress(DamagedError):
            return Snapshot(
                objects, read_runs(objects, number).manifest | {"number": latest}, lost=lost
            )
        lost.append(f"manifest {number}")
    return Snapshot(objects, {"number": latest, "jobs": {}}, lost=lost)


def _earlier_details(snapshot: Snapshot, job: str) -> dict[str, Any]:
    """The newest that can be read, whose ledger has the attempts up to then."""
    for number in range(snapshot.number - 1, snapshot.kept_from - 1, -1):
        with suppress(DamagedError):
            if job in (earlier := read_runs(snapshot.objects, number)).jobs:
                add_details(earlier, job)
                return {name: earlier.jobs[job][name] for name in DETAILS}
    return {"settings": {}, "ledger": []}


def _earlier_state(snapshot: Snapshot, job: str) -> dict[str, Any]:
    """The runs before know the archived sessions too. Those since a damaged layer share it."""
    number = snapshot.jobs[job]["previous_run"]
    with suppress(DamagedError):
        while number:
            earlier = read_runs(snapshot.objects, number)
            with suppress(DamagedError):
                return earlier.state(job)
            number = earlier.jobs[job]["previous_run"] if number >= snapshot.kept_from else None
    return {}


def _leave_out(state: dict[str, Any], lost: list[str]) -> None:
    tables = state.get("tables", {})
    for name in list(tables):
        for part in [part for part in tables[name] if part["key"] in lost]:
            for other in tables if name in _INSEPARABLE else [name]:
                tables[other] = index.without(tables[other], part["calendar"], set(part["days"]))
    if state:
        state["whole"] = {name: key for name, key in state["whole"].items() if key not in lost}
        state["evidence"] = {f: e for f, e in state["evidence"].items() if e["key"] not in lost}

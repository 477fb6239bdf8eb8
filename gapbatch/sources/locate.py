"""From what the user named (files, folders, globs, addresses, frames) to a list of sources."""

import os
from collections.abc import Iterable
from itertools import filterfalse
from operator import attrgetter
from pathlib import PurePath
from typing import Any

from gapbatch.core.addresses import is_address
from gapbatch.core.errors import InputError
from gapbatch.core.fields import source_name
from gapbatch.core.redaction import redacted
from gapbatch.core.spelling import require_utf8, spelt_out
from gapbatch.sources import remote
from gapbatch.sources.containers import as_source, on_a_server, split_part
from gapbatch.sources.databases import Database
from gapbatch.sources.encodings import as_utf8
from gapbatch.sources.files import File
from gapbatch.sources.frames import Frame
from gapbatch.sources.source import Source
from gapbatch.sources.walk import Walk, has_parts


def locate(
    sources: Iterable[Any],
    allow_empty: bool = False,
    skipped: list[str] | None = None,
    table: str | None = None,
    query: str | None = None,
) -> list[Source]:
    """The sources in the order given, and by name within a folder or glob. Each comes once.

    Files and folders that were passed over, though they might hold data, are added to `skipped`.
    `table` and `query` say what to read of each workbook and database.
    """
    found: dict[object, Source] = {}
    walk = Walk()
    for position, source in enumerate(sources):
        if is_address(source):
            database = on_a_server(source, table, query)
            # The same address twice is read once.
            is_known = getattr(found.get(database.name), "identity", None) == database.identity
            source = found[database.name] if is_known else database
        if isinstance(source, Source):
            if found.setdefault(source.name, source) is not source:
                raise InputError(f"Two sources are named {source.name!r}.", "rename one.")
            continue
        if not isinstance(source, str | os.PathLike):
            name = source_name(source) + (f" {position + 1}" if position else "")
            found[name] = Frame(name, identity=id(source), frame=source)
            continue
        (named, part), dead = split_part(str(source)), len(walk.dead)
        files = _files(walk, named)
        if not files and not allow_empty and len(walk.dead) == dead:
            raise _no_data_file(named, walk.skipped)
        for one in (as_source(file, part, table, query) for file in files):
            found.setdefault(one.identity, one)
    if walk.dead and not found and not allow_empty:
        raise InputError(
            f"{walk.dead[0]} is no data file of its Delta table's current version.",
            "name the table's folder.",
        )
    if not allow_empty:
        _require_a_use(found.values(), table, query)
    if skipped is not None:
        skipped += map(spelt_out, walk.skipped)
    return list(found.values())


def _no_data_file(named: str, skipped: list[str]) -> InputError:
    fix = "name Parquet, Feather, CSV, JSON or DBN files, or a folder or glob with some."
    if container := next(filter(has_parts, reversed(skipped)), None):
        folder, ending = PurePath(container).parent, PurePath(container).suffix
        fix = f"name workbooks and databases, or spell their ending: '{folder}/*{ending}'."
    return InputError(f"{redacted(named)}: no data file is there.", spelt_out(fix))


def _require_a_use(sources: Iterable[Source], table: str | None, query: str | None) -> None:
    if table and not any(one.part for one in sources):
        raise InputError("--table is given, but no bars are a workbook or a database.", "drop it.")
    if query and not any(isinstance(one, Database) for one in sources):
        raise InputError("--query is given, but no bars are a database.", "drop it.")


def read_text(path: str) -> str:
    """A small file that is not a table, such as a calendar."""
    file = locate([path])[0]
    with remote.open_any(file.location) as handle:
        return b"".join(as_utf8(iter([handle.read()]), path)).decode("utf-8-sig")


def _files(walk: Walk, named: str) -> list[File]:
    require_utf8(named)
    try:
        files = list(walk.files(named))
    except OSError as error:
        problem = f"{error.filename or named}: {error.strerror}."
        raise InputError(redacted(spelt_out(problem)), "check the path.") from None
    for location in filterfalse(str.isascii, map(attrgetter("location"), files)):
        require_utf8(location)
    return files

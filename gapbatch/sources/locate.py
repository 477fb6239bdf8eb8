"""From what the user named (files, folders, globs, frames) to a list of sources."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gapbatch.core.errors import InputError
from gapbatch.core.settings import source_name
from gapbatch.sources import remote
from gapbatch.sources.files import File
from gapbatch.sources.frames import Frame
from gapbatch.sources.source import Source

_DATA_FILE = re.compile(
    r"\.(parquet|pq|feather|arrow|ipc|csv|tsv|tab|txt|log|json|jsonl|ndjson|dbn|xml|rss|zip|gz|zst)$"
)
# Files that sit beside bars and hold none.
_NOT_DATA = re.compile(
    r"^[._]|^(readme|license)\b|^(condition|metadata|manifest|symbology)\.(json|csv)$"
    r"|^\d{8}_(quote|openinterest)(_\w+)?\.zip$"
)


def locate(
    sources: Iterable[Any], allow_empty: bool = False, skipped: list[str] | None = None
) -> list[Source]:
    """The sources in the order given, and by name within a folder or glob. Each comes once.

    Files in a folder that are of no known type are added to `skipped`.
    """
    found: dict[object, Source] = {}
    for position, source in enumerate(sources):
        if isinstance(source, Source):
            if found.setdefault(source.name, source) is not source:
                raise InputError(f"Two sources are named {source.name!r}.", "rename one.")
            continue
        if not isinstance(source, str | os.PathLike):
            name = source_name(source) + (f" {position + 1}" if position else "")
            found[name] = Frame(name, identity=id(source), frame=source)
            continue
        named = str(source)
        try:
            inputs = list(
                _objects(named)
                if remote.is_remote(named)
                else _files(named, [] if skipped is None else skipped)
            )
        except OSError as error:
            raise InputError(
                f"{error.filename or named}: {error.strerror}.", "check the path."
            ) from None
        if not inputs and not allow_empty:
            raise InputError(
                f"{named}: no data file is there.",
                "name Parquet, Feather, CSV, JSON or DBN files, or a folder or glob with some.",
            )
        for one in inputs:
            found.setdefault(one.identity, one)
    return list(found.values())


def read_text(path: str) -> str:
    """A small file that is not a table, such as a calendar."""
    file = locate([path])[0]
    assert isinstance(file, File)
    with file.open() as handle:
        return handle.read().decode("utf-8-sig")


def _holds_data(relative: str) -> bool:
    *folders, name = relative.lower().split("/")
    hidden = any(folder.startswith((".", "_")) and "=" not in folder for folder in folders)
    return bool(_DATA_FILE.search(name)) and not _NOT_DATA.search(name) and not hidden


def _files(named: str, skipped: list[str]) -> Iterator[File]:
    path = Path(named).expanduser()
    if path.exists() or not glob.has_magic(named):
        paths = [path]
    else:
        matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        paths = [Path(m) for m in matches if Path(m).is_dir() or _holds_data(Path(m).name)]
    for one in paths:
        if one.is_dir():
            yield from _folder(one, skipped)
        else:
            yield _file(str(one), os.path.abspath(one))  # noqa: PTH100


def _folder(root: Path, skipped: list[str]) -> Iterator[File]:
    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        real = os.path.abspath(folder)  # noqa: PTH100
        # A result or a store kept inside the folder is not input.
        if folder != str(root) and ("run.json" in names or "manifests" in subfolders):
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if _holds_data(f"{name}/x.csv"))
        unknown = (
            n
            for n in sorted(names)
            if not _DATA_FILE.search(n.lower()) and not _NOT_DATA.search(n.lower())
        )
        skipped += (f"{folder}{os.sep}{name}" for name in unknown if not name.endswith(".CHECKSUM"))
        for name in sorted(filter(_holds_data, names)):
            yield _file(f"{folder}{os.sep}{name}", f"{real}{os.sep}{name}")


def _file(name: str, location: str) -> File:
    status = os.stat(name)  # noqa: PTH116
    identity = (status.st_dev, status.st_ino) if status.st_ino else location
    version = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
    return File(name, version, status.st_size, location, identity)


def _objects(url: str) -> Iterator[File]:
    magic = re.search(r"[*?[]", url)
    root = url[: magic.start()].rpartition("/")[0] if magic else url.rstrip("/")
    for address, size, version in sorted(remote.list_objects(root)):
        wanted = address == root or _holds_data(address[len(root) + 1 :])
        if wanted and (not magic or fnmatchcase(address, url.replace("**/", "*"))):
            yield File(address, version, size, address, address)

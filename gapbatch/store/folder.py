"""A result's parts: in an --out folder that appears whole or not at all, or held in memory."""

import atexit
import json
import shutil
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from gapbatch.core.errors import InputError, needing_temporary_room
from gapbatch.sources.remote import is_remote

FORMAT = 3
RECORD = "run.json"
_HELD_BYTES = 32 << 20


class HeldParts:
    """Parts in memory, and past a limit in a temporary folder that lasts as long as the process."""

    def __init__(self) -> None:
        self._parts: defaultdict[str, dict[str, bytes | Path]] = defaultdict(dict)
        self._folder: Path | None = None
        self._bytes = 0

    def put(self, table: str, name: str, data: bytes) -> None:
        self._bytes += len(data)
        self._parts[table][name] = data
        with needing_temporary_room():
            if self._folder:
                self._spill(self._folder, table, name)
            elif self._bytes > _HELD_BYTES:
                self._folder = Path(tempfile.mkdtemp(prefix="gapbatch-"))
                atexit.register(shutil.rmtree, self._folder, ignore_errors=True)
                for kind, parts in self._parts.items():
                    for part in parts:
                        self._spill(self._folder, kind, part)

    def _spill(self, folder: Path, table: str, name: str) -> None:
        data, path = self._parts[table][name], folder / f"{table}-{name}"
        assert isinstance(data, bytes)
        path.write_bytes(data)
        self._parts[table][name] = path

    def parts(self, table: str) -> list[bytes | Path]:
        return [part for _, part in sorted(self._parts[table].items())]


class Folder:
    """Parts under a hidden name beside the target, until `publish` swaps them in."""

    def __init__(self, target: Path, draft: Path) -> None:
        self._target, self.draft = target, draft

    def put(self, table: str, name: str, data: bytes) -> None:
        (self.draft / table).mkdir(exist_ok=True)
        (self.draft / table / name).write_bytes(data)

    def parts(self, table: str) -> list[Path]:
        return sorted((self._target / table).glob("part-*.parquet"))

    def publish(self, record: dict[str, Any]) -> None:
        files = sorted(
            path.relative_to(self.draft).as_posix()
            for path in self.draft.rglob("*")
            if path.is_file()
        )
        # It lists every input file, and the standard library indents slowly.
        text = to_json(record | {"files": files}, indent=1, ensure_ascii=True)
        (self.draft / RECORD).write_bytes(text + b"\n")
        earlier = _files_of_result(self._target)
        for name in files:
            if name not in earlier and (self._target / name).exists():
                raise InputError(
                    f"--out: {self._target / name} is not gapbatch's, and would be replaced.",
                    "move it, or name another folder.",
                )
        if not self._target.exists():
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self.draft.rename(self._target)
            return
        retired = self._target.rename(self.draft.with_suffix(".old"))
        try:
            self.draft.rename(self._target)
        except BaseException:
            retired.rename(self._target)
            raise
        _retire(retired, earlier, self._target)


def _retire(old: Path, ours: set[str], target: Path) -> None:
    """Delete what gapbatch wrote. Whatever else the user kept there moves to the new result."""
    for path in sorted(old.rglob("*"), reverse=True):
        relative = path.relative_to(old)
        if path.is_dir() and not path.is_symlink():
            if relative.parts[0] not in {name.partition("/")[0] for name in ours}:
                (target / relative).mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                path.rmdir()
        elif relative.as_posix() in ours:
            path.unlink()
        elif not (target / relative).exists():
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            path.rename(target / relative)
    with suppress(OSError):
        old.rmdir()


def read_record(folder: Path) -> dict[str, Any] | None:
    """The folder's run.json, if gapbatch wrote one."""
    try:
        record = json.loads((folder / RECORD).read_text())
    except (OSError, ValueError):
        return None
    if not isinstance(record, dict) or not {"gapbatch", "format", "files"} <= record.keys():
        return None
    require_known_format(record, str(folder))
    return record


def require_known_format(record: dict[str, Any], where: str) -> None:
    if record["format"] > FORMAT:
        raise InputError(
            f"{where} has format version {record['format']}, "
            f"which is newer than this gapbatch's {FORMAT}.",
            "upgrade gapbatch.",
        )


def _files_of_result(target: Path) -> set[str]:
    if record := read_record(target):
        return {RECORD, *record["files"]}
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(
            f"--out: {target} exists and is not a gapbatch result, so it is left as it is.",
            "name a new or empty folder.",
        )
    return set()


@contextmanager
def drafting(out: str | Path) -> Iterator[Folder]:
    if is_remote(out):
        raise InputError("--out takes a local folder.", "for object storage, use a store.")
    target = Path(out).expanduser().resolve()
    _files_of_result(target)
    if Path.cwd().is_relative_to(target):
        raise InputError(f"--out: {target} holds the working folder.", "name a folder inside it.")
    # The draft waits in the nearest folder that exists, so that a failed run creates none.
    nearest = next(parent for parent in target.parents if parent.exists())
    draft = nearest / f".{target.name}-{uuid.uuid4().hex[:8]}.draft"
    try:
        draft.mkdir()
        yield Folder(target, draft)
    except OSError as error:
        raise InputError(
            f"--out: cannot write {target}: {error.strerror}.",
            "free some space, or name another folder.",
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)

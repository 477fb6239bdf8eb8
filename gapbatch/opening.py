"""`open`: read back what gapbatch wrote."""

from pathlib import Path
from typing import Any

from gapbatch.errors import InputError
from gapbatch.result import Result
from gapbatch.schemas import TABLES
from gapbatch.store import parts
from gapbatch.store.folder import read_record


def open(location: str | Path) -> Any:
    """An --out folder as a `Result`."""
    folder = Path(location).expanduser().resolve()
    record = read_record(folder)
    if record is None:
        raise InputError(f"{location} is not a gapbatch result.", "name a folder that --out wrote.")
    files = record["files"]
    return Result(
        record,
        lambda table: parts.scan(
            [folder / f for f in files if f.startswith(f"{table}/")], TABLES[table]
        ),
    )

"""A Delta table at its current version: deltalake reads the log, and each live file is a source."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import polars as pl

from gapbatch.core.errors import InputError, first_line, needing_extra
from gapbatch.core.spelling import require_utf8
from gapbatch.sources import remote
from gapbatch.sources.files import File
from gapbatch.sources.source import Origin, Overlay

if TYPE_CHECKING:
    from deltalake import DeltaTable

_READ_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
_ACTION_COLUMNS = ("path", "size_bytes", "modification_time", "partition", "deletion_vector")


@dataclass(frozen=True)
class DeltaFile(File):
    overlay: Overlay | None = field(default=None, compare=False, repr=False)
    written_at: int = 0

    @property
    def named_as_parquet(self) -> bool:
        return True

    @property
    def origin(self) -> Origin:
        return super().origin._replace(overlay=self.overlay)


def live_files(root: str) -> list[DeltaFile]:
    """The files of the table at an absolute path or address, named by their paths within it."""
    require_utf8(root)
    options = remote.delta_options(root) if remote.is_remote(root) else None
    with needing_extra("delta", f"{root} is a Delta table."):
        import deltalake
    try:
        return _files(deltalake.DeltaTable(root, storage_options=options), root)
    except (deltalake.exceptions.DeltaError, OSError) as error:
        raise InputError(
            f"{root} is a Delta table whose log cannot be read: "
            f"{first_line(remote.without_secrets(error))}.",
            "repair the table, or export its rows as Parquet.",
        ) from None


def _files(table: "DeltaTable", root: str) -> list[DeltaFile]:
    columns = _stored_names(table, root)
    in_utc = frozenset(one.name for one in table.schema().fields if one.type.type == "timestamp")
    logged = table.get_add_actions()
    actions = pl.DataFrame(logged.select([n for n in _ACTION_COLUMNS if n in logged.column_names]))
    if actions["path"].str.contains(r"^(/|\w+:/|\.\./)").any():
        raise _unsupported(root, "files outside its folder, as a shallow clone does")
    deleted = _deleted_rows(table)
    renamed = sorted((name, stored) for name, stored in columns.items() if name != stored)
    real_root = root if remote.is_remote(root) else os.path.realpath(root)

    def file(action: dict[str, Any]) -> DeltaFile:
        path, vector = unquote(action["path"]), action.get("deletion_vector")
        written_at = action["modification_time"]
        # A file's bytes never change, but its deleted rows and its columns' names may.
        reading = hashlib.sha256(json.dumps([vector, renamed]).encode()).hexdigest()[:12]
        partition = action.get("partition") or {}
        overlay = Overlay(columns, in_utc, partition, deleted[path] if vector else None)
        return DeltaFile(
            path, f"{written_at}-{reading}", action["size_bytes"], f"{root}/{path}",
            f"{real_root}/{path}", overlay, written_at,
        )  # fmt: skip

    return list(map(file, actions.iter_rows(named=True)))


def _stored_names(table: "DeltaTable", root: str) -> dict[str, str]:
    if unknown := set(table.protocol().reader_features or ()) - _READ_FEATURES:
        raise _unsupported(root, f"the feature {', '.join(sorted(unknown))}")
    mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    if mode not in ("none", "name"):
        raise _unsupported(root, f"column mapping by {mode}")
    return {
        one.name: one.metadata["delta.columnMapping.physicalName"] if mode == "name" else one.name
        for one in table.schema().fields
    }


def _deleted_rows(table: "DeltaTable") -> dict[str, pl.Series]:
    """By the path of each file that has a deletion vector."""
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return {}
    root = unquote(table.table_uri).rstrip("/")
    return {
        unquote(address).removeprefix(f"{root}/"): kept.not_().arg_true()
        for vectors in map(pl.DataFrame, table.deletion_vectors())
        for address, kept in zip(vectors["filepath"], vectors["selection_vector"], strict=True)
    }


def _unsupported(root: str, what: str) -> InputError:
    return InputError(
        f"{root} is a Delta table that uses {what}, which gapbatch cannot read.",
        "export its rows as Parquet, or give them in Python as a frame.",
    )

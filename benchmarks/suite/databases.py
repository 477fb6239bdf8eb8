"""A table of bars in each kind of database, made with the tests' helpers."""

import os
import sqlite3
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import duckdb
import polars as pl
import pytest

from tests.support.databases import InFile, OnServer, running_server


class Unavailable(Exception):
    """A feature cannot be timed on this machine."""


class Databases(ExitStack):
    """PostgreSQL starts when it is first needed, on a socket of its own, and stops on leaving."""

    def empty(self, engine: str, folder: Path) -> InFile | OnServer:
        if engine == "postgres":
            self._postgres.execute("DROP TABLE IF EXISTS bars")
            return self._postgres
        return InFile({"sqlite": sqlite3, "duckdb": duckdb}[engine], folder / f"bars.{engine}")

    @cached_property
    def _postgres(self) -> OnServer:
        # No variable may lead a client to another server.
        for name in [name for name in os.environ if name.startswith("PG")]:
            del os.environ[name]
        try:
            return OnServer(self.enter_context(running_server()), "postgres")
        except pytest.skip.Exception as missing:
            raise Unavailable(missing.msg) from None


def insert(database: InFile | OnServer, bars: pl.DataFrame) -> None:
    if isinstance(database, OnServer):
        database.insert(bars)
        # Otherwise the server does this while the clock runs.
        database.execute("VACUUM ANALYZE bars")
    elif database.driver is sqlite3:
        database.insert(bars.with_columns(pl.col("time").dt.strftime("%FT%TZ")))
    else:
        database.insert(bars)

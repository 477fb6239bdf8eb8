"""PostgreSQL, through ADBC, which streams an answer as Arrow."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from gapbatch.core.addresses import parse_address
from gapbatch.core.errors import first_line, needing_extra
from gapbatch.sources.engines.base import Engine, quoted, subquery

_TABLES = r"""
SELECT n.nspname::text, c.relname::text, pg_catalog.pg_table_is_visible(c.oid) AS is_visible
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^(pg_|information_schema$|_timescaledb_)'
ORDER BY 1, 2
"""
_TYPE_NAME = b"ADBC:postgresql:typname"


class PostgreSQL(Engine):
    ADVICE = "the address and the password, and that the server is up and lets that user read"
    HOURS = "floor(date_part('epoch', {}) / 3600)"
    BYTEWISE = 'CAST({} AS TEXT) COLLATE "C"'
    LITERAL = "quote_literal({})"
    BATCH_BYTES = 32 << 20
    CONNECT_SECONDS = 20
    LOCK_WAIT = "60s"

    def __init__(self, address: str) -> None:
        from adbc_driver_postgresql import dbapi

        patience = os.environ.get("PGCONNECT_TIMEOUT") or str(self.CONNECT_SECONDS)
        uri = parse_address(address).for_driver({"connect_timeout": patience})
        self._connection: Any = dbapi.connect(uri, autocommit=True)
        try:
            self._cursor = self._connection.cursor()
            for statement in (
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                f"SET LOCAL lock_timeout = '{self.LOCK_WAIT}'",
                # A checksum is of the rows' text, which must then show every digit.
                "SET LOCAL extra_float_digits = 3",
            ):
                self._cursor.adbc_statement.set_sql_query(statement)
                self._cursor.adbc_statement.execute_update()
        except BaseException:
            self.close()
            raise

    @staticmethod
    def failures(name: str) -> tuple[type[Exception], ...]:
        with needing_extra("postgres", f"{name} is a PostgreSQL database."):
            from adbc_driver_postgresql import dbapi
        import pyarrow as pa

        return dbapi.Error, pa.ArrowException, OSError

    @staticmethod
    def complaint(error: Exception, address: str) -> str:
        text = str(error)
        for secret in filter(None, [*parse_address(address).secrets, os.environ.get("PGPASSWORD")]):
            text = text.replace(secret, "***")
        # The driver's own words come before the server's.
        cause = text.partition("ERROR:")[2] or text.partition("[libpq]")[2] or text
        return first_line(Exception(cause))

    def tables(self) -> dict[str, tuple[str, ...]]:
        rows = (row.values() for batch in self.batches(_TABLES) for row in batch.to_pylist())
        return {
            name if is_visible else f"{schema}.{name}": (schema, name)
            for schema, name, is_visible in rows
        }

    def batches(self, select: str) -> Iterator[Any]:
        size = {"adbc.postgresql.batch_size_hint_bytes": str(self.BATCH_BYTES)}
        self._cursor.adbc_statement.set_options(**size)
        # Only one SELECT can stand here, so nothing can end the read-only transaction.
        self._cursor.execute(f"SELECT * FROM {subquery(select)} AS answer")
        reader = self._cursor.fetch_record_batch()
        yield _plainly_typed(next(reader, reader.schema.empty_table()))
        yield from map(_plainly_typed, reader)

    def checksum(self, row: str, columns: Sequence[str]) -> str:
        return f"CAST(sum(hashtextextended(CAST(ROW({quoted(row)}.*) AS TEXT), 0)) AS TEXT)"

    def close(self) -> None:
        self._connection.close()


def _plainly_typed(batch: Any) -> Any:
    import pyarrow as pa

    return pa.table(list(map(_plain, batch.schema, batch.columns)), batch.schema.names)


def _plain(field: Any, cells: Any) -> Any:
    """The driver gives `numeric` as text, and the types that it does not know as their bytes."""
    import pyarrow as pa

    cells = cells.cast(getattr(field.type, "storage_type", field.type))
    name = (field.metadata or {}).get(_TYPE_NAME)
    if name == b"numeric":
        # A float would round epochs in nanoseconds.
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so a few cells go first.
            cells[:100].cast(pa.int64())
            return cells.cast(pa.int64())
        return cells.cast(pa.float64())
    return cells.cast(pa.string()) if name == b"citext" else cells

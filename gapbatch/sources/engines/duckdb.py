"""DuckDB, in little memory and without extensions."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from gapbatch.core.errors import needing_extra
from gapbatch.sources.engines.base import Engine, quoted


class DuckDB(Engine):
    HOURS = "floor(epoch({}) / 3600)"
    BYTEWISE = 'CAST({} AS VARCHAR) COLLATE "binary"'
    LITERAL = "'''' || replace(CAST({} AS VARCHAR), '''', '''''') || ''''"
    BATCH_ROWS = 500_000

    def __init__(self, address: str) -> None:
        import duckdb

        self._spill = TemporaryDirectory(prefix="gapbatch-")
        settings: dict[str, Any] = {
            "memory_limit": "256MB",
            "threads": 2,
            "temp_directory": self._spill.name,
            # With an extension, a view could reach the network.
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        try:
            self._connection = duckdb.connect(address, read_only=True, config=settings)
        except duckdb.Error:
            self._spill.cleanup()
            raise

    @staticmethod
    def failures(name: str) -> tuple[type[Exception], ...]:
        with needing_extra("duckdb", f"{name} is a DuckDB database."):
            import duckdb
        import pyarrow as pa

        # A failure in the middle of an answer comes through Arrow.
        return duckdb.Error, pa.ArrowException, OSError

    def tables(self) -> dict[str, tuple[str, ...]]:
        found = self._connection.execute(
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables "
            "WHERE table_catalog = current_database() ORDER BY ALL"
        ).fetchall()
        return {
            name if schema == "main" else f"{schema}.{name}": (catalog, schema, name)
            for catalog, schema, name in found
        }

    def batches(self, select: str) -> Iterator[Any]:
        import duckdb

        # A read-only connection could still write files, by COPY or EXPORT.
        kinds = [statement.type for statement in self._connection.extract_statements(select)]
        if kinds != [duckdb.StatementType.SELECT]:
            raise duckdb.ProgrammingError("the query is not one SELECT")
        reader: Any = self._connection.sql(select).to_arrow_reader(self.BATCH_ROWS)
        yield next(reader, reader.schema.empty_table())
        yield from reader

    def checksum(self, row: str, columns: Sequence[str]) -> str:
        # The columns' hashes are only combined, so they are mixed once more.
        cells = ", ".join(quoted(row, column) for column in columns)
        return f"CAST(sum(hash(hash({cells}))) AS VARCHAR)"

    def close(self) -> None:
        self._connection.close()
        self._spill.cleanup()

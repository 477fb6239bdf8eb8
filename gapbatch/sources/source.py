"""A source is anything that has a version and gives chunks of named columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import polars as pl

from gapbatch.core.errors import InputError, first_line
from gapbatch.sources import remote
from gapbatch.sources.roles import Vocabulary

# The most rows of a chunk that is streamed, and of one that is held whole.
STREAMED_ROWS = 4_000_000
HELD_ROWS = 1_000_000
# Where each row came from: an index of `Chunk.origins` and, if there is but one, its row there.
ORIGIN, ROW = "gapbatch origin", "gapbatch row"
POLARS_FAILURES: Any = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True, eq=False)
class Overlay:
    """What a table's log says of one of its data files."""

    # For each of the table's columns, its name in the file.
    columns: Mapping[str, str]
    # The columns of instants, which a file may hold without their zone.
    in_utc: frozenset[str]
    # The values of the columns that the file does not hold.
    partition: Mapping[str, Any]
    deleted_rows: pl.Series | None


class Origin(NamedTuple):
    """Where some of a chunk's rows came from."""

    # The source's name; and that with the member's name, for a zip.
    source: str
    file: str
    # The same as an absolute path, whose folders may say what the rows are. Empty for a frame.
    path: str = ""
    first_row: int = 0
    # The first row of a file that has no header, its cells joined by commas.
    sample: str = ""
    # Where the whole file's dates prove it: "dmy" or "mdy".
    date_order: str | None = None
    overlay: Overlay | None = None
    # The name under which a container keeps the rows, such as a sheet's or a key of a dict.
    instrument: str | None = None
    # The container's other sheets, which were passed over.
    skipped: tuple[str, ...] = ()
    # Whether the rows are a reply that says that it is not the last.
    has_next_page: bool = False


@dataclass(frozen=True)
class Chunk(ABC):
    """Rows that a worker can read alone: part of one source, or several with the same columns."""

    origins: Sequence[Origin]
    headers: Sequence[str]
    # Whether the rows are lines of text, among which there may be empty ones.
    is_text: ClassVar[bool] = False

    @abstractmethod
    def scan(
        self, columns: Sequence[str], numbers: Sequence[str] = (), time: str = ""
    ) -> pl.LazyFrame:
        """These columns, ORIGIN and ROW. `numbers` should be numeric, and `time` may be."""

    def first_rows(self, count: int) -> pl.DataFrame:
        """A look at all the columns."""
        return self.scan(self.headers).head(count).drop(ORIGIN, ROW).collect()

    def numbered(self, rows: pl.DataFrame, counts: Sequence[int] = ()) -> pl.LazyFrame:
        """Rows in memory as a scan. Of several origins, `counts` says how many rows each has."""
        index = pl.lit(0, pl.UInt8)
        if counts:
            numbers = pl.int_range(len(counts), dtype=pl.UInt32)
            index = numbers.repeat_by(pl.Series(counts)).explode(empty_as_null=False)
        located = rows.with_columns(index.alias(ORIGIN)).lazy()
        return located.with_row_index(ROW, self.origins[0].first_row)


@dataclass(frozen=True)
class Source(ABC):
    name: str
    # Changes whenever the rows may have. A store reads a source again only then.
    version: str = ""
    size: int = 0
    # An absolute path or address, by which any worker finds it. Empty if there is none.
    location: str = ""
    # The same for every name and link of one source.
    identity: object = field(default=None, compare=False)
    # The sheet or table to read, or a pattern for several, in a source that has such parts.
    part: str = field(default="", kw_only=True)

    @abstractmethod
    def chunks(self, vocabulary: Vocabulary, most_rows: int) -> Iterator[Chunk]:
        """Its rows in order. `vocabulary` helps to find the header, where that takes finding."""

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.name, self.location)

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"file": self.name, "size": self.size, "version": self.version}


class NotAlikeError(Exception):
    """The files of a chunk must be read one at a time, since each may settle a doubt its way."""


@contextmanager
def readable(file: str, *more: type[Exception]) -> Iterator[None]:
    """A file that cannot be read stops the run: it is never a gap."""
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, ValueError, *POLARS_FAILURES, *more) as error:
        raise InputError(
            f"{file} cannot be read; it may be truncated or damaged: "
            f"{first_line(remote.without_secrets(error))}.",
            "download or export the file again, or leave it out.",
        ) from None

"""Reading small files together, so that many cost little more than one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, TypeVar

from gapbatch.core.errors import InputError
from gapbatch.sources.delimited import joined
from gapbatch.sources.files import File
from gapbatch.sources.frames import JoinedChunk, joined_frames
from gapbatch.sources.parquet import parquet_chunks
from gapbatch.sources.roles import Vocabulary
from gapbatch.sources.source import STREAMED_ROWS, Chunk, NotAlikeError, Source
from gapbatch.sources.table_days import TableDay, day_chunks

# A group of this size is taken to hold STREAMED_ROWS.
GROUP_BYTES = 16 << 20
GROUP_FILES = 500
# Text takes this many times as long as Parquet of its size.
_TEXT_WEIGHT = 4

Outcome = TypeVar("Outcome")
# Small files, which a worker opens itself, or one chunk of a larger source.
Group = Sequence[File] | Chunk


def grouped(
    sources: Sequence[Source], vocabulary: Vocabulary, most_rows: int
) -> Iterator[tuple[int, Group]]:
    """The sources' rows in order, each group with how many sources come before it."""
    done = 0
    for table, some in groupby(sources, lambda one: isinstance(one, TableDay) and one.table):
        alike: list[Any] = list(some)
        if table:
            yield from ((done, chunk) for chunk in day_chunks(alike, most_rows))
        else:
            yield from ((done + n, group) for n, group in _by_size(alike, vocabulary, most_rows))
        done += len(alike)


def _by_size(
    sources: Sequence[Source], vocabulary: Vocabulary, most_rows: int
) -> Iterator[tuple[int, Group]]:
    files: list[File] = []
    size, most_bytes = 0, GROUP_BYTES * most_rows // STREAMED_ROWS
    for index, source in enumerate(sources):
        is_parquet = isinstance(source, File) and source.named_as_parquet
        weight = source.size * (1 if is_parquet else _TEXT_WEIGHT)
        small = isinstance(source, File) and weight <= most_bytes
        if files and (not small or size + weight > most_bytes or len(files) == GROUP_FILES):
            yield index - len(files), files
            files, size = [], 0
        if isinstance(source, File) and small:
            files.append(source)
            size += weight
        else:
            yield from ((index, chunk) for chunk in source.chunks(vocabulary, most_rows))
    if files:
        yield len(sources) - len(files), files


def read_group(
    group: Group, vocabulary: Vocabulary, read: Callable[[Chunk], list[Outcome]]
) -> list[Outcome]:
    """What `read` makes of each chunk.

    Files that do not go together are read one at a time, which also lets an error name its file.
    """
    if isinstance(group, JoinedChunk) and group.origins[1:]:
        with suppress(InputError, NotAlikeError):
            return read(group)
        return [outcome for chunk in group.apart() for outcome in read(chunk)]
    if isinstance(group, Chunk):
        return read(group)
    if len(group) > 1:
        with suppress(InputError, NotAlikeError):
            return [outcome for chunk in _together(group, vocabulary) for outcome in read(chunk)]
    chunks = (chunk for file in group for chunk in file.chunks(vocabulary, STREAMED_ROWS))
    return [outcome for chunk in chunks for outcome in read(chunk)]


def _together(files: Sequence[File], vocabulary: Vocabulary) -> Iterator[Chunk]:
    for is_parquet, alike in groupby(files, lambda file: file.named_as_parquet):
        if is_parquet:
            yield from parquet_chunks([file.origin for file in alike], STREAMED_ROWS)
        else:
            chunks = (chunk for file in alike for chunk in file.chunks(vocabulary, STREAMED_ROWS))
            yield from joined_frames(joined(chunks))

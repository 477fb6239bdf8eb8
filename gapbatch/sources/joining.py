"""Joining the chunks of small files, since a chunk has a fixed cost."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from gapbatch.sources.source import Chunk


def with_neighbours_joined(
    chunks: Iterable[Chunk],
    kin: Callable[[Chunk], object],
    size: Callable[[Any], int],
    most: int,
    join: Callable[[list[Any]], Chunk],
) -> Iterator[Chunk]:
    """The same rows, with neighbours of equal `kin` joined up to a size. None joins nothing."""
    for key, alike in groupby(chunks, kin):
        if key is None:
            yield from alike
            continue
        waiting: list[Chunk] = []
        taken = 0
        for chunk in alike:
            if waiting and taken + size(chunk) > most:
                yield join(waiting)
                waiting, taken = [], 0
            waiting.append(chunk)
            taken += size(chunk)
        yield join(waiting)

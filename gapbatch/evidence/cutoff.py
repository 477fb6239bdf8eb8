"""Cutting the evidence to what was knowable: each row once, in order, less those withdrawn."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import polars as pl

from gapbatch.core import pieces
from gapbatch.core.errors import InputError, needing_temporary_room
from gapbatch.core.frames import gathered
from gapbatch.core.intervals import START
from gapbatch.core.pieces import Pieces, evenly, packed
from gapbatch.core.schemas import INSTANT
from gapbatch.evidence.table import KNOWN_AT, SCHEMA

_ID = pl.col("evidence_id")
# Rows that agree in these are copies, as where downloads overlap.
_SAID = [name for name in SCHEMA if name != "file"]


def knowable(tables: Iterable[Pieces], as_of: int) -> Pieces:
    """The rows that were knowable at the cutoff and not yet withdrawn, each once, by start."""
    table = Pieces.joined([Pieces.of([SCHEMA.to_frame()]), *tables])
    is_known = KNOWN_AT.le(pl.lit(as_of).cast(INSTANT)).fill_null(True)

    def known() -> Iterator[pl.DataFrame]:
        return (rows.filter(is_known) for rows in evenly(table.frames()))

    links = table.each(
        lambda rows: rows.filter(is_known, pl.col("supersedes").is_not_null()).select(
            "evidence_id", "supersedes", "file"
        )
    )
    hashes: list[pl.Series] = []

    def kept(rows: pl.DataFrame) -> pl.DataFrame:
        if rows["evidence_id"].hash().n_unique() < rows.height:
            rows = rows.unique(_SAID, keep="first", maintain_order=True)
        hashes.append(rows["evidence_id"].hash())
        # A withdrawn correction still withdraws its own target.
        standing = rows.filter(~_ID.is_in(links["supersedes"].implode()))
        return standing.sort("start", "evidence_id")

    ordered = Pieces.of(map(kept, _by_time(known(), _cuts(table))))
    _require_one_row_each(known, pl.concat(hashes))
    _require_no_circle(links)
    return ordered


def _cuts(table: Pieces) -> pl.Series:
    """Instants between which about a piece of rows start. A short table needs none."""
    starts = pl.concat(table.frames("start"))["start"].sort()
    if len(starts) <= pieces.HELD_PIECES * pieces.PIECE_ROWS:
        return starts.clear()
    return starts.gather_every(pieces.PIECE_ROWS, pieces.PIECE_ROWS).unique(maintain_order=True)


def _by_time(frames: Iterable[pl.DataFrame], cuts: pl.Series) -> Iterator[pl.DataFrame]:
    """The rows that start between each cut and the next, in their old order."""
    if cuts.is_empty():
        yield pl.concat(frames)
        return
    # The offset and length in the file of each pile's parts.
    piles: list[list[tuple[int, int]]] = [[] for _ in range(len(cuts) + 1)]
    with needing_temporary_room(), tempfile.TemporaryFile(prefix="gapbatch-") as file:
        # Each frame leaves a part on each pile, so longer ones are quicker.
        for rows in gathered(frames, 2 * pieces.PIECE_ROWS):
            dealt = rows.with_columns(pile=pl.lit(cuts).search_sorted(START, "right"))
            for (pile,), some in dealt.group_by("pile"):
                data = packed(some.drop("pile")).file()
                piles[pile].append((file.tell(), file.write(data)))
        for pile in piles:
            yield pl.concat([SCHEMA.to_frame(), *(_part(file, *place) for place in pile)])


def _part(file: IO[bytes], offset: int, length: int) -> pl.DataFrame:
    file.seek(offset)
    return pl.read_parquet(file.read(length))


def _require_one_row_each(frames: Callable[[], Iterator[pl.DataFrame]], hashes: pl.Series) -> None:
    """`hashes` are of the ids of the distinct rows, so only those that repeat need a look."""
    hashes = hashes.sort()
    repeated = hashes.filter(hashes == hashes.shift())
    for some in frames() if len(repeated) else ():
        suspects = some.filter(_ID.hash().is_in(repeated.implode()))["evidence_id"]
        if len(suspects):
            _require_copies(pl.concat(f.filter(_ID.is_in(suspects.implode())) for f in frames()))


def _require_copies(repeats: pl.DataFrame) -> None:
    clashes = repeats.unique(_SAID, keep="first", maintain_order=True).filter(_ID.is_duplicated())
    if clashes.height:
        clash = clashes.filter(_ID == clashes[0, "evidence_id"])
        raise InputError(
            f"{' and '.join(clash['file'].unique(maintain_order=True)[:2])}: column 'evidence_id': "
            f"{clash[0, 'evidence_id']!r} names two different rows.",
            "give a correction its own id, and put the old id in 'supersedes'.",
        )


def _require_no_circle(links: pl.DataFrame) -> None:
    """Peel off corrections that nothing corrects; whatever remains goes round in a circle."""
    while links.height:
        inner = links.filter(_ID.is_in(links["supersedes"].implode()))
        if inner.height == links.height:
            raise InputError(
                f"{inner[0, 'file']}: column 'supersedes': {inner[0, 'evidence_id']!r} withdraws "
                "itself, directly or through other rows.",
                "let each correction supersede an earlier row.",
            )
        links = inner

"""A user's frame may be long, so what is worked out for each row is done a slice at a time."""

from collections.abc import Iterator

import polars as pl

ROWS_AT_ONCE = 500_000


def in_slices(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """There is always one."""
    return (rows.slice(at, ROWS_AT_ONCE) for at in range(0, max(rows.height, 1), ROWS_AT_ONCE))


def in_whole_series(rows: pl.DataFrame, wanted: pl.Series) -> Iterator[pl.DataFrame]:
    """The rows of the wanted series, each `at` its position, with a `series` in one batch."""
    counts = pl.concat(some.group_by("series").len() for some in in_slices(rows))
    sizes = counts.filter(pl.col("series").is_in(wanted.implode())).group_by("series").sum()
    for _, batch in sizes.group_by(pl.col("len").cum_sum() // ROWS_AT_ONCE):
        is_theirs = rows["series"].is_in(batch["series"].implode())
        yield rows.filter(is_theirs).with_columns(at=is_theirs.arg_true())


def by_row(frames: list[pl.DataFrame], height: int) -> Iterator[tuple[range, pl.DataFrame]]:
    """Each slice's row numbers, and what some frames that are in order of `row` have for it."""
    for first in range(0, max(height, 1), ROWS_AT_ONCE):
        rows = range(first, min(height, first + ROWS_AT_ONCE))
        yield rows, pl.concat(_between(frame, rows.start, rows.stop) for frame in frames)


def _between(frame: pl.DataFrame, first: int, after: int) -> pl.DataFrame:
    return frame[
        frame["row"].search_sorted(first, "left") : frame["row"].search_sorted(after, "left")
    ]

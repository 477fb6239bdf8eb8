"""The rows of a table's data files, as the table's log says that they are to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gapbatch.core.frames import lookup
from gapbatch.sources.source import ORIGIN, ROW, Chunk, Overlay


@dataclass(frozen=True)
class OverlaidChunk(Chunk):
    stored: Chunk
    # One for each origin. They differ only in their partition values.
    overlays: Sequence[Overlay]

    def scan(
        self, columns: Sequence[str], numbers: Sequence[str] = (), time: str = ""
    ) -> pl.LazyFrame:
        overlay = self.overlays[0]
        names = (overlay.columns[name] for name in columns if name not in overlay.partition)
        rows = self.stored.scan([name for name in names if name in self.stored.headers])
        if overlay.deleted_rows is not None:
            rows = rows.filter(~pl.col(ROW).is_in(overlay.deleted_rows.implode()))
        held = rows.collect_schema()
        return rows.select(*(self._column(name, held).alias(name) for name in columns), ORIGIN, ROW)

    def _column(self, name: str, held: pl.Schema) -> pl.Expr:
        overlay = self.overlays[0]
        if name in overlay.partition:
            values = pl.Series([one.partition[name] for one in self.overlays])
            return lookup(values.cast(pl.String) if values.dtype == pl.Null else values, ORIGIN)
        stored = overlay.columns[name]
        if stored not in held:
            # The table gained the column after this file was written.
            return pl.lit(None, pl.String)
        column = pl.selectors.by_name(stored).as_expr()
        lacks_zone = name in overlay.in_utc and not getattr(held[stored], "time_zone", None)
        return column.dt.replace_time_zone("UTC") if lacks_zone else column


def overlaid(chunk: Chunk) -> Chunk:
    """A chunk of files that belong to no table stays as it is."""
    overlays = [origin.overlay for origin in chunk.origins if origin.overlay]
    if not overlays:
        return chunk
    return OverlaidChunk(chunk.origins, list(overlays[0].columns), chunk, overlays)

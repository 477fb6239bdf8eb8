"""Reading a user's frame as a job read its bars: the series and the instant of each row."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from gapbatch.bars.headers import BAR_ROLES
from gapbatch.bars.night_dates import with_nights_redated
from gapbatch.bars.reading import chosen_roles
from gapbatch.bars.times import TIME_ROLES, instants, time_role, with_stamps
from gapbatch.bars.tolerance import snapped_as_set
from gapbatch.calendars.model import Calendar
from gapbatch.core.errors import InputError
from gapbatch.core.schemas import NAMES, WORD
from gapbatch.core.symbols import folded
from gapbatch.queries import slices
from gapbatch.queries.findings import Findings
from gapbatch.queries.row_labels import CLOSE
from gapbatch.queries.row_times import Stamping
from gapbatch.queries.slices import in_slices
from gapbatch.sources import cells
from gapbatch.sources.frames import Frame
from gapbatch.sources.roles import Vocabulary, stated_zone
from gapbatch.sources.sheets import Sheet, sheet_of
from gapbatch.sources.source import HELD_ROWS, Chunk, readable

_ROLES = {role: BAR_ROLES[role] for role in (*TIME_ROLES, *NAMES)}
_VOCABULARY = Vocabulary("masked frames", _ROLES)


def read_frame(frame: Frame, job: Findings, jobs: Sequence[Findings]) -> Sheet:
    """All the rows, by the job's own columns or, if the frame lacks them, by another job's."""
    chunks = list(frame.chunks(_VOCABULARY, HELD_ROWS))
    roles = max(
        (_roles(chunks[0], one.record["settings"]["column"]) for one in (job, *jobs)),
        key=lambda found: (not found.keys().isdisjoint(TIME_ROLES), "instrument" in found),
    )
    if roles.keys().isdisjoint(TIME_ROLES):
        # The job may have known its time column by the values.
        read = job.record["summary"].get("columns", {})
        roles |= {role: read[role] for role in TIME_ROLES if read.get(role) in chunks[0].headers}
    if roles.keys().isdisjoint(TIME_ROLES):
        fix = "name the time column 'timestamp'."
        raise _VOCABULARY.missing("timestamp", chunks[0].headers, frame.name, fix)
    order = job.record["settings"]["date_order"]
    held = [_compact(sheet_of(one.scan(list(roles.values())), roles, one, order)) for one in chunks]
    if any(rows.schema != held[0].schema for rows in held):
        held = [rows.with_columns(pl.selectors.categorical().cast(pl.String)) for rows in held]
    rows = pl.concat(held, how="vertical_relaxed").lazy().with_row_index("row")
    return Sheet(rows, roles, chunks[0].origins, order)


def _compact(sheet: Sheet) -> pl.DataFrame:
    """The rows, with four bytes for a name and no copy of the times."""
    names = pl.selectors.by_name(NAMES, require_all=False) & pl.selectors.string()
    with readable(sheet.file):
        return sheet.rows.drop("row").with_columns(names.cast(WORD)).collect()


def _roles(chunk: Chunk, column: Mapping[str, str]) -> dict[str, str]:
    """The frame may have been reshaped since, so a choice that does not fit it is dropped."""
    usual, chosen = _VOCABULARY.match_loosely(chunk.headers), {}
    for role, name in chosen_roles(column).items():
        with suppress(InputError):
            found = Vocabulary("", {}, chosen={role: name}).match(chunk.headers, "")
            header = found.get(role, name)
            by_number = name.isdigit() and name != header
            is_a_value = by_number and chunk.scan([header]).collect_schema()[header].is_numeric()
            is_named = usual.keys() & (TIME_ROLES if role in TIME_ROLES else [role])
            if role in _ROLES and not (is_a_value and is_named):
                chosen[role] = header
    return Vocabulary(_VOCABULARY.what, _ROLES, chosen=chosen).match(chunk.headers, "the frame")


def series_of_rows(
    sheet: Sheet, series: pl.DataFrame, job: Findings, instrument: str | None
) -> pl.DataFrame:
    """The `row` of each row, in order, with each of the job's `series` that it may be of."""
    given = list(filter(sheet.has, NAMES))
    written = sheet.rows.select("origin", *given).collect()
    names = pl.concat(some.unique() for some in in_slices(written)).unique()
    named = names.with_columns(cells.names(names[role]) for role in given).with_row_index("member")
    key = folded(pl.col("instrument") if sheet.has("instrument") else pl.lit(instrument, pl.String))
    pairs = named.with_columns(key=key).join(series, "key", suffix="_checked")
    # An empty cell stands for what the job's own bars would be given.
    defaults = {
        "venue": pl.col("calendar_version").str.replace(r"@\w+$", ""),
        "feed": pl.lit(job.record["settings"]["feed"]),
    }
    alike = (
        pl.col(role).fill_null(default) == pl.col(f"{role}_checked")
        for role, default in defaults.items()
        if sheet.has(role)
    )
    pairs = pairs.filter(True, *alike).select("member", "series")
    known = names[pairs["member"]].with_columns(pairs["series"])
    return pl.concat(
        some.with_row_index("row", number * slices.ROWS_AT_ONCE)
        .join(known, names.columns, nulls_equal=True, maintain_order="left")
        .select("row", "series")
        for number, some in enumerate(in_slices(written))
    )


def stamps_of_rows(
    sheet: Sheet, rows: pl.Series, job: Findings, calendar: Calendar
) -> tuple[pl.Series, Stamping]:
    """The instant of each of some rows, in order, or null where it has none."""
    conventions = job.record["conventions"] or job.record["settings"]
    role, once = time_role(sheet), rows if _rises(rows) else rows.unique(maintain_order=True)
    ours = sheet if len(once) == len(sheet) else sheet.with_rows(sheet.rows.collect()[once].lazy())
    pattern = job.record["settings"].get("time_format")
    ours = replace(ours, time_format=pattern, naive_epochs=conventions.get("naive_epochs", False))
    stamped = with_stamps(ours, job.record["settings"]["ignore_zone"])
    zone = conventions["timezone"] or calendar.timezone
    if not job.record["settings"]["timezone"]:
        zone = stated_zone(sheet.headers[role]) or zone
    keys = ["origin", *filter(sheet.has, NAMES)]
    stamped = stamped._replace(sheet=with_nights_redated(stamped, keys, calendar))
    tolerance, size = map(job.record["settings"].get, ("tolerance", "bar_size"))
    stamp = snapped_as_set(instants(stamped, zone, calendar.timezone), tolerance, size, calendar)
    query = stamped.sheet.rows.select(stamp=stamp)
    with readable(sheet.file):
        stamps = query.collect().to_series()
    label = CLOSE if role == "close_time" else conventions["label"] or "open"
    stamping = Stamping(label, stamped.dates_only, zone if stamped.any_naive else "UTC")
    return stamps if len(once) == len(rows) else stamps[rows.rle_id()], stamping


def _rises(rows: pl.Series) -> bool:
    return (rows[1:] > rows[:-1]).all()

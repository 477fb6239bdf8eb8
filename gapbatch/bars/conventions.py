"""How a file's stamps are read: its layout, zone and label."""

import re
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import polars as pl

from gapbatch.bars.layouts import ASK, VendorLayout
from gapbatch.bars.reading import Reading
from gapbatch.bars.times import WRITTEN, Stamped, time_role, with_stamps
from gapbatch.core import clock
from gapbatch.core.clock import DAY
from gapbatch.core.frames import changes
from gapbatch.sources import written_times
from gapbatch.sources.roles import stated_zone
from gapbatch.sources.sheets import Sheet
from gapbatch.sources.source import Chunk, NotAlikeError


class Convention(NamedTuple):
    """How a file was read. `zone` is None where its stamps carry their own."""

    layout: str
    zone: str | None
    label: str
    named_by_path: bool = False
    trade_rules: str | None = None
    # Whether its `available_at` has times, by which a bar can be unfinished.
    says_when_saved: bool = False
    # Each role that a column took, with that column.
    columns: tuple[tuple[str, str], ...] = ()
    naive_epochs: bool = False
    is_refetched: bool = False


def find_layout(sheet: Sheet, chunk: Chunk, reading: Reading) -> VendorLayout:
    """The layout of all the sheet's files, by their headers, paths and first stamps."""
    role = time_role(sheet)
    spelt = [n for n in {role, "date"} if sheet.has(n) and not sheet.types[n].is_temporal()]
    firsts = pl.DataFrame({"origin": [0]})
    is_text = chunk.is_text or sheet.types[role] == pl.String
    if is_text or (spelt and sheet.origins[1:]):
        rows = sheet.rows.select("origin", *spelt)
        firsts = sheet.collect(
            rows.filter(changes("origin")) if sheet.origins[1:] else rows.head(1)
        )
    texts = firsts[role].cast(pl.String) if is_text else [""] * firsts.height
    layouts = {
        reading.layout(chunk.headers, sheet.origins[index], text or "")
        for index, text in zip(firsts["origin"], texts, strict=True)
    } or {reading.layout(chunk.headers, sheet.origins[0], "")}
    layout = layouts.pop()
    if sheet.origins[1:] and not layout.dated_by_name:
        order = reading.settings.date_order or layout.date_order
        if not all(written_times.are_spelt_alike(firsts[name], order) for name in spelt):
            raise NotAlikeError
    if layouts:
        raise NotAlikeError
    if layout.timezone in (None, ASK) and (zone := stated_zone(sheet.headers[role])):
        return layout._replace(timezone=zone)
    return layout


def as_stamped(sheet: Sheet, layout: VendorLayout, reading: Reading) -> Stamped:
    order = reading.settings.date_order or layout.date_order or sheet.date_order
    dates = (re.findall(r"(?<!\d)(\d{8})_", origin.file)[-1] for origin in sheet.origins)
    days = [clock.day_number(date.fromisoformat(d)) for d in dates] if layout.dated_by_name else []
    ignore_zone = reading.settings.ignore_zone and reading.purpose == "bars"
    pattern = reading.settings.time_format if reading.purpose == "bars" else None
    sheet = replace(sheet, date_order=order, time_format=pattern, naive_epochs=layout.naive_epochs)
    return with_stamps(sheet, ignore_zone, days)


def naive_zone(stamped: Stamped, layout: VendorLayout, reading: Reading) -> str | None:
    """Dates need no zone, so nobody is asked for one."""
    sheet = stamped.sheet
    if layout.timezone == ASK and not reading.timezone:
        days = sheet.rows.select((WRITTEN % DAY == 0).all() & (WRITTEN.n_unique() > 1))
        if stamped.dates_only or sheet.collect(days).item():
            return None
    return reading.zone(layout, sheet.file)


def find_label(stamped: Stamped, layout: VendorLayout, reading: Reading) -> str:
    sheet = stamped.sheet
    if stamped.dates_only:
        return "date"
    label = "close" if time_role(sheet) == "close_time" else reading.label or layout.label or "open"
    # A vendor that labels intraday bars by their close still labels daily ones by their date.
    if label == layout.label and not reading.label:
        at_midnight = sheet.rows.group_by("origin").agg((WRITTEN % DAY == 0).all())
        if sheet.collect(at_midnight)["written"].any():
            sheet.require_one_file()
            return "open"
    return label

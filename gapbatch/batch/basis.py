"""What a batch rests on: the defaults that it used, its evidence, and what looks amiss."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from gapbatch.bars.headers import BAR_ROLES, PRICES
from gapbatch.bars.scan import Scan
from gapbatch.batch.inputs import Inputs
from gapbatch.batch.pages import unfollowed_pages
from gapbatch.batch.scans import Scans
from gapbatch.calendars.advice import hours_advice
from gapbatch.calendars.periods import SUNDAY
from gapbatch.core import clock
from gapbatch.core.json_rows import as_json_rows
from gapbatch.core.pieces import Pieces
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tally import Tally

_SHOWN_SOURCES = 20
_USUAL_ROLES = (*PRICES, "volume", "instrument")


def defaults_used(inputs: Inputs, scans: Scans) -> Iterator[tuple[str, str]]:
    """Each choice that the user left to gapbatch, and what it chose."""
    settings, conventions = inputs.settings, list(scans.bars.conventions)

    def listed(values: Any) -> str:
        return ", ".join(sorted(set(filter(None, values))))

    layouts = listed(
        c.layout for c in conventions if c.layout != "plain" and " or " not in c.layout
    )
    chosen = {
        "bar_size": f"{clock.duration_text(scans.bars.size)}, inferred from the stamps",
        "label": listed(c.label for c in conventions),
        "timezone": (zones := listed(c.zone for c in conventions))
        and f"{zones}, for stamps without one",
        "anchor": "session" if scans.bars.size < clock.DAY else "",
        "format": layouts,
        "start": "the first session with a bar",
        "end": "the last session with a bar",
        "as_of": "now",
        "instrument": ""
        if inputs.universe
        else "named by each file's path: " + ", ".join(scans.bars.series["instrument"].head(5))
        if any(c.named_by_path for c in conventions)
        else "those with bars",
    }
    logs = settings.halts or settings.heartbeats or settings.sequences
    others = [c.zone for scan in scans.activity.values() for c in scan.conventions]
    if zones := listed([*others, logs and inputs.context.zone]):
        chosen["reference_timezone"] = f"{zones}, for evidence without one"
    if trades := scans.activity.get("trades"):
        chosen["trade_rules"] = listed(c.trade_rules for c in trades.conventions)
    if settings.heartbeats and "heartbeat_timeout" not in settings.model_fields_set:
        yield "heartbeat_timeout", clock.duration_text(clock.micros(settings.heartbeat_timeout))
    yield from (
        (name, text) for name, text in chosen.items() if text and not getattr(settings, name)
    )


def columns_read(scans: Scans) -> dict[str, str | None]:
    """The column that took each role of the bars, with None for a usual role that nothing took."""
    tables = [dict(convention.columns) for convention in scans.bars.conventions]
    taken: dict[str, str | None] = {}
    for role in BAR_ROLES if tables else ():
        names = [table[role] for table in tables if role in table]
        partly = " (not in every file)" if role in _USUAL_ROLES and len(names) < len(tables) else ""
        if names or role in _USUAL_ROLES:
            taken[role] = ", ".join(sorted(set(names))) + partly if names else None
    return taken


def evidence_spans(
    evidence: Pieces, tally: Tally, inputs: Inputs, scans: Scans
) -> list[dict[str, Any]]:
    rows = []
    if evidence.height:
        of_pieces = evidence.each(
            lambda rows: rows.group_by("source", "layer").agg(
                pl.min("start"), end=pl.coalesce("end", "start").max(), rows=pl.len()
            )
        )
        spans = of_pieces.group_by("source", "layer").agg(
            pl.min("start"), pl.max("end"), pl.sum("rows")
        )
        rows = as_json_rows(spans.sort("source", "layer").head(_SHOWN_SOURCES))
    for source in scans.activity:
        known = [
            span
            for span in (tally.covered.get(source), inputs.context.declared.get(source))
            if span
        ]
        ends = [
            clock.iso(pick(times))
            for pick, times in zip((min, max), zip(*known, strict=True), strict=False)
        ]
        start, end = ends or (None, None)
        rows.append(
            {"source": source, "layer": "activity", "start": start, "end": end, "rows": None}
        )
    return rows


def notes(
    inputs: Inputs,
    scans: Scans,
    plans: Sequence[Plan],
    evidence: Pieces,
    unmatched: Mapping[str, str],
    traded: pl.Series,
) -> Iterator[str]:
    """`traded` has the keys of the instruments that trades or reference bars show."""
    bars = scans.bars
    if inputs.skipped:
        yield (
            f"{len(inputs.skipped):,} file(s) or folder(s) were skipped, "
            f"such as {inputs.skipped[0]}."
        )
    for scan in (bars, *scans.activity.values()):
        if scan.skipped:
            yield (
                f"{len(scan.skipped):,} sheet(s) were skipped as hidden or unlike the others, "
                f"such as {next(iter(scan.skipped))}."
            )
        if pages := unfollowed_pages(scan.extents):
            yield (
                f"{len(pages):,} reply file(s) have a next page that is not among the inputs, "
                f"such as {pages[0]}. Fetch the rest."
            )
    empty = [name for name, extent in bars.extents.items() if extent.is_empty]
    if empty and not inputs.universe:
        yield f"{len(empty):,} file(s) hold no bars, such as {empty[0]}."
    if left_out := inputs.universe and sorted(
        {name for name in bars.series["instrument"] if not bars.reading.calendar_of(name)}
    ):
        yield (
            f"{len(left_out):,} instrument(s) in the bars are not selected, such as {left_out[0]}."
        )
    ours = pl.concat(plan.series["key"] for plan in plans)
    if not (inputs.universe or unmatched) and len(
        others := traded.filter(~traded.is_in(ours.implode()))
    ):
        yield (
            f"{len(others):,} instrument(s) traded in the second source and have no bars, such as "
            f"{others[0]}. To expect them, give --universe."
        )
    for source, example in sorted(unmatched.items()):
        yield (
            f"--{source.replace('_', '-')} holds no instrument under diagnosis; "
            f"it has {example}. One --instrument names files without symbols."
        )
    for name in ("venue", "feed") if evidence.height else ():
        spelt = {value.upper() for plan in plans for value in plan.series[name].unique()}
        given = evidence.distinct(name)[name].drop_nulls()
        if foreign := sorted(value for value in given if value.upper() not in spelt):
            yield (
                f"Evidence for the {name} {foreign[0]!r} applies to no bars; "
                f"theirs is {min(spelt)!r}."
            )
    for plan in plans:
        calendar, window = plan.spec.calendar, plan.window
        if window.first_day > window.last_day:
            yield f"No {calendar.name} session in the window had ended by {clock.iso(plan.as_of)}."
        elif window.first_day < calendar.first or window.last_day > calendar.last:
            covered = f"{clock.day_date(calendar.first)} to {clock.day_date(calendar.last)}"
            yield f"{calendar.name} covers only {covered}; other dates are unknown."
        if plan.spec.size < clock.DAY and not inputs.settings.hours:
            yield from hours_advice(calendar, window.first_day)


def obtainable(needs: list[dict[str, Any]], size: int) -> list[dict[str, Any]]:
    """Weekly and monthly bars take no trades or reference bars."""
    return [
        need | {"supplied_by": "--evidence"}
        if size > clock.DAY and "--trades" in need["supplied_by"]
        else need
        for need in needs
    ]


def pattern_note(incidents: pl.DataFrame) -> Iterator[str]:
    recurring = incidents.filter(pl.col("hint") == "daily_pattern")
    for start, end in recurring.select("start", "end").head(1).iter_rows():
        length = clock.micros(end - start)
        cause = (
            ", which matches a UTC offset: check the time zone of the requests"
            if length % (30 * clock.MINUTE) == 0
            else ""
        )
        yield (
            f"The same {clock.duration_text(length)} are missing day after day{cause}. "
            "For a daily pause, give --hours or run `gapbatch calendar infer`."
        )


def calendar_notes(tally: Tally, bars: Scan) -> Iterator[str]:
    if days := sorted(tally.traded_closures):
        more = f" and {len(days) - 1:,} more day(s)" if days[1:] else ""
        yield (
            f"The bars show trading on {days[0]}{more}, when the calendar is closed, so bars may "
            "be missing there. If the venue was open, give its hours with --overrides."
        )
    firsts = (one.first // clock.DAY for one in bars.extents.values() if one.first <= one.last)
    on_sundays = bars.size == clock.WEEK and SUNDAY in map(clock.weekday, firsts)
    if on_sundays and not bars.reading.label:
        yield "A Sunday names the week to come. If these bars end on theirs, add --label close."

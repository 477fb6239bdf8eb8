"""Joining gaps and suspect bars back to a user's own frame."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from os import PathLike
from typing import Any, NamedTuple

import polars as pl

from gapbatch.core import clock
from gapbatch.core.errors import InputError, did_you_mean
from gapbatch.core.fields import parse_length, source_name
from gapbatch.core.frames import lookup
from gapbatch.core.schemas import WORD, declare
from gapbatch.core.vocabulary import ANOMALY_KINDS, HARMLESS_ANOMALIES, LEDGER_CLASSES
from gapbatch.queries.checked import (
    AFTER_LOSS,
    NOT_CHECKED,
    REASON,
    REASONS,
    SHORT_VOLUME,
    Checked,
    series_of,
)
from gapbatch.queries.findings import Findings, spelling_of
from gapbatch.queries.masked_rows import read_frame, series_of_rows, stamps_of_rows
from gapbatch.queries.row_labels import CLOSE, OPEN
from gapbatch.queries.row_times import Stated, Timing, row_times
from gapbatch.queries.row_widths import INSTANT, parse_width
from gapbatch.queries.slices import by_row, in_slices, in_whole_series
from gapbatch.queries.wide_frames import wide_mask, wide_tickers
from gapbatch.sources.frames import Frame, is_pandas
from gapbatch.sources.sheets import Sheet

UNTRUSTED = (
    *LEDGER_CLASSES,
    "expected_halt",
    SHORT_VOLUME,
    AFTER_LOSS,
    *(kind for kind in ANOMALY_KINDS if kind not in HARMLESS_ANOMALIES),
)
_LABELS = {OPEN: OPEN, "left": OPEN, CLOSE: CLOSE, "right": CLOSE}
# What one series says of a row, and how its bars' size compares with the row's width.
_ANSWERS = declare(
    {
        "row": pl.UInt32,
        "reason": REASON,
        "venue": WORD,
        "feed": WORD,
        "same_size": pl.Boolean,
        "coarser": pl.Boolean,
    }
)


class Question(NamedTuple):
    reasons: list[str]
    padding: int
    stated: Stated


def parse_question(
    padding: str | timedelta,
    reasons: Iterable[str] | None,
    width: str | timedelta | None,
    label: str | None,
) -> Question:
    wanted = list(
        UNTRUSTED if reasons is None else [reasons] if isinstance(reasons, str) else reasons
    )
    for reason in set(wanted) - set(REASONS):
        raise InputError(
            f"mask: {reason!r} is not a reason.{did_you_mean(reason, REASONS)}",
            f"choose from {', '.join(REASONS)}.",
        )
    if label is not None and label not in _LABELS:
        raise InputError(f"label: found {label!r}.", f"write one of {', '.join(_LABELS)}.")
    stated = Stated(None if width is None else parse_width(width), label and _LABELS[label])
    return Question(wanted, clock.micros(parse_length(padding, "padding")), stated)


def mask(findings: Findings, frame: Any, question: Question, instrument: str | None) -> Any:
    if isinstance(frame, Mapping):
        return {key: _mask(findings, one, question, None, str(key)) for key, one in frame.items()}
    return _mask(findings, frame, question, instrument)


def _mask(
    findings: Findings, frame: Any, question: Question, instrument: str | None, key: str = ""
) -> Any:
    """`key` names the rows as a symbol column would, so it need not be a name that was checked."""
    rows = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    rows = rows.to_frame() if hasattr(rows, "to_frame") else rows
    if isinstance(rows, str | PathLike):
        raise InputError("mask takes a frame, not a path.", "read the file first.")
    jobs = {job: series_of(job) for job in findings.by_job()}
    keys = pl.concat(series["key"] for series in jobs.values()).unique()
    if not instrument and (tickers := wide_tickers(rows, set(keys))):
        masked = wide_mask(
            rows, tickers, set(keys), list(jobs),
            lambda long: _reasons(long, jobs, None, question).is_null(),
        )  # fmt: skip
    else:
        sole = keys.item() if len(keys) == 1 else None
        name = spelling_of(findings.table, instrument) if instrument else key or sole
        why = _reasons(rows, jobs, name, question)
        masked = _with_columns(rows, why.is_null().alias("trusted"), why)
    return masked.lazy() if isinstance(frame, pl.LazyFrame) else masked


def _reasons(
    rows: Any, jobs: Mapping[Findings, pl.DataFrame], name: str | None, question: Question
) -> pl.Series:
    """Why each row is not trusted, or null. `jobs` has the series of each."""
    source = Frame(source_name(rows), frame=rows)
    answers: list[pl.DataFrame] = []
    for job, series in jobs.items():
        sheet = read_frame(source, job, list(jobs))
        if not (name or sheet.has("instrument")):
            raise InputError(
                "mask: the frame has no symbol column.", "add one, or pass instrument=NAME."
            )
        answers += _answers(sheet, job, series, name, question)
    height = len(sheet)
    del sheet
    reasons = []
    for numbers, some in by_row([_ANSWERS.to_frame(), *answers], height):
        verdicts = _verdicts(some)
        why = pl.repeat(NOT_CHECKED, len(numbers), dtype=REASON, eager=True).alias("mask_reason")
        reasons.append(why.scatter(verdicts["row"] - numbers.start, verdicts["reason"]))
    answers.clear()
    return pl.concat(reasons).cast(pl.String)


def _answers(
    sheet: Sheet, job: Findings, series: pl.DataFrame, instrument: str | None, question: Question
) -> Iterator[pl.DataFrame]:
    pairs = series_of_rows(sheet, series, job, instrument)
    met = pl.concat(some["series"].unique() for some in in_slices(pairs))
    named = series.filter(pl.col("series").is_in(met.implode()))
    for market in named.partition_by("calendar_version", "bar_size"):
        checked = Checked(job, market)
        is_ours = pl.col("series").is_in(market["series"].implode())
        rows = pairs if market.height == named.height else pairs.filter(is_ours)
        stamps, stamping = stamps_of_rows(sheet, rows["row"], job, checked.calendar)
        # Slice by slice, since columns that are cut differently would be copied whole.
        both = zip(in_slices(rows), in_slices(stamps.to_frame()), strict=True)
        rows = pl.concat(some.hstack(times.rechunk()).drop_nulls() for some, times in both)
        if rows.is_empty():
            continue
        timing, width = row_times(rows, stamping, question.stated, checked)
        yield rows.select(
            "row",
            _reasons_of_rows(rows, timing, checked, question).alias("reason"),
            *(_of_each_row(series[name], market[name]) for name in ("venue", "feed")),
            same_size=width.at_most == checked.size,
            coarser=width != INSTANT and width.at_most < checked.size,
        )


def _of_each_row(names: pl.Series, met: pl.Series) -> pl.Expr:
    """A name of each row's series. One that all share takes no memory."""
    name = pl.lit(met[0], WORD) if met.n_unique() == 1 else lookup(names.cast(WORD), "series")
    return name.alias(names.name)


def _reasons_of_rows(
    rows: pl.DataFrame, timing: Timing, checked: Checked, question: Question
) -> pl.Series:
    suspect = checked.suspect(question.reasons, question.padding)
    reasons = pl.concat(
        checked.reasons(timing(some), suspect) for some in in_slices(rows)
    ).rechunk()
    if AFTER_LOSS in question.reasons:
        for some in in_whole_series(rows, checked.series_with_losses):
            at = some["at"].gather(checked.after_a_loss(timing(some)))
            reasons.scatter(at.filter(reasons.gather(at).is_null()), AFTER_LOSS)
    return reasons


def _verdicts(answers: pl.DataFrame) -> pl.DataFrame:
    """A row that may be of several series is trusted only if each of them trusts it."""
    if answers["row"].n_unique() == answers.height:
        return answers
    reason, coarser, same_size = map(pl.col, ("reason", "coarser", "same_size"))
    # Minutes that were checked for a month say nothing against daily bars checked for years.
    outranked = reason.eq_missing(NOT_CHECKED) & ~same_size
    outranked &= same_size.any().over("row", "venue", "feed")
    # A row cannot have been made of wider bars, so those speak only where no others do.
    heard = answers.filter(~outranked, ~coarser | coarser.all().over("row"))
    return heard.sort("reason", nulls_last=True).unique("row", keep="first")


def _with_columns(frame: Any, *columns: pl.Series) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(columns)
    if is_pandas(frame):
        return frame.assign(**{column.name: column.to_numpy() for column in columns})
    import pyarrow as pa

    table = pa.table(frame)
    for column in columns:
        plain = column.to_arrow(compat_level=pl.CompatLevel.oldest())
        table = table.append_column(column.name, plain)
    return table

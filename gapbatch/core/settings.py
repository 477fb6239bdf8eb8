"""The one settings model: each field is a keyword, a flag and a TOML key."""

from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from gapbatch.core.errors import InputError
from gapbatch.core.fields import (
    Duration,
    End,
    Instant,
    Label,
    Model,
    Moment,
    Pairs,
    PathText,
    Source,
    Sources,
    Words,
    Zone,
    as_tuple,
    comma_listed,
    source_name,
    valid_bar_size,
    valid_tolerance,
)

# What a change of a setting does to a store. The first gives every stored slot another meaning, and
# the second has every input read again.
CONVENTION, READING = "convention", "reading"


def setting(default: Any, panel: str, metavar: str, description: str, effect: str = "") -> Any:
    about: dict[str, Any] = {"panel": panel, "metavar": metavar, "effect": effect}
    return Field(default, description=description, json_schema_extra=about)


FILE_SETTINGS = (
    *("bars", "universe", "overrides", "evidence", "halts"),
    *("heartbeats", "sequences", "trades", "reference_bars", "daily_bars"),
)
# Those that choose and read bars, whatever the calendar.
READING_SETTINGS = (
    *("instrument", "start", "end", "bar_size", "label"),
    *("ignore_zone", "format", "column", "date_order"),
)
_SCOPE, _BARS, _CALENDAR = "What to check", "How to read the bars", "Calendar"
_EVIDENCE, _LEDGER = "Evidence", "Ledger and gate"


class Settings(Model):
    """Everything that decides a diagnosis. None means that gapbatch picks, and says so."""

    # fmt: off
    bars: Sources = setting((), _SCOPE, "BARS", "Bar files, folders, globs or a database.")
    calendar: PathText = setting(
        ..., _SCOPE, "NAME", "A calendar name (XNYS, CME:ES, 24/7, FX) or a calendar file.",
        CONVENTION)
    instrument: Words = setting(
        (), _SCOPE, "NAME", "Check only this instrument, even if it has no bars. Repeatable.")
    universe: Source | None = setting(
        None, _SCOPE, "FILE", "Instruments to check, with lifetimes, renames and calendars.")
    start: Moment | None = setting(
        None, _SCOPE, "WHEN", "First session date, or an instant. Default: the first with a bar.")
    end: End | None = setting(
        None, _SCOPE, "WHEN",
        "Last session date, an exclusive instant, or 'latest'. Default: the last with a bar.")
    as_of: Instant | None = setting(
        None, _SCOPE, "INSTANT", "Use only what was knowable then. Default: now.")

    bar_size: Annotated[Duration, BeforeValidator(valid_bar_size)] | None = setting(
        None, _BARS, "SIZE", "From 1s to 1d, 1w or 1mo. Default: inferred from the stamps.",
        CONVENTION)
    label: Label | None = setting(
        None, _BARS, "open|close", "Which end of a bar its stamp names. Default: open.", CONVENTION)
    timezone: Zone | None = setting(
        None, _BARS, "ZONE", "Zone of stamps that have none. Default: the layout's or venue's.",
        CONVENTION)
    ignore_zone: bool = setting(
        False, _BARS, "", "The stamps claim to be UTC, but show the clock of --timezone.",
        CONVENTION)
    anchor: Literal["session", "clock", "utc"] | None = setting(
        None, _BARS, "session|clock|utc", "Where slots start. Default: at the session's open.",
        CONVENTION)
    tolerance: Annotated[Duration, AfterValidator(valid_tolerance)] | None = setting(
        None, _BARS, "TIME", "Snap stamps that are up to this late or early, such as 5s.",
        CONVENTION)
    format: str | None = setting(
        None, _BARS, "LAYOUT", "The vendor layout, where a file's shape does not settle it.",
        CONVENTION)
    column: Pairs = setting(
        {}, _BARS, "ROLE=NAME", "Name the column for a role, such as timestamp=ts. Repeatable.",
        CONVENTION)
    date_order: Literal["dmy", "mdy"] | None = setting(
        None, _BARS, "dmy|mdy", "How to read dates such as 01/02/2024.", CONVENTION)
    time_format: str | None = setting(
        None, _BARS, "PATTERN", "A strftime pattern for the stamps, such as '%d/%m/%Y %Hh%M'.",
        CONVENTION)
    table: str | None = setting(
        None, _BARS, "NAME", "A database's table or a workbook's sheet, or a pattern such as '*'.",
        CONVENTION)
    query: str | None = setting(
        None, _BARS, "SQL", "A SELECT that gives the bars of a database.", CONVENTION)
    feed: str = setting(
        "default", _BARS, "NAME", "The provider's name, for bars without a feed column.",
        CONVENTION)
    duplicates: Literal["agree", "last"] = setting(
        "agree", _BARS, "agree|last",
        "Rows for one slot must agree (default), or the last one read corrects the others.",
        READING)
    fillers: Literal["present", "absent"] = setting(
        "present", _BARS, "present|absent",
        "Whether flat zero-volume rows count as bars. Default: present.", READING)

    session: Literal["regular", "extended"] = setting(
        "regular", _CALENDAR, "regular|extended", "Extended is 04:00-20:00, for US equities.",
        CONVENTION)
    hours: str | None = setting(
        None, _CALENDAR, "HOURS", "A product's own hours in venue time: 17:00-15:15,15:30-16:00.",
        CONVENTION)
    overrides: Source | None = setting(
        None, _CALENDAR, "FILE", "Dated corrections to the calendar: date, hours, source.")
    compare_calendar: PathText | None = setting(
        None, _CALENDAR, "NAME", "A second calendar. Slots on which the two differ conflict.")

    evidence: Sources = setting((), _EVIDENCE, "FILE", "Rows in gapbatch's evidence table.")
    halts: Sources = setting(
        (), _EVIDENCE, "FILE", "Halts: NYSE, Nasdaq RSS, Databento status, or a plain table.")
    ignore_venue_halts: bool = setting(
        False, _EVIDENCE, "", "Do not apply the market-wide halts that ship with gapbatch.")
    heartbeats: Sources = setting((), _EVIDENCE, "FILE", "A log of the feed's heartbeats.")
    heartbeat_timeout: Duration = setting(
        timedelta(seconds=30), _EVIDENCE, "TIME", "A longer silence is lost. Default: 30s.",
        READING)
    capture_hours: str | None = setting(
        None, _EVIDENCE, "HOURS", "When heartbeats are due on session days, in venue time.",
        READING)
    sequences: Sources = setting((), _EVIDENCE, "FILE", "A log of packet sequence numbers.")
    trades: Sources = setting((), _EVIDENCE, "FILE", "Tick files.")
    trade_rules: Literal["alpaca", "polygon", "lean", "none"] | None = setting(
        None, _EVIDENCE, "alpaca|polygon|lean|none",
        "Which trades can make a bar. Default: by the file's condition codes.", READING)
    exclude_conditions: Words = setting(
        (), _EVIDENCE, "CODE", "A further condition code that makes no bar. Repeatable.", READING)
    min_trade_size: Annotated[float, Field(ge=0)] = setting(
        0, _EVIDENCE, "SIZE", "Smaller trades make no bar.", READING)
    reference_bars: Sources = setting((), _EVIDENCE, "FILE", "Bars from a second provider.")
    reference_label: Label | None = setting(
        None, _EVIDENCE, "open|close", "--label for the reference bars. Default: the same.",
        READING)
    reference_timezone: Zone | None = setting(
        None, _EVIDENCE, "ZONE", "--timezone for the evidence sources. Default: the same.", READING)
    daily_bars: Sources = setting(
        (), _EVIDENCE, "FILE", "Daily bars, with which each day's volume is reconciled.")
    independent: bool = setting(
        False, _EVIDENCE, "", "The trades and reference bars came by another path than the bars.",
        READING)
    coverage: Pairs = setting(
        {}, _EVIDENCE, "SOURCE=FROM/TO",
        "Declare what a source covers, such as halts=2024-01-01/2024-12-31. Repeatable.", READING)
    assume: Annotated[
        tuple[Literal["no-halts", "healthy-transport"], ...], BeforeValidator(comma_listed)
    ] = setting(
        (), _EVIDENCE, "no-halts|healthy-transport",
        "Your word in place of evidence, where no source speaks. Repeatable.", READING)

    finality_delay: Duration = setting(
        timedelta(minutes=15), _LEDGER, "TIME", "How late a bar may be published. Default: 15m.")
    backoff: Duration = setting(
        timedelta(minutes=30), _LEDGER, "TIME",
        "The wait before a retry; it doubles with each attempt. Default: 30m.")
    confirmed: bool = setting(False, _LEDGER, "", "The files are the provider's final answer.")
    fail_on: Words = setting(
        (), _LEDGER, "WHAT[:N]",
        "Exit 1 on more than N (default 0) of a class, an anomaly kind, 'incident' or 'lost' bars; "
        "or on lost:N%. Repeatable.")
    watch: Words = setting(
        (), _LEDGER, "NAME", "Exit 1 on any loss in this instrument, however small. Repeatable.")
    # fmt: on

    @classmethod
    def about(cls, name: str) -> dict[str, Any]:
        """A setting's help `panel`, its `metavar` and its `effect`."""
        about = cls.model_fields[name].json_schema_extra
        assert isinstance(about, dict)
        return about

    def with_effect(self, effect: str) -> dict[str, Any]:
        """The settings that have this effect on a store, as JSON."""
        names = {name for name in Settings.model_fields if Settings.about(name)["effect"] == effect}
        return self.model_dump(mode="json", include=names)

    def without_frames(self) -> Self:
        """A copy that is cheap to send to a worker: inputs are reduced to their names."""
        names = {
            key: tuple(map(source_name, as_tuple(getattr(self, key))[:1])) for key in FILE_SETTINGS
        }
        return self.model_copy(update={key: value for key, value in names.items() if value})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.hours and self.session == "extended":
            raise InputError("--hours and --session extended both set the hours.", "give one.")
        if self.tolerance and self.bar_size and self.tolerance >= self.bar_size:
            raise InputError("--tolerance is as long as a bar.", "give less than --bar-size.")
        if self.table and self.query:
            raise InputError("--table and --query both say what to read.", "give one.")
        if self.independent and not (self.trades or self.reference_bars):
            raise InputError(
                "--independent describes --trades and --reference-bars, and neither is given.",
                "add one, or use the 'independent' column for --evidence rows.",
            )
        if self.capture_hours and not self.heartbeats:
            raise InputError(
                "--capture-hours describes --heartbeats, which is not given.", "add it."
            )
        if type(self.start) is date and type(self.end) is date and self.end < self.start:
            raise end_before_start(self.start, self.end)
        return self


def end_before_start(start: object, end: object) -> InputError:
    return InputError(
        f"--end {end} is before --start {start}, or leaves no time between them.",
        "give a later --end or an earlier --start.",
    )

"""gapbatch.toml: a store, and named jobs with their settings and provider policy."""

import glob
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from gapbatch.core import clock
from gapbatch.core.errors import InputError, did_you_mean, first_line
from gapbatch.core.fields import Duration, Model, is_calendar_file
from gapbatch.core.settings import FILE_SETTINGS, Settings

DEFAULT_FILE = "gapbatch.toml"
_Positive = Annotated[int, Field(ge=1, strict=True)]
_Reason = Literal["pending_finalization", "provider_omitted", "provider_error"]
_Class = Literal["feed_outage", "bar_builder_error", "unknown"]
_HeldHint = Literal[
    "thinly_traded",
    "input_edge",
    "whole_session",
    "session_start",
    "session_end",
    "market_wide",
    "calendar_suspect",
]


def _date_or_age(value: Any) -> date | timedelta:
    try:
        return value if isinstance(value, timedelta) else date.fromisoformat(str(value))
    except ValueError:
        with suppress(ValueError):
            return clock.parse_duration(str(value))
    raise ValueError("write a date, or an age such as 30d")


def _command(value: Any) -> tuple[str, ...] | str:
    if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
        return tuple(value)
    if isinstance(value, str):
        return value
    raise InputError("fetch is not a list of texts.", "put each of its arguments in quotes.")


def _addresses(value: Any) -> tuple[str, ...]:
    listed = [value] if isinstance(value, str) else value
    if isinstance(listed, list | tuple) and all(isinstance(one, str) for one in listed):
        return tuple(listed)
    raise InputError("notify is not a list of texts.", 'write notify = ["${ADDRESS}"].')


def from_environment(value: Any, where: str) -> Any:
    """Text, also in lists and tables, with each ${NAME} filled in. $${NAME} stays ${NAME}."""

    def filled(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if not os.environ.get(found[2]):
            raise InputError(
                f"{where} needs the environment variable {found[2]}, which is not set.",
                f"set it, or write $${{{found[2]}}} to mean that very text.",
            )
        return os.environ[found[2]]

    if isinstance(value, dict):
        return {key: from_environment(one, where) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [from_environment(one, where) for one in value]
    return re.sub(r"(\$?)\$\{(\w+)\}", filled, value) if isinstance(value, str) else value


class Job(Settings):
    """The settings of `diagnose`, and the provider's policy."""

    active: bool = True
    max_attempts: _Positive = 3
    lease: Duration = timedelta(hours=1)
    eligible_reasons: tuple[_Reason, ...] = (
        "pending_finalization",
        "provider_omitted",
        "provider_error",
    )
    eligible_classes: tuple[_Class, ...] = ("feed_outage", "bar_builder_error", "unknown")
    hold_hints: tuple[_HeldHint, ...] = ("thinly_traded", "input_edge")
    oldest_date: (
        Annotated[
            date | timedelta,
            PlainValidator(_date_or_age),
            PlainSerializer(
                lambda v: str(v) if isinstance(v, date) else clock.duration_text(clock.micros(v))
            ),
        ]
        | None
    ) = None
    bars_per_request: _Positive = 1000
    requests_per_run: _Positive = 100
    requests_per_minute: Annotated[float, Field(gt=0, strict=True)] | None = None
    # Whether files are moved away once they have been read.
    archive: bool = False
    # A vendor, a command as a list of arguments, or "module:function". It may hold a key, so it is
    # never stored or shown, and its ${NAME}s are filled in only when it is called.
    fetch: Annotated[tuple[str, ...] | str | None, PlainValidator(_command)] = Field(
        None, exclude=True, repr=False
    )
    # Apprise addresses, which are as secret as `fetch`, and are filled in as late.
    notify: Annotated[tuple[str, ...], PlainValidator(_addresses)] = Field(
        (), exclude=True, repr=False
    )
    # A Prometheus text file.
    metrics: str | None = None
    # For a ready-made fetcher: a server to ask in place of the vendor's, and where replies go.
    address: str | None = Field(None, exclude=True, repr=False)
    refetched: str | None = None

    @property
    def all_bars(self) -> tuple[Any, ...]:
        """The folder of refetched bars is read whatever `fetch` has since become."""
        has_refetched = self.refetched and Path(self.refetched).is_dir()
        return (*self.bars, self.refetched) if has_refetched else self.bars

    @model_validator(mode="after")
    def _is_nightly(self) -> Self:
        if self.start is None:
            raise InputError(
                "start is missing.", "give the first session to check: start = 2024-03-05."
            )
        if not self.lease:
            raise InputError("lease is zero, so every attempt would fail.", 'write lease = "1h".')
        if self.as_of or self.end not in (None, "latest"):
            raise InputError(
                "a job always ends at the latest finished session.",
                "remove end and as_of; `gapbatch run --as-of` sets the clock.",
            )
        return self


class _File(Model):
    store: str = Field(description='Write store = "store" above the first job.')
    jobs: dict[str, dict[str, Any]] = Field(description="Add a [jobs.NAME] table.", min_length=1)


@dataclass(frozen=True)
class Config:
    store: str
    jobs: Mapping[str, Job]
    # The file itself. A store whose file has gone still knows its jobs.
    path: Path

    def chosen(self, name: str | None) -> dict[str, Job]:
        if name is not None and name not in self.jobs:
            raise InputError(
                f"{self.path.name} has no job {name!r}.{did_you_mean(name, self.jobs)}",
                f"name one of {', '.join(self.jobs)}.",
            )
        return {key: job for key, job in self.jobs.items() if name in (None, key)}


def read_config(path: str | Path = DEFAULT_FILE) -> Config:
    file = Path(path).expanduser().resolve()
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}.",
            "write one with `gapbatch init`, or name it with --config.",
        ) from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {first_line(error)}.", "mend that line.") from None
    parsed = _File.parse(document, str(path))
    jobs = {
        name: _job({"refetched": _own_folder(name)} | values, file, f"{path}: [jobs.{name}]")
        for name, values in parsed.jobs.items()
    }
    return Config(
        _beside(from_environment(parsed.store, f"{path}: store"), file.parent), jobs, file
    )


def outlets(file: Path) -> dict[str, tuple[tuple[str, ...], str | None]]:
    """Each active job's `notify` and `metrics`, from a file that may have other faults."""
    found = {}
    with suppress(OSError, ValueError, KeyError, AttributeError):
        for name, values in tomllib.loads(file.read_text("utf-8-sig"))["jobs"].items():
            addresses: tuple[str, ...] = ()
            metrics = None
            with suppress(InputError):
                addresses = _addresses(values.get("notify", ()))
            with suppress(InputError):
                metrics = _beside(from_environment(values.get("metrics"), "metrics"), file.parent)
            if values.get("active", True):
                found[name] = addresses, metrics if isinstance(metrics, str) else None
    return found


def _own_folder(job: str) -> str:
    return "refetched/" + (quote(job, safe="").replace(".", "%2E") or "%")


def _job(values: Mapping[str, Any], file: Path, where: str) -> Job:
    filled = {
        key: value
        if key in ("fetch", "address", "notify")
        else from_environment(value, f"{where}: {key}")
        for key, value in values.items()
    }
    return Job.parse(_anchored(filled, file.parent), where)


def _beside(name: Any, folder: Path) -> Any:
    if not isinstance(name, str) or "://" in name:
        return name
    is_pattern = glob.has_magic(name) and not (folder / name).exists()
    return str(Path(glob.escape(str(folder)) if is_pattern else folder) / Path(name).expanduser())


def _anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Paths are relative to the file."""

    def anchored(key: str, value: Any) -> Any:
        if key == "refetched" and isinstance(value, str) and "://" not in value:
            return str(folder / Path(value).expanduser())
        if key in (*FILE_SETTINGS, "metrics"):
            return (
                [_beside(one, folder) for one in value]
                if isinstance(value, list)
                else _beside(value, folder)
            )
        return (
            _beside(value, folder)
            if key.endswith("calendar") and is_calendar_file(str(value))
            else value
        )

    return {key: anchored(key, value) for key, value in values.items()}


def write_config(path: str | Path = DEFAULT_FILE, start: date | None = None) -> Path:
    """Write a commented starting point. An existing file is never replaced.

    >>> gapbatch.write_config("nightly.toml").name
    'nightly.toml'
    """
    first = start or date.today() - timedelta(days=7)
    template = Path(__file__).with_name("gapbatch.toml").read_text()
    try:
        with Path(path).open("x") as file:
            file.write(template.replace("2024-03-05", first.isoformat()))
    except FileExistsError:
        raise InputError(
            f"{path} exists, and is left as it is.", "edit it, or name another with --config."
        ) from None
    return Path(path)

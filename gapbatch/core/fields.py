"""The types of settings: how each is parsed, checked and written, and how a fault is worded."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
)

from gapbatch.core import clock
from gapbatch.core.addresses import is_address, parse_address
from gapbatch.core.errors import InputError, did_you_mean


def as_tuple(value: Any) -> Any:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)


def comma_listed(value: Any) -> Any:
    value = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
    parts = (part for item in as_tuple(value) for part in str(item).split(","))
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))


def _pairs(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    if not all("=" in str(item) for item in as_tuple(value)):
        raise ValueError("write NAME=VALUE")
    return dict(item.split("=", 1) for item in as_tuple(value))


def _duration(value: Any) -> timedelta:
    if isinstance(value, timedelta) and value >= timedelta():
        return value
    return timedelta() if str(value) == "0" else clock.parse_duration(str(value))


def parse_length(value: Any, name: str) -> timedelta:
    """A duration given outside the settings."""
    try:
        return _duration(value)
    except ValueError as error:
        raise InputError(f"{name}: found {value!r}.", f"{error}.") from None


def valid_bar_size(value: Any) -> timedelta:
    with suppress(ValueError):
        size = clock.micros(length := _duration(value))
        if size in (clock.WEEK, clock.MONTH) or (0 < size <= clock.DAY and not length.microseconds):
            return length
    raise ValueError(
        "write a whole number of seconds from 1s to 1d, such as 5m; or 1w or 1mo. "
        "Quarterly and other longer bars cannot be checked"
    )


def valid_tolerance(value: timedelta) -> timedelta:
    if value >= timedelta(minutes=15):
        raise ValueError("write a time under 15m, such as 5s")
    return value


def _moment(value: Any) -> date | datetime:
    """A date or an instant. An instant without a zone stays naive, unless it is a bare midnight."""
    moment = value if isinstance(value, date) else clock.parse_moment(str(value))
    if not 1900 <= moment.year <= 2200:
        raise ValueError("write a year from 1900 to 2200")
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date()
    return moment


def _zone(name: str) -> str:
    try:
        return clock.known_zone(name)
    except InputError as error:
        raise ValueError(f"{error.fix[:-1]}.{error.problem.partition('zone.')[2]}") from None


def is_calendar_file(name: str) -> bool:
    return bool(os.path.splitext(name)[1])  # noqa: PTH122


def source_name(source: Any) -> str:
    """A path as text, an address without its password, or a frame's type."""
    if is_address(source):
        return parse_address(source).public
    if isinstance(source, str | os.PathLike):
        return str(source)
    return f"<{type(source).__module__.partition('.')[0]} {type(source).__name__}>"


_AS_TEXT = PlainSerializer(lambda value: value if isinstance(value, str) else value.isoformat())
Source = Annotated[Any, PlainSerializer(source_name)]
Sources = Annotated[tuple[Source, ...], BeforeValidator(as_tuple)]
Words = Annotated[tuple[str, ...], BeforeValidator(comma_listed)]
Pairs = Annotated[dict[str, str], BeforeValidator(_pairs)]
PathText = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, os.PathLike) else v)]
Duration = Annotated[
    timedelta,
    PlainValidator(_duration),
    PlainSerializer(lambda value: clock.duration_text(clock.micros(value))),
]
Moment = Annotated[date | datetime, PlainValidator(_moment), _AS_TEXT]
End = Annotated[
    date | datetime | Literal["latest"],
    PlainValidator(lambda value: value if value == "latest" else _moment(value)),
    _AS_TEXT,
]
Instant = Annotated[datetime, PlainValidator(lambda v: clock.as_utc(_moment(v))), _AS_TEXT]
Zone = Annotated[str, AfterValidator(_zone)]
Label = Literal["open", "close"]


class Model(BaseModel):
    """A frozen model whose validation errors are worded for the person who typed the values."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Validate keywords or flags, or the keys of a file, which `where` then names."""
        try:
            return cls.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            raise cls._worded(error.errors()[0], where) from None

    @classmethod
    def _worded(cls, fault: Any, where: str) -> InputError:
        cause = fault.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            return InputError(f"{where}: {cause.problem}" if where else cause.problem, cause.fix)
        key = str(fault["loc"][0])
        name = f"{where}: {key}" if where else f"--{key.replace('_', '-')}"
        if fault["type"] == "extra_forbidden":
            nearest = did_you_mean(key, cls.model_fields)
            return InputError(f"{name} is not a setting.{nearest}", "rename or remove it.")
        if fault["type"] == "missing":
            return InputError(
                f"{name} is missing.", f"give it. {cls.model_fields[key].description}"
            )
        fix = str(cause) if cause else fault["msg"].replace("Input should be", "give")
        return InputError(f"{name}: found {fault['input']!r:.80}.", fix.rstrip(".") + ".")

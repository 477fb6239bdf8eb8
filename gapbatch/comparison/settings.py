"""The settings of a comparison: how each side is read, and what counts as a difference."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from gapbatch.core.errors import InputError
from gapbatch.core.fields import Model, Pairs
from gapbatch.core.settings import Settings, setting

SIDES = LEFT, RIGHT = "left", "right"
OTHER = {LEFT: RIGHT, RIGHT: LEFT}
SHARED_SETTINGS = (
    *("calendar", "instrument", "start", "end", "as_of", "session", "hours", "overrides"),
)
# Each is given for both sides, as `timezone`, or for one, as `left_timezone`.
SIDE_SETTINGS = tuple(
    name
    for name in Settings.model_fields
    if Settings.about(name)["panel"] == Settings.about("timezone")["panel"]
    and name not in ("feed", "fillers")
)
_SIDE_FLAG = re.compile(rf"--({'|'.join(SIDE_SETTINGS).replace('_', '-')})(?![\w-])")
_PANEL = "What counts as a difference"


def _share(value: Any) -> float:
    number = str(value).strip()
    try:
        share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share < 1:
        raise ValueError("write a share from 0 to under 100%, such as 0.5% or 0.005")
    return share


Share = Annotated[float, PlainValidator(_share)]


class Rules(Model):
    """What decides a comparison, once both sides are read."""

    # fmt: off
    price_tolerance: Share = setting(
        0.0001, _PANEL, "SHARE", "Prices may differ by this share of the larger. Default: 0.01%.")
    price_rounding: Annotated[float, Field(ge=0, allow_inf_nan=False)] = setting(
        0, _PANEL, "AMOUNT", "Prices may also differ by this amount, such as 0.005. Default: 0.")
    volume_tolerance: Share | None = setting(
        None, _PANEL, "SHARE",
        "The same share for volumes. Default: 1%, or 5% where bars are rolled up to days.")
    fillers: Literal["present", "absent"] = setting(
        "absent", _PANEL, "present|absent",
        "Whether flat zero-volume rows count as bars. Default: absent.")
    rename: Pairs = setting(
        {}, _PANEL, "NAME=OTHER", "Two names of one instrument, such as FB=META. Repeatable.")
    # fmt: on


@contextmanager
def speaking_of(side: str) -> Iterator[None]:
    """An error names its side, and flags that change only how that side is read."""
    try:
        yield
    except InputError as error:
        problem, fix = (_SIDE_FLAG.sub(rf"--{side}-\1", t) for t in (error.problem, error.fix))
        raise InputError(f"{side.title()} side: {problem}", fix) from None


def parse_settings(
    bars: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[dict[str, Settings], Rules]:
    """Each side's settings, and the rules. `bars` holds each side's sources."""
    rest = dict(given)
    shared = {name: rest.pop(name, None) for name in (*SHARED_SETTINGS, *SIDE_SETTINGS)}
    # A fault in a shared setting is no side's.
    Settings.parse(shared)
    sides = {}
    for side in SIDES:
        own = {name: value for name in SIDE_SETTINGS if (value := rest.pop(f"{side}_{name}", None))}
        with speaking_of(side):
            sides[side] = Settings.parse(shared | own | {"bars": bars[side]})
    return sides, Rules.parse(rest)

"""How a fetcher says that the provider wants no more requests for now."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from gapbatch.core.fields import parse_length

# No quota lasts longer. A Unix time given by mistake would stop the job for decades.
_LONGEST = timedelta(days=31)


class Throttled(Exception):
    """Raise this in a fetcher to stop the round. The attempt is given back.

    `retry_after` is a time such as "2h", a number of seconds, or a Retry-After header.

    >>> gapbatch.Throttled(retry_after=90).retry_after
    datetime.timedelta(seconds=90)
    """

    def __init__(self, retry_after: str | float | timedelta | None = None) -> None:
        super().__init__(retry_after)
        self.retry_after = None if retry_after is None else _wait(retry_after)


def _wait(given: str | float | timedelta) -> timedelta:
    if isinstance(given, str):
        with suppress(ValueError):
            until = parsedate_to_datetime(given)
            given = (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    if isinstance(given, int | float) or re.fullmatch(r"\s*\d+(\.\d+)?\s*", str(given)):
        return timedelta(seconds=max(0, min(float(str(given)), _LONGEST.total_seconds())))
    return min(parse_length(given, "retry_after"), _LONGEST)

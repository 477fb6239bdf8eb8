"""A fetcher: ask the provider for one request's bars, and save them where the job reads bars."""

import os
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import gapbatch


def fetch(request: gapbatch.Request) -> str:
    window = {"start": request.start.isoformat(), "end": request.end.isoformat()}
    query = urlencode({"symbol": request.instrument, **window})
    # An exception counts as a failed attempt.
    with urlopen(f"{os.environ['PROVIDER_URL']}/bars?{query}", timeout=30) as reply:
        table = reply.read()
    if table.count(b"\n") < 2:
        return "empty"
    # A name that starts with a dot is not read, so no run sees half a file.
    draft = Path(__file__).with_name("bars") / f".{request.file_stem}"
    draft.write_bytes(table)
    draft.rename(draft.with_name(f"refetch-{request.file_stem}.csv"))
    return "delivered"

"""One night with two holes, and four rounds of recovery, in a temporary copy of this folder."""

import os
import shutil
import tempfile
from datetime import datetime
from pathlib import Path

import provider

import gapbatch

OPEN, CLOSE = (datetime.fromisoformat(f"2024-03-05T{time}Z") for time in ("14:30", "21:00"))

with tempfile.TemporaryDirectory() as scratch, provider.serving() as address:
    os.environ["PROVIDER_URL"] = address
    folder = Path(shutil.copytree(Path(__file__).parent, Path(scratch) / "project"))
    minutes = provider.published(OPEN, CLOSE)
    (folder / "bars").mkdir()
    (folder / "bars/2024-03-05.csv").write_text(
        provider.bars_csv("ACME", minutes[:30] + minutes[33:])
    )

    night = gapbatch.run(folder / "gapbatch.toml", as_of="2024-03-05T23:00Z")
    print(f"The night's file lacks {night['missing']} bars.")
    store = gapbatch.open(folder / "store")
    for hour in (0, 3, 6, 9):
        outcomes = store.recover(as_of=f"2024-03-06T{hour:02}:00Z")["outcomes"]
        print(f"{hour:02}:00 {outcomes or 'nothing is due'}")
    columns = ("gap_start_open_time_utc", "missing_bars_count", "status", "attempts")
    for row in store.gaps.select(columns).collect().iter_rows():
        print(*row)

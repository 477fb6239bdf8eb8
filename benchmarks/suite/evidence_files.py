"""What is known beside the bars. Each function fills a folder, and says what it holds."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.sessions import SECOND, UTC, Hours
from benchmarks.suite.market import INSTRUMENTS, counted, names, sessions, true_bars

TICKS_A_SESSION = 200_000
OUTAGES = 40


def second_vendor(folder: Path, scale: int) -> str:
    """It has lost nothing, and disagrees on the volume of one bar in a hundred."""
    days, volume = list(true_bars(INSTRUMENTS * scale)), pl.col("volume")
    its_volume = pl.when(pl.int_range(pl.len()) % 100 == 0).then(2 * volume).otherwise(volume)
    for number, bars in enumerate(days):
        bars.drop("lost").with_columns(its_volume).write_parquet(folder / f"{number:03}.parquet")
    return counted(sum(map(len, days)), "bars of a second vendor")


def daily_bars(folder: Path, scale: int) -> str:
    days = pl.concat(
        bars.group_by("ticker", date=pl.col("time").dt.date(), maintain_order=True).agg(
            pl.first("open"), pl.max("high"), pl.min("low"), pl.last("close"), pl.sum("volume")
        )
        for bars in true_bars(INSTRUMENTS * scale)
    )
    days.write_parquet(folder / "daily.parquet")
    return counted(len(days), "daily bars")


def evidence(folder: Path, scale: int, rows: int = 500_000) -> str:
    """Halts and activity for single instruments, and a few outages of the whole feed."""
    count, rng, hours = rows * scale, np.random.default_rng(2), np.array(sessions())
    start = rng.choice(hours[:, 0], count) + rng.integers(23_400, size=count) * SECOND
    kinds = pl.DataFrame(
        {
            "layer": ["halt", "activity", "activity", "heartbeat"],
            "status": ["active", "trades", "no_trades", "lost"],
        }
    )
    kind = rng.choice(3, count, p=[0.1, 0.45, 0.45])
    kind[:OUTAGES] = 3
    tickers = names(INSTRUMENTS * scale)
    kinds[kind].with_columns(
        evidence_id=pl.format("row-{}", pl.int_range(pl.len())),
        source=pl.Series(["a", "b", "c"]).gather(rng.integers(3, size=count)),
        instrument=tickers.gather(rng.integers(len(tickers), size=count)).set(
            pl.Series(kind == 3), None
        ),
        start=pl.Series(start).cast(UTC),
        end=pl.Series(start + rng.integers(300, size=count) * SECOND).cast(UTC),
    ).write_parquet(folder / "evidence.parquet")
    return counted(count, "evidence rows")


def late_evidence(folder: Path, scale: int) -> str:
    return evidence(folder, scale, rows=5_000)


def _tick_times(hours: Hours, scale: int, rng: np.random.Generator) -> pl.Series:
    times = np.sort(rng.integers(*hours, size=TICKS_A_SESSION * scale))
    return pl.Series("timestamp", times).cast(UTC)


def trades(folder: Path, scale: int) -> str:
    rng, codes = np.random.default_rng(3), pl.Series(["@", "@ I", "@ F", "@ F I", "@ 4 W"])
    tickers, days = names(INSTRUMENTS * scale), sessions()
    for number, hours in enumerate(days):
        times = _tick_times(hours, scale, rng)
        pl.DataFrame(times).with_columns(
            symbol=tickers.gather((rng.random(len(times)) ** 3 * len(tickers)).astype(int)),
            size=pl.Series(rng.integers(1, 500, len(times))),
            conditions=codes.gather(rng.integers(len(codes), size=len(times))),
        ).write_parquet(folder / f"{number:03}.parquet")
    return counted(len(days) * TICKS_A_SESSION * scale, "trades")


def sequences(folder: Path, scale: int) -> str:
    rng, days = np.random.default_rng(4), sessions()
    for number, hours in enumerate(days):
        times = _tick_times(hours, scale, rng)
        count = rng.integers(0, 12, len(times))
        packets = pl.DataFrame(times).with_columns(
            sequence=np.cumsum(count) - count + 1, count=count, session=pl.lit(f"S{number}")
        )
        packets.filter(rng.random(len(times)) > 2e-5).write_parquet(folder / f"{number:03}.parquet")
    return counted(len(days) * TICKS_A_SESSION * scale, "packets")


def states(folder: Path, scale: int) -> str:
    """The bundled decision states, many times over."""
    bundled = pl.read_json(Path(__file__).parents[2] / "datasets/states.json")
    rows = bundled.sample(50_000 * scale, with_replacement=True, seed=5)
    rows.write_parquet(folder / "states.parquet")
    return counted(len(rows), "decision states")

"""Seeded synthetic inputs for the benchmarks. `scale` 1 is small; 10 is ten times the rows."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl

import gapbatch
from gapbatch.calendars.schedule import schedule
from gapbatch.core import clock

UTC = pl.Datetime("us", "UTC")
FIRST_DAY = 19_360  # 2023-01-03


def sessions(count: int) -> list[tuple[int, int]]:
    hours = schedule(gapbatch.load_calendar("XNYS"), FIRST_DAY, FIRST_DAY + 2 * count + 9).trading
    return hours.select("start", "end").rows()[:count]


def names(count: int) -> pl.Series:
    """Tickers of mixed lengths, not in alphabetical order."""
    return pl.Series([f"{np.base_repr(number * 7919 % 999_983, 36)}.X" for number in range(count)])


def session_bars(
    hours: tuple[int, int], instruments: int, step: int = clock.MINUTE
) -> pl.DataFrame:
    """A third of the instruments are liquid, and the rest ever thinner."""
    rng = np.random.default_rng(hours[0] // clock.DAY)
    stamps = np.arange(*hours, step)
    fill = np.minimum(0.998, np.linspace(1.45, 0.05, instruments))
    traded = rng.random((instruments, len(stamps)), dtype=np.float32) < fill[:, None]
    traded[:, 0] = True
    who, slot = np.nonzero(traded)
    low = np.round(rng.uniform(5, 500, instruments)[who] + rng.integers(0, 40, len(who)) / 100, 2)
    prices = {"open": low + 0.01, "high": low + 0.05, "low": low, "close": low + 0.03}
    keys = {"ticker": names(instruments).gather(who), "time": pl.Series(stamps[slot]).cast(UTC)}
    return pl.DataFrame(keys | prices | {"volume": rng.integers(1, 500, len(who)) * 100})


def many_bars(days: int, instruments: int) -> pl.DataFrame:
    return pl.concat(session_bars(hours, instruments) for hours in sessions(days))


def parquet(folder: Path, scale: int) -> None:
    for number, hours in enumerate(sessions(4 * scale)):
        session_bars(hours, 1000).write_parquet(folder / f"{number:03}.parquet")


def csv(folder: Path, scale: int) -> None:
    in_new_york = pl.col("time").dt.convert_time_zone("America/New_York").dt.to_string("%F %T")
    many_bars(4 * scale, 1000).with_columns(in_new_york).write_csv(
        folder / "bars.csv", float_precision=2
    )


def compressed(folder: Path, scale: int) -> None:
    for number, hours in enumerate(sessions(4 * scale)):
        text = (
            session_bars(hours, 1000)
            .with_columns(pl.col("time").dt.epoch("ns"))
            .write_csv(float_precision=2)
        )
        (folder / f"{number:03}.csv.gz").write_bytes(gzip.compress(text.encode(), 3))


def shuffled(folder: Path, scale: int) -> None:
    many_bars(4 * scale, 1000).sample(fraction=1, shuffle=True, seed=1).write_parquet(
        folder / "bars.parquet"
    )


def small_files(folder: Path, scale: int, suffix: str = "parquet") -> None:
    for number, hours in enumerate(sessions(scale)):
        for (name,), rows in session_bars(hours, 1000).group_by("ticker"):
            (folder / name).mkdir(exist_ok=True)
            getattr(rows, f"write_{suffix}")(folder / name / f"{number}.{suffix}")


def small_csv_files(folder: Path, scale: int) -> None:
    small_files(folder, scale, "csv")


def one_second(folder: Path, scale: int) -> None:
    session_bars(sessions(1)[0], 200 * scale, clock.SECOND).write_parquet(folder / "bars.parquet")


def duplicates(folder: Path, scale: int) -> None:
    """Every session downloaded twice."""
    for number, hours in enumerate(sessions(2 * scale)):
        for copy in "ab":
            session_bars(hours, 1000).write_parquet(folder / f"{number:03}{copy}.parquet")


def evidence(folder: Path, scale: int) -> None:
    count, rng, hours = 100_000 * scale, np.random.default_rng(2), np.array(sessions(4 * scale))
    start = (
        hours[rng.integers(len(hours), size=count), 0]
        + rng.integers(23_400, size=count) * clock.SECOND
    )
    kinds = pl.DataFrame(
        {
            "layer": ["halt", "activity", "activity", "heartbeat"],
            "status": ["active", "trades", "no_trades", "lost"],
        }
    )
    kind = rng.choice(4, count, p=[0.1, 0.45, 0.449, 0.001])
    kinds[kind].with_columns(
        evidence_id=pl.format("row-{}", pl.int_range(pl.len())),
        source=pl.Series(["a", "b", "c"]).gather(rng.integers(3, size=count)),
        instrument=names(1000)
        .gather(rng.integers(1000, size=count))
        .set(pl.Series(kind == 3), None),
        start=pl.Series(start).cast(UTC),
        end=pl.Series(start + rng.integers(300, size=count) * clock.SECOND).cast(UTC),
    ).write_parquet(folder / "evidence.parquet")


def _times(hours: tuple[int, int], rng: np.random.Generator) -> pl.Series:
    return pl.Series("timestamp", np.sort(rng.integers(*hours, size=2_500_000))).cast(UTC)


def trades(folder: Path, scale: int) -> None:
    rng, codes = np.random.default_rng(3), pl.Series(["@", "@ I", "@ F", "@ F I", "@ 4 W"])
    for number, hours in enumerate(sessions(4 * scale)):
        times = _times(hours, rng)
        pl.DataFrame(times).with_columns(
            symbol=names(1000).gather((rng.random(len(times)) ** 3 * 1000).astype(int)),
            size=pl.Series(rng.integers(1, 500, len(times))),
            conditions=codes.gather(rng.integers(len(codes), size=len(times))),
        ).write_parquet(folder / f"{number:03}.parquet")


def sequences(folder: Path, scale: int) -> None:
    rng = np.random.default_rng(4)
    for number, hours in enumerate(sessions(4 * scale)):
        times = _times(hours, rng)
        count = rng.integers(0, 12, len(times))
        packets = pl.DataFrame(times).with_columns(
            sequence=np.cumsum(count) - count + 1, count=count, session=pl.lit(f"S{number}")
        )
        packets.filter(rng.random(len(times)) > 2e-5).write_parquet(folder / f"{number:03}.parquet")

"""Eight days of bars, a file for each."""

from tests.support.making import bars, session

DAYS = [f"2024-03-{day:02}" for day in (4, 5, 6, 7, 8, 11, 12, 13)]
AS_OF = "2024-03-14T00:00:00Z"


def write_days(folder):
    for number, day in enumerate(DAYS):
        frame = bars(session(day, without=[f"10:{number:02}"]))
        frame.vstack(frame[:number]).write_parquet(folder / f"{day}.parquet")
    bars(session(DAYS[0]), "QQQ").write_csv(folder / "more.csv")

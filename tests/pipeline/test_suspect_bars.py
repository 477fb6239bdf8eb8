import polars as pl
import pytest

from gapbatch.batch import partitions
from gapbatch.views.anomalies import anomaly_lines
from tests.support.making import HOUR, WEEK, at, bars, counts, evidence, session, xnys
from tests.support.moving import filled, moving
from tests.support.nightly import Project, later

DAY = moving(session())
FILLED = filled(DAY, 89, 45)
OUTAGE = evidence(("heartbeat", "lost", "11:40", "11:50"))
BRIEF = ("anomalies", "suspect_bars", "harmless_bars", "worst_anomalies")


def bars_counted(summary):
    return summary["suspect_bars"], summary["harmless_bars"]


def worst(summary):
    return [tuple(row.values()) for row in summary["worst_anomalies"]]


def test_a_bar_with_several_kinds_counts_once(tmp_path):
    twice = FILLED[85:95]
    result = xnys([FILLED, twice, twice, moving([at("08:00")])], evidence=OUTAGE)
    assert bars_counted(result.summary()) == (50, 6)
    assert anomaly_lines(result.summary()) == [
        "  50 suspect bars: during_outage 10, repeated_bar 45",
        "    2024-03-05  SPY  45  repeated_bar",
        "    2024-03-05  SPY  10  during_outage",
        "  Harmless: duplicate 20, outside_session 1",
    ]
    result.report(tmp_path / "report.html")
    assert "<b>50</b> suspect bars" in (tmp_path / "report.html").read_text()


def test_a_bar_between_the_stamps_is_another_bar():
    summary = xnys([FILLED, moving([at("11:10:30")])], bar_size="1m").summary()
    assert bars_counted(summary) == (46, 0)


def test_a_clipped_bar_is_one_bar():
    outage = evidence(("heartbeat", "lost", "14:00", "16:00"))
    assert bars_counted(xnys(moving(session(every=HOUR)), evidence=outage).summary()) == (3, 0)


def test_a_misdated_bar_is_harmless():
    summary = xnys([DAY, bars([at("1970-01-01 00:00Z")])]).summary()
    assert (bars_counted(summary), worst(summary)) == ((0, 1), [])


def test_a_misdated_file_is_named_and_not_called_empty(tmp_path):
    DAY.write_parquet("good.parquet")
    bars(session("2099-03-05")).write_parquet("ahead.parquet")
    assert xnys(tmp_path).summary()["notes"] == [
        "390 bar(s) lie in the future or a year from the others, and fill no slot, such as one of "
        f"2099-03-05 in {tmp_path / 'ahead.parquet'}. Check their stamps."
    ]


def test_no_anomalies_no_lines():
    assert anomaly_lines(xnys(DAY).summary()) == []


def test_a_summary_that_an_earlier_release_saved():
    assert anomaly_lines({"anomalies": {"duplicate": 4, "invalid": 1}}) == [
        "  1 suspect bar: invalid 1",
        "  Harmless: duplicate 4",
    ]


def market(day):
    """Each instrument has two stretches a day. C's are longer on the last day."""
    lengths = {"B": 5, "A": 5, "C": 9 if day == WEEK[3] else 3}
    return pl.concat(
        filled(filled(moving(session(day), name), 20, length), 200, length)
        for name, length in lengths.items()
    )


WORST = [
    ("C", "2024-03-07", "repeated_bar", 18),
    ("A", "2024-03-05", "repeated_bar", 10),
    ("B", "2024-03-05", "repeated_bar", 10),
    ("A", "2024-03-06", "repeated_bar", 10),
    ("B", "2024-03-06", "repeated_bar", 10),
]


@pytest.mark.parametrize(
    ("budget", "shards_from"),
    [({}, 2), ({"instrument_days": 1}, 2), ({"runs": 3}, 0)],
    ids=["one partition", "one day each", "shards"],
)
def test_the_worst_go_by_size_then_date_and_name(budget, shards_from, monkeypatch):
    monkeypatch.setattr(partitions, "BUDGET", partitions.BUDGET | budget)
    monkeypatch.setattr(partitions, "SHARDS_FROM", shards_from)
    summary = xnys([market(day) for day in WEEK[1:4]]).summary()
    assert (worst(summary), bars_counted(summary)) == (WORST, (90, 0))


def test_a_store_says_the_same_as_diagnose(tmp_path):
    project = Project(tmp_path)
    for night, day in enumerate(WEEK[1:4]):
        project.write(day, market(day))
        project.run(later(24 * night))
    stored, diagnosed = project.store.summary(), xnys(tmp_path / "bars").summary()
    assert worst(stored) == WORST
    assert [stored[key] for key in BRIEF] == [diagnosed[key] for key in BRIEF]


def test_a_run_counts_only_the_bars_that_are_newly_suspect(tmp_path):
    project = Project(tmp_path)
    project.write("day", FILLED)
    project.run()
    project.write("day", filled(FILLED, 200, 7))
    news = project.run(later(1))
    assert (counts(news, "anomalies"), bars_counted(news)) == ({"repeated_bar": 7}, (7, 0))
    assert worst(news) == [("SPY", "2024-03-05", "repeated_bar", 7)]

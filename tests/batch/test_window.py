from tests.support.making import DAY, HOLED, at, bars, runs, session, stamps, totals, xnys


def test_windows_and_the_cutoff():
    assert totals(xnys(HOLED, start=at("10:01"), end=at("11:00"))) == (59, 1)
    assert totals(xnys(HOLED, as_of=at("10:01:59"))) == (31, 1)
    assert totals(xnys(HOLED, end="latest", as_of=at("2024-03-07 15:59"))) == (780, 393)
    assert totals(xnys(HOLED, end="latest", as_of=at("2024-03-07 16:00"))) == (1170, 783)


def test_only_an_inferred_window_has_input_edges():
    part = bars(stamps("10:00", "15:00"))
    assert runs(xnys(part), "hint") == [
        ("09:30", 30, "unknown", "input_edge"),
        ("15:00", 60, "unknown", "input_edge"),
    ]
    assert [run[3] for run in runs(xnys(part, start=DAY, end=DAY), "hint")] == [
        "session_start",
        "session_end",
    ]


def test_a_window_without_a_zone_is_in_venue_time():
    assert totals(xnys(bars(session()), start=f"{DAY} 09:30", end=f"{DAY} 15:00")) == (330, 0)

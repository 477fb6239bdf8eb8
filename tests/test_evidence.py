"""Raw sources, each against a day whose bars lack 10:00 to 10:05."""

import random
from datetime import timedelta

import polars as pl
import pytest
from making import ASSUMED, DAY, MINUTE, at, bars, counts, evidence, runs, session, stamps, totals

import gapbatch
from gapbatch import InputError
from gapbatch.sources import source

HOLED = bars(session(without=["10:00", "10:01", "10:02", "10:03", "10:04"]))
SECOND = timedelta(seconds=1)
INDEPENDENT = ASSUMED | {"independent": True}
NYSE = "Halt Date,Halt Time,Symbol,Name,Exchange,Reason,Resume Date,NYSE Resume Time\n"


def xnys(frame=HOLED, **settings):
    return gapbatch.diagnose(frame, calendar="XNYS", **settings)


def statuses(result, field):
    """Each missing slot's status in one layer."""
    return result.slots().filter(pl.col("bar_state") != "present").collect()[field].to_list()


def saved(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    return tmp_path / name


def rss(market, time):
    fields = {
        "IssueSymbol": "SPY",
        market: "Q",
        "ReasonCode": "LUDP",
        "HaltDate": "03/05/2024",
        "HaltTime": time,
    }
    fields |= {
        "ResumptionDate": "03/05/2024",
        "ResumptionQuoteTime": "09:59:30",
        "ResumptionTradeTime": "10:03:30",
    }
    item = "".join(f"<ndaq:{name}>{value}</ndaq:{name}>" for name, value in fields.items())
    return f'<?xml version="1.0"?><rss xmlns:ndaq="http://www.nasdaqtrader.com/"><channel><item>{item}</item></channel></rss>'


def status_file(*events):
    rows = (
        f"{(ns := int(at(time).timestamp()) * 10**9)},{ns},18,1,7,{action},50,0,N,N,~,SPY"
        for time, action in events
    )
    header = (
        "ts_recv,ts_event,rtype,publisher_id,instrument_id,action,reason,trading_event,"
        "is_trading,is_quoting,is_short_sell_restricted,symbol"
    )
    return "\n".join([header, *rows])


HALTS = {
    "twins.csv": NYSE + "03/05/2024,09:59:30,SPY,S,NYSE,LULD pause,,\n"
    "03/05/2024,09:59:30,SPY,S,NYSE,LULD pause,2024-03-05,10:03:30\n"
    "2024-03-05,09:00:00,NA,N,Nasdaq,News,,\n",
    "chained.csv": NYSE + "2024-03-05,10:01:30,SPY,S,NYSE,Pause,03/05/2024,10:03:30\n"
    "2024-03-05,09:59:30,SPY,S,NYSE,Pause,See Subsequent Halt,See Subsequent Halt\n",
    "current.xml": rss("Market", "09:59:30"),
    "historical.xml": rss("Mkt", "09:59:30   .250"),
    "status.csv": status_file(
        ("09:30", 7), ("09:59:30", 9), ("10:01", 14), ("10:02", 3), ("10:03:30", 7)
    ),
    "plain.csv": "ticker;start;end\nSPY;2024-03-05 09:59:30;2024-03-05T15:03:30Z\n",
}


@pytest.mark.parametrize("name", HALTS)
def test_halt_lists(tmp_path, name):
    result = xnys(halts=saved(tmp_path, name, HALTS[name]))
    assert statuses(result, "halt_status") == ["active"] * 3 + ["inactive"] * 2
    assert statuses(result, "warnings")[3:] == [["Trading was halted for part of the slot."], []]
    assert result.summary()["evidence"][0]["start"] == "2024-03-05T05:00:00Z"


def test_a_halt_without_a_resume_holds_until_the_close_or_the_next_bar(tmp_path):
    halts = saved(tmp_path, "halts.csv", NYSE + "2024-03-05,09:59:30,SPY,S,NYSE,News,,\n")
    assert counts(resumed := xnys(halts=halts)) == {"expected_halt": 5}
    assert counts(resumed, "anomalies") == {}
    forgotten = xnys(
        bars(stamps("09:30", "10:00")), halts=halts, end="2024-03-06", assume="no-halts"
    )
    assert runs(forgotten, "halt_status") == [
        ("10:00", 360, "expected_halt", "active"),
        ("09:30", 390, "unknown", "unknown"),
    ]


def test_a_halt_list_covers_only_its_own_dates_unless_declared(tmp_path):
    halts = saved(
        tmp_path, "halts.csv", NYSE + "2024-03-04,11:00:00,X,X,NYSE,News,2024-03-04,12:00:00\n"
    )
    assert set(statuses(xnys(halts=halts), "halt_status")) == {"unknown"}
    assert set(
        statuses(xnys(halts=halts, coverage="halts=2024-03-01/2024-03-05"), "halt_status")
    ) == {"inactive"}


def test_a_day_long_halt_leaves_nothing_to_refetch():
    result = xnys(
        bars(session("2020-11-05") + session("2020-11-09")),
        evidence=evidence(("halt", "active", "2020-11-06 07:00", "2020-11-06 20:00")),
    )
    assert (counts(result), counts(result, "gaps"), result.incidents().height) == (
        {"expected_halt": 390},
        {},
        0,
    )


def beats(*spans):
    return pl.DataFrame(
        {"timestamp": [when for span in spans for when in stamps(*span, 10 * SECOND)]}
    )


def test_a_long_silence_is_lost():
    log = beats(("09:29", "10:00:50"), ("10:02:10", "10:04:10"))
    assert statuses(xnys(heartbeats=log), "heartbeat_status") == ["lost"] * 3 + [
        "healthy",
        "unknown",
    ]
    assert statuses(xnys(heartbeats=log, heartbeat_timeout="90s"), "heartbeat_status") == [
        "healthy"
    ] * 4 + ["unknown"]


def test_a_log_that_stops_for_good_is_lost_only_within_capture_hours():
    result = xnys(
        heartbeats=beats(("09:00", "10:01:10")), capture_hours="09:00-10:04", assume="no-halts"
    )
    assert statuses(result, "classification") == ["unknown"] + ["feed_outage"] * 3 + ["unknown"]


def test_flat_bars_during_an_outage_are_present_but_suspect():
    flat = bars(stamps("10:00", "10:05"), open=9.0, high=9.0, close=9.0, volume=0)
    settings = {"evidence": evidence(("heartbeat", "lost", "10:00", "10:05")), "assume": "no-halts"}
    filled = xnys([HOLED, flat], **settings)
    assert (totals(filled), counts(filled, "anomalies")) == (
        (390, 0),
        {"during_outage": 5, "suspected_filler": 5},
    )
    assert counts(xnys(**settings)) == {"feed_outage": 5}


def test_during_halt_needs_the_whole_slot_and_during_outage_any_overlap():
    rows = evidence(
        ("halt", "active", "11:00:30", "11:03:30"), ("sequence", "gap", "12:00:50", "12:01:20")
    )
    assert counts(xnys(evidence=rows), "anomalies") == {"during_halt": 2, "during_outage": 2}


def packets(*rows):
    times = [at(row[0]) for row in rows]
    return pl.DataFrame(
        {
            "time": times,
            "seq": [r[1] for r in rows],
            "count": [r[2] for r in rows],
            "session": [(*r, "A")[3] for r in rows],
        }
    )


FINE, GAP, BLIND = "continuous", "gap", "unknown"
SEQUENCES = {
    "counts": ([("09:59", 100, 3), ("10:02", 103, 2), ("10:06", 105, 1)], [FINE] * 5),
    "a heartbeat reveals a loss": (
        [("09:59", 99, 1), ("10:01:10", 100, 3), ("10:02:10", 105, 0), ("10:06", 105, 1)],
        [FINE, GAP, GAP, FINE, FINE],
    ),
    "duplicates": (
        [("09:59", 1, 3), ("10:00", 4, 2), ("10:01", 4, 2), ("10:02", 1, 3), ("10:06", 6, 1)],
        [FINE] * 5,
    ),
    "the end of a session": (
        [("09:59", 7, 1), ("10:02", 8, 0xFFFF), ("10:02", 8, 0xFFFF)],
        [FINE] * 2 + [BLIND] * 3,
    ),
    "a reset": (
        [("09:59", 900, 1), ("10:01", 901, 1), ("10:03", 1, 1), ("10:06", 2, 1)],
        [FINE, BLIND, BLIND, FINE, FINE],
    ),
    "a loss after a reset": (
        [("09:59", 900, 1), ("10:00", 1, 1), ("10:01", 2, 1), ("10:02", 9, 1), ("10:06", 10, 1)],
        [FINE, GAP, FINE, FINE, FINE],
    ),
    "a new feed session": (
        [("09:59", 50, 1), ("10:01", 51, 1), ("10:02", 80, 1, "B"), ("10:06", 81, 1, "B")],
        [FINE, BLIND] + [FINE] * 3,
    ),
    "half a retransmission": (
        [("10:00", 1, 1), ("10:01", 4, 1), ("10:03", 2, 1), ("10:06", 5, 1)],
        [GAP] + [FINE] * 4,
    ),
}


@pytest.mark.parametrize("name", SEQUENCES)
@pytest.mark.parametrize("chunk_rows", [2, 1000])
def test_sequence_logs(name, chunk_rows, monkeypatch):
    rows, expected = SEQUENCES[name]
    monkeypatch.setattr(source, "HELD_ROWS", chunk_rows)
    assert statuses(xnys(sequences=packets(*rows)), "sequence_status") == expected


def test_a_retransmission_supersedes_its_gap_from_when_it_arrived():
    log = packets(
        ("10:00", 1, 1), ("10:01", 4, 1), ("10:06", 5, 1), ("10:30", 2, 2), ("10:40", 6, 1)
    )
    before, after = (xnys(sequences=log, as_of=at(time)) for time in ("10:29", "10:30"))
    assert (statuses(before, "sequence_status")[0], statuses(after, "sequence_status")[0]) == (
        GAP,
        FINE,
    )
    assert statuses(before, "feed_session")[0] == "A"


def ticks(*rows, **columns):
    """Trades at the open and the close, and these."""
    rows = [("09:30", 100, None), *rows, ("15:59:59", 100, None)]
    frame = pl.DataFrame(
        [(at(time), *rest) for time, *rest in rows],
        {"timestamp": pl.Datetime("us", "UTC"), "size": pl.Int64, "conditions": pl.String},
        orient="row",
    )
    return frame.with_columns(symbol=pl.lit("SPY"), **columns)


@pytest.mark.parametrize(
    ("trade", "settings", "errors"),
    [
        ((7, "@ I"), {}, 0),
        ((100, "@ T"), {}, 1),
        ((100, "['@', '4']"), {}, 0),
        ((7, "14,37"), {}, 0),
        ((100, "12"), {}, 1),
        ((100, "14"), {"exclude_conditions": "14"}, 0),
        ((7, "37"), {"trade_rules": "none"}, 1),
        ((7, None), {"min_trade_size": 100}, 0),
        ((0, None), {}, 0),
    ],
)
def test_only_eligible_trades_accuse_the_bar_builder(trade, settings, errors):
    result = xnys(trades=ticks(("10:01:30", *trade)), **INDEPENDENT, **settings)
    assert (
        result.summary()["slots"]["bar_builder_error"],
        result.summary()["slots"]["inactive"],
    ) == (errors, 5 - errors)


@pytest.mark.parametrize(("tape", "errors"), [("A", 0), ("C", 1)])
def test_code_b_makes_a_bar_only_on_tape_c(tape, errors):
    result = xnys(trades=ticks(("10:01:30", 100, "B"), tape=pl.lit(tape)), **INDEPENDENT)
    assert result.summary()["slots"]["bar_builder_error"] == errors


TICK_FILES = {
    "spy/20240305_trade.csv": (
        "",
        "{day_ms}.5,100000,100,P,2000,0",
        "36120000,100000,100,P,2000,1",
    ),
    "polygon.csv": (
        "ticker,conditions,participant_timestamp,price,sip_timestamp,size",
        'SPY,"14,41",1,9,{ms}000000,100',
        "",
    ),
    "databento.csv": (
        "ts_recv,ts_event,rtype,action,price,size,symbol",
        "{ms}000000,1,0,T,9,100,SPY",
        "",
    ),
    "SPY-trades-2024-03.csv": ("", "7,9.0,1.5,13.5,{ms},True,True", ""),
    "SPY-aggTrades-2024-03.csv": ("", "7,9.0,1.5,7,8,{ms}000,True,True", ""),
    "SPY-trades.csv": ("timestamp,id,type,side,price,amount,cost", "{ms},7,,buy,9,2,18", ""),
}


@pytest.mark.parametrize("name", TICK_FILES)
def test_tick_files(tmp_path, name):
    header, row, suspicious = TICK_FILES[name]
    times = [at(time) for time in ("09:30", "10:01:30", "15:00")]
    rows = [
        row.format(
            ms=int(t.timestamp()) * 1000, day_ms=int((t - at("00:00")).total_seconds()) * 1000
        )
        for t in times
    ]
    (tmp_path / "spy").mkdir()
    result = xnys(
        trades=saved(tmp_path, name, "\n".join([header, *rows, suspicious]).strip()), **INDEPENDENT
    )
    assert runs(result) == [
        ("10:00", 1, "inactive"),
        ("10:01", 1, "bar_builder_error"),
        ("10:02", 3, "inactive"),
    ]


def test_trades_cover_their_span_over_all_instruments_and_only_their_own_instruments():
    trades = pl.DataFrame(
        {
            "symbol": ["OTHER", "SPY", "OTHER"],
            "time": [at("10:00:01"), at("10:02:30"), at("10:04:30")],
        }
    )
    frames = [HOLED, HOLED.with_columns(symbol=pl.lit("UNSEEN"))]
    expected = ["unknown", "no_trades", "trades", "no_trades", "unknown"] + ["unknown"] * 5
    assert statuses(xnys(frames, trades=trades), "activity_status") == expected
    declared = xnys(trades=trades, instrument="SPY", coverage={"trades": f"{DAY}/{DAY}"})
    assert (
        statuses(declared, "activity_status") == ["no_trades"] * 2 + ["trades"] + ["no_trades"] * 2
    )


def test_coverage_runs_across_midnight_where_sessions_adjoin():
    times = [at("2024-03-05T23:57Z"), at("2024-03-06T00:03Z")]
    window = {"start": times[0], "end": times[1], "bar_size": "1m", "instrument": "SPY"}
    result = gapbatch.diagnose(
        bars(times), calendar="24/7", trades=pl.DataFrame({"time": times}), **window, **INDEPENDENT
    )
    assert counts(result) == {"inactive": 5}


def test_reference_bars_prove_trades_only_with_volume_and_no_wider_than_the_slot():
    reference = [
        bars(session(without=["10:00", "10:01", "10:02", "10:03"])),
        bars([at("10:03")], volume=0),
    ]
    assert counts(xnys(reference_bars=reference, **INDEPENDENT)) == {
        "inactive": 4,
        "bar_builder_error": 1,
    }
    assert counts(xnys(reference_bars=reference, **ASSUMED)) == {"unknown": 5}
    assert counts(xnys(reference_bars=bars(session(every=5 * MINUTE)), **INDEPENDENT)) == {
        "unknown": 5
    }
    coarse = bars(session(every=5 * MINUTE, without=["10:00"]))
    assert counts(xnys(coarse, reference_bars=reference, **INDEPENDENT)) == {"bar_builder_error": 1}
    assert counts(xnys(reference_bars=coarse, **INDEPENDENT)) == {"inactive": 5}


def test_misread_reference_bars_stop_the_run():
    with pytest.raises(InputError, match="--reference-label close"):
        xnys(reference_bars=bars(stamps("09:31", "16:01")))


def test_zero_volume_bars_that_trades_contradict():
    frame = [
        bars(stamps("09:30", "10:00")),
        bars(stamps("10:00", "10:13"), volume=0),
        bars(stamps("10:13", "16:00")),
    ]
    result = xnys(
        frame, trades=pl.DataFrame({"symbol": "SPY", "time": session()}), independent=True
    )
    assert (totals(result), counts(result, "anomalies")) == ((390, 0), {"contradicts_trades": 13})


def test_bars_cannot_vouch_for_themselves(tmp_path):
    HOLED.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "link.parquet").symlink_to(tmp_path / "a.parquet")
    for ours, theirs in ((tmp_path / "a.parquet", tmp_path / "link.parquet"), (HOLED, HOLED)):
        with pytest.raises(InputError, match="itself under diagnosis"):
            xnys(ours, reference_bars=theirs, independent=True)


def test_an_assumption_is_named_and_yields_to_any_source():
    result = xnys(evidence=evidence(("heartbeat", "lost", "10:00", "10:01")), **ASSUMED)
    assert runs(result, "heartbeat_status") == [
        ("10:00", 1, "feed_outage", "lost"),
        ("10:01", 4, "unknown", "healthy"),
    ]
    last = result.diagnoses.collect().row(1, named=True)
    assert last["evidence_ids"][2:] == ["assume:no-halts", "assume:healthy-transport"]
    assert last["warnings"] == [
        "Assumed, not observed: no-halts.",
        "Assumed, not observed: healthy-transport.",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("halt", "paused", "10:00", "10:01")], "column 'status', data row 1: found 'paused'"),
        ([("halts", "active", "10:00", "10:01")], "column 'layer'"),
        ([("halt", "inactive", "10:00", None)], "only active, lost, gap may lack one"),
        ([("halt", "active", "10:01", "10:00")], "not before the start"),
        ([("halt", "active", "10:00", "10:01", {"source": " "})], "column 'source'"),
        ([("activity", "trades", "10:00", "10:01", {"independent": "yes"})], "true or false"),
        ([("halt", "active", "10:00", "10:01", {"supersedes": "e0"})], "withdraws itself"),
        (
            [
                ("halt", "active", "10:00", "10:01"),
                ("halt", "active", "11:00", "11:01", {"evidence_id": "e0"}),
            ],
            "two different rows",
        ),
    ],
)
def test_bad_evidence_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        xnys(evidence=evidence(*rows))


@pytest.mark.parametrize("seed", range(25))
def test_a_cutoff_equals_deleting_everything_later(seed):
    rng = random.Random(seed)
    calendar, size = rng.choice(["XNYS", "24/7"]), rng.choice([5, 60]) * MINUTE
    days = [DAY, "2024-03-06"]

    def moments(count):
        return sorted(
            at(f"{rng.choice(days)} 09:20") + rng.randrange(410 * 60) * SECOND for _ in range(count)
        )

    def some_bars(every):
        opens = "09:30" if calendar == "XNYS" else "09:00"
        slots = [when for day in days for when in stamps(f"{day} {opens}", f"{day} 16:00", every)]
        frame = pl.concat(
            bars([when for when in slots if rng.random() < 0.7], symbol) for symbol in "AB"
        )
        closes = (
            pl.col("timestamp").dt.replace(hour=21, minute=0)
            if calendar == "XNYS"
            else pl.col("timestamp") + every
        )
        return frame.with_columns(known=pl.min_horizontal(pl.col("timestamp") + every, closes))

    def log(count, **columns):
        return pl.DataFrame({"timestamp": moments(count), **columns}).with_columns(
            known="timestamp"
        )

    numbers = [n - rng.choice([0] * 20 + [1, 3]) for n in range(5, 300) if rng.random() < 0.95]
    halts = log(6, symbol=rng.choices("ABC", k=6)).rename({"timestamp": "start"})
    sources = {
        "bars": some_bars(size),
        "reference_bars": some_bars(size),
        "trades": log(200, symbol=rng.choices("ABC", k=200)),
        "heartbeats": log(600),
        "sequences": log(len(numbers), seq=numbers),
        "halts": halts.with_columns(
            end=pl.col("start")
            + pl.Series([rng.choice([20, 200, 2000]) * MINUTE for _ in range(6)])
        ),
        "evidence": log(
            4,
            evidence_id=list("wxyz"),
            source="s",
            layer="halt",
            status="active",
            start=moments(4),
            end=None,
        ).rename({"timestamp": "available_at"}),
    }
    (cutoff,) = moments(1)
    earlier = {name: rows.filter(pl.col("known") <= cutoff) for name, rows in sources.items()}
    earlier["halts"] = earlier["halts"].with_columns(
        end=pl.when(pl.col("end") <= cutoff).then("end")
    )
    settings = {
        "calendar": calendar,
        "as_of": cutoff,
        "start": days[0],
        "end": days[1],
        "instrument": ["A", "B"],
        "bar_size": size,
    }
    settings |= {
        "heartbeat_timeout": "6m",
        "independent": True,
        "label": "open",
        "anchor": "session",
    }
    full, cut = (gapbatch.diagnose(**inputs, **settings) for inputs in (sources, earlier))
    for table in ("diagnoses", "coverage", "anomalies", "gaps", "evidence", "incidents"):
        assert full.table(table).collect().equals(cut.table(table).collect())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trades": ticks().drop("size"), "min_trade_size": 100}, "no 'size' column"),
        ({"trades": ticks().drop("conditions"), "trade_rules": "alpaca"}, "no 'conditions' column"),
        (
            {"trades": ticks(("10:01", 5, "I")), "trade_rules": "polygon"},
            "no rules of gapbatch's fit",
        ),
        ({"trades": ticks(("10:01", 5, "Odd lot"))}, "no rules of gapbatch's fit"),
        ({"trades": pl.DataFrame({"time": session(), "bid": 1.0})}, "quotes prove none"),
        ({"heartbeats": pl.DataFrame({"time": session()})}, "add --heartbeat-timeout"),
        (
            {"sequences": pl.DataFrame({"time": session(), "seq": range(0, 34 * 390, 34)})},
            "whole channel",
        ),
        (
            {"trades": ticks().drop("symbol"), "fail_on": "inactive", "end": DAY, **INDEPENDENT},
            "could never fail",
        ),
    ],
)
def test_a_source_that_would_be_misread_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        xnys(**settings)


def test_conditions_in_words_are_excluded_by_name():
    trades = ticks(("10:01:30", 5, "Odd lot"), ("10:02:30", 100, "Regular"))
    assert counts(xnys(trades=trades, exclude_conditions="Odd lot", **INDEPENDENT)) == {
        "inactive": 4,
        "bar_builder_error": 1,
    }


def test_heartbeats_follow_their_header_s_zone_their_status_and_their_channel():
    log = beats(("09:00", "11:00")).with_columns(channel=pl.lit("a"), status=pl.lit("up"))
    down = pl.col("timestamp").is_between(at("10:01:10"), at("10:01:50"))
    second = log.with_columns(
        channel=pl.lit("b"), status=pl.when(down).then(pl.lit("DOWN")).otherwise("status")
    )
    both = pl.concat([log, second]).with_columns(pl.col("timestamp").dt.replace_time_zone(None))
    found = statuses(xnys(heartbeats=both.rename({"timestamp": "time_utc"})), "heartbeat_status")
    assert found == ["healthy", "lost", "healthy", "healthy", "healthy"]


def test_two_captures_of_one_channel_fill_each_other_s_holes():
    line = pl.DataFrame({"time": session(), "seq": range(1, 391)})
    lines = [line.filter(pl.col("seq") != lost) for lost in (32, 34)]
    assert statuses(xnys(sequences=lines), "sequence_status") == [FINE] * 5


def test_a_restart_whose_first_packet_is_lost_hides_no_later_loss():
    log = packets(
        ("09:50", 900, 1), ("09:55", 2, 1), ("10:01", 3, 1), ("10:02", 9, 1), ("10:06", 10, 1)
    )
    assert statuses(xnys(sequences=log), "sequence_status") == [FINE, GAP, FINE, FINE, FINE]


@pytest.mark.parametrize(
    ("content", "halted"),
    [
        ("symbol,start,end\nBRK B,2024-03-05,2024-03-05", 5),
        ("symbol,date,start,end\nBRK.B,2024-03-05,10:00,10:02", 2),
        ("symbol,start_utc,end_utc\nBRK-B,2024-03-05 15:00,2024-03-05 15:03", 3),
        ("symbol,venue,start,end\nBRK.B,XLON,2024-03-05,2024-03-05", 0),
        ("symbol,start,end,available_at\nBRK.B,2024-03-05,2024-03-05,2024-03-08", 0),
        (status_file(("09:59", 8), ("10:06", 7)).replace("SPY", ""), 0),
    ],
)
def test_a_halt_applies_to_whom_and_when_it_says(tmp_path, content, halted):
    result = xnys(
        HOLED.with_columns(symbol=pl.lit("BRK.B")),
        halts=saved(tmp_path, "h.csv", content),
        as_of="2024-03-07",
    )
    assert result.summary()["slots"]["expected_halt"] == halted


def test_an_old_halt_in_nasdaq_s_feed_does_not_extend_its_coverage(tmp_path):
    feed = rss("Market", "09:59:30")
    item = feed[feed.index("<item>") : feed.index("</channel>")]
    old = item.replace("SPY", "OLD").replace("03/05/2024", "02/22/2019", 1)
    summary = xnys(halts=saved(tmp_path, "feed.xml", feed.replace(item, item + old))).evidence
    assert summary.filter(status="inactive").collect()["start"].to_list() == [at("00:00")]

import json

import polars as pl
import pytest

import gapbatch
from gapbatch import InputError
from tests.support.making import DAY, counts, empty, evidence


@pytest.fixture
def stale_hong_kong(run_cli, tmp_path):
    """A frozen calendar from before a storm closure was known."""
    assert run_cli("calendar", "show", "XHKG", "--out", "old.json").status == 0
    assert gapbatch.load_calendar("old.json").version == gapbatch.load_calendar("XHKG").version
    document = json.loads((tmp_path / "old.json").read_text())
    del document["days"]["2023-09-01"]
    (tmp_path / "old.json").write_text(json.dumps(document))
    return "old.json"


def test_an_override_corrects_a_calendar_and_a_second_source_conflicts(
    stale_hong_kong, run_cli, tmp_path
):
    (tmp_path / "storm.csv").write_text("date,hours,source\n2023-09-01,closed,typhoon notice\n")
    day = "2023-09-01"
    assert counts(empty(stale_hong_kong, day)) == {"unknown": 330}
    corrected = empty(stale_hong_kong, day, overrides="storm.csv")
    assert counts(corrected) == {"closed_session": 330}
    assert "override: typhoon notice" in repr(corrected.explain("X", f"{day} 10:00"))
    assert counts(empty(stale_hong_kong, day, compare_calendar="XHKG")) == {
        "conflicting_evidence": 330
    }
    closure = evidence(("session", "closed", f"{day}T00:00Z", f"{day}T09:00Z"))
    assert counts(empty(stale_hong_kong, day, evidence=closure)) == {"conflicting_evidence": 330}
    differences = run_cli("calendar", "diff", stale_hong_kong, "XHKG", "--json").json
    assert differences == [
        {"date": day, "left": "09:30-12:00,13:00-16:00", "right": "closed", "note": None}
    ]


def test_an_override_must_cite_its_source():
    with pytest.raises(InputError, match="cite the notice"):
        empty(
            "XNYS",
            DAY,
            overrides=pl.DataFrame({"date": [DAY], "hours": ["closed"], "source": [""]}),
        )


def test_a_user_s_calendar_file(tmp_path, run_cli):
    (tmp_path / "souk.toml").write_text(
        'timezone = "Asia/Riyadh"\nfirst = 2024-01-01\nlast = 2024-12-31\nweekdays = "Sun-Thu"\n'
        'hours = "10:00-12:00,13:00-15:00"\n[days]\n2024-03-04 = "closed"\n'
        '2024-03-05 = "10:00-11:00"\n'
    )
    assert counts(empty("souk.toml", "2024-03-02", "2024-03-08")) == {
        "closed_session": 420,
        "unknown": 780,
    }
    assert (
        "2024-03-05  10:00-11:00"
        in run_cli("calendar", "show", "souk.toml", "--start", DAY, "--end", DAY).out
    )
    assert {"name": "XNSE", "same_as": "XBOM"} in run_cli("calendar", "list", "--json").json

import gapbatch
from tests.support.making import DAY, HOLED, bars, session, totals, xnys


def test_folders_globs_and_hive_partitions(tmp_path):
    for symbol in ("BTC%2FUSD", "0700"):
        folder = tmp_path / f"symbol={symbol}" / f"date={DAY}"
        folder.mkdir(parents=True)
        HOLED.drop("symbol").write_parquet(folder / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, f"{tmp_path}/**/*.parquet"):
        assert xnys(source).coverage.select("instrument", "missing").collect().rows() == [
            ("0700", 3),
            ("BTC/USD", 3),
        ]


def test_a_download_s_other_files_are_skipped_and_unknown_ones_named(tmp_path):
    bars(session()[:99], "spy").write_csv(tmp_path / "a.csv")
    bars(session()[99:]).write_csv(tmp_path / "b.csv")
    (tmp_path / "condition.json").write_text('[{"date": "2024-03-05"}]')
    (tmp_path / "QQQ.xlsx").touch()
    summary = gapbatch.diagnose(tmp_path, calendar="XNYS").summary()
    assert (totals(summary), summary["notes"][0].endswith("QQQ.xlsx.")) == ((390, 0), True)

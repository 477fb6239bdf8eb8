import pytest

import gapbatch
from gapbatch import InputError
from tests.support.making import bars, stamps, totals
from tests.support.nightly import EVENING, HOLE


def test_one_broken_job_does_not_stop_another(project, run_cli):
    project.night("2024-03-05")
    (project.folder / "broken.parquet").write_bytes(b"PAR1")
    broken = '[jobs.eu]\nbars = "broken.parquet"\ncalendar = "XLON"\nstart = 2024-03-05\n'
    project.config.write_text(project.config.read_text().replace("[jobs.us]", broken + "[jobs.us]"))
    done = run_cli("run", "--as-of", EVENING)
    assert (done.status, "Job 'eu'" in done.err, totals(project.store)) == (2, True, (390, 0))


def test_a_store_s_summary_covers_all_its_jobs(project):
    project.night("2024-03-05", HOLE)
    project.write(
        "day", bars(stamps("2024-03-05T08:00Z", "2024-03-05T16:29Z"), "VOD"), folder="london"
    )
    london = '[jobs.uk]\nbars = "london"\ncalendar = "XLON"\nstart = 2024-03-05\n'
    project.config.write_text(project.config.read_text() + london)
    assert totals(gapbatch.run(project.config, as_of=EVENING)) == (900, 6)
    summary = project.store.summary()
    assert (totals(summary), totals(summary["new"]), summary["checked"]["series"]) == (
        (900, 6),
        (900, 6),
        2,
    )
    assert totals(gapbatch.open(project.config, job="uk")) == (510, 1)


def test_two_jobs_cannot_hold_one_series(project):
    project.night("2024-03-05")
    text = project.config.read_text()
    project.config.write_text(text + text[text.index("[jobs") :].replace("jobs.us", "jobs.again"))
    with pytest.raises(InputError, match="both hold SPY"):
        project.run()


def test_a_renamed_job_goes_on(project):
    project.night("2024-03-05", HOLE)
    project.run()
    project.config.write_text(project.config.read_text().replace("jobs.us", "jobs.nyse"))
    assert totals(gapbatch.run(project.config, as_of=EVENING)) == (0, 0)
    assert project.store.ledger(as_of=EVENING)["job"].to_list() == ["nyse"]

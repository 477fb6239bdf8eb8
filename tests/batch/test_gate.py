import pytest

from tests.support.making import DAY, HOLED


@pytest.mark.parametrize(
    ("gate", "status"),
    [("unknown", 1), ("unknown:2", 1), ("unknown:3", 0), ("duplicate,incident", 0)],
)
def test_fail_on_sets_the_exit_status(run_cli, gate, status):
    HOLED.write_csv("bars.csv")
    assert (
        run_cli(
            "diagnose", "bars.csv", "--calendar", "XNYS", "--end", DAY, "--fail-on", gate
        ).status
        == status
    )

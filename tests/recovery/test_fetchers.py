import sys

import pytest

from gapbatch import InputError
from tests.support.making import bars, session
from tests.support.nightly import HOLE, Project, later


def test_a_command_gets_names_as_arguments_and_never_a_shell(tmp_path, run_cli):
    script = "import sys; open('asked', 'a').write(repr(sys.argv[1:])); sys.exit(3)"
    project = Project(
        tmp_path, fetch=[sys.executable, "-c", script, "{instrument}", "{start}", "{file_stem}"]
    )
    project.write(
        "day",
        bars(session(without=HOLE), "../$(touch x); y"),
        bars(session(without=["12:00"]), "-rf"),
    )
    project.run()
    assert run_cli("recover", "--dry-run", "--as-of", later(1)).out.startswith(
        "Would make 2 requests"
    )
    assert project.store.history().height == 1
    assert run_cli("recover", "--as-of", later(1), "--json").json["outcomes"] == {
        "empty": 1,
        "failed": 1,
    }
    asked = [
        "../$(touch x); y",
        "2024-03-05T15:00:00Z",
        "%2E%2E%2F%24%28touch%20x%29%3B%20y-20240305T150000-1",
    ]
    assert (tmp_path / "asked").read_text() == repr(asked)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "fetch",
    [
        None,
        "python fetch.py",
        ["no-such-program"],
        "no_module:fetch",
        "os:sep",
        ["echo", "{symbol}"],
    ],
)
def test_a_fetcher_that_cannot_run_costs_no_attempt(holed, fetch):
    with pytest.raises(InputError, match="fetch"):
        holed.store.recover(fetch, as_of=later(1))
    assert holed.ledger("attempts") == [("10:00", 5, "open", 0)]


def test_fetchers_may_be_async_print_or_exit(holed, capsys):
    async def nothing(request):
        print("asking")
        return []

    outcomes = [
        holed.store.recover(fetch, as_of=later(n))["outcomes"]
        for n, fetch in ((1, nothing), (2, lambda r: sys.exit(1)))
    ]
    assert (outcomes, capsys.readouterr().out) == ([{"empty": 1}, {"failed": 1}], "")

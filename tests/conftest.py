import json
import sys
from typing import NamedTuple

import pytest

from gapbatch import cli
from tests.support.databases import any_database, postgres, server  # noqa: F401
from tests.support.nightly import HOLE, Project
from tests.support.s3 import bucket, clean_environment  # noqa: F401
from tests.support.webhook import webhook  # noqa: F401


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Tests run side by side, so each writes its relative paths into an empty folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gapbatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return Done(int(stopped.value.code or 0), *capsys.readouterr())

    return run


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def holed(project):
    """A project whose one night has a hole."""
    project.night("2024-03-05", HOLE)
    project.run()
    return project

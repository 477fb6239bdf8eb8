"""Process pools and Dask, on the loopback address only."""

import os
import signal
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from distributed import Client, LocalCluster

import gapbatch
from gapbatch.batch import partitions
from gapbatch.core.schemas import TABLES
from gapbatch.sources import groups
from tests.support.days import AS_OF, write_days


@pytest.fixture
def local(tmp_path, monkeypatch):
    """Many small tasks, and their result on local threads."""
    write_days(tmp_path)
    monkeypatch.setitem(partitions.BUDGET, "instrument_days", 2)
    monkeypatch.setattr(groups, "GROUP_FILES", 1)
    return tables(gapbatch.diagnose(tmp_path, calendar="XNYS", as_of=AS_OF))


def tables(result):
    return {name: result.table(name).collect().rows() for name in TABLES}


@pytest.mark.parametrize("cores", [1, 16], ids=["stages in turn", "stages side by side"])
def test_any_number_of_cores_gives_the_same_tables(cores, local, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    assert tables(gapbatch.diagnose(tmp_path, calendar="XNYS", as_of=AS_OF)) == local


def test_a_process_pool_gives_the_same_tables(local, tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "GROUP_BYTES", 0)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert (
            tables(gapbatch.diagnose(tmp_path, calendar="XNYS", as_of=AS_OF, executor=pool))
            == local
        )


def test_dask_gives_the_same_tables_even_when_a_worker_is_killed(
    local, tmp_path, tmp_path_factory, run_cli
):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        out = tmp_path_factory.mktemp("dask")
        done = run_cli(
            "diagnose",
            tmp_path,
            "--calendar",
            "XNYS",
            "--as-of",
            AS_OF,
            "--scheduler",
            cluster.scheduler_address,
            "--out",
            out,
        )
        assert (done.status, tables(gapbatch.open(out))) == (0, local)
        assert {"read_group", "encode_partition"} <= set(cluster.scheduler.task_prefixes)

        victims = dict(
            zip(("Reading bars", "Diagnosing"), client.run(os.getpid).values(), strict=True)
        )

        def kill_midway(stage, done, total):
            if done == 2 and stage in victims:
                os.kill(victims.pop(stage), signal.SIGKILL)

        result = gapbatch.diagnose(
            tmp_path, calendar="XNYS", as_of=AS_OF, executor=client, progress=kill_midway
        )
        assert (victims, tables(result)) == ({}, local)

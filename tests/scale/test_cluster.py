"""Finding a cluster, and what happens when something goes wrong on it."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client, Scheduler, SpecCluster
from scale.agreeing import assert_same
from web.serving import wait_until

import betahat as bh
from betahat import progress
from betahat.errors import DataError, OptionError
from betahat.messages import worded_for
from betahat.passes.connection import connect

FORMULA = "y ~ x + z + g"


@contextmanager
def counting_tasks(client):
    """The workers that ran a task, once the block has ended."""
    workers = []
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    yield workers
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    workers += [worker for worker, count in after.items() if count > before.get(worker, 0)]


def test_the_workers_parse_and_the_caller_does_not(client, parts, monkeypatch):
    expected = bh.ols(FORMULA, parts).to_dict()
    monkeypatch.delattr("betahat.data.formats.delimited.DelimitedFile._tasks")
    with client.as_current(), counting_tasks(client) as workers:
        assert_same(bh.ols(FORMULA, parts, engine="dask").to_dict(), expected)
    assert len(workers) == 2


def test_a_scheduler_alone_is_used(client, parts, cli, request):
    address = client.scheduler.address
    request.addfinalizer(connect(address).close)
    with counting_tasks(client) as workers:
        status, out, _ = cli("fit", parts, FORMULA, "--scheduler", address, "--json")
    assert status == 0
    assert workers
    with worded_for("command"):
        assert_same(json.loads(out), bh.ols(FORMULA, parts).to_dict())
    status, _, told = cli("fit", parts, FORMULA, "--scheduler", address, "--engine", "local")
    assert status == 2
    assert "engine is local" in told


def test_a_script_without_a_main_guard_starts_and_ends_a_cluster_on_loopback(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "def guard(event, arguments):\n"
        "    if event in ('socket.bind', 'socket.connect') and arguments[1][0] != '127.0.0.1':\n"
        "        print(event, arguments[1], file=sys.stderr)\n"
        "        raise OSError\n"
        "sys.addaudithook(guard)\n"
        "import betahat as bh\n"
        "fit = bh.ols('y ~ x', {'x': [0, 1, 2, 3], 'y': [1, 2, 6, 7]}, engine='dask')\n"
        "print(round(fit.coefficients['estimate'][1], 9), len(fit.residuals))\n"
    )
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "2.2 4\n", "")


def test_a_fit_outlives_its_client(client, parts):
    with Client(client.scheduler.address, set_as_default=False) as own:
        fit = bh.ols(FORMULA, parts, scheduler=own)
    with client.as_current():
        assert_same(fit.to_dict(), bh.ols(FORMULA, parts).to_dict())
    with pytest.raises(OptionError, match="closed"):
        bh.ols(FORMULA, parts, scheduler=own)


def test_an_unreachable_scheduler_is_named(table, monkeypatch):
    monkeypatch.setattr("betahat.passes.connection.CONNECTING_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(bh.BetahatError, match=f"No Dask scheduler answers at {address}"):
            bh.ols(FORMULA, table, scheduler=address)


@pytest.mark.parametrize("scheduler", ["tcp://127.0.0.1:port", "ftp://127.0.0.1:1", "", 8786])
def test_what_is_no_scheduler_is_refused(table, scheduler):
    with pytest.raises(OptionError, match="tcp://"):
        bh.ols(FORMULA, table, scheduler=scheduler)


def test_the_missing_extra_is_named(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(bh.BetahatError, match=r"\.\[dask\]"):
        bh.ols(FORMULA, table, engine="dask")


@pytest.fixture
def workerless():
    options = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    with SpecCluster(scheduler={"cls": Scheduler, "options": options}) as cluster:
        yield cluster


def test_a_cluster_without_workers_is_not_waited_for_for_ever(workerless, table, monkeypatch):
    monkeypatch.setattr("betahat.passes.cluster.WORKERLESS_SECONDS", 0.3)
    with (
        Client(workerless, set_as_default=False) as client,
        pytest.raises(bh.BetahatError, match="no worker"),
    ):
        bh.ols(FORMULA, table, scheduler=client)


def test_a_scheduler_that_stops_in_mid_run_is_reported(workerless, table):
    with (
        Client(workerless.scheduler_address, set_as_default=False, timeout=1) as client,
        progress.listening(lambda task, fraction: workerless.close()),
        pytest.raises(bh.BetahatError, match="was lost"),
    ):
        bh.ols(FORMULA, table, scheduler=client)


@pytest.mark.parametrize("row", ["1,inf,3,east,1,1", "1,many,3,east,1,1", "1,2,3"])
def test_an_error_on_a_worker_is_the_local_one(client, parts, row):
    path = Path(parts.replace("*", "2"))
    lines = path.read_text().splitlines()
    lines[200] = row
    path.write_text("\n".join(lines))
    errors = []
    for options in ({}, {"scheduler": client}):
        with pytest.raises(DataError, match="201") as refusal:
            bh.ols(FORMULA, parts, **options)
        errors.append(refusal.value.text.render("ko"))
    assert errors[0] == errors[1]
    assert "part-2.csv" in errors[1]


def test_a_fault_in_a_later_block_of_a_table_names_its_row(client):
    x = np.arange(140_000.0)
    x[135_000] = np.inf
    for options in ({}, {"scheduler": client}):
        with pytest.raises(DataError, match="row 135001"):
            bh.ols("y ~ x", pl.DataFrame({"x": x, "y": np.ones(len(x))}), **options)


def test_a_file_that_workers_cannot_see_is_named(client, parts):
    fit = bh.ols(FORMULA, parts, scheduler=client)
    os.remove(parts.replace("*", "3"))
    with pytest.raises(DataError, match=r"part-3\.csv.*shared file system"):
        fit.summary()


def test_workers_of_another_version_are_refused(client, table, monkeypatch):
    monkeypatch.setattr("betahat.passes.cluster.__version__", "0.0")
    with pytest.raises(bh.BetahatError, match="same version"):
        bh.ols(FORMULA, table, scheduler=client)


@pytest.fixture
def many_parts(table, tmp_path, large):
    for number, part in enumerate(table.iter_slices(60)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    return tmp_path / "*.parquet"


def test_an_interrupt_leaves_no_work_behind(client, many_parts):
    def interrupt(task, fraction):
        if fraction > 0.2:
            raise KeyboardInterrupt

    before = set(client.futures)
    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        bh.ols("y ~ x", many_parts, scheduler=client)
    # The client forgets a cancelled task on its own thread, a moment later.
    wait_until(lambda: set(client.futures) <= before)


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_worker_killed_in_mid_run_changes_no_digit(client, many_parts, as_frame):
    import dask.dataframe as dd

    data = dd.read_parquet(str(many_parts)) if as_frame else many_parts
    client.wait_for_workers(2)
    expected = bh.ols(FORMULA, data, scheduler=client, cluster="store").to_dict()
    address, victim = next(iter(client.run(os.getpid).items()))
    killed = []

    def kill(task, fraction):
        if task.key == "fitting.reading_rows" and fraction > 0.3 and not killed:
            os.kill(victim, signal.SIGKILL)
            killed.append(fraction)

    with progress.listening(kill):
        found = bh.ols(FORMULA, data, scheduler=client, cluster="store").to_dict()
    assert killed
    assert address not in client.nthreads()
    assert found == expected


def test_the_local_cluster_admits_no_client_without_its_key():
    script = (
        "import distributed\n"
        "from betahat.passes.connection import connect\n"
        "address = connect().scheduler.address\n"
        "stranger = distributed.Security.temporary()\n"
        "try:\n"
        "    distributed.Client(address, security=stranger, timeout=1)\n"
        "except Exception:\n"
        "    print('refused at', address)\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.startswith("refused at tls://127.0.0.1:")

"""Nothing is lost: interruptions, changed inputs, dying workers and runs at the same time."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import yaml
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info

from debiasbench import InputError
from debiasbench.bench.runner import fit_store as store
from debiasbench.bench.runner import runner
from debiasbench.bench.runner.parallel import run_tasks
from debiasbench.bench.tracking.tracker import Tracker
from support import cli, estimates, run, simulate, small_config

PLUGIN = """
import os
import time
from debiasbench import Method, solve


class Own(Method):
    name = "own"

    def fit(self, sample, rng):
        {action}
        return solve(sample.labelled.gold.mean())
"""


def plugin(action="pass"):
    Path("own.py").write_text(PLUGIN.format(action=action))
    return ["own.py"]


@pytest.fixture
def computed(monkeypatch):
    """The number of fits made in this process since the last call."""
    counts, make_fits = [], runner.make_fits

    def counting(case, repetitions, wanted):
        counts.append(wanted.sum())
        return make_fits(case, repetitions, wanted)

    monkeypatch.setattr(runner, "make_fits", counting)
    return lambda: sum(counts.pop() for _ in range(len(counts)))


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr("debiasbench.bench.runner.runner._ROWS_PER_TASK", 1)


def test_more_methods_or_repetitions_compute_only_what_is_new(computed):
    run(small_config(methods=["ppi"]))
    assert computed() == 3 * 6  # the method, expert-only and the yardstick
    run(small_config(methods=["ppi"]))
    assert computed() == 0
    grown = run(small_config(methods=["ppi", "dsl"], repetitions=10))
    assert computed() == 3 * 4 + 10
    assert_frame_equal(
        estimates(grown), estimates(run(small_config(methods=["ppi", "dsl"], repetitions=10), out="fresh"))
    )
    assert not (grown.folder / "earlier").exists()


def test_a_change_is_never_answered_from_old_results_which_are_kept(computed, monkeypatch, capsys):
    table = simulate()
    own = {"path": table, "formula": "logit ~ x", "labels": {"logit": "logit_llm"}}

    def fits(own=own, method="dsl:splits=1", action="pass"):
        run(small_config(datasets=[{"table": own}], methods=["own", method], plugins=plugin(action), repetitions=2))
        return computed() // 2

    assert fits() == 4
    first = Path("results/small/estimates.parquet").read_bytes()
    assert fits(own | {"path": table.assign(x=table["x"].mask(table.index == 9, 0))}) == 4
    assert Path("results/small/earlier/1/estimates.parquet").read_bytes() == first
    assert "held a different run, which is now in" in capsys.readouterr().err
    assert fits(own | {"formula": "logit ~ x + d"}) == 4
    assert fits(method="dsl:splits=2") == 1
    assert fits(action="rng.random()") == 1
    monkeypatch.setattr("debiasbench.bench.runner.contenders.solver_checksum", lambda: "another solver")
    assert fits() == 4


def test_a_folder_with_other_files_of_our_names_is_refused():
    Path("mine").mkdir()
    Path("mine/summary.csv").write_text("my own work")
    with pytest.raises(InputError, match=r"already holds 'summary\.csv'"):
        run(small_config(), out="mine")
    assert Path("mine/summary.csv").read_text() == "my own work"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_costs_only_the_task_being_written(computed, small_tasks, monkeypatch):
    write, written = store.write_sealed, []

    def fill_up(path, table):
        written.append(path)
        write(path, table)
        if len(written) == 4:
            Path("/dev/full").write_bytes(b"x")

    monkeypatch.setattr(store, "write_sealed", fill_up)
    with pytest.raises(OSError, match="No space left"):
        run(small_config())
    computed()
    resumed = run(small_config())
    assert computed() == 3 * 5
    assert_frame_equal(estimates(resumed), estimates(run(small_config(), out="fresh")))


def start(*arguments):
    command = [sys.executable, "-m", "debiasbench", *map(str, arguments)]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job would ignore Ctrl-C
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def slow_config():
    """Several tasks, which wait for a file called go once the first of them is stored."""
    action = "while not os.path.exists('go') and len(list(os.walk('results'))) > 3: time.sleep(0.02)"
    config = small_config(methods=["own"], plugins=plugin(action), repetitions=300)
    config["datasets"] = [{"table": {"path": "t.csv", "formula": "linear ~ 1", "labels": {"linear": "linear_llm"}}}]
    simulate(30_000)[["linear", "linear_llm"]].to_csv("t.csv")
    Path("slow.yaml").write_text(yaml.safe_dump(config))
    return config


@pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")
@pytest.mark.slow
def test_after_ctrl_c_and_kill_the_same_command_resumes_also_twice_at_once():
    config = slow_config()
    for stop in (signal.SIGINT, signal.SIGKILL):
        process = start("run", "slow.yaml", "--jobs", 2)
        assert "900 fits" in process.stderr.readline()
        wait_until(lambda: list(Path("results").glob("small/tasks/*/*.parquet")))
        time.sleep(0.5)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        # The workers share the pipe, so this also waits for them to leave.
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode != 0
    Path("go").touch()
    twins = [start("run", "slow.yaml", "--jobs", 1) for _ in range(2)]
    notes = [process.communicate(timeout=240)[1] for process in twins]
    assert [process.returncode for process in twins] == [0, 0], notes
    assert all("stored already" in text for text in notes)

    resumed = pd.read_parquet("results/small/estimates.parquet").drop(columns="seconds")
    assert_frame_equal(resumed, estimates(run(config, out="fresh")))
    assert [r.info.status for r in Tracker().open().search_runs(["1"])] == ["FINISHED"] * 3


@pytest.mark.slow
def test_a_worker_that_dies_once_costs_nothing(small_tasks, capsys):
    config = small_config(methods=["ppi", "own"], repetitions=2)
    healthy = estimates(run(config | {"plugins": plugin()}, out="healthy")).drop(columns="key")
    once = plugin("os.path.exists('died') or (open('died', 'w').close(), os._exit(1))")
    assert_frame_equal(estimates(run(config | {"plugins": once}, out="once", jobs=2)).drop(columns="key"), healthy)
    assert "A worker died. Its task is tried again." in capsys.readouterr().err


@pytest.mark.slow
def test_a_method_that_always_kills_its_worker_ends_the_run_with_a_message():
    config = small_config(methods=["own"], repetitions=1, plugins=plugin("os._exit(1)"))
    Path("small.yaml").write_text(yaml.safe_dump(config))
    result = cli("run", "small.yaml", "--jobs", 2, "--no-tracking")
    assert result.returncode == 2
    assert "A worker keeps crashing" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_worker_has_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")

    def threads(_):
        return {library["num_threads"] for library in threadpool_info()}

    assert dict(run_tasks(threads, [(0,)], jobs=2)) == {0: {1}}


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_results(small_tasks, tmp_path):
    from distributed import Client, LocalCluster

    table = simulate()
    table.to_csv("own.csv")
    own = {"path": "own.csv", "formula": "logit ~ x", "labels": {"logit": "logit_llm"}}
    marker = str(tmp_path / "died")
    die = f"(open({marker!r}, 'w').close(), os.kill(os.getpid(), 9))"
    action = f"os.path.basename(os.getcwd()) != 'dask' or os.path.exists({marker!r}) or {die}"
    config = small_config(datasets=[{"table": own}], methods=["own", "dsl"], plugins=plugin(action), repetitions=20)
    (tmp_path / "dask").mkdir()
    with LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        with Client(cluster) as client:
            client.run(os.chdir, str(tmp_path / "dask"))  # where neither the table nor the plug-in is
        remote = run(config, out="remote", scheduler=cluster.scheduler_address)
    assert Path(marker).exists()
    assert_frame_equal(estimates(remote), estimates(run(config, out="local")), check_exact=True)


def test_an_adaptive_cluster_grows_to_meet_the_tasks_and_passes_on_their_errors(capsys):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": None}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster:
        cluster.adapt(minimum=0, maximum=1)
        squares = run_tasks(pow, [(number, 2) for number in range(120)], 1, cluster.scheduler_address)
        assert dict(squares) == {number: number**2 for number in range(120)}
        with pytest.raises(ZeroDivisionError):
            list(run_tasks(pow, [(0, -1)], 1, cluster.scheduler_address))
    assert "has no workers yet" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--repetitions", 10**6], "less than or equal to 100000"), (["--scheduler", "nonsense://"], "No Dask scheduler")],
)
@pytest.mark.slow
def test_limits_and_bad_addresses_are_refused_at_once(arguments, message):
    Path("small.yaml").write_text(yaml.safe_dump(small_config()))
    result = cli("run", "small.yaml", "--no-tracking", *arguments)
    assert result.returncode == 2
    assert message in result.stderr

"""A plug-in that exits, prints or lacks a library costs only itself, and is named."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench import InputError
from support import cli, estimates, hide, run, simulate, small_config

PLUGIN = """
import ctypes, os, sys
from debiasbench import Dataset, Method, solve
from debiasbench.core.adapters.registry import Registry
{at_import}

class Own(Method):
    name = "own"

    def unsupported(self, sample):
        {unsupported}

    def fit(self, sample, rng):
        {fit}
        return solve(sample.labelled.gold.mean())


class Mine(Dataset):
    name = "mine"

    def load(self):
        {load}
        return Registry().create(Dataset, "simulated", dict(rows=400, accuracy=0.9)).load()
"""
NOISE = "print('noise'); os.write(1, b'noise'); os.name == 'posix' and ctypes.pythonapi.puts(b'noise')"


def plugin(**actions):
    Path("own.py").write_text(
        PLUGIN.format(**dict.fromkeys(["at_import", "unsupported", "fit", "load"], "pass") | actions)
    )
    return ["own.py"]


def estimate(**options):
    table = hide(simulate(), ["logit"], 300)
    return debiasbench.estimate(table, "logit ~ x", labels={"logit": "logit_llm"}, methods=["own", "ppi"], **options)


def test_an_exit_in_a_fit_is_that_fits_failure():
    plugins = plugin(fit="sys.exit(0)")
    board = run(small_config(methods=["own", "ppi"], plugins=plugins))
    assert board.summary["failure_rate"].tolist() == [0, 1, 0]
    assert "own broke on 6 of 6 draws; most often “error: SystemExit: it called sys.exit(0)”" in repr(board)
    assert "sys.exit(0)" in estimate(plugins=plugins).notes[0]
    assert not debiasbench.check("own", plugins=plugins).passed


@pytest.mark.parametrize(("place", "name"), [("load", "mine"), ("unsupported", "own")])
@pytest.mark.parametrize("action", ["sys.exit(0)", "import no_such_library"])
def test_an_exit_or_crash_outside_a_fit_names_the_plug_in(place, name, action):
    plugins = plugin(**{place: action})
    with pytest.raises(InputError, match=f"'{name}'.* failed: (SystemExit|ModuleNotFoundError)"):
        run(small_config(datasets=["mine"], methods=["own"], plugins=plugins))
    assert not debiasbench.check(name, plugins=plugins).passed


def test_what_a_plug_in_prints_goes_to_stderr(capfd):
    plugins = plugin(at_import=NOISE, load=NOISE, fit=NOISE)
    debiasbench.list(plugins=plugins)
    debiasbench.check("mine", plugins=plugins)
    estimate(plugins=plugins)
    run(small_config(datasets=["mine"], methods=["own"], plugins=plugins))
    print("results")
    printed = capfd.readouterr()
    assert printed.out == "results\n"
    assert "noise" in printed.err


def test_printing_workers_leave_the_json_whole():
    plugins = plugin(at_import=NOISE, load=NOISE, unsupported=NOISE, fit=NOISE)
    Path("study.yaml").write_text(yaml.safe_dump(small_config(datasets=["mine"], methods=["own"], plugins=plugins)))
    result = cli("run", "study.yaml", "--jobs", 2, "--no-tracking", "--format", "json")
    assert {record["method"] for record in json.loads(result.stdout)} == {"expert-only", "own"}


def test_errors_are_shown_and_tried_again_but_failures_of_the_sample_are_not(monkeypatch, capsys):
    config = small_config(methods=["own"], plugins=plugin(fit="import late_library"))
    config["experiments"] = [{"expert-share": {"experts": [3, 150]}}]
    page = (run(config).folder / "leaderboard.md").read_text("utf-8")
    assert page.count("ModuleNotFoundError: No module named 'late\\_library'") == 2
    monkeypatch.setitem(sys.modules, "late_library", os)
    assert_frame_equal(estimates(run(config)), estimates(run(config, out="fresh")))
    assert "36 fits, of which 24 are stored already" in capsys.readouterr().err
    assert "Errors" not in repr(run(config))
    assert "36 fits, of which 36 are stored already" in capsys.readouterr().err


def test_a_lost_scheduler_says_how_to_resume():
    code = (
        "import time, distributed\n"
        "cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol='tcp',"
        " host='127.0.0.1', dashboard_address=None)\n"
        "print(cluster.scheduler_address, flush=True)\n"
        "time.sleep(120)"
    )
    config = small_config(methods=["own"], plugins=plugin(fit="os._exit(9)"))  # The worker shares its process.
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as cluster:
        try:
            with pytest.raises(InputError, match=r"Lost the Dask scheduler.*run it again to resume"):
                run(config, scheduler=cluster.stdout.readline().strip())
            assert cluster.wait() == 9
        finally:
            cluster.kill()


def test_a_script_may_import_the_same_scipy_function_as_an_adapter():
    Path("study.py").write_text(
        "from scipy.special import expit, ndtr\n"
        "import multiprocessing, debiasbench\n"
        "config = {'datasets': ['hard-case'], 'methods': ['ptd-boot'], 'repetitions': 4,\n"
        "          'experiments': [{'expert-share': {'experts': [100]}}]}\n"
        "print(debiasbench.run(config, jobs=2, tracking=False).summary['failure_rate'].max())\n"
    )
    done = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True, timeout=120)
    assert done.stdout.strip() == "0.0", done.stderr

"""The command line, as a process."""

import json
import os
import subprocess
import sys
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from debiasbench.cli import main
from support import cli, simulate

QUESTION = "--formula", "logit ~ x", "--label", "logit=words"
QUICK = "--expert", "200", "--repetitions", "5", "--jobs", "1", "--no-tracking"


@pytest.fixture
def table():
    table = simulate().assign(words=lambda t: t["logit_llm"].map({1: "polite", 0: "impolite"}))
    table.to_csv("tweets.csv", index=False)
    table.to_parquet("tweets.parquet")
    return table


@pytest.mark.slow
def test_compare_recodes_and_prints_results_alone_on_stdout(table):
    recoded = cli("compare", "tweets.csv", *QUESTION, "--recode", "polite=1,impolite=0", *QUICK, "--format", "csv")
    plain = cli("compare", "tweets.parquet", *QUESTION[:3], "logit=logit_llm", *QUICK, "--format", "json", "--out", "b")
    ranking = pd.read_csv(StringIO(recoded.stdout))
    assert set(ranking["method"]) == {"expert-only", "llm-only", "ppi", "ppi++", "dsl", "stacked"}
    assert list(ranking["efficiency"]) == pytest.approx([row["efficiency"] for row in json.loads(plain.stdout)])
    Path("results/tweets/leaderboard.html").unlink()
    assert "How does DSL compare with PPI++ and PPI?" in cli("leaderboard", "results/tweets").stdout
    assert Path("results/tweets/leaderboard.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "tweets.csv", *QUESTION], "'0', '1' in 'logit', but 'words' holds"),
        (["compare", "tweets.csv", *QUESTION[:3], "logit=word"], "Did you mean 'words'?"),
        (["compare", "nowhere.csv", *QUESTION], "nowhere.csv"),
        (["run", "papr"], "Did you mean 'paper'?"),
        (["log", "nowhere"], "no finished run"),
    ],
)
def test_bad_input_exits_2_with_one_message(table, arguments, message):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["estimate", "t.csv", *QUESTION, "--weights", "site", "--weights=group"], "--weights takes one value"),
        (["plan", "t.csv", *QUESTION, "--formula", "logit ~ 1"], "--formula takes one value"),
        (["run", "--seed", "1", "--seed", "2"], "--seed takes one value, but is given 2 times, as '1', '2'"),
        (["run", "--tracking", "--no-tracking"], "not both"),
        (["estimate", "t.csv", *QUESTION, "--recode", "a=1", "--recode", "a=0"], "'a' is given two values"),
        (["plan", "t.csv", *QUESTION, "--effect", "x=1", "--effect", "x=2"], "'x' is given two values"),
        (["estimate", "t.csv", *QUESTION, "--seed", "1", "--seed", "1"], "no such file"),
    ],
)
def test_no_flag_takes_two_different_values(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["debiasbench", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert message in capsys.readouterr().err


def test_redirected_output_is_utf_8_under_any_code_page():
    result = cli("list", env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="utf-8")
    assert result.returncode == 0
    assert "──" in result.stdout


def test_list_names_methods_data_sets_and_configs():
    entries = {(entry["kind"], entry["name"]) for entry in json.loads(cli("list", "--format", "json").stdout)}
    assert {("method", "ppi++"), ("data set", "misinfo"), ("config", "paper")} < entries


@pytest.mark.parametrize(
    ("argument", "unwanted"),
    [("--help", ["numpy", "pandas"]), ("list", ["mlflow", "sklearn", "statsmodels", "matplotlib"])],
)
def test_light_commands_import_nothing_heavy(argument, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "debiasbench", argument]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & set(unwanted)

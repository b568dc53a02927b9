"""The commands that the README and the manual show do run."""

import re
import shlex
from pathlib import Path

import pytest

import debiasbench
from support import ROOT, cli


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("&&", "\n").splitlines()
    return [words[1:] for words in (shlex.split(line, comments=True) for line in lines) if words[:1] == ["debiasbench"]]


@pytest.mark.slow
def test_the_readmes_commands(monkeypatch):
    monkeypatch.delenv("DEBIASBENCH_DATA", raising=False)
    results = {arguments[0]: cli(*arguments) for arguments in commands("README.md")}
    assert {name: result.returncode for name, result in results.items()} == {"run": 0, "example": 0, "estimate": 0}
    assert "How does DSL compare with PPI++ and PPI?" in results["run"].stdout
    assert Path("mlflow.db").exists()
    [shown] = blocks("README.md", "text")
    assert all(" ".join(line.split()) in " ".join(results["estimate"].stdout.split()) for line in shown.splitlines())
    [code] = blocks("README.md", "python")
    exec(code, names := {})
    assert set(names["estimates"]["method"]) == {"stacked", "expert-only", "llm-only", "dsl", "ppi++"}


@pytest.mark.parametrize("page", ["docs/analysis.md", "docs/misclassification.md", "docs/questions.md"])
@pytest.mark.slow
def test_the_manuals_commands_on_the_example_table(page):
    cli("example")
    for arguments in (arguments for arguments in commands(page) if "simulated.csv" in arguments):
        result = cli(*arguments, *["--repetitions", "3", "--no-tracking"] * (arguments[0] == "compare"))
        assert result.returncode == 0, result.stderr
        assert result.stdout


def test_the_walk_through_ppi_runs_and_names_real_files():
    [code] = blocks("docs/ppi-in-code.md", "python")
    exec(code, {})
    for path in re.findall(r"`(\w+/\w+\.py)`", (ROOT / "docs/ppi-in-code.md").read_text("utf-8")):
        folders = ROOT, ROOT / "benchmark/debiasbench", ROOT / "benchmark/debiasbench/core"
        assert any((folder / path).exists() for folder in folders), path


def test_the_tutorial_runs_from_choosing_rows_to_the_report(monkeypatch):
    monkeypatch.delenv("DEBIASBENCH_DATA", raising=False)
    [label_sheets] = blocks("docs/tutorial.md", "python")
    for arguments in commands("docs/tutorial.md"):
        done = cli(*arguments)
        assert done.returncode == 0, done.stderr
        if arguments[0] == "plan":
            exec(label_sheets, {})
    assert "in 2 rounds, by the design optimal:term=negation and optimal" in Path("report.html").read_text("utf-8")
    assert Path("shares.pdf").exists()
    question = {"labels": {"positive": "smollm2"}, "quantity": "effects", "terms": "negation"}
    truth = debiasbench.estimate("sentiment.csv", "positive ~ negation + words + domain", **question).records[
        "estimate"
    ][0]
    assert f"by {-truth:.3f}." in (ROOT / "docs/tutorial.md").read_text("utf-8")
    low, high = re.search(r"negation.*\n & {\[}\$-\$(.*?), \$-\$(.*?){\]}", done.stdout).groups()
    assert -float(low) < truth < -float(high)


def test_the_manuals_ranking_and_tables(mirror):
    ranks, tables = blocks("docs/questions.md", "python")
    exec(ranks, names := {})
    assert (names["votes"]["y"] == 0.5).mean() > 0.01
    assert all(f"`{term}`" in (ROOT / "docs/questions.md").read_text("utf-8") for term in names["ranking"]["term"])
    exec(tables, names)
    assert names["covariance"].shape == (3, 3)

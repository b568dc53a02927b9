"""A method is one file, and published results cannot be typed in."""

import re
from pathlib import Path

import pytest

import debiasbench
from debiasbench import Method
from debiasbench.bench.store.reading import read_results
from debiasbench.bench.tracking.tracker import Tracker
from support import ROOT, hide, registry, run, simulate, small_config


@pytest.fixture
def example():
    """The method that CONTRIBUTING.md walks through, under a name that following it cannot take."""
    code = re.search(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.S)[1]
    Path("half_ppi.py").write_text(code.replace("half-ppi", "example-ppi"), "utf-8")
    return ["half_ppi.py"]


@pytest.mark.slow
def test_one_file_reaches_every_command(example):
    question = {
        "formula": "logit ~ x",
        "labels": {"logit": "logit_llm"},
        "methods": ["example-ppi"],
        "plugins": example,
    }
    assert "example-ppi" in set(debiasbench.list(plugins=example).to_frame()["name"])
    assert debiasbench.check(*example).passed
    assert "example-ppi" in set(debiasbench.estimate(hide(simulate(), ["logit"], 300), **question).to_frame()["method"])
    board = debiasbench.compare(simulate(), experts=[200], repetitions=4, jobs=1, **question)
    assert "example-ppi" in (board.folder / "leaderboard.md").read_text("utf-8")
    assert Tracker().open().search_runs(["1"], "params.method = 'example-ppi'")


@pytest.mark.parametrize(
    "source",
    [
        "def broken(:",
        "import sys; sys.exit()",
        "from debiasbench import Method\nclass Lazy(Method):\n name = 'lazy'",
        "from debiasbench import Method\nclass Thief(Method):\n name = 'dsl'\n def fit(self, sample, rng): ...",
    ],
)
def test_a_broken_plug_in_names_its_file_and_stops_nothing(source, capsys):
    Path("broken.py").write_text(source)
    assert debiasbench.list(plugins=["broken.py"]).to_frame().equals(debiasbench.list().to_frame())
    assert "broken.py" in capsys.readouterr().err


def test_a_contribution_merges_and_verifies_but_typed_in_results_do_not(example):
    run(small_config(methods=["llm-only"]), out="first")
    debiasbench.leaderboard("first", out="published")
    run(small_config(), methods=["example-ppi"], plugins=example, out="mine")
    board = debiasbench.leaderboard("published", "mine", out="published")
    assert set(board.to_frame()["method"]) == {"expert-only", "llm-only", "example-ppi"}
    assert "llm-only is known to fail the checks of consistency and coverage" in " ".join(repr(board).split())
    assert debiasbench.verify("published", plugins=example) == []
    with pytest.raises(debiasbench.InputError, match="'example-ppi' again, give its file with --plugin"):
        debiasbench.verify("published")

    page = Path("published/leaderboard.md")
    page.write_text(page.read_text("utf-8").replace("example-ppi", "best-ppi"), "utf-8")
    assert ["leaderboard.md does not match" in p for p in debiasbench.verify("published", cells=0)] == [True]

    forged = read_results(Path("published"))
    own = forged.metrics["method"] == "example-ppi"
    forged.metrics.loc[own, "efficiency"] *= 2
    forged.metrics["loss"] = [loss / (1 + is_own) for loss, is_own in zip(forged.metrics["loss"], own, strict=True)]
    forged.write(Path("published"))
    debiasbench.leaderboard("published")
    [problem] = debiasbench.verify("published", plugins=example)
    assert re.match("example-ppi on simulated.*efficiency, loss when computed again", problem)


def test_the_published_results_have_every_method_on_real_data():
    results = read_results(ROOT / "leaderboard")
    assert set(registry().all(Method)) <= set(results.metrics["method"])
    assert {about.data for about in results.cases} == {"real"}
    assert len({about.name for about in results.cases}) >= 22

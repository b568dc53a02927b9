"""`compare` on a partly labelled table."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import debiasbench
from debiasbench.bench.board.naming import with_short_names
from debiasbench.bench.board.recommendation import headline_board
from debiasbench.bench.runner.config import Config
from debiasbench.bench.runner.resampling import ResampledSource
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.bench.store.records import GridPoint
from debiasbench.questions.table import UserTable
from support import ROOT, fit, hide, sample_of, sampler, simulate

QUIET = {"jobs": 1, "tracking": False}


def efficiencies(table, formula, label, annotator, **options):
    board = debiasbench.compare(table, formula, labels={label: annotator}, **QUIET | options)
    return board.summary.set_index("method")["efficiency"]


@pytest.mark.parametrize("dataset", ["amazon", "politeness", "partisanship"])
@pytest.mark.slow
def test_resampling_400_expert_rows_keeps_the_fully_labelled_picture(real, dataset):
    population = real(dataset)
    [(label, annotator)] = population.annotators[0].columns.items()
    question = population.question.formula, label, annotator
    options = {"methods": ["ppi", "ppi++", "dsl:splits=1"], "repetitions": 300}
    full = efficiencies(population.table, *question, experts=[400], out="full", **options)
    partly = efficiencies(hide(population.table, [label], 400), *question, out="partly", **options)
    assert (partly / full).between(2 / 3, 3 / 2).all(), (partly, full)


def test_a_flexible_learner_gains_nothing_from_repeated_rows():
    table = simulate(1200).assign(noise=np.random.default_rng(1).normal(size=1200))
    tree = "dsl:splits=1,learner=DecisionTreeRegressor"
    found = efficiencies(hide(table, ["linear"], 300), "linear ~ 1", "linear", "noise", methods=[tree], repetitions=150)
    assert found[tree] < 1

    # The same learner does gain once copies of a row may fall into different folds.
    source, rng = (
        ResampledSource.of(
            sample_of(
                hide(table.assign(linear_llm=table["noise"]), ["linear"], 300), "linear ~ 1", "linear", ["linear"]
            )
        ),
        np.random.default_rng(0),
    )
    sample = source.draw(source.table(rng), GridPoint(300, 1200), sampler("uniform"), rng)
    assert fit(tree, replace(sample, origins=None)).std_errors < 0.85 * fit(tree, sample).std_errors


def test_it_says_that_it_resampled_and_ends_with_a_recommendation(capsys):
    table = hide(simulate(4000), ["logit"], 400).assign(useless=lambda t: t.index % 2)
    board = debiasbench.compare(table, "logit ~ x", labels={"logit": ["useless", "logit_llm"]}, repetitions=60, **QUIET)
    assert "resamples those with replacement" in capsys.readouterr().err
    assert set(zip(board.summary["n_expert"], board.summary["n_total"], strict=True)) == {(400, 4000)}

    # A tie goes to the method that estimate reports, and comes with the published board's figure for it.
    advice = board.sections[-1].blocks[0]
    published = pd.read_csv(ROOT / "leaderboard" / "ranking.csv")
    on_board = published.query("track == 'binary' and intervals == 'guarded' and method == 'stacked'").iloc[0]
    assert advice.lead == "Use stacked."
    assert "cannot tell it from" in advice.text
    assert f"stacked has {on_board['interval_efficiency']:.2f}×" in advice.text


def standings(table, **options):
    config = {"datasets": [UserTable(path=table, formula="logit ~ x", labels={"logit": "logit_llm"})]} | options
    with TemporaryDirectory() as folder:
        results = with_short_names(execute(prepare(Config(**config)), Path(folder), jobs=1, quiet=True))
    return headline_board(results.cases[0], results)


@pytest.mark.slow
def test_the_margin_on_a_partly_labelled_table_holds_the_spread_over_other_expert_rows():
    full = simulate(2000)
    boards = [standings(hide(full, ["logit"], 200, seed), methods=["ppi"], repetitions=100) for seed in range(20)]
    gains = [board.advantage("ppi with logit_llm", "expert-only") for board in boards]
    spread = np.std([gain.log for gain in gains], ddof=1)
    of_draws_alone = np.median([replace(gain, resampled=np.zeros(0)).log_error for gain in gains])
    assert of_draws_alone < spread < np.median([gain.log_error for gain in gains]) < 2 * spread


def test_one_wild_draw_neither_wins_nor_hides_a_comparison():
    board = standings(hide(simulate(2000), ["logit"], 400), methods=["ppi++", "llm-only"], repetitions=50)
    calm = board.advantage("ppi++ with logit_llm", "expert-only")
    is_wild = board.points["method"] == "expert-only"
    scores = [
        score * np.where(np.arange(25) == 7, 1000, 1) ** wild
        for score, wild in zip(board.points["score"], is_wild, strict=True)
    ]
    shaken = replace(board, points=board.points.assign(score=scores)).advantage("ppi++ with logit_llm", "expert-only")
    assert calm.value < shaken.value < 1.5 * calm.value


def test_a_method_that_is_clearly_better_than_the_default_is_recommended_with_its_flag():
    rng = np.random.default_rng(0)
    score = rng.uniform(-1, 1, 1000)  # The gold is a curve in the annotator's answer, which only dsl's learner follows.
    table = pd.DataFrame({"y": score**2 + 0.05 * rng.normal(size=1000), "llm": score})
    question = {"labels": {"y": "llm"}, "methods": ["stacked", "dsl:splits=1"], "repetitions": 50}
    advice = debiasbench.compare(hide(table, ["y"], 200), "y ~ 1", **question, **QUIET).sections[-1].blocks[0]
    assert advice.lead == "Use dsl:splits=1 with llm."
    assert "--method dsl:splits=1" in advice.text


def test_resampling_respects_probabilities():
    table = simulate(6000).assign(p=lambda t: np.where(t["logit_llm"], 0.3, 0.05))
    table["logit"] = table["logit"].where(np.random.default_rng(0).random(6000) < table["p"])
    source, rng = (
        ResampledSource.of(sample_of(table, "logit ~ x", "logit", ["logit"], probability="p")),
        np.random.default_rng(0),
    )
    sample = source.draw(source.table(rng), GridPoint(table["logit"].count(), 6000), sampler("uniform"), rng)
    flagged = sample.annotation.values["logit"][1] == 1
    assert flagged.mean() == pytest.approx(table["logit_llm"].mean(), abs=0.05)
    assert sample.is_labelled[flagged].mean() == pytest.approx(0.3, abs=0.04)
    assert sample.probabilities[~flagged] == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("cluster_effect", [0, 1])
@pytest.mark.parametrize("in_whole_clusters", [False, True])
def test_resampling_respects_clusters(cluster_effect, in_whole_clusters):
    rng = np.random.default_rng(0)
    site = np.arange(12_000) // 20
    y = cluster_effect * rng.normal(size=600)[site] + rng.normal(size=12_000)
    full = pd.DataFrame({"site": site, "y": y, "y_llm": y + rng.normal(size=12_000)})
    partly = full.assign(y=full["y"].where(site % 5 == 0)) if in_whole_clusters else hide(full, ["y"], 2400)
    real, pilot = (sample_of(t, "y ~ 1", "linear", ["y"], cluster="site") for t in (full, partly))
    source = ResampledSource.of(pilot)
    table = source.table(rng)
    assert fit("expert-only", table).std_errors == pytest.approx(fit("expert-only", real).std_errors, rel=0.2)
    drawn = source.draw(table, GridPoint(2400, 12_000), sampler("uniform"), rng)
    assert (len(np.unique(drawn.clusters[drawn.expert_rows])) == 120) == in_whole_clusters

"""The metrics, worked out again from the stored fits, and the ranking."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import debiasbench
from debiasbench import EVERY_FEATURE, FitError, Method, solve
from debiasbench.reports.findings import _plateau
from support import estimates, run, simulate, small_config


class Zero(Method):
    """Always answers zero, with expert-only's standard errors."""

    name = "zero"
    supports = EVERY_FEATURE

    def fit(self, sample, rng):
        estimate = solve(sample.labelled.gold.mean())
        return replace(estimate, coefficients=np.zeros(len(estimate.terms)))


class Picky(Method):
    """PPI that gives up on a third of the draws."""

    name = "picky"

    def fit(self, sample, rng):
        if rng.random() < 1 / 3:
            raise FitError("no")
        return solve(sample.unlabelled.predicted.mean() + (sample.labelled.gold - sample.labelled.predicted).mean())


class Twin(Method):
    """Expert-only under another name."""

    name = "twin"

    def fit(self, sample, rng):
        return solve(sample.labelled.gold.mean())


def test_every_metric_follows_its_definition(monkeypatch):
    monkeypatch.setattr("debiasbench.experiments.runner._VALUES_PER_BATCH", 200)  # several batches
    options = {"labels": {"logit": "logit_llm"}, "methods": [Picky()], "jobs": 1, "tracking": False}
    options["intervals"] = "published"  # so that expert-only is the yardstick itself
    board = debiasbench.compare(simulate(500), "logit ~ x + d", experts=[16, 500], repetitions=80, **options)
    fits = estimates(board).query("n_expert == 16")

    def array(method, column):
        return fits[fits["method"] == method].pivot(index="repetition", columns="term", values=column).to_numpy()

    truth, sigma = array("picky", "reference")[0], array("picky", "reference_se")[0]
    ours, experts = array("picky", "estimate"), array("expert-only", "estimate")
    ok, experts_ok = ~np.isnan(ours[:, 0]), ~np.isnan(experts[:, 0])
    assert (ok & ~experts_ok).any() or (~ok & ~experts_ok).any()
    relative = (((ours[ok] - truth) / truth) ** 2).mean(axis=1)
    charged = np.where(ok[:, None], ours, experts)[experts_ok]
    low, high = array("picky", "ci_low"), array("picky", "ci_high")
    expert_width = array("expert-only", "ci_high") - array("expert-only", "ci_low")
    covered = norm.cdf((high - truth) / sigma) - norm.cdf((low - truth) / sigma)
    expected = {
        "srmse": np.sqrt(relative.mean()),
        "srmse_se": relative.std(ddof=1) / np.sqrt(ok.sum()) / (2 * np.sqrt(relative.mean())),
        "efficiency": (((experts[experts_ok] - truth) / sigma) ** 2).mean() / (((charged - truth) / sigma) ** 2).mean(),
        "bias": np.sqrt((((ours[ok].mean(axis=0) - truth) / sigma) ** 2).mean()),
        "coverage": np.nan_to_num(covered)[ok | experts_ok].mean(),
        "width": ((high - low)[ok & experts_ok].mean(axis=0) / expert_width[ok & experts_ok].mean(axis=0)).mean(),
        "failure_rate": 1 - ok.mean(),
    }
    summary = board.summary.set_index(["method", "n_expert"])
    assert summary.loc[("picky", 16), list(expected)].to_dict() == pytest.approx(expected)
    assert np.isnan(summary.loc[("picky", 500), "efficiency"])


def test_ranking_has_ties_and_a_line():
    config = small_config(repetitions=100, methods=["llm-only", "ppi++", Twin()])
    config["datasets"] = [{"simulated": {"rows": 3000, "accuracy": [0.93, 0.6]}}]
    board = run(config)
    ranking = board.to_frame().set_index("method")
    assert ranking["rank"].to_dict() == {"ppi++": 1, "expert-only": 2, "twin": 2, "llm-only": 4}
    assert list(ranking["tied"]) == [False, True, True, False]
    assert list(ranking["below_line"]) == [False, False, False, True]
    first = board.summary.query("method == 'ppi++' and annotator == 'simulated-93'")
    assert ranking.loc["ppi++", "efficiency"] == pytest.approx(first["efficiency"].item())


def test_each_data_set_weighs_the_same_in_the_ranking():
    table = {"path": simulate(), "formula": "logit ~ x", "labels": {"logit": "logit_llm"}}
    simulate(900, seed=1).to_csv("other.csv", index=False)
    other = table | {"path": "other.csv", "experiments": [{"expert-share": {"experts": [100, 200, 400, 900]}}]}
    board = run(small_config(datasets=[{"table": table}, {"table": other}], methods=["ppi++"]))
    logs = np.log(board.summary.query("method == 'ppi++'").set_index("dataset")["efficiency"])
    ranked = board.to_frame().set_index("method").loc["ppi++", "efficiency"]
    assert ranked == pytest.approx(np.exp(logs.groupby("dataset").mean().mean()))


def test_answering_zero_wins_on_srmse_but_ranks_below_expert_only(mirror):
    datasets = ["offensiveness", "implicit-offensiveness", "partisanship", "misinfo", "amazon", "politeness"]
    grid = [{"expert-share": {"experts": [200, 400]}}]
    board = run(small_config(datasets=datasets, methods=[Zero()], experiments=grid, repetitions=25))
    ranking = board.to_frame().set_index("method")
    assert ranking.loc["zero", "srmse"] < ranking.loc["expert-only", "srmse"]
    assert ranking.loc["zero", "efficiency"] < 1
    assert ranking.loc["zero", "rank"] > ranking.loc["expert-only", "rank"]


@pytest.mark.parametrize(("explained", "expected"), [(0.0, 100), (0.5, 1600), (0.99, None)])
def test_the_plateau_is_found_on_the_theoretical_curve(explained, expected):
    totals = [200, 400, 800, 1600, 3200, 6400]
    assert _plateau(100, totals, [1 / (1 - explained * (1 - 100 / total)) for total in totals]) == expected

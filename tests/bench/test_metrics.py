"""The metrics, worked out again from the stored fits."""

import numpy as np
import pytest
from scipy.stats import norm

import debiasbench
from debiasbench import FitError, Method, solve
from debiasbench.bench.board.plateaus import find_plateau
from support import estimates, simulate


class Picky(Method):
    """PPI that gives up on a third of the draws."""

    name = "picky"

    def fit(self, sample, rng):
        if rng.random() < 1 / 3:
            raise FitError("no")
        return solve(sample.unlabelled.predicted.mean() + (sample.labelled.gold - sample.labelled.predicted).mean())


def test_every_metric_follows_its_definition(monkeypatch):
    monkeypatch.setattr("debiasbench.bench.runner.runner._VALUES_PER_BATCH", 200)  # several batches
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


@pytest.mark.parametrize(("explained", "expected"), [(0.0, 100), (0.5, 1600), (0.99, None)])
def test_the_plateau_is_found_on_the_theoretical_curve(explained, expected):
    totals = [200, 400, 800, 1600, 3200, 6400]
    assert find_plateau(100, totals, [1 / (1 - explained * (1 - 100 / total)) for total in totals]) == expected

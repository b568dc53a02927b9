"""Quantiles: against statsmodels, order statistics, ppi-python and simulation with known truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import debiasbench
from debiasbench import InputError
from debiasbench.core.estimation import quantiles
from support import attempted, cli, draw, estimates, hide, sample_of, simulate

CORRECTIONS = ["stacked", "dsl", "ppi++"]


def ratings(rows=3000, seed=0):
    """Group a's median is 3 beyond doubt, and group b's is 4."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b"], rows)
    y = np.where(group == "a", 3, 4) + rng.choice([-2, -1, 0, 1], rows, p=[0.1, 0.1, 0.65, 0.15])
    return pd.DataFrame({"group": group, "y": y, "y_llm": np.clip(y + rng.choice([0, 0, 1], rows), 1, 5)})


@pytest.mark.parametrize("q", [0.25, 0.5, 0.9])
@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_the_experts_fit_is_that_of_statsmodels_in_any_unit(q, unit):
    table = simulate(2001)
    theirs = sm.QuantReg(table["linear"], sm.add_constant(table[["x", "d"]])).fit(q=q, p_tol=1e-9, max_iter=5000)
    sample = sample_of(table.assign(linear=unit * table["linear"]), "linear ~ x + d", f"quantile:q={q}", ["linear"])
    ours = attempted("expert-only", sample, "published")
    assert_allclose(ours.coefficients / unit, theirs.params, atol=0.1 * theirs.bse.min())
    assert_allclose(ours.std_errors / unit, theirs.bse, rtol=0.4)


@given(st.integers(0, 1000), st.sampled_from([0.1, 0.3, 0.5, 0.8]), st.sampled_from([0, 1, 6]))
def test_one_quantile_and_its_interval_are_order_statistics_whatever_the_shape(seed, q, decimals):
    y = np.random.default_rng(seed).lognormal(size=201).round(decimals)
    sample = sample_of(pd.DataFrame({"y": y, "y_llm": y}), "y ~ 1", f"quantile:q={q}", ["y"])
    found, ordered = attempted("expert-only", sample, "published"), np.sort(y)
    assert found.coefficients[0] == np.quantile(y, q, method="inverted_cdf")
    exact = stats.binom(201, q).ppf([0.025, 0.975]).astype(int)  # the ranks of the distribution-free interval
    for [end], rank in zip(found.interval(), exact, strict=True):
        assert end in y
        assert ordered[rank - 2] <= end <= ordered[rank + 1]


def test_a_quantile_without_covariates_matches_ppi_python():
    import ppi_py

    sample = draw(sample_of(simulate(6000), "linear ~ 1", "quantile:q=0.75", ["linear"]), 1500)
    _, y, _, predicted, known, _ = sample.arrays()
    low, high = ppi_py.ppi_quantile_ci(y, predicted[known], predicted[~known], 0.75, alpha=0.05, exact_grid=True)
    ours = attempted("ppi", sample, "published")
    assert abs(ours.coefficients[0] - (low + high) / 2) < 0.5 * ours.std_errors[0]
    assert np.ptp(ours.interval()) == pytest.approx(high - low, rel=0.25)


@pytest.mark.parametrize("name", CORRECTIONS)
@pytest.mark.slow
def test_a_lognormals_median_is_covered_without_bias(name):
    rng, found = np.random.default_rng(0), []
    for _ in range(120):
        y = rng.lognormal(size=1000)
        table = pd.DataFrame({"y": y, "y_llm": y * rng.lognormal(0.2, 0.3, 1000)})
        estimate = attempted(name, draw(sample_of(table, "y ~ 1", "quantile", ["y"]), 300))
        found.append([estimate.coefficients, *estimate.interval()])
    medians, low, high = np.array(found)[..., 0].T
    assert abs(medians.mean() - 1) < 0.02
    assert np.mean((low <= 1) & (high >= 1)) > 0.92


def test_an_interval_on_a_mass_point_is_that_single_value_in_every_format():
    hide(ratings(), ["y"], 400).to_csv("ratings.csv", index=False)
    question = "ratings.csv", "--formula", "y ~ group", "--label", "y=y_llm", "--model", "quantile"
    tests = "--hypothesis", "group[T.b] = 1", "--hypothesis", "Intercept = 2"
    records = pd.DataFrame(json.loads(cli("estimate", *question, *tests, "--format", "json").stdout))
    for name in [*CORRECTIONS, "expert-only"]:
        found = records[records["method"] == name].set_index("term")
        assert found.loc["Intercept", ["estimate", "ci_low", "ci_high"]].tolist() == [3, 3, 3]
        assert found.loc["group[T.b]", ["estimate", "ci_low", "ci_high"]].tolist() == [1, 1, 1]
        assert found.loc["group[T.b] = 1", "p_value"] == 1
        assert found.loc["joint test", "p_value"] < 0.001
    shown = cli("estimate", *question, "--plot", "medians.png", "--report", "medians.html")
    assert "[3" in shown.stdout
    assert "no interval" not in shown.stderr
    assert Path("medians.png").exists()


def test_an_average_of_certain_quantiles_still_has_the_noise_of_its_rows():
    table = hide(ratings(), ["y"], 400)
    found = debiasbench.estimate(table, "y ~ group", labels={"y": "y_llm"}, model="quantile", quantity="predictions")
    share = (table["group"] == "b").mean()
    expected = [3 + share, np.sqrt(share * (1 - share) / 3000)]
    assert_allclose(found.to_frame().loc[0, ["estimate", "std_error"]].astype(float), expected, rtol=0.02)


def test_a_quantile_beyond_what_the_labels_can_bound_has_an_open_end():
    sample = draw(sample_of(simulate(), "linear ~ 1", "quantile:q=0.99", ["linear"]), 100)
    [low], [high] = attempted("stacked", sample).interval()
    assert np.isfinite(low)
    assert high == np.inf


@pytest.mark.parametrize("name", [*CORRECTIONS, "ptd", "pspa", "ppi"])
def test_guarding_only_widens_and_p_values_agree_with_the_intervals(name):
    sample = draw(sample_of(simulate(), "linear ~ x + d + group", "quantile:q=0.3", ["linear"]), 300)
    published, guarded = attempted(name, sample, "published"), attempted(name, sample)
    assert np.array_equal(guarded.coefficients, published.coefficients)
    assert (np.diff([guarded.interval()[0], *published.interval(), guarded.interval()[1]], axis=0) >= 0).all()
    for alpha in 0.01, 0.05, 0.3, 0.6:
        low, high = guarded.interval(alpha)
        assert np.array_equal(guarded.p_values < alpha, (low > 0) | (high < 0))


def test_the_uncorrected_quantile_is_the_annotators_own_in_a_large_table(monkeypatch):
    table = simulate(8001).assign(linear_llm=lambda t: np.exp(t["linear_llm"]), linear=lambda t: np.exp(t["linear"]))
    sample = draw(sample_of(table, "linear ~ 1", "quantile", ["linear"]), 100)
    whole = attempted("llm-only", sample)
    assert whole.coefficients[0] == pytest.approx(table["linear_llm"].median())
    monkeypatch.setattr(quantiles, "MOST_ROWS", 3000)
    sampled = attempted("llm-only", sample)
    assert abs(sampled.coefficients - whole.coefficients) < 2 * sampled.std_errors
    assert sampled.std_errors > whole.std_errors


def test_a_median_between_two_ratings_stays_in_doubt_with_many_labels():
    y = np.repeat([3.0, 4.0], [3010, 2990])
    found = attempted("expert-only", sample_of(pd.DataFrame({"y": y, "y_llm": y}), "y ~ 1", "quantile", ["y"]))
    assert np.ravel(found.interval()).tolist() == [3, 4]


def test_an_offset_moves_only_the_intercept():
    table = hide(simulate(), ["linear"], 300)
    far = table.assign(linear=table["linear"] + 1e9, linear_llm=table["linear_llm"] + 1e9)
    near, far = (attempted("stacked", sample_of(t, "linear ~ x", "quantile", ["linear"])) for t in (table, far))
    assert_allclose(np.array(far.interval()) - [1e9, 0], near.interval(), atol=1e-3)


def test_a_true_null_on_a_mass_point_is_accepted_although_small_groups_have_open_ends():
    table = hide(ratings(), ["y"], 40)
    found = debiasbench.estimate(
        table, "y ~ group", labels={"y": "y_llm"}, model="quantile", hypotheses="group[T.b] = 1"
    )
    assert found.to_frame().query("method == 'stacked'").iloc[-1][["estimate", "p_value"]].tolist() == [0, 1]


def test_plan_and_compare_say_that_a_single_value_has_no_standard_error():
    question = {"formula": "y ~ group", "labels": {"y": "y_llm"}, "model": "quantile"}
    with pytest.raises(InputError, match="single value"):
        debiasbench.plan(hide(ratings(), ["y"], 400), target_se=0.1, **question)
    for table in ratings(), hide(ratings(), ["y"], 400):
        with pytest.raises(InputError, match="mass point"):
            debiasbench.compare(table, repetitions=2, tracking=False, **question)


def test_compare_takes_the_exact_quantile_of_the_expert_rows_for_the_truth():
    table = hide(simulate().assign(linear=lambda t: np.exp(t["linear"])), ["linear"], 301)
    options = {"methods": ["ppi++"], "repetitions": 2, "jobs": 1, "tracking": False}
    board = debiasbench.compare(table, "linear ~ 1", labels={"linear": "linear_llm"}, model="quantile", **options)
    assert_allclose(estimates(board)["reference"], table["linear"].median())

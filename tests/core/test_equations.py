"""Equations of every shape, against textbook scores written out for each row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

from debiasbench import FitError, find_root
from debiasbench.core.fitting import attempt
from support import draw, fit, hide, method, sample_of, simulate

ROWS = 4500
MEANS = {
    "linear": lambda eta: eta,
    "logit": expit,
    "poisson": np.exp,
    "multinomial": lambda eta: softmax(np.c_[np.zeros(len(eta)), eta], axis=1)[:, 1:],
}
COVARIATES = {"repeated": ["level"], "distinct": ["x"], "wide": ["x", *(f"z{i}" for i in range(12))]}


def table_of(seed):
    table, rng = simulate(ROWS, seed), np.random.default_rng([seed, 1])
    return table.assign(level=table["x"].round(), **{f"z{i}": rng.normal(size=ROWS) for i in range(12)})


def textbook_scores(table, model, outcome, regressors, theta):
    x = np.c_[np.ones(len(table)), table[regressors].to_numpy(float)]
    y = pd.get_dummies(table[outcome]).iloc[:, 1:] if model == "multinomial" else table[[outcome]]
    residuals = y.to_numpy(float) - MEANS[model](x @ theta.reshape(-1, x.shape[1]).T)
    return (residuals[:, :, None] * x[:, None]).reshape(len(table), -1)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    model=st.sampled_from(list(MEANS)),
    covariates=st.sampled_from(list(COVARIATES)),
    is_regressor=st.booleans(),
    design=st.sampled_from(["simple", "unequal", "clustered"]),
    weight=st.floats(0, 0.8),
    share=st.sampled_from([0.2, 0.6]),
)
def test_root_and_variance_are_those_of_the_rows_own_scores(
    seed, model, covariates, is_regressor, design, weight, share
):
    table, label, others = table_of(seed), "d" if is_regressor else model, COVARIATES[covariates]
    pi = share * np.where(table["x"] > 0, 1.5, 0.7) if design == "unequal" else np.full(ROWS, share)
    known = np.random.default_rng(seed + 1).random(ROWS) < pi
    pi = pi if design == "unequal" else np.full(ROWS, known.mean())
    hidden = table.assign(pi=pi, **{label: table[label].where(known)})
    cluster = "site" if design == "clustered" else None
    sample = sample_of(hidden, f"{model} ~ d + {' + '.join(others)}", model, [label], "pi", cluster=cluster)
    labelled = sample.labelled
    root = find_root(labelled.gold.mean() + weight * (sample.unlabelled.predicted.mean() - labelled.predicted.mean()))
    estimate = root.estimate()
    influence = estimate.influences

    def terms(theta):
        gold = textbook_scores(table, model, model, ["d", *others], theta)
        predicted = textbook_scores(table.assign(**{label: table[f"{label}_llm"]}), model, model, ["d", *others], theta)
        ratio = (known / pi)[:, None]
        return (ratio * gold + weight * (1 - ratio) * predicted / (1 - known.mean())) / ROWS

    bread = np.linalg.inv(approx_fprime(estimate.coefficients, lambda theta: terms(theta).sum(axis=0)))
    moves = pd.DataFrame(terms(estimate.coefficients) @ bread.T)
    assert_allclose(moves.sum(), 0, atol=1e-7)
    if design != "unequal":
        moves -= moves.groupby(known).transform("mean")
    moves = moves.groupby(table[cluster]).sum() if cluster else moves
    for covariance in (estimate.covariance, influence @ influence.T):
        assert_allclose(covariance, moves.T @ moves, atol=1e-5 * covariance.max())


@pytest.mark.parametrize("model", MEANS)
@pytest.mark.parametrize("label", ["outcome", "d"])
def test_comovement_is_the_covariance_of_the_influences(model, label):
    table = table_of(0)
    label = model if label == "outcome" else label
    sample = sample_of(table.assign(**{label: table[label][:900]}), f"{model} ~ d + x", model, [label])
    root = find_root(sample.labelled.gold.mean())
    for first, second in (sample.labelled.gold, sample.labelled.predicted), (sample.all.predicted,) * 2:
        own, theirs = (root.bread @ root.group_scores(scores) for scores in (first, second))
        expected = sum(np.cov(a, b, bias=True)[0, 1] for a, b in zip(own, theirs, strict=True))
        assert root.comovement(first, second) == pytest.approx(expected)


def test_scores_take_a_factor_for_each_row_of_the_table():
    table = table_of(0)
    sample = sample_of(table.assign(linear=table["linear"][::3]), "linear ~ 1", "linear", ["linear"])
    factor = np.exp(table["x"].to_numpy())
    assert_allclose(
        find_root((sample.labelled.gold * factor[None]).mean()).coefficients,
        np.average(table["linear"][::3], weights=factor[::3]),
    )
    rest = np.arange(ROWS) % 3 > 0
    assert_allclose(
        find_root((factor * sample.unlabelled.predicted).mean()).coefficients,
        np.average(table["linear_llm"][rest], weights=factor[rest]),
    )


def test_expert_rows_whose_shares_cancel_lend_no_curvature():
    sample = sample_of(hide(simulate(1800), ["poisson"], 1798), "poisson ~ x + d", "poisson", ["poisson"])
    two_rows = sample.all.predicted * np.isin(np.arange(1800), sample.expert_rows, invert=True)
    with pytest.raises(FitError, match="singular"):
        find_root(sample.labelled.gold.mean() - sample.labelled.predicted.mean() + 900 * two_rows.mean())


def test_a_huge_mean_on_a_row_without_weight_leaves_the_variance_alone():
    table = hide(simulate(), ["poisson"], 300)
    errors = []
    for outlier in 1, 100:
        row = table["poisson"].first_valid_index()
        table.loc[row, ["x", "poisson_llm"]] = outlier, table.loc[row, "poisson"]
        sample = sample_of(table, "poisson ~ x", "poisson", ["poisson"])
        correction = sample.unlabelled.predicted.mean() - sample.labelled.predicted.mean()
        errors.append(find_root(sample.labelled.gold.mean() + correction).estimate().std_errors)
    assert_allclose(*errors, rtol=1e-5)


def test_a_variance_of_zero_is_never_negative():
    whole = sample_of(simulate(), "linear ~ group + d", "linear", ["linear"])
    results = [attempt(method("expert-only"), draw(whole, 6, seed), None, "published") for seed in range(100)]
    assert not [result for result in results if str(result).startswith("error")]


@pytest.mark.parametrize("name", ["reppi", "sada"])
def test_an_overflowing_prediction_is_a_named_failure(name):
    table = hide(simulate(), ["poisson"], 300)
    table.loc[table["poisson"].isna().idxmax(), "x"] = 3000
    with pytest.raises(FitError, match="extreme covariates"):
        fit(name, sample_of(table, "poisson ~ x + d", "poisson", ["poisson"]))


def test_a_start_that_an_outlier_makes_absurd_is_dropped():
    table = hide(simulate(), ["poisson"], 300)
    table.loc[table["poisson"].first_valid_index(), "x"] = 150
    sample = sample_of(table, "poisson ~ x", "poisson", ["poisson"])
    gold, start = sample.labelled.gold.mean(), find_root(sample.unlabelled.predicted.mean())
    assert_allclose(find_root(gold, start).coefficients, find_root(gold).coefficients)

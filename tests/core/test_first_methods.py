"""The five first methods, against ppi-python and on simulated data with known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from debiasbench import encode, solve
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.learners.crossfit import CrossFitter, make_regressor
from support import draw, fit, hide, run, sample_of, simulate


def peer_arrays(sample):
    regressors, labelled = sample.design.regressors, sample.is_labelled
    x = np.linalg.solve(regressors.basis.T, regressors.average({})).T
    gold, predicted = (sample.design.outcome.values(v)[0] for v in (sample.gold_values, sample.annotation.values))
    return x[labelled], gold, predicted[labelled], x[~labelled], predicted[~labelled]


@pytest.mark.parametrize("dataset", ["amazon", "politeness", "partisanship"])
@pytest.mark.parametrize(("name", "weight"), [("ppi", 1), ("ppi++", None)])
def test_logit_matches_ppi_python(real, dataset, name, weight):
    import ppi_py

    sample = draw(encode(real(dataset)), 1000)
    ours = fit(name, sample)
    point = ppi_py.ppi_logistic_pointestimate(*peer_arrays(sample), lam=weight)
    low, high = ppi_py.ppi_logistic_ci(*peer_arrays(sample), lam=weight, alpha=0.05)
    assert np.abs((ours.coefficients - point) / ours.std_errors).max() < 0.001
    assert np.abs((ours.coefficients - (low + high) / 2) / ours.std_errors).max() < 0.15
    assert_allclose(np.subtract(*ours.interval()), low - high, rtol=0.05)


@pytest.mark.parametrize(("model", "peer"), [("linear", "ppi_ols_ci"), ("poisson", "ppi_poisson_ci")])
@pytest.mark.parametrize(("name", "weight"), [("ppi", 1), ("ppi++", None)])
def test_linear_and_poisson_match_ppi_python(model, peer, name, weight):
    import ppi_py

    # ppi-python's OLS adds two fits, which equals our root to first order only where the errors have mean zero.
    table = simulate(8000).assign(linear_llm=lambda t: t["linear"] + np.random.default_rng(1).normal(size=len(t)))
    sample = draw(sample_of(table, f"{model} ~ x + d", model, [model]), 2000)
    ours = fit(name, sample)
    low, high = getattr(ppi_py, peer)(*peer_arrays(sample), lam=weight, alpha=0.05)
    assert np.abs((ours.coefficients - (low + high) / 2) / ours.std_errors).max() < 0.15
    assert_allclose(np.subtract(*ours.interval()), low - high, rtol=0.05)


def test_ppi_of_a_mean_has_its_closed_form():
    table = hide(simulate(), ["linear"], 300)
    labelled = table["linear"].notna()
    errors, rest = (table["linear"] - table["linear_llm"])[labelled], table["linear_llm"][~labelled]
    estimate = fit("ppi", sample_of(table, "linear ~ 1", "linear", ["linear"]))
    assert_allclose(estimate.coefficients, rest.mean() + errors.mean())
    assert_allclose(estimate.covariance, errors.var(ddof=0) / 300 + rest.var(ddof=0) / 1200)


@pytest.mark.parametrize("name", ["dsl", "ppi++"])
def test_fully_labelled_misinfo_equals_the_reference_to_six_digits(real, name):
    whole = encode(real("misinfo"))
    glm = [3.904246, 0.007407, -0.041126, -0.026463, -0.065385]
    assert_allclose(fit(name, whole).coefficients, glm, atol=5e-7)
    assert_allclose(fit(name, whole).coefficients, fit_reference(whole).coefficients, rtol=1e-7)


def test_the_dsl_equation_itself_reaches_the_reference_on_misinfo(real):
    whole = encode(real("misinfo"))
    equation = whole.all.predicted.mean() + (whole.labelled.gold - whole.labelled.predicted).mean()
    assert_allclose(solve(equation).coefficients, fit_reference(whole).coefficients, rtol=1e-7)


@pytest.mark.parametrize(("label", "learner"), [("logit", None), ("linear", None), ("logit", "DecisionTreeRegressor")])
def test_a_cross_fitted_prediction_never_sees_its_own_gold(label, learner):
    table = hide(simulate(), [label], 200)
    row = table[label].first_valid_index()
    changed = table.copy()
    changed.loc[row, label] = 1 - table.loc[row, label]
    samples = (sample_of(t, f"{label} ~ x", label, [label]) for t in (table, changed))
    before, after = (
        next(CrossFitter(s, 5, np.random.default_rng(0), make_regressor(learner)).predict(1)) for s in samples
    )
    assert_allclose(before[label][:, row], after[label][:, row])
    assert not np.allclose(before[label], after[label])


def test_dsl_gains_from_extra_features_that_explain_the_errors():
    table = simulate(4000).assign(linear_llm=lambda t: t["linear"] + 3 * t["x"])
    sample = sample_of(hide(table, ["linear"], 300), "linear ~ x", "linear", ["linear"])
    plain = fit("dsl", sample).std_errors
    for options in ("features=covariates", "features=covariates,learner=LinearRegression,splits=2"):
        assert (fit(f"dsl:{options}", sample).std_errors < 0.5 * plain).all()


@pytest.mark.slow
def test_debiased_intervals_cover_where_errors_depend_on_covariates():
    config = {
        "repetitions": 2000,
        "datasets": [{"simulated": {"rows": 2500, "accuracy": [0.85]}}],
        "experiments": [{"expert-share": {"experts": [500]}}],
    }
    coverage = run(config).stored.coefficients().set_index(["method", "term"])["coverage"]
    for name in ("expert-only", "ppi", "ppi++", "dsl"):
        assert coverage[name].between(0.93, 0.97).all(), coverage[name]
    assert coverage["llm-only"].mean() < 0.5

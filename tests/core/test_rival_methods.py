"""ptd, pspa, reppi and sada, in the special cases where they reduce to something simpler."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from debiasbench import Annotator, Question
from support import draw, encoded, fit, hide, sample_of, simulate

FIELD = ["ptd", "pspa", "pspa:weights=influences", "reppi", "sada"]


@pytest.mark.parametrize("name", [*FIELD, "stacked", "stacked-shrink"])
@pytest.mark.parametrize("model", ["logit", "linear", "poisson", "multinomial"])
def test_with_every_row_labelled_they_are_expert_only(name, model):
    whole = sample_of(simulate(), f"{model} ~ x + d", model, [model, "d"])
    assert_allclose(fit(name, whole).coefficients, fit("expert-only", whole).coefficients, rtol=1e-7)
    assert_allclose(fit(name, whole).std_errors, fit("expert-only", whole).std_errors, rtol=1e-5)


@pytest.mark.parametrize("name", [*FIELD, "ppi++", "dsl", "stacked", "stacked-shrink"])
@pytest.mark.parametrize("model", ["logit", "linear", "poisson", "multinomial"])
@pytest.mark.parametrize("labelled_regressor", [False, True])
def test_with_all_rows_but_one_labelled_they_are_all_but_expert_only(name, model, labelled_regressor):
    """A fully labelled table takes a short cut in most methods. This one goes through their whole equation."""
    whole = sample_of(simulate(), f"{model} ~ x + d", model, [model] + ["d"] * labelled_regressor)
    estimate, expected = fit(name, draw(whole, whole.n_total - 1)), fit("expert-only", whole)
    assert (np.abs(estimate.coefficients - expected.coefficients) < 0.2 * expected.std_errors).all()
    assert_allclose(estimate.std_errors, expected.std_errors, rtol=0.03)


@pytest.mark.parametrize("name", [*FIELD, "stacked"])
@pytest.mark.parametrize("model", ["logit", "linear", "poisson", "multinomial"])
@pytest.mark.parametrize("labelled_regressor", [False, True])
def test_they_find_the_fully_labelled_fit_more_precisely_than_expert_only(name, model, labelled_regressor):
    whole = sample_of(simulate(12_000), f"{model} ~ x + d", model, [model] + ["d"] * labelled_regressor)
    sample = draw(whole, 1500)
    estimate = fit(name, sample)
    assert (np.abs(estimate.coefficients - fit("expert-only", whole).coefficients) < 3.5 * estimate.std_errors).all()
    is_capped = name == "pspa" and labelled_regressor  # its authors then allow only small weights
    assert (estimate.std_errors / fit("expert-only", sample).std_errors).mean() < (1 if is_capped else 0.95)


@pytest.fixture
def mean():
    return sample_of(hide(simulate(6000), ["linear"], 1000), "linear ~ 1", "linear", ["linear"])


def test_for_a_mean_plain_ptd_is_ppi(mean):
    assert_allclose(fit("ptd:omega=identity", mean).coefficients, fit("ppi", mean).coefficients)
    assert_allclose(fit("ptd:omega=identity", mean).covariance, fit("ppi", mean).covariance)


def test_plain_ptd_is_ppi_pythons_least_squares():
    from ppi_py import ppi_ols_pointestimate

    table = hide(simulate(), ["linear"], 300)
    x, known = np.column_stack([np.ones(len(table)), table["x"]]), table["linear"].notna().to_numpy()
    gold, predicted = table["linear"].to_numpy(), table["linear_llm"].to_numpy()
    theirs = ppi_ols_pointestimate(x[known], gold[known], predicted[known], x[~known], predicted[~known], lam=1)
    assert_allclose(
        fit("ptd:omega=identity", sample_of(table, "linear ~ x", "linear", ["linear"])).coefficients, theirs
    )


def test_for_a_mean_pspa_and_ptd_are_one_method_with_a_closed_form(mean):
    gold, predicted = mean.gold_values["linear"][0], mean.annotation.values["linear"][0]
    same, rest = predicted[mean.is_labelled], predicted[~mean.is_labelled]
    omega = np.cov(gold, same, ddof=0)[0, 1] / (same.var() + len(same) / len(rest) * rest.var())
    for name in ("pspa", "pspa:weights=influences", "ptd"):
        assert_allclose(fit(name, mean).coefficients, gold.mean() + omega * (rest.mean() - same.mean()))


@pytest.mark.parametrize(("model", "label"), [("logit", "logit"), ("linear", "linear"), ("linear", "d")])
def test_pspa_follows_its_authors_formulas(model, label):
    table = hide(simulate(6000).assign(x=lambda t: 3 + 2 * t["x"]), [label], 1000)
    known, predicted = table[label].notna().to_numpy(), table.assign(**{label: table[f"{label}_llm"]})
    groups = table[known], predicted[known], predicted[~known]
    data = [(sm.add_constant(own[["x", "d"]].to_numpy(float)), own[model].to_numpy(float)) for own in groups]
    family = sm.families.Binomial() if model == "logit" else sm.families.Gaussian()

    def parts(theta):
        """Each group's centred scores, their means, and their derivatives."""
        means = [family.link.inverse(x @ theta) for x, _ in data]
        scores = [x * (y - mu)[:, None] for (x, y), mu in zip(data, means, strict=True)]
        slopes = [(x.T * family.variance(mu)) @ x / len(x) for (x, _), mu in zip(data, means, strict=True)]
        return [own - own.mean(axis=0) for own in scores], [own.mean(axis=0) for own in scores], slopes

    def bread(w, a, same, rest):
        return np.linalg.inv((a + 5 * rest) / 6 if label == "linear" else a + w[:, None] * (rest - same))

    start = sm.GLM(*data[0][::-1], family).fit().params
    (gold, same, rest), means, slopes = parts(start)
    gold, same, rest = (own @ np.linalg.inv(slopes[0]) for own in (gold, same, rest))
    w = ((gold * same).mean(axis=0) / (same.var(axis=0) + rest.var(axis=0) / 5)).clip(0, 1)
    if label == "d":
        w = np.minimum(w, np.linalg.eigvalsh(slopes[0]).min() / np.linalg.eigvalsh(slopes[1]).max())
    theta = start + bread(w, *slopes) @ (means[0] + w * (means[2] - means[1]))
    (gold, same, rest), _, slopes = parts(theta)
    meat = np.cov((gold - w * same).T, ddof=0) / 1000 + np.cov((w * rest).T, ddof=0) / 5000

    ours = fit("pspa", sample_of(table, f"{model} ~ x + d", model, [label]))
    assert_allclose(ours.coefficients, theta, atol=2e-5)
    assert_allclose(ours.std_errors**2, np.diag(bread(w, *slopes) @ meat @ bread(w, *slopes).T), rtol=1e-3)


def test_for_a_mean_sada_is_the_regression_estimator(mean):
    gold, predicted = mean.gold_values["linear"][0], mean.annotation.values["linear"][0]
    line = np.polyfit(predicted[mean.is_labelled], gold, 1)
    assert_allclose(fit("sada", mean).coefficients, np.polyval(line, predicted.mean()), atol=1e-4)


@pytest.mark.parametrize("name", FIELD)
def test_for_a_mean_with_a_binary_annotator_all_are_close_to_tuned_ppi(name):
    sample = sample_of(hide(simulate(6000), ["logit"], 1000), "logit ~ 1", "linear", ["logit"])
    ours, tuned = fit(name, sample), fit("ppi++", sample)
    assert np.abs(ours.coefficients - tuned.coefficients) < 0.15 * tuned.std_errors
    assert_allclose(ours.std_errors, tuned.std_errors, rtol=0.02)


@pytest.mark.parametrize("name", ["ptd", "pspa", "sada"])
def test_for_a_mean_a_constant_annotator_leaves_expert_only(name):
    sample = sample_of(hide(simulate(), ["linear"], 300).assign(linear_llm=0.1), "linear ~ 1", "linear", ["linear"])
    assert_allclose(fit(name, sample).coefficients, fit("expert-only", sample).coefficients)


def test_sada_ignores_a_copy_of_an_annotator_and_gains_from_a_new_one():
    table = simulate(6000)
    table = table.assign(copy=table["linear_llm"], new=table["linear"] + np.random.default_rng(1).normal(size=6000) / 2)

    def sada(*columns):
        annotators = [Annotator(column, {"linear": column}) for column in columns]
        return fit(
            "sada", encoded(hide(table, ["linear"], 600), Question("linear ~ x", "linear", ("linear",)), annotators)
        )

    assert_allclose(sada("linear_llm", "copy").coefficients, sada("linear_llm").coefficients, atol=5e-4)
    assert (sada("linear_llm", "new").std_errors < 0.85 * sada("linear_llm").std_errors).all()

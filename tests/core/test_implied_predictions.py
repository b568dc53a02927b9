"""The predictions that follow from a model's score alone."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

import debiasbench
from debiasbench import InputError, Model
from debiasbench.bench.conformance.models import ModelUnderTest, predictions
from debiasbench.bench.conformance.results import run_checks
from support import hide, registry, simulate


class Probit(Model):
    name, outcome = "probit", "binary"

    def score(self, theta, x, y):
        eta = x @ theta
        return x * (norm.pdf(eta) * (y / norm.cdf(eta) - (1 - y) / norm.sf(eta)))[:, None]


class Gamma(Model):
    name = "gamma"

    def score(self, theta, x, y):
        return x * (y * np.exp(-x @ theta) - 1)[:, None]


class LogNormal(Gamma):
    def score(self, theta, x, y):
        return x * (np.log(np.maximum(y, 1e-9)) - x @ theta)[:, None]


class Huber(Model):
    name = "huber"

    def score(self, theta, x, y):
        return x * (y - x @ theta).clip(-1.345, 1.345)[:, None]


class RootCount(Model):
    name, outcome = "root-count", "count"

    def score(self, theta, x, y):
        return x * (np.sqrt(np.maximum(y, 0)) - np.exp(x @ theta / 2))[:, None]


@pytest.fixture(scope="module")
def table():
    table, rng = simulate(), np.random.default_rng(1)
    cost = rng.gamma(4, np.exp(0.4 * table["x"] + 0.3 * table["d"]))
    return table.assign(cost=cost, cost_llm=cost * rng.uniform(0.9, 1.3, len(table)))


def estimate(table, model, label, **options):
    return debiasbench.estimate(table, f"{label} ~ x + d", labels={label: f"{label}_llm"}, model=model, **options)


def averages(table, model, label, quantity):
    found = estimate(table, model, label, quantity=quantity, methods=["dsl:splits=1"], intervals="published").to_frame()
    return found.query("method == 'expert-only'")[["estimate", "std_error"]].to_numpy()


def test_a_probit_has_the_predictions_and_margins_of_statsmodels(table):
    theirs = smf.probit("logit ~ x + d", table).fit(disp=False, cov_type="HC0")
    margins = theirs.get_margeff(dummy=True)
    assert_allclose(averages(table, Probit(), "logit", "effects").T, [margins.margeff, margins.margeff_se], rtol=1e-4)
    assert averages(table, Probit(), "logit", "predictions")[0, 0] == pytest.approx(theirs.predict().mean())
    eta = np.linspace(-20, 20, 41)
    assert_allclose(Probit().predict(np.ones(1), eta[:, None]), norm.cdf(eta), rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e9])
def test_a_gamma_model_has_the_predictions_and_margins_of_statsmodels(table, unit):
    table = table.assign(cost=unit * table["cost"], cost_llm=unit * table["cost_llm"])
    family = sm.families.Gamma(sm.families.links.Log())
    theirs = smf.glm("cost ~ x + d", table, family=family).fit(cov_type="HC0", tol=1e-12)
    margins = theirs.get_margeff(dummy=True)
    found = averages(table, Gamma(), "cost", "effects")
    assert_allclose(found[:, 0], margins.margeff, rtol=1e-5)
    assert_allclose(found[:, 1], margins.margeff_se, rtol=1e-2)
    assert averages(table, Gamma(), "cost", "predictions")[0, 0] == pytest.approx(theirs.predict().mean())


@pytest.mark.parametrize(
    ("name", "size"), [("linear", 3), ("logit", 3), ("poisson", 3), ("multinomial", 9), ("ordinal", 6)]
)
def test_a_score_implies_the_predictions_of_the_built_in_models(name, size):
    model, theta = registry().resolve(Model, name), np.linspace(-0.5, 2, size)
    x = np.vstack([np.zeros(3), np.random.default_rng(0).normal(size=(50, 3))])
    scored = type("Scored", (Model,), {"__module__": __name__, "score": lambda _, *inputs: model.score(*inputs)})
    scored.outcome, scored.terms, scored.predictors = model.outcome, model.terms, model.predictors
    assert_allclose(scored().predict(theta, x), model.predict(theta, x), atol=1e-10)


@pytest.mark.parametrize("model", [Huber(), "quantile:q=0.9"])
def test_a_location_is_its_linear_predictor(table, model):
    slopes = estimate(table, model, "linear", methods=["ppi"]).to_frame().query("method == 'expert-only'")[1:]
    assert_allclose(averages(table, model, "linear", "effects")[:, 0], slopes["estimate"], rtol=1e-6)


@pytest.mark.parametrize(("model", "label"), [(LogNormal(), "cost"), (RootCount(), "poisson")])
def test_any_other_score_gives_coefficients_and_asks_for_predict(table, model, label):
    partly = hide(table, [label], 400)
    found = estimate(partly, model, label, methods=["stacked"]).to_frame().query("method == 'stacked'")
    assert np.isfinite(found["std_error"]).sum() == 3
    for quantity in "effects", "predictions":
        with pytest.raises(InputError, match=r"Give it a method predict\("):
            estimate(partly, model, label, quantity=quantity, methods=["ppi"])


def predicting(base, link):
    return type("Predicting", (base,), {"__module__": __name__, "predict": lambda _, theta, x: link(x @ theta)})()


@pytest.mark.parametrize(
    ("model", "status", "detail"),
    [
        (Probit(), "passed", ""),
        (Gamma(), "passed", ""),
        (predicting(Probit, norm.cdf), "passed", ""),
        (predicting(Probit, expit), "failed", "where the score implies"),
        (predicting(Probit, np.positive), "failed", "outside [0, 1]"),
        (predicting(Gamma, np.positive), "failed", "where the score implies"),
        (predicting(Huber, np.exp), "failed", "where the score implies"),
        (LogNormal(), "skipped", "Give it a method predict("),
        (RootCount(), "skipped", "Give it a method predict("),
        (predicting(LogNormal, np.exp), "skipped", "no outcome to compare with"),
    ],
)
def test_check_holds_predict_to_the_score(model, status, detail):
    [found] = run_checks([predictions], {"": ModelUnderTest(model)}, {})
    assert found.status == status, found
    assert detail in found.detail


def test_check_fails_a_wrong_link_and_nothing_else():
    found = debiasbench.check(predicting(Probit, expit)).to_frame()
    assert list(found.query("status != 'passed'")["check"]) == ["predictions"]

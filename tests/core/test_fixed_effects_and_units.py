"""Weights, two-way clusters, absorbed effects, units and ties, against statsmodels and pyfixest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import InputError
from debiasbench.core.fitting import attempt
from support import attempted, cli, draw, flip, hide, method, run, sample_of, simulate, small_config

NUMBERS = ["estimate", "std_error"]


@pytest.fixture(scope="module")
def full():
    rng = np.random.default_rng(1)
    table = simulate().assign(w=rng.choice([1, 2, 5], 1500), week=rng.integers(30, size=1500))
    shift = rng.normal(size=60)[table["site"]] + rng.normal(size=30)[table["week"]]
    return table.assign(**{name: table[name] + shift for name in ("linear", "linear_llm", "x")})


def estimate(table, formula, label="linear", **options):
    options = {"labels": {label: f"{label}_llm"}, "intervals": "published"} | options
    return (
        debiasbench.estimate(table, formula, **options).to_frame().set_index(["method", "term"])[NUMBERS].sort_index()
    )


def assert_matches(found, coefficients, errors):
    assert_allclose(found.loc[coefficients.index], np.transpose([coefficients, errors]), rtol=1e-4)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_weights_match_statsmodels(full):
    table = hide(full, ["logit"], 400)
    found = estimate(table, "logit ~ x + d", "logit", weights="w")
    for name, outcome, rows in ("expert-only", "logit", table.dropna()), ("llm-only", "logit_llm", table):
        fit = smf.glm(f"{outcome} ~ x + d", rows, family=sm.families.Binomial(), var_weights=rows["w"]).fit(
            cov_type="HC0"
        )
        assert_matches(found.loc[name], fit.params, fit.bse)


@pytest.mark.parametrize("name", ["stacked", "dsl", "ppi", "ppi++", "ptd", "pspa", "reppi", "sada"])
def test_every_equation_method_honours_weights(name):
    table = simulate(40_000).assign(w=lambda t: np.where(t["logit_llm"] == 1, 1, 4))
    options = {"label": "logit", "weights": "w", "methods": [name]}
    truth, found = (estimate(own, "logit ~ x", **options) for own in (table, hide(table, ["logit"], 4000)))
    assert (np.abs(found.loc[name] - truth.loc["expert-only"])["estimate"] < 3 * found.loc[name, "std_error"]).all()
    assert truth.loc[("expert-only", "Intercept"), "estimate"] < -0.8  # without weights, it is near zero


def test_two_way_clusters_match_statsmodels(full):
    table = hide(full, ["linear"], 500)
    found = estimate(table, "linear ~ x", cluster=["site", "week"])
    for name, outcome, rows in ("expert-only", "linear", table.dropna()), ("llm-only", "linear_llm", table):
        options = {"groups": rows[["site", "week"]].to_numpy(), "use_correction": False}
        fit = smf.ols(f"{outcome} ~ x", rows).fit(cov_type="cluster", cov_kwds=options)
        assert_matches(found.loc[name], fit.params, fit.bse)
    table.to_csv("table.csv")
    question = "estimate", "table.csv", "--formula", "linear ~ x", "--label", "linear=linear_llm"
    done = cli(*question, "--cluster", "site", "--cluster", "week", "--method", "dsl", "--method", "ptd-boot")
    assert "clustered by 'site' (60 clusters) and 'week' (30 clusters)" in done.stderr
    assert "two-way clusters need influences" in done.stderr


@pytest.mark.filterwarnings("ignore:.*singleton")
@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"weights": "w"}])
def test_absorbed_effects_match_pyfixest(full, options):
    table = hide(full, ["linear"], 500)
    found = estimate(table, "linear ~ x + C(group) | site + week", **options)
    plain = pyfixest.ssc(k_adj=False, G_adj=False)
    for name, outcome, rows in ("expert-only", "linear", table.dropna()), ("llm-only", "linear_llm", table):
        errors = {"CRV1": "site"} if "cluster" in options else "hetero"
        fit = pyfixest.feols(
            f"{outcome} ~ x + C(group) | site + week", rows, errors, weights=options.get("weights"), ssc=plain
        )
        assert_matches(found.loc[name], fit.coef(), fit.se())
    assert "Intercept" not in found.loc["dsl"].index


def test_absorbed_effects_give_what_dummies_give(full):
    table = hide(full, ["logit"], 400)
    options = {"label": "logit", "model": "linear", "methods": ["dsl:splits=1"]}
    absorbed, dummies = (
        estimate(table, f"logit ~ x {effects}", **options).loc["dsl:splits=1", "x"]
        for effects in ("| week", "+ C(week)")
    )
    assert absorbed["estimate"] == pytest.approx(dummies["estimate"])
    assert absorbed["std_error"] == pytest.approx(dummies["std_error"], rel=0.08)


def test_absorbed_effects_match_r(mirror):
    options = {"labels": {"log_gsp": "pred_log_gsp"}, "cluster": "state", "assume_perfect": True}
    found = estimate(
        Path(mirror) / "r-dsl" / "data_felm.rdata", "log_pcap ~ log_gsp + log_pc + unemp | state", **options
    )
    coefficients, errors = [0.003112, 0.535715, 0.006688], [0.001957, 0.041858, 0.002115]
    assert np.abs((found.loc["dsl", "estimate"] - coefficients) / errors).max() < 0.15
    assert_allclose(found.loc["dsl", "std_error"], errors, rtol=0.05)


@pytest.fixture(scope="module", params=[("outcome ~ d | firm", None), ("total ~ mean(d)", "firm")])
def firms(request):
    """A fully labelled sample of 1,000 simulated firms with eight rows each, and its slope."""
    formula, unit = request.param
    rng, firm = np.random.default_rng(0), np.arange(8000) // 8
    effects = rng.normal(size=1000)[firm]
    d = 1 * (rng.logistic(size=8000) < 1.5 * effects)
    table = pd.DataFrame(
        {"firm": firm, "d": d, "d_llm": flip(d, 0.15, rng), "outcome": d + effects + rng.normal(size=8000)}
    )
    table["total"] = table.groupby("firm")["d"].transform("mean") + 0.2 * rng.normal(size=1000)[firm]
    whole = sample_of(table, formula, "linear", ["d"], unit=unit, cluster="firm")
    return whole, attempt(method("expert-only"), whole, rng, "published").coefficients[1]


def rows_of_firms(count, rows_each, seed):
    chosen = np.sort(np.random.default_rng(seed).choice(1000, count, replace=False))
    return (8 * chosen[:, None] + np.arange(rows_each)).ravel()


@pytest.mark.parametrize("name", ["expert-only", "stacked", "ppi++", "dsl:splits=2"])
def test_a_labelled_regressor_is_unbiased_with_whole_groups_labelled(firms, name):
    whole, truth = firms
    fits = [attempted(name, whole.draw(None, rows_of_firms(100, 8, seed))) for seed in range(20)]
    slopes = np.array([fit.coefficients[1] for fit in fits])
    assert slopes.mean() == pytest.approx(truth, abs=3 * slopes.std() / np.sqrt(20))
    assert slopes.std() < 0.1
    assert np.mean([fit.std_errors[1] for fit in fits]) == pytest.approx(1.3 * slopes.std(), rel=0.4)


def test_expert_rows_that_are_bunched_in_parts_of_groups_are_refused(firms):
    assert "come in bunches" in attempted("stacked", firms[0].draw(None, rows_of_firms(100, 4, 0))).detail


def test_a_labelled_regressor_is_unbiased_with_two_labels_to_a_group(firms):
    whole, truth = firms
    rng = np.random.default_rng(0)
    for name in "stacked", "ppi++":
        found = [attempt(method(name), draw(whole, 2000, seed), rng, "published").coefficients[1] for seed in range(40)]
        assert np.mean(found) == pytest.approx(truth, abs=3 * np.std(found) / np.sqrt(40))
        assert np.std(found) < 0.06


@pytest.fixture(scope="module")
def tweets(full):
    by_site = np.random.default_rng(0).normal(size=(2, 60))[:, full["site"]]
    return full.assign(age=by_site[0], vote=by_site[1], tone=np.where(full["logit"], "hostile", "calm")).assign(
        tone_llm=lambda t: np.where(t["logit_llm"], "hostile", "calm")
    )


@pytest.mark.parametrize(
    ("formula", "label", "by_hand"),
    [
        ("mean(logit) ~ age + mean(x)", "logit", "logit ~ age + x"),
        ("vote ~ mean(logit) * age", "logit", "vote ~ logit * age"),
        ("vote ~ mean(tone == 'hostile')", "tone", "vote ~ logit"),
        ("vote ~ mean(linear) + age", "linear", "vote ~ linear + age"),
    ],
)
def test_units_match_the_regression_on_their_means(tweets, formula, label, by_hand):
    means = tweets.groupby("site")[["logit", "linear", "x", "age", "vote"]].mean()
    fit = smf.ols(by_hand, means).fit(cov_type="HC0")
    found = debiasbench.estimate(tweets, formula, labels={label: f"{label}_llm"}, unit="site", intervals="published")
    assert_allclose(found.to_frame().query("method == 'dsl'")[NUMBERS].T, [fit.params, fit.bse], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "by_hand", "dropped"),
    [
        ("vote ~ mean(logit) + mean(x) + age", "vote ~ logit + x + age", {"x": [0]}),
        ("mean(logit) ~ mean(x > 0) + mean(linear)", "logit ~ positive + linear", {"x": [0]}),
        ("vote ~ mean(logit) + mean(x * linear)", "vote ~ logit + product", {"x": [0], "x or linear": [1]}),
        ("vote ~ mean(logit) + mean(logit * x)", "vote ~ logit + hostile_x", {"x": [0]}),
    ],
)
def test_each_mean_is_over_the_documents_that_have_its_variables(tweets, formula, by_hand, dropped):
    table, rng = tweets.copy(), np.random.default_rng(1)
    table["x"] = table["x"].mask((table["site"] == 0) | (rng.random(len(table)) < 0.5 * table["logit"]))
    table["linear"] = table["linear"].mask((table["site"] == 1) & table["x"].notna())
    for name in "vote", "age":
        table[name] = table[name].mask(rng.random(len(table)) < 0.3)
    x = table["x"]
    derived = table.assign(positive=(x > 0).where(x.notna()).astype(float), product=x * table["linear"])
    means = derived.assign(hostile_x=x * table["logit"]).groupby("site").mean(numeric_only=True)
    fit = smf.ols(by_hand, means).fit(cov_type="HC0")
    found = debiasbench.estimate(table, formula, labels={"logit": "logit_llm"}, unit="site", intervals="published")
    assert_allclose(found.to_frame().query("method == 'dsl'")[NUMBERS].T, [fit.params, fit.bse], rtol=1e-6)
    assert found.population.dropped == {name: table["site"].isin(sites).sum() for name, sites in dropped.items()}


def test_a_logit_takes_a_tie_as_one_half(full):
    table = full.assign(**{name: full[name].mask(full.index % 7 == 0, 0.5) for name in ("logit", "logit_llm")})
    table = hide(table, ["logit"], 400)
    found = estimate(table, "logit ~ x", "logit", model="logit")
    fit = smf.glm("logit ~ x", table.dropna(), family=sm.families.Binomial()).fit(cov_type="HC0")
    assert_matches(found.loc["expert-only"], fit.params, fit.bse)
    assert (found.loc["stacked", "std_error"] < found.loc["expert-only", "std_error"]).all()


@pytest.mark.parametrize(
    "question",
    [
        {"formula": "linear ~ x | site + week"},
        {"formula": "linear ~ x", "cluster": ["site", "week"], "weights": "w"},
        {"formula": "vote ~ mean(linear)", "unit": "site"},
    ],
)
def test_the_benchmark_and_the_sampler_take_every_question(tweets, question):
    tweets.to_csv("table.csv")
    own = {"path": "table.csv", "labels": {"linear": "linear_llm"}, **question}
    board = run(
        small_config(datasets=[{"table": own}], methods=["ppi++"], repetitions=2), designs=["uniform", "optimal"]
    )
    assert (board.summary["failure_rate"] == 0).all()
    assert debiasbench.verify(board.folder) == []
    planned = debiasbench.plan(hide(tweets, ["linear"], 300), select=100, labels=own["labels"], **question)
    assert planned.round.to_frame().notna().all(axis=None)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("linear ~ x", {"cluster": ["site", "week", "group"]}, "two ways at most"),
        ("linear ~ x", {"weights": "x"}, "A weight is a number, and not negative"),
        ("linear ~ x + age | site", {}, "'age' hardly varies within the fixed effects"),
        ("linear ~ 1 | site", {}, "nothing to estimate"),
        ("linear ~ x + (1 | site)", {}, "for grouped rows, add --cluster"),
        ("linear ~ x | site^week", {}, "a column of its own"),
        ("logit ~ x | site", {"label": "logit"}, r"linear models only.*C\(site\)"),
        ("vote ~ linear", {"unit": "site"}, r"write mean\(linear\)"),
        ("vote ~ mean(linear) + x", {"unit": "site"}, "'x' differs within one 'site'"),
        ("vote ~ I(mean(linear)**2)", {"unit": "site"}, "as a term of its own"),
        ("I(vote > 0) ~ mean(linear)", {"unit": "site", "model": "logit"}, "needs a linear model"),
        ("vote ~ mean(linear)", {}, "--unit"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tweets, formula, options, message):
    with pytest.raises(InputError, match=message):
        estimate(hide(tweets, ["linear", "logit"], 400), formula, **options)

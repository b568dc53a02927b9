"""Guarded intervals: against exact intervals, textbook formulas and simulation with known truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import debiasbench
from debiasbench import Annotator, Dataset, Estimate, InputError, Question, encode, guarded
from debiasbench.bench.runner.draws import label
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.intervals.few_clusters import Clustering
from debiasbench.core.intervals.unseen import UnseenErrors
from support import attempted, cli, draw, encoded, fit, flip, hide, registry, sample_of, sampler, simulate

CORRECTIONS = ["stacked", "dsl", "ppi++"]


def share_table(gold, llm, n):
    return pd.DataFrame({"gold": pd.Series(gold).where(np.arange(len(gold)) < n), "llm": llm})


def share(table, **options):
    found = debiasbench.estimate(table, "gold ~ 1", labels={"gold": "llm"}, model="linear", **options)
    return found.to_frame().set_index("method")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 10_000),
    st.sampled_from(["logit", "linear", "poisson", "multinomial", "ordinal"]),
    st.sampled_from([*CORRECTIONS, "expert-only", "ppi", "ptd", "pspa"]),
    st.sampled_from(["outcome", "class regressor", "numeric regressor"]),
    st.sampled_from(["uniform", "clusters", "stratified:allocation=equal"]),
)
def test_guarding_only_widens_and_everything_agrees_with_the_intervals(seed, model, name, role, design):
    table = simulate(900, seed)
    table["x_llm"] = table["x"] + 0.3 * np.random.default_rng(seed).normal(size=900)
    outcome = "multinomial" if model == "ordinal" else model
    for column in ("multinomial", "multinomial_llm"):
        table[column] = table[column].map({"low": 1, "mid": 2, "top": 3})
    labels = {"outcome": [outcome], "class regressor": [outcome, "d"], "numeric regressor": ["x"]}[role]
    whole = sample_of(table, f"{outcome} ~ x + d", model, labels, cluster="site" if design == "clusters" else None)
    sample = label(whole, 250, sampler(design.replace("clusters", "uniform")), np.random.default_rng(seed))
    own, wider = attempted(name, sample, "published"), attempted(name, sample)
    if not isinstance(own, Estimate):  # The method itself has no root, which the guard does not hide.
        assert wider == own
        return
    assert np.array_equal(wider.coefficients, own.coefficients)
    (low, high), (own_low, own_high) = wider.interval(), own.interval()
    assert (low < own_low).all()
    assert (high > own_high).all()
    assert_allclose(wider.std_errors, (high - low) / (2 * stats.norm.ppf(0.975)))
    unseen = UnseenErrors(sample, sample.design.to_theta(own.coefficients))
    assert (wider.std_errors < 2.5 * unseen.shortfalls(sample.design.to_formula) * own.std_errors).all()
    for term, p in enumerate(wider.p_values):
        if 1e-200 < p < 0.99:
            assert min(abs(end[term]) for end in wider.interval(p)) < 1e-3 * wider.std_errors[term]


@pytest.mark.parametrize("model", ["logit", "linear", "poisson"])
@pytest.mark.parametrize("terms", ["x + d", "d + group"])
def test_the_kernels_moments_are_those_of_the_influences(model, terms):
    sample = draw(sample_of(simulate(), f"{model} ~ {terms}", model, [model]), 300)
    root, weights = find_root(sample.labelled.gold.mean()), np.random.default_rng(0).random((2, sample.n_total))
    scores = [sample.all.predicted, sample.all.scores(sample.cycled_gold)]
    control = 0.3 * sample.all.predicted
    arguments = root.bread, scores, control, *weights
    assert_allclose(root.moments(*arguments), Root.moments(root, *arguments), 1e-9)


@pytest.mark.parametrize("name", [*CORRECTIONS, "expert-only", "ptd", "ptd-boot", "sada"])
def test_the_guard_does_not_depend_on_units_or_on_which_class_is_coded_one(name):
    table = hide(simulate(), ["logit"], 150)
    other = table.assign(x=1e4 * table["x"], logit=1 - table["logit"], logit_llm=1 - table["logit_llm"])
    first, second = (attempted(name, sample_of(t, "logit ~ x + d", "logit", ["logit"])) for t in (table, other))
    assert_allclose(first.std_errors, second.std_errors * [1, 1e4, 1], rtol=0.02)


def test_with_no_disagreement_seen_the_interval_allows_what_the_exact_binomial_bound_does():
    llm = np.random.default_rng(0).random(100_000) < 0.7
    table = share_table(llm * 1.0, llm * 1.0, 50)
    found, own = share(table), share(table, intervals="published")
    assert own.loc["dsl", "ci_low"] == pytest.approx(own.loc["llm-only", "ci_low"])
    unseen = stats.beta.ppf(0.95, 1, 50)  # the most errors that 50 rows without one allow
    for name in CORRECTIONS:
        assert found.loc[name, "estimate"] - found.loc[name, "ci_low"] == pytest.approx(unseen, rel=0.15)


@pytest.mark.parametrize("words", [(0, 1), ("fail", "pass")])
@pytest.mark.parametrize("rows", [100, 400])
@pytest.mark.parametrize("passes", [100, 99, 0])
def test_a_share_at_its_boundary_has_an_interval_inside_zero_and_one(words, rows, passes):
    gold = np.resize(np.arange(100) < passes, rows) * 1
    llm = np.where(np.arange(rows) % 25 == 3, 1 - gold, gold)
    found = share(share_table(np.take(words, gold), np.take(words, llm), 100), assume_random=True)
    exact = stats.binomtest(passes, 100).proportion_ci()
    assert_allclose(found.loc["expert-only", ["ci_low", "ci_high"]].astype(float), exact, atol=0.009)
    assert ((found["ci_low"] >= 0) & (found["ci_low"] < found["ci_high"]) & (found["ci_high"] <= 1)).all()
    assert 0 <= found.loc["stacked", "estimate"] <= 1


def test_one_class_only_is_refused_where_no_share_is_asked_for():
    table = share_table(np.ones(400), np.arange(400) % 25 > 0, 100)
    with pytest.raises(InputError, match=r"one class only.*--model linear"):
        debiasbench.estimate(table, "gold ~ 1", labels={"gold": "llm"})


@pytest.fixture
def empty_group():
    """No row of group c has an event, but the annotator sees a few."""
    table = simulate(3000)
    table["poisson"] *= table["group"] != "c"
    table["poisson_llm"] = table["poisson"] + (np.random.default_rng(1).random(3000) < 0.05)
    table["logit"], table["logit_llm"] = (table["poisson"] > 0) * 1, (table["poisson_llm"] > 0) * 1
    return hide(table, ["poisson", "logit"], 150, seed=2)


@pytest.mark.parametrize("model", ["poisson", "logit"])
def test_a_group_without_an_event_has_an_open_interval(empty_group, model):
    found = debiasbench.estimate(empty_group, f"{model} ~ x + group", labels={model: f"{model}_llm"}, model=model)
    records = found.to_frame().query("method != 'llm-only'")
    is_empty = records["term"] == "group[T.c]"
    assert "stacked" in set(records["method"])
    assert (records.loc[is_empty, "ci_low"] == -np.inf).all()
    assert (records.loc[is_empty, "std_error"] == np.inf).all()
    assert np.isfinite(records.loc[is_empty, "ci_high"]).all()
    assert np.isfinite(records.loc[~is_empty, ["ci_low", "ci_high"]]).all(axis=None)
    assert "[-∞, " in str(found)


def test_an_open_interval_reaches_every_format_and_the_plot(empty_group):
    empty_group.to_csv("counts.csv", index=False)
    question = "counts.csv", "--formula", "poisson ~ group", "--label", "poisson=poisson_llm", "--model", "poisson"
    records = json.loads(cli("estimate", *question, "--format", "json", "--plot", "open.png").stdout)
    assert [r["ci_low"] for r in records if (r["method"], r["term"]) == ("stacked", "group[T.c]")] == [None]
    assert Path("open.png").stat().st_size > 5_000
    assert r"$\infty$" in cli("estimate", *question, "--format", "latex").stdout
    assert "inf" not in cli("estimate", *question, "--format", "csv", "--intervals", "published").stdout
    refused = cli("estimate", *question, "--intervals", "gaurded")
    assert refused.returncode == 2
    assert "guarded" in refused.stderr


@pytest.mark.parametrize("clusters", [4, 12])
def test_equal_clusters_get_the_textbook_t_interval_of_their_means(clusters):
    rng = np.random.default_rng(0)
    site = np.arange(clusters * 500) % clusters
    table = pd.DataFrame(
        {"site": site, "arm": site % 2, "y": rng.normal(size=clusters)[site] + rng.normal(size=len(site))}
    )
    sample = encoded(table, Question("y ~ arm", "linear", ("y",), cluster="site"), [])
    factors, freedom, _ = Clustering(sample, sample.clusters, np.zeros(2)).allowance(
        sample.design.to_formula, None, None
    )
    assert_allclose([factors[1], freedom[1]], [clusters / (clusters - 2), clusters - 2])
    means = table.groupby("site").mean()
    expected = sm.OLS(means["y"], sm.add_constant(means["arm"])).fit().conf_int().loc["arm"]
    assert_allclose(np.array(attempted("expert-only", sample).interval())[:, 1], expected, atol=0.02)


@pytest.mark.parametrize(
    ("case", "n", "design", "published"),
    [
        ("case=share,accuracy=0.96,errors=up", 50, "uniform", 0.92),
        ("case=share,share=0.048", 100, "stratified:allocation=equal", 0.75),
        ("case=regressor,share=0.05,accuracy=0.98", 100, "uniform", 0.88),
        ("case=counts,accuracy=0.95,errors=up", 100, "uniform", 0.85),
        ("case=skewed,accuracy=0.95", 50, "uniform", 0.85),
    ],
)
@pytest.mark.slow
def test_every_term_is_covered_where_published_intervals_fail(case, n, design, published):
    population = registry().resolve(Dataset, f"hard-case:{case},rows=300000").load()
    whole, truth, rng = encode(population), np.array(list(population.truth.values())), np.random.default_rng(0)
    tables = (whole.draw(rng.integers(whole.n_total, size=2000), np.arange(2000)) for _ in range(300))
    samples = [label(table, n, sampler(design), rng) for table in tables]
    for name in CORRECTIONS:
        fits = [(own, s) for s in samples if isinstance(own := attempted(name, s, "published"), Estimate)]
        ends = np.array([[own.interval(), guarded(own, sample).interval()] for own, sample in fits])
        before, after = ((ends[:, :, 0] <= truth) & (truth <= ends[:, :, 1])).mean(axis=0).min(axis=1)
        assert before < published
        assert after > 0.92
        assert name != "stacked" or len(fits) >= 0.98 * len(samples)


def test_the_allowance_fades_with_many_labels():
    whole = sample_of(simulate(20_000), "logit ~ x + d", "logit", ["logit"])
    for n, most in (500, 1.06), (5000, 1.01):
        sample = draw(whole, n)
        assert (attempted("dsl", sample).std_errors < most * attempted("dsl", sample, "published").std_errors).all()


@pytest.mark.slow
def test_sada_covers_with_a_hundred_annotators():
    rng = np.random.default_rng(0)
    table = simulate(40_000)
    answers = {f"llm{i}": flip(table["logit"].to_numpy(), 0.35, rng) for i in range(100)}
    annotators = [Annotator(name, {"logit": name}) for name in answers]
    whole = encoded(
        pd.concat([table, pd.DataFrame(answers)], axis=1), Question("logit ~ 1", "linear", ("logit",)), annotators
    )
    samples = (whole.draw(rng.integers(40_000, size=1500), np.arange(150)) for _ in range(100))
    ends = np.array([attempted("sada", sample).interval() for sample in samples])
    assert ((ends[:, 0] <= table["logit"].mean()) & (table["logit"].mean() <= ends[:, 1])).mean() > 0.92


def test_a_plug_in_with_its_own_terms_and_draws_is_guarded_too():
    sample = draw(sample_of(simulate(), "logit ~ x + d", "logit", ["logit"]), 100)
    own = fit("dsl", sample)
    draws = np.random.default_rng(0).normal([own.coefficients[2], 5], [own.std_errors[2], 1], (20_000, 2))
    partial = Estimate(("d", "other"), np.array([own.coefficients[2], 5]), draws=draws)
    found = np.array(guarded(partial, sample).interval())
    assert_allclose(found[:, 0], np.array(guarded(own, sample).interval())[:, 2], atol=0.1 * own.std_errors[2])
    assert_allclose(found[:, 1], np.array(partial.interval())[:, 1])


def test_the_bias_step_is_firths_correction_and_an_option_of_every_method():
    table = simulate(4000)
    whole = sample_of(table, "logit ~ x + d", "logit", ["logit"])
    small = whole.draw(np.arange(150), np.arange(150))
    x, y, beta = sm.add_constant(table[["x", "d"]][:150]).to_numpy(), table["logit"][:150].to_numpy(), np.zeros(3)
    for _ in range(50):  # Firth's modified score
        mu = 1 / (1 + np.exp(-x @ beta))
        inverse = np.linalg.inv(x.T * (mu * (1 - mu)) @ x)
        beta += inverse @ x.T @ (y - mu + mu * (1 - mu) * ((x @ inverse) * x).sum(axis=1) * (0.5 - mu))
    plain, stepped = (attempted(f"expert-only:bias_step={on}", small).coefficients for on in (False, True))
    assert_allclose((stepped - plain)[1:], (beta - plain)[1:], rtol=0.25)

    samples = [draw(whole, 80, seed) for seed in range(100)]
    truth = fit("expert-only", whole).coefficients[1]
    for name in ("dsl", "ppi++", "ptd", "stacked"):
        errors = [
            np.mean(
                [
                    (e.coefficients[1] - truth) ** 2
                    for s in samples
                    if isinstance(e := attempted(spec, s, "published"), Estimate)
                ]
            )
            for spec in (f"{name}:bias_step=false", f"{name}:bias_step=true")
        ]
        assert errors[1] < 0.95 * errors[0]


def test_stacked_is_shown_first():
    found = debiasbench.estimate(hide(simulate(), ["logit"], 200), "logit ~ x", labels={"logit": "logit_llm"})
    assert list(found.to_frame()["method"].unique()) == ["stacked", "expert-only", "llm-only", "dsl", "ppi++"]
    assert "Report stacked" in str(found)


def test_stacked_answers_where_dsl_has_no_root_and_does_not_lose_with_a_random_annotator():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    table = pd.DataFrame({"x": x, "y": (rng.logistic(size=3000) < 2.5 * x) * 1, "y_llm": rng.integers(2, size=3000)})
    whole = sample_of(table, "y ~ x", "logit", ["y"])
    truth, samples = fit("expert-only", whole).coefficients, [draw(whole, 100, seed) for seed in range(200)]
    assert sum(not isinstance(attempted("dsl", sample), Estimate) for sample in samples) > 5

    def interval_score(name, intervals):
        low, high = np.swapaxes([attempted(name, sample, intervals).interval() for sample in samples], 0, 1)
        return np.mean(high - low + 40 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0)))

    assert (interval_score("expert-only", "published") / interval_score("stacked", "guarded")) ** 2 > 0.95


def test_plan_and_diagnose_allow_for_errors_that_a_thin_stratum_hides():
    rng = np.random.default_rng(0)
    llm = (np.arange(20_000) % 28 == 0) * 1.0
    pi = np.where(llm, 0.2, 0.0075)
    gold = np.where(rng.random(20_000) < pi, llm * (rng.random(20_000) < 0.4), np.nan)
    table = pd.DataFrame({"gold": gold, "llm": llm, "p": pi})
    question = {"formula": "gold ~ 1", "labels": {"gold": "llm"}, "model": "linear", "probability": "p"}
    rates = debiasbench.diagnose(table, **question).to_frame().set_index("measure")
    missed = stats.beta.ppf(0.975, 1, np.isfinite(gold[llm == 0]).sum()) * (llm == 0).sum()
    assert rates.loc["false negative rate", "ci_high"] == pytest.approx(missed / (missed + 0.4 * llm.sum()), abs=0.07)
    needed = [
        debiasbench.plan(table, **question, intervals=kind, target_se=0.0012).needed
        for kind in ("published", "guarded")
    ]
    assert needed[1]["Intercept"] > 5 * needed[0]["Intercept"]


def test_the_finite_end_of_an_open_interval_is_near_the_exact_bound():
    rng, g = np.random.default_rng(0), np.arange(1200) % 2
    y = (rng.random(1200) < 0.4) * (1.0 - g)
    table = share_table(y, np.where((rng.random(1200) < 0.05) & (g == 0), 1 - y, y), 100).assign(g=g)
    found = debiasbench.estimate(table, "gold ~ g", labels={"gold": "llm"}).to_frame()
    [(high, p)] = found.query("method == 'stacked' and term == 'g'")[["ci_high", "p_value"]].to_numpy()
    most = stats.beta.ppf(0.975, 1, 50)
    assert 0 < high - np.log(most / (1 - most) / (0.4 / 0.6)) < 1.2
    assert p < 0.01


@pytest.mark.parametrize("size", [1, 5, 9])
def test_large_counts_get_no_more_allowance_than_small_ones(size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = rng.poisson(np.exp(size + 0.8 * x))
    table = hide(pd.DataFrame({"x": x, "y": y, "y_llm": np.round(y * rng.lognormal(0, 0.1, 2000))}), ["y"], 500)
    sample = sample_of(table, "y ~ x", "poisson", ["y"])
    for name in ("stacked", "expert-only"):
        assert (attempted(name, sample).std_errors < 1.3 * attempted(name, sample, "published").std_errors).all()


def test_an_annotator_that_errs_throughout_some_clusters_is_allowed_for():
    rng, site, covered = np.random.default_rng(0), np.arange(2000) // 20, []
    for _ in range(150):
        y = rng.integers(2, size=2000)
        llm = flip(y * (rng.random(100) > 0.1)[site], 0.005, rng)
        table = pd.DataFrame({"y": np.where(site < 10, y, np.nan), "y_llm": llm, "site": site})
        low, high = attempted("dsl", sample_of(table, "y ~ 1", "linear", ["y"], cluster="site")).interval()
        covered.append(low <= 0.5 <= high)
    assert np.mean(covered) > 0.92


def test_a_share_from_a_threshold_or_from_two_labels_keeps_its_limits():
    table = simulate().assign(
        rating=lambda t: 3 + t["logit"] + t["d"], rating_llm=lambda t: 3 + t["logit_llm"] + t["d"]
    )
    table["d"] *= table["x"] > 1.2
    table = hide(table.assign(d_llm=table["d"]), ["rating", "logit", "d"], 100)
    always = debiasbench.estimate(table, "I(rating >= 3) ~ 1", labels={"rating": "rating_llm"}, model="linear")
    assert_allclose(always.to_frame().loc[0, ["ci_low", "ci_high"]].astype(float), [0.965, 1], atol=0.006)
    labels = {"logit": "logit_llm", "d": "d_llm"}
    both = debiasbench.estimate(table, "I(logit * d) ~ 0 + group", labels=labels, model="linear").to_frame()
    assert both["ci_low"].min() == 0


def test_only_the_group_without_an_event_is_open_when_the_class_is_rare():
    table = simulate(3000)
    table["rare"] = (np.arange(3000) % 50 == 0) & (table["d"] == 0)
    table = table.assign(
        x=table["x"] + 4, rare=table["rare"] * 1, rare_llm=flip(table["rare"] * 1, 0.05, np.random.default_rng(0))
    )
    table["rare"] = table["rare"].where(np.arange(3000) < 300)
    low, high = attempted("stacked", sample_of(table, "rare ~ x + d", "logit", ["rare"])).interval()
    assert np.isfinite([low, high]).tolist() == [[True, True, False], [True, True, True]]
    assert low[1] < 0 < high[1]


def test_labels_in_one_cluster_are_refused_with_the_cause():
    table = simulate(3000).assign(linear=lambda t: t["linear"].where(t["site"] == 7))
    with pytest.raises(InputError, match="all expert labels lie in one cluster"):
        debiasbench.estimate(table, "linear ~ x", labels={"linear": "linear_llm"}, cluster="site")


@pytest.mark.parametrize("prompts", [15, 30])
def test_systems_on_the_same_prompts_cost_no_more_than_the_experts_alone(prompts):
    rng, prompt, system = np.random.default_rng(0), np.arange(2000) // 5, np.arange(2000) % 5
    widths, covered = [], []
    for _ in range(100):
        y = 0.3 * system + 0.6 * rng.normal(size=400)[prompt] + rng.normal(size=2000)
        table = pd.DataFrame({"system": system, "prompt": prompt, "y_llm": 0.3 * y + rng.normal(size=2000)})
        sample = sample_of(
            table.assign(y=np.where(prompt < prompts, y, np.nan)),
            "y ~ 0 + C(system)",
            "linear",
            ["y"],
            cluster="prompt",
        )
        (low, high), experts = (attempted(name, sample).interval() for name in ("stacked", "expert-only"))
        widths.append([high - low, experts[1] - experts[0]])
        covered.append((low <= 0.3 * np.arange(5)) & (0.3 * np.arange(5) <= high))
    corrected, alone = np.mean(widths, axis=(0, 2))
    assert corrected < alone
    assert np.mean(covered) > 0.93


def test_an_open_interval_allows_for_how_few_events_the_other_group_has():
    g = np.arange(3000) % 2
    y = 1.0 * (np.arange(3000) % 200 == 1)
    table = share_table(y, y, 200).assign(g=g)
    found = debiasbench.estimate(table, "gold ~ g", labels={"gold": "llm"}, methods=["dsl", "stacked"]).to_frame()
    [(low, high)] = found.query("method == 'stacked' and term == 'g'")[["ci_low", "ci_high"]].to_numpy()
    assert high == np.inf
    assert low == pytest.approx(np.log(0.05 / 0.95), abs=0.5)  # The mid-p bound, with one event against none.


def test_expert_rows_that_lack_a_numeric_regressors_extremes_widen_by_the_ratio_of_spreads():
    rng = np.random.default_rng(0)
    size = rng.gamma(1, size=2000)
    table = pd.DataFrame({"size": size, "size_llm": size, "y": size + rng.normal(size=2000)})
    is_labelled = (np.arange(2000) < 200) & (size < 3)
    sample = sample_of(table.assign(size=table["size"].where(is_labelled)), "y ~ 0 + size", "linear", ["size"])
    published = attempted("dsl", sample, "published")

    predicted = size.clip(size[is_labelled].min(), size[is_labelled].max())
    squares = (predicted * (table["y"] - predicted * published.coefficients[0])) ** 2
    ratio = squares.mean() / squares[is_labelled].mean()
    assert ratio > 1.2
    unseen = UnseenErrors(sample, sample.design.to_theta(published.coefficients))
    assert_allclose(unseen.shortfalls(sample.design.to_formula), ratio)
    assert guarded(published, sample).std_errors > np.sqrt(ratio) * published.std_errors

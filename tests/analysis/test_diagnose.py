"""A misclassified regressor: the simulator, `bals` and `diagnose`."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.proportion import proportion_confint

import debiasbench
from debiasbench import Dataset, FitError, InputError, encode
from support import coverage, fit, hide, registry, sample_of, simulate


def simulator(**options):
    return registry().create(Dataset, "simulated-regressor", options)


def diagnose(table, **options):
    return debiasbench.diagnose(table, "y ~ d + x", **{"labels": {"d": "simulated-llm"}} | options)


@pytest.mark.parametrize(
    ("rate", "prevalence", "control", "label", "outcome"),
    [(0.2, 0.5, 0, 0, 0), (0.1, 0.3, 0.4, 0.2, 0.3), (0.3, 0.7, -0.5, -0.2, -0.4)],
)
def test_the_simulator_has_the_values_asked_for(rate, prevalence, control, label, outcome):
    knobs = {"control_correlation": control, "label_correlation": label, "outcome_correlation": outcome}
    table = simulator(rows=400_000, error_rate=rate, prevalence=prevalence, **knobs).load().table
    errs = (table["d"] != table["simulated-llm"]).astype(float)
    measured = errs.mean(), table["d"].mean(), table["x"].corr(table["d"]), errs.corr(table["d"]), errs.corr(table["y"])
    assert_allclose(measured, (rate, prevalence, control, label, outcome), atol=0.006)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_rate": 0.05, "label_correlation": 0.8}, "would need error rates"),
        ({"outcome_correlation": 0.9}, "between"),
    ],
)
def test_an_impossible_combination_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulator(**options)


def test_bals_solves_the_adjusted_normal_equations():
    table = hide(simulate(), ["d"], 400)
    false_positive, true_positive = table.groupby("d")["d_llm"].mean()
    w = (table["d_llm"] - false_positive) / (true_positive - false_positive)
    z = np.column_stack([np.ones(len(w)), w, table["x"]])
    gram = z.T @ z
    gram[1, 1] = w.sum()
    expected = np.linalg.solve(gram, z.T @ table["linear"])
    assert_allclose(fit("bals", sample_of(table, "linear ~ d + x", "linear", ["d"])).coefficients, expected)


def test_bals_fails_for_an_annotator_worse_than_chance():
    table = hide(simulate(), ["d"], 400).assign(d_llm=lambda t: 1 - t["d_llm"])
    with pytest.raises(FitError, match="no better than chance"):
        fit("bals", sample_of(table, "linear ~ d + x", "linear", ["d"]))


@pytest.mark.parametrize("control", [0, 0.4])
@pytest.mark.slow
def test_bals_removes_attenuation_and_covers(control):
    population = simulator(rows=1_000_000, control_correlation=control).load()
    found = coverage(encode(population), population.truth, ["llm-only", "bals"], n=500, total=2000)
    assert found.loc[("llm-only", "d"), "mean"] < 0.6
    assert found.loc[("bals", "d"), "mean"] == pytest.approx(1, abs=0.03)
    assert found.loc["bals", "coverage"].between(0.93, 0.97).all(), found


@pytest.mark.slow
def test_errors_that_depend_on_the_outcome_bias_bals_but_not_dsl_or_ppi():
    population = simulator(rows=1_000_000, outcome_correlation=0.3).load()
    found = coverage(encode(population), population.truth, ["bals", "dsl", "ppi++"], n=500, total=1400)
    assert found.loc[("bals", "d"), "mean"] > 1.3
    assert found.loc[("bals", "d"), "coverage"] < 0.5
    assert found.loc[["dsl", "ppi++"], "coverage"].between(0.93, 0.97).all(), found


def test_the_case_studies_have_the_label_as_regressor(real):
    covid, offensive = (
        real("partisanship", country="US", question="covid"),
        real("offensiveness", question="simulated-outcome"),
    )
    by_party = covid.table.groupby("right")["covid"].mean()
    assert fit("expert-only", encode(covid)).coefficients[1] == pytest.approx(by_party[1] - by_party[0])
    assert offensive.provenance.simulated
    assert offensive.table["offensive"].equals(real("offensiveness").table["offensive"])


def test_diagnose_reports_the_rates_and_intervals_of_the_expert_rows():
    table = hide(simulator(control_correlation=0.4).load().table, ["d"], 600)
    table["worse"] = table["simulated-llm"].mask(table.index % 4 == 0, 1)
    diagnosis = diagnose(table, labels={"d": ["simulated-llm", "worse"]}, alpha=0.1)
    found = diagnosis.to_frame().set_index(["annotator", "measure"]).loc["simulated-llm"]
    negatives = table.query("d == 0")["simulated-llm"]
    expected = negatives.mean(), *proportion_confint(negatives.sum(), len(negatives), 0.1, "wilson")
    assert_allclose(found.loc["false positive rate", ["value", "ci_low", "ci_high"]].astype(float), expected)
    assert found.loc["count: 0 answered as 1", "value"] == negatives.sum()
    assert found.loc["prevalence of 1", "value"] == pytest.approx(table["d"].mean())
    assert found.loc["correlation with x", "value"] == pytest.approx(table["d"].corr(table["x"]))
    assert "most precise with simulated-llm" in " ".join(repr(diagnosis).split())
    diagnosis.plot("plot.svg")
    assert "<svg" in Path("plot.svg").read_text()


@pytest.mark.parametrize(
    ("options", "experts", "verdict"),
    [
        ({"label_correlation": 0.2}, 600, "Probably"),
        ({"outcome_correlation": 0.3}, 600, "No. The errors depend on the outcome"),
        ({"error_rate": 0.47}, 600, "No. This annotator is too close to chance"),
        ({"error_rate": 0.05}, 80, "Cannot tell"),
    ],
)
def test_the_verdict_on_bals(options, experts, verdict):
    table = hide(simulator(**options).load().table, ["d"], experts)
    assert diagnose(table).verdicts["simulated-llm"].startswith(verdict)


def test_with_few_clusters_there_is_no_verdict():
    table = hide(simulator(outcome_correlation=0.3).load().table, ["d"], 600).assign(site=lambda t: t.index % 5)
    assert diagnose(table, cluster="site").verdicts["simulated-llm"].startswith("Cannot tell")


def test_the_dependence_tests_hold_their_level():
    from debiasbench.analysis.diagnose.errors import profile_errors

    whole, rng = encode(simulator(rows=100_000, control_correlation=0.4).load()), np.random.default_rng(0)
    samples = (whole.draw(rng.choice(whole.n_total, 300), np.arange(300)) for _ in range(600))
    p_values = np.array([list(profile_errors(sample, "d", 0.05).p_values.values()) for sample in samples])
    assert_allclose((p_values < 0.05).mean(axis=0), 0.05, atol=0.025)


def test_with_the_label_as_outcome_the_plot_shows_the_error_rates():
    table = hide(simulate(), ["multinomial"], 300)
    with mpl.rc_context({"svg.fonttype": "none"}):
        debiasbench.diagnose(table, "multinomial ~ x", labels={"multinomial": "multinomial_llm"}).plot("rates.svg")
    assert "multinomial: error rate on top" in Path("rates.svg").read_text()

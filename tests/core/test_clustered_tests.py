"""Joint tests and contrasts with few clusters or two clusterings, and the variance of declared strata."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import debiasbench
from debiasbench import Estimate
from debiasbench.bench.runner.draws import label
from debiasbench.core.quantities.joint_test import joint_p_value
from debiasbench.questions.quantities.hypotheses import Contrasts
from support import attempted, draw, hide, sample_of, sampler, simulate


def test_means_of_few_clusters_get_hotellings_test():
    means = np.random.default_rng(0).normal(0.5, 1, (12, 5))
    covariance = np.cov(means.T) / 12
    estimate = Estimate(tuple("abcde"), means.mean(axis=0), covariance, degrees_of_freedom=11)
    hotelling = means.mean(axis=0) @ np.linalg.solve(covariance, means.mean(axis=0))
    assert joint_p_value(estimate) == pytest.approx(stats.f.sf(hotelling * 7 / (11 * 5), 5, 7))


def test_more_hypotheses_than_clusters_can_bear_get_bonferronis_test():
    estimate = Estimate(tuple("abcde"), np.array([9.0, 0, 1, 0, 1]), np.eye(5), degrees_of_freedom=3)
    assert joint_p_value(estimate) == pytest.approx(5 * 2 * stats.t.sf(9, 3))


@pytest.mark.slow
def test_five_true_nulls_in_twelve_clusters_are_seldom_rejected():
    rng, site, p_values = np.random.default_rng(0), np.arange(600) % 12, []
    for _ in range(100):
        columns = {name: rng.normal(size=12)[site] + rng.normal(size=600) for name in "abcdey"}
        table = hide(pd.DataFrame(columns).assign(site=site, llm=columns["y"] + rng.normal(size=600)), ["y"], 200)
        question = {"labels": {"y": "llm"}, "cluster": "site", "methods": ["stacked"], "hypotheses": list("abcde")}
        records = debiasbench.estimate(table, "y ~ a + b + c + d + e", **question).to_frame()
        p_values += records.query("method == 'stacked' and term == 'joint test'")["p_value"].tolist()
    assert len(p_values) == 100
    assert np.mean(np.array(p_values) < 0.05) <= 0.08


@given(st.integers(0, 10_000), st.sampled_from(["guarded", "published"]))
def test_every_contrast_has_a_variance_under_two_way_clusters(seed, intervals):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(250, 5)), columns=list("abcdy"))
    table = table.assign(firm=np.arange(250) // 5, year=np.arange(250) % 5, y_llm=table["y"] + rng.normal(size=250))
    question = {"cluster": "firm", "second_cluster": "year"}
    found, rescaled = (
        attempted(
            "stacked", sample_of(hide(t, ["y"], 120), "y ~ a + b + c + d", "linear", ["y"], **question), intervals
        )
        for t in (table, table.assign(a=1000 * table["a"]))
    )
    assert np.linalg.eigvalsh(found.covariance)[0] > 0
    assert np.allclose(found.std_errors, rescaled.std_errors * [1, 1000, 1, 1, 1], rtol=1e-4)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_two_labels_in_each_stratum_do_not_understate_the_variance(cluster):
    rng, stratum, site = np.random.default_rng(0), np.arange(1000) % 50, np.arange(1000) // 50
    estimates = []
    for _ in range(300):
        y = stratum / 50 + rng.normal(size=1000) + (rng.normal(size=20)[site] if cluster else 0)
        table = pd.DataFrame({"y": y, "y_llm": rng.normal(size=1000), "site": site})
        whole = sample_of(table, "y ~ 1", "linear", ["y"], cluster=cluster)
        whole.groups["stratum"] = stratum
        estimates.append(attempted("ppi++", label(whole, 100, sampler("stratified:by=stratum"), rng), "published"))
    stated = np.mean([estimate.covariance for estimate in estimates])
    assert 0.85 < stated / np.var([estimate.coefficients for estimate in estimates]) < 1.4


@pytest.mark.parametrize(
    ("model", "contrast"), [("multinomial", "top:x - mid:x"), ("ordinal", "`mid|top` - `low|mid`")]
)
def test_a_contrast_between_classes_has_the_degrees_of_freedom_of_its_few_clusters(model, contrast):
    table = simulate().assign(firm=lambda t: t["site"] % 4)
    table["multinomial"] = pd.Categorical(table["multinomial"], ["low", "mid", "top"], ordered=True)
    sample = draw(sample_of(table, "multinomial ~ x", model, ["multinomial"], cluster="firm"), 400)
    found = Contrasts.read([contrast], sample.design.terms).of(attempted("stacked", sample))
    assert found.degrees_of_freedom == pytest.approx(3, abs=0.3)


def test_an_average_over_few_of_many_clusters_gets_the_t_interval_of_their_means():
    rng, site = np.random.default_rng(0), np.arange(3000) % 100
    x = rng.normal(size=100)[site]
    y = x + 1e-3 * rng.normal(size=3000)  # The coefficients are all but certain.
    table = pd.DataFrame({"x": x, "y": y, "llm": y + 1e-3 * rng.normal(size=3000), "site": site, "few": site < 4})
    question = {"labels": {"y": "llm"}, "cluster": "site", "quantity": "predictions", "by": "few"}
    records = debiasbench.estimate(hide(table, ["y"], 600), "y ~ x", **question).to_frame()
    found = records.query("method == 'stacked'").iloc[-1]
    expected = stats.ttest_1samp(x[:4], 0).confidence_interval()
    assert [found["ci_low"], found["ci_high"]] == pytest.approx(list(expected), abs=0.01)

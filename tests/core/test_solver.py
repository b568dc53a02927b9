"""The solver and the sandwich, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from debiasbench import FitError, InputError, solve
from debiasbench.bench.runner.reference import fit_reference
from support import draw, fit, hide, sample_of, simulate

FAMILIES = {"linear": sm.families.Gaussian, "logit": sm.families.Binomial, "poisson": sm.families.Poisson}
MODELS = [*FAMILIES, "multinomial"]


def statsmodels_fit(table, model, **options):
    x = sm.add_constant(table[["x", "d"]].to_numpy(float))
    if model == "multinomial":
        return sm.MNLogit(table[model].to_numpy(object), x).fit(disp=False, **options)
    return sm.GLM(table[model].to_numpy(float), x, family=FAMILIES[model]()).fit(tol=1e-12, **options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cluster", [None, "site"])
def test_expert_only_matches_statsmodels(model, cluster):
    table = hide(simulate(), [model], 400)
    experts = table.dropna()
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": experts["site"], "use_correction": False}}
    theirs = statsmodels_fit(experts, model, **(robust if cluster else {"cov_type": "HC0"}))
    ours = fit("expert-only", sample_of(table, f"{model} ~ x + d", model, [model], cluster=cluster))
    assert_allclose(ours.coefficients, theirs.params.ravel(order="F"), rtol=1e-7)
    assert_allclose(ours.covariance, theirs.cov_params(), rtol=1e-5, atol=1e-10)
    assert_allclose(ours.p_values, theirs.pvalues.ravel(order="F"), rtol=1e-3, atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["expert-only", "ppi", "ppi++", "dsl"])
def test_with_every_row_labelled_a_method_returns_the_reference(model, name):
    whole = sample_of(simulate(), f"{model} ~ x * d", model, [model, "d"])
    estimate, reference = fit(name, whole), fit_reference(whole)
    assert_allclose(estimate.coefficients, reference.coefficients, rtol=1e-7)
    assert_allclose(estimate.std_errors, reference.std_errors, rtol=1e-6)


@given(st.integers(0, 10_000), st.sampled_from(MODELS), st.floats(-8, 8), st.floats(-1e4, 1e4))
def test_units_and_origin_of_a_covariate_do_not_matter(seed, model, power, shift):
    table = hide(simulate(400, seed), [model], 200)
    moved = table.assign(x=(table["x"] + shift) * 10**power)
    plain, scaled = (fit("ppi", sample_of(t, f"{model} ~ x", model, [model])) for t in (table, moved))
    assert_allclose(scaled.coefficients[1] * 10**power, plain.coefficients[1], rtol=1e-6)
    assert_allclose(scaled.std_errors[1] * 10**power, plain.std_errors[1], rtol=1e-5)


@given(st.integers(0, 10_000), st.floats(0, 12))
def test_poisson_converges_at_any_count_size(seed, level):
    table = simulate(200, seed)
    table["poisson"] = np.random.default_rng(seed).poisson(np.exp(level + table["x"]))
    ours = fit("expert-only", sample_of(table, "poisson ~ x + d", "poisson", ["poisson"]))
    assert_allclose(ours.coefficients, statsmodels_fit(table, "poisson").params, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("origin", [0, 30, 2000])
def test_nearly_collinear_powers_give_the_centred_fit(origin):
    table = simulate()
    table["year"] = table["x"] + origin
    centred, raw = (
        fit("expert-only", sample_of(table, f"logit ~ {x} + I({x}**2)", "logit", ["logit"])) for x in ("x", "year")
    )
    assert_allclose([raw.coefficients[2], raw.std_errors[2]], [centred.coefficients[2], centred.std_errors[2]], 1e-6)


def test_repeated_rows_give_the_same_fit_as_distinct_ones():
    table = hide(simulate(), ["logit"], 300)
    jittered = table.assign(d=table["d"] + 1e-12 * table["x"])
    collapsed, distinct = (sample_of(t, "logit ~ d + group", "logit", ["logit"]) for t in (table, jittered))
    assert collapsed.design.regressors.matrices[0].distinct.shape[1] == 6
    for name in ("ppi++", "dsl"):
        assert_allclose(fit(name, collapsed).coefficients, fit(name, distinct).coefficients, rtol=1e-7)
        own, expected = fit(name, collapsed).covariance, fit(name, distinct).covariance
        assert_allclose(own, expected, atol=1e-6 * expected.diagonal().min())


@pytest.mark.parametrize(
    ("model", "spoil", "message"),
    [
        ("logit", lambda t: t.assign(logit=(t["x"] > 0).astype(int)), "separation.*'x'"),
        ("logit", lambda t: t.assign(logit=t["logit"].where(t["group"] != "c", 1)), r"separation.*'group\[T.c\]'"),
        ("poisson", lambda t: t.assign(poisson=t["poisson"] * (t["group"] != "b")), r"separation.*'group\[T.b\]'"),
        ("linear", lambda t: t.assign(linear=t["linear"].where(t["group"] != "b")), r"singular.*'group\[T.b\]'"),
        ("logit", lambda t: t.assign(logit=t["logit"].where(t["group"] != "b")), r"singular.*'group\[T.b\]'"),
    ],
)
def test_a_failure_is_named_with_its_term(model, spoil, message):
    sample = sample_of(spoil(simulate()), f"{model} ~ x + group", model, [model])
    with pytest.raises(FitError, match=message):
        fit("expert-only", sample)


def test_a_corrected_share_above_one_has_no_root():
    table = pd.DataFrame({"y": [1] * 8 + [0] * 2 + [None] * 90, "y_llm": [0] * 10 + [1] * 80 + [0] * 10})
    with pytest.raises(FitError, match="no root"):
        fit("ppi", sample_of(table, "y ~ 1", "logit", ["y"]))


@pytest.mark.parametrize("name", ["expert-only", "ppi", "ppi++", "dsl"])
@pytest.mark.parametrize(("model", "absent"), [("logit", 1), ("multinomial", "top")])
def test_a_class_missing_from_the_expert_rows_is_named(name, model, absent):
    table = simulate()
    sample = sample_of(table, f"{model} ~ x", model, [model]).draw(None, np.flatnonzero(table[model] != absent)[:200])
    with pytest.raises(FitError, match=f"missing class.*{absent}"):
        fit(name, sample)


def test_collinear_columns_are_refused_by_name():
    table = simulate().assign(twice=lambda t: 2 * t["x"] + 1)
    with pytest.raises(InputError, match=r"'twice', 'x' are collinear"):
        sample_of(table, "logit ~ x + d + twice", "logit", ["logit"])


def test_scores_on_different_rows_cannot_be_mixed_by_accident():
    sample = draw(sample_of(simulate(), "logit ~ x", "logit", ["logit"]), 200)
    with pytest.raises(TypeError, match="different rows"):
        solve((sample.labelled.gold - sample.all.predicted).mean())

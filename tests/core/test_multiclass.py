"""Multi-class labels, and the verbal autopsy study."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score

from debiasbench import encode
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.diagnostics.agreement import agreements
from support import fit, hide, run, sample_of, simulate


@pytest.mark.parametrize("name", ["llm-only", "ppi", "ppi++", "dsl"])
def test_two_classes_give_the_logit_result(name):
    table = hide(simulate(), ["logit"], 300)
    logit, multinomial = (
        fit(name, sample_of(table, "logit ~ x", model, ["logit"])) for model in ("logit", "multinomial")
    )
    assert multinomial.terms == ("1:Intercept", "1:x")
    assert_allclose(multinomial.coefficients, logit.coefficients)
    assert_allclose(multinomial.covariance, logit.covariance, rtol=1e-6)


@pytest.mark.parametrize("name", ["ppi++", "dsl"])
def test_reordering_classes_changes_nothing(name):
    table = hide(simulate(), ["multinomial"], 400)
    plain, renamed = (
        fit(name, sample_of(t, "multinomial ~ x", "multinomial", ["multinomial"], reference="low"))
        for t in (table, table.replace({"top": "apex"}))
    )
    assert renamed.terms == ("apex:Intercept", "apex:x", "mid:Intercept", "mid:x")
    assert_allclose(renamed.coefficients[[2, 3, 0, 1]], plain.coefficients, rtol=1e-6)
    assert_allclose(renamed.std_errors[[2, 3, 0, 1]], plain.std_errors, rtol=1e-5)


def test_another_reference_class_shifts_the_coefficients():
    table = hide(simulate(), ["multinomial"], 400)
    low, top = (
        fit("ppi", sample_of(table, "multinomial ~ 0 + x", "multinomial", ["multinomial"], reference=r))
        for r in ("low", "top")
    )
    assert top.terms == ("low:x", "mid:x")
    assert_allclose(top.coefficients, [-low.coefficients[1], low.coefficients[0] - low.coefficients[1]])


@pytest.mark.parametrize("name", ["ppi++", "dsl"])
def test_a_categorical_label_works_as_a_regressor(name):
    table = simulate(40_000)
    truth = fit_reference(sample_of(table, "x ~ multinomial", "linear", ["multinomial"]))
    sample = sample_of(hide(table, ["multinomial"], 3000), "x ~ multinomial", "linear", ["multinomial"])
    corrected, naive = fit(name, sample), fit("llm-only", sample)
    assert (np.abs(corrected.coefficients - truth.coefficients) < 3 * corrected.std_errors).all()
    assert (np.abs(naive.coefficients - truth.coefficients) > 3 * naive.std_errors).any()


def test_verbal_autopsy_has_its_published_values(real):
    population = real("verbal-autopsy")
    whole, table = encode(population), population.table
    assert_allclose(fit_reference(whole).coefficients, [0.011042, 0.006844, -0.017588, 0.038657], atol=5e-7)
    found = agreements(whole)
    assert_allclose([a.accuracy for a in found], [0.527, 0.526, 0.650, 0.612, 0.590, 0.590], atol=0.00051)
    classified = table[table["gpt-4"] != "unclassified"]
    assert (whole.n_total, found[0].unclassified) == (6763, 2202)
    assert round(f1_score(classified["cause"], classified["gpt-4"], average="weighted"), 3) == 0.753
    assert len(real("verbal-autopsy", site="pemba").table) == 260


@pytest.mark.slow
def test_corrections_cover_on_the_pooled_deaths_at_a_fifth_labelled(real):
    table = {"path": real("verbal-autopsy").table, "formula": "cause ~ 0 + age", "labels": {"cause": "gpt-4"}}
    config = {"datasets": [{"table": table}], "methods": ["ppi++", "dsl:splits=3"], "repetitions": 2000}
    found = run(config | {"experiments": [{"expert-share": {"shares": [0.2]}}]}).stored.coefficients()
    assert (found["coverage"] >= 0.92).all(), found

"""The kinds of interval that an `Estimate` can carry, and methods that work on plain arrays."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import debiasbench
from debiasbench import Estimate
from support import ROOT, draw, fit, hide, sample_of, simulate

TERMS, VALUES, ERRORS = ("a", "b"), np.array([1.0, -0.2]), np.array([0.4, 0.3])


class Skewed(Estimate):
    def interval(self, alpha=0.05):
        low, high = super().interval(alpha)
        return low, 2 * high - self.coefficients


KINDS = {
    "influence": Estimate(TERMS, VALUES, influence=np.diag(ERRORS)),
    "t": Estimate(TERMS, VALUES, np.diag(ERRORS**2), degrees_of_freedom=np.array([4, 40])),
    "draws": Estimate(TERMS, VALUES, draws=np.random.default_rng(0).gumbel(VALUES, 2 * ERRORS, size=(9999, 2))),
    "ends": Estimate(TERMS, VALUES, ends=lambda alpha: stats.logistic.interval(1 - alpha, VALUES, ERRORS)),
    "subclass": Skewed(TERMS, VALUES, np.diag(ERRORS**2)),
}


def test_each_kind_gives_its_own_interval():
    assert_allclose(KINDS["influence"].interval(0.1), stats.norm.interval(0.9, VALUES, ERRORS))
    assert_allclose(KINDS["t"].interval(0.1), stats.t.interval(0.9, [4, 40], VALUES, ERRORS))
    assert_allclose(KINDS["draws"].interval(0.1), stats.gumbel_r.interval(0.9, VALUES, 2 * ERRORS), atol=0.1)
    assert_allclose(KINDS["draws"].std_errors, stats.gumbel_r.std(VALUES, 2 * ERRORS), rtol=0.05)
    assert_allclose(KINDS["ends"].std_errors, ERRORS * np.log(39) / 1.959964, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_p_values_agree_with_the_intervals_which_survive_changes(kind):
    estimate = KINDS[kind]
    for term, p in enumerate(estimate.p_values):
        for factor, holds_zero in (0.98, True), (1.02, False):
            low, high = estimate.interval(factor * p)
            assert (low[term] <= 0 <= high[term]) == holds_zero
    changed = estimate.with_diagnostics(weight=0.5).moved(np.array([3.0, 4.0]))
    assert_allclose(changed.interval(), np.add(estimate.interval(), [3, 4]))
    assert changed.diagnostics == {"weight": 0.5}


def test_arrays_are_the_tables_own_columns():
    table = hide(simulate(), ["logit", "d"], 300)
    X, y, X_predicted, y_predicted, known, columns = sample_of(table, "logit ~ d * x", "logit", ["logit", "d"]).arrays()
    assert columns == ("Intercept", "d", "x", "d:x")
    assert list(known) == list(table["logit"].notna())
    for found, d, own in (X, "d", table[known]), (X_predicted, "d_llm", table):
        assert_allclose(found, np.c_[np.ones(len(own)), own[d], own["x"], own[d] * own["x"]], atol=1e-8)
    assert_allclose(y, table["logit"].dropna())
    assert_allclose(y_predicted, table["logit_llm"])


def test_the_manuals_wrapper_of_ppi_python_agrees_with_our_ppi():
    page = (ROOT / "docs/adapters.md").read_text("utf-8")
    [code] = [code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "ppi_py" in code]
    Path("wrapper.py").write_text(code, "utf-8")
    options = {"labels": {"linear": "linear_llm"}, "methods": ["ppi-python", "ppi++"], "plugins": ["wrapper.py"]}
    found = (
        debiasbench.estimate(hide(simulate(), ["linear"], 500), "linear ~ 1", **options).to_frame().set_index("method")
    )
    assert_allclose(*found.loc[["ppi-python", "ppi++"], ["ci_low", "ci_high"]].to_numpy(), atol=0.003)


@pytest.mark.parametrize("model", ["linear", "logit", "poisson"])
@pytest.mark.parametrize("cluster", [None, "site"])
def test_ptd_boot_agrees_with_ptd_in_a_large_sample(model, cluster):
    sample = draw(sample_of(simulate(4000), f"{model} ~ x + d", model, [model], cluster=cluster), 800)
    boot, normal = fit("ptd-boot:resamples=1499", sample), fit("ptd", sample)
    assert (np.abs(boot.coefficients - normal.coefficients) < 0.2 * normal.std_errors).all()
    assert_allclose(boot.std_errors, normal.std_errors, rtol=0.1)
    assert_allclose(boot.interval(0.1), np.sort(boot.draws, axis=0)[[74, -75]])

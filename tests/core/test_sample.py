"""Labels in any role, and what a sample lets a method see."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import draw, fit, hide, sample_of, simulate


@pytest.mark.parametrize("name", ["llm-only", "ppi++", "dsl"])
def test_a_binary_label_is_the_same_as_a_number_or_as_a_category_even_when_soft(name):
    table = hide(simulate(), ["d"], 300).assign(d_llm=lambda t: 0.2 + 0.6 * t["d_llm"])
    plain, coded = (fit(name, sample_of(table, f"linear ~ {d} * x", "linear", ["d"])) for d in ("d", "C(d)"))
    assert coded.terms == ("Intercept", "C(d)[T.1]", "x", "C(d)[T.1]:x")
    assert_allclose(plain.coefficients, coded.coefficients)
    assert_allclose(plain.covariance, coded.covariance)


def test_a_soft_regressor_averages_the_scores_of_its_classes():
    table = simulate().assign(d_llm=lambda t: 0.2 + 0.6 * t["d_llm"])
    x = np.vstack([np.column_stack([np.ones(len(table)), np.full(len(table), d), table["x"]]) for d in (0, 1)])
    weights, y = np.concatenate([1 - table["d_llm"], table["d_llm"]]), np.tile(table["linear"], 2)
    expected = np.linalg.solve(x.T * weights @ x, x.T * weights @ y)
    assert_allclose(fit("llm-only", sample_of(table, "linear ~ d + x", "linear", ["d"])).coefficients, expected)


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("linear ~ poisson + I(poisson**2) + poisson:x", ["poisson"]),
        ("np.log1p(poisson) ~ multinomial * x + d", ["poisson", "multinomial", "d"]),
        ("I(multinomial == 'top') ~ x", ["multinomial"]),
    ],
)
def test_interactions_and_transforms_are_rebuilt_from_the_predictions(formula, labels):
    table = simulate()
    as_gold = table.assign(**{label: table[f"{label}_llm"] for label in labels})
    predicted = fit("llm-only", sample_of(hide(table, labels, 300), formula, "linear", labels))
    assert_allclose(
        predicted.coefficients, fit("expert-only", sample_of(as_gold, formula, "linear", labels)).coefficients
    )


def test_unclassified_rows_stay_with_the_annotators_class_shares():
    table = hide(simulate(), ["logit"], 300)
    refused = table["x"] > 1
    table["logit_llm"] = table["logit_llm"].astype(object).mask(refused, "I cannot say")
    soft = table.assign(logit_llm=table["logit_llm"].mask(refused, table["logit_llm"][~refused].mean()))
    kept, filled, dropped = (sample_of(t, "logit ~ x", "logit", ["logit"]) for t in (table, soft, table[~refused]))
    assert kept.n_total == len(table)
    assert_allclose(fit("ppi++", kept).coefficients, fit("ppi++", filled).coefficients)
    assert_allclose(fit("llm-only", kept).coefficients, fit("llm-only", dropped).coefficients)


@pytest.mark.parametrize("labels", [["linear"], ["poisson", "d"]])
def test_a_sample_holds_nothing_of_the_unlabelled_rows_gold(labels):
    table = simulate()
    changed = table.copy()
    changed.loc[300:, labels] = table.loc[300:, labels].to_numpy()[::-1].astype(table[labels[0]].dtype)
    samples = [
        sample_of(t, f"{labels[0]} ~ x + d", "linear", labels).draw(None, np.arange(300)) for t in (table, changed)
    ]
    assert not table.equals(changed)
    assert pickle.dumps(samples[0]) == pickle.dumps(samples[1])


def test_a_sample_is_read_only():
    sample = draw(pickle.loads(pickle.dumps(sample_of(simulate(), "logit ~ x", "logit", ["logit"]))), 200)
    matrix = sample.design.regressors.matrices[0]
    for array in (sample.gold_values["logit"], sample.annotation.values["logit"], matrix.values, sample.expert_rows):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0

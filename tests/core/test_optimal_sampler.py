"""The optimal sampler: exact probabilities over several rounds, and the precision that it buys."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import Annotator, InputError, Question
from debiasbench.analysis.plan.forecast import expected_std_errors
from debiasbench.bench.runner.draws import label
from debiasbench.core.adapters.sampler import fixed_folds
from debiasbench.core.fitting import attempt
from debiasbench.core.learners.beliefs import Beliefs
from debiasbench.core.samplers.optimal import Optimal
from support import encoded, fit, flip, hide, method, sample_of, sampler, simulate


def blind(whole):
    return whole.draw(None, np.arange(0))


def after_round(whole, sample, design, size, rng):
    drawn = sampler(design).next_round(sample, size, rng, fixed_folds(whole))
    return whole.draw(None, drawn.rows, drawn.probabilities, drawn.strata)


def test_the_probabilities_are_neymans_for_a_slope():
    table = simulate(4000)
    sample = label(
        sample_of(table, "linear ~ x + d", "linear", ["linear"]), 200, Optimal(term=("x",)), np.random.default_rng(0)
    )
    x = np.column_stack([np.ones(4000), table["x"], table["d"]])
    leverage = np.abs(np.linalg.solve(x.T @ x, x.T)[1])
    assert_allclose(sample.probabilities, 200 / 4000 * (0.8 * leverage / leverage.mean() + 0.2), rtol=0.03)
    assert sample.n_expert == 200


@given(st.integers(1, 299), st.sampled_from(["optimal", "optimal:term=d", "optimal:whole_clusters=true"]))
def test_any_size_gets_valid_probabilities_that_add_up_to_it(size, design):
    whole = sample_of(simulate(300), "logit ~ x + d", "logit", ["logit"], cluster="site")
    sample = label(whole, size, sampler(design), np.random.default_rng(size))
    assert ((sample.probabilities > 0) & (sample.probabilities <= 1)).all()
    assert sample.probabilities.sum() == pytest.approx(size, abs=2)
    assert sample.labels_whole_clusters or "clusters" not in design


def test_three_rounds_that_learn_are_exactly_unbiased(monkeypatch):
    """Over every way in which three rounds can go, each row's expected weight R/π is one."""
    table = pd.DataFrame({"x": [-2.0, 0.3, 1, -1, 0.1, 2], "y": [0, 1, 1, 1, 0, 1], "y_llm": [0, 0, 1, 1, 0, 1]})
    whole, folds, script = sample_of(table, "y ~ x", "linear", ["y"]), np.array([0, 0, 1, 1, 2, 2]), []
    monkeypatch.setattr(Beliefs, "fewest_labels", 1)
    monkeypatch.setattr("debiasbench.core.learners.beliefs._PRIOR_LABELS", 1)
    monkeypatch.setattr(
        "debiasbench.core.samplers.optimal.systematic", lambda rows, q, rng: script.append(q) or rows[:0]
    )
    cache, weights, last = {}, np.zeros(6), []

    def explore(rows, pi, chance, rounds):
        if (key := (rows, pi.tobytes())) not in cache:
            script.clear()
            sample = whole.draw(None, np.array(rows, dtype=int), pi if pi.any() else None)
            total = Optimal().next_round(sample, 0.75, None, folds).probabilities
            cache[key] = total, np.concatenate(script)
        total, q = cache[key]
        if rounds == 1:
            weights[:] += chance * np.where(np.isin(range(6), rows), 1, q) / total
            last.append(total)
            return
        left = [row for row in range(6) if row not in rows]
        for hits in product([0, 1], repeat=len(left)):
            if own := np.prod(np.where(hits, q[left], 1 - q[left])):
                explore(tuple(sorted([*rows, *np.compress(hits, left)])), total, chance * own, rounds - 1)

    explore((), np.zeros(6), 1.0, 3)
    assert np.ptp(last, axis=0).max() > 1e-3  # the probabilities do depend on the labels
    assert_allclose(weights, 1, rtol=1e-9)


@pytest.mark.parametrize(
    "designs",
    [
        ("uniform", "optimal", "optimal:term=x"),
        ("optimal", "stratified", "uniform"),
        ("stratified", "stratified"),
        ("active",) * 2,
    ],
)
def test_rounds_of_any_designs_draw_rows_as_often_as_they_say(designs):
    whole, rng = sample_of(simulate(400), "logit ~ x + d", "logit", ["logit"]), np.random.default_rng(0)
    surplus, variance, sizes = np.zeros(400), np.full(400, 1e-9), []
    for _ in range(150):
        sample = blind(whole)
        for design in designs:
            sample = after_round(whole, sample, design, 50, rng)
        surplus, variance = (
            surplus + sample.is_labelled / sample.probabilities - 1,
            variance + 1 / sample.probabilities - 1,
        )
        sizes.append(sample.n_expert)
    assert np.mean(surplus**2 / variance) < 1.25
    assert abs(surplus.sum()) < 3 * np.sqrt(variance.sum())
    assert np.mean(sizes) == pytest.approx(50 * len(designs), rel=0.02)


@pytest.mark.slow
def test_aiming_at_a_term_saves_labels_as_forecast_and_the_intervals_hold():
    rng = np.random.default_rng(0)
    table = simulate(200_000).assign(rare=lambda t: 1 * (rng.random(len(t)) < 0.08))
    table["logit_llm"] = flip(table["logit"], 0.15, rng)
    whole, found, forecasts = sample_of(table, "logit ~ x + rare", "linear", ["logit"]), {}, []
    truth = fit("expert-only", whole).coefficients[2]
    for design in ("uniform", "optimal:term=rare") * 500:
        sample = label(whole.draw(rng.integers(200_000, size=4000), np.arange(4000)), 200, sampler(design), rng)
        estimate = attempt(method("stacked"), sample, rng, "guarded")
        low, high = estimate.interval()
        found.setdefault(design, []).append([estimate.coefficients[2] - truth, low[2] <= truth <= high[2]])
        if len(forecasts) < 40:
            forecasts.append(expected_std_errors(sample, [sample.probabilities])[0, 2])
    (plain, _), (aimed, covered) = (np.transpose(own) for own in found.values())
    assert np.mean(plain**2) > 2.2 * np.mean(aimed**2)
    assert abs(aimed.mean()) < 3 * aimed.std() / np.sqrt(500)
    assert covered.mean() > 0.93
    assert_allclose(np.mean(np.reshape(forecasts, (-1, 2)), axis=0), [plain.std(), aimed.std()], rtol=0.15)


@pytest.mark.parametrize(
    ("formula", "model", "labels"),
    [
        ("poisson ~ x + d", "poisson", ["poisson"]),
        ("multinomial ~ x + d", "multinomial", ["multinomial"]),
        ("poisson ~ x + d", "ordinal", ["poisson"]),
        ("linear ~ x + d", "quantile:q=0.25", ["linear"]),
        ("linear ~ x * d", "linear", ["d"]),
        ("logit ~ x + I(linear**2)", "logit", ["logit", "linear"]),
    ],
)
def test_every_model_and_role_can_be_drawn_for_over_two_rounds(formula, model, labels):
    table = simulate(3000)
    if model == "ordinal":
        table[["poisson", "poisson_llm"]] = table[["poisson", "poisson_llm"]].clip(upper=2)
    whole, rng = sample_of(table, formula, model, labels), np.random.default_rng(0)
    sample = after_round(
        whole, after_round(whole, blind(whole), "optimal:term=x", 200, rng), "optimal:term=x", 200, rng
    )
    assert (
        sample.probabilities[table["x"].abs() > 1.5].mean() > 1.5 * sample.probabilities[table["x"].abs() < 0.5].mean()
    )
    estimate, reference = fit("stacked", sample), fit("expert-only", whole)
    assert (np.abs(estimate.coefficients - reference.coefficients) < 4 * estimate.std_errors).all()


def test_disagreement_doubt_and_earlier_errors_each_draw_more_rows():
    table = simulate(6000).assign(second=lambda t: t["logit"], sure=lambda t: t["x"].rank())
    question, rng = Question("logit ~ 1", "linear", ("logit",)), np.random.default_rng(0)
    first, second = Annotator("a", {"logit": "logit_llm"}), Annotator("b", {"logit": "second"})

    def ratio(rows, sample):
        pi = Optimal().next_round(sample, 600, rng, fixed_folds(sample)).probabilities - sample.probabilities
        return pi[rows].mean() / pi[~rows].mean()

    assert ratio(table["second"] != table["logit_llm"], blind(encoded(table, question, [first, second]))) > 1.25
    assert ratio(table["x"] < 0, blind(encoded(table, question, [replace(first, confidence="sure")]))) > 1.2
    table["logit_llm"] = np.where(table["logit"] == 1, 1, flip(table["logit"], 0.5, rng))  # it errs only when it says 1
    assert ratio(table["logit_llm"] == 1, blind(encoded(table, question, [first]))) == pytest.approx(1, abs=0.01)
    assert ratio(table["logit_llm"] == 1, encoded(hide(table, ["logit"], 500), question, [first])) > 1.5


def test_a_variable_stands_for_its_terms():
    design = sample_of(simulate(), "multinomial ~ x * C(group)", "multinomial", ["multinomial"]).design
    assert design.find_terms(["X"]) == ["mid:x", "top:x"]
    assert design.find_terms(["top:x"]) == ["top:x"]
    assert design.find_terms(["group"]) == [f"{c}:C(group)[T.{g}]" for c in ("mid", "top") for g in "bc"]
    with pytest.raises(InputError, match=r"Unknown term 'grop'\. Did you mean 'group'"):
        debiasbench.plan(simulate(), "linear ~ group", labels={"linear": "linear_llm"}, terms=["grop"])


def test_the_probabilities_do_not_depend_on_where_the_solver_stops(monkeypatch):
    """Processors round differently, and the same seed must draw the same rows on each."""
    pilot = sample_of(hide(simulate(6000), ["logit"], 150), "logit ~ x + d", "logit", ["logit"])

    def probabilities():
        return Optimal().next_round(pilot, 300, np.random.default_rng(0), fixed_folds(pilot)).probabilities

    usual = probabilities()
    monkeypatch.setattr("debiasbench.core.estimation.newton.TOLERANCE", 1e-12)
    assert_allclose(probabilities(), usual, rtol=1e-6)

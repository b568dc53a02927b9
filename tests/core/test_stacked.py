"""Our own methods, and active labelling."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import debiasbench
from debiasbench import Annotator, InputError, Model, Question
from debiasbench.bench.runner.draws import label as labelled_by
from debiasbench.core.estimation.bias_step import mean_bias
from debiasbench.core.estimation.glm.families import FAMILIES
from debiasbench.core.learners.ridge import Ridge
from debiasbench.core.learners.stacking import Stacker
from support import (
    cli,
    coverage,
    draw,
    encoded,
    fit,
    flip,
    hide,
    registry,
    run,
    sample_of,
    sampler,
    simulate,
    small_config,
)


def test_ridge_and_its_leave_one_out_match_refitting_with_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 120))
    y = (rng.logistic(size=120) < x[0] - x[1]).astype(float)
    ridge, learner = (
        Ridge(x, y[None], np.full((1, 4), 2.0), is_logistic=True),
        LogisticRegression(C=0.5, fit_intercept=False),
    )
    assert_allclose(ridge.coefficients[0], learner.fit(x.T, y).coef_, atol=2e-3)
    exact = [learner.fit(np.delete(x.T, i, axis=0), np.delete(y, i)).decision_function(x.T[[i]])[0] for i in range(40)]
    assert_allclose(ridge.without_own_row()[0, 0, :40], exact, atol=0.02)
    assert_allclose(ridge.without(np.arange(12))[0], learner.fit(x.T[12:], y[12:]).coef_, atol=0.02)


@pytest.mark.parametrize("model", ["logit", "poisson", "multinomial"])
def test_the_noise_bias_is_the_mean_effect_of_small_noise(model):
    family, lines = FAMILIES[registry().find(Model, model)], 1 + (model == "multinomial")
    eta, root = np.array([[0.9], [-0.4]])[:lines], 0.01 * np.array([[1, 0], [0.5, 2]])[:lines, :lines]
    noise = root @ np.array(list(product([-1, 1], repeat=lines))).T
    expected = family.mean(eta + noise).mean(axis=1) - family.mean(eta.copy())[:, 0]
    bias = mean_bias(family.mean(eta.copy()), (root @ root.T)[..., None], is_count=model == "poisson")
    assert_allclose(bias[:, 0], expected, rtol=2e-3)


def test_stacked_gains_from_a_second_annotator_and_from_confidence():
    rng, table = np.random.default_rng(0), simulate(8000)
    table["other"], table["sure"] = flip(table["logit"], 0.15, rng), rng.random(8000) < 0.5
    table["hedging"] = flip(table["logit"], np.where(table["sure"], 0.01, 0.4), rng)

    def errors(*annotators):
        return fit(
            "stacked", encoded(hide(table, ["logit"], 1000), Question("logit ~ x", "logit", ("logit",)), annotators)
        ).std_errors

    first, other, hedging = (Annotator(name, {"logit": name}) for name in ("logit_llm", "other", "hedging"))
    assert (errors(first, other) < 0.93 * errors(first)).all()
    assert (errors(replace(hedging, confidence="sure")) < 0.95 * errors(hedging)).all()


def test_copies_of_a_row_are_held_out_together():
    pilot = sample_of(
        simulate(40).assign(linear_llm=lambda t: t["x"] ** 2), "linear ~ x + d + group", "linear", ["linear"]
    )
    rows = np.arange(40).repeat(20)
    copies = pilot.draw(rows, np.arange(800))
    apart, together = (
        Stacker(replace(copies, origins=origins)).predict().spreads["linear"] for origins in (None, rows)
    )
    assert together > 1.05 * apart


def test_shrinking_keeps_the_intervals():
    sample = draw(sample_of(simulate(20_000), "logit ~ x + d + group", "logit", ["logit"]), 300)
    plain, shrunk = (fit(name, sample) for name in ("stacked", "stacked-shrink"))
    assert_allclose(shrunk.interval(0.1), plain.interval(0.1))
    assert_allclose(shrunk.p_values, plain.p_values)
    assert 0 < shrunk.diagnostics["pull"] <= 1


def test_shrinking_fades_when_the_target_is_wrong():
    """The annotator misses every positive in group c, so the calibrated labels stay wrong however many are checked."""
    table = simulate(40_000).assign(logit_llm=lambda t: t["logit_llm"] * (t["group"] != "c"))
    whole = sample_of(table, "logit ~ x + d + group", "logit", ["logit"])
    few, many = (
        np.mean([fit("stacked-shrink", draw(whole, n, seed)).diagnostics["pull"] for seed in range(8)])
        for n in (200, 8000)
    )
    assert many < 0.2 < 0.5 < few


@pytest.mark.slow
def test_intervals_cover_under_active_labelling():
    whole = sample_of(simulate(400_000), "logit ~ x + d", "logit", ["logit"])
    found = coverage(
        whole,
        {"Intercept": -0.3, "x": 0.7, "d": 0.5},
        ["stacked", "ppi++"],
        repetitions=600,
        draw=lambda rng: labelled_by(
            whole.draw(rng.integers(400_000, size=1400), np.arange(1400)), 300, sampler("active"), rng
        ),
    )
    assert (found["coverage"] >= 0.925).all(), found


def test_designs_are_ranked_apart_against_one_yardstick():
    board = run(small_config(methods=["stacked", "sada"]), designs=["uniform", "active"])
    ranking = board.to_frame().set_index(["design", "method"])["efficiency"]
    assert ranking["uniform", "expert-only"] == 1 != ranking["active", "expert-only"]
    assert ("active", "sada") not in ranking
    assert "sada with active labelling is not applicable" in " ".join(repr(board).split())


def test_plan_selects_rows_that_estimate_then_accepts():
    full = simulate(5000).assign(id=lambda t: [f"{i:05}" for i in t.index], x=lambda t: t["x"].mask(t.index % 100 == 0))
    hide(full, ["logit"], 200).to_csv("pilot.csv", index=False)
    question = "--formula", "logit ~ x + d", "--label", "logit=logit_llm"
    assert "--probability probability" in cli("plan", "pilot.csv", *question, "--select", 400).stderr
    table = pd.read_csv("pilot-next.csv", dtype={"id": str})
    chosen = table["to_label"] == 1
    assert list(table["id"]) == list(full["id"])
    assert abs(chosen.sum() - 400) <= 8
    assert table.loc[chosen, "logit"].isna().all()
    assert table["probability"].isna().equals(full["x"].isna())
    table["logit"] = table["logit"].mask(chosen, full["logit"])
    options = {"labels": {"logit": "logit_llm"}, "methods": ["stacked"]}
    found = (
        debiasbench.estimate(table, "logit ~ x + d", probability="probability", **options)
        .to_frame()
        .query("method == 'stacked'")
    )
    assert (np.abs(found["estimate"] - [-0.3, 0.7, 0.5]) < 3 * found["std_error"]).all()
    with pytest.raises(InputError, match="--select must lie between"):
        debiasbench.plan(table, "logit ~ x", labels={"logit": "logit_llm"}, select=5000)


@pytest.mark.parametrize(("formula", "model"), [("z ~ I(y)", "linear"), ("y ~ z", "quantile")])
def test_a_number_that_varies_less_than_its_annotators_keeps_the_root(formula, model):
    rng = np.random.default_rng(0)
    level = rng.integers(1, 6, 6000)
    gold = np.where(rng.random((3, 6000)) < 0.4, rng.integers(1, 6, (3, 6000)), level).mean(axis=0)
    table = pd.DataFrame({"z": level + rng.normal(size=6000), "y": gold, "y_llm": level + rng.choice([-1, 0, 1], 6000)})
    whole = sample_of(table, formula, model, ["y"])
    found = [fit("stacked", draw(whole, 300, seed)) for seed in range(10)]
    assert not any(own.diagnostics.get("one_step") for own in found)
    assert_allclose(
        np.mean([own.coefficients[1] for own in found]), fit("expert-only", whole).coefficients[1], atol=0.06
    )

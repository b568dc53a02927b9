"""Models as adapters: the plain path, the kernels that are held to it, and the ordinal and quantile models."""

import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import debiasbench
from debiasbench import FitError, InputError, Model
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.samplers.optimal import Optimal
from support import ROOT, cli, draw, fit, hide, registry, run, sample_of, simulate, small_config

EQUATION_METHODS = [
    "expert-only",
    "llm-only",
    "ppi",
    "ppi++",
    "dsl:splits=2",
    "ptd",
    "pspa",
    "reppi",
    "sada",
    "stacked",
]


def plain(name):
    """The same model under another class, which the kernels do not know."""
    return type("Plain", (registry().find(Model, name),), {"__module__": __name__})()


@contextmanager
def plain_solver():
    """Turn the kernels off, and make any use of them an error."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEBIASBENCH_PLAIN_SOLVER", "1")
        patch.delattr("debiasbench.core.estimation.glm.root.GLMSystem")
        yield


@pytest.mark.parametrize("model", ["logit", "poisson", "multinomial"])
def test_one_switch_runs_whole_commands_without_the_kernels(model):
    table, question = hide(simulate(600), [model], 200), {"labels": {model: f"{model}_llm"}, "model": model}

    def results():
        methods = ["stacked", "dsl:splits=3,bias_step=true", "ppi++"]
        estimates = debiasbench.estimate(table, f"{model} ~ x", methods=methods, **question).to_frame()
        chosen = Optimal().next_round(pilot, 50, np.random.default_rng(0), np.arange(600) % 5)
        return np.append(estimates[["estimate", "ci_low", "ci_high"]], chosen.probabilities)

    pilot = sample_of(table, f"{model} ~ x", model, [model])
    tuned = results()
    with plain_solver():
        assert_allclose(results(), tuned, atol=1e-5)


@given(seed=st.integers(0, 1000), columns=st.sampled_from([1, 3, 14]), levels=st.sampled_from([2, 1000]))
def test_the_sums_over_a_matrix_are_those_over_its_rows(seed, columns, levels):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, levels))[:, rng.integers(levels, size=50)]
    weights = rng.normal(size=(2, 30, 50))
    symmetric = x @ x.T
    matrix = Matrix.find_repeats(x)
    assert_allclose(matrix.weighted_sum(matrix.collapse(weights)), weights @ x.T, atol=1e-10)
    assert_allclose(matrix.gram(matrix.collapse(weights)), np.einsum("abi,ji,ki->abjk", weights, x, x), atol=1e-10)
    assert_allclose(matrix.expand(matrix.quadratic_forms(symmetric)), np.einsum("ji,jk,ki->i", x, symmetric, x))


@settings(max_examples=120)
@given(
    seed=st.integers(0, 1000),
    model=st.sampled_from(["linear", "logit", "poisson", "multinomial"]),
    method=st.sampled_from(EQUATION_METHODS),
    terms=st.sampled_from(["group + d", "x * d", "d + x + poly(site, 12)"]),
    is_regressor=st.booleans(),
    design=st.sampled_from(["simple", "unequal", "clustered", "stratified"]),
)
def test_the_kernels_give_what_the_plain_path_gives(seed, model, method, terms, is_regressor, design):
    table, labels = simulate(2000, seed), [model, "d"][: 1 + is_regressor]
    strata = (table["x"] > 0).to_numpy() * 1
    pi = np.where(strata, 0.5, 0.3)
    rows = np.flatnonzero(np.random.default_rng([seed, 1]).random(2000) < pi)
    drawn = {"unequal": (pi,), "stratified": (pi, strata)}.get(design, ())
    whole = sample_of(table, f"{model} ~ {terms}", model, labels, cluster="site" if design == "clustered" else None)
    tuned = fit(method, whole.draw(None, rows, *drawn))
    with plain_solver():
        textbook = fit(method, whole.draw(None, rows, *drawn))
    assert_allclose(tuned.coefficients, textbook.coefficients, atol=1e-4 * textbook.std_errors.min())
    assert_allclose(tuned.covariance, textbook.covariance, rtol=1e-4, atol=1e-5 * textbook.covariance.max())
    assert_allclose((textbook.influences**2).sum(axis=1), textbook.std_errors**2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(logit=t["logit"].where(t["group"] != "c", 1)), r"separation.*'group\[T.c\]'"),
        (lambda t: t.assign(logit=t["logit"].where(t["group"] != "b")), r"singular.*'group\[T.b\]'"),
    ],
)
def test_the_plain_path_names_its_failures(spoil, message):
    with pytest.raises(FitError, match=message):
        fit("expert-only", sample_of(spoil(simulate()), "logit ~ x + group", plain("logit"), ["logit"]))


def rated(rows=1500, seed=0):
    table, rng = simulate(rows, seed), np.random.default_rng([seed, 2])
    latent, cuts = 0.7 * table["x"] + 0.5 * table["d"] + rng.logistic(size=rows), [-1.5, -0.3, 0.8, 2]
    guess = latent + 0.3 + 0.5 * (table["x"] > 0) + rng.normal(size=rows)
    return table.assign(rating=1 + np.digitize(latent, cuts), rating_llm=1 + np.digitize(guess, cuts))


def test_ordinal_matches_statsmodels():
    table = rated()
    theirs = OrderedModel(table["rating"], table[["x", "d"]], distr="logit")
    result = theirs.fit(method="newton", disp=False, cov_type="HC0")
    ours = fit("expert-only", sample_of(table, "rating ~ x + d", "ordinal", ["rating"]))
    assert ours.terms == ("x", "d", "1|2", "2|3", "3|4", "4|5")
    assert_allclose(
        ours.coefficients, [*result.params[:2], *theirs.transform_threshold_params(result.params)[1:-1]], 1e-4
    )
    assert_allclose(ours.std_errors[:3], result.bse[:3], rtol=1e-3)


def test_an_ordinal_outcome_of_words_needs_their_order():
    words, question = ["never", "rarely", "at times", "often", "always"], {"labels": {"rating": "rating_llm"}}
    table = hide(rated(), ["rating"], 400)
    worded = table.assign(**{c: table[c].map(dict(enumerate(words, 1))) for c in ("rating", "rating_llm")})
    with pytest.raises(InputError, match="have no order"):
        debiasbench.estimate(worded, "rating ~ x", model="ordinal", **question)
    worded["rating"] = worded["rating"].astype("category").cat.reorder_categories(words)
    found, expected = (
        debiasbench.estimate(t, "rating ~ x", model="ordinal", **question).to_frame() for t in (worded, table)
    )
    assert_allclose(found["estimate"], expected["estimate"])
    assert found["term"][1] == "never|rarely"


@pytest.mark.parametrize("method", EQUATION_METHODS[2:])
@pytest.mark.parametrize(("model", "outcome"), [("ordinal", "rating"), ("quantile:q=0.3", "linear")])
@pytest.mark.parametrize("is_regressor", [False, True])
def test_a_new_model_works_with_every_method_and_label_role(method, model, outcome, is_regressor):
    whole = sample_of(rated(5000), f"{outcome} ~ x + d", model, [outcome, "d"][: 1 + is_regressor])
    estimate = fit(method, draw(whole, 1000))
    assert (np.abs(estimate.coefficients - fit("expert-only", whole).coefficients) < 3.5 * estimate.std_errors).all()


@pytest.mark.parametrize(("model", "outcome"), [("ordinal", "rating"), ("quantile:q=0.3", "linear")])
def test_a_new_model_reaches_every_command(model, outcome):
    question = {"formula": f"{outcome} ~ x + d", "labels": {outcome: f"{outcome}_llm"}, "model": model}
    partly = hide(rated(), [outcome], 400)
    assert f"Model: {model}," in repr(debiasbench.estimate(partly, cluster="site", **question))
    assert debiasbench.plan(partly, select=100, **question).selection["to_label"].sum() == pytest.approx(100, abs=8)
    options = {"repetitions": 2, "jobs": 1, "tracking": False, "designs": ["uniform", "active", "stratified"]}
    board = debiasbench.compare(partly, methods=["ppi++"], **question, **options)
    assert (board.summary["failure_rate"] == 0).all()
    assert debiasbench.verify(board.folder, data=partly) == []


@pytest.fixture
def probit():
    """The plug-in that the manual shows."""
    [code] = [
        c
        for c in re.findall(r"```python\n(.*?)```", (ROOT / "docs/adapters.md").read_text("utf-8"), re.S)
        if "Probit" in c
    ]
    Path("probit.py").write_text(code, "utf-8")
    return ["probit.py"]


@pytest.mark.slow
def test_a_probit_is_one_plug_in_file(probit):
    table = simulate()
    question = {"labels": {"logit": "logit_llm"}, "model": "probit", "plugins": probit, "intervals": "published"}
    ours = debiasbench.estimate(table, "logit ~ x + d", **question).to_frame().query("method == 'dsl'")
    theirs = sm.Probit(table["logit"], sm.add_constant(table[["x", "d"]])).fit(disp=False, cov_type="HC0")
    assert_allclose(ours[["estimate", "std_error"]], np.c_[theirs.params, theirs.bse], rtol=1e-5)
    assert debiasbench.check(*probit).passed
    assert "probit" in set(debiasbench.list(plugins=probit).to_frame().query("kind == 'model'")["name"])

    table.to_csv("table.csv")
    own = {"path": "table.csv", "formula": "logit ~ x", "labels": {"logit": "logit_llm"}, "model": "probit"}
    board = run(small_config(datasets=[{"table": own}], plugins=probit, repetitions=2), jobs=2)
    assert (board.summary["failure_rate"] == 0).all()
    assert cli("leaderboard", board.folder).returncode == 0  # rendering needs no plug-in

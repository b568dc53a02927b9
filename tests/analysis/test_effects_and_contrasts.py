"""Ratios, marginal effects, predictions and hypotheses, against statsmodels and marginaleffects."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import debiasbench
from debiasbench import InputError
from debiasbench.questions.quantities.hypotheses import Contrasts
from support import cli, hide, simulate

NUMBERS = ["estimate", "std_error"]


def estimate(formula, table=None, label=None, **options):
    label = label or formula.split()[0]
    options = {"intervals": "published", "labels": {label: f"{label}_llm"}} | options
    return debiasbench.estimate(simulate() if table is None else table, formula, **options)


def records(result, method="stacked"):
    return result.to_frame().query("method == @method").set_index("term")


@pytest.mark.parametrize(("model", "fit"), [("logit", smf.logit), ("poisson", smf.poisson)])
def test_effects_and_ratios_match_statsmodels(model, fit):
    reference = fit(f"{model} ~ x + d", simulate()).fit(cov_type="HC0", disp=False)
    margins = reference.get_margeff(dummy=True)
    effects = records(estimate(f"{model} ~ x + d", model=model, quantity="effects"))
    assert list(effects.index) == ["x", "d"]
    assert_allclose(effects[NUMBERS].T, [margins.margeff, margins.margeff_se], rtol=1e-4)
    ratios = records(estimate(f"{model} ~ x + d", model=model, quantity="ratios"))
    assert_allclose(ratios[["ci_low", "ci_high"]], np.exp(reference.conf_int()), rtol=1e-4)
    assert_allclose(ratios["p_value"], reference.pvalues, atol=1e-5)


def test_effects_on_every_class_match_statsmodels():
    table = simulate().assign(code=lambda t: pd.factorize(t["multinomial"], sort=True)[0])
    margins = smf.mnlogit("code ~ x + linear", table).fit(cov_type="HC0", disp=False).get_margeff()
    found = records(estimate("multinomial ~ x + linear", quantity="effects"))
    assert list(found.index[:3]) == ["low:x", "mid:x", "top:x"]
    assert_allclose(found[NUMBERS].T, [margins.margeff.ravel(), margins.margeff_se.ravel()], rtol=2e-4)


def test_an_ordinal_models_predictions_match_statsmodels():
    table = simulate().assign(y=lambda t: t["poisson"].clip(upper=3), y_llm=lambda t: t["poisson_llm"].clip(upper=3))
    reference = OrderedModel(table["y"], table[["x", "d"]], distr="logit").fit(method="newton", disp=False)
    found = records(estimate("y ~ x + d", table, model="ordinal", quantity="predictions", at={"d": 1}))
    assert_allclose(found["estimate"], reference.predict(table[["x", "d"]].assign(d=1)).mean(), rtol=1e-4)


# From marginaleffects 0.6.0, on statsmodels' logit of this formula with HC0 errors.
MARGINALEFFECTS = [
    (
        {"quantity": "effects"},
        [(0.1468019, 0.0112707), (0.1271502, 0.0245895), (-0.0198833, 0.0297431), (-0.0217089, 0.0302266)],
    ),
    (
        {"quantity": "effects", "terms": "x", "by": "group"},
        [(0.1478794, 0.0114109), (0.1459753, 0.0114263), (0.1465616, 0.0110651)],
    ),
    ({"quantity": "predictions", "at": {"x": [-1, 1]}}, [(0.3229041, 0.0172247), (0.6318538, 0.0184641)]),
    (
        {"quantity": "predictions", "by": "group", "hypotheses": ["group=a - group=b = 0"]},
        [(0.496, 0.0209412), (0.4557957, 0.021063), (0.4684318, 0.0216345), (0.0402043, 0.0297016)],
    ),
]


@pytest.mark.parametrize(("options", "expected"), MARGINALEFFECTS)
def test_averages_match_marginaleffects(options, expected):
    assert_allclose(records(estimate("logit ~ x * d + I(x**2) + group", **options))[NUMBERS], expected, rtol=2e-4)


@pytest.mark.parametrize("terms", ["scale(x) + I(scale(x)**2)", "poly(x, 2)", "I(x - mean(x)) + I((x / sd(x))**2)"])
def test_a_statistic_of_a_column_stays_as_it_is_in_the_table(terms):
    for options in {"quantity": "effects"}, {"quantity": "predictions", "at": {"x": [0.5, 2]}}:
        found, plain = (records(estimate(f"logit ~ {own}", **options)) for own in (terms, "x + I(x**2)"))
        assert_allclose(found[NUMBERS], plain[NUMBERS], rtol=1e-4)


def test_splines_factors_and_steps(capsys):
    table = simulate().assign(year=lambda t: 2020 + t["site"] % 3)
    found = records(
        estimate("linear ~ bs(x, df=4) + C(year, Treatment(2021)) + I(site > 9)", table, quantity="effects")
    )
    assert list(found.index) == ["x", "year: 2020 vs 2021", "year: 2022 vs 2021"]
    assert found.loc["x", "estimate"] == pytest.approx(0.7, abs=0.08)
    assert "'site' enters the formula in steps" in capsys.readouterr().err


def test_the_first_difference_on_panchen(mirror):
    formula = "SendOrNot ~ countyWrong + prefecWrong + connect2b + prevalence + regionj + groupIssue"
    options = {"labels": {"countyWrong": "pred_countyWrong"}, "quantity": "effects"}
    found = records(estimate(formula, Path(mirror) / "r-dsl" / "PanChen.rdata", **options), "dsl")
    assert_allclose(found.loc["countyWrong", NUMBERS].astype(float), [-0.057, 0.048], atol=0.002)


@pytest.mark.slow
def test_an_average_over_a_labelled_regressor_is_corrected_and_has_its_noise():
    """The annotator overstates d, which would raise every prediction."""
    whole = simulate(3000).assign(linear=lambda t: t["linear"] + 4 * t["d"], d_llm=lambda t: t["d"] | (t["x"] > 0.5))
    options = {"label": "d", "quantity": "predictions", "at": {"x": 0}, "methods": ["dsl:splits=1"]}
    truth = records(estimate("linear ~ d + x", whole, **options), "expert-only")["estimate"].item()
    found = pd.concat(
        estimate("linear ~ d + x", hide(whole, ["d"], 300, seed), **options).to_frame() for seed in range(60)
    )
    for method in "dsl:splits=1", "expert-only":
        own = found[found["method"] == method]
        assert own["estimate"].mean() == pytest.approx(truth, abs=3 * own["estimate"].std() / np.sqrt(60))
        assert 0.8 < own["std_error"].mean() / np.hypot(own["estimate"].std(), 1 / np.sqrt(3000)) < 2


def test_contrasts_and_their_joint_test_match_statsmodels():
    reference = smf.ols("linear ~ x + d + C(group)", simulate()).fit(cov_type="HC0")
    hypotheses = ["x - 2*d = -0.2", "C(group)[T.b] = C(group)[T.c]"]
    result = estimate("linear ~ x + d + C(group)", hypotheses=hypotheses)
    found, tested = records(result), reference.t_test(hypotheses)
    assert_allclose(found.loc[hypotheses, ["std_error", "p_value"]].T, [tested.sd, tested.pvalue], rtol=1e-6)
    assert found.loc["joint test", "p_value"] == pytest.approx(reference.wald_test(hypotheses, scalar=True).pvalue)
    pd.testing.assert_frame_equal(result.covariance(), reference.cov_params(), check_like=True)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_a_contrast_is_guarded_as_the_same_coefficient_would_be(cluster):
    table, options = hide(simulate(), ["logit"], 120), {"intervals": "guarded", "model": "linear", "cluster": cluster}
    options |= {"methods": ["dsl", "ptd-boot"]}
    contrast = estimate("logit ~ 0 + C(d)", table, hypotheses="C(d)[1] - C(d)[0]", **options)
    for method in "expert-only", "dsl":
        coefficient = records(estimate("logit ~ d", table, **options), method).iloc[-1, 2:].astype(float)
        assert_allclose(records(contrast, method).iloc[-1, 2:].astype(float), coefficient, atol=0.004)
    assert records(contrast, "ptd-boot").iloc[-1, 2:].notna().all()


def test_a_predicted_share_stays_in_bounds_where_its_log_odds_are_open():
    table = hide(simulate().assign(logit=lambda t: t["logit"] * (t["group"] != "c")), ["logit"], 90)
    table["logit_llm"] *= (table["group"] != "c") | (table.index % 9 == 0)
    assert np.isinf(records(estimate("logit ~ group", table, intervals="guarded"))["ci_low"]).any()
    found = records(estimate("logit ~ group", table, intervals="guarded", quantity="predictions", by="group"))
    assert found.loc["group=c", "ci_low"] == 0
    assert 0.05 < found.loc["group=c", "ci_high"] < 0.25


@given(st.lists(st.integers(-9, 9), min_size=4, max_size=4).filter(any), st.floats(-1e6, 1e6))
def test_any_terms_can_be_written_in_a_hypothesis(weights, constant):
    terms = ["a", "a:b", "I(a - b)[T.x = 1]", "2020"]
    text = " + ".join(f"({w}) * {t}" for w, t in zip(weights, [*terms[:3], "`2020`"], strict=True))
    read = Contrasts.read([f"{text} = {constant}"], terms)
    assert_allclose([*read.matrix[0], *read.constants], [*weights, constant], atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hypotheses": "x - dd = 0"}, "Unknown term in --hypothesis: 'dd'"),
        ({"hypotheses": "x * d + x = 0"}, "one linear equation"),
        ({"hypotheses": "x = d = 0"}, "Cannot read the hypothesis"),
        ({"hypotheses": "__import__('os')"}, "Unknown term"),
        ({"quantity": "ratios"}, "no logarithms"),
        ({"quantity": "effect"}, "Did you mean 'effects'"),
        ({"by": "group"}, "need --quantity"),
        ({"quantity": "predictions", "at": {"site": 1}}, "Unknown variable in --at"),
        ({"quantity": "predictions", "at": {"d": "many"}}, "Unknown level 'many'"),
        ({"quantity": "predictions", "by": "linear"}, "known on every row"),
    ],
)
def test_bad_questions_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        estimate("linear ~ x + d", **options)


def test_a_constant_moves_a_shares_limits_with_it():
    table, options = hide(simulate(), ["logit"], 300), {"model": "linear", "intervals": "guarded"}
    found = records(estimate("logit ~ 1", table, hypotheses="Intercept = 0.7", **options))[
        ["ci_low", "ci_high", "p_value"]
    ]
    assert_allclose(found.iloc[1, :2], found.iloc[0, :2] - 0.7)
    assert found.iloc[1, 2] < 1e-6
    tested = debiasbench.shares(table, labels={"logit": "logit_llm"}, hypotheses="all = 0.7").to_frame()
    assert_allclose(tested.query("method == 'stacked' and `class` == '1'")["ci_low"], found["ci_low"], atol=1e-3)


def test_a_difference_names_its_levels_and_follows_the_formulas_reference():
    table = simulate().assign(year=lambda t: 2010 + 10 * t["d"], month=lambda t: t.index % 12)
    formula = "linear ~ year + C(group, Treatment('c'))"
    found = records(estimate(formula, table, quantity="effects"))
    assert list(found.index) == ["year: 2020 vs 2010", "group: a vs c", "group: b vs c"]
    assert_allclose(found["estimate"], records(estimate(formula, table))["estimate"][1:] * [10, 1, 1])
    assert list(records(estimate(formula, table, quantity="effects", terms="group: b vs c")).index) == ["group: b vs c"]
    assert "fixed effects" not in estimate(formula, table, quantity="effects", by="month").to_markdown()
    between = records(estimate(formula, table, quantity="predictions", at={"year": [2010, 2015, 2020]}, terms="year"))
    assert_allclose(np.diff(between["estimate"]), found["estimate"].iloc[0] / 2)


ODD_LEVELS = ["(30, 50]", "[deleted]", "a, x: y", "b]:x[c", "sport [live]", "z (old) | new"]


def odd_table(levels=ODD_LEVELS):
    table = hide(simulate(), ["logit", "multinomial"], 1000).assign(sub=np.resize(levels, 1500))
    classes = {"mid": "m: [1]", "top": "x"}
    return table.replace({"multinomial": classes, "multinomial_llm": classes})


def odd_estimate(table, formula, **options):
    label = formula.partition(" ")[0]
    return debiasbench.estimate(table, formula, labels={label: f"{label}_llm"}, methods=["ppi"], **options)


@pytest.mark.parametrize(
    ("formula", "term", "patterns"),
    [
        ("logit ~ x + sub", "sub", ["sub[T.{}]"]),
        ("logit ~ x * sub", "x:sub", ["x:sub[T.{}]"]),
        ("logit ~ x:sub + sub", "sub", ["sub[T.{}]"]),
        ("logit ~ d:sub + d", "d:sub", ["d:sub[T.{}]"]),
        ("logit ~ C(sub, Treatment('(30, 50]')) * C(d)", "sub:d", ["C(sub, Treatment('(30, 50]'))[T.{}]:C(d)[T.1]"]),
        ("multinomial ~ x * sub", "sub", ["m: [1]:sub[T.{}]", "x:sub[T.{}]"]),
    ],
)
def test_a_variable_names_all_of_its_dummies_whatever_its_levels_hold(formula, term, patterns):
    found = odd_estimate(odd_table(), formula, terms=term).to_frame()
    assert list(found["term"].unique()) == [pattern.format(level) for pattern in patterns for level in ODD_LEVELS[1:]]


def test_a_variable_names_its_own_effects_alone():
    def shown(*terms):
        found = odd_estimate(odd_table(), "logit ~ x + sub", quantity="effects", terms=terms, hypotheses="x = 0")
        return list(found.to_frame()["term"].unique())

    assert shown("x") == ["x", "x = 0"]
    assert shown("sub") == [*(f"sub: {level} vs (30, 50]" for level in ODD_LEVELS[1:]), "x = 0"]


@pytest.mark.parametrize("quantity", ["coefficients", "effects"])
@pytest.mark.parametrize("outcome", ["logit", "multinomial"])
def test_many_dummies_are_folded_whatever_their_levels_hold(outcome, quantity):
    table = odd_table([f"zone | ({i}, {i + 1}]: a" for i in range(12)]).rename(columns={"group": "my_sub"})
    shown = odd_estimate(table, f"{outcome} ~ x + sub + my_sub", quantity=quantity).to_latex()
    assert shown.count("fixed effects") == shown.count("\nsub fixed effects") == 1
    assert "zone" not in shown
    assert "my\\_sub" in shown


@pytest.mark.parametrize("cluster", [None, "site"])
def test_an_average_prediction_counts_the_rows_as_a_sample_like_the_mean_that_it_is(cluster):
    table = simulate(6000).assign(linear=lambda t: t["linear"] + 3 * t["x"] + t["site"] % 3, z=lambda t: t["site"] % 3)
    question = {"labels": {"linear": "linear_llm"}, "cluster": cluster, "methods": ["expert-only"]}
    mean = debiasbench.estimate(table, "linear ~ 1", **question).to_frame()
    guarded, published = (
        debiasbench.estimate(table, "linear ~ x + z", quantity="predictions", intervals=kind, **question).to_frame()
        for kind in ("guarded", "published")
    )
    assert_allclose(guarded.loc[0, NUMBERS].astype(float), mean.loc[0, NUMBERS].astype(float), rtol=0.01)
    assert published.loc[0, "std_error"] < 0.5 * guarded.loc[0, "std_error"]


def test_at_takes_a_level_with_a_comma_in_quotes():
    table = simulate().assign(band=lambda t: np.where(t["x"] > 0, "[0, 9)", "low"))
    hide(table, ["linear"], 300).to_csv("bands.csv")
    question = "bands.csv", "--formula", "linear ~ band", "--label", "linear=linear_llm", "--quantity", "predictions"
    done = cli("estimate", *question, "--at", 'band="[0, 9)", low', "--format", "json")
    assert {record["term"] for record in json.loads(done.stdout)} == {"band=[0, 9)", "band=low"}

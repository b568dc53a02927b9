"""`estimate` on the tables that users hold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import norm

import debiasbench
from debiasbench import InputError
from support import hide, simulate

NUMBERS = ["estimate", "std_error", "ci_low", "ci_high", "p_value"]


def table_of(n=300, label="logit", seed=0):
    return hide(simulate(seed=seed), [label], n, seed)


def estimate(table, formula="logit ~ x", **options):
    label = options.pop("label", formula.split()[0])
    return debiasbench.estimate(table, formula, **{"labels": {label: f"{label}_llm"}} | options)


def numbers(table, formula="logit ~ x", **options):
    return estimate(table, formula, **options).to_frame().set_index(["method", "term"])[NUMBERS].sort_index()


def said(result):
    return " ".join(repr(result).split())


R_DSL = {
    "PanChen": (
        "SendOrNot ~ countyWrong + prefecWrong + connect2b + prevalence + regionj + groupIssue",
        {"labels": {"countyWrong": "pred_countyWrong"}},
        [2.0978, -0.2617, -1.1162, -0.0788, -0.3271, 0.1253, -2.3222],
        [0.3621, 0.2230, 0.2970, 0.1197, 0.1520, 0.4566, 0.3597],
    ),
    "data_logit": (
        "Y ~ X1 + X2 + X4",
        {"labels": {"Y": "pred_Y", "X1": "pred_X1"}},
        [-0.7386, 0.2208, 0.0242, 0.2742],
        [0.1000, 0.1044, 0.0974, 0.1022],
    ),
    "data_unequal": (
        "Y ~ X1 + X2 + X3",
        {"labels": {"Y": "pred_Y"}, "probability": "sample_prob"},
        [-0.2157, 0.1073, 0.1074, -0.0449],
        [0.1185, 0.3349, 0.1086, 0.1157],
    ),
    "data_felm": (
        "log_pcap ~ log_gsp + log_pc + unemp + C(state)",
        {"labels": {"log_gsp": "pred_log_gsp"}, "cluster": "state", "assume_perfect": True},  # overwritten there
        [0.003112, 0.535715, 0.006688],
        [0.001957, 0.041858, 0.002115],
    ),
}


@pytest.mark.parametrize("name", R_DSL)
def test_dsl_matches_r(mirror, name):
    formula, options, coefficients, errors = R_DSL[name]
    found = debiasbench.estimate(
        Path(mirror) / "r-dsl" / f"{name}.rdata", formula, intervals="published", **options
    ).to_frame()
    found = found.query("method == 'dsl'")[1:4] if name == "data_felm" else found.query("method == 'dsl'")
    assert np.abs((found["estimate"] - coefficients) / errors).max() < 0.15
    assert_allclose(found["std_error"], errors, rtol=0.05)


@pytest.mark.parametrize("model", ["logit", "linear", "poisson", "multinomial"])
def test_every_family_gives_five_methods_side_by_side(model):
    result = estimate(table_of(400, model), f"{model} ~ x + C(group)", model=model if model == "poisson" else None)
    frame = result.to_frame()
    assert list(frame.columns) == ["method", "annotator", "term", *NUMBERS]
    assert list(frame["method"].unique()) == ["stacked", "expert-only", "llm-only", "dsl", "ppi++"]
    assert np.isfinite(frame[NUMBERS]).all(axis=None)
    assert f"Rows: 1,500 used, 400 with an expert label. Dropped: none. Model: {model}" in said(result)


def test_means_and_group_shares():
    table = table_of(1500).assign(year=lambda t: 2020.0 + t["d"])
    shares = numbers(table, "logit ~ 0 + C(year)", model="linear").loc["dsl", "estimate"]
    assert shares.to_dict() == pytest.approx(
        {f"C(year)[{y:.0f}]": m for y, m in table.groupby("year")["logit"].mean().items()}
    )
    assert numbers(table, "logit ~ 1", model="linear").loc[("ppi++", "Intercept"), "estimate"] == pytest.approx(
        table["logit"].mean()
    )


@given(st.integers(0, 10_000), st.booleans())
def test_swapping_the_classes_flips_the_signs_and_nothing_else(seed, is_soft):
    table = table_of(seed=seed).assign(logit_llm=lambda t: 0.1 + 0.7 * t["logit_llm"] if is_soft else t["logit_llm"])
    plain = numbers(table)
    for swapped in (
        numbers(table.assign(logit=1 - table["logit"], logit_llm=1 - table["logit_llm"])),
        numbers(table, reference=1),
    ):
        assert_allclose(
            swapped[["estimate", "ci_high", "ci_low"]], -plain[["estimate", "ci_low", "ci_high"]], atol=1e-6
        )
        assert_allclose(swapped[["std_error", "p_value"]], plain[["std_error", "p_value"]], atol=1e-5)


def test_alpha_reaches_every_interval():
    usual, narrow = numbers(table_of()), numbers(table_of(), alpha=0.2)
    assert_frame_equal(usual[["estimate", "std_error"]], narrow[["estimate", "std_error"]])
    assert_allclose(narrow["ci_high"] - narrow["ci_low"], 2 * norm.ppf(0.9) * narrow["std_error"])


@pytest.mark.parametrize(
    ("zeros", "ones", "blanks"),
    [
        (["No", "no ", "NO"], ["Yes", " yes", "YES"], ["NA", ".", ""]),
        (["0", "0.0", "False"], ["1", "1.0", "True"], [None, " ", "n/a"]),
        (["None"], ["Some"], ["NA"]),
    ],
)
def test_spellings_of_one_label_are_one_label(zeros, ones, blanks):
    table = table_of()

    def typed(column):
        spellings = [{0: zeros, 1: ones}.get(value, blanks) for value in column]
        return [options[i % len(options)] for i, options in enumerate(spellings)]

    messy = table.assign(logit=typed(table["logit"]), logit_llm=typed(table["logit_llm"]))
    assert_frame_equal(numbers(messy), numbers(table))
    messy.to_csv("messy.csv", index=False)
    assert_frame_equal(numbers("messy.csv"), numbers(table))


def test_recode_leaves_alone_an_annotator_that_needs_none():
    table = table_of().assign(one_two=lambda t: t["logit_llm"] + 1)
    labels = {"logit": ["logit_llm", "one_two"]}
    by_annotator = estimate(table, labels=labels, recode={1: 0, 2: 1}).to_frame().set_index("annotator")[NUMBERS]
    assert_allclose(by_annotator.loc["one_two"], by_annotator.loc["logit_llm"])


def test_answers_outside_the_classes_are_counted_and_their_rows_kept():
    table = table_of().astype({"logit_llm": object})
    table.loc[::50, "logit_llm"] = "As an AI, I cannot say"
    text = said(estimate(table))
    assert "1,500 used" in text
    assert "30 (2.0%)" in text


def test_a_probability_of_the_other_class_is_refused():
    table = table_of().assign(logit=lambda t: t["logit"].map({1: "abusive", 0: "fine"}))
    table["logit_llm"] = 0.1 + 0.8 * table["logit_llm"]
    with pytest.raises(InputError, match=r"probability of 'fine'.*--reference 'fine'"):
        estimate(table)
    assert "'logit_llm' is the probability of 'abusive'" in said(estimate(table, reference="fine"))


def test_twelve_labels_give_estimates_with_a_caution():
    result = estimate(table_of(12, "linear"), "linear ~ x")
    assert np.isfinite(result.to_frame()[NUMBERS]).all(axis=None)
    published = estimate(table_of(12, "linear"), "linear ~ x", intervals="published")
    assert "With 12 expert labels for 2 coefficients" in said(published)


def test_with_all_rows_labelled_every_correction_is_the_expert_fit():
    found = numbers(table_of(1500))
    for name in ("dsl", "ppi++"):
        assert_frame_equal(found.loc[name], found.loc["expert-only"])


def test_a_constant_annotator_does_no_harm_to_validity():
    result = estimate(table_of().assign(logit_llm=1))
    found = result.to_frame().set_index(["method", "term"])
    assert "llm-only (logit_llm) has no estimate (separation" in said(result)
    assert_allclose(found.loc["ppi++", "std_error"], found.loc["expert-only", "std_error"], rtol=0.1)
    # DSL's learner sees only the annotator, so it stays valid but does lose precision on the slope.
    assert (np.abs(found.loc["dsl", "estimate"] - [-0.05, 0.7]) < 3 * found.loc["dsl", "std_error"]).all()


def test_a_perfect_annotator_is_as_good_as_labelling_everything():
    full = simulate().assign(logit_llm=lambda t: t["logit"])
    found, census = (
        numbers(table, assume_perfect=True, intervals="published") for table in (hide(full, ["logit"], 300), full)
    )
    census = census.loc["expert-only"]
    assert_allclose(found.loc["dsl"], census, rtol=1e-4, atol=1e-9)
    assert_allclose(found.loc["ppi++", "std_error"], census["std_error"], rtol=0.05)


def test_a_rare_class_may_be_missing_from_a_fold():
    table = table_of(300, "multinomial")
    first = table["multinomial"].first_valid_index()
    table.loc[[first, first + 1], "multinomial_llm"] = table.loc[first, "multinomial"] = "rare"
    found = numbers(table, "multinomial ~ 1").loc["dsl"]
    assert np.isfinite(found).all(axis=None)
    assert found.loc["rare:Intercept", "estimate"] < -3


def spoil(column, row, value):
    def spoilt(table):
        table = table.astype({column: object})
        table.loc[row, column] = value
        return table

    return spoilt


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(logit=np.nan), {}, "'logit' has no expert labels"),
        (lambda t: t.assign(logit=t["logit"] * 0), {}, "one class only"),
        (spoil("x", 7, "unknown"), {}, r"'x' has 'unknown' in row 7.*C\(x\)"),
        (spoil("logit", 7, "unsure"), {}, "'logit' has 'unsure' in row 7"),
        (spoil("site", 7, None), {"cluster": "site"}, "'site' has no value in row 7"),
        (spoil("p", 7, 0), {"probability": "p"}, r"'p' has '0' in row 7.*\(0, 1\]"),
        (spoil("p", 7, 1.5), {"probability": "p"}, "'p' has '1.5' in row 7"),
        (lambda t: t.assign(p=0.5), {"probability": "p"}, "imply about 750 expert labels, but the table has 300"),
        (lambda t: t.assign(p=0.05), {"probability": "p", "cluster": "site"}, "imply about 75 "),
        (lambda t: t, {"formula": "poisson ~ x"}, "--model multinomial, poisson or linear"),
        (lambda t: t, {"reference": "yes"}, "Unknown reference class 'yes'"),
        (lambda t: t, {"alpha": 95}, "--alpha"),
        (lambda t: t, {"clusters": "site"}, "Did you mean 'cluster'"),
        (lambda t: t, {"methods": ["bals"]}, "bals .* is not applicable: it needs a linear model"),
        (lambda t: t.assign(g=t["group"]), {"formula": "logit ~ group + g"}, r"\[T.[bc]\]'.* are collinear"),
        (
            lambda t: t.assign(logit=(t["x"] > 0).where(t["logit"].notna()), logit_llm=t["x"] > 0),
            {"assume_perfect": True, "methods": ["dsl", "ppi++"]},
            "separation: .* along 'x'",
        ),
        (
            lambda t: t.assign(poisson=t["poisson"] * (t["group"] != "b"), poisson_llm=t["poisson"]),
            {"formula": "poisson ~ group", "model": "poisson"},
            r"separation: .* along 'group\[T.b\]'",
        ),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    with pytest.raises(InputError, match=message):
        estimate(change(table_of().assign(p=0.2)), **options)


def test_dropping_rows_keeps_clusters_and_probabilities_aligned():
    table = simulate().assign(p=lambda t: np.where(t["d"], 0.4, 0.2))
    table["logit"] = table["logit"].where(np.random.default_rng(1).random(len(table)) < table["p"])
    holed = table.assign(x=table["x"].mask(table.index % 7 == 0))
    options = {"cluster": "site", "probability": "p"}
    assert_frame_equal(numbers(holed, **options), numbers(holed.dropna(subset="x").reset_index(), **options))
    assert "Dropped: 215 for a missing 'x'" in said(estimate(holed, **options))


def test_a_group_with_no_expert_label_gets_no_corrected_estimate():
    table = table_of().assign(logit=lambda t: t["logit"].mask(t["site"] == 7), lone=lambda t: t["site"] == 7)
    result = estimate(table, "logit ~ x + lone")
    assert list(result.to_frame().query("term == 'lone'")["method"]) == ["llm-only"]
    assert "cannot correct 'lone'" in said(result)


def test_the_users_frame_is_left_as_it_was():
    table = table_of().astype({"x": str})
    before = table.copy()
    estimate(table, recode={0: 0})
    assert_frame_equal(table, before)


@pytest.mark.parametrize(
    "formula",
    [
        "I(linear - linear.mean()) ~ x",
        "scale(linear) ~ x",
        "x ~ I(linear > linear.median())",
        "x ~ linear.rank()",
        "x ~ poly(linear, 2)",
    ],
)
def test_a_statistic_of_a_partly_known_label_is_refused(formula):
    with pytest.raises(InputError, match="statistic of all of 'linear'"):
        estimate(table_of(300, "linear"), formula, label="linear")


def test_a_statistic_of_a_covariate_beside_a_label_is_fine():
    table = table_of(300, "d")
    centred = numbers(table, "linear ~ I(d * (x - x.mean())) + scale(x)", label="d")
    by_hand = numbers(table.assign(c=table["x"] - table["x"].mean()), "linear ~ I(d * c) + scale(x)", label="d")
    assert_allclose(centred, by_hand)


def test_a_covariate_in_huge_units_keeps_its_interval():
    plain, huge = numbers(table_of()), numbers(table_of().assign(x=lambda t: t["x"] * 1e12))
    assert_allclose(huge.loc["dsl", "p_value"], plain.loc["dsl", "p_value"], rtol=1e-3)


def test_fixed_effects_of_the_clusters_get_no_standard_errors_and_are_not_scored():
    question = {"labels": {"linear": "linear_llm"}, "cluster": "site"}
    found = numbers(table_of(700, "linear"), "linear ~ x + C(group) + C(site)", **question).loc["dsl"]
    assert set(found.dropna().index) == {"x", "C(group)[T.b]", "C(group)[T.c]"}
    assert found["estimate"].notna().all()
    quiet = {"experts": [700], "repetitions": 2, "jobs": 1, "tracking": False}
    assert debiasbench.compare(simulate(), "linear ~ x + C(site)", **question | quiet).stored.cases[0].terms == ["x"]


@pytest.mark.parametrize(
    "answers",
    [
        lambda t: t.index % 101,
        lambda t: t.index % 6,
        lambda t: 2 * t["logit_llm"] - 1,
    ],
)
def test_an_annotator_on_another_scale_has_no_uncorrected_fit_although_it_has_zeros_and_ones(answers):
    result = estimate(table_of().assign(logit_llm=answers))
    assert "llm-only" not in set(result.to_frame()["method"])
    assert "would answer on the annotator's scale" in said(result)


def test_a_stray_answer_does_not_decide_whether_a_column_is_recoded():
    table = table_of().assign(logit_llm=lambda t: t["logit_llm"].mask(t.index == 3, 2))
    assert_frame_equal(numbers(table, recode={1: 0, 2: 1}), numbers(table))
    flipped = table_of().assign(logit_llm=lambda t: 1 - t["logit_llm"])
    assert_frame_equal(numbers(flipped, recode={1: 0, 0: 1, 9: "unclassified"}), numbers(table_of()))


def test_a_class_that_only_the_annotator_gives_is_named():
    table = table_of(300, "multinomial").assign(multinomial=lambda t: t["multinomial"].replace("top", None))
    assert "also answers 'top', which no expert did" in said(estimate(table, "multinomial ~ x", assume_random=True))
    table["multinomial"] = pd.Categorical(table["multinomial"], ["low", "mid", "top"])
    with pytest.raises(InputError, match="Missing class: no expert row has multinomial = 'top'"):
        estimate(table, "multinomial ~ x")


def test_a_reference_class_that_two_labels_share_must_name_its_variable():
    table, labels = hide(simulate(), ["logit", "d"], 400), {"logit": "logit_llm", "d": "d_llm"}
    with pytest.raises(InputError, match="--reference d=1"):
        estimate(table, "logit ~ d", labels=labels, reference=1)
    plain, flipped = (numbers(table, "logit ~ d", labels=labels, reference=r).loc["dsl"] for r in (None, {"d": 1}))
    assert flipped.loc["d[T.0]", "estimate"] == pytest.approx(-plain.loc["d", "estimate"], rel=1e-3)


def test_a_method_that_is_biased_by_design_says_so():
    assert "stacked-shrink is biased by design" in said(estimate(table_of(), methods=["stacked-shrink"]))


def test_the_users_table_is_not_modified():
    table = hide(simulate(), ["logit"], 300).astype({"x": str})
    table["logit_llm"] += 1
    before = table.copy()
    numbers(table, "logit ~ x + group", recode={1: 0, 2: 1})
    assert_frame_equal(table, before)


def test_a_wide_trial_raises_no_warning_from_pandas():
    rng = np.random.default_rng(0)
    wide = {f"x{i}": rng.normal(size=600) for i in range(110)}
    pd.DataFrame(wide | {"y": rng.normal(size=600), "z": rng.integers(2, size=600)}).to_csv("wide.csv")
    found = debiasbench.estimate("wide.csv", f"y ~ {' + '.join(wide)}", treatment="z", treatment_probability=0.5)
    assert set(found.to_frame()["term"]) == {"z"}


@pytest.mark.parametrize(
    ("method", "label", "is_warned"),
    [("pspa", "linear", False), ("pspa", "d", True), ("pspa:weights=influences", "d", False), ("bals", "d", True)],
)
def test_a_known_failure_is_noted_only_where_it_applies(method, label, is_warned):
    table = hide(simulate(), [label], 300)
    result = debiasbench.estimate(table, "linear ~ x + d", labels={label: f"{label}_llm"}, methods=[method])
    assert any("may be wrong" in note for note in result.notes) == is_warned

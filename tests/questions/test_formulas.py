"""A formula answers the question that it spells, or is refused with a remedy."""

import tracemalloc
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import Formula, model_matrix
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import InputError
from debiasbench.questions.formula.functions import FUNCTIONS
from debiasbench.questions.formula.terms import parse_formula
from support import fit, hide, sample_of, simulate


@cache
def table():
    frame = simulate(400)
    return frame.assign(
        **{
            "my age": frame["site"] + 18.0,
            "gdp.pc": np.exp(frame["x"]),
            "score-x": frame["poisson"],
            "class": frame["d"],
        },
        wave=frame["site"] % 3 + 1,
        a=np.where(frame["d"], "yes", "no"),
        b=np.where(frame["logit"], "yes", "no"),
    )


def design(terms):
    """The matrix of a formula's right side, by column name."""
    regressors = sample_of(table(), f"linear ~ {terms}", "linear", ["linear"]).design.regressors
    return pd.DataFrame(regressors.columns({}).T, columns=regressors.names)


@pytest.mark.parametrize(
    "terms",
    [
        "0 + C(wave) + group:x",
        "C(wave)*group*x - C(wave):group:x",
        "(x + d + group)**2",
        "group/x + a:b",
        "x %in% group",
        "C(group, Treatment('b')) + C(wave, contr.treatment(base=3))",
        "C(group, levels=['c', 'a', 'b']) + C(wave, Sum) + C(x > 0)",
        "C(group, contr.helmert) + C(wave, contr.poly)",
        "C(group, {'b - a': [-1, 1, 0], 'c - a': [-1, 0, 1]})",
        "poly(x, 3) + bs(site, df=4):d + cr(poisson, df=3) - 1",
        "scale(x) + center(site) + np.log(`my age`) + {x*site} + I(x**2) + gdp.pc",
        'I((x > 0) & (group == "a")) + I(group.isin(["a", "b"])) + I(site - site.mean()) + x.abs()',
        "np.where(x > 0, site, 0) + I(site // 7 % 2) + I(-x**2) + site.clip(10, 20) + Q('my age')",
    ],
)
def test_columns_and_their_names_are_formulaics(terms):
    expected = model_matrix(terms, table(), context={})
    assert list(design(terms)) == list(expected)
    assert_allclose(design(terms), expected.astype(float), atol=1e-7)


NAMES = st.sampled_from(["x", "d", "group", "site", "a"])
SUMS = st.recursive(
    NAMES,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+*:/"), inner),
        st.builds("({} + {})".format, inner, inner),
        st.builds("({} + x + d)**2".format, inner),
    ),
    max_leaves=7,
)


@settings(max_examples=200)
@given(SUMS)
def test_operators_expand_as_in_formulaic(terms):
    try:
        found = parse_formula(f"linear ~ {terms}", table().columns).right.terms
    except InputError as error:
        refusal = str(error)
    else:
        assert [":".join(term) or "1" for term in found] == list(map(str, Formula(terms)))
        return
    assert "times itself" in refusal


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("0 + x - 1", ["x"]),
        ("x - 1 - 0", ["", "x"]),
        ("x + d - -site +- d", ["", "x", "site"]),
        ("(1 + x):d + d", ["", "d", "x:d"]),
        ("0 + (x + d + site)^9999", ["x", "d", "site", "x:d", "x:site", "d:site", "x:d:site"]),
        ("0 + x | site", ["", "x"]),
    ],
)
def test_signs_intercepts_and_powers(terms, expected):
    found = parse_formula(f"linear ~ {terms}", table().columns).right.terms
    assert [":".join(term) for term in found] == expected


def test_a_sum_may_be_longer_than_pythons_recursion_limit():
    names = [f"x{i}" for i in range(1200)]
    assert parse_formula("y ~ " + " + ".join(names), ["y", *names]).right.columns == tuple(names)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("I((a == 'yes') + (b == 'yes'))", lambda t: t["d"] + t["logit"]),
        ("I((a == 'yes') - (b == 'YES'))", lambda t: t["d"] - t["logit"]),
        ("I(x > 0 & site < 30 | !d)", lambda t: ((t["x"] > 0) & (t["site"] < 30)) | (t["d"] == 0)),
        ("I(group %in% c('a', 'b'))", lambda t: t["group"] != "c"),
        ("I(2 * x^2 + 1)", lambda t: 2 * t["x"] ** 2 + 1),
        ("I(10 < site <= 20)", lambda t: t["site"].between(11, 20)),
        ("sqrt(site)", lambda t: t["site"] ** 0.5),
        ("log(gdp.pc, base=2)", lambda t: t["x"] / np.log(2)),
        ("exp10(d)", lambda t: 1 + 9 * t["d"]),
        ("ifelse(class == TRUE, x, 0)", lambda t: t["d"] * t["x"]),
        ("I((X - mean(x)) / sd(x))", lambda t: (t["x"] - t["x"].mean()) / t["x"].std()),
        ("group.map({'a': 1, 'b': 5, 'c': 2})", lambda t: t["group"].map({"a": 1, "b": 5, "c": 2})),
        ("multinomial.str.contains('o')", lambda t: t["multinomial"] != "mid"),
        ("I(a == b)", lambda t: t["d"] == t["logit"]),
    ],
)
def test_expressions_mean_what_they_do_in_r(terms, expected):
    assert_allclose(design(f"0 + {terms}").iloc[:, 0], expected(table()), atol=1e-7)


@pytest.mark.parametrize(
    ("spelt", "plain"),
    [
        ("factor(wave)", "C(wave)"),
        ("as.factor(wave) - 1", "0 + C(wave)"),
        ("relevel(factor(group), ref = 'b')", "C(group, Treatment('b'))"),
        ("factor(wave, levels = c(3, 1, 2))", "C(wave, Treatment(3))"),
        ("(x + d + site)^2", "x + d + site + x:d + x:site + d:site"),
    ],
)
def test_spellings_from_r(spelt, plain):
    assert_allclose(design(spelt), design(plain), atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("linear ~ I(x + __import__('os').mkdir('ran'))", r"cannot use __import__\(\)"),
        ("linear ~ I(x + np.save('ran', x))", r"cannot use np.save\(\)"),
        ("linear ~ x.to_csv('ran')", r"cannot use .to_csv\(\)"),
        ("linear ~ I(x.__class__)", "Unknown column"),
        ("linear ~ I([open('ran', 'w') for i in x])", r"cannot use open\(\)"),
        ("linear ~ I('a' * 10**12 + x)", "needs a number"),
        ("linear ~ I(9**9**9**9 * x)", "not a finite number"),
        ("x ~ I(linear.shift(1, fill_value=0))", "row by row"),
        ("x ~ linear.rolling(3, min_periods=1).mean()", "row by row"),
        ("x ~ I(linear.groupby(site).transform('mean'))", "row by row"),
        ("x ~ I(linear / sum(linear))", "statistic of all of 'linear'"),
        ("linear - x ~ 1", r"I\(linear - x\)"),
        ("linear / site ~ 1", r"I\(linear / site\)"),
        ("-linear ~ 1", r"I\(-linear\)"),
        ("linear > 0 ~ x", r"I\(linear > 0\)"),
        ("linear ~ x - site", r"I\(a - b\)"),
        ("linear ~ d:(x - 1)", "outside any brackets"),
        ("linear ~ x + 0:x", r"I\(2 \* x\)"),
        ("linear ~ x*-d", "Expected a column"),
        ("linear ~ x^(1/2)", "is not a power"),
        ("linear ~ 2:x", r"I\(2 \* x\)"),
        ("linear ~ x > 0", r"I\(x > 3\)"),
        ("linear ~ x^2", r"I\(x\*\*2\)"),
        ("linear ~ x + log(gdp.pc)**2", r"I\(x\*\*2\)"),
        ("linear ~ x*x", r"I\(x\*\*2\)"),
        ("linear ~ C(group, levels=['a', 'b'])", "leave out 'c'"),
        ("linear ~ C(group, levels=['a', 'b', 'c', 'd'])", "Unknown level 'd'"),
        ("linear ~ I(multinomial.isin(['low', 'tops']))", "Did you mean 'top'"),
        ("linear ~ I(x == 'yes')", "compares numbers with the word"),
        ("linear ~ I(group * x)", "is no number"),
        ("linear ~ x.fillna(0)", "dropped"),
        ("relevel(linear, 1) ~ x", "--reference"),
        ("linear ~ .", "Name each term"),
        ("linear ~ x + offset(log(site))", r"I\(count / exposure\)"),
        ("linear ~ score-x", "`score-x`"),
        ("linear ~ My Age", "`my age`"),
        ("linear ~ center(sit)", "Did you mean 'site'"),
        ("linear ~ x + (1 | site)", "--cluster"),
        ("linear ~ I(a == “yes”)", "straight quotes"),
        ("x + linear", "outcome ~ terms"),
        ("linear ~ x +", "Cannot read"),
        ("linear ~ " + "(" * 5000 + "x" + ")" * 5000, "brackets"),
    ],
    ids=lambda text: text[:40],
)
def test_a_formula_that_would_be_misread_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        sample_of(table(), formula, "linear", ["linear"])
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("terms", "cell"), [("C(wave)*a", "a = 'yes'"), ("x + C(wave)*d", "d = '1'")])
def test_an_empty_cell_is_named(terms, cell):
    with pytest.raises(InputError, match=rf"empty cell: no row has C\(wave\) = '3' and {cell}\."):
        sample_of(table().query("wave < 3 or d == 0"), f"linear ~ {terms}", "linear", ["linear"])


@pytest.mark.parametrize(
    ("formula", "model", "label"),
    [
        ("linear ~ C(x * 2)", "linear", "linear"),
        ("linear ~ C(site):C(topic):group", "linear", "linear"),
        ("linear ~ poly(x, 50000)", "linear", "linear"),
        ("linear ~ " + "*".join(f"I(x > {i / 40})" for i in range(40)), "linear", "linear"),
        ("linear ~ C(topic) + C(site)", "linear", "topic"),
        ("C(topic) ~ C(site)", "multinomial", "topic"),
    ],
    ids=lambda text: text[:30],
)
def test_limits_count_what_would_be_allocated(formula, model, label):
    large = simulate(100_000).assign(topic=lambda t: t.index % 50, topic_llm=lambda t: t.index % 50)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            sample_of(large, formula, model, [label])
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


def ratings():
    frame, rng = simulate(), np.random.default_rng(1)
    frame["rating"] = (3 + frame["linear"]).round().clip(1, 5)
    frame["rating_llm"] = (
        (frame["rating"] + rng.choice([-1, 0, 0, 0, 0, 1], len(frame))).clip(1, 5).mask(frame.index < 20)
    )
    return hide(frame, ["rating", "multinomial"], 300)


@pytest.mark.parametrize(
    ("formula", "label", "condition", "model"),
    [
        ("I(rating >= 4) ~ x", "rating", lambda r, t: r >= 4, "logit"),
        ("I(rating.isin([1, 5]) | (rating == 3)) ~ 1", "rating", lambda r, t: r % 2 == 1, "linear"),
        ("poisson ~ I(rating >= 4) + x", "rating", lambda r, t: r >= 4, "linear"),
        ("poisson ~ C(rating > 3 + x) * x", "rating", lambda r, t: r > 3 + t["x"], "poisson"),
        ("poisson ~ C(rating // 2)", "rating", lambda r, t: r // 2, "linear"),
        ("I(multinomial == 'top') ~ x", "multinomial", lambda r, t: r == "top", "logit"),
    ],
)
def test_a_threshold_on_a_label_gives_what_ready_made_columns_give(formula, label, condition, model):
    frame = ratings()
    for suffix in "", "_llm":
        frame[f"ready{suffix}"] = (
            condition(frame[label + suffix], frame).astype(float).where(frame[label + suffix].notna())
        )
    [factor] = [word for word in formula.replace(" + x", "", "C(rating >" not in formula).split(" ~ ") if label in word]
    ready = formula.replace(factor.removesuffix(" * x"), "C(ready)" if factor.startswith("C(") else "ready")
    methods = ["ppi", "ppi++", "dsl", "stacked", "ptd", "pspa", "reppi", "sada", "bals"]
    found, expected = (
        debiasbench.estimate(frame, text, labels={name: f"{name}_llm"}, model=model, methods=methods).to_frame()
        for text, name in [(formula, label), (ready, "ready")]
    )
    assert list(found["method"]) == list(expected["method"])
    assert_allclose(found[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=1e-6)


def test_a_covariates_statistic_beside_a_numeric_label_is_that_of_the_whole_table():
    frame = hide(simulate(), ["poisson"], 300).assign(c=lambda t: t["x"] - t["x"].mean())
    found, expected = (
        fit("ppi++", sample_of(frame, f"linear ~ I(poisson * {x})", "linear", ["poisson"]))
        for x in ("(x - x.mean())", "c")
    )
    assert_allclose(found.coefficients, expected.coefficients)


PIECES = [
    *"()[]{},:~+-*/^&|!<>=.'\"`\\01 ",
    "**",
    "==",
    "%in%",
    "2.5",
    "1e999",
    "'a'",
    "'yes'",
    "True",
    "levels=",
    "Sum",
]
PIECES += ["x", "d", "group", "logit", "poisson", "`my age`", "gdp.pc", *(f"{name}(" for name in FUNCTIONS)]
ARGUMENTS = st.recursive(
    st.sampled_from(
        ["x", "d", "group", "poisson", "multinomial", "0", "2", "-1", "1e9", "'a'", "None", "[1, 2]", "Sum"]
    ),
    lambda inner: st.builds(
        lambda name, given: (
            f"({given[0]}){name}({', '.join(given[1:])})"
            if name.startswith(".")
            else f"{name}({', '.join(given)})"
            if name[0].isalpha()
            else f"({f' {name} '.join(given)})"
        ),
        st.sampled_from(sorted(FUNCTIONS)),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=5,
)


@settings(max_examples=500)
@given(
    st.one_of(
        st.text(),
        st.lists(st.sampled_from(PIECES)).map(lambda pieces: "linear ~ " + "".join(pieces)),
        st.builds("linear ~ poisson:x + multinomial + {}".format, ARGUMENTS),
        st.builds("{} ~ poisson + multinomial + linear".format, ARGUMENTS),
    )
)
@example("linear ~ I(x)(")
def test_any_formula_gives_a_finite_design_or_an_input_error(formula):
    with suppress(InputError):
        used = parse_formula(formula, table().columns).columns
        labels = [name for name in ("linear", "poisson", "multinomial") if name in used]
        sample = sample_of(hide(table(), labels, 200), formula, "linear", labels)
        assert np.isfinite(sample.design.regressors.average(sample.annotation.values)).all()

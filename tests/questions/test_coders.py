"""Several coders, in rows or columns, and samples that users stratified themselves."""

import numpy as np
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench import InputError
from debiasbench.core.diagnostics.reliability import krippendorff_alpha
from support import cli, flip, hide, simulate

# The worked example of Krippendorff (2011), "Computing Krippendorff's alpha-reliability": four coders, twelve units.
EXAMPLE = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


@pytest.mark.parametrize(("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)])
def test_alpha_has_its_published_values(level, alpha):
    units, values = np.transpose([(unit, int(v)) for row in EXAMPLE for unit, v in enumerate(row) if v != "."])
    assert krippendorff_alpha(units, values * 1.0, level, np.ones(len(units))) == pytest.approx(alpha, abs=5e-4)


@given(st.lists(st.lists(st.integers(0, 1), min_size=2, max_size=4), min_size=1, max_size=8))
def test_with_two_values_alpha_is_the_same_at_every_level(ratings):
    units = np.repeat(np.arange(len(ratings)), list(map(len, ratings)))
    found = [
        krippendorff_alpha(units, np.concatenate(ratings) * 1.0, level, 1.0 + units)
        for level in ("nominal", "ordinal", "interval")
    ]
    assert found == pytest.approx([found[0]] * 3)


@pytest.fixture
def coded():
    """Three coders in columns a, b and c, on 200 of 1,500 rows."""
    rng, table = np.random.default_rng(0), hide(simulate(), ["logit", "linear"], 200)
    table[list("abc")] = np.transpose([flip(table["logit"], 0.1, rng) for _ in range(3)])
    return table.assign(item=table.index + 1)


def estimate(table, formula="y ~ x", llm="logit_llm", **options):
    return debiasbench.estimate(table, formula, labels={"y": llm}, **options)


def in_rows(table):
    long = table.melt(["item", "x", "logit_llm"], list("abc"), value_name="y").sort_values("item", kind="stable")
    return long[long["y"].notna() | (long["variable"] == "a")]


def test_gold_is_the_majority_in_columns_or_in_rows(coded):
    expected = estimate(coded.assign(y=coded[list("abc")].median(axis=1))).to_frame()
    wide, long = estimate(coded, coders={"y": list("abc")}), estimate(in_rows(coded), id="item")
    assert_frame_equal(wide.to_frame(), expected)
    assert_frame_equal(long.to_frame(), expected)
    assert 0.55 < wide.reliability["y"] == pytest.approx(long.reliability["y"])
    coded.to_csv("coded.csv")
    done = cli("estimate", "coded.csv", "--formula", "y ~ x", "--label", "y=logit_llm", "--coders", "y=a,b,c")
    assert f"Krippendorff's alpha (nominal) for 'y' is {wide.reliability['y']:.3f}, on the 200 documents" in done.stderr


@pytest.mark.parametrize("formula", ["y ~ 1", "I(y == 1) ~ 1"])
def test_a_tie_is_kept_as_shares(coded, formula):
    found = estimate(coded, formula, coders={"y": list("ab")}, model="linear")
    assert found.sample.n_expert == 200
    assert_allclose(found.to_frame().query("method == 'expert-only'")["estimate"], coded[list("ab")].mean(axis=None))
    assert f"on {(coded['a'] + coded['b'] == 1).sum()} that tie" in " ".join(repr(found).split())


def test_ties_among_several_classes_work_in_every_role_and_command():
    table = hide(simulate(), ["multinomial"], 300).assign(a=lambda t: t["multinomial"])
    table["b"] = table["a"].mask((table.index % 5 == 0) & table["a"].notna(), "top")
    options = {"llm": "multinomial_llm", "coders": {"y": ["a", "b"]}}
    shares = estimate(table, "I(y == 'top') ~ 1", model="linear", **options).to_frame().set_index("method")
    assert shares.loc["expert-only", "estimate"] == pytest.approx((table[["a", "b"]].dropna() == "top").mean(axis=None))
    for formula in "y ~ x", "linear ~ y":
        assert estimate(table, formula, **options).to_frame()["std_error"].notna().all()
    question = {"labels": {"y": options.pop("llm")}, **options}
    assert (
        debiasbench.diagnose(table, "y ~ x", **question)
        .to_frame()
        .query("measure.str.startswith('count')")["value"]
        .sum()
        == 300
    )
    board = debiasbench.compare(
        table.dropna(), "y ~ x", experts=[150], repetitions=2, jobs=1, tracking=False, **question
    )
    assert "Krippendorff" in (board.folder / "leaderboard.md").read_text("utf-8")


def test_numbers_are_averaged_and_a_coder_may_skip(coded):
    table = coded.assign(a=coded["linear"] + 1, b=coded["linear"].where(coded.index % 2 == 0))
    expected = estimate(table.assign(y=table[["a", "b"]].mean(axis=1)), llm="linear_llm").to_frame()
    assert_frame_equal(estimate(table, llm="linear_llm", coders={"y": ["a", "b"]}).to_frame(), expected)


@pytest.mark.parametrize("model", ["logit", "linear"])
def test_coders_columns_may_have_value_labels(coded, model):
    names = {0: "no", 1: "yes"}
    pyreadstat.write_sav(coded, "coded.sav", variable_value_labels=dict.fromkeys("abc", names))
    found, expected = (
        estimate(data, coders={"y": list("abc")}, model=model).to_frame() for data in ("coded.sav", coded)
    )
    assert_frame_equal(found, expected)


@pytest.mark.parametrize("columns", [["item", "logit_llm", "y"], ["x", "logit_llm", "y"]])
def test_copies_do_not_count_as_labels_without_the_id(coded, columns):
    formula = "y ~ x" if "x" in columns else "y ~ 1"
    with pytest.raises(InputError, match=r"67% of the expert rows share .* with --id"):
        estimate(in_rows(coded)[columns], formula)


def test_ids_of_groups_are_no_documents(coded):
    table = coded.assign(y=coded["a"], user_id=coded["site"])
    assert estimate(table).sample.n_total == 1500
    with pytest.raises(InputError, match="Only the experts' labels may differ"):
        estimate(table, id="user_id")


def forty_per_answer():
    table = simulate(3000).assign(llm=lambda t: 1 * (t["linear_llm"] > 1.5))
    return table.assign(y=table["logit"].where(table.groupby("llm").cumcount() < 40))


def test_strata_give_the_textbook_estimate():
    table = forty_per_answer()
    groups, sizes = table.groupby("llm")["y"], table["llm"].value_counts(normalize=True).sort_index()
    found = estimate(table, "y ~ 1", "llm", model="linear", strata=["llm"], intervals="published").to_frame()
    expert = found.set_index("method").loc["expert-only"]
    assert expert["estimate"] == pytest.approx(sizes @ groups.mean())
    assert expert["std_error"] == pytest.approx(np.sqrt(sizes**2 @ groups.var(ddof=1) / 40), rel=0.002)
    with pytest.raises(InputError, match="--strata"):
        estimate(table, "y ~ 1", "llm", model="linear")


def test_strata_cross_and_each_needs_a_label():
    table = forty_per_answer().sample(frac=1, random_state=0)
    share = table.groupby(["llm", "d"])["y"].transform(lambda y: y.notna().mean())
    assert_allclose(estimate(table, llm="llm", strata=["llm", "d"]).sample.probabilities, share)
    with pytest.raises(InputError, match=r"No expert labelled any of the \d+ rows with site = '\d+'"):
        estimate(table, llm="llm", strata=["site"])


def test_codes_that_are_compared_are_voted_on_and_not_averaged():
    table = hide(simulate(), ["multinomial"], 300).assign(a=lambda t: t["multinomial"])
    table["b"] = table["a"].mask((table.index % 3 == 0) & table["a"].notna(), "top")
    codes = table.assign(**{c: table[c].map({"low": 1, "mid": 2, "top": 3}) for c in ("a", "b", "multinomial_llm")})
    options = {"llm": "multinomial_llm", "coders": {"y": ["a", "b"]}, "model": "linear"}
    words, numbers = estimate(table, "I(y == 'mid') ~ 1", **options), estimate(codes, "I(y == 2) ~ 1", **options)
    assert_frame_equal(words.to_frame(), numbers.to_frame())
    assert words.reliability == numbers.reliability


def test_another_cluster_does_not_hide_copies(coded):
    long = in_rows(coded).assign(firm=lambda t: t["item"] % 40)
    with pytest.raises(InputError, match="share their 'item'"):
        estimate(long, cluster="firm")
    assert estimate(long, cluster="item").sample.n_expert == 600

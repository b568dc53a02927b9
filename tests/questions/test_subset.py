"""Subsets by a covariate or by a label, against statsmodels on the rows inside and against known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import InputError
from support import cli, flip, hide

ECONOMY = "topic == 'economy'"
LABELS = {"tone": "tone_llm", "topic": "topic_llm"}


def posts(rows=3000, seed=0):
    """Simulated posts. Tone rises with x on the economy alone, and the annotator misses negative posts on it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    topic = rng.choice(["economy", "health", "sport"], rows, p=[0.4, 0.3, 0.3])
    tone = (rng.logistic(size=rows) < np.where(topic == "economy", x - 0.5, 1 - x)).astype(int)
    is_missed = rng.random(rows) < np.where(tone, 0.05, 0.3)
    return pd.DataFrame(
        {
            "x": x,
            "party": rng.choice(["left", "right"], rows),
            "likes": x * (topic == "economy") + rng.normal(size=rows),
            "topic": topic,
            "tone": tone,
            "topic_llm": np.where(is_missed, rng.choice(["health", "sport"], rows), topic),
            "tone_llm": flip(tone, 0.1, rng),
        }
    )


def verdicts(rows=2000, seed=0, outside="N/A"):
    """Simulated verdicts, of which 30% do not apply. The judge passes some of those."""
    rng = np.random.default_rng(seed)
    human = rng.choice(["pass", "fail", outside], rows, p=[0.56, 0.14, 0.3])
    judge = np.where(rng.random(rows) < 0.15, "pass", human)
    return pd.DataFrame({"human": human, "judge": judge, "model": rng.choice(["a", "b"], rows)})


def of(method, result, column="estimate"):
    return result.to_frame().query("method == @method")[column].to_numpy()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(["linear", "logit"]))
def test_the_experts_and_the_annotator_alone_fit_the_rows_that_each_puts_inside(seed, model):
    table = hide(posts(1000, seed), LABELS, 300)
    found = debiasbench.estimate(table, "tone ~ x", labels=LABELS, subset=ECONOMY, model=model, intervals="published")
    fit = smf.ols if model == "linear" else smf.logit
    experts = fit("tone ~ x", table.query(ECONOMY)).fit(cov_type="HC0", disp=0)
    assert_allclose(of("expert-only", found), experts.params, atol=1e-5)
    assert_allclose(of("expert-only", found, "std_error"), experts.bse, rtol=1e-3)
    annotator = fit("tone_llm ~ x", table.query("topic_llm == 'economy'")).fit(disp=0)
    assert_allclose(of("llm-only", found), annotator.params, atol=1e-5)


@pytest.mark.parametrize("method", ["stacked", "dsl", "ppi++", "ppi", "ptd", "pspa", "reppi", "sada"])
def test_every_correction_finds_the_fit_inside_the_subset(method):
    whole = posts(20_000)
    truth = smf.logit("tone ~ x", whole.query(ECONOMY)).fit(disp=0).params
    found = debiasbench.estimate(hide(whole, LABELS, 4000), "tone ~ x", labels=LABELS, subset=ECONOMY, methods=[method])
    errors = of(method, found, "std_error")
    assert (np.abs(of(method, found) - truth) < 2.5 * errors).all()
    assert (np.abs(of("llm-only", found) - truth) > 3 * errors).any()
    if method != "ppi":
        assert (errors < of("expert-only", found, "std_error")).all()


def test_labels_outside_the_subset_play_no_part_and_may_be_blank():
    table = hide(posts(), LABELS, 400)
    found = debiasbench.estimate(table, "tone ~ x", labels=LABELS, subset=ECONOMY).to_frame()
    blank = table.assign(tone=table["tone"].where(table["topic"] == "economy"))
    pd.testing.assert_frame_equal(
        debiasbench.estimate(blank, "tone ~ x", labels=LABELS, subset=ECONOMY).to_frame(), found
    )

    blank.loc[blank.query(ECONOMY).index[0], "tone"] = np.nan
    with pytest.raises(InputError, match="inside the subset"):
        debiasbench.estimate(blank, "tone ~ x", labels=LABELS, subset=ECONOMY)


def test_the_subset_may_hold_the_only_label():
    whole = posts(10_000)
    truth = smf.ols("likes ~ x", whole.query(ECONOMY)).fit().params
    found = debiasbench.estimate(
        hide(whole, ["topic"], 1500), "likes ~ x", labels={"topic": "topic_llm"}, subset=ECONOMY
    )
    assert (np.abs(of("stacked", found) - truth) < 2.5 * of("stacked", found, "std_error")).all()
    assert (of("stacked", found, "std_error") < of("expert-only", found, "std_error")).all()


@pytest.mark.parametrize("quantity", ["effects", "predictions"])
def test_averages_are_over_the_rows_inside(quantity):
    whole = posts(4000).assign(x=lambda table: table["x"] + 2 * (table["topic"] == "economy"))
    table = hide(whole, LABELS, 800)
    found = debiasbench.estimate(table, "tone ~ x", labels=LABELS, subset=ECONOMY, quantity=quantity)
    for method, rows in ("expert-only", table), ("stacked", whole):
        fit = smf.logit("tone ~ x", rows.query(ECONOMY)).fit(disp=0)
        expected = fit.get_margeff().margeff[0] if quantity == "effects" else fit.predict().mean()
        tolerance = 1e-5 if method == "expert-only" else 2 * of(method, found, "std_error")[0]
        assert of(method, found)[0] == pytest.approx(expected, abs=tolerance)


def test_a_covariates_subset_is_the_table_of_its_rows():
    table = hide(posts(), LABELS, 400)
    question = {"labels": LABELS, "subset": f"party == 'Left' & x > -1 and {ECONOMY}"}
    found = debiasbench.estimate(table, "tone ~ x", **question)
    expected = debiasbench.estimate(
        table.query("party == 'left' and x > -1"), "tone ~ x", labels=LABELS, subset=ECONOMY
    )
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    assert "party == 'Left' & x > -1" in str(found)
    assert "For the rows where party" in found.to_latex()


def test_a_pass_rate_among_the_rows_that_apply(tmp_path):
    table = hide(verdicts(), ["human"], 300)
    table.to_csv(tmp_path / "verdicts.csv", index=False)
    finished = cli(
        *("shares", tmp_path / "verdicts.csv", "--label", "human=judge"),
        *("--subset", "human != 'N/A'", "--format", "json"),
    )
    assert finished.returncode == 0, finished.stderr
    records = pd.read_json(pd.io.common.StringIO(finished.stdout)).query("method == 'stacked'").set_index("class")

    # The experts' shares for each answer of the judge, weighted by how often it gives that answer.
    shares = table["judge"].value_counts(normalize=True) @ pd.crosstab(
        table["judge"], table["human"], normalize="index"
    )
    assert sorted(records.index) == ["fail", "pass"]
    assert records.loc["pass", "estimate"] == pytest.approx(shares["pass"] / (1 - shares["N/A"]), abs=0.01)
    assert records["estimate"].sum() == pytest.approx(1)


def test_rows_that_are_not_codable_are_outside_the_question():
    marked = hide(verdicts(outside="Not codable"), ["human"], 300)
    named = marked.replace("Not codable", "other")
    found = debiasbench.shares(marked, labels={"human": "judge"}, by="model")
    expected = debiasbench.shares(named, labels={"human": "judge"}, by="model", subset="human != 'other'")
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    assert "not codable" in str(found)


def test_a_rating_may_be_not_codable_or_not_apply():
    rng = np.random.default_rng(0)
    rating = rng.integers(1, 6, 2000)
    table = pd.DataFrame({"rating": rating.astype(object), "llm": (rating + rng.integers(-1, 2, 2000)).clip(1, 5)})
    table.loc[(rating == 1) & (rng.random(2000) < 0.5), "rating"] = "not codable"
    table.loc[rng.random(2000) < 0.1, "rating"] = "N/A"
    table = hide(table, ["rating"], 300)
    numbers = pd.to_numeric(table["rating"], errors="coerce")
    for subset, expected in ("rating != 'N/A'", numbers), ("rating != 'N/A' & rating < 4", numbers[numbers < 4]):
        found = debiasbench.estimate(table, "rating ~ 1", labels={"rating": "llm"}, model="linear", subset=subset)
        assert of("expert-only", found)[0] == pytest.approx(expected.mean())


def test_a_tie_between_coders_is_half_inside():
    table = hide(posts(), LABELS, 400).rename(columns={"topic": "first"})
    table["second"] = table["first"].mask(table["first"].notna() & (table["x"] > 1), "health")
    found = debiasbench.estimate(
        table, "tone ~ 1", labels=LABELS, coders={"topic": ["first", "second"]}, model="linear", subset=ECONOMY
    )
    rows = table.dropna()
    weights = (rows[["first", "second"]] == "economy").mean(axis=1)
    assert of("expert-only", found)[0] == pytest.approx(np.average(rows["tone"], weights=weights))


def test_an_annotators_probability_is_its_chance_that_a_row_is_inside():
    whole = posts().assign(on=lambda table: 1 * (table["topic"] == "economy"))
    whole["chance"] = 0.1 + 0.7 * (whole["topic_llm"] == "economy")
    question = {"labels": {"on": "chance"}, "subset": "on == 1"}
    found = debiasbench.estimate(hide(whole, ["on"], 300), "likes ~ 1", **question)
    assert of("llm-only", found)[0] == pytest.approx(np.average(whole["likes"], weights=whole["chance"]))


def test_a_group_with_no_expert_row_inside_is_not_corrected():
    table = hide(posts(), LABELS, 400)
    table.loc[table["topic"] == "economy", "party"] = "left"
    found = debiasbench.shares(table, labels=LABELS, subset=ECONOMY, by="party", assume_random=True).to_frame()
    assert set(found.query("method == 'stacked'")["group"]) == {"left"}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("tone ~ x", {"subset": "topic == 'econmy'"}, "In --subset.*economy"),
        ("tone ~ x", {"subset": "topic = 'economy'"}, "To compare, write =="),
        ("tone ~ x", {"subset": "topic == economy"}, "economy"),
        ("tone ~ x", {"subset": f"{ECONOMY} & x"}, "needs a condition"),
        ("tone ~ x", {"subset": f"{ECONOMY} & x > 99"}, "No row"),
        ("tone ~ x", {"subset": f"{ECONOMY} & topic == 'sport'"}, "None of the 400 expert rows"),
        ("tone ~ x", {"subset": f"{ECONOMY} & tone > mean(tone)"}, "fixed number"),
        ("tone ~ x", {"subset": "x > 0"}, "must be a variable of the formula"),
        ("tone ~ x | party", {"subset": ECONOMY, "model": "linear"}, "Write those as terms"),
    ],
)
def test_a_subset_that_cannot_be_honoured_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(InputError, match=message):
        debiasbench.estimate(hide(posts(), LABELS, 400), formula, labels=LABELS, **options)


def test_labels_may_have_different_numbers_of_annotators():
    table = hide(posts(), LABELS, 400).assign(
        second=lambda table: flip(table["tone_llm"], 0.1, np.random.default_rng(1))
    )
    found = debiasbench.estimate(table, "tone ~ x + topic", labels=LABELS | {"tone": ["tone_llm", "second"]})
    paired = {"tone": ["tone_llm", "second"], "topic": ["topic_llm", "topic_llm"]}
    pd.testing.assert_frame_equal(
        found.to_frame(), debiasbench.estimate(table, "tone ~ x + topic", labels=paired).to_frame()
    )


def fill_sheet(path, whole):
    """Fill a round's sheet from the true labels. Tone is given on the economy alone."""
    sheet = pd.read_excel(path, engine="openpyxl")
    rows = whole.iloc[sheet["row"] - 1].reset_index(drop=True)
    sheet.assign(topic=rows["topic"], tone=rows["tone"].where(rows["topic"] == "economy")).to_excel(path, index=False)


def test_a_round_may_be_drawn_for_a_subset_and_answers_for_no_other_rows(tmp_path):
    whole = posts()
    table = whole.drop(columns=list(LABELS))
    question = {"labels": LABELS, "labelling": tmp_path / "labels"}
    subset = f"party == 'left' & {ECONOMY}"
    drawn = debiasbench.plan(table, "tone ~ x", select=300, subset=subset, **question)
    chosen = whole[drawn.selection["to_label"] == 1]
    assert set(chosen["party"]) == {"left"}
    assert (chosen["topic"] == "economy").mean() > 0.45
    fill_sheet(drawn.sheet, whole)

    def holds(subset, **options):
        found = debiasbench.estimate(table, "tone ~ x", subset=subset, **question, **options)
        truth = smf.logit("tone ~ x", whole.query(subset)).fit(disp=0).params
        return ((of("stacked", found, "ci_low") < truth) & (truth < of("stacked", found, "ci_high"))).all()

    assert holds(subset, save_table=tmp_path / "archive.csv")
    with pytest.raises(InputError, match="no chance of a label"):
        holds(ECONOMY)
    fill_sheet(debiasbench.plan(table, "tone ~ x", select=300, subset=ECONOMY, **question).sheet, whole)
    assert holds(ECONOMY)


def test_diagnose_counts_the_errors_inside_the_subset():
    table = hide(posts(), LABELS, 400)
    [tone, _] = debiasbench.diagnose(table, "tone ~ x", labels=LABELS, subset=ECONOMY).profiles
    inside = table.query(ECONOMY)
    assert tone.errors == (inside["tone"] != inside["tone_llm"]).sum()

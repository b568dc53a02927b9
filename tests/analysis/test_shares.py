"""`shares`: every class, by groups and over time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ppi_py import ppi_mean_pointestimate

import debiasbench
from debiasbench import InputError
from debiasbench.questions.quantities.breakdown import Groups
from support import cli, hide, simulate

COLUMNS = "method annotator class group n_rows n_expert estimate std_error ci_low ci_high"


def shares(table, label="multinomial", **options):
    return debiasbench.shares(table, labels={label: f"{label}_llm"}, **options)


def test_shares_match_pandas_ppi_python_and_the_regression():
    table = hide(simulate(), ["multinomial"], 400)
    found = shares(table, by="group", methods=["ppi", "dsl"], intervals="published").to_frame()
    assert list(found) == COLUMNS.split()
    found = found.set_index(["method", "class", "group"]).sort_index()
    counts = pd.crosstab(table["group"], table["multinomial"], normalize="index")
    assert_allclose(found.loc["expert-only", "estimate"].unstack("class"), counts)
    assert list(found.loc["dsl", "top"]["n_expert"]) == list(table.groupby("group")["multinomial"].count())
    is_gold, says = table["multinomial"].notna(), 1.0 * (table["multinomial_llm"] == "top").to_numpy()
    expected = ppi_mean_pointestimate(
        1.0 * (table["multinomial"][is_gold] == "top").to_numpy(), says[is_gold], says[~is_gold], lam=1
    )
    overall = shares(table, methods=["ppi"]).to_frame().query("method == 'ppi' and `class` == 'top'")
    assert_allclose(overall["estimate"], expected)


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_the_shares_of_a_group_add_up_to_one(seed):
    found = shares(
        hide(simulate(600), ["multinomial"], 200, seed), by="d", methods=["dsl:splits=1", "stacked"]
    ).to_frame()
    assert_allclose(found.groupby(["method", "group"])["estimate"].sum(), 1, atol=1e-5)
    assert found["ci_low"].between(0, found["ci_high"]).all()
    assert (found["ci_high"] <= 1).all()


def test_fewer_labels_never_look_more_precise_and_none_give_no_correction():
    rng, sizes = np.random.default_rng(0), {"many": 600, "one": 20, "none": 15, "rest": 1400}
    table = simulate(sum(sizes.values())).assign(topic=np.repeat(list(sizes), list(sizes.values())))
    kept = [*range(30), 600, *rng.choice(np.arange(635, 2035), 70, replace=False)]
    table["logit"] = table["logit"].where(table.index.isin(kept))
    result = shares(table.sample(frac=1, random_state=0), "logit", by="topic", differences=True)
    found = result.to_frame().query("`class` == '1'").set_index(["group", "method"]).sort_index()
    widths = found["ci_high"] - found["ci_low"]
    for method in "stacked", "expert-only", "dsl", "ppi++":
        assert widths["one", method] > 2 * widths["many", method]
    assert list(found.loc["none"].index) == list(found.loc["none - many"].index) == ["llm-only"]
    assert "No expert labelled a row of 'none'" in " ".join(repr(result).split())


def test_a_difference_is_the_linear_models_coefficient():
    table, options = hide(simulate(), ["logit"], 300), {"methods": ["dsl"], "cluster": "site", "weights": "poisson_llm"}
    found = shares(table, "logit", by="group", differences=True, hypotheses="c - b", **options).to_frame()
    found = found.query("method == 'dsl' and `class` == '1'").set_index("group")
    fit = debiasbench.estimate(
        table, "logit ~ group", labels={"logit": "logit_llm"}, model="linear", **options
    ).to_frame()
    numbers = ["estimate", "ci_low", "ci_high"]
    assert_allclose(found.loc[["b - a", "c - a"], numbers], fit.query("method == 'dsl'")[numbers][1:], atol=2e-3)
    assert found.loc["c - b", "estimate"] == pytest.approx(found.loc["c", "estimate"] - found.loc["b", "estimate"])


def test_a_judge_that_passes_everything_has_an_interval():
    table = hide(
        pd.DataFrame({"y": "pass", "y_llm": ["pass"] * 980 + ["fail"] * 20}).sample(frac=1, random_state=0), ["y"], 100
    )
    found = shares(table, "y").to_frame().set_index(["method", "class"]).loc["stacked", "pass"]
    assert 0.93 < found["ci_low"] < 0.98 < found["ci_high"] == 1


def test_dates_fall_into_periods_in_any_file():
    table = hide(simulate(), ["logit"], 600).assign(date=pd.date_range("2023-11-01", periods=1500, freq="4h"))
    table.assign(date=table["date"].dt.strftime("%Y-%m-%dT%H:%M+09:00")).to_csv("posts.csv")
    found = shares(table, "logit", by="date:quarter").to_frame()
    assert list(found["group"].unique()) == ["2023Q4", "2024Q1", "2024Q2", "2024Q3"]
    done = cli(
        "shares",
        "posts.csv",
        "--label",
        "logit=logit_llm",
        "--by",
        "date:quarter",
        "--format",
        "csv",
        "--plot",
        "s.pdf",
    )
    Path("found.csv").write_text(done.stdout)
    assert_allclose(pd.read_csv("found.csv")["estimate"], found["estimate"])
    assert Path("s.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="Write dates as 2024-03-31"):
        shares(table.assign(date="03/04/2024"), "logit", by="date:month")


def test_groups_cross_and_rows_without_one_stay():
    table = hide(simulate(), ["logit"], 600).assign(group=lambda t: t["group"].mask(t["group"] == "c"))
    found = shares(table, "logit", by=["d", "group"]).to_frame().query("method == 'stacked' and `class` == '1'")
    assert list(found["group"]) == [f"{d}, {g}" for d in "01" for g in ("a", "b", "(none)")]
    assert found["n_rows"].sum() == 1500


def test_each_season_is_a_group():
    seasons = ["2010-11", "2011-12", "2012-13", "2013-14"]
    table = hide(simulate(), ["logit"], 600).assign(season=np.resize(seasons, 1500))
    result = shares(table, "logit", by="season", methods=["ppi"])
    found = result.to_frame().query("method == 'expert-only' and `class` == '1'")
    assert list(found["group"]) == seasons
    assert_allclose(found["estimate"], table.groupby("season")["logit"].mean())
    result.plot("seasons.svg")


@pytest.mark.parametrize(
    "values",
    [
        ["2008-09", "2009-10", "2010-11", "2011-12"],
        ["2020Q1", "2020Q7"],
        ["0001-01", "0001-02"],
        ["2021-02-28", "2021-02-30"],
        ["2021-00", "2021-01"],
        ["2020-05", "2020-07-15", "2021Q1"],
        ["2020", "2020-05"],
        ["2024.1", "2024.10"],
        ["1", "inf"],
    ],
)
def test_values_that_only_look_like_periods_have_no_place_in_time(values):
    groups = Groups.of(pd.DataFrame({"when": values}), ["when"])
    assert (groups.names, groups.places) == (values, None)


@pytest.mark.parametrize(
    ("values", "by", "years"),
    [
        (["2011-11", "2011-12", "2012-01"], "when", [2011 + 10 / 12, 2011 + 11 / 12, 2012]),
        (["2020Q1", "2020Q3", None], "when", [2020, 2020.5, np.nan]),
        (["2010-11", "2011-12"], "when:month", [2010 + 10 / 12, 2011 + 11 / 12]),
        (["2019-03-01", "2021-07-01"], "when:year", [2019, 2021]),
    ],
)
def test_real_periods_have_their_place_in_time(values, by, years):
    assert_allclose(Groups.of(pd.DataFrame({"when": values}), [by]).places, years, atol=0.01)


def with_rare_class(common, rare, strays=()):
    """2,000 rows, of which the annotator gives 40 the rare class. The 100 expert rows have none of those."""
    rng = np.random.default_rng(0)
    gold = pd.Series(rng.choice(np.array(common, dtype=object), 2000))
    answers = gold.mask(rng.random(2000) < 0.1, common[0])
    others = rng.permutation(np.flatnonzero(np.arange(2000) % 20))
    answers[others[: 40 + len(strays)]] = [*np.resize(np.array(rare, dtype=object), 40), *strays]
    return pd.DataFrame({"y": gold.where(gold.index % 20 == 0), "y_llm": answers})


@pytest.mark.parametrize(
    ("common", "rare", "levels", "share"),
    [
        (["economy", "health", "work"], ["crime"], None, 0.02),
        (["economy", "health"], ["crime", "crime", "Crime.", "crime: it names a theft"], None, 0.02),
        (["economy"], ["crime"], None, 0.02),
        ([0, 1], [2], None, 0.02),
        ([1, 2], [3, 4, 5, 6], None, 0.005),
        (["health", "economy"], ["crime"], ["health", "crime", "economy"], 0.02),
    ],
)
def test_a_class_that_no_expert_drew_has_a_row(common, rare, levels, share):
    table = with_rare_class(common, rare)
    if levels:
        table["y"] = pd.Categorical(table["y"], levels)
    found = shares(table, "y").to_frame().set_index(["class", "method"]).sort_index()
    rows = found.loc[str(rare[0])]
    assert rows.loc["llm-only", "estimate"] == pytest.approx(share)
    corrected = rows.drop("llm-only")
    assert list(corrected["ci_low"]) == [0] * 4
    assert corrected["ci_high"].between(0.02, 0.05).all()
    assert_allclose(found.groupby("method")["estimate"].sum()[["llm-only", "expert-only"]], 1)


def test_stray_answers_are_no_classes():
    strays = [f"Well, maybe {i}" for i in range(30)] + ["helth"]
    strays += ["unclassified", "economy, health", "Sorry, I cannot classify this text."] * 50
    table = with_rare_class(["economy", "health"], ["crime"], strays)
    table["other"] = table["y_llm"].replace("crime", "health")
    table["y"] = pd.Categorical(table["y"], ["health", "economy", "sport", "unclassified"])
    result = debiasbench.shares(table, labels={"y": ["y_llm", "other"]}, methods=["ppi"], assume_random=True)
    found = result.to_frame().query("method == 'llm-only' and annotator == 'y_llm'")
    assert list(found["class"]) == ["health", "economy", "sport", "crime"]
    assert_allclose(found["estimate"][2:], [0, 40 / (2000 - len(strays))], atol=1e-12)


def test_probabilities_are_no_classes_and_another_coding_is_still_refused():
    table = hide(simulate(), ["logit", "multinomial"], 300)
    soft = table.assign(logit_llm=0.2 + 0.6 * table["logit_llm"])
    assert list(shares(soft, "logit", methods=["ppi"]).to_frame()["class"].unique()) == ["0", "1"]
    with pytest.raises(InputError, match=r"holds .*'high'.*, and never 'mid', 'top'"):
        shares(table.replace({"multinomial_llm": {"top": "high", "mid": "middle"}}))

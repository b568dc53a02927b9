"""A declared scheme says what the experts' cells mean, and every cell is on it or is refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_label_checks import NUMBERS, estimate, ratings, tones, with_cell

import debiasbench
from debiasbench import InputError
from support import hide


def verdicts(names):
    rng = np.random.default_rng(0)
    gold = rng.choice(3, 900, p=[0.5, 0.2, 0.3])
    llm = np.where(rng.random(900) < 0.2, rng.integers(3, size=900), gold)
    names = np.array(names, dtype=object)
    return hide(pd.DataFrame({"gold": names[gold], "llm": names[llm]}), ["gold"], 200)


def shares(table, **options):
    found = debiasbench.shares(table, labels={"gold": "llm"}, methods=["dsl"], **options).to_frame()
    return found.set_index(["class", "method"])[NUMBERS]


@pytest.mark.parametrize("names", [["pass", "fail", "N/A"], ["EU", "AS", "NA"], ["1", "2", "N/A"], ["1", "2", "NA"]])
def test_a_declared_class_may_be_spelt_as_a_missing_cell(names):
    verdicts(names).to_csv("table.csv", index=False)
    found = shares("table.csv", classes=names)
    expected = shares(verdicts(["a", "b", "c"]))
    assert_allclose(found.loc[names[2]], expected.loc["c"])
    found = estimate("table.csv", f"I(gold == '{names[2]}') ~ 1", classes=names, model="linear")
    assert found["estimate"][0] == pytest.approx(expected.loc[("c", "expert-only"), "estimate"])


def test_an_empty_list_is_ambiguous_until_it_is_declared():
    table = verdicts(["a", "b", "c"]).assign(item=range(900))
    lists = {"a": ["a"], "b": ["b"], "c": []}
    for name, column in ("model", "llm"), ("coded", "gold"):
        records = [{"item": item, column: lists[cell]} for item, cell in table[column].dropna().items()]
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    files = {"id": "item", "join": "coded.jsonl"}
    with pytest.raises(InputError, match=r"'\[\]' in lines .* of coded.jsonl.*--classes"):
        shares("model.jsonl", **files)
    assert_allclose(shares("model.jsonl", classes=["a", "b", "[]"], **files).loc["[]"], shares(table).loc["c"])
    assert_allclose(shares("model.jsonl", recode={"[]": "c"}, **files), shares(table))


def test_one_message_names_every_cell_off_the_scheme_and_recode_mends_them():
    clean = tones().assign(item=lambda t: t.index)
    coded = clean[["item", "gold"]].dropna().reset_index(drop=True)
    angry, calm = (coded.index[coded["gold"] == name] for name in ("angry", "calm"))
    coded.loc[angry[:2], "gold"] = "cross"
    coded.loc[calm[-1], "gold"] = "quiet"
    coded[:100].to_csv("a.csv", index=False)
    coded[100:].to_csv("b.csv", index=False)
    table = clean.drop(columns="gold")
    options = {"id": "item", "join": ["a.csv", "b.csv"], "classes": ["calm", "angry"]}
    places = f"'cross' in lines {angry[0] + 2}, {angry[1] + 2} of a.csv; 'quiet' in line {calm[-1] - 98} of b.csv"
    with pytest.raises(InputError, match=places):
        estimate(table, **options)
    assert estimate(table, recode={"cross": "angry", "quiet": "calm"}, **options).equals(estimate(clean))


def test_two_spellings_of_a_class_are_refused_without_a_scheme():
    table = tones()
    table["gold"] = table["gold"].mask(table.index % 3 == 0, table["gold"].str[0].str.upper())
    with pytest.raises(InputError, match="--recode A=angry,C=calm"):
        estimate(table, "I(gold == 'angry') ~ 1")


def test_recode_renumbers_the_experts_only_if_they_are_in_the_former_coding():
    table = ratings()
    high = {1: 0, 2: 0, 3: 0, 4: 1, 5: 1}
    halved = table.assign(gold=table["gold"].map(high), llm=table["llm"].map(high))
    assert estimate(table, recode=high).equals(estimate(halved))
    assert estimate(table.assign(gold=halved["gold"]), recode=high).equals(estimate(halved))
    coarse = table.assign(llm=(table["llm"] + 1) // 2)
    found = estimate(coarse, model="linear", recode={2: 3, 3: 5})
    assert found["estimate"][0] == pytest.approx(table["gold"].mean())


def test_a_scale_refuses_what_is_beyond_it_and_bounds_the_intervals():
    with pytest.raises(InputError, match=r"from 1 to 5, but experts wrote '6' in row \d+\."):
        estimate(with_cell(ratings(), 6), scale=(1, 5))
    table = ratings().assign(is_top=lambda t: (t["gold"].fillna(t["llm"]) == 5) & (t.index % 2 == 0))
    table.loc[table.query("is_top and gold == 5").index[0], "gold"] = 4
    free, bounded = (
        estimate(table, "gold ~ 0 + C(is_top)", model="linear", **scale) for scale in ({}, {"scale": (1, 5)})
    )
    assert free["ci_high"].max() > 5
    assert bounded["ci_high"].max() == pytest.approx(5)


def test_declared_classes_give_an_ordinal_outcome_its_order_and_shares_their_rows():
    names = ["low", "high", "very high"]
    found = estimate(verdicts(names), model="ordinal", classes=names)
    assert_allclose(found[NUMBERS], estimate(verdicts([1, 2, 3]), model="ordinal")[NUMBERS])
    table = verdicts(names).assign(llm=lambda t: t["llm"].mask(t.index < 50, "pass"))
    assert set(shares(table, classes=[*names, "none"]).index.unique("class")) == {*names, "none"}


def test_a_folders_classes_are_a_scheme_that_the_options_widen():
    table = tones().assign(item=lambda t: t.index)[["item", "llm"]]
    question = {"labels": {"gold": "llm"}, "labelling": "coding"}
    debiasbench.plan(table, "gold ~ 1", id="item", select=60, **question)
    sheet = pd.read_excel("coding/round-1.xlsx", engine="openpyxl")
    sheet["gold"] = ["sad"] * 10 + ["calm", "angry"] * 10 + list(table["llm"][sheet["item"][30:]])
    sheet.to_excel("coding/round-1.xlsx", index=False)
    with pytest.raises(InputError, match=r"'sad' in rows 2, 3.* 11 of round-1.xlsx.*--classes"):
        estimate(table, labelling="coding")
    assert "sad:Intercept" in set(estimate(table, labelling="coding", classes=["angry", "calm", "sad"])["term"])


def test_a_result_counts_the_labels_and_claims_only_the_checks_that_ran():
    table = tones(n=60)
    counts = table["gold"].value_counts()
    result = debiasbench.estimate(
        table.assign(llm=table["gold"].fillna(table["llm"])), "gold ~ 1", labels={"gold": "llm"}
    )
    texts = [getattr(block, "text", "") for block in result.context[0].blocks]
    assert f"'gold' is 'angry' ({counts['angry']}) and 'calm' ({counts['calm']})." in texts
    assert not any("copy" in check or "on the declared" in check for check in result.population.checks)

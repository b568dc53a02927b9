"""Cells mean what they look like, and a sample that cannot be what it seems is refused."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

import debiasbench
from debiasbench import InputError
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.notes import spell
from debiasbench.questions import studies
from debiasbench.questions.table import UserTable
from support import flip, hide, registry, sample_of, simulate

NUMBERS = ["estimate", "std_error"]


def tones(rows=900, n=200):
    table = hide(simulate(rows), ["logit"], n)
    words = {0: "calm", 1: "angry"}
    return table.assign(gold=table["logit"].map(words).astype(object), llm=table["logit_llm"].map(words))


def ratings():
    rng = np.random.default_rng(0)
    gold = rng.integers(1, 6, 900)
    llm = (gold + rng.choice([-1, 0, 0, 1], 900)).clip(1, 5)
    return hide(pd.DataFrame({"gold": gold, "llm": llm, "x": rng.normal(gold)}), ["gold"], 200)


def estimate(table, formula="gold ~ 1", **options):
    return debiasbench.estimate(
        table, formula, **{"labels": {"gold": "llm"}, "methods": ["ppi++"]} | options
    ).to_frame()


def with_cell(table, value, rows=1):
    table = table.astype({"gold": object})
    table.loc[table["gold"].dropna().index[3 : 3 + rows], "gold"] = value
    return table


def zeros_and_ones():
    return tones().assign(gold=lambda t: t["logit"], llm=lambda t: t["logit_llm"])


@pytest.mark.parametrize(
    ("table", "options", "cell"),
    [
        (with_cell(tones(), "angyr"), {}, "angyr"),
        (with_cell(tones(), "anggry", rows=6), {"model": "multinomial"}, "anggry"),
        (with_cell(tones(), "ask a colleague"), {"formula": "x ~ C(gold)"}, "ask a colleague"),
        (with_cell(tones(), "?", rows=30), {}, r"\?"),
        (with_cell(tones(), "N/A", rows=30), {}, "N/A"),
        (tones().fillna({"gold": "-"}), {}, "-"),
        (tones().fillna({"gold": "-"}).assign(llm=lambda t: t["llm"].mask(t.index < 9, "-")), {}, "-"),
        (tones().fillna({"gold": "not looked at"}), {"model": "linear"}, "not looked at"),
        (with_cell(zeros_and_ones(), 11, rows=2), {"model": "linear"}, "11"),
        (ratings().fillna({"gold": 99}), {"model": "linear"}, "99"),
        (ratings().fillna({"gold": -1}), {"formula": "x ~ gold"}, "-1"),
        (with_cell(ratings(), 44), {"model": "linear"}, "44"),
        (with_cell(ratings(), 0, rows=20), {"model": "linear"}, "0"),
    ],
)
def test_a_cell_that_may_be_no_label_is_named_and_missing_takes_it_out(table, options, cell):
    with pytest.raises(InputError, match=rf"'gold' has '{cell}' in "):
        estimate(table, **options)
    cell = cell.lstrip("\\")
    emptied = table.assign(gold=table["gold"].mask(table["gold"].map(spell) == cell))
    assert estimate(table, missing=cell, **options).equals(estimate(emptied, **options))


def test_unlabelled_rows_that_hold_a_class_are_refused_but_a_rare_class_is_not():
    with pytest.raises(InputError, match="unlabelled rows seem to hold '0'"):
        estimate(zeros_and_ones().fillna({"gold": 0}), classes=[0, 1])
    rng = np.random.default_rng(0)
    gold = (rng.random(3000) < 0.03) * 1
    found = estimate(pd.DataFrame({"gold": gold, "llm": flip(gold, 0.04, rng)}), model="linear")
    assert found["estimate"][0] == pytest.approx(gold.mean())


def test_a_class_that_the_annotator_never_gives_is_a_class_if_it_is_common_or_meant():
    for table, options in (with_cell(tones(), "sad", rows=20), {}), (with_cell(tones(), "sad"), {"assume_clean": True}):
        assert "sad:Intercept" in set(estimate(table, **options)["term"])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["Tone by coder,Tone by model"], "'Tone by coder' in line 2.*extra header row"),
        (["Tone?,Tone?", '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"'], "Delete lines 2 to 3"),
    ],
)
def test_a_survey_exports_extra_header_rows_are_refused(extra, message, tmp_path):
    header, *lines = tones()[["gold", "llm"]].to_csv(index=False).splitlines()
    (tmp_path / "survey.csv").write_text("\n".join([header, *extra, *lines]))
    with pytest.raises(InputError, match=message):
        estimate("survey.csv")


@pytest.mark.parametrize("kind", ["frame", "csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "codes", [["1.1", "1.10", "1.2"], ["001", "01", "1"], ["Ab3", "aB3", "c4"], ["DqWw", "dQwW", "x"]]
)
def test_a_covariates_codes_stay_as_typed(codes, kind):
    table = simulate().assign(code=lambda t: t["group"].map(dict(zip("abc", codes, strict=True))))
    source = table if kind == "frame" else f"table.{kind}"
    if kind != "frame":
        getattr(table, {"xlsx": "to_excel"}.get(kind, f"to_{kind}"))(source, index=False)
    found = estimate(source, "linear ~ 0 + C(code)", labels={"linear": "linear_llm"}).query("method == 'expert-only'")
    means = table.groupby("code")["linear"].mean()
    assert dict(found[["term", "estimate"]].to_numpy()) == pytest.approx({f"C(code)[{c}]": m for c, m in means.items()})
    found = estimate(source, f"linear ~ I(code == '{codes[1]}')", labels={"linear": "linear_llm"})
    assert found["estimate"][:2].sum() == pytest.approx(means[codes[1]])


def test_cluster_ids_stay_as_typed_and_other_codes_that_would_merge_are_refused():
    table = tones().assign(section=lambda t: "1." + (t["site"] + 1).astype(str))
    table.to_csv("table.csv", index=False)
    assert_allclose(estimate("table.csv", cluster="section")[NUMBERS], estimate(table, cluster="site")[NUMBERS])
    with pytest.raises(InputError, match=r"one number but two codes. Write C\(code\)"):
        estimate(table.assign(code=table["group"].map({"a": "01", "b": "001", "c": "02"})), "gold ~ code")
    table.replace({"angry": "1.1", "calm": "1.10"}).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=r"the classes '1\.10?' and '1\.10?'"):
        estimate("table.csv", model="multinomial")


@pytest.mark.parametrize(
    "terms", ["I(party.isin(['Tory']))", "I(party == 'tory')", "C(party, Treatment('Tory'))", "party"]
)
def test_words_that_differ_in_case_merge_under_their_commonest_spelling(terms, capsys):
    clean = tones().assign(party=lambda t: t["group"].map({"a": "Tory", "b": "LibDem", "c": "Labour"}))
    messy = clean.copy()
    messy.loc[:0, "party"], clean.loc[:0, "party"] = "tory", "Tory"
    messy.loc[1:2, "party"], clean.loc[1:2, "party"] = "libdem ", "LibDem"
    assert estimate(messy, f"gold ~ {terms}").equals(estimate(clean, f"gold ~ {terms}"))
    assert "'libdem' as 'LibDem'" in (notes := capsys.readouterr().err)
    assert "'tory' as 'Tory'" in notes


@pytest.mark.parametrize(
    "bands", [["18-24", "25-64", "65+"], ["<18", "18 – 64", "≥65"], ["$0-$9,999", "$10,000-$49,999", "$50,000+"]]
)
def test_bands_are_categories(bands):
    table = simulate().assign(band=lambda t: t["group"].map(dict(zip("abc", bands, strict=True))))
    found = estimate(table, "linear ~ 0 + band", labels={"linear": "linear_llm"})[:3]
    assert_allclose(sorted(found["estimate"]), sorted(smf.ols("linear ~ 0 + group", table).fit().params))
    with pytest.raises(InputError, match="looks numeric"):
        estimate(table.assign(band="2020-0" + (table["d"] + 1).astype(str)), "linear ~ band", labels={"linear": "d"})


@pytest.mark.parametrize("scale", [lambda x: x - 1, lambda x: x * 20, lambda x: x / 10, lambda x: 60 - 10 * x])
@pytest.mark.parametrize("formula", ["I(gold <= 3) ~ 1", "x ~ gold"])
def test_an_annotator_on_another_scale_corrects_as_it_would_on_the_experts(scale, formula):
    found, expected = (
        estimate(table, formula) for table in (ratings().assign(llm=lambda t: scale(t["llm"])), ratings())
    )
    assert_allclose(*(each.query("method == 'ppi++'")[NUMBERS] for each in (found, expected)))
    if formula == "x ~ gold":
        assert "llm-only" not in set(found["method"])


def test_a_failed_call_is_no_answer_and_not_the_lowest_score():
    table = ratings()
    has_failed = table.index % 8 == 0
    scored, empty = (table.assign(llm=table["llm"].mask(has_failed, value)) for value in (0, np.nan))
    assert estimate(scored, model="linear").equals(estimate(empty, model="linear"))


def test_an_annotator_that_avoids_the_ends_of_the_scale_is_accepted():
    assert len(estimate(ratings().assign(llm=lambda t: t["llm"].clip(2, 4)), model="linear")) == 3


@pytest.mark.parametrize("codes", [np.arange(1, 26), (100 * np.arange(1, 8)[:, None] + np.arange(1, 5)).ravel()])
def test_many_class_codes_are_not_averaged_but_scores_are(codes):
    rng = np.random.default_rng(0)
    places, errs = rng.integers(len(codes), size=2000), rng.random(2000) < 0.3
    wrong = rng.integers(len(codes), size=2000) if codes[0] == 1 else places ^ 1
    table = pd.DataFrame(
        {"gold": codes[places], "llm": codes[np.where(errs, wrong, places)], "x": rng.normal(size=2000)}
    )
    for formula, remedy in ("gold ~ x", "--model multinomial"), ("x ~ gold", r"C\(gold\)"):
        with pytest.raises(InputError, match=remedy):
            estimate(hide(table, ["gold"], 500), formula)
    scores = rng.integers(101, size=2000)
    table = table.assign(gold=scores, llm=(scores + errs * rng.integers(-9, 10, 2000)).clip(0, 100))
    assert estimate(table)["estimate"][0] == pytest.approx(scores.mean())


@pytest.mark.parametrize(
    "answer",
    [
        "{}.",
        "{}: because it is not calm at all.",
        "**{}** - see the second line",
        '"{}"',
        "{}\n\nIt shouts.",
        "{} (80%)",
    ],
)
def test_an_answer_is_the_label_that_it_starts_with(answer):
    clean = tones()
    wordy = clean.assign(llm=[answer.format(label.title()) for label in clean["llm"]])
    assert estimate(wordy).equals(estimate(clean))
    recoded = estimate(wordy.assign(gold=clean["gold"].map({"angry": 0, "calm": 1})), recode={"angry": 0, "calm": 1})
    assert_allclose(recoded[NUMBERS], estimate(clean)[NUMBERS])
    assert estimate(ratings().assign(llm=lambda t: t["llm"].map(answer.format)), model="linear").equals(
        estimate(ratings(), model="linear")
    )


@pytest.mark.parametrize(
    "answer", ["angry, calm", "Angry, or calm.", "not angry", "angry-ish", "calm or angry: unclear"]
)
def test_an_answer_that_is_not_one_label_stays_unclassified(answer):
    table = tones()
    assert estimate(table.assign(llm=table["llm"].mask(table.index < 30, answer))).equals(
        estimate(table.assign(llm=table["llm"].mask(table.index < 30)))
    )


def test_a_column_name_in_another_case_is_that_column_if_only_one_fits():
    table = tones()
    found = estimate(table, "Gold ~ X + C(GROUP)", labels={"GOLD": "Llm"}, cluster="Site", reference="gOLD=calm")
    assert found.equals(estimate(table, "gold ~ x + C(group)", cluster="site", reference="calm"))
    with pytest.raises(InputError, match="'GROUP' could be 'group', 'Group'"):
        estimate(table.assign(Group=1), "gold ~ GROUP")


def test_agreement_by_class_is_scikit_learns_with_weights():
    table = simulate().assign(p=lambda t: np.where(t["multinomial_llm"] == "top", 0.6, 0.2))
    table["multinomial"] = table["multinomial"].where(np.random.default_rng(1).random(len(table)) < table["p"])
    table["multinomial_llm"] = table["multinomial_llm"].mask(table.index % 9 == 0, "unclassified")
    [found] = agreements(sample_of(table, "multinomial ~ 1", "multinomial", ["multinomial"], probability="p"))
    gold, answers, weights = (
        table.dropna().assign(w=lambda t: 1 / t["p"])[["multinomial", "multinomial_llm", "w"]].T.values
    )
    weights = weights.astype(float)
    expected = precision_recall_fscore_support(gold, answers, labels=["low", "mid", "top"], sample_weight=weights)[:3]
    assert_allclose([(c.precision, c.recall, c.f1) for c in found.classes], np.transpose(expected))
    assert found.kappa == pytest.approx(cohen_kappa_score(gold, answers, sample_weight=weights))
    assert found.macro_f1 == pytest.approx(expected[2].mean())


@pytest.mark.parametrize(("label", "most"), [("logit", 190), ("multinomial", 140), ("poisson", 120), ("linear", 19)])
def test_an_annotator_whose_cells_were_overwritten_is_refused(label, most):
    def overwritten(n, **options):
        table = hide(simulate(), [label], n)
        table["llm"] = table[label].fillna(table[f"{label}_llm"])
        return estimate(table, f"{label} ~ 1", labels={label: "llm"}, model=label, **options)

    enough = 20 if label == "linear" else 210
    with pytest.raises(InputError, match=f"all {enough} expert rows.*overwritten.*--assume-perfect"):
        overwritten(enough)
    assert len(overwritten(most)) == len(overwritten(enough, assume_perfect=True)) > 0


@pytest.mark.parametrize("table", [tones(), ratings()])
def test_labels_that_are_a_row_off_are_refused_but_a_useless_annotator_is_not(table):
    gold = table["gold"].dropna()
    for shifted in table["gold"].shift(1), gold.shift(1), pd.concat([gold[:60], gold[60:].shift(1)]):
        with pytest.raises(InputError, match="one row further up"):
            estimate(table.assign(gold=shifted), model="linear")
    useless = table.assign(llm=np.random.default_rng(0).permutation(table["llm"]))
    assert len(estimate(useless, model="linear")) == 3


def test_the_joined_file_whose_labels_are_a_row_off_is_named():
    table = tones(n=300).assign(item=lambda t: t.index)
    coded = table[["item", "gold"]].dropna().sample(frac=1, random_state=0)
    coded[:150].to_csv("first.csv", index=False)
    coded[150:].assign(gold=lambda t: np.roll(t["gold"], -1)).to_csv("second.csv", index=False)
    with pytest.raises(InputError, match=r"2 of second.csv to line 151 of second.csv.*one row further down"):
        estimate(table.drop(columns="gold"), id="item", join=["first.csv", "second.csv"])


def test_drawn_rows_that_coders_skipped_are_refused():
    table = tones().assign(item=lambda t: t.index, to_label=lambda t: t["gold"].notna() * 1)
    skipped = table.assign(gold=table["gold"].where(table["gold"] == table["llm"]))
    message = f"{(skipped['gold'].isna() & table['gold'].notna()).sum()} drawn rows are blank"
    with pytest.raises(InputError, match=message):
        estimate(skipped)
    coded = skipped.query("to_label == 1")[["item", "gold"]]
    with pytest.raises(InputError, match=message):
        estimate(table[["item", "llm"]], id="item", join=coded)
    stopped = table.query("to_label == 1")[["item", "gold"]].sample(frac=1, random_state=0)
    stopped.iloc[150:, 1] = None
    assert len(estimate(table[["item", "llm"]], id="item", join=stopped)) == 3


@pytest.mark.parametrize("source", ["frame", "table.csv"])
def test_expert_rows_that_came_in_whole_groups_need_clusters(source):
    rng = np.random.default_rng(0)
    items = zeros_and_ones()[["gold", "logit_llm"]].assign(wording=lambda t: "text " + t.index.astype(str))
    table = pd.concat([items] * 3).sample(frac=1, random_state=0, ignore_index=True)
    table = table.assign(llm=flip(table["logit_llm"], 0.1, rng), model=rng.integers(30, size=len(table)))
    table["coder"] = pd.Series(rng.integers(8, size=len(table))).where(table["gold"].notna())
    table.to_csv("table.csv", index=False)
    data = table if source == "frame" else source
    for options in {}, {"cluster": "model"}:
        with pytest.raises(InputError, match=r"600 expert rows came in 200 whole groups.*--cluster wording"):
            estimate(data, **options)
    found = estimate(data, model="linear", cluster="wording", intervals="published")
    assert found["std_error"][0] == pytest.approx(items["gold"].sem(), rel=0.02)


def test_a_footer_of_sums_is_named():
    table = ratings()
    table.loc[len(table)] = table.sum()
    table.to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="in line 902, which is the sum"):
        estimate("table.csv", model="linear")


def test_a_joined_file_that_adds_nothing_is_named(capsys):
    table = tones().assign(item=lambda t: t.index)
    table[["item", "gold"]].dropna().rename(columns={"gold": "gold_b"}).to_csv("b.csv", index=False)
    assert estimate(table, id="item", join="b.csv").equals(estimate(table))
    assert "b.csv adds nothing" in capsys.readouterr().err


def dated(rng, drift, rows=5000):
    """The annotator's false alarms grow more common with the date, while the true share stays."""
    gold = rng.random(rows) < 0.3
    alarms = rng.random(rows) < 0.05 + drift * np.linspace(0, 1, rows)
    return pd.DataFrame({"gold": gold * 1.0, "llm": (gold | alarms) * 1.0})


@pytest.mark.parametrize(
    "block", [np.r_[:400], np.r_[2300:2700], np.r_[4600:5000], np.r_[:1200:3], np.r_[:200, 4800:5000]]
)
def test_a_block_of_an_ordered_table_is_refused(block):
    table = dated(np.random.default_rng(0), drift=0.2)
    table["gold"] = table["gold"].where(table.index.isin(block))
    with pytest.raises(InputError, match=r"block of the table.*drift.*--assume-random"):
        estimate(table)
    assert len(estimate(table, assume_random=True)) == 3


def load(table, formula, options):
    return studies.load(UserTable(path=table, formula=formula, **options), registry())


def test_a_block_of_a_shuffled_table_and_a_random_sample_of_an_ordered_one_are_accepted():
    rng, labels = np.random.default_rng(0), {"labels": {"gold": "llm"}}
    for seed in range(30):
        shuffled = dated(rng, drift=0).assign(gold=lambda t: t["gold"][:400])
        assert load(shuffled, "gold ~ 1", labels)[1].n_expert == 400
        assert load(hide(dated(rng, drift=0.3), ["gold"], 400, seed), "gold ~ 1", labels)[1].n_expert == 400
        # Authors come in a random order, each with their own rate, and experts label the first authors whole.
        authors = pd.DataFrame({"author": np.arange(5000) // 25})
        gold = (rng.random(5000) < rng.beta(1, 2, 200)[authors["author"]]) * 1
        authors = authors.assign(gold=pd.Series(gold)[:1000], llm=flip(gold, 0.1, rng))
        assert load(authors, "gold ~ 1", labels | {"cluster": "author"})[1].n_expert == 1000


CELLS = st.one_of(
    st.text(max_size=6),
    st.text("01.,-+e%$<: aA", max_size=6),
    st.sampled_from([None, "NA", "inf", "1e400", "True", "9" * 30, "²", "١", "1-" + "9" * 5000, True, 2**70, [1]]),
    st.floats(),
    st.integers(-2, 3),
)


@settings(max_examples=150)
@given(
    st.sampled_from(["gold", "llm", "x"]),
    st.lists(CELLS, min_size=1, max_size=4),
    st.sampled_from([1, 20, 60]),
    st.sampled_from(["gold ~ x", "gold ~ C(x)", "x ~ gold", "I(gold == 1) ~ I(x == 'a')"]),
    st.booleans(),
)
def test_any_cells_give_a_result_or_an_input_error(column, cells, rows, formula, is_saved):
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=60)
    table = hide(pd.DataFrame({"gold": gold, "llm": flip(gold, 0.2, rng), "x": rng.integers(3, size=60)}), ["gold"], 40)
    table[column] = pd.Series([*(cells * rows)[:rows], *table[column][rows:]], dtype=object)
    if is_saved:
        table.to_csv("cells.csv", index=False, errors="replace")
    with suppress(InputError):
        assert np.isfinite(estimate("cells.csv" if is_saved else table, formula)["estimate"]).all()

"""Rounds of labelling through a folder of sheets, as coders really send them back."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import debiasbench
from annotation_server import serve
from debiasbench import InputError
from debiasbench.inputs.reader import read_table
from support import cli, flip, hide, simulate

FORMULA, QUESTION = "tone ~ x + d", {"labels": {"tone": "llm"}}
WORDS = np.array(["calm", "hostile"])


@pytest.fixture
def posts():
    """A table with no expert label, in posts.csv. The gold that coders would give is returned."""
    table = simulate(2000)
    table = table.assign(post=[f"{i:05}" for i in table.index], llm=WORDS[table["logit_llm"]])
    table["text"] = "text " + table["post"]
    table[["post", "text", "x", "d", "site", "llm"]].to_csv("posts.csv", index=False)
    return pd.Series(WORDS[table["logit"]], table["post"])


def draw(size=200, data="posts.csv", **options):
    options = {"id": "post", "show": ["text"], "labelling": "coding", **QUESTION} | options
    return debiasbench.plan(data, FORMULA, select=size, **options)


def filled(gold, number=1):
    sheet = pd.read_excel(f"coding/round-{number}.xlsx", dtype=str, engine="openpyxl")
    return sheet.assign(tone=sheet.iloc[:, 0].map(gold))


def fill(gold, number=1):
    filled(gold, number).to_excel(f"coding/round-{number}.xlsx", index=False)


def estimate(data="posts.csv", formula=FORMULA, **options):
    return debiasbench.estimate(data, formula, labelling="coding", **QUESTION, **options)


def by_hand(gold, drawn, formula=FORMULA):
    """The same analysis from columns of the table."""
    table = pd.read_csv("posts.csv", dtype={"post": str}).merge(drawn.selection)
    table["tone"] = table["post"].map(gold).where(table["to_label"] == 1)
    return debiasbench.estimate(table, formula, probability="probability", **QUESTION).to_frame()


def test_the_sheet_is_shuffled_hides_the_annotator_and_offers_the_classes(posts):
    drawn = draw(terms=["d"])
    book = openpyxl.load_workbook("coding/round-1.xlsx")
    header, *rows = book["labels"].values
    ids = [row[0] for row in rows]
    assert header == ("post", "text", "tone")
    assert sorted(ids) == list(drawn.selection.query("to_label == 1")["post"]) != ids
    assert len(ids) == 200
    assert {row[2] for row in rows} == {None}
    [rule] = book["labels"].data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("C2:C201", "classes!$C$1:$C$3")
    assert [cell.value for cell in book["classes"]["C"]] == ["calm", "hostile", "not codable"]
    assert "assumed to be 85% accurate" in " ".join(repr(drawn).split())
    assert list(drawn.to_frame()) == ["term", "std_error", "uniform_std_error"]
    with pytest.raises(InputError, match="would let coders see 'llm'"):
        draw(show=["llm"], labelling="other")


def test_texts_stay_text_in_the_sheet():
    texts = [
        "=1+1",
        "@SUM(A1)",
        "+1",
        "#N/A",
        "1.50",
        "2020-01-02",
        "<r>a</r>",
        "_x0041_",
        "a\x01b",
        "é\n😀",
        "w" * 40_000,
    ]
    table = simulate(110).assign(text=texts * 10, post=lambda t: [f"={i}" for i in t.index])
    options = {"labels": {"tone": "logit_llm"}, "id": "post", "show": ["text"], "labelling": "coding"}
    debiasbench.plan(table, FORMULA, select=110, **options)
    sheet = openpyxl.load_workbook("coding/round-1.xlsx")["labels"]
    assert {cell.data_type for row in sheet["A:B"] for cell in row} == {"s"}
    read = read_table(Path("coding/round-1.xlsx"))
    assert set(read["text"]) == {*texts[:8], "a b", "é\n😀", "w" * 32_767}


def resorted(sheet):
    sheet.sort_values("tone").to_excel("coding/round-1.xlsx", index=False)


def renamed(sheet):
    Path("coding/round-1.xlsx").unlink()
    Path("coding/back").mkdir()
    sheet.rename(columns=str.upper).assign(remark="ok").to_excel("coding/back/final v2.xlsx", sheet_name="Blatt 1")


def as_csv(sheet):
    sheet.assign(tone=sheet["tone"].str.title() + " ").to_csv("coding/round-1.csv", sep=";", encoding="utf-8-sig")


def by_excel_on_windows(sheet):
    sheet.assign(text=sheet["text"] + " café").to_csv("coding/round-1.csv", index=False, encoding="cp1252")


def saved_twice(sheet):
    resorted(sheet)
    sheet.to_csv("coding/round-1.csv", index=False)


def shared_out(sheet):
    with pd.ExcelWriter("coding/both.xlsx") as book:
        sheet[:50].to_excel(book, sheet_name="first")
        sheet[50:120].to_excel(book, sheet_name="second")
    sheet.assign(tone=sheet["tone"].mask(sheet.index < 120)).to_csv("coding/third.csv")
    pd.DataFrame({"tone": WORDS, "meaning": "…"}).to_excel("coding/codebook.xlsx")
    Path("coding/~$both.xlsx").write_bytes(b"lock")


def one_for_each_coder(sheet):
    for coder in range(3):
        errs = sheet.index % 7 == coder
        sheet.assign(tone=sheet["tone"].mask(errs, WORDS[1 * (sheet["tone"] == "calm")])).to_csv(f"coding/{coder}.csv")


@pytest.mark.parametrize(
    "send_back", [resorted, renamed, as_csv, by_excel_on_windows, saved_twice, shared_out, one_for_each_coder]
)
def test_sheets_come_back_in_any_shape(posts, send_back):
    drawn = draw()
    send_back(filled(posts))
    found = estimate(coder_names=["0", "1", "2"] if send_back is one_for_each_coder else [])
    assert_frame_equal(found.to_frame().assign(term=0), by_hand(posts, drawn).assign(term=0))
    assert ("tone" in found.reliability) == (send_back is one_for_each_coder)


def test_the_table_may_be_sorted_converted_and_given_columns(posts):
    draw()
    fill(posts)
    table = pd.read_csv("posts.csv", dtype={"post": str}).sample(frac=1, random_state=0).assign(more=1)
    table.to_excel("posts.xlsx")
    table.drop(columns="text").astype({"x": "float32"}).to_parquet("posts.parquet")
    expected = estimate(methods=["ppi++"]).to_frame()
    for data in (
        "posts.xlsx",
        "posts.parquet",
        table.assign(tone=table["post"].map(filled(posts).set_index("post")["tone"])),
    ):
        assert_frame_equal(estimate(data, methods=["ppi++"]).to_frame(), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[1:], r"changed since round 1 was drawn: 1 rows are gone \('00000'\)"),
        (lambda t: pd.concat([t, t[:2].assign(post=["a", "b"])]), "2 rows are new"),
        (lambda t: t.assign(llm=t["llm"].mask(t.index == 5, "unclassified")), "column 'llm' holds other values"),
        (lambda t: t.assign(x=t["x"] + 1), "column 'x' holds other values"),
        (lambda t: t.assign(text=t["text"].shift()), "column 'text' holds other values"),
        (lambda t: t.assign(tone="calm"), "has 'tone' on rows that were not drawn"),
    ],
)
def test_a_changed_table_is_refused(posts, change, message):
    draw()
    fill(posts)
    with pytest.raises(InputError, match=message):
        estimate(change(pd.read_csv("posts.csv", dtype={"post": str})))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(tone=s["tone"].mask(s.index < 3)), "3 drawn rows are blank in 'tone'"),
        (lambda s: s.assign(text=s["text"].sort_values().array), "sorted without its ids"),
        (lambda s: s[1:], "1 drawn rows are blank"),
        (
            lambda s: pd.concat([s, s[:1].assign(post="99999")]),
            "back.csv has labels for ids that were not drawn: '99999'",
        ),
        (lambda s: s.assign(post=s["post"].astype(int)), "dropped their leading zeros"),
        (lambda s: s.rename(columns={"tone": "mine"}), "back.csv: A sheet needs one column called 'tone'"),
        (lambda s: s.assign(tone=s["tone"].mask(s.index == 3, "hostil")), "'hostil' in row 5 of back.csv"),
    ],
)
def test_a_faulty_sheet_is_refused_with_the_cause(posts, change, message):
    draw()
    change(filled(posts)).to_csv("coding/back.csv", index=False)
    with pytest.raises(InputError, match=message):
        estimate()


def test_no_file_is_overwritten(posts):
    draw()
    with pytest.raises(InputError, match=r"200 drawn rows are blank.*To draw this round again"):
        draw()
    fill(posts)
    Path("coding/round-1.xlsx").rename("coding/round-2.xlsx")
    before = {path: path.read_bytes() for path in Path("coding").iterdir()}
    with pytest.raises(InputError, match=r"round-2\.xlsx exists, and is never overwritten"):
        draw()
    assert before == {path: path.read_bytes() for path in Path("coding").iterdir()}
    Path("coding/round-1.record.parquet").unlink()
    for command in draw, estimate:
        with pytest.raises(InputError, match="has no record of a round"):
            command()


def test_a_damaged_or_newer_record_is_named(posts):
    draw()
    stored = pq.read_table(path := Path("coding/round-1.record.parquet"))
    stamp = json.loads(stored.schema.metadata[b"debiasbench"])
    assert stamp["format"] == 2
    pq.write_table(stored.replace_schema_metadata({"debiasbench": json.dumps(stamp | {"format": 3})}), path)
    with pytest.raises(InputError, match="has format 3"):
        estimate()
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="is damaged"):
        estimate()


@pytest.mark.parametrize(
    ("designs", "kind"),
    [(["uniform"] * 2, "equal"), (["stratified"] * 2, "strata"), (["active", "active", "optimal"], "unequal")],
)
def test_rounds_add_up_with_or_without_ids(posts, designs, kind):
    gold, seen = pd.Series(posts.to_numpy(), [str(i + 1) for i in range(2000)]), []
    for number, design in enumerate(designs, 1):
        draw(100, id=None, design=design)
        seen += list(filled(gold, number)["row"])
        fill(gold, number)
    sample = estimate().sample
    assert sample.n_expert == len(set(seen)) == len(seen) == pytest.approx(100 * len(designs), abs=15)
    assert (sample.unequal_probabilities is None, sample.strata is not None) == (kind == "equal", kind == "strata")
    assert sample.probabilities.sum() == pytest.approx(sample.n_expert, abs=15)
    with pytest.raises(InputError, match="must keep their order"):
        estimate(pd.read_csv("posts.csv")[::-1])


def test_a_pilot_in_the_table_is_the_round_before_the_first(posts):
    table = hide(pd.read_csv("posts.csv", dtype={"post": str}).assign(tone=posts.to_numpy()), ["tone"], 150)
    planned = draw(data=table)
    assert planned.needed
    assert "learnt from the 150 expert labels" in " ".join(repr(planned).split())
    fill(posts)
    sample = estimate(table).sample
    assert sample.n_expert == 150 + planned.round.n_new
    np.testing.assert_allclose(sample.probabilities, planned.selection["probability"])
    with pytest.raises(InputError, match="has lost its labels"):
        estimate()


def test_rows_that_could_not_be_drawn_are_left_out_of_every_later_analysis(posts):
    table = pd.read_csv("posts.csv", dtype={"post": str}).assign(x=lambda t: t["x"].mask(t.index < 30))
    draw(data=table)
    fill(posts)
    assert estimate(table, "tone ~ d").population.dropped == {"x at the first draw": 30}


def test_a_round_can_follow_one_in_which_every_label_was_the_same(posts):
    draw(20)
    fill(posts.map(lambda _: "calm"))
    assert draw(100).n_new == pytest.approx(100, abs=6)


@pytest.mark.parametrize(
    ("answers", "options", "classes"),
    [
        (["Yes", "no", "yes.", "No: because", "unclassified", None], {}, ["no", "Yes"]),
        (["a", "b", "c"], {"recode": {"a": "0", "b": "1", "c": "1"}}, [0, 1]),
        ([0.1, 0.5, 0.93], {}, [0, 1]),
        ([1, 2, 4], {"model": "ordinal", "classes": [1, 2, 3, 4, 5]}, [1, 2, 3, 4, 5]),
        (["low", "top"], {"model": "ordinal", "classes": ["low", "mid", "top"]}, ["low", "mid", "top"]),
        ([1, 2, 3], {"model": "linear"}, [1, 2, 3]),
        ([0.3, 2.5, 7], {}, []),
    ],
)
def test_the_classes_come_from_the_annotator(answers, options, classes):
    table = simulate(600).assign(llm=np.resize(np.array(answers, dtype=object), 600))
    draw(60, table.infer_objects(), id=None, show=[], **options)
    offered = [row[-1] for row in openpyxl.load_workbook("coding/round-1.xlsx")["classes"].values]
    assert offered == [*classes, "not codable"]


@pytest.mark.slow
def test_from_raw_texts_through_two_rounds_to_an_estimate():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"post": np.arange(1200) + 10**17, "x": rng.normal(size=1200)})
    hostile = 1 * (rng.logistic(size=1200) < 1.2 * table["x"])
    table["text"] = "a " + WORDS[flip(hostile, 0.15, rng)] + " remark, number " + table["post"].astype(str)
    table.to_csv("texts.csv", index=False)
    with serve(lambda prompt: prompt.split()[1].title()) as server:
        asked = ["--prompt", "{text}", "--labels", "calm,hostile", "--endpoint", server.url, "--model", "llm"]
        done = cli("annotate", "texts.csv", *asked, "--out", "posts.csv")
    assert done.returncode == 0, done.stderr
    question = ["posts.csv", "--formula", "tone ~ x", "--label", "tone=llm", "--id", "post", "--labelling", "coding/"]
    for number in 1, 2:
        done = cli("plan", *question, "--select", 120, "--term", "x", "--show", "text")
        assert f"round-{number}.xlsx" in done.stderr
        assert "Uniform" in done.stdout
        fill(pd.Series(WORDS[hostile], table["post"].astype(str)), number)
    found = {
        row["method"]: row for row in csv.DictReader(cli("estimate", *question, "--format", "csv").stdout.splitlines())
    }
    assert float(found["stacked"]["ci_low"]) < 1.2 < float(found["stacked"]["ci_high"])
    assert float(found["llm-only"]["ci_high"]) < 1.2
    shutil.copytree("coding", "elsewhere/coding")
    options = {"labelling": "elsewhere/coding", **QUESTION}
    assert debiasbench.diagnose("posts.csv", "tone ~ x", **options).verdicts
    board = debiasbench.compare("posts.csv", "tone ~ x", repetitions=2, jobs=1, tracking=False, **options)
    assert debiasbench.verify(board.folder) == []


def test_the_folder_remembers_its_clusters_its_labels_and_what_was_shown(posts):
    table = pd.read_csv("posts.csv", dtype={"post": str}).rename(columns={"d": "d_llm"})
    options = {"id": "post", "labelling": "coding", "select": 600}
    whole = {"cluster": "site", "design": "optimal:whole_clusters=true", "show": ["text"]}
    debiasbench.plan(table, FORMULA, labels={"tone": "llm", "d": "d_llm"}, **whole, **options)
    filled(posts).assign(d=lambda s: s.index % 2).to_csv("coding/round-1.csv")
    assert estimate(table, "tone ~ x").sample.question.cluster == "site"
    debiasbench.plan(table, "tone ~ x", **QUESTION, **options)
    assert list(filled(posts, 2)) == ["post", "text", "tone", "d"]


@pytest.mark.parametrize("model", ["ordinal", "linear"])
def test_a_rating_with_value_labels_is_coded_in_words(model):
    words, table = {1: "low", 2: "mid", 3: "high"}, simulate(900)
    gold, table["llm"] = (1 + table[name].clip(upper=2) for name in ("poisson", "poisson_llm"))
    pyreadstat.write_dta(table[["x", "d", "llm"]], "posts.dta", variable_value_labels={"llm": words})
    drawn = draw(data="posts.dta", id=None, show=[], model=model)
    fill(gold.map(words).set_axis([str(i + 1) for i in table.index]))
    table = table.assign(
        tone=gold.where(drawn.selection["to_label"].to_numpy() == 1), p=drawn.selection["probability"].to_numpy()
    )
    expected = debiasbench.estimate(table, FORMULA, model=model, probability="p", **QUESTION).to_frame()
    np.testing.assert_allclose(
        estimate("posts.dta", model=model).to_frame()["estimate"], expected["estimate"], rtol=1e-5
    )


def test_coders_columns_in_a_sheet_are_all_used_or_refused(posts):
    drawn = draw()
    sheet = filled(posts).assign(first=lambda s: s["tone"], second=lambda s: s["tone"])
    sheet.to_csv("coding/back.csv")
    with pytest.raises(InputError, match="has labels in 'tone' and in the coders' columns"):
        estimate(coders={"tone": ["first", "second"]})
    sheet.assign(tone=None).to_csv("coding/back.csv")
    assert_frame_equal(estimate(coders={"tone": ["first", "second"]}).to_frame(), by_hand(posts, drawn))
    with pytest.raises(InputError, match="--coders names 'secnd'"):
        estimate(coders={"tone": ["first", "secnd"]})

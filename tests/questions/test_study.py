"""A study after its first sheet: copies, named coders, disagreements, new rows, further labels and the archive."""

import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import InputError
from debiasbench.cli import main
from debiasbench.core.diagnostics.reliability import krippendorff_alpha
from debiasbench.core.records.ratings import FINAL, Ratings
from debiasbench.questions.archive import TableToArchive
from debiasbench.questions.documents import counted, reliabilities
from debiasbench.questions.labelling.coders import coder_of
from debiasbench.questions.table import UserTable
from support import hide, simulate

WORDS = np.array(["calm", "hostile"])
OTHER = {"calm": "hostile", "hostile": "calm"}
QUESTION = {"formula": "tone ~ x", "labels": {"tone": "llm"}, "labelling": "coding"}
TRUTH = simulate(600).assign(post=lambda t: "p" + t.index.astype(str), tone=lambda t: WORDS[t["logit"]])
POSTS = TRUTH[["post", "x", "site", "linear_llm", "d_llm"]].assign(llm=WORDS[TRUTH["logit_llm"]], text="=1+1")
GOLD = TRUTH.set_index("post")


def draw(size=100, data=POSTS, **options):
    return debiasbench.plan(data, select=size, **{"id": "post", "design": "uniform", **QUESTION, **options})


def estimate(data=POSTS, **options):
    return debiasbench.estimate(data, **{"methods": ["ppi++"], **QUESTION, **options})


def documents(data=POSTS, **options):
    """The labels as they are read, before any row is left out."""
    return UserTable(path=data, **QUESTION | options)._read_documents(None, ())[1]


def read(name):
    return pd.read_excel(f"coding/{name}.xlsx", dtype=str, engine="openpyxl")


def fill(name, errs_every=0, gold=GOLD["tone"], label="tone"):
    sheet = read(name)
    sheet[label] = sheet["post"].map(gold)
    if errs_every:
        sheet.loc[::errs_every, label] = sheet[label].map(OTHER)
    sheet.to_excel(f"coding/{name}.xlsx", index=False)
    return sheet


def gold_of(result):
    """The share of "hostile" in each expert row's gold, by id."""
    ids = result.population.table["post"].iloc[result.sample.expert_rows]
    return pd.Series(result.sample.gold_values["tone"][1], ids)


def test_copies_count_once_and_whatever_adds_nothing_is_named(capsys):
    draw()
    sheet = fill("round-1")
    shutil.copy("coding/round-1.xlsx", "coding/round-1 (1).xlsx")
    sheet[:40].to_csv("coding/backup.txt", sep="\t")
    Path("coding/notes.docx").write_bytes(b"notes")
    Path("coding/readme.txt").write_text('Say "calm if in doubt.\n', "utf-8")
    book = openpyxl.load_workbook("coding/round-1.xlsx")
    book.create_sheet("old").sheet_state = "hidden"
    book.save("coding/round-1.xlsx")
    found = estimate()
    assert (found.sample.n_expert, found.reliability) == (100, {})
    said = capsys.readouterr().err
    assert said.count("adds nothing") == 2
    for text in "backup.txt adds nothing", "notes.docx is not read", "readme.txt is skipped", "hidden tab 'old'":
        assert text in said


def test_unnamed_sheets_that_differ_are_ambiguous_until_they_have_coders(capsys):
    draw()
    first = fill("round-1")
    Path("coding/round-1.xlsx").rename("coding/by A.xlsx")
    first.assign(tone=first["tone"].mask(first.index < 10, first["tone"].map(OTHER))).to_csv("coding/round1_b.csv")
    with pytest.raises(InputError, match=r"by A\.xlsx and row \d+ of round1_b\.csv .* 10 documents .* --coder NAME"):
        estimate()
    with pytest.raises(InputError, match="--coder NAME"):
        estimate(coder_names=["a"])
    first.to_csv("coding/download.csv")
    assert (gold_of(estimate(coder_names=["a", "b"])) == 0.5).sum() == 10
    assert "by A.xlsx (100 labels by 'a'); round1_b.csv (100 labels by 'b')" in capsys.readouterr().err
    first.to_csv("coding/b, old.csv")
    with pytest.raises(InputError, match="Both are by the coder 'b'"):
        estimate(coder_names=["a", "b"])


@pytest.mark.parametrize(
    ("titles", "coder"),
    [
        (["labels", "round-1"], ""),
        (["labels", "Copy of round-2-B (1)"], "b"),
        (["first", "a and b"], "first"),
        (["", "codedByFirst"], "first"),
        (["", "headfirst backup"], ""),
        (["", "firstborn"], "firstborn"),
        (["", "round-1", "a"], "a"),
        (["", "coder10"], ""),
    ],
)
def test_a_sheet_is_that_of_the_coder_whom_it_names(titles, coder):
    assert coder_of(titles, ["a", "b", "first", "firstborn", "coder1"]) == coder


@pytest.mark.parametrize("name", ["libreoffice.ods", "libreoffice-cp1252.csv"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_sheets_that_libreoffice_saved_are_read(name, encoding):
    table = pd.DataFrame({"post": [f"{i:03}" for i in range(40)], "llm": ["höflich", "böse"] * 20})
    table.to_csv("posts.csv", index=False, encoding=encoding)
    options = {"data": "posts.csv", "formula": "tone ~ 1", "encoding": "cp1252"}
    draw(40, **options)
    shutil.copy(Path(__file__).parent / "saved_sheets" / name, "coding")
    assert list(documents(**options).table["tone"]) == ["böse", "höflich", "höflich", "höflich"] * 10


def test_a_cell_is_cut_in_the_units_that_excel_counts():
    draw(5, POSTS.assign(text="😀" * 20_000), show=["text"])
    assert set(read("round-1")["text"]) == {"😀" * 16_383}


def test_no_message_advises_deleting_labels():
    draw()
    fill("round-1")
    draw()
    sheet = fill("round-2")
    sheet.rename(columns={"post": "Post ID"}).to_excel("coding/round-2.xlsx", index=False)
    with pytest.raises(InputError, match="no column 'post', only 'Post ID'") as renamed:
        estimate()
    sheet.to_excel("coding/round-2.xlsx", index=False)
    Path("coding/round-2.record.parquet").unlink()
    with pytest.raises(InputError, match=r"round-2\.record\.parquet, is missing") as lost:
        estimate()
    assert "delete" not in f"{renamed.value} {lost.value}".casefold()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It kills a forked process.")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("n_renames", range(4))
def test_a_kill_leaves_a_round_whole_or_not_at_all(n_renames):
    from debiasbench.questions.labelling.files import add_files
    from debiasbench.questions.labelling.folder import LabellingFolder

    draw(coder_names=["a", "b"], labelling="whole")
    files = {path.name: path.read_bytes() for path in Path("whole").iterdir()}
    child = os.fork()
    if not child:
        left = iter(range(n_renames, -1, -1))
        sys.addaudithook(lambda event, _: event == "os.rename" and not next(left) and os._exit(0))
        try:
            add_files(Path("coding"), files)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert bool(LabellingFolder.open(Path("coding"), None).record) == bool(n_renames)
    assert {path.name: path.read_bytes() for path in Path("coding").glob("round-*")} == (files if n_renames else {})


@pytest.mark.parametrize("n_bytes", [0, 500, None])
def test_a_round_that_an_old_kill_cut_short_is_drawn_again(n_bytes):
    draw()
    fill("round-1")
    draw()
    record = Path("coding/round-2.record.parquet")
    record.write_bytes(record.read_bytes()[:n_bytes])
    Path("coding/round-2.xlsx").write_bytes(b"")
    if n_bytes is not None:
        Path("coding/round-2.xlsx").unlink()
    assert estimate().sample.n_expert == 100
    draw(50)
    assert len(read("round-2")) == 50


def test_coders_overlap_as_asked_and_alpha_weighs_each_round_by_its_overlap():
    draw(60, coder_names=["a", "b"])
    sheets = [fill("round-1-a"), fill("round-1-b", errs_every=3)]
    draw(200, overlap=0.2)
    sheets += [fill("round-2-a"), fill("round-2-b")]
    assert list(map(len, sheets)) == [60, 60, 120, 120]
    shared = sheets[2]["post"].isin(sheets[3]["post"])
    assert shared.sum() == 40
    assert 10 < shared[:60].sum() < 30

    labels = pd.concat([sheet.assign(weight=weight) for sheet, weight in zip(sheets, [1, 1, 5, 5], strict=True)])
    units, values = (pd.factorize(labels[name])[0] for name in ("post", "tone"))
    expected = krippendorff_alpha(units, values, "nominal", labels["weight"].to_numpy(float))
    assert estimate().reliability["tone"] == pytest.approx(expected)


def test_a_sheet_of_disagreements_is_final_and_leaves_alpha_alone():
    draw(coder_names=["a", "b"], show=["text"])
    fill("round-1-a")
    fill("round-1-b", errs_every=5)
    before = estimate()
    assert "To settle the 20 unsettled ties, run plan with --resolve" in " ".join(repr(before).split())
    assert "--resolve" not in before.methods_paragraph
    assert debiasbench.plan(POSTS, resolve=True, **QUESTION).sheets == {Path("coding/resolve-1.xlsx"): 20}
    sheet = fill("resolve-1")
    assert set(sheet["tone: the coders gave"]) == {"calm | hostile"}
    Path("coding/resolve-1.xlsx").unlink()
    sheet[:15].to_csv("coding/meeting of a and b.csv")
    assert debiasbench.plan(POSTS, resolve=True, **QUESTION).to_frame()["n_rows"].item() == 5
    fill("resolve-1")
    after = estimate()
    gold = gold_of(after)
    assert_allclose(gold, GOLD["logit"][gold.index])
    assert after.reliability == before.reliability
    assert debiasbench.plan(POSTS, resolve=True, **QUESTION).sheet is None


def test_a_column_of_final_labels_settles_the_ties_of_coders_columns():
    table = hide(POSTS.assign(a=TRUTH["tone"]), ["a"], 100)
    table["b"] = table["a"].mask(table.index % 4 == 0, table["a"].map(OTHER))
    options = {"labelling": None, "coders": {"tone": ["a", "b"]}, "id": "post"}
    before = estimate(table, **options)
    assert "final labels in a column 'tone'" in " ".join(repr(before).split())
    after = estimate(table.assign(tone=table["a"].where(table["a"] != table["b"])), **options)
    assert_allclose(gold_of(after), GOLD["logit"][gold_of(after).index])
    assert after.reliability == before.reliability
    with pytest.raises(InputError, match="no coder labelled this one"):
        estimate(table.assign(tone="calm"), **options)


@pytest.mark.parametrize(
    ("cells", "coders", "expected"),
    [
        ([1, 2, 2, "not codable"], "", [1, 2, 2]),
        ([4, "Not codable", "not codable"], "", ["Not codable", "not codable"]),
        (["calm", "not codable"], "", ["calm"]),
        (["calm", "calm", "not codable"], ["a", "b", FINAL], ["not codable"]),
    ],
)
def test_a_row_is_not_codable_if_most_coders_say_so(cells, coders, expected):
    ratings = Ratings(np.zeros(len(cells), dtype=int), pd.Series(cells), coders)
    assert list(counted(ratings).cells) == expected


def test_a_row_that_is_not_codable_or_outside_a_subset_needs_no_other_label():
    both = {"formula": "tone ~ d", "labels": {"tone": "llm", "d": "d_llm"}}
    draw(**both)
    fill("round-1", gold=GOLD["d"].astype(object).mask(GOLD["x"] > 1, "not codable"), label="d")
    sheet = fill("round-1", gold=GOLD["tone"].mask(GOLD["x"] > 1))
    for options in both, {}:
        assert (documents(**options).table["tone"] == "not codable").sum() == sheet["tone"].isna().sum() > 0
    fill("round-1", gold=GOLD["tone"].where(GOLD["d"] == 1))
    with pytest.raises(InputError, match="drawn rows are blank in 'tone'"):
        documents(**both)
    assert documents(**both, subset="d == 1").table["d"].count() == 100


def test_not_codable_stands_beside_numbers_in_alpha_and_in_the_archive():
    question = {"formula": "score ~ x", "labels": {"score": "linear_llm"}}
    draw(coder_names=["a", "b"], **question)
    scores = {"a": GOLD["linear"], "b": GOLD["linear_llm"]}
    for coder, gold in scores.items():
        fill(f"round-1-{coder}", gold=gold, label="score")
    result = estimate(**question)
    for (coder, gold), lowest in zip(scores.items(), [0, 1], strict=True):
        fill(f"round-1-{coder}", gold=gold.astype(object).mask(GOLD["x"] > lowest, "not codable"), label="score")
    population = replace(result.population, ratings=documents(**question).ratings)

    drawn = TRUTH.iloc[result.sample.expert_rows]
    both = drawn.loc[drawn["x"] <= 0, ["linear", "linear_llm"]].to_numpy().ravel()
    [found] = reliabilities(population, result.sample)
    assert found.alpha == pytest.approx(krippendorff_alpha(np.arange(len(both)) // 2, both, "interval", both * 0 + 1))
    assert found.ties == drawn["x"].between(0, 1).sum()

    table = TableToArchive(path=POSTS, **QUESTION | question)
    gold = table.archive(population, result.sample, None, []).table["score"].dropna()
    assert list(gold == "not codable") == list(drawn["x"] > 1)
    expected = drawn["linear_llm"].where(drawn["x"] > 0, drawn[["linear", "linear_llm"]].mean(axis=1))
    assert_allclose(gold[drawn["x"] <= 1].astype(float), expected[drawn["x"] <= 1])


def test_a_further_label_is_asked_on_the_same_rows_and_in_later_rounds():
    table = hide(POSTS.assign(tone=TRUTH["tone"]), ["tone"], 50)
    draw(data=table, design="optimal")
    fill("round-1")
    first = estimate(table).sample
    further = {"formula": "score ~ x", "labels": {"score": "linear_llm"}}
    with pytest.raises(InputError, match="--same-rows"):
        estimate(table, **further)
    debiasbench.plan(table, same_rows=True, **QUESTION | further)
    assert list(fill("round-2", gold=GOLD["linear"], label="score")) == ["post", "score"]
    second = estimate(table, **further).sample
    assert_allclose(second.gold_values["score"][0], TRUTH["linear"][first.expert_rows])
    assert_allclose(second.probabilities, first.probabilities)
    assert (
        "1 round"
        in estimate(table, formula="score ~ tone", labels={"tone": "llm", "score": "linear_llm"}).population.drawn
    )
    draw(data=table)
    assert list(read("round-3")) == ["post", "tone", "score"]


@pytest.mark.parametrize("design", ["uniform", "stratified", "optimal"])
def test_a_round_covers_the_new_rows_of_a_table(design):
    before = draw(data=POSTS[:400], design=design).selection.set_index("post")["probability"]
    fill("round-1")
    grown = POSTS[::-1]
    with pytest.raises(InputError, match=r"200 rows are new.*plan --select"):
        estimate(grown)
    draw(data=grown, design=design)
    fill("round-2")
    sample = estimate(grown).sample
    after = pd.Series(sample.probabilities, grown["post"])
    assert after.sum() == pytest.approx(200, abs=6)
    assert after.min() > 0.05
    if design == "uniform":
        chance = after["p599"]
        assert_allclose(after[before.index], 1 - (1 - before) * (1 - chance))
    with pytest.raises(InputError, match="column 'x' holds other values"):
        estimate(grown.assign(x=grown["x"].mask(grown.index == 599, 9)))


def assert_reproduced(result, capsys, monkeypatch):
    """Run the command that was printed, once the labelling folder is gone."""
    command = capsys.readouterr().err.partition("This gives the same numbers:\n")[2]
    shutil.rmtree("coding", ignore_errors=True)
    monkeypatch.setattr(sys, "argv", [*shlex.split(command), "--format", "csv"])
    with pytest.raises(SystemExit, match="0"):
        main()
    Path("again.csv").write_text(capsys.readouterr().out, "utf-8")
    columns = ["estimate", "std_error", "ci_low"]
    assert_allclose(pd.read_csv("again.csv")[columns], result.to_frame()[columns], rtol=1e-7)


@pytest.mark.parametrize(
    ("designs", "options"),
    [
        (["uniform", "optimal"], {}),
        pytest.param(["uniform"], {}, marks=pytest.mark.slow),
        pytest.param(["stratified", "stratified"], {}, marks=pytest.mark.slow),
        pytest.param(["uniform:whole_clusters=true"], {"cluster": "site"}, marks=pytest.mark.slow),
        pytest.param(["optimal:whole_clusters=true"], {"cluster": "site"}, marks=pytest.mark.slow),
    ],
)
def test_an_archive_gives_the_same_numbers(designs, options, capsys, monkeypatch):
    table = POSTS.assign(x=POSTS["x"].mask(POSTS.index < 10), z=POSTS["d_llm"].mask(POSTS.index > 580))
    if len(designs) == 2 and designs[1] == "optimal":  # This study has a pilot.
        table = hide(table.assign(tone=TRUTH["tone"]), ["tone"], 40)
    for number, design in enumerate(designs, 1):
        draw(120, table, design=design, coder_names=["a", "b"], overlap=0.5, **options)
        fill(f"round-{number}-a")
        fill(f"round-{number}-b", errs_every=4)
    result = estimate(table, formula="tone ~ x + z", save_table="archive.csv")
    assert_reproduced(result, capsys, monkeypatch)
    archive = pd.read_csv("archive.csv")
    assert (len(archive), archive["round"].max()) == (600, len(designs))
    assert archive["tone"].notna().equals(archive["round"].notna())
    assert set(archive["tone"].dropna()) == {"calm", "hostile", "tie: calm | hostile"}
    assert "=1+1" not in set(archive["text"])
    if not result.population.strata:  # The gold and the probabilities alone are enough.
        plain = {"formula": "tone ~ x + z", "labelling": None, "probability": "probability", **options}
        assert_allclose(estimate("archive.csv", **plain).records["std_error"], result.records["std_error"])


@pytest.mark.parametrize("file", ["archive.csv", pytest.param("archive.parquet", marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", ["linear", "ordinal"])
def test_an_archive_keeps_means_and_the_order_of_classes(model, file, capsys, monkeypatch):
    classes = np.array([1, 2, 3] if model == "linear" else ["low", "mid", "high"])
    gold, answers = (classes[GOLD[name].clip(upper=2)] for name in ("poisson", "poisson_llm"))
    table = POSTS.assign(llm=answers, x=POSTS["x"].mask(POSTS.index < 10), round=POSTS["d_llm"])
    draw(150, table, model=model, classes=list(classes), coder_names=["a", "b"])
    fill("round-1-a", gold=pd.Series(gold, GOLD.index))
    fill("round-1-b", gold=pd.Series(gold, GOLD.index).mask(GOLD["site"] < 9, classes[1]))
    result = estimate(table, formula="tone ~ round", model=model, save_table=file)
    assert_reproduced(result, capsys, monkeypatch)


def test_an_archive_keeps_the_reference_class_of_the_drop_down(capsys, monkeypatch):
    draw(classes=["hostile", "calm"])
    fill("round-1")
    shutil.copytree("coding", "again")
    assert_reproduced(estimate(save_table="archive.csv"), capsys, monkeypatch)
    shares = debiasbench.shares(POSTS, labels={"tone": "llm"}, labelling="again", save_table="shares.csv")
    assert_reproduced(shares, capsys, monkeypatch)


def test_an_archive_holds_joined_files_rows_of_coders_and_value_labels(capsys, monkeypatch):
    table = POSTS[["post", "x"]].assign(llm=TRUTH["logit_llm"])
    pyreadstat.write_dta(table, "posts.dta", variable_value_labels={"llm": dict(enumerate(WORDS.tolist()))})
    coded = TRUTH[["post", "tone"]].sample(100, random_state=0)
    coded = pd.concat([coded.assign(coder="a"), coded[:30].assign(tone="calm", coder="b")])
    coded.to_csv("coded.csv", index=False)
    options = {"labelling": None, "id": "post"}
    assert_reproduced(estimate("posts.dta", join="coded.csv", save_table="one.csv", **options), capsys, monkeypatch)
    assert_reproduced(estimate(POSTS.merge(coded, how="left"), save_table="two.tsv", **options), capsys, monkeypatch)


def test_an_archive_replaces_nothing_and_is_not_written_if_it_would_differ():
    table = hide(POSTS.assign(tone=TRUTH["tone"]), ["tone"], 100)
    table.to_csv("posts.csv", index=False)
    Path("other.csv").write_text("mine", "utf-8")
    for file, message in ("posts.csv", "--save-table is the input"), ("other.csv", "exists with other content"):
        with pytest.raises(InputError, match=message):
            estimate("posts.csv", labelling=None, save_table=file)
    assert Path("other.csv").read_text("utf-8") == "mine"
    with pytest.raises(InputError, match="would be read as a sheet"):
        estimate(save_table="coding/archive.csv")
    table["group"] = pd.Categorical(TRUTH["group"], ["c", "a", "b"])
    with pytest.raises(InputError, match=r"Name a \.parquet file"):
        estimate(table, formula="tone ~ group", labelling=None, save_table="archive.csv")
    assert not Path("archive.csv").exists()
    estimate(table, formula="tone ~ group", labelling=None, save_table="archive.parquet")

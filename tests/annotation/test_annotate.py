"""The `annotate` command: files, bad input and the classical baselines."""

import csv
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from debiasbench import InputError, annotate, example, plan
from support import cli

LEARNERS = ["naive-bayes", "svm", "knn"]
LOCAL = {"annotator": "instruct", "model": "m", "labels": ["a", "b"]}


@pytest.fixture
def table():
    """Texts whose class shows in one word, with gold on two rows in three."""
    rng = np.random.default_rng(0)
    truth = rng.choice(["fever", "injury", "cough"], 120)
    return pd.DataFrame(
        {
            "text": [f"died of {cause} case{i}" for i, cause in enumerate(truth)],
            "truth": truth,
            "cause": np.where(np.arange(120) % 3 > 0, truth, None),
            "site": np.repeat(["north", "south", "east"], 40),
        },
        index=np.arange(120) // 2,
    )


@pytest.mark.parametrize("learner", LEARNERS)
def test_classical_baselines_learn_and_predict_every_row(table, learner):
    annotated = annotate(table, "{text}", annotator=learner, gold="cause", folds=3)
    assert (annotated[learner] == table["truth"]).mean() > 0.9
    assert (f"{learner}_confidence" in annotated) == (learner != "svm")
    pd.testing.assert_frame_equal(annotated[list(table)], table)


def test_columns_are_found_in_any_case(table):
    exact = annotate(table, "{text} {{Text}}", annotator="svm", gold="cause", site="site")
    pd.testing.assert_frame_equal(annotate(table, "{Text} {{Text}}", annotator="svm", gold="Cause", site="SITE"), exact)


@pytest.mark.parametrize("learner", LEARNERS)
def test_no_prediction_has_seen_its_own_gold_or_a_copys(learner):
    """Each text is one word of its own, so only a leak could predict its random class."""
    classes = np.random.default_rng(0).integers(2, size=150)
    table = pd.DataFrame({"text": [f"word{i}" for i in range(150)] * 6, "gold": np.tile(classes, 6)})
    predicted = annotate(table, "{text}", annotator=learner, gold="gold", folds=3)[learner]
    assert (predicted.astype(int) == table["gold"]).mean() < 0.65


def test_a_sites_predictions_ignore_its_gold(table):
    north = table["site"] == "north"
    before, after = (
        annotate(t, "{text}", annotator="naive-bayes", gold="cause", site="site")["naive-bayes_confidence"]
        for t in (table, table.assign(cause=table["cause"].mask(north, "cough")))
    )
    assert list(before[north]) == list(after[north])
    assert list(before[~north]) != list(after[~north])


def test_the_users_columns_come_out_as_they_went_in():
    header = ["id", "count", "price", "country", "text", "gold"]
    texts = ['=SUM(A1), "good"', "bad\nline", "good\rone", " bad é "]
    rows = [[f"{i:03}", "" if i else "7", "1.50", "NA", f"{texts[i % 4]} {i}", str(i % 2)] for i in range(24)]
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    done = cli("annotate", "in.csv", "--out", "out.csv", "--prompt", "{text}", "--annotator", "svm", "--gold", "gold")
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [[*header, "svm"], *([*row, row[-1]] for row in rows)]
    assert not done.stdout
    assert "ignores this dependence" in done.stderr


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_no_file_is_overwritten_silently(table, suffix):
    table.to_csv("in.csv", index=False)
    out = Path(f"out{suffix}")

    def run(**options):
        annotate("in.csv", "{text}", annotator="knn", gold="cause", folds=2, **options)

    with pytest.raises(InputError, match="never overwritten"):
        run(out=Path("in.csv").resolve(), overwrite=True)
    run(out=out)
    written = out.read_bytes()
    run(out=out)
    out.write_text("edited since")
    with pytest.raises(InputError, match="--overwrite"):
        run(out=out)
    assert out.read_text() == "edited since"
    run(out=out, overwrite=True)
    assert out.read_bytes() == written


def test_a_command_without_the_flag_does_not_advise_overwrite():
    Path("out.csv").write_text("mine")
    with pytest.raises(InputError, match=r"Name another --out\.$"):
        plan(example(), "offensive ~ followers", labels={"offensive": "llm_a"}, select=50, out="out.csv")
    assert Path("out.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("{txt}", LOCAL, "Did you mean 'text'"),
        ("Is it?", LOCAL, "names no column"),
        ("{text}", {**LOCAL, "name": "site"}, "already has 'site'"),
        ("{text}", {**LOCAL, "labels": ["a", "A."]}, "two or more labels"),
        ("{text}", {**LOCAL, "model": None}, "needs --model"),
        ("{text}", {**LOCAL, "batch_size": 0}, "--batch-size"),
        ("{text}", {**LOCAL, "site": "site"}, "does not take --site"),
        ("{text}", {**LOCAL, "pairs": 3}, "--pairs needs --quality"),
        ("{text}", {**LOCAL, "out": "out.docx"}, "--out must name"),
        ("{text}", {**LOCAL, "examples": pd.DataFrame({"text": ["x"]})}, "lack 'answer'"),
        ("{text}", {**LOCAL, "examples": pd.DataFrame({"text": ["x"], "answer": ["c"]})}, "one of 'a', 'b'"),
        ("{text}", {**LOCAL, "annotator": "zero-shot", "hypothesis": "It is."}, "must hold {label}"),
        ("{text}", {**LOCAL, "annotator": None, "endpoint": "localhost:1", "dry_run": True}, "base URL"),
        ("{text}", {**LOCAL, "annotator": None, "endpoint": "http://me:pw@localhost", "dry_run": True}, "no password"),
        ("{text}", {"annotator": "svn"}, "Did you mean 'svm'"),
        ("{text}", {"annotator": "svm", "glod": "cause"}, "Did you mean 'gold'"),
        ("{text} {cause}", {"annotator": "svm", "gold": "cause"}, "holds the experts' labels"),
        ("{text}", {"annotator": "svm", "gold": "truth", "site": "cause"}, "needs a site"),
    ],
)
def test_bad_input_gets_its_cause_and_remedy(table, prompt, options, message):
    with pytest.raises(InputError, match=message):
        annotate(table, prompt, **options)


def test_a_missing_extra_gets_its_install_command(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[local\]"'):
        annotate(table, "{text}", **LOCAL)


def test_a_column_that_parquet_cannot_hold_is_named(table):
    with pytest.raises(InputError, match=r"column mixed.*\.csv"):
        annotate(table.assign(mixed=[1, "a"] * 60), "{text}", annotator="svm", gold="cause", folds=2, out="out.parquet")
    assert not list(Path().iterdir())

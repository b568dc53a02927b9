"""Tables that are not flat: several files, nested records and shards."""

import json
import time
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench import InputError
from debiasbench.inputs import reader
from support import cli, hide, simulate


@pytest.fixture(scope="module")
def flat():
    table = hide(simulate(600), ["logit"], 200).rename(columns={"logit": "gold", "logit_llm": "llm"})
    return table.assign(item=[f"{i:03}" for i in table.index], code=table["site"].mod(2).map({0: "1.1", 1: "1.10"}))[
        ["item", "x", "code", "llm", "gold"]
    ]


def estimate(data, gold="gold", llm="llm", **options):
    return (
        debiasbench.estimate(data, f"{gold} ~ x + C(code)", labels={gold: llm}, **options)
        .to_frame()
        .assign(annotator=0)
    )


def test_files_of_any_format_and_order_join_to_the_flat_table(flat, capsys):
    flat[["item"]].assign(text="a").to_csv("posts.csv", index=False)
    flat[["item", "x", "code"]].rename(columns=str.upper).rename(columns={"X": "x", "CODE": "code"})[::-1].to_csv(
        "facts.tsv", sep="\t"
    )
    for i, part in enumerate([flat[:250], flat[250:]]):
        part[["item", "llm"]].to_json(f"batch+{i}.jsonl", orient="records", lines=True)
    coded = flat[["item", "gold"]].dropna()
    pd.concat([coded, coded[:2], pd.DataFrame({"item": ["a", "b"], "gold": 1})]).to_excel("coded.xlsx")
    files = ["facts.tsv", Path("batch+0.jsonl"), "batch+1.jsonl", "coded.xlsx"]
    assert_frame_equal(estimate("posts.csv", id="item", join=files), estimate(flat))
    said = capsys.readouterr().err
    assert (
        "coded.xlsx matches 200 of the table's 600 documents. "
        "2 of its ids are not in the table, and are left out: 'a', 'b'. 2 stand in several" in said
    )
    assert_frame_equal(estimate(flat.drop(columns="gold"), id="item", join=coded), estimate(flat))
    done = cli(
        "shares", "posts.csv", "--label", "gold=llm", "--id", "item", "--by", "code", *(f"--join={f}" for f in files)
    )
    assert "1.10" in done.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(item=t["item"].astype(int)), "has the id '[1-9]?[0-9]' where the table has '0"),
        (lambda t: t.assign(item="x" + t["item"]), "No id of coded.csv is in the table"),
        (lambda t: t.assign(llm=1 - t["llm"]), "coded.csv has another value there"),
        (lambda t: t.rename(columns={"item": "other"}), "coded.csv: Unknown column 'item'"),
        (lambda t: t.assign(gold=t["gold"].astype(object).mask(t.index == t.index[0], "x")), "in line 2 of coded.csv"),
    ],
)
def test_a_doubtful_join_is_refused(flat, change, message):
    change(flat.dropna()).to_csv("coded.csv", index=False)
    with pytest.raises(InputError, match=message):
        estimate(flat.drop(columns="gold"), id="item", join="coded.csv")


def test_the_experts_file_cannot_come_first(flat):
    with pytest.raises(InputError, match="Give the file with all documents first"):
        estimate(flat.dropna().drop(columns="llm"), id="item", join=flat[["item", "llm"]])
    with pytest.raises(InputError, match="--id"):
        estimate(flat, join=flat)


def nested(flat):
    """As a labelling tool exports its tasks, with a batch API's reply."""
    return [
        {
            "x": row.x,
            "code": row.code,
            "notes": [] if pd.isna(row.gold) else [{"result": [{"choices": [int(row.gold)]}], "tags": ["a", "b"]}],
            "reply": {"choices": [{"tone": row.llm}]},
        }
        for row in flat.itertuples()
    ]


@pytest.mark.parametrize("form", ["array", "lines", "parquet", "frame"])
def test_nested_fields_and_lists_of_one_are_columns(flat, form):
    records, data = nested(flat), Path(f"data.{'parquet' if form == 'parquet' else 'json'}")
    data.write_text(json.dumps(records, indent=1) if form == "array" else "\n".join(map(json.dumps, records)))
    if form == "parquet":
        pd.DataFrame(records).to_parquet(data)
    source = pd.DataFrame(records) if form == "frame" else data
    assert_frame_equal(estimate(source, "notes.result.choices", "reply.choices.tone"), estimate(flat))
    with pytest.raises(InputError, match=r"'notes\.tags' holds a list in \w+ \d+"):
        estimate(source, "notes.tags", "reply.choices.tone")


def test_a_folder_of_shards_is_read_whole(flat):
    table = flat.sort_values("code", kind="stable")
    for i in range(12):
        part = table[50 * i : 50 * (i + 1)]
        Path("shards/lang=en").mkdir(parents=True, exist_ok=True)
        part.assign(gold=part["gold"].astype(object).where(part["gold"].notna(), None)).to_parquet(
            f"shards/lang=en/part-{i}.parquet", index=False
        )
    Path("shards/_SUCCESS").touch()
    assert_frame_equal(estimate("shards"), estimate(table))
    assert set(reader.read_table("shards")["lang"]) == {"en"}
    flat[["item"]].to_parquet("shards/other.parquet")
    with pytest.raises(InputError, match="no shards of one table"):
        estimate("shards")


def test_no_command_reads_its_file_twice(flat, monkeypatch):
    flat.to_csv("flat.csv", index=False)
    reads, read = [], reader._read_path
    monkeypatch.setattr(reader, "_read_path", lambda *arguments: reads.append(1) or read(*arguments))
    question = {"labels": {"gold": "llm"}}
    drawn = debiasbench.plan("flat.csv", "gold ~ x + C(code)", select=50, out="next.csv", **question)
    assert drawn.terms == ["Intercept", "x", "C(code)[T.1.10]"]
    debiasbench.shares("flat.csv", by="code", **question)
    debiasbench.diagnose("flat.csv", "gold ~ x", **question)
    debiasbench.estimate("flat.csv", "gold ~ x", quantity="effects", by="code", **question)
    debiasbench.compare("flat.csv", "gold ~ x", repetitions=2, jobs=1, tracking=False, **question)
    assert len(reads) == 5


def test_a_slow_command_says_what_it_is_doing(flat, monkeypatch, capsys):
    class Slow(debiasbench.Method):
        name = "slow"

        def fit(self, sample, rng):
            time.sleep(0.3)
            return debiasbench.solve(sample.labelled.gold.mean())

    estimate(flat)
    assert "…" not in capsys.readouterr().err
    monkeypatch.setattr("debiasbench.core.progress._PATIENCE", 0.05)
    estimate(flat, methods=[Slow()])
    assert "Fitting slow (llm)… (" in capsys.readouterr().err

"""A labelling folder of format 1, as a released version wrote it."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench.questions.labelling.record import RoundRecord
from support import RELEASED

QUESTION = {"formula": "tone ~ x + party", "labels": {"tone": "llm"}, "labelling": "coding"}


@pytest.fixture(autouse=True)
def released_folder(scratch_folder):
    shutil.copytree(RELEASED / "labelling", ".", dirs_exist_ok=True)


def read_sheet(number):
    return pd.read_excel(f"coding/round-{number}.xlsx", dtype=str, engine="openpyxl")


def test_it_opens_whole_and_gives_the_released_numbers():
    result = debiasbench.estimate("posts.csv", intervals="published", **QUESTION)
    assert result.sample.n_total == 400
    assert result.sample.n_expert == len(read_sheet(1)) + len(read_sheet(2)) == 101
    expected = pd.read_csv("estimates.csv")
    assert_frame_equal(result.to_frame()[expected.columns], expected, check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize("column", ["x", "party", "llm", "text"])
def test_its_digests_still_notice_a_changed_column(column):
    table = pd.read_csv("posts.csv", dtype={"post": str})
    table[column] = table[column].to_numpy()[::-1]
    with pytest.raises(debiasbench.InputError, match=f"column '{column}' holds other values"):
        debiasbench.estimate(table, **QUESTION)


def test_a_round_can_be_added():
    released = {path: path.read_bytes() for path in Path("coding").iterdir()}
    debiasbench.plan("posts.csv", select=30, **QUESTION)
    sheet = read_sheet(3)
    assert list(sheet) == ["post", "text", "tone"]
    assert set(sheet["post"]).isdisjoint([*read_sheet(1)["post"], *read_sheet(2)["post"]])

    sheet.assign(tone="calm").to_excel("coding/round-3.xlsx", index=False)
    sample = debiasbench.estimate("posts.csv", **QUESTION).sample
    assert sample.n_expert == 101 + len(sheet)
    assert sample.probabilities.sum() == pytest.approx(sample.n_expert, abs=10)
    assert {path: path.read_bytes() for path in released} == released


def test_the_migration_keeps_every_stored_setting():
    stored = pq.read_table("coding/round-2.record.parquet")
    settings = json.loads(stored.schema.metadata[b"debiasbench"])
    assert settings.pop("format") == 1
    record = RoundRecord.read(Path("coding/round-2.record.parquet"))
    assert asdict(record.settings) == settings | {"coders": [[], []], "overlaps": [1, 1], "scales": {}}
    assert_frame_equal(record.rows, stored.to_pandas())

"""Value labels and ids, from the file to the fit."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import debiasbench
from debiasbench import encode
from debiasbench.questions.table import UserTable

SCALE = {1: "low", 2: "mid", 3: "high"}
CODES = pd.DataFrame({"gold": [1, 2, 3, 3, None], "llm": [1, 2, 2, 3, 3], "x": [1, 2, 3, 2, 1], "t": [0, 1, 0, 1, 1]})


@pytest.mark.parametrize("labelled", ["gold", "llm"])
@pytest.mark.parametrize(("formula", "model"), [("gold ~ 1", "multinomial"), ("gold ~ I(x)", "linear")])
def test_value_labels_give_the_fit_of_their_codes(tmp_path, labelled, formula, model):
    pyreadstat.write_dta(CODES, path := tmp_path / "data.dta", variable_value_labels={labelled: SCALE, "x": SCALE})
    samples = [
        encode(UserTable(path=source, formula=formula, labels={"gold": "llm"}, model=model).load())
        for source in (path, CODES)
    ]
    named, plain = (debiasbench.solve(sample.all.predicted.mean()).coefficients for sample in samples)
    assert named == pytest.approx(plain)


def test_a_labelled_treatment_is_read_by_its_codes(tmp_path):
    pyreadstat.write_sav(CODES, path := tmp_path / "data.sav", variable_value_labels={"t": {0: "control", 1: "ad"}})
    table = UserTable(path=path, formula="x ~ t", treatment="t", treatment_probability=0.5).load().table
    assert np.array_equal(table["t"], CODES["t"])


@pytest.mark.parametrize("start", [2**59, 10**22])
def test_long_ids_stay_distinct_groups(tmp_path, start):
    CODES.assign(user=[start + i % 2 for i in range(5)]).to_csv(path := tmp_path / "data.csv")
    table = UserTable(path=path, formula="gold ~ C(user)", labels={"gold": "llm"}, model="linear").load().table
    assert table["user"].cat.categories.tolist() == [str(start), str(start + 1)]


def test_both_spellings_of_an_accent_are_one_class():
    frame = pd.DataFrame({"gold": ["caf\u00e9", "cafe\u0301", "tea"], "llm": "tea"})
    sample = encode(UserTable(path=frame, formula="gold ~ 1", labels={"gold": "llm"}).load())
    assert sample.labels["gold"].class_names == ("caf\u00e9", "tea")

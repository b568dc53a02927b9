"""Excel, Parquet, Stata, SPSS, R, Hugging Face data sets and DataFrames."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.unparser import unparse_file

import debiasbench
from debiasbench import encode
from debiasbench.core.errors import InputError
from debiasbench.inputs.formats.arrow import read_hub
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.reader import read_table
from debiasbench.inputs.value_labels import match_codings
from debiasbench.questions.table import UserTable
from test_text_formats import needing, values

TABLE = pd.DataFrame(
    {
        "gold": ["None", "Some", "Some", None, "Some", "None", "Some"],
        "llm": ["None"] * 7,
        "x": [0.5, 1.25, -2, 7, 3, 1.234, 0],
    }
)
FOR_R = TABLE.astype({"gold": "string[python]", "llm": "string[python]"})
YES_NO = {1: "Yes", 2: "No"}


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_that_libreoffice_saved_as_ods_is_read(capsys):
    """Its first sheet has a title, a merged cell and a formula, and its second is hidden."""
    table = read_table(Path(__file__).with_name("libreoffice.ods"), needing("group", "x", "gold"))
    assert values(table) == {
        "group": ["a", "a", "b", "b"],
        "x": [0.5, 0.5, 2, 7],
        "gold": ["oui", None, "négatif", "N/A"],
    }
    assert list(table.index) == [4, 5, 6, 7]
    assert "hidden sheet 'old' is not read" in capsys.readouterr().err


def spss(folder, columns, labels, **options):
    path = folder / "data.sav"
    pyreadstat.write_sav(pd.DataFrame(columns), path, variable_value_labels=labels, **options)
    return read_table(path, needing(*columns))


WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "parquet": TABLE.to_parquet,
    "xlsx": lambda path: TABLE.to_excel(path, index=False),
    "dta": lambda path: pyreadstat.write_dta(TABLE, path),
    "sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "rds": lambda path: rdata.write_rds(path, FOR_R),
    "rdata": lambda path: rdata.write_rda(path, {"n": 1.0, "d": FOR_R}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_fit(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"data.{suffix}")
    sample = encode(UserTable(path=path, formula="gold ~ x", labels={"gold": "llm"}, model="linear").load())
    labelled = TABLE.dropna()
    slope, intercept = np.polyfit(labelled["x"], labelled["gold"] == "Some", 1)
    assert (sample.n_total, sample.n_expert) == (7, 6)
    assert debiasbench.solve(sample.labelled.gold.mean()).coefficients == pytest.approx([intercept, slope])


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "sav", "rds", "csv.gz"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (path := tmp_path / f"data.{suffix}").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=rf"data\.{suffix}: It cannot be read as .* export it again"):
        read_table(path)


@pytest.mark.parametrize(("name", "message"), [("data.pkl", "Pickles are never read"), ("data.zip", "no known format")])
def test_other_formats_are_refused(tmp_path, name, message):
    TABLE.to_pickle(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["tweets", "tweets.csv", "dta/tweets.cvs", "data/tweets", "a/b/c", Path("a/b")])
def test_a_mistyped_path_is_no_hub_id(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "datasets", None)
    Path("data").mkdir()
    with pytest.raises(InputError, match="no such file or folder"):
        read_table(name)


def test_an_option_for_another_format_is_refused(tmp_path):
    TABLE.to_csv(path := tmp_path / "data.csv")
    with pytest.raises(InputError, match="--sheet does not apply to delimited text"):
        read_table(path, sheet="one")


def test_reading_a_csv_imports_no_other_format(tmp_path):
    TABLE.to_csv(path := tmp_path / "data.csv")
    code = "import sys, debiasbench.inputs.reader as r; r.read_table(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert not {"datasets", "pyreadstat", "python_calamine", "rdata"} & set(modules)


def test_a_data_frame_keeps_its_index_and_is_not_modified():
    frame = pd.DataFrame({" a ": [1, 2], 5: [3, 4]}, index=["p", "q"])
    table = read_table(frame)
    table.loc["p", "a"] = 9
    assert table.to_dict() == {"a": {"p": 9, "q": 2}, "5": {"p": 3, "q": 4}}
    assert frame.to_dict("list") == {" a ": [1, 2], 5: [3, 4]}


def test_parquet_keeps_long_ids_and_level_order(tmp_path):
    frame = pd.DataFrame({"id": pd.array([2**62 + 1, None]), "level": pd.Categorical(["hi", "lo"], ["lo", "hi"])})
    frame.to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert values(table)["id"] == [2**62 + 1, None]
    assert table["level"].cat.categories.tolist() == ["lo", "hi"]


def test_excel_rows_are_numbered_as_on_the_sheet(tmp_path):
    rows = [[], [None, "Our study"], [None, "id", "x", "y"], [None, "007", 1.234, "#DIV/0!"], [], [None, "8", "2,5", 1]]
    table = read_table(workbook(tmp_path / "data.xlsx", data=rows), needing("id", "x", "y"))
    assert values(table) == {"id": ["007", "8"], "x": [1.234, "2.5"], "y": ["#DIV/0!", 1]}
    assert (table.index.name, table.index.tolist()) == ("row", [4, 6])


def test_ids_that_excel_has_rounded_are_refused(tmp_path):
    with pytest.raises(InputError, match="in row 3, which a spreadsheet has rounded"):
        read_table(workbook(tmp_path / "data.xlsx", data=[["id"], [1], [2**62 + 1]]), needing("id"))


def test_a_merged_cell_fills_its_rows(tmp_path):
    book = openpyxl.load_workbook(workbook(path := tmp_path / "data.xlsx", data=[["g", "x"], ["a", 1], [None, 2]]))
    book["data"].merge_cells("A2:A3")
    book.save(path)
    assert values(read_table(path)) == {"g": ["a", "a"], "x": [1, 2]}


def test_a_sheet_is_chosen_by_name_or_by_its_columns(tmp_path):
    path = workbook(tmp_path / "data.xlsx", notes=[["Read me"]], pilot=[["x"], [1]], main=[["x", "y"], [2, 3]])
    assert values(read_table(path, needing("y"))) == {"y": [3]}
    assert values(read_table(path, sheet="pilot")) == {"x": [1]}
    with pytest.raises(InputError, match=r"2 sheets: 'pilot', 'main'\. Choose one with --sheet"):
        read_table(path, needing("x"))
    with pytest.raises(InputError, match="Did you mean 'main'"):
        read_table(path, sheet="Main")


@pytest.mark.parametrize(("suffix", "write"), [("dta", pyreadstat.write_dta), ("sav", pyreadstat.write_sav)])
def test_the_lowest_code_is_the_reference_class(tmp_path, suffix, write):
    frame = pd.DataFrame({"gold": [1, 2, 2, 2, None], "llm": [1, 2, 1, 2, 1]})
    write(frame, path := tmp_path / f"data.{suffix}", variable_value_labels={"gold": YES_NO, "llm": YES_NO})
    sample = encode(UserTable(path=path, formula="gold ~ 1", labels={"gold": "llm"}).load())
    assert sample.labels["gold"].class_names == ("Yes", "No")
    assert debiasbench.solve(sample.labelled.gold.mean()).coefficients == pytest.approx([np.log(3)])


@pytest.mark.parametrize("labels", [{1: "low", 3: "high"}, {1: "low", 2: "2", 3: "high"}])
def test_a_partly_labelled_scale_stays_numeric(tmp_path, capsys, labels):
    assert values(spss(tmp_path, {"x": [1, 2, 3]}, {"x": labels})) == {"x": [1, 2, 3]}
    assert "'1 = low', '3 = high'" in capsys.readouterr().err


def test_codes_that_share_a_label_stay_apart(tmp_path):
    assert values(spss(tmp_path, {"x": [1, 2]}, {"x": {1: "Other", 2: "other"}})) == {"x": ["Other (1)", "other (2)"]}


def test_user_defined_missing_values_are_missing(tmp_path):
    table = spss(tmp_path, {"x": [1, 99, 2]}, {"x": {**YES_NO, 99: "Refused"}}, missing_ranges={"x": [99]})
    assert values(table) == {"x": ["Yes", None, "No"]}
    frame, labels = pd.DataFrame({"x": [1, "a", 2]}), {"x": {**YES_NO, "a": "Refused"}}
    pyreadstat.write_dta(frame, tmp_path / "d.dta", variable_value_labels=labels, missing_user_values={"x": ["a"]})
    assert values(read_table(tmp_path / "d.dta")) == {"x": ["Yes", None, "No"]}


@pytest.mark.parametrize(
    ("gold", "llm", "labels", "expected"),
    [
        ([1, 2, 2], [2, 1, 9], {"gold": YES_NO}, (["Yes", "No", "No"], ["No", "Yes", 9])),
        ([1, 2], [2, 1], {"llm": YES_NO}, ([1, 2], [2, 1])),
        ([1, 2], ["no", "yes"], {"gold": YES_NO}, (["Yes", "No"], ["no", "yes"])),
        (["no", "yes"], [2, 1], {"llm": YES_NO}, (["no", "yes"], ["No", "Yes"])),
        ([1, 2], [2, 1], {"gold": YES_NO, "llm": {1: "No", 2: "Yes"}}, (["Yes", "No"], ["Yes", "No"])),
        ([1, 2], [0, 1], {"gold": YES_NO}, (["Yes", "No"], [0, 1])),
        ([0, 1], [0.2, 0.9], {"gold": {0: "No", 1: "Yes"}}, ([0, 1], [0.2, 0.9])),
    ],
    ids=["raw answers", "raw gold", "typed answers", "typed gold", "own codes", "other codes", "probabilities"],
)
def test_experts_and_annotators_end_in_one_coding(tmp_path, gold, llm, labels, expected):
    table = spss(tmp_path, {"gold": gold, "llm": llm}, labels)
    match_codings(table, {"gold": ["llm"]})
    assert tuple(values(table).values()) == expected


def test_a_labelled_scale_gives_its_codes_when_numbers_are_needed(tmp_path):
    table = spss(tmp_path, {"gold": [1, 2, 3], "llm": ["hi", "lo", "mid"]}, {"gold": {1: "lo", 2: "mid", 3: "hi"}})
    match_codings(table, {"gold": ["llm"]}, quantities=["gold"])
    assert values(table) == {"gold": [1, 2, 3], "llm": [3, 1, 2]}


def test_r_factors_keep_their_order_and_objects_need_choosing(tmp_path):
    frame = pd.DataFrame({"f": pd.Categorical(["hi", None, "lo"], ["lo", "hi"]), "n": pd.array([1, 2, None], "Int32")})
    rdata.write_rda(path := tmp_path / "data.rda", {"first": frame, "second": frame.head(1)})
    table = read_table(path, sheet="first")
    assert values(table) == {"f": ["hi", None, "lo"], "n": [1, 2, None]}
    assert table["f"].cat.categories.tolist() == ["lo", "hi"]
    with pytest.raises(InputError, match=r"2 data frames: 'first', 'second'\. Choose one with --sheet"):
        read_table(path)


def with_r_attributes(vector, attributes):
    """Give an R object the attributes, which are R objects too."""
    vector.attributes = convert_python_to_r_data(dict.fromkeys(attributes), file_type="rda").object
    node = vector.attributes
    for value in attributes.values():
        node.value = (value, node.value[1])
        node = node.value[1]
    vector.info.attributes, vector.info.object = True, "class" in attributes
    return vector


def test_r_dates_long_integers_and_value_labels(tmp_path):
    def r(*items):
        return convert_python_to_r_object(np.array(items))

    long_ids = np.array([2**62 + 1, np.iinfo(np.int64).min]).view(float)
    stored = convert_python_to_r_data(pd.DataFrame({"day": [0.0, 365.0], "id": long_ids, "y": [2.0, 1.0]}))
    day, ids, y = stored.object.value
    with_r_attributes(day, {"class": r("Date")})
    with_r_attributes(ids, {"class": r("integer64")})
    labels = with_r_attributes(r(1.0, 2.0), {"names": r("Yes", "No")})
    with_r_attributes(y, {"class": r("haven_labelled", "vctrs_vctr", "double"), "labels": labels})
    unparse_file(path := tmp_path / "data.rds", stored)
    days = [pd.Timestamp("1970-01-01"), pd.Timestamp("1971-01-01")]
    assert values(read_table(path)) == {"day": days, "id": [2**62 + 1, None], "y": ["No", "Yes"]}


@pytest.mark.skipif("DEBIASBENCH_DATA" not in os.environ, reason="needs R dsl's files in DEBIASBENCH_DATA")
@pytest.mark.parametrize("name", ["PanChen", "data_felm", "data_logit", "data_unequal"])
def test_files_that_r_wrote(name):
    path = Path(os.environ["DEBIASBENCH_DATA"]) / "r-dsl" / f"{name}.rdata"
    assert values(read_table(path)) == values(rdata.read_rda(path)[name])


def test_class_labels_become_their_names(tmp_path, datasets):
    features = datasets.Features({"y": datasets.ClassLabel(names=["pos", "neg"]), "x": datasets.Value("int64")})
    data = datasets.Dataset.from_dict({"y": [0, -1, 1], "x": [1, 2, 3]}, features).select([2, 1, 0])
    data.save_to_disk(tmp_path / "saved")
    data.to_parquet(tmp_path / "data.parquet")
    for source in (data, tmp_path / "saved", tmp_path / "data.parquet"):
        table = read_table(source, needing("y"))
        assert values(table) == {"y": ["neg", None, "pos"]}
        assert table["y"].cat.categories.tolist() == ["pos", "neg"]


def test_one_of_several_splits_must_be_chosen(tmp_path, datasets):
    splits = datasets.DatasetDict({name: datasets.Dataset.from_dict({"x": [name]}) for name in ("train", "test")})
    splits.save_to_disk(tmp_path / "saved")
    for source in (splits, tmp_path / "saved"):
        assert values(read_table(source, split="test")) == {"x": ["test"]}
        with pytest.raises(InputError, match=r"2 splits: 'train', 'test'\. Choose one with --split"):
            read_table(source)


@pytest.mark.usefixtures("datasets")
def test_a_repository_of_csv_files_keeps_a_class_called_none(tmp_path):
    (folder := tmp_path / "repository").mkdir()
    TABLE.to_csv(folder / "train.csv", index=False)
    assert values(read_hub(str(folder), TableRequest(list, None, None, None))) == values(TABLE)


def test_an_ordinary_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Name one file"):
        read_table(tmp_path)


def test_a_hub_id_goes_to_datasets(monkeypatch, datasets):
    def builder(name, subset):
        if (name, subset) != ("owner/tweets", "irony"):
            raise ConnectionError("unreachable")
        return SimpleNamespace(name="parquet")

    monkeypatch.setattr(datasets, "load_dataset_builder", builder)
    monkeypatch.setattr(datasets, "load_dataset", lambda *_: {"train": datasets.Dataset.from_dict({"x": [1]})})
    assert values(read_table("owner/tweets", sheet="irony")) == {"x": [1]}
    with pytest.raises(InputError, match=r"owner/other: no such file, .* \(unreachable\)"):
        read_table("owner/other")

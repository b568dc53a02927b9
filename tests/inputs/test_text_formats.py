"""Delimited text and JSON Lines, as people and spreadsheets write them."""

import csv
import gzip
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debiasbench import encode
from debiasbench.core.errors import InputError, unknown
from debiasbench.inputs.reader import read_table
from debiasbench.questions.table import UserTable

CLEAN = "gold,llm,x\nyes,yes,0.5\n,no,-1.25\nNone,no,1200\n"
EXPECTED = {"gold": ["yes", None, "None"], "llm": ["yes", "no", "no"], "x": [0.5, -1.25, 1200]}


def needing(*needed):
    def choose(columns):
        for name in needed:
            if name not in columns:
                raise unknown("column", name, columns)
        return list(needed)

    return choose


def values(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u00a0200,0"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Tweets, 2024\n\n" + CLEAN,
    "padded title": "Tweets,,\n,,\n" + CLEAN,
    "title as wide as the table": "Coded by Ann, Bo, Cy\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after the data only": CLEAN.replace("\n", ",\n").replace("x,", "x"),
    "separator after the header only": CLEAN.replace("x", "x,"),
    "padded cells": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace(",", ", ").replace("no,", '"no",'),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_table(write, text):
    assert values(read_table(write(text), needing(*EXPECTED))) == EXPECTED


@pytest.mark.parametrize("name", ["title", "padded title", "empty rows", "empty columns", "sep line"])
def test_the_header_is_found_without_knowing_the_columns(write, name):
    table = read_table(write(SPELLINGS[name]))
    assert list(table.columns) == ["gold", "llm", "x"]
    assert table["llm"].tolist() == EXPECTED["llm"]


def test_compressed_text(write):
    path = write(gzip.compress(SPELLINGS["tabs"].encode()), "DATA.TSV.GZ")
    assert values(read_table(path, needing(*EXPECTED))) == EXPECTED


def test_rows_are_numbered_by_the_line_on_which_they_start(write, capsys):
    table = read_table(write('Title\ntext,y,z\n"two\nlines, ""quoted""",1,1\n\nnext,0,1\n'))
    assert table["text"].to_dict() == {3: 'two\nlines, "quoted"', 6: "next"}
    assert table.index.name == "line"
    assert "line 2" in capsys.readouterr().err


@pytest.mark.parametrize("texts", [['"Hi" she said', "b", "c"], ['"open', "b", 'closed"'], ['"open', "b", "c"]])
def test_tab_separated_texts_may_hold_bare_quotes(write, texts):
    path = write("y\ttext\n" + "".join(f"1\t{text}\n" for text in texts), "data.tsv")
    assert read_table(path)["text"].tolist() == texts


def test_rows_keep_their_order_across_batches(write):
    table = read_table(write("a,b\n" + "".join(f"{i},{-i}\n" for i in range(9000))), needing("b"))
    assert table["b"].to_dict() == {i + 2: -i for i in range(9000)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "yes,no\nno,no,1\n", r"Line 5 has 2 cell\(s\), but the header names 3"),
        ("x,text,gold\n1,a,yes\n2,b,\n3,c, d,\n", "Line 4 has 4 cell"),
        ("gold,llm,x\nr1,yes,yes,1\nr2,no,no,2\n", "Line 2 has 4 cell"),
        (CLEAN + "Source: our survey\n", "Line 5 .* delete it if it is a note"),
        (CLEAN + "Source: our survey,,\n", "Line 5 looks like a total or a note"),
        (CLEAN + "Total,,1199.25\n", "Line 5 looks like a total"),
        (CLEAN + CLEAN, "Line 5 repeats the header"),
        ('x,text\n1,"open\n2,swallowed\n3,"closed"\n', "Line 2 opens a quote"),
        ("x;y\n1.234;a\n12;b\n", r"'1\.234' in line 2, which could be 1\.234 or 1234"),
        ("x\ty\n12\ta\n1,234\tb\n", "'1,234' in line 3"),
        ('x,y\n"1,234",a\n12,b\n', "'1,234' in line 2"),
        ("x;y\n1,5;a\n2.5;b\n1.234;c\n", "'1.234' in line 4"),
        ("x,y\n1.23457E+18,a\n", "line 2, which a spreadsheet has rounded"),
        ("\n\n", "It is empty"),
        ("X,y\n1,2\n", "Did you mean 'X'"),
    ],
)
def test_a_doubtful_file_is_refused_by_name_and_line(write, text, message):
    with pytest.raises(InputError, match=rf"data\.csv: .*{message}"):
        read_table(write(text), needing("x"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,1\n12,2\n", [1.234, 12]),
        ("x;y\n1.234;0,5\n12;2\n", [1234, 12]),
        ("x;y\n1,234;0,5\n12;2\n", [1.234, 12]),
        ("x;y\n1.234;0.5\n12;2\n", [1.234, 12]),
        ("x;y\n1.234;0,5\n0.25;2\n", [1.234, 0.25]),
        ("x;y\n1.234.567;1\n1.234;2\n", [1234567, 1234]),
        ("x;y\n0,5;1\nNA;2\n", [0.5, None]),
        ("x;y\n0,5;1\nrefused;2\n", ["0.5", "refused"]),
        ('x,y\n0,1\n1,1\n"0,1",2\n', ["0", "1", "0,1"]),
        ("x,y\n007,1\n7,2\n", ["007", "7"]),
        ("x,y\n900719925474099301,1\n,2\n900719925474099302,3\n", [900719925474099301, None, 900719925474099302]),
        ("x,y\n12345678901234567890123,1\n1,2\n", ["12345678901234567890123", "1"]),
    ],
)
def test_numbers_follow_the_notation_that_the_file_proves(write, text, expected):
    assert values(read_table(write(text), needing("x", "y")))["x"] == expected


def test_a_whole_table_is_written_out_as_it_came(write):
    text = 'id,n,x,price,country,text,text\n007,1,0.5,1.50,NA," a, b",1.234\n8,,2.25,"1,234",None,c,x\n'
    table = read_table(write(text))
    assert table.to_csv(index=False, lineterminator="\n") == text
    assert table["x"].tolist() == [0.5, 2.25]


def test_a_copy_with_commas_keeps_the_numbers_of_a_file_with_semicolons(write):
    table = read_table(write("n;x;text\n1.234;0,5;1,5\n12;2;a\n"))
    assert table.to_csv(index=False, lineterminator="\n") == 'n,x,text\n1234,0.5,"1,5"\n12,2,a\n'


def test_a_single_column_of_texts_is_not_split(write):
    assert read_table(write('text\na; b\n"c, d"\ne|f\n'))["text"].tolist() == ["a; b", "c, d", "e|f"]


def test_names_are_trimmed_and_composed(write):
    assert list(read_table(write(", e\u0301tat civil ,b\n0,1,2\n")).columns) == ["Unnamed: 0", "état civil", "b"]


def test_a_repeated_name_matters_only_if_it_is_needed(write):
    path = write("gold,llm,x,x\n1,1,2,3\n0,0,4,5\n")
    assert encode(UserTable(path=path, formula="gold ~ 1", labels={"gold": "llm"}).load()).n_total == 2
    with pytest.raises(InputError, match="2 columns called 'x'"):
        UserTable(path=path, formula="gold ~ x", labels={"gold": "llm"}).load()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(write, encoding):
    path = write("a,b\ncafé,1\n".encode(encoding))
    with pytest.raises(InputError, match=r"not UTF-8 text.*--encoding cp1252.*utf-16"):
        read_table(path)
    assert read_table(path, encoding=encoding)["a"].tolist() == ["café"]


def test_an_unknown_encoding_is_named(write):
    with pytest.raises(InputError, match="Unknown encoding 'windows'"):
        read_table(write(CLEAN), encoding="windows")


def test_json_lines_keep_their_values(write):
    records = [{"id": 2**62 + 1, "y": "None", "x": 1, "big": 2**70}, {"id": None, "y": 1, "x": 0.5, "ok": True}]
    table = read_table(write("\ufeff" + "\n\n".join(map(json.dumps, records)), "data.jsonl"))
    assert values(table) == {
        "id": [2**62 + 1, None],
        "y": ["None", 1],
        "x": [1, 0.5],
        "big": [2**70, None],
        "ok": [None, True],
    }
    pd.testing.assert_index_equal(table.index, pd.Index([1, 3], name="line"))


def test_a_key_may_first_appear_late(write):
    path = write('{"llm": 0, "text": "a"}\n' * 1500 + '{"llm": 1, "gold": 1}\n', "data.jsonl")
    assert read_table(path, needing("gold"))["gold"].dropna().to_dict() == {1501: 1}
    assert list(read_table(path).columns) == ["llm", "text", "gold"]


@pytest.mark.parametrize(
    ("text", "message"), [('{"a": 1}\n{"a": \n', "Line 2 is not JSON"), ("[[1]]", "Record 1 holds a list")]
)
def test_bad_json_names_its_line(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text, "data.jsonl"))


def test_bytes_in_a_column_that_is_not_needed_do_not_matter(write):
    for content, name in (
        (b"caf\xe9,x\nd\xe9j\xe0,1\n", "data.csv"),
        (b'{"text": "d\xe9j\xe0", "x": 1}\n', "data.jsonl"),
    ):
        assert values(read_table(write(content, name), needing("x"))) == {"x": [1]}
        with pytest.raises(InputError, match="not UTF-8 text"):
            read_table(write(content, name))


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("2.5", 2.5),
        ("NA", None),
        (" 7 ", 7),
        ('"1,234.5"', 1234.5),
        ("Null", None),
        ("n/a", "n/a"),  # It may be a coder's answer.
        ("many", "many"),
        ("1" * 18, int("1" * 18)),
    ],
)
def test_a_long_column_of_numbers_may_end_in_anything(write, late, expected):
    table = read_table(write("x,y\n" + "3,a\n" * 500 + f"{late},b\n"), needing("x", "y"))
    assert values(table)["x"][-1] == expected


CELL = st.text(st.sampled_from('ab1 ,;"\n\té'), max_size=6)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_pythons_csv_module_writes_is_read_back_with_its_lines(tmp_path_factory, rows, end, quoting):
    text, starts = io.StringIO(), []
    writer = csv.writer(text, lineterminator=end, quoting=quoting)
    writer.writerow(["id", "first", "second"])
    for i, row in enumerate(rows * 2):
        starts.append(text.getvalue().count("\n") + 1)
        writer.writerow([f"r{i}", *(f"t{cell}" for cell in row)])
    (path := tmp_path_factory.getbasetemp() / "written.csv").write_bytes(text.getvalue().encode())
    table = read_table(path)
    assert list(table.index) == starts
    assert list(zip(table["first"].str[1:], table["second"].str[1:], strict=True)) == rows * 2

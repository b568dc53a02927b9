"""Users' names and values stay text in every output."""

import csv
import json
from io import StringIO
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import debiasbench
from debiasbench.inputs.reader import read_table
from debiasbench.render.blocks import Row, Section, Table
from debiasbench.render.formats import to_csv, to_json
from debiasbench.render.latex import to_latex
from debiasbench.render.markdown import to_markdown
from support import hide, simulate

NAMES = ["<script>", "=1+1", "a|b", "$x_1$", "[bold]x[/]", "_under", "$\\bad{$"]


@pytest.fixture(scope="module")
def result():
    table = hide(simulate(), ["logit"], 300).assign(party=lambda t: t["d"].map({0: "Dem", 1: "Rep"}))
    table = table.assign(**dict.fromkeys(NAMES, table["logit_llm"]))
    return debiasbench.estimate(table, "logit ~ C(party)", labels={"logit": NAMES}, methods=["ppi"])


def test_terminal(result):
    assert all(name in repr(result) for name in [*NAMES, "C(party)[T.Rep]"])


def test_html(result, page):
    page.set_content(result._repr_html_())
    assert {*NAMES, "C(party)[T.Rep]"} < set(page.locator("td").all_inner_texts())


def test_markdown(result):
    tokens = MarkdownIt("commonmark").enable("table").parse(to_markdown(result.sections, "<b>", ""))
    cells = {
        token.children[0].content for token in tokens if token.children and [c.type for c in token.children] == ["text"]
    }
    assert {*NAMES, "C(party)[T.Rep]", "<b>"} < cells
    assert "\\$x\\_1\\$" in to_markdown(result.sections, "", "")  # GitHub would set it as maths


def test_csv_and_json(result):
    rows = list(csv.DictReader(StringIO(to_csv(result.to_frame()))))
    assert {row["annotator"] for row in rows} == {"none", "'=1+1", *NAMES} - {"=1+1"}
    assert any(row["ci_low"].startswith("-") for row in rows)
    assert {record["annotator"] for record in json.loads(to_json(result.to_frame()))} == {"none", *NAMES}


def test_latex(result):
    latex = to_latex(result.sections)
    for escaped in r"\textless{}script\textgreater{}", r"a\textbar{}b", r"\$x\_1\$", "C(party){[}T.Rep{]}":
        assert escaped in latex


def test_plot():
    table = hide(simulate(), ["logit"], 300)
    annotators, groups = ["$\\bad{$", "_under"], ["$x_1$", "<script>", "!"]
    table = table.assign(**dict.fromkeys(annotators, table["logit_llm"]), party=np.resize(groups, len(table)))
    result = debiasbench.estimate(table, "logit ~ party", labels={"logit": annotators}, methods=["ppi"])
    with mpl.rc_context({"svg.fonttype": "none"}):
        result.plot("plot.svg")
    for text in "party[T.$x_1$]", "party[T.&lt;script&gt;]", "ppi ($\\bad{$)", "ppi (_under)":
        assert f">{text}<" in Path("plot.svg").read_text()


def as_latex(frame):
    [title] = frame.columns
    rows = [Row([cell], group=cell) for cell in frame[title]]
    return to_latex([Section(title, [Table(title, [title], rows, caption=title)])])


@pytest.mark.parametrize("write", [to_csv, to_json, as_latex])
def test_no_format_passes_on_a_terminals_commands(write):
    text = write(pd.DataFrame({"term\x1b[2J": ["a\x1b]0;title\x07b", "\x9b31m\u202e", "می\u200cخواهم"]}))
    assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert "می\u200cخواهم" in text


def test_the_table_for_coders_holds_no_formula_and_reads_back_as_it_was():
    texts = ["=1+1", "@user", "- a list", "-0.50"]
    table = simulate(400)[["logit_llm"]].assign(**{"=text": texts * 100})
    table.to_csv("posts.csv", index=False)
    debiasbench.plan("posts.csv", "y ~ 1", labels={"y": "logit_llm"}, select=50, out="next.csv")
    assert list(pd.read_csv("next.csv")["'=text"][:4]) == ["'=1+1", "'@user", "'- a list", "-0.50"]
    assert list(read_table("next.csv", lambda header: ["=text"])["=text"][:4]) == texts

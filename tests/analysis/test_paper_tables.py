"""Tables, figures and the report page, as they go into a paper."""

import re
import shutil
import subprocess
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest

import debiasbench
from support import cli, flip, hide, simulate

AWKWARD = r"50% & $5_#{}\x~^<b>"


@pytest.fixture(scope="module")
def table():
    table = hide(simulate(3000), ["logit"], 900)
    return table.assign(group=table["group"].replace("c", AWKWARD), tiny=table["x"] * 1e9, state=table["site"] % 20)


def estimate(table, formula="logit ~ x + group", **options):
    return debiasbench.estimate(table, formula, **{"labels": {"logit": "logit_llm"}} | options)


def cells(markdown):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines() if line.startswith("|")]


def test_terms_are_rows_and_methods_columns_with_the_sample_beneath(table):
    result = estimate(table, "logit ~ x")
    head, _, *rows = cells(result.to_markdown())
    assert head == ["Term", "stacked", "expert-only", "llm-only", "dsl", "ppi++", "p (stacked)"]
    assert [row[0] for row in rows] == [
        "Intercept",
        "",
        "x",
        "",
        "Rows (N)",
        "Expert labels (n)",
        "Accuracy",
        "Cohen's kappa",
    ]
    x = result.to_frame().iloc[1]
    assert [rows[2][1], rows[3][1]] == [
        f"{x.estimate:.3f} ({x.std_error:.3f})",
        rf"\[{x.ci_low:.3f}, {x.ci_high:.3f}\]",
    ]
    assert rows[5][1:6] == ["900", "900", "0", "900", "900"]


def test_fixed_effects_and_many_annotators_are_folded_but_stay_in_the_records(table):
    more = {name: flip(table["logit_llm"], 0.1, np.random.default_rng(i)) for i, name in enumerate("ab")}
    result = estimate(table.assign(**more), "logit ~ x + C(state)", labels={"logit": ["logit_llm", "a", "b"]})
    head, _, *rows = cells(result.to_markdown())
    assert len(head) == 7
    assert [row[0] for row in rows[:5]] == ["Intercept", "", "x", "", "state fixed effects"]
    assert len(result.to_frame()) == 21 * 11
    assert len(cells(estimate(table, "logit ~ x + C(state)", terms="state").to_markdown())) == 2 + 2 * 19 + 4
    assert len(cells(estimate(table, "logit ~ C(state)").to_markdown())) > 40


def test_models_stand_side_by_side(table):
    models = {"plain": estimate(table, "logit ~ x"), "within": estimate(table, "logit ~ x + d | site", model="linear")}
    side_by_side = debiasbench.table(models, method="dsl")
    rows = {row[0]: row[1:] for row in cells(side_by_side.to_markdown())}
    assert rows["Term"] == ["plain", "within"]
    assert rows["d"][0] == rows["Intercept"][1] == ""
    assert rows["site fixed effects"] == ["no", "yes"]
    assert set(side_by_side.to_frame()["method"]) == {"dsl"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(table):
    separated = table.assign(logit=table["logit"].mask(table["logit"].notna() & (table["group"] == "b"), 0))
    results = [estimate(separated), estimate(table, "logit ~ tiny + d", hypotheses=["d = 0", "tiny - d"])]
    results += [
        debiasbench.table(results),
        debiasbench.shares(table, labels={"logit": "logit_llm"}, by="group", differences=True),
    ]
    body = "\n".join(result.to_latex() for result in results)
    assert r"$-$$\infty$" in body
    assert r"\times 10^{-10}" in body
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{chr(10)}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_the_forest_plot_has_one_axis_and_every_term(table):
    with mpl.rc_context({"svg.fonttype": "none"}):
        estimate(table, "logit ~ C(state) + x", terms=["state"], quantity="ratios").plot("forest.svg")
    figure = Path("forest.svg").read_text("utf-8")
    assert len(re.findall('id="axes_', figure)) == 1
    assert len(re.findall(r">C\(state\)\[T", figure)) == 19
    assert ">expert-only<" in figure


def test_the_report_is_one_page_that_says_how_it_was_made(table, page):
    table.to_csv("posts.csv")
    question = "posts.csv", "--formula", "logit ~ x + group", "--label", "logit=logit_llm", "--assume-clean"
    done = cli(
        "estimate", *question, "--quantity", "effects", "--seed", 7, "--report", "report.html", "--format", "html"
    )
    assert done.stdout.count("<table") == 1
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").resolve().as_uri())
    text = page.inner_text("body")
    for said in (
        "N = 3,000",
        "n = 900",
        "uniformly at random",
        "Egami",
        "seed 7",
        "debiasbench 0.",
        "Cohen's kappa",
        AWKWARD,
    ):
        assert said in text
    assert "Not checked, because of --assume-clean" in text
    assert page.evaluate("document.querySelector('img').naturalWidth") > 500
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []

"""The tables that answer a config's `standard-errors` question."""

import pandas as pd

from debiasbench.bench.board.questions import StandardErrors
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import UNIFORM
from debiasbench.render.blocks import Row, Section, Table, Value, count, number, p_value

_CAPTION = (
    "Means over the draws. In brackets: the p-value of the test, on the observed data, that the "
    "scores add nothing to the baseline covariates. It is never used to choose the estimator."
)


def standard_error_sections(results: Results) -> list[Section]:
    asked = [question for question in results.manifest.questions if isinstance(question, StandardErrors)]
    return [Section(question.title, tables) for question in asked if (tables := _tables(question, results))]


def _tables(question: StandardErrors, results: Results) -> list[Table]:
    datasets: dict[tuple[str, bool], list[CaseFacts]] = {}
    for about in results.cases:
        if about.track == question.track:
            datasets.setdefault((about.dataset, about.provenance.simulated), []).append(about)
    tables: list[Table] = []
    for (dataset, simulated), cases in datasets.items():
        errors = {
            results.titled(about.variant or dataset, kind): _standard_errors(question, about, results.rows(about, kind))
            for about in cases
            for kind in about.intervals
        }
        columns = list(dict.fromkeys(column for found in errors.values() for column in found))
        rows = [Row([name, *(found.get(column, Value("–")) for column in columns)]) for name, found in errors.items()]
        caption = _CAPTION if len(tables) == len(datasets) - 1 else ""
        tables.append(Table(dataset + " (simulated)" * simulated, ["Data", *columns], rows, caption))
    return tables


def _standard_errors(question: StandardErrors, about: CaseFacts, rows: pd.DataFrame) -> dict[str, Value]:
    """At the grid point with the most measured outcomes."""
    rows = rows.sort_values(["n_expert", "n_total"], ascending=False, kind="stable")
    rows = rows[rows["design"] == UNIFORM].drop_duplicates(["method", "annotator"])
    measured = count(rows["n_expert"].max())
    found = {"Units": Value(measured.text + f" of {about.rows:,} (a subsample)" * bool(measured.number < about.rows))}
    for row in rows.sort_values("annotator", key=lambda names: names != "none", kind="stable").itertuples():
        name, _, options = row.method.partition(":")
        if column := question.columns.get(name, "").replace("{annotator}", row.annotator):
            error, p = number(row.term_std_error[0]), about.score_tests.get(row.annotator)
            test = "" if p is None else f" ({p_value(p)})"
            found[f"{column}, {options}" if options else column] = Value(error.text + test, error.number)
    return found

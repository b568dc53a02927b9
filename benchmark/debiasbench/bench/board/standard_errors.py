"""The tables that answer a config's `standard-errors` question."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd

from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.report_questions import StandardErrors
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import UNIFORM
from debiasbench.render.blocks import DASH, Row, Section, Table, Value, number, p_value

_CAPTION = (
    "Means over the draws. In brackets: the p-value of the test, on the observed data, that the "
    "scores add nothing to the baseline covariates. It is never used to choose the estimator."
)


def standard_error_sections(results: Results) -> list[Section]:
    """Return a section for each such question, if any data set of its track ran."""
    sections = []
    for question in results.manifest.questions:
        if isinstance(question, StandardErrors):
            tables = _dataset_tables(question, results)
            if tables:
                tables[-1] = replace(tables[-1], caption=_CAPTION)
                sections.append(Section(question.title, tables))
    return sections


def _dataset_tables(question: StandardErrors, results: Results) -> list[Table]:
    """Return a table for each data set, with a row for each variant and kind of interval."""
    datasets: dict[str, dict[str, dict[str, Value]]] = defaultdict(dict)
    for case in results.cases:
        if case.track == question.track:
            title = f"{case.dataset} (simulated)" if case.provenance.simulated else case.dataset
            for intervals in case.intervals:
                name = results.titled(case.variant or case.dataset, intervals)
                datasets[title][name] = _error_cells(question, case, results.rows(case, intervals))

    tables = []
    for title, variants in datasets.items():
        columns = dict.fromkeys(column for cells in variants.values() for column in cells)
        rows = [Row([name, *(cells.get(column, DASH) for column in columns)]) for name, cells in variants.items()]
        tables.append(Table(title, ["Data", *columns], rows))
    return tables


def _error_cells(question: StandardErrors, case: CaseFacts, metrics: pd.DataFrame) -> dict[str, Value]:
    """Return a row's cells by their columns, at the grid point with the most measured outcomes."""
    rows = metrics[metrics["design"] == UNIFORM].sort_values(["n_expert", "n_total"], ascending=False, kind="stable")
    rows = rows.drop_duplicates(["method", "annotator"])
    n_measured = rows["n_expert"].max()
    subsample = f" of {case.rows:,} (a subsample)" if n_measured < case.rows else ""
    cells = {"Units": Value(f"{n_measured:,}{subsample}")}

    # The methods that use no annotator come first.
    for row in rows.sort_values("annotator", key=lambda names: names != "none", kind="stable").itertuples():
        method, _, options = row.method.partition(":")
        column = question.columns.get(method, "").replace("{annotator}", row.annotator)
        if column:
            error = number(row.term_std_error[0])
            p = case.score_tests.get(row.annotator)
            if p is not None:
                error = replace(error, text=f"{error} ({p_value(p)})")
            cells[f"{column}, {options}" if options else column] = error
    return cells

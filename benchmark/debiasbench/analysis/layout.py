"""Records as a paper prints them: terms as rows, fits as columns, and facts about the sample at the foot."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from debiasbench.analysis.facts import cluster_counts
from debiasbench.core.diagnostics.agreement import Agreement
from debiasbench.core.records.sample import Sample
from debiasbench.questions.quantities.findings import JOINT_TEST
from debiasbench.render.blocks import BLANK, Row, Value, count, p_value

_AGREEMENT_MEASURES = {"accuracy": "Accuracy", "kappa": "Cohen's kappa", "correlation": "Correlation"}


def to_decimals(value: float, decimals: int) -> str:
    """Write a number to so many decimals, or with an exponent if that would be too long."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "-∞" if value < 0 else "∞"
    if decimals > 7 or abs(value) >= 1e9:
        return f"{value:.2e}"
    return f"{value:z,.{decimals}f}"


def in_columns(cells: Mapping[str, Value], columns: Sequence[str]) -> list[Value]:
    """Put cells in the order of the columns, with a blank where a column has none."""
    return [cells.get(column, BLANK) for column in columns]


def term_rows(term: str, records: pd.DataFrame, columns: Sequence[str]) -> list[Row]:
    """Lay out one term's records: estimates with standard errors, and intervals beneath. A joint test has only p."""
    if term == JOINT_TEST:
        p_values = {record.column: p_value(record.p_value) for record in records.itertuples()}
        return [Row(["Joint test (p)", *in_columns(p_values, columns)])]

    # The first standard error gets two digits. If there is none, the first estimate gets three.
    candidates = [*records["std_error"], *records["estimate"].abs() / 10, 0.1]
    size = next(size for size in candidates if 0 < size < math.inf)
    decimals = max(0, 1 - math.floor(math.log10(size)))

    estimates = {}
    intervals = {}
    for record in records.itertuples():
        text = to_decimals(record.estimate, decimals)
        if not math.isnan(record.std_error):
            text += f" ({to_decimals(record.std_error, decimals)})"
            low, high = to_decimals(record.ci_low, decimals), to_decimals(record.ci_high, decimals)
            intervals[record.column] = Value(f"[{low}, {high}]")
        estimates[record.column] = Value(text, record.estimate)
    return [Row([term, *in_columns(estimates, columns)]), Row(["", *in_columns(intervals, columns)], continues=True)]


def column_facts(sample: Sample, agreements: Sequence[Agreement], annotator: str, uses_gold: bool) -> dict[str, Value]:
    """Return the cells at the foot of one fit's column: N, n, the clusters, and its annotator's agreement.

    A fit that combines all annotators shows the range of their agreement.
    """
    facts = {"Rows (N)": count(sample.n_total), "Expert labels (n)": count(sample.n_expert if uses_gold else 0)}
    for name, n_clusters in cluster_counts(sample):
        kind = "Units" if name == sample.question.unit else "Clusters"
        facts[f"{kind} ({name})"] = count(n_clusters)

    measured = defaultdict(list)
    for agreement in agreements:
        label = f" ({agreement.label})" if len(sample.labels) > 1 else ""
        for key, title in _AGREEMENT_MEASURES.items():
            value = getattr(agreement, key)
            if value is not None and annotator in ("all", agreement.annotator):
                measured[title + label].append(value)
    for title, values in measured.items():
        low, high = f"{min(values):.2f}", f"{max(values):.2f}"
        facts[title] = Value(low if low == high else f"{low}–{high}")
    return facts


def fact_rows(columns: Sequence[Mapping[str, Value]]) -> list[Row]:
    """Turn each column's facts into a row for each fact."""
    names = dict.fromkeys(name for facts in columns for name in facts)
    return [Row([name, *(facts.get(name, BLANK) for facts in columns)]) for name in names]


def as_block(rows: Sequence[Row]) -> list[Row]:
    """Draw a rule above these rows."""
    return [replace(rows[0], starts_block=True), *rows[1:]]

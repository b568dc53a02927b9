"""Records as a paper prints them: terms as rows and fits as columns."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.diagnostics.agreement import Agreement, agreements
from debiasbench.core.records.sample import Sample
from debiasbench.render.blocks import Row, Value, count

BLANK = Value("")


def with_column_titles(records: pd.DataFrame) -> pd.DataFrame:
    """Add each record's `column`: its method, with its annotator if there are several."""
    is_own = ~records["annotator"].isin(["all", "none"])
    names = " (" + records["annotator"] + ")" if records.loc[is_own, "annotator"].nunique() > 1 else ""
    return records.assign(column=records["method"].mask(is_own, records["method"] + names))


def rounded(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "-∞" if value < 0 else "∞"
    if decimals > 7 or abs(value) >= 1e9:
        return f"{value:.2e}"
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def term_rows(name: str, own: pd.DataFrame, columns: Sequence[str]) -> list[Row]:
    """Estimates with standard errors, and the intervals beneath, to two digits of the first standard error."""
    sizes = [size for size in (*own["std_error"], *own["estimate"].abs() / 10, 0.1) if 0 < size < np.inf]
    digits, cells = max(0, 1 - math.floor(math.log10(sizes[0]))), {}
    for r in own.itertuples():
        error, ends = "", ""
        if not math.isnan(r.std_error):
            error, ends = (
                f" ({rounded(r.std_error, digits)})",
                f"[{rounded(r.ci_low, digits)}, {rounded(r.ci_high, digits)}]",
            )
        cells[r.column] = Value(rounded(r.estimate, digits) + error, r.estimate), Value(ends)
    first, second = zip(*(cells.get(column, (BLANK, BLANK)) for column in columns), strict=True)
    return [Row([name, *first]), Row(["", *second], continues=True)]


def sample_rows(samples: Sequence[Sample], annotators: Sequence[str], uses_gold: Sequence[bool]) -> list[Row]:
    """N, n and the annotator's agreement with the experts, for each column."""
    lines: dict[str, dict[int, Value]] = {"Rows (N)": {}, "Expert labels (n)": {}}
    found = {id(sample): agreements(sample) for sample in samples}
    for i, (sample, annotator, is_corrected) in enumerate(zip(samples, annotators, uses_gold, strict=True)):
        sizes = {"Rows (N)": sample.n_total, "Expert labels (n)": sample.n_expert * is_corrected}
        question = sample.question
        for name, codes in zip(
            (question.cluster or question.unit, question.second_cluster), sample.clusterings, strict=False
        ):
            sizes[f"{'Units' if name == question.unit else 'Clusters'} ({name})"] = int(codes.max()) + 1
        for name, size in sizes.items():
            lines.setdefault(name, {})[i] = count(size)
        for name, values in _agreement(
            [a for a in found[id(sample)] if annotator in ("all", a.annotator)], len(sample.labels) > 1
        ).items():
            low, high = f"{min(values):.2f}", f"{max(values):.2f}"
            lines.setdefault(name, {})[i] = Value(low if low == high else f"{low}–{high}")
    places = range(len(samples))
    return [
        Row([name, *(own.get(i, BLANK) for i in places)], starts_block=name == "Rows (N)")
        for name, own in lines.items()
    ]


def _agreement(found: Sequence[Agreement], names_label: bool) -> Mapping[str, list[float]]:
    values: dict[str, list[float]] = {}
    for agreement in map(vars, found):
        for key, title in ("accuracy", "Accuracy"), ("kappa", "Cohen's kappa"), ("correlation", "Correlation"):
            if agreement[key] is not None:
                values.setdefault(title + f" ({agreement['label']})" * names_label, []).append(agreement[key])
    return values

"""`estimate`: the corrected coefficients of a user's partly labelled table, or quantities derived from them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from debiasbench.analysis.estimate.result import Estimates
from debiasbench.analysis.loading import check_intervals, check_share, listed, load, methods_to_show
from debiasbench.analysis.records import qualify, records_of
from debiasbench.core.adapters.registry import MethodSpec, Registry
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.keywords import QUESTION, passing_on
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.reader import Source
from debiasbench.questions.quantities.breakdown import columns_of
from debiasbench.questions.quantities.findings import JOINT_TEST, Findings, Quantity, Request, find_estimates
from debiasbench.questions.table import UserTable


@passing_on(UserTable, described=QUESTION)
@showing_progress()
def estimate(
    data: Source,
    formula: str,
    *,
    methods: Sequence[MethodSpec] | None = None,
    plugins: Sequence[str | Path] = (),
    quantity: Quantity = "coefficients",
    by: Sequence[str] = (),
    at: Mapping[str, Any] | None = None,
    hypotheses: Sequence[str] = (),
    terms: Sequence[str] = (),
    intervals: Intervals = "guarded",
    alpha: float = 0.05,
    seed: int = 0,
    **question: Any,
) -> Estimates:
    """Correct a regression for the LLM's errors, and show it beside the uncorrected and the experts' fits.

    Example:
        estimate("posts.csv", "offensive ~ age + party", labels={"offensive": "gpt4"}, quantity="effects").to_frame()

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        formula: The regression, written with the experts' columns.
        methods: Names such as "dsl:folds=10", or `Method` objects, in place of the default ones.
        plugins: Python files with more methods or models.
        quantity: "coefficients", their "ratios", average marginal "effects" or average "predictions".
        by, at: For effects and predictions: columns to average within, and values to set, as {"age": [30, 60]}.
        hypotheses: Contrasts of the quantity's terms, such as "a - b = 0". Several also get a joint test.
        terms: The terms or variables to show. By default, all.
        intervals: "guarded" allows for errors that the expert rows lack; "published" gives each method's own.
        alpha: The intervals have the level 1 − alpha.
        seed: Seeds the cross-fitting.
    """
    check_share("alpha", alpha)
    check_intervals(intervals)
    by, hypotheses, terms = map(listed, (by, hypotheses, terms))
    request = Request(quantity, by, at or {}, hypotheses, terms)
    if quantity not in get_args(Quantity):
        raise unknown("quantity", quantity, get_args(Quantity))
    if (by or at) and not request.is_average:
        raise InputError("--by and --at need --quantity effects or --quantity predictions.")
    if hypotheses and quantity == "ratios":
        raise InputError("A hypothesis is about coefficients, effects or predictions. Leave out --quantity ratios.")
    registry = Registry(plugins)
    choose = methods_to_show(methods, registry)
    population, sample = load(data, formula, question, registry, columns_of(by))
    design = sample.design
    if quantity == "ratios" and not design.model.ratio:
        raise InputError(f"A {design.model.name} model's coefficients are no logarithms, so they give no ratios.")
    found = find_estimates(population.table, sample, request, choose(sample), seed, intervals)
    scales = {} if request.is_average else dict(zip(design.terms, design.scales, strict=True))
    records, notes = _records(found, sample, alpha, scales)
    if quantity == "ratios":
        with np.errstate(over="ignore"):
            records[["estimate", "ci_low", "ci_high"]] = np.exp(records[["estimate", "ci_low", "ci_high"]])
        records["std_error"] *= records["estimate"]
    return Estimates(population, sample, found.fits, alpha, intervals, seed, records, notes, quantity, bool(terms))


def _records(
    found: Findings, sample: Sample, alpha: float, scales: Mapping[str, float]
) -> tuple[pd.DataFrame, list[str]]:
    """The records of the terms, the contrasts and their joint test, and the notes that go with them."""
    records = records_of(found.fits, alpha)
    records = records[records["term"].isin(found.shown)].dropna(subset="estimate")
    if found.contrasts:
        records = pd.concat([records, records_of(found.tested, alpha)], ignore_index=True)
    uses_gold = records["method"].isin([fit.method.title for fit in found.fits if fit.method.uses_gold])
    records = records[~(records["term"].isin(found.blind) & uses_gold)].copy()
    notes = [*found.notes, *qualify(records, found.fits, sample, found.local, scales)]

    # A joint test needs a p-value for each of its contrasts.
    counts = records[records["term"].isin(found.contrasts)].groupby(["method", "annotator"])["p_value"].count()
    rows = [
        (fit.method.title, fit.annotator, JOINT_TEST, p_value)
        for fit, p_value in found.joint_tests()
        if counts.get((fit.method.title, fit.annotator)) == len(found.contrasts)
    ]
    if rows:
        records = pd.concat([records, pd.DataFrame(rows, columns=["method", "annotator", "term", "p_value"])])
    return records.reset_index(drop=True), notes

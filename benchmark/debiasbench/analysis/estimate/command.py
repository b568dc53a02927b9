"""`estimate`: the corrected coefficients of a user's partly labelled table, or quantities derived from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.estimate.result import Estimates
from debiasbench.analysis.method_choice import methods_to_show
from debiasbench.analysis.options import EstimateOptions
from debiasbench.analysis.records import qualify, records_of
from debiasbench.analysis.saved_table import check_save_table, save_table
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import InputError
from debiasbench.core.options import documented
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.reader import Source
from debiasbench.questions import studies
from debiasbench.questions.quantities.breakdown import columns_of
from debiasbench.questions.quantities.findings import JOINT_TEST, Findings, Request, find_estimates
from debiasbench.questions.table import UserTable


@documented(EstimateOptions)
@showing_progress()
def estimate(data: Source, formula: str, **keywords: Any) -> Estimates:
    """Correct a regression for the LLM's errors, and show it beside the uncorrected and the experts' fits.

    Example:
        estimate("posts.csv", "offensive ~ age + party", labels={"offensive": "gpt4"}, quantity="effects").to_frame()
    """
    options = EstimateOptions.read({"data": data, "formula": formula, **keywords})
    check_save_table(options)
    registry = Registry(options.plugins)
    asked = [registry.resolve(Method, spec) for spec in options.methods]
    population, sample = studies.load(UserTable.of(data, options), registry, columns_of(options.by))
    design = sample.design
    if options.quantity == "ratios" and not design.model.ratio:
        raise InputError(f"A {design.model.name} model's coefficients are no logarithms, so they give no ratios.")

    request = Request(options.quantity, options.by, options.at, options.hypotheses, options.terms)
    methods = methods_to_show(sample, asked, registry)
    findings = find_estimates(population.table, sample, request, methods, options.seed, options.intervals)

    scales = {} if request.is_average else dict(zip(design.terms, design.scales, strict=True))
    records, notes = _records_and_notes(findings, sample, options.alpha, scales)
    if options.quantity == "ratios":
        _exponentiate(records)
    result = Estimates(
        population,
        sample,
        findings.fits,
        options.alpha,
        options.intervals,
        options.seed,
        records,
        notes,
        options.quantity,
        bool(options.terms),
    )
    save_table(result, options, estimate, registry)
    return result


def _records_and_notes(
    findings: Findings, sample: Sample, alpha: float, scales: Mapping[str, float]
) -> tuple[pd.DataFrame, list[str]]:
    """The records of the terms, the contrasts and their joint test, and the notes that go with them."""
    records = records_of(findings.fits, alpha)
    records = records[records["term"].isin(findings.shown)].dropna(subset="estimate")
    if findings.contrasts:
        records = pd.concat([records, records_of(findings.tested, alpha)], ignore_index=True)
    uses_gold = records["method"].isin([fit.method.title for fit in findings.fits if fit.method.uses_gold])
    records = records[~(records["term"].isin(findings.blind) & uses_gold)].copy()
    notes = findings.notes + qualify(records, findings.fits, sample, findings.local, scales)

    # A joint test is shown only for a fit that has a p-value for each of the contrasts.
    contrasts = records[records["term"].isin(findings.contrasts)]
    n_p_values = contrasts.groupby(["method", "annotator"])["p_value"].count()
    joint_tests = [
        (fit.method.title, fit.annotator, JOINT_TEST, p_value)
        for fit, p_value in findings.joint_tests()
        if n_p_values.get((fit.method.title, fit.annotator)) == len(findings.contrasts)
    ]
    if joint_tests:
        records = pd.concat([records, pd.DataFrame(joint_tests, columns=["method", "annotator", "term", "p_value"])])
    return records.reset_index(drop=True), notes


def _exponentiate(records: pd.DataFrame) -> None:
    """Turn coefficients β into ratios exp(β), in place. By the delta method, se(exp β) = exp(β) · se(β)."""
    columns = ["estimate", "ci_low", "ci_high"]
    with np.errstate(over="ignore"):
        records[columns] = np.exp(records[columns])
    records["std_error"] *= records["estimate"]

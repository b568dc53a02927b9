"""`estimate`: the corrected coefficients for a user's partly labelled table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.identification import single_cluster_terms, unidentified_terms
from debiasbench.commands.analysis import Fit, check_intervals, check_share, find_methods, fit_all, load
from debiasbench.commands.keywords import QUESTION, passing_on
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.estimate import Intervals
from debiasbench.concepts.sample import Sample
from debiasbench.defaults import RECOMMENDED, UNCORRECTED
from debiasbench.errors import InputError, SingularError, listing
from debiasbench.inputs.documents import reliabilities
from debiasbench.inputs.reader import Source
from debiasbench.inputs.table import UserTable
from debiasbench.registry import MethodSpec, Registry
from debiasbench.reports.blocks import Row, Section, Table, Text, interval, number, p_value, unbounded
from debiasbench.reports.facts import sample_section
from debiasbench.reports.render import Report
from debiasbench.studies import study_of

_MEASURES = ["estimate", "std_error", "ci_low", "ci_high", "p_value"]


@dataclass(frozen=True, repr=False)
class Estimates(Report):
    population: Population
    sample: Sample
    fits: list[Fit]
    alpha: float
    intervals: Intervals
    records: pd.DataFrame
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """One record per method, annotator and term."""
        return self.records.copy()

    @property
    def reliability(self) -> dict[str, float | None]:
        """Krippendorff's alpha for each label that has several coders."""
        return {found.label: found.alpha for found in reliabilities(self.population, self.sample)}

    @property
    def context(self) -> list[Section]:
        notes = [Text(text, lead="Note:") for text in self.notes]
        return [sample_section(self.population, self.sample, self.intervals, notes)]

    @property
    def results(self) -> list[Section]:
        rows = []
        for term, own in self.records.groupby("term", sort=False):
            for i, r in enumerate(own.itertuples()):
                names = ["" if i else str(term), r.method, "" if r.annotator == "none" else r.annotator]
                numbers = [
                    number(r.estimate, 4),
                    unbounded(r.std_error, 3),
                    interval(r.ci_low, r.ci_high),
                    p_value(r.p_value),
                ]
                rows.append(Row([*names, *numbers], starts_block=not i))
        columns = [
            "Term",
            "Method",
            "Annotator",
            "Estimate",
            "Std. error",
            f"{100 - 100 * self.alpha:g}% interval",
            "p",
        ]
        caption = f"Report {RECOMMENDED}. The others are for comparison." * (self.records["method"][0] == RECOMMENDED)
        return [Section("", [Table("Estimates", columns, rows, caption)])]

    def plot(self, path: str | Path) -> None:
        """Write the coefficient plot as PNG, PDF or SVG."""
        from debiasbench.reports.coefficient_plot import coefficients
        from debiasbench.reports.plotting import palette, save

        title = f"Estimates with {100 - 100 * self.alpha:g}% intervals"
        save(path, lambda kind: coefficients(self.records, title, palette(self.records["method"].unique()), kind=kind))


@passing_on(UserTable, described=QUESTION)
def estimate(
    data: Source,
    formula: str,
    *,
    methods: Sequence[MethodSpec] | None = None,
    plugins: Sequence[str | Path] = (),
    intervals: Intervals = "guarded",
    alpha: float = 0.05,
    seed: int = 0,
    **question: Any,
) -> Estimates:
    """Correct a regression for the LLM's errors, and show it beside the uncorrected and the experts' fits.

    Example:
        estimate("posts.csv", "offensive ~ age + party", labels={"offensive": "gpt4"}).to_frame()

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        formula: The regression, written with the experts' columns.
        methods: Names such as "dsl:folds=10", or `Method` objects, in place of the default ones.
        plugins: Python files with more methods or models.
        intervals: "guarded" allows for errors that the expert rows lack; "published" gives each method's own.
        alpha: The intervals have the level 1 − alpha.
        seed: Seeds the cross-fitting.
    """
    check_share("alpha", alpha)
    check_intervals(intervals)
    registry = Registry(plugins)
    asked = find_methods([methods] if isinstance(methods, str) else methods or (), registry)[1:]
    population, sample = load(data, formula, question, registry)
    beside = [UNCORRECTED] * bool(sample.annotation_with_answers)
    chosen = find_methods(
        [*beside, *(asked if methods else study_of(sample.question).default_methods(sample))], registry
    )
    return tabulate(population, sample, fit_all(sample, chosen, seed, intervals), alpha, intervals)


def tabulate(population: Population, sample: Sample, fits: list[Fit], alpha: float, intervals: Intervals) -> Estimates:
    problems = _problems(fits)
    corrections = [fit for fit in fits[1:] if fit.method.uses_gold] or fits
    if not any(fit.estimate for fit in corrections):
        raise InputError(" ".join(problems))
    in_order = sorted(fits, key=lambda fit: fit.method.title != RECOMMENDED)
    records = pd.concat([_records(fit, alpha) for fit in in_order if fit.estimate], ignore_index=True)
    records = records[~records["term"].isin(set(sample.design.terms) - set(sample.design.targets))]
    scales = dict(zip(sample.design.terms, sample.design.scales, strict=True))
    # A number that only looks like a result is left out.
    if (failure := fits[0].failure) and failure.kind == SingularError.kind and (blind := unidentified_terms(sample)):
        uses_gold = records["method"].isin([fit.method.title for fit in fits if fit.method.uses_gold])
        is_blind = records["term"].isin(blind) & uses_gold
        if is_blind[uses_gold].all():
            raise InputError(f"{problems[0]} Label more rows, or simplify the formula.")
        records = records[~is_blind]
        problems.append(f"The expert rows cannot correct {listing(blind)}, so only {UNCORRECTED} is shown for them.")
    if local := single_cluster_terms(sample):
        records.loc[records["term"].isin(local), _MEASURES[1:]] = np.nan
        problems.append(f"There is no clustered standard error for {listing(local)}: each rests on one cluster.")
    scaled = records[["estimate", "std_error"]].abs().mul(records["term"].map(scales), axis="index")
    if (is_exact := scaled["std_error"] <= 1e-11 * scaled.max(axis=None)).any():
        records.loc[is_exact, _MEASURES[1:]] = np.nan
        terms = listing(records.loc[is_exact, "term"].unique())
        problems.append(f"The outcome never varies in the rows behind {terms}, so some intervals are left out.")
    if (is_open := np.isinf(records[["ci_low", "ci_high"]]).any(axis="columns")).any():
        records.loc[is_open, "std_error"] = np.inf
        problems.append(
            f"The intervals of {listing(records.loc[is_open, 'term'].unique())} are open on one side: the expert rows "
            "cannot tell a group's share or count from its boundary. Label more of its rows."
        )
    overshoot = records["estimate"] - records["estimate"].clip(records["ci_low"], records["ci_high"])
    is_unbiased = records["method"].isin([fit.method.title for fit in fits if not fit.method.biased])
    if titles := list(records.loc[(overshoot.abs() > 1e-9) & is_unbiased, "method"].unique()):
        problems.append(
            f"An estimate of {listing(titles)} is outside its interval, which keeps to what a share can be."
        )
    for method in {fit.method.title: fit.method for fit in corrections if fit.estimate}.values():
        if method.biased:
            problems.append(f"{method.title} is biased by design. Its intervals and p-values are the unbiased fit's.")
        elif method.debiases and method.known_failures:
            problems.append(f"{method.title} may be wrong: {next(iter(method.known_failures.values()))}.")
    return Estimates(population, sample, fits, alpha, intervals, records.reset_index(drop=True), problems)


def _problems(fits: list[Fit]) -> list[str]:
    titles: dict[str, list[str]] = {}
    for fit in fits:
        if fit.problem:
            titles.setdefault(fit.problem, []).append(fit.title)
    return [f"{' / '.join(names)} {problem}." for problem, names in titles.items()]


def _records(fit: Fit, alpha: float) -> pd.DataFrame:
    estimate = fit.estimate
    assert estimate
    measures = estimate.coefficients, estimate.std_errors, *estimate.interval(alpha), estimate.p_values
    names = {"method": fit.method.title, "annotator": fit.annotator, "term": estimate.terms}
    return pd.DataFrame(names | dict(zip(_MEASURES, measures, strict=True)))

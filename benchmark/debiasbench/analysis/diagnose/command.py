"""`diagnose`: how each annotator errs, and what that does to the analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.diagnose.errors import ErrorProfile, profile_errors
from debiasbench.analysis.diagnose.tables import EstimatesByFit, diagnosis_sections, key_term, verdict
from debiasbench.analysis.facts import sample_section
from debiasbench.analysis.loading import check_intervals, check_share, find_methods, load
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.defaults import CORRECTIONS, MISCLASSIFICATION, UNCORRECTED
from debiasbench.core.diagnostics.misclassification import has_one_binary_regressor
from debiasbench.core.errors import InputError
from debiasbench.core.fitting import Fit, fit_all
from debiasbench.core.keywords import QUESTION, passing_on
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.reader import Source
from debiasbench.questions.table import UserTable
from debiasbench.render.blocks import Section
from debiasbench.render.report import Report


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    population: Population
    sample: Sample
    profiles: list[ErrorProfile]
    fits: list[Fit]
    alpha: float
    intervals: Intervals

    @property
    def verdicts(self) -> dict[str, str]:
        """Whether `bals` can be trusted with each annotator, and why."""
        return {profile.annotator: verdict(profile, self.sample) for profile in self.profiles}

    @property
    def _estimates(self) -> EstimatesByFit:
        return {(fit.method.name, fit.annotator): fit.estimate for fit in self.fits}

    def to_frame(self) -> pd.DataFrame:
        """One record per annotator, label and measure."""
        records: list[dict[str, Any]] = []
        for p in self.profiles:
            measures: dict[str, dict[str, Any]] = {name: vars(share) for name, share in p.shares.items()}
            measures |= {
                f"count: {gold} answered as {answer}": {"value": n} for (gold, answer), n in p.confusion.items()
            }
            measures |= {f"correlation with {name}": {"value": r} for name, r in p.correlations.items()}
            measures |= {f"errors depend on the {name}": {"p_value": value} for name, value in p.p_values.items()}
            measures["verdict"] = {"text": verdict(p, self.sample)}
            records += [{"annotator": p.annotator, "label": p.label, "measure": m, **v} for m, v in measures.items()]
        columns = ["annotator", "label", "measure", "value", "ci_low", "ci_high", "p_value", "text"]
        return pd.DataFrame(records, columns=columns).fillna({"text": ""})

    @property
    def context(self) -> list[Section]:
        return [sample_section(self.population, self.sample, self.intervals)]

    @property
    def results(self) -> list[Section]:
        return diagnosis_sections(self.sample, self.profiles, self._estimates, self.alpha)

    def plot(self, path: str | Path) -> None:
        """Write the plot of how a binary regressor's coefficient moves with the error rate, or else of the rates."""
        from debiasbench.analysis.diagnose.rates_plot import draw_error_rates
        from debiasbench.analysis.diagnose.sensitivity_plot import draw_sensitivity
        from debiasbench.render.plotting import save

        if has_one_binary_regressor(self.sample):
            term = key_term(self.sample)
            save(
                path, lambda kind: draw_sensitivity(self.sample, self.profiles, self._estimates, term, self.alpha, kind)
            )
        else:
            save(path, lambda kind: draw_error_rates(self.profiles, self.alpha, kind))


@passing_on(UserTable, described=QUESTION)
@showing_progress()
def diagnose(
    data: Source,
    formula: str,
    *,
    plugins: Sequence[str | Path] = (),
    intervals: Intervals = "guarded",
    alpha: float = 0.05,
    seed: int = 0,
    **question: Any,
) -> Diagnosis:
    """Describe each annotator's errors on the expert rows, and say whether they depend on the other variables.

    Example:
        diagnose("posts.csv", "shares ~ offensive + age", labels={"offensive": "gpt4"}).verdicts

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        formula: The regression, written with the experts' columns.
        plugins: Python files with more models.
        intervals: "guarded" allows for errors that the expert rows lack; "published" gives each method's own.
        alpha: The intervals have the level 1 − alpha.
        seed: Seeds the cross-fitting.
    """
    check_share("alpha", alpha)
    check_intervals(intervals)
    registry = Registry(plugins)
    population, sample = load(data, formula, question, registry)
    labels = [name for name, label in sample.labels.items() if label.classes]
    if not (labels and sample.annotation_with_answers):
        raise InputError("diagnose describes errors in classes, but no --label has any. For quantities, use estimate.")
    if any(np.ptp(sample.gold_values[name], axis=1).min() == 0 for name in labels):
        raise InputError("diagnose needs expert labels of every class.")
    views = [sample.with_annotations((annotation,)) for annotation in sample.annotations]
    profiles = [profile_errors(view, label, alpha) for label in labels for view in views]
    return Diagnosis(
        population,
        sample,
        profiles,
        fit_all(sample, find_methods([UNCORRECTED, MISCLASSIFICATION, CORRECTIONS[0]], registry), seed, intervals),
        alpha,
        intervals,
    )

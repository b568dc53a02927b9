"""What `diagnose` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.analysis.diagnose.errors import ErrorProfile
from debiasbench.analysis.diagnose.tables import EstimatesByFit, diagnosis_sections, key_term, verdict
from debiasbench.analysis.facts import sample_section
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.diagnostics.misclassification import has_one_binary_regressor
from debiasbench.core.fitting import Fit
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.render.blocks import Section
from debiasbench.render.report import Report

_COLUMNS = ["annotator", "label", "measure", "value", "ci_low", "ci_high", "p_value", "text"]


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    """How each annotator errs on the expert rows, and the fits that show what those errors do."""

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
        """One record for each annotator, label and measure."""
        records = []
        for profile in self.profiles:
            for measure, cells in self._measures(profile).items():
                records.append({"annotator": profile.annotator, "label": profile.label, "measure": measure, **cells})
        return pd.DataFrame(records, columns=_COLUMNS).fillna({"text": ""})

    def _measures(self, profile: ErrorProfile) -> dict[str, dict[str, Any]]:
        measures = {name: vars(share) for name, share in profile.shares.items()}
        for (gold, answer), count in profile.confusion.items():
            measures[f"count: {gold} answered as {answer}"] = {"value": count}
        for name, correlation in profile.correlations.items():
            measures[f"correlation with {name}"] = {"value": correlation}
        for name, p_value in profile.p_values.items():
            measures[f"errors depend on the {name}"] = {"p_value": p_value}
        measures["verdict"] = {"text": verdict(profile, self.sample)}
        return measures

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

"""The result of `estimate`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from debiasbench.analysis.corrected import Corrected
from debiasbench.analysis.facts import describe_model
from debiasbench.analysis.layout import as_block, term_rows
from debiasbench.core.errors import find_name
from debiasbench.core.fitting import Fit
from debiasbench.questions.population import formula_of
from debiasbench.questions.quantities.findings import JOINT_TEST, Quantity
from debiasbench.questions.quantities.names import effects_by_variable
from debiasbench.render.blocks import BLANK, Row, Section, Table, Value, describe_level, p_value

_MOST_DUMMIES = 10  # A factor with more than this is taken for fixed effects.


@dataclass(frozen=True, repr=False)
class Estimates(Corrected):
    """A regression's coefficients, or quantities derived from them, by several methods."""

    quantity: Quantity
    has_chosen_terms: bool  # Whether the user named the terms to show, so that none is folded away.

    @property
    def title(self) -> str:
        titles = {
            "coefficients": "Estimates",
            "ratios": f"{self.sample.design.model.ratio.capitalize()}s",
            "effects": "Average marginal effects",
            "predictions": "Average predictions",
        }
        return titles[self.quantity]

    @property
    def _model(self) -> str:
        return describe_model(self.sample, with_reading=self.quantity == "coefficients")

    @property
    def _estimand(self) -> str:
        text = f"The model is {describe_model(self.sample, with_reading=False)}"
        if self.quantity != "coefficients":
            text += f" From it we computed {self.title.lower()}."
        return text

    def covariance(self, method: str | None = None, annotator: str | None = None) -> pd.DataFrame:
        """Return the terms' covariance, by default for the method to report. For ratios, it is their logarithms'.

        Its diagonal holds the squared standard errors that are shown, so it includes the guard's allowance.
        """
        estimate = self.find_fit(method, annotator).estimate
        assert estimate
        covariance = pd.DataFrame(estimate.covariance, estimate.terms, estimate.terms)
        if self.quantity == "effects":
            return covariance
        design = self.sample.design
        nuisance = set(design.terms) - set(design.targets)
        kept = [term for term in estimate.terms if term not in nuisance]
        return covariance.loc[kept, kept]

    def find_fit(self, method: str | None = None, annotator: str | None = None) -> Fit:
        """Return a method's fit with an annotator. By default it is the method to report, with its first annotator."""
        fits = [fit for fit in self.fits if fit.estimate]
        title = self.reported.method.title
        if method:
            title = find_name("method", method, [fit.method.title for fit in fits])
        by_annotator = {fit.annotator: fit for fit in fits if fit.method.title == title}
        if annotator:
            return by_annotator[find_name("annotator", annotator, by_annotator)]
        return next(iter(by_annotator.values()))

    @cached_property
    def fixed_effects(self) -> dict[str, list[str]]:
        """The terms that tables and figures fold away, by their factor. An absorbed factor has none."""
        absorbed = formula_of(self.population).absorbed
        folded: dict[str, list[str]] = {name: [] for name in absorbed}
        if self.has_chosen_terms or self.quantity == "predictions":
            return folded

        large = self._large_factors()
        remaining = set(self.records["term"]).difference(*large.values())
        if all(term.endswith("Intercept") for term in remaining):
            return folded  # The dummies are all that there is to show.
        # The same terms may have several names, of which the last is the plainest.
        names = {tuple(terms): name for name, terms in large.items()}
        return folded | {name: list(terms) for terms, name in names.items()}

    def _large_factors(self) -> dict[str, list[str]]:
        """Return the terms of each factor that has many levels."""
        design = self.sample.design
        most = _MOST_DUMMIES * design.predictors
        if self.quantity != "effects":
            return {name: list(terms) for name, terms in design.term_names().items() if len(terms) > most}
        large = {}
        for name, effects in effects_by_variable(self.sample, self.records["term"].unique()).items():
            # A level's effect may be given in many groups, whose names follow its reference.
            levels = {effect.rpartition(" vs ")[0] for effect in effects}
            if len(levels) > most:
                large[name] = effects
        return large

    @property
    def shown_records(self) -> pd.DataFrame:
        """The records that tables and figures show, each with the title of its `column`."""
        folded = [term for terms in self.fixed_effects.values() for term in terms]
        return self._shown(self.records[~self.records["term"].isin(folded)])

    @property
    def results(self) -> list[Section]:
        """The regression table: a column for each fit, and last the p-values of the method to report."""
        records = self.shown_records
        columns = list(records["column"].unique())
        p_values = self._p_values(records)
        rows = []
        for term, of_term in records.groupby("term", sort=False):
            estimates, *beneath = term_rows(term, of_term, columns)
            rows.append(_with_cell(estimates, p_values.get(term, BLANK)))
            rows += [_with_cell(row, BLANK) for row in beneath]

        footer = [Row([f"{name} fixed effects", *[Value("yes")] * len(columns)]) for name in self.fixed_effects]
        rows += [_with_cell(row, BLANK) for row in as_block(footer + self._sample_rows(records))]
        caption = f"Standard errors are in parentheses, with {describe_level(self.alpha)} beneath.{self._advice}"
        table = Table(self.title, ["Term", *columns, f"p ({self.reported.method.title})"], rows, caption)
        return [Section("", [table.without_blank_columns()])]

    def _p_values(self, records: pd.DataFrame) -> dict[str, Value]:
        """Return the last column's cells by term: the p-values of the reported method's first fit."""
        reported = self.reported
        assert reported.estimate
        records = records[records["method"] == reported.method.title]
        records = records[records["column"].isin(records["column"].head(1)) & (records["term"] != JOINT_TEST)]
        if self.quantity == "predictions":
            # That a prediction is not zero says nothing, so only hypotheses are tested.
            records = records[records["term"].str.contains("=") & ~records["term"].isin(reported.estimate.terms)]
        return {record.term: p_value(record.p_value) for record in records.itertuples()}

    def _figure(self, kind: str) -> bytes:
        from debiasbench.analysis.fits_plot import draw_fits

        records = self.shown_records.dropna(subset="estimate")
        is_intercept = records["term"].str.fullmatch(r"(.*:)?Intercept")
        if not (self.has_chosen_terms or is_intercept.all()):
            records = records[~is_intercept]  # On a shared axis, it would dwarf the slopes.
        title = f"{self.title}{self._where}, with {describe_level(self.alpha)}"
        if self.quantity == "ratios":
            return draw_fits(records, title, "log", kind, null=1)
        return draw_fits(records, title, "linear", kind, null=np.nan if self.quantity == "predictions" else 0)


def _with_cell(row: Row, cell: Value) -> Row:
    return replace(row, cells=[*row.cells, cell])

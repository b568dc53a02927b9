"""Several results of `estimate` in one table, as a paper shows its specifications."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from debiasbench.analysis.estimate.result import Estimates
from debiasbench.analysis.facts import whole_subset
from debiasbench.analysis.layout import as_block, column_facts, fact_rows, term_rows
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.errors import InputError
from debiasbench.core.fitting import Fit
from debiasbench.render.blocks import Row, Section, Table, Value, describe_level
from debiasbench.render.report import Report


@dataclass(frozen=True, repr=False)
class Models(Report):
    """Several results of `estimate`, each by one of its fits. Both are held by the titles of their columns."""

    models: Mapping[str, Estimates]
    fits: Mapping[str, Fit]

    def to_frame(self) -> pd.DataFrame:
        """Return one record for each model and term."""
        frames = {name: self._of_fit(name, model.records) for name, model in self.models.items()}
        return pd.concat(frames, names=["model"]).reset_index("model").reset_index(drop=True)

    def _of_fit(self, name: str, records: pd.DataFrame) -> pd.DataFrame:
        fit = self.fits[name]
        return records[(records["method"] == fit.method.title) & (records["annotator"] == fit.annotator)]

    @property
    def results(self) -> list[Section]:
        columns = list(self.models)
        records = pd.concat(
            self._of_fit(name, model.shown_records).assign(column=name) for name, model in self.models.items()
        )
        rows = []
        for term, of_term in sorted(records.groupby("term", sort=False), key=lambda group: group[0] != "Intercept"):
            rows += term_rows(term, of_term, columns)
        rows += as_block(self._footer())
        caption = f"Standard errors are in parentheses, with {describe_level(self.models[columns[0]].alpha)} beneath."
        return [Section("", [Table("", ["Term", *columns], rows, caption)])]

    def _footer(self) -> list[Row]:
        """Return the rows that tell the columns' specifications and samples apart."""
        has_weights = any(model.sample.question.weights for model in self.models.values())
        has_subsets = any(whole_subset(model.population) for model in self.models.values())
        factors = dict.fromkeys(factor for model in self.models.values() for factor in model.fixed_effects)
        columns = []
        for name, model in self.models.items():
            fit = self.fits[name]
            sample = model.sample
            texts = {
                "Outcome": sample.question.formula.partition("~")[0].strip(),
                "Model": sample.design.model.title,
                "Quantity": "coefficients" if model.quantity == "coefficients" else model.title.lower(),
                "Method": fit.title,
            }
            if has_weights:
                texts["Weights"] = sample.question.weights or ""
            if has_subsets:
                texts["Subset"] = whole_subset(model.population)
            for factor in factors:
                texts[f"{factor} fixed effects"] = "yes" if factor in model.fixed_effects else "no"
            specification = {title: Value(text) for title, text in texts.items()}
            columns.append(
                specification | column_facts(sample, agreements(sample), fit.annotator, fit.method.uses_gold)
            )
        return fact_rows(columns)


def table(models: Sequence[Estimates] | Mapping[str, Estimates], *, method: str | None = None) -> Models:
    """Set several results of `estimate` side by side, with one column for each.

    Args:
        models: The results, or a dictionary of them by the columns' titles.
        method: The method to show. By default, the one to report.

    Example:
        table([estimate(posts, formula, labels=labels) for formula in ("y ~ x", "y ~ x + z")]).to_latex()
    """
    if isinstance(models, Estimates):
        models = [models]
    if not isinstance(models, Mapping):
        models = {f"({place})": model for place, model in enumerate(models, 1)}
    if not models or not all(isinstance(model, Estimates) for model in models.values()):
        raise InputError("table takes a list of results of estimate.")
    if len({model.alpha for model in models.values()}) > 1:
        raise InputError("The models' intervals have different levels. Give them one alpha.")
    named = {str(name): model for name, model in models.items()}
    return Models(named, {name: model.find_fit(method) for name, model in named.items()})

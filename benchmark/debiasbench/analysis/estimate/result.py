"""The result of `estimate`, alone or side by side with others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from debiasbench.analysis.corrected import Corrected
from debiasbench.analysis.facts import describe_model
from debiasbench.analysis.layout import BLANK, sample_rows, term_rows, with_column_titles
from debiasbench.core.errors import InputError, find_name
from debiasbench.core.fitting import Fit
from debiasbench.questions.formula.terms import parse_formula
from debiasbench.questions.quantities.findings import JOINT_TEST, Quantity
from debiasbench.questions.quantities.names import effects_by_variable
from debiasbench.render.blocks import Row, Section, Table, Value, p_value
from debiasbench.render.report import Report, to_latex

_MOST_DUMMIES = 10  # of one factor; more are taken for fixed effects


@dataclass(frozen=True, repr=False)
class Estimates(Corrected):
    quantity: Quantity
    has_chosen_terms: bool

    @property
    def title(self) -> str:
        ratios = f"{self.sample.design.model.ratio.capitalize()}s"
        titles = {"ratios": ratios, "effects": "Average marginal effects", "predictions": "Average predictions"}
        return titles.get(self.quantity, "Estimates")

    @property
    def _model(self) -> tuple[str, bool]:
        return describe_model(self.sample, with_reading=self.quantity == "coefficients"), True

    @property
    def _estimand(self) -> str:
        derived = f" From it we computed {self.title.lower()}." * (self.quantity != "coefficients")
        return f"The model is {describe_model(self.sample, with_reading=False)}{derived}"

    def covariance(self, method: str | None = None, annotator: str | None = None) -> pd.DataFrame:
        """The covariance of the terms, by default for the method to report. For ratios, it is that of their logarithms.

        Its diagonal holds the squared standard errors that are shown, so it includes the guard's allowance.
        """
        estimate = self._fit(method, annotator).estimate
        assert estimate
        kept = [
            term
            for term in estimate.terms
            if term in self.sample.design.targets or term not in self.sample.design.terms or self.quantity == "effects"
        ]
        return pd.DataFrame(estimate.covariance, estimate.terms, estimate.terms).loc[kept, kept]

    def _fit(self, method: str | None, annotator: str | None = None) -> Fit:
        fits = [fit for fit in self.fits if fit.estimate]
        title = (
            find_name("method", method, [fit.method.title for fit in fits]) if method else self.reported.method.title
        )
        own = {fit.annotator: fit for fit in fits if fit.method.title == title}
        return own[find_name("annotator", annotator, own)] if annotator else next(iter(own.values()))

    @property
    def _fixed_effects(self) -> dict[str, list[str]]:
        """The terms that are folded away, by their factor. An absorbed effect has none."""
        design, terms = self.sample.design, self.records["term"].unique()
        absorbed = parse_formula(self.sample.question.formula, list(self.population.table)).absorbed
        folded: dict[str, list[str]] = {name: [] for name in absorbed}
        most = _MOST_DUMMIES * design.predictors
        if self.quantity == "effects":  # a level's effect may be given in many groups, which follow its reference
            many = {
                name: effects
                for name, effects in effects_by_variable(self.sample, terms).items()
                if len({effect.rpartition(" vs ")[0] for effect in effects}) > most
            }
        else:
            many = {name: dummies for name, dummies in design.term_names().items() if len(dummies) > most}
        rest = set(terms) - {term for own in many.values() for term in own}
        if (
            not self.has_chosen_terms
            and self.quantity != "predictions"
            and any(not t.endswith("Intercept") for t in rest)
        ):
            by_terms = {tuple(own): name for name, own in many.items()}  # the last name is the plainest
            folded |= {name: list(own) for own, name in by_terms.items()}
        return folded

    @property
    def _unfolded(self) -> pd.DataFrame:
        return self._shown[~self._shown["term"].isin([term for own in self._fixed_effects.values() for term in own])]

    @property
    def results(self) -> list[Section]:
        records = with_column_titles(self._unfolded)
        fits = records.drop_duplicates("column")
        columns, reported = list(fits["column"]), self.reported
        lead = fits.loc[fits["method"] == reported.method.title, "column"].head(1)
        p_values = dict(records.loc[records["column"].isin(lead), ["term", "p_value"]].to_numpy())
        rows = [
            replace(
                row,
                cells=[
                    *row.cells,
                    p_value(p_values[term]) if term in p_values and not row.continues and term != JOINT_TEST else BLANK,
                ],
            )
            for term, own in records.groupby("term", sort=False)
            for row in _rows(str(term), own, columns)
        ]
        uses_gold = {fit.method.title: fit.method.uses_gold for fit in self.fits}
        footer = [Row([f"{name} fixed effects", *[Value("yes")] * len(columns)]) for name in self._fixed_effects]
        footer += sample_rows(
            [self.sample] * len(columns), list(fits["annotator"]), list(fits["method"].map(uses_gold))
        )
        rows += [Row([*row.cells, BLANK], starts_block=not i) for i, row in enumerate(footer)]
        caption = f"Standard errors are in parentheses, with {self._level} beneath.{self._advice}"
        if self.quantity == "predictions":  # that a prediction is not zero says nothing
            is_tested = [
                row.cells[0]
                and "=" in str(row.cells[0])
                and row.cells[0] not in (reported.estimate.terms if reported.estimate else ())
                for row in rows
            ]
            rows = [
                row if tested else replace(row, cells=[*row.cells[:-1], BLANK])
                for row, tested in zip(rows, is_tested, strict=True)
            ]
        table = Table(self.title, ["Term", *columns, f"p ({reported.method.title})"], rows, caption)
        return [Section("", [table.without_blank_columns()])]

    def _figure(self, kind: str) -> bytes:
        from debiasbench.render.forest_plot import forest

        records = with_column_titles(self._unfolded).dropna(subset="estimate")
        is_intercept = records["term"].str.fullmatch(r"(.*:)?Intercept")
        if not (self.has_chosen_terms or is_intercept.all()):  # on a shared axis, it would dwarf the slopes
            records = records[~is_intercept]
        null = {"ratios": 1.0, "predictions": None}.get(self.quantity, 0.0)
        return forest(records, f"{self.title}, with {self._level}", null, kind, is_log=self.quantity == "ratios")


def _rows(term: str, own: pd.DataFrame, columns: Sequence[str]) -> list[Row]:
    if term != JOINT_TEST:
        return term_rows(term, own, columns)
    found = dict(own[["column", "p_value"]].to_numpy())
    return [Row(["Joint test (p)", *(p_value(found[c]) if c in found else BLANK for c in columns)])]


@dataclass(frozen=True, repr=False)
class Models(Report):
    """Several results of `estimate`, each by one method."""

    models: Mapping[str, Estimates]
    method: str | None

    def to_frame(self) -> pd.DataFrame:
        """One record for each model and term."""
        return self._records(folds=False).rename(columns={"column": "model"})

    def _records(self, folds: bool) -> pd.DataFrame:
        frames = {}
        for name, model in self.models.items():
            fit, records = model._fit(self.method), model._unfolded if folds else model.records
            frames[name] = records[(records["method"] == fit.method.title) & (records["annotator"] == fit.annotator)]
        return pd.concat(frames, names=["column"]).reset_index("column").reset_index(drop=True)

    @property
    def results(self) -> list[Section]:
        names, models = list(self.models), list(self.models.values())
        fits = [model._fit(self.method) for model in models]
        rows = [
            row
            for term, own in sorted(
                self._records(folds=True).groupby("term", sort=False), key=lambda pair: pair[0] != "Intercept"
            )
            for row in _rows(str(term), own, names)
        ]
        described = {
            "Outcome": [model.sample.question.formula.partition("~")[0].strip() for model in models],
            "Model": [model.sample.design.model.title for model in models],
            "Quantity": [
                model.title.lower() if model.quantity != "coefficients" else model.quantity for model in models
            ],
            "Method": [fit.title for fit in fits],
        }
        if any(weights := [model.sample.question.weights or "" for model in models]):
            described["Weights"] = weights
        effects = [model._fixed_effects for model in models]
        for name in dict.fromkeys(name for own in effects for name in own):
            described[f"{name} fixed effects"] = ["yes" if name in own else "no" for own in effects]
        footer = [Row([title, *map(Value, cells)]) for title, cells in described.items()]
        footer += sample_rows(
            [m.sample for m in models], [f.annotator for f in fits], [f.method.uses_gold for f in fits]
        )
        rows += [replace(row, starts_block=not i) for i, row in enumerate(footer)]
        caption = f"Standard errors are in parentheses, with {models[0]._level} beneath."
        return [Section("", [Table("", ["Term", *names], rows, caption)])]

    def to_latex(self) -> str:
        return to_latex(self.results)


def table(models: Sequence[Estimates] | Mapping[str, Estimates], *, method: str | None = None) -> Models:
    """Set several results of `estimate` side by side, with one column for each.

    Args:
        models: The results, or a dictionary of them by the columns' titles.
        method: The method to show. By default, the one to report.

    Example:
        table([estimate(posts, formula, labels=labels) for formula in ("y ~ x", "y ~ x + z")]).to_latex()
    """
    models = [models] if isinstance(models, Estimates) else models
    named = dict(models) if isinstance(models, Mapping) else {f"({i})": own for i, own in enumerate(models, 1)}
    if not named or not all(isinstance(own, Estimates) for own in named.values()):
        raise InputError("table takes a list of results of estimate.")
    if len({own.alpha for own in named.values()}) > 1:
        raise InputError("The models' intervals have different levels. Give them one alpha.")
    for own in named.values():
        own._fit(method)
    return Models({str(name): own for name, own in named.items()}, method)

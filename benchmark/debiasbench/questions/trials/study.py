"""A randomised trial as a kind of study. Its estimand is the average effect of the treatment."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core import defaults
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError
from debiasbench.core.models.linear import Linear
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.question import Question
from debiasbench.core.records.sample import Sample, Trial
from debiasbench.inputs.cells import Cells
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula, Side
from debiasbench.questions.population import formula_of
from debiasbench.questions.refusals import check_covariates, check_roles, read_column
from debiasbench.questions.study import Study
from debiasbench.questions.trials.loop import score_test
from debiasbench.questions.trials.units import as_units, fits_assignment, observed_effect, outcomes, reassigned


class TrialStudy(Study):
    """The model is the outcome on the treatment alone. The formula's other terms become baseline covariates."""

    unit = "units"
    gold = "a measured outcome"

    def encode(self, population: Population, model: Model) -> Sample:
        question = population.question
        treatment = question.treatment
        assert treatment
        assert question.treatment_probability
        formula = formula_of(population)
        check_roles(question, formula)
        _check_question(question, formula, model)
        table = population.table.copy(deep=False)
        treated = _treated(read_column(table, treatment))
        trial = Trial(treated, question.treatment_probability, _baseline(formula.right, table, treatment))

        table[treatment] = treated.astype(float)
        on_treatment = replace(question, formula=f"{quote(question.labels[0])} ~ {quote(treatment)}")
        sample = super().encode(replace(population, table=table, question=on_treatment), model)
        design = replace(sample.design, targets=sample.design.terms[1:])
        return as_units(replace(sample, question=question, design=design, covariates=trial.baseline, trial=trial))

    def check(self, sample: Sample) -> None:
        assert sample.trial
        treated = sample.trial.treated
        p = sample.trial.probability
        if sample.clusters is None and not fits_assignment(treated, p):
            raise InputError(
                f"{treated.sum():,} of {len(treated):,} units are treated, which does not fit --treatment-probability "
                f"{p:g}. Give the probability that the randomisation used, and --cluster if it assigned whole groups."
            )

    def track(self, sample: Sample) -> str:
        return "experiment"

    def default_methods(self, sample: Sample) -> list[str]:
        methods = [*super().default_methods(sample), defaults.WITH_BASELINE]
        if any(annotation.scores is not None for annotation in sample.annotations):
            methods.append(defaults.WITH_SCORES)
        return methods

    def truth(self, sample: Sample) -> Mapping[str, float]:
        assert sample.trial
        return {sample.design.targets[0]: observed_effect(outcomes(sample), sample.trial.treated)}

    def redraw(self, sample: Sample, rng: np.random.Generator) -> Sample:
        assert sample.trial
        return reassigned(sample, rng.random(sample.n_total) < sample.trial.probability)

    def describe(self, question: Question) -> str:
        return f"; the average effect of {question.treatment!r}, assigned with p = {question.treatment_probability:.3g}"

    def score_tests(self, sample: Sample) -> dict[str, float | None]:
        return {
            annotation.name: score_test(sample, annotation.scores)
            for annotation in sample.annotations
            if annotation.scores is not None
        }


def _check_question(question: Question, formula: ParsedFormula, model: Model) -> None:
    for term in formula.right.terms:
        columns = formula.right.term_columns(term)
        if question.treatment in columns and len(columns) > 1:
            raise InputError(
                f"With --treatment, only the average effect is estimated, so {':'.join(term)!r} cannot be honoured. "
                "Drop the term, or leave out --treatment to fit the formula as a regression."
            )
    if formula.absorbed or question.weights or question.unit or question.second_cluster:
        raise InputError(
            "An experiment takes no --weights, --unit, second --cluster or fixed effects after |. Leave those out, "
            "or leave out --treatment to fit the formula as a regression."
        )
    if type(model) is not Linear or tuple(question.labels) != (formula.outcome,):
        raise InputError(
            "An experiment estimates a difference in the means of one outcome column. "
            "Use --model linear, do not transform the outcome in the formula, and label only the outcome."
        )


def _treated(cells: Cells) -> Bools:
    cells.refuse(~np.isin(cells.numbers, (0, 1)), "Code the treatment as 1 (treated) and 0 (control).")
    if len(cells.meanings) < 2:
        raise InputError(f"Column {cells.column.name!r} is the same on every row; an experiment needs two arms.")
    return cells.numbers == 1


def _baseline(side: Side, table: pd.DataFrame, treatment: str) -> Floats:
    """The formula's columns but for the intercept and the treatment, with the shape (covariates, rows)."""
    terms = tuple(term for term in side.terms if treatment not in side.term_columns(term))
    factors = {name: side.factors[name] for term in terms for name in term}
    side = Side(terms or ((),), factors)  # The empty term is the intercept.
    frame = table[list(side.columns)]
    check_covariates(frame)
    evaluator, [matrix] = Evaluator.build(side, frame, {}, {})
    return matrix[[name != "Intercept" for name in evaluator.names]]

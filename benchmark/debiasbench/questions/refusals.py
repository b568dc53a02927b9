"""What `encode` refuses, each with its cause and remedy."""

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.records.design import Design
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.question import Question
from debiasbench.core.records.sample import Annotation, Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.formula.functions import STATISTICS
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula

_CLEARLY_NEGATIVE = -4  # A correlation, in its standard errors under independence.


def read_column(table: pd.DataFrame, name: str) -> Cells:
    if name not in table:
        raise unknown("column", name, table.columns)
    return Cells.read(table[name])


def check_roles(question: Question, formula: ParsedFormula) -> None:
    """Every label stands on one side of the formula, and in no statistic of its whole column."""
    for name in question.labels:
        if name not in formula.columns:
            raise unknown("label, which must be a variable of the formula:", name, formula.columns)
    on_both_sides = set(formula.left.columns) & set(formula.right.columns) & {*question.labels, formula.outcome}
    if on_both_sides:
        raise InputError(f"{listing(on_both_sides)} cannot stand on both sides of the formula.")
    for part in formula.parts:
        labels = [name for name in part.columns if name in question.labels]
        if labels and part.operation in STATISTICS:
            raise InputError(
                f"The formula uses a statistic of all of {labels[0]!r}, such as its mean or rank, which experts know "
                f"for some rows only. Use fixed numbers instead, as in I(({quote(labels[0])} - 3) / 2). For its "
                "mean within each politician, firm or other unit, add --unit."
            )


def check_covariates(frame: pd.DataFrame) -> None:
    for _, column in frame.items():
        if column.hasnans:
            Cells.read(column).refuse(column.isna().to_numpy(), "Fill it in, or drop the row.")


def check_values(sample: Sample, valid: LabelValues) -> None:
    """The model must be able to take the labels' `valid` values, and every annotator's answers."""
    _check_outcome_range(sample.design, valid)
    for annotation in sample.annotations:
        _check_probability_direction(sample, annotation)
        if sample.design.reevaluates:
            _check_predictions(sample.design, annotation)


def _check_outcome_range(design: Design, valid: LabelValues) -> None:
    model = design.model
    if model.outcome not in ("count", "binary"):
        return
    y = design.outcome.values(valid)
    if y.min() < 0 or (model.outcome == "binary" and y.max() > 1):
        raise InputError(
            f"The outcome runs from {y.min():g} to {y.max():g}, which a {model.name} model cannot take. "
            "Correct it, or use --model linear."
        )


def _check_predictions(design: Design, annotation: Annotation) -> None:
    try:
        design.observations(annotation.values)
    except InputError as error:
        raise InputError(f"With the answers of {annotation.name!r} in place of the experts': {error}") from error


def _check_probability_direction(sample: Sample, annotation: Annotation) -> None:
    """Nothing in a probability says which class it is for, but the expert rows show a wrong reading."""
    for name, answers in annotation.answers.items():
        label = sample.labels[name]
        if not label.classes or answers.levels is not None or answers.is_rescaled or not sample.n_expert:
            continue
        gold = sample.gold_values[name][-1]
        given = answers.values[-1, sample.expert_rows]
        both_vary = np.ptp(gold) > 0 and np.ptp(given) > 0
        if both_vary and np.corrcoef(gold, given)[0, 1] * np.sqrt(sample.n_expert) < _CLEARLY_NEGATIVE:
            read_as = label.class_names[label.scored_class]
            other = label.class_names[1 - label.scored_class]
            remedy = f", or add --reference {read_as!r}" if isinstance(label.classes[0], str) else ""
            raise InputError(
                f"{annotation.name!r} is read as the probability of {read_as!r}, but it rises with {other!r} "
                f"on the expert rows. Give one minus it{remedy}."
            )

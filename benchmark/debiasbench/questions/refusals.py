"""What `encode` refuses, each with its cause and remedy."""

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.records.question import Question
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.formula.functions import STATISTICS
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula


def check_roles(question: Question, formula: ParsedFormula) -> None:
    for name in question.labels:
        if name not in formula.columns:
            raise unknown("label, which must be a variable of the formula:", name, formula.columns)
    if both := set(formula.left.columns) & set(formula.right.columns) & {*question.labels, formula.outcome}:
        raise InputError(f"{listing(both)} cannot stand on both sides of the formula.")
    for part in (part for side in (formula.left, formula.right) for part in side.parts):
        if part.operation in STATISTICS and (own := [c for c in part.columns if c in question.labels]):
            raise InputError(
                f"The formula uses a statistic of all of {own[0]!r}, such as its mean or rank, which experts know "
                f"for some rows only. Use fixed numbers instead, as in I(({quote(own[0])} - 3) / 2). For its "
                "mean within each politician, firm or other unit, add --unit."
            )


def check_covariates(frame: pd.DataFrame) -> None:
    for _, column in frame.items():
        if column.hasnans:
            Cells.read(column).refuse(column.isna().to_numpy(), "Fill it in, or drop the row.")


def check_values(sample: Sample) -> None:
    _check_outcome_range(sample)
    _check_probability_direction(sample)
    _check_predictions(sample)


def _check_outcome_range(sample: Sample) -> None:
    model = sample.design.model
    if model.outcome in ("count", "binary"):
        y = sample.design.outcome.values(sample.cycled_gold)
        if y.min() < 0 or (model.outcome == "binary" and y.max() > 1):
            raise InputError(
                f"The outcome runs from {y.min():g} to {y.max():g}, which a {model.name} model cannot take. "
                "Correct it, or use --model linear."
            )


def _check_predictions(sample: Sample) -> None:
    for annotation in sample.annotations if sample.design.reevaluates else ():
        try:
            sample.design.observations(annotation.values)
        except InputError as error:
            raise InputError(f"With the answers of {annotation.name!r} in place of the experts': {error}") from error


def _check_probability_direction(sample: Sample) -> None:
    """Nothing in a probability says which class it is for, but the expert rows show a wrong reading."""
    for annotation in sample.annotations:
        for name, answers in annotation.answers.items():
            label, gold = sample.labels[name], sample.gold_values[name][-1]
            given = answers.values[-1, sample.expert_rows]
            is_soft = label.classes and answers.levels is None and np.ptp(given) > 0
            if is_soft and np.corrcoef(gold, given)[0, 1] * np.sqrt(sample.n_expert) < -4:
                read_as, other = label.class_names[label.scored_class], label.class_names[1 - label.scored_class]
                remedy = f", or add --reference {read_as!r}" * isinstance(label.classes[0], str)
                raise InputError(
                    f"{annotation.name!r} is read as the probability of {read_as!r}, but it rises with {other!r} "
                    f"on the expert rows. Give one minus it{remedy}."
                )

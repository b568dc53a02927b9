"""Conditions on a label, such as rating >= 4, as labels of their own.

A learner predicts a rating's mean, and a threshold on that mean is a poor guess at the chance of passing it. With
the condition as the label, every method gives what it would give on ready-made 0/1 columns.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.labels import Label
from debiasbench.core.records.sample import Annotation
from debiasbench.inputs.cells import Cells, label_with_classes
from debiasbench.questions.formula.expressions import COLUMN, CONSTANT, Expression
from debiasbench.questions.formula.functions import CONDITIONS, CONNECTIVES, FACTORS
from debiasbench.questions.formula.matrices import label_value
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.formula.values import Categories, column_value
from debiasbench.questions.labels import read_classes, read_gold, with_unseen_class

_MOST_CONDITIONS = 6  # Each doubles the combinations of classes.


def split_thresholds(
    formula: ParsedFormula,
    frame: pd.DataFrame,
    labels: dict[str, Label],
    gold: dict[str, Floats],
    expert_rows: Ints,
    annotations: list[Annotation],
) -> tuple[ParsedFormula, dict[str, Label], dict[str, Floats], list[Annotation]]:
    """Return the formula, labels, gold and annotations with the new labels, and without those no longer used."""
    formula, derived = _split_off(formula, labels)
    kept = [name for name in labels if name in formula.columns]
    new_labels = {name: labels[name] for name in kept}
    new_gold = {name: gold[name] for name in kept}
    new_answers = [{name: a.answers[name] for name in a.answers if name in kept} for a in annotations]

    for part, name in derived.items():
        new_labels[name], new_gold[name] = _derived_gold(part, frame.iloc[expert_rows], labels, gold)
        for annotation, answers in zip(annotations, new_answers, strict=True):
            if annotation.answers:
                sources = [annotation.answers[column] for column in part.columns if column in labels]
                answered = np.logical_and.reduce([source.answered for source in sources])
                column = _derived_column(part, frame, labels, annotation.values)
                derived_answers = read_classes(new_labels[name], Cells.read(column.where(answered)))
                answers[name] = replace(derived_answers, is_rescaled=any(source.is_rescaled for source in sources))

    annotations = [replace(a, answers=answers) for a, answers in zip(annotations, new_answers, strict=True)]
    return formula, new_labels, new_gold, annotations


def _split_off(formula: ParsedFormula, labels: Mapping[str, Label]) -> tuple[ParsedFormula, dict[Expression, str]]:
    """Put a new label in place of each condition on a label and each C(expression) of one. Return their names too."""
    derived: dict[Expression, str] = {}

    def new_label(part: Expression) -> Expression:
        return Expression.column(derived.setdefault(part, part.text))

    def substitute(part: Expression) -> Expression | None:
        if part not in derived and len(derived) == _MOST_CONDITIONS:
            return None
        if _is_condition(part, labels) and _is_derivable(part, formula, labels):
            return Expression("==", (new_label(part), Expression(CONSTANT, value=1.0)), text=part.text)
        if part.operation in FACTORS and part.arguments:
            inner, *options = part.arguments
            is_computed = inner.operation not in (COLUMN, *FACTORS) and not _is_condition(inner, labels)
            if is_computed and _is_derivable(inner, formula, labels):
                return replace(part, arguments=(new_label(inner), *options))
        return None

    left = formula.left.substituted(substitute)
    right = formula.right.substituted(substitute)
    return replace(formula, left=left, right=right), derived


def _is_condition(part: Expression, labels: Mapping[str, Label]) -> bool:
    """Whether this is a comparison that holds a label, or several joined by and, or and not."""
    if part.operation in CONNECTIVES:
        return all(_is_condition(argument, labels) for argument in part.arguments)
    return part.operation in CONDITIONS and any(name in labels for name in part.columns)


def _is_derivable(part: Expression, formula: ParsedFormula, labels: Mapping[str, Label]) -> bool:
    """Whether this part is better learnt as a label of its own than through the labels in it."""
    class_counts = [len(labels[name].classes) for name in part.columns if name in labels]
    if 2 in class_counts:  # A binary label's answers may be probabilities, which are not rounded.
        return False
    if 0 in class_counts:  # A label is a number.
        return True
    if not class_counts or len(part.columns) > 1:
        return False

    # Classes that the formula also tells apart in another way are learnt together, as they are.
    column = Expression.column(part.columns[0])
    uses_in_part = list(part.walk()).count(column)
    return formula.parts.count(column) == formula.parts.count(part) * uses_in_part


def _derived_gold(
    part: Expression, experts: pd.DataFrame, labels: Mapping[str, Label], gold: Mapping[str, Floats]
) -> tuple[Label, Floats]:
    """Return a new label and its gold, of shape (classes, expert rows). `experts` has those rows' covariates."""
    source = part.columns[0]
    is_by_class = len(part.columns) == 1 and labels[source].classes
    # Mapping each class, rather than each row's likeliest one, keeps a tie between coders shared.
    values = {source: np.eye(len(gold[source]))} if is_by_class else gold
    cells = Cells.read(_derived_column(part, experts, labels, values))

    label = with_unseen_class(cells, []) if len(cells.meanings) == 1 else None  # It always holds, or never.
    label = label or label_with_classes(cells)
    new_gold = read_gold(label, cells)
    return label, new_gold @ gold[source] if is_by_class else new_gold


def _derived_column(
    part: Expression, covariates: pd.DataFrame, labels: Mapping[str, Label], values: Mapping[str, Floats]
) -> pd.Series:
    """Compute a new label's cells from the values of the old labels."""
    columns = {
        name: label_value(labels[name], values[name]) if name in labels else column_value(covariates[name])
        for name in part.columns
    }
    result = part.compute(columns)
    if isinstance(result, Categories):
        result = pd.Categorical.from_codes(result.codes, result.levels)
    return pd.Series(result, name=part.text)

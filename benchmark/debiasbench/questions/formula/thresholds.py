"""Conditions on a label, such as rating >= 4, as labels of their own.

A learner predicts a rating's mean, and a threshold on that mean is a poor guess at the chance of passing it. With
the condition as the label, every method gives what it would give on ready-made 0/1 columns.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.core.records.labels import Label
from debiasbench.core.records.sample import Annotation
from debiasbench.inputs.cells import Cells, label_with_classes
from debiasbench.questions.formula.expressions import COLUMN, CONSTANT, Expression
from debiasbench.questions.formula.functions import CONDITIONS, CONNECTIVES, FACTORS
from debiasbench.questions.formula.matrices import label_value
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.formula.values import Categories, column_value
from debiasbench.questions.labels import read_classes, read_gold, with_unseen_class

Item = TypeVar("Item")

_MOST_CONDITIONS = 6  # each doubles the combinations of classes


def split_thresholds(
    formula: ParsedFormula,
    frame: pd.DataFrame,
    labels: dict[str, Label],
    gold: dict[str, Floats],
    expert_rows: Ints,
    annotations: list[Annotation],
) -> tuple[ParsedFormula, dict[str, Label], dict[str, Floats], list[Annotation]]:
    """The formula, labels, gold and annotations with the new labels added, and without those no longer used."""
    formula, derived = _split_off(formula, labels)
    new_labels, new_gold, new_answers = dict(labels), dict(gold), [dict(a.answers) for a in annotations]
    for name, part in derived.items():
        sources = [column for column in part.columns if column in labels]
        rows, values, shares = expert_rows, gold, None
        if len(part.columns) == 1 and labels[sources[0]].classes:  # it goes class by class, so that a tie stays shared
            shares = gold[sources[0]]
            rows, values = np.zeros(len(shares), dtype=np.intp), {sources[0]: np.eye(len(shares))}
        cells = _cells(part, frame.iloc[rows], labels, values, np.ones(len(rows), dtype=bool))
        one_sided = with_unseen_class(cells, []) if len(cells.meanings) == 1 else None  # it always holds, or never
        label = new_labels[name] = one_sided or label_with_classes(cells)
        new_gold[name] = read_gold(label, cells) if shares is None else read_gold(label, cells) @ shares
        for answers in filter(None, new_answers):
            answered = np.logical_and.reduce([answers[source].answered for source in sources])
            values = {source: answers[source].values for source in sources}
            answers[name] = read_classes(label, _cells(part, frame, labels, values, answered))

    def used(by_label: Mapping[str, Item]) -> dict[str, Item]:
        return {name: item for name, item in by_label.items() if name in formula.columns}

    changed = [replace(a, answers=used(answers)) for a, answers in zip(annotations, new_answers, strict=True)]
    return formula, used(new_labels), used(new_gold), changed


def _split_off(formula: ParsedFormula, labels: Mapping[str, Label]) -> tuple[ParsedFormula, dict[str, Expression]]:
    """The formula with a new label in place of each condition and each C(expression) on a label, and those by name."""
    derived: dict[Expression, str] = {}

    def is_derivable(part: Expression) -> bool:
        own = [labels[name] for name in part.columns if name in labels]
        if any(len(label.classes) == 2 for label in own):  # its answers may be probabilities, which are not rounded
            return False
        return any(not label.classes for label in own) or (len(own) == len(part.columns) == 1 and is_only_use(part))

    def is_only_use(part: Expression) -> bool:
        """Classes that the formula tells apart in several ways are learnt together, as they are."""
        uses = Counter(p for side in (formula.left, formula.right) for p in side.parts)
        column = Expression.column(part.columns[0])
        return uses[column] == uses[part] * list(part.walk()).count(column)

    def is_condition(part: Expression) -> bool:
        if part.operation in CONNECTIVES:
            return all(map(is_condition, part.arguments))
        return part.operation in CONDITIONS and any(name in labels for name in part.columns)

    def new_label(part: Expression) -> Expression:
        name = derived.setdefault(part, part.text)
        return Expression.column(name)

    def substitute(part: Expression) -> Expression | None:
        if part not in derived and len(derived) == _MOST_CONDITIONS:
            return None
        if is_condition(part) and is_derivable(part):
            return Expression("==", (new_label(part), Expression(CONSTANT, value=1.0)), text=part.text)
        inner = part.arguments[0] if part.operation in FACTORS and part.arguments else None
        if inner and inner.operation not in (COLUMN, *FACTORS) and not is_condition(inner) and is_derivable(inner):
            return replace(part, arguments=(new_label(inner), *part.arguments[1:]))
        return None

    split = replace(formula, left=formula.left.substituted(substitute), right=formula.right.substituted(substitute))
    return split, {name: part for part, name in derived.items()}


def _cells(
    part: Expression, table: pd.DataFrame, labels: Mapping[str, Label], values: Mapping[str, Floats], known: Bools
) -> Cells:
    """A new label's cells, from every row's values of the old labels. They are empty where those are not `known`."""
    columns = {
        name: label_value(labels[name], values[name]) if name in labels else column_value(table[name])
        for name in part.columns
    }
    result = part.compute(columns)
    if isinstance(result, Categories):
        result = pd.Categorical.from_codes(result.codes, result.levels)
    return Cells.read(pd.Series(result, name=part.text).where(known))

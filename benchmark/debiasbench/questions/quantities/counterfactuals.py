"""The formula's right side, computed again with some variables set to other values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import meaning
from debiasbench.questions.design import expansion_of
from debiasbench.questions.formula.expressions import CONSTANT, Expression
from debiasbench.questions.formula.functions import CONDITIONS, FACTORS, STATISTICS
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.terms import Side
from debiasbench.questions.formula.values import Categories, FormulaValue, column_value, has_rows

_STEPS = "floor ceil ceiling trunc sign round digitize // %/% % %% mod as.integer astype map replace"


@dataclass(frozen=True)
class Counterfactuals:
    sample: Sample
    side: Side  # with every statistic of a column fixed at its value in the table
    columns: Mapping[str, FormulaValue]
    index: pd.Index

    @classmethod
    def of(cls, sample: Sample, table: pd.DataFrame) -> "Counterfactuals":
        side: Side = sample.recipe[0]
        columns = {name: column_value(table[name]) for name in side.columns if name not in sample.labels}
        fixed = side.substituted(lambda part: _fixed(part, columns))
        for name, values in columns.items():
            if not isinstance(values, Categories) and (
                name in side.arguments_of(FACTORS) or pd.unique(values).size == 2
            ):
                columns[name] = replace(Categories.of(values), is_number=values.dtype != bool)
        return cls(sample, fixed, columns, table.index)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.side.columns

    def levels(self, name: str) -> tuple[str, ...]:
        """Those of a discrete variable, with the reference first; none for a quantity."""
        if name in self.sample.labels:
            return self.sample.labels[name].class_names
        return values.levels if isinstance(values := self.columns[name], Categories) else ()

    def has_steps(self, name: str) -> bool:
        """Whether a quantity enters through a function that jumps, so that its slope says nothing."""
        jumps = {*CONDITIONS, *FACTORS, *_STEPS.split()}
        return any(
            name in part.columns and {part.operation, part.operation.rpartition(".")[2]} & jumps
            for part in self.side.parts
        )

    def reference(self, name: str) -> str:
        """The level that the formula compares a discrete variable's others with."""
        for part in self.side.parts:
            if part.operation in FACTORS and part.columns == (name,):
                levels = self.levels(name)
                every = Categories(
                    np.arange(len(levels)), levels, is_number=all(isinstance(meaning(v), float) for v in levels)
                )
                coded = part.compute({name: every})
                first = base if isinstance(base := getattr(coded.contrasts, "base", None), str) else coded.levels[0]
                if first in levels:
                    return first
        return self.levels(name)[0]

    def on_all_rows(self, name: str, value: object) -> FormulaValue:
        """A variable with this level or number everywhere."""
        total, levels, number = self.sample.n_total, self.levels(name), meaning(value)
        is_label, is_number = name in self.sample.labels, isinstance(number, float) and np.isfinite(number)
        has_dummies = (
            is_label or name in self.side.arguments_of(FACTORS) or not getattr(self.columns[name], "is_number", True)
        )
        if not levels or (is_number and not has_dummies and number not in map(meaning, levels)):
            if not is_number:
                raise InputError(f"--at needs a number for {name!r}, not {spell(value)!r}.")
            return np.full((1, total) if is_label else total, number)
        place = Categories(np.arange(0), levels).find(number if is_number and value not in levels else str(value))
        if is_label:
            return np.broadcast_to(np.eye(len(levels))[place, :, None], (len(levels), total))
        return replace(self.columns[name], codes=np.full(total, place))

    def regressors(self, covariates: Mapping[str, FormulaValue], labels: Mapping[str, Floats]) -> Expansion:
        """In the formula's own units, with these covariates changed. `labels` are any valid values."""
        used = self.sample.design.regressors.labels
        evaluator = Evaluator(self.side, {**self.columns, **covariates}, self.index, used, self.sample.recipe[1])
        return expansion_of(evaluator, list(evaluator.matrices(labels)))


def _fixed(part: Expression, columns: Mapping[str, FormulaValue]) -> Expression | None:
    """A mean becomes a number, and a spline or a scale remembers its knots or its centre."""
    if part.operation not in STATISTICS:
        return None
    if part.operation.endswith("rank"):
        raise InputError(f"{part.text} has no value for other data, so no effect or prediction. Make it a column.")
    if not has_rows(value := part.compute(columns)):
        return Expression(CONSTANT, value=value, text=part.text)
    arguments = [own.substituted(lambda inner: _fixed(inner, columns)) for own in part.arguments]
    state = Expression(CONSTANT, value={})
    remembering = replace(part, arguments=(*arguments, state), keywords=(*part.keywords, "_state"))
    remembering.compute(columns)
    return remembering

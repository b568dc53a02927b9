"""The formula's right side, computed again with some variables set to other values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import spell
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.labels import each_class
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import meaning
from debiasbench.questions.design import as_formula_sample, expansion_of
from debiasbench.questions.formula.expressions import CONSTANT, Expression
from debiasbench.questions.formula.functions import CONDITIONS, FACTORS, STATISTICS
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.terms import Side
from debiasbench.questions.formula.values import Categories, FormulaValue, column_value, has_rows

_STEPS = "floor ceil ceiling trunc sign round digitize // %/% % %% mod as.integer astype map replace"
_JUMPS = {*CONDITIONS, *FACTORS, *_STEPS.split()}


@dataclass(frozen=True)
class Counterfactuals:
    sample: Sample
    side: Side  # with every statistic of a column fixed at its value in the table
    columns: Mapping[str, FormulaValue]
    index: pd.Index

    @classmethod
    def of(cls, sample: Sample, table: pd.DataFrame) -> "Counterfactuals":
        side = as_formula_sample(sample).right_side
        columns = {name: column_value(table[name]) for name in side.columns if name not in sample.labels}
        fixed = side.substituted(lambda part: _fixed(part, columns))
        for name, values in columns.items():
            if isinstance(values, Categories):
                continue
            if name in side.arguments_of(FACTORS) or pd.unique(values).size == 2:
                columns[name] = replace(Categories.of(values), is_number=values.dtype != bool)
        return cls(sample, fixed, columns, table.index)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.side.columns

    def levels(self, name: str) -> tuple[str, ...]:
        """Those of a discrete variable, with the reference first; none for a quantity."""
        if name in self.sample.labels:
            return self.sample.labels[name].class_names
        values = self.columns[name]
        return values.levels if isinstance(values, Categories) else ()

    def has_steps(self, name: str) -> bool:
        """Whether a quantity enters through a function that jumps, so that its slope says nothing."""
        operations = [part.operation for part in self.side.parts if name in part.columns]
        return any(operation in _JUMPS or operation.rpartition(".")[2] in _JUMPS for operation in operations)

    def reference(self, name: str) -> str:
        """The level that the formula compares a discrete variable's others with."""
        levels = self.levels(name)
        are_numbers = all(isinstance(meaning(level), float) for level in levels)
        each_level = Categories(np.arange(len(levels)), levels, is_number=are_numbers)
        for part in self.side.parts:
            if part.operation in FACTORS and part.columns == (name,):
                coded = part.compute({name: each_level})
                base = getattr(coded.contrasts, "base", None)
                first = base if isinstance(base, str) else coded.levels[0]
                if first in levels:
                    return first
        return levels[0]

    def on_all_rows(self, name: str, value: object) -> FormulaValue:
        """A variable with this level or number everywhere."""
        total = self.sample.n_total
        levels = self.levels(name)
        number = meaning(value)
        is_number = isinstance(number, float) and np.isfinite(number)
        is_label = name in self.sample.labels
        if not levels and not is_number:
            raise InputError(f"--at needs a number for {name!r}, not {spell(value)!r}.")
        if not levels or (is_number and self._takes_any_number(name) and number not in map(meaning, levels)):
            return np.full((1, total) if is_label else total, number)

        level = number if is_number and value not in levels else str(value)
        place = Categories(np.arange(0), levels).find(level)
        if is_label:
            return each_class(len(levels), total)[place]
        return replace(self.columns[name], codes=np.full(total, place))

    def _takes_any_number(self, name: str) -> bool:
        """A covariate with two values, such as 0 and 1, can be set between them unless it enters through dummies."""
        if name in self.sample.labels or name in self.side.arguments_of(FACTORS):
            return False
        return self.columns[name].is_number

    def regressors(self, covariates: Mapping[str, FormulaValue]) -> Expansion:
        """In the formula's own units, with these covariates changed."""
        used = self.sample.design.regressors.labels
        spec = as_formula_sample(self.sample).model_spec
        evaluator = Evaluator(self.side, {**self.columns, **covariates}, self.index, used, spec)
        return expansion_of(evaluator, list(evaluator.matrices(self.sample.cycled_gold if used else {})))


def _fixed(part: Expression, columns: Mapping[str, FormulaValue]) -> Expression | None:
    """A mean becomes a number, and a spline or a scale remembers its knots or its centre."""
    if part.operation not in STATISTICS:
        return None
    if part.operation.endswith("rank"):
        raise InputError(f"{part.text} has no value for other data, so no effect or prediction. Make it a column.")
    value = part.compute(columns)
    if not has_rows(value):
        return Expression(CONSTANT, value=value, text=part.text)
    arguments = [argument.substituted(lambda inner: _fixed(inner, columns)) for argument in part.arguments]
    state = Expression(CONSTANT, value={})
    remembering = replace(part, arguments=(*arguments, state), keywords=(*part.keywords, "_state"))
    remembering.compute(columns)  # This fills the state.
    return remembering

"""The population of a user's table, which keeps what reading it has found out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.records.arrays import Bools
from debiasbench.questions.formula.terms import ParsedFormula, parse_formula


@dataclass(frozen=True, kw_only=True)
class TablePopulation(Population):
    parsed: Mapping[str, ParsedFormula]  # The formula by its text, since `replace` may put another question.
    kept: Bools  # The documents that have every covariate, and so are its rows.
    # While the experts' labels are too few to show how a label is coded: the values that it can take.
    possible_values: Mapping[str, pd.Series] = field(default_factory=dict)


def formula_of(population: Population) -> ParsedFormula:
    """The question's formula. That of a user's table was parsed when its header was read."""
    text = population.question.formula
    if isinstance(population, TablePopulation) and text in population.parsed:
        return population.parsed[text]
    return parse_formula(text, list(map(str, population.table.columns)))

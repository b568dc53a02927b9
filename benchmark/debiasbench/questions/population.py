"""The population of a user's table, which keeps what reading it has found out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.questions.formula.terms import ParsedFormula, parse_formula


@dataclass(frozen=True, kw_only=True)
class TablePopulation(Population):
    parsed: Mapping[str, ParsedFormula]  # The formula by its text, since `replace` may put another question.
    kept: Bools  # The documents that have every covariate and may be inside the subset, and so are its rows.
    row_subset: str = ""  # The subset's conditions on covariates, ...
    outside: Ints = field(default_factory=lambda: np.arange(0))  # ... and the documents that they leave out.
    # While the experts' labels are too few to show how a label is coded: the values that it can take.
    possible_values: Mapping[str, pd.Series] = field(default_factory=dict)


def possible_values_of(population: Population) -> Mapping[str, pd.Series]:
    """Each label's possible values. They are given only while the experts' labels are too few to show them."""
    return population.possible_values if isinstance(population, TablePopulation) else {}


def formula_of(population: Population) -> ParsedFormula:
    """The question's formula. That of a user's table was parsed when its header was read."""
    text = population.question.formula
    if isinstance(population, TablePopulation) and text in population.parsed:
        return population.parsed[text]
    return parse_formula(text, list(map(str, population.table.columns)))

"""How a table's rows hang together: clusters, fixed effects, units and survey weights."""

from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.estimation.calibration import consensus
from debiasbench.core.models.linear import Linear
from debiasbench.core.records.arrays import Floats, Ints, group_sums
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.formula.unit_means import check_constant


def with_groups(sample: Sample, table: pd.DataFrame, formula: ParsedFormula) -> Sample:
    question, design = sample.question, sample.design
    names = [name for name in (question.cluster or question.unit, question.second_cluster) if name]
    first, second, *_ = *(cluster_codes(table, name) for name in names), None, None
    sample = replace(sample, clusters=first, second_clusters=second)
    weights = _weights(table, question.weights) if question.weights else None
    if unit := question.unit:
        units = cluster_codes(table, unit)
        for name in {*names, *filter(None, [question.weights])} - {unit}:
            check_constant(table[name], units, unit, "With --unit, clusters and weights belong to whole units.")
        if (
            formula.absorbed
            or not design.model.is_canonical
            or (design.regressors.labels and type(design.model) is not Linear)
        ):
            raise InputError(
                "With --unit, a label's mean as a regressor needs a linear model, and as an outcome a linear, logit or "
                "Poisson one. Write any fixed effects as C(column)."
            )
        weights = (1 if weights is None else weights) / np.bincount(units)[units]
        if design.regressors.labels:  # a learner gains from the unit's mean answer
            answers = np.vstack([np.zeros((0, len(units))), *consensus(sample).values()])
            sample = replace(
                sample, units=units, covariates=(group_sums(answers, units) / np.bincount(units))[:, units]
            )
    if weights is not None:
        design = replace(design, weights=weights[None] / weights.mean())
    if formula.absorbed:
        _check_absorbed(sample, formula)
        sample = replace(sample, fixed_effects=np.array([group_codes(table, name) for name in formula.absorbed]))
        design = replace(design, targets=design.terms[1:])
    return replace(sample, design=design)


def _check_absorbed(sample: Sample, formula: ParsedFormula) -> None:
    design, dummies = sample.design, " + ".join(f"C({name})" for name in formula.absorbed)
    if labels := set(formula.absorbed) & set(sample.question.labels):
        raise InputError(f"The label {listing(labels)} cannot be absorbed. Write it as a term: {dummies}.")
    if type(design.model) is not Linear:
        raise InputError(
            f"Fixed effects after | are absorbed in linear models only, not in a {design.model.name} one. "
            f"Add --model linear, or write them as terms: {dummies}."
        )
    if design.regressors.labels and design.outcome.labels:
        raise InputError(f"With labels on both sides of the formula, write the fixed effects as terms: {dummies}.")
    if len(design.terms) < 2:
        raise InputError("The fixed effects leave nothing to estimate. Put a term before the |.")


def _weights(table: pd.DataFrame, name: str) -> Floats:
    if name not in table:
        raise unknown("column", name, table.columns)
    cells = Cells.read(table[name])
    cells.refuse(~(np.isfinite(cells.numbers) & (cells.numbers >= 0)), "A weight is a number, and not negative.")
    if not cells.numbers.any():
        raise InputError(f"Every weight in {name!r} is zero.")
    return cells.numbers


def cluster_codes(table: pd.DataFrame, name: str) -> Ints:
    if name not in table:
        raise unknown("column", name, table.columns)
    cells = Cells.read(table[name])
    cells.refuse(~cells.filled, "Every row needs a cluster id.")
    if (ids := group_codes(table, name)).max() < 1:
        raise InputError(f"Column {name!r} holds one cluster only; clustered errors need many.")
    return ids


def group_codes(table: pd.DataFrame, name: str) -> Ints:
    """A column's distinct cells, numbered from zero. Empty cells are one more group."""
    column = table[name]
    # Ids are compared as typed, but for a trailing .0: case may matter, and long numbers do not fit a float.
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return pd.factorize(column, use_na_sentinel=False)[0]

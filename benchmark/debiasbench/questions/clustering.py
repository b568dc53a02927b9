"""How a table's rows hang together: clusters, units, survey weights and fixed effects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.estimation.calibration import consensus
from debiasbench.core.models.linear import Linear
from debiasbench.core.records.arrays import Floats, Ints, group_sums
from debiasbench.core.records.sample import Sample
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.formula.unit_means import check_constant
from debiasbench.questions.refusals import read_column


def with_groups(sample: Sample, table: pd.DataFrame, formula: ParsedFormula) -> Sample:
    """The sample with the clusters, weights, units and fixed effects of its question. Units are clusters by default."""
    question = sample.question
    cluster = question.cluster or question.unit
    names = [name for name in (cluster, question.second_cluster) if name]
    clusterings = (cluster_codes(table, name) for name in names)
    sample = replace(sample, clusters=next(clusterings, None), second_clusters=next(clusterings, None))

    weights = _weights(table, question.weights) if question.weights else None
    if question.unit:
        units = cluster_codes(table, question.unit)
        for name in filter(None, [*names, question.weights]):
            if name != question.unit:
                remedy = "With --unit, clusters and weights belong to whole units."
                check_constant(table[name], units, question.unit, remedy)
        sample = _with_units(sample, units, formula)
        weights = (1 if weights is None else weights) / np.bincount(units)[units]  # Each unit counts once.
    if weights is not None:
        sample = replace(sample, design=replace(sample.design, weights=weights[None] / weights.mean()))
    return _with_fixed_effects(sample, table, formula) if formula.absorbed else sample


def _with_units(sample: Sample, units: Ints, formula: ParsedFormula) -> Sample:
    """Where a label's mean over a unit is a regressor, the learners also get the unit's mean answer."""
    model = sample.design.model
    has_labelled_regressor = bool(sample.design.regressors.labels)
    if formula.absorbed or not model.is_canonical or (has_labelled_regressor and type(model) is not Linear):
        raise InputError(
            "With --unit, a label's mean as a regressor needs a linear model, and as an outcome a linear, logit or "
            "Poisson one. Write any fixed effects as C(column)."
        )
    if not has_labelled_regressor:
        return sample
    answers = np.vstack([np.zeros((0, len(units))), *consensus(sample).values()])
    unit_means = group_sums(answers, units) / np.bincount(units)
    return replace(sample, units=units, covariates=unit_means[:, units])


def _with_fixed_effects(sample: Sample, table: pd.DataFrame, formula: ParsedFormula) -> Sample:
    """The effects absorb the intercept, so that is no longer a target."""
    design = sample.design
    dummies = " + ".join(f"C({name})" for name in formula.absorbed)
    absorbed_labels = set(formula.absorbed) & set(sample.question.labels)
    if absorbed_labels:
        raise InputError(f"The label {listing(absorbed_labels)} cannot be absorbed. Write it as a term: {dummies}.")
    if type(design.model) is not Linear:
        raise InputError(
            f"Fixed effects after | are absorbed in linear models only, not in a {design.model.name} one. "
            f"Add --model linear, or write them as terms: {dummies}."
        )
    if design.regressors.labels and design.outcome.labels:
        raise InputError(f"With labels on both sides of the formula, write the fixed effects as terms: {dummies}.")
    if len(design.terms) < 2:
        raise InputError("The fixed effects leave nothing to estimate. Put a term before the |.")
    effects = np.array([group_codes(table, name) for name in formula.absorbed])
    return replace(sample, fixed_effects=effects, design=replace(design, targets=design.terms[1:]))


def _weights(table: pd.DataFrame, name: str) -> Floats:
    cells = read_column(table, name)
    weights = cells.numbers
    cells.refuse(~(np.isfinite(weights) & (weights >= 0)), "A weight is a number, and not negative.")
    if not weights.any():
        raise InputError(f"Every weight in {name!r} is zero.")
    return weights


def cluster_codes(table: pd.DataFrame, name: str) -> Ints:
    """Each row's cluster, numbered from zero."""
    cells = read_column(table, name)
    cells.refuse(~cells.filled, "Every row needs a cluster id.")
    codes = group_codes(table, name)
    if codes.max() < 1:
        raise InputError(f"Column {name!r} holds one cluster only; clustered errors need many.")
    return codes


def group_codes(table: pd.DataFrame, name: str) -> Ints:
    """A column's distinct cells, numbered from zero. Empty cells are one more group."""
    column = table[name]
    # Ids are compared as typed, but for a trailing .0: case may matter, and long numbers do not fit a float.
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return pd.factorize(column, use_na_sentinel=False)[0]

"""From a formula's matrices to a model's `Design`: its terms, and the orthonormal columns that the solver works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from formulaic import ModelSpec

from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError, listing
from debiasbench.core.limits import MAX_COEFFICIENTS, check_size
from debiasbench.core.records.arrays import Floats, row_blocks
from debiasbench.core.records.design import Design, Outcome, largest
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.records.sample import Sample
from debiasbench.questions.formula.expressions import COLUMN, Expression
from debiasbench.questions.formula.functions import FACTORS
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.terms import Side

_QR_ROWS = 20_000  # The rows that are decomposed at a time.
_WELL_APART = 1e-6  # Cross-products are accurate enough if the columns' cosines have no smaller eigenvalue.
_SINGULAR = 1e-11  # Columns of length one are collinear if they have a smaller singular value.


@dataclass(frozen=True, kw_only=True)
class FormulaSample(Sample):
    """A sample with what effects and predictions need to compute its regressors again for other values."""

    right_side: Side
    model_spec: ModelSpec  # It fixes the factors' levels and the columns.


def as_formula_sample(sample: Sample) -> FormulaSample:
    """Every sample that was encoded from a table is one, and so is every draw from it."""
    assert isinstance(sample, FormulaSample)
    return sample


def expansion_of(evaluator: Evaluator, arrays: list[Floats]) -> Expansion:
    """One side of a formula in its own units. Only a numeric label needs the evaluator again."""
    has_quantity = any(not label.classes for label in evaluator.labels)
    return Expansion(
        evaluator.names,
        evaluator.labels,
        evaluator if has_quantity else None,
        tuple(map(Matrix.find_repeats, arrays)),
        np.eye(len(evaluator.names)),
        evaluator.is_labelled,
    )


def design_of(model: Model, outcome: Outcome, regressors: Expansion, evaluator: Evaluator, side: Side) -> Design:
    """The design with orthonormal regressors. Columns that are constant or collinear over the table are refused.

    With X′X / N = R′R, the solver works on X R⁻¹, and each linear predictor's coefficients are β = R⁻¹ θ.
    """
    columns = regressors.names
    classes = outcome.classes
    with contained(f"Naming the terms of the model {model.name!r}"):
        terms = tuple(model.terms(columns, classes))
        predictors = model.predictors(classes)
        to_terms = model.to_terms(columns, classes)
    if len(terms) > MAX_COEFFICIENTS:
        raise InputError(f"The model has {len(terms):,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")
    distinct_rows = sum(matrix.distinct.shape[1] for matrix in regressors.matrices)
    check_size(distinct_rows, predictors * (predictors + 1) // 2, f"a weight for each pair of {len(classes)} classes")

    triangle = _triangular_factor(regressors.matrices)
    column_scales = np.linalg.norm(triangle, axis=0)
    _, singular_values, directions = np.linalg.svd(triangle / np.where(column_scales > 0, column_scales, 1))
    if singular_values[-1] < _SINGULAR:
        raise _collinearity_error(largest(directions[-1], list(columns)), evaluator)
    basis = np.linalg.inv(triangle)

    # Any further parameters, such as cut points, follow the slopes and keep their units.
    slopes = predictors * len(columns)
    to_formula = np.eye(len(terms))
    to_formula[:slopes, :slopes] = np.kron(np.eye(predictors), basis)
    scales = np.ones(len(terms))
    scales[:slopes] = np.tile(column_scales, predictors)
    if to_terms is not None:
        to_formula = to_terms @ to_formula
        scales = 1 / np.linalg.norm(to_terms / scales, axis=1)
    orthonormal = _change_basis_in_place(regressors, basis)
    return Design(model, outcome, orthonormal, terms, terms, to_formula, scales, aliases=_aliases(side, evaluator))


def _triangular_factor(matrices: Sequence[Matrix]) -> Floats:
    """The upper triangular R with R′R = X′X / N, averaged over the matrices. Its shape is (columns, columns).

    Cholesky's factor of the cross-products is far quicker than a QR decomposition, but loses digits on nearly collinear
    columns.
    """
    with np.errstate(all="ignore"):
        gram = np.mean([matrix.mean_gram for matrix in matrices], axis=0)
        scales = np.sqrt(gram.diagonal())
        cosines = gram / scales / scales[:, None]
    if np.isfinite(cosines).all() and scales.min() > 1e-100 and np.linalg.eigvalsh(cosines)[0] > _WELL_APART:
        return np.linalg.cholesky(cosines).T * scales
    if np.isinf(scales).any():
        raise InputError("A term holds numbers too large to compute with. Give it a larger unit.")

    triangle: Any = np.zeros_like(gram)
    for matrix in matrices:
        shares = matrix.shares / len(matrices)
        for start in range(0, shares.shape[1], _QR_ROWS):
            block = slice(start, start + _QR_ROWS)
            weighted = matrix.distinct[:, block] * np.sqrt(shares[:, block])
            triangle = np.linalg.qr(np.vstack([triangle, weighted.T]), mode="r")
    return triangle


def _collinearity_error(columns: list[str], evaluator: Evaluator) -> InputError:
    empty_cell = evaluator.empty_cell(columns)
    if empty_cell:
        return InputError(f"{empty_cell} Merge levels, drop that level's rows, or leave the interaction out.")
    problem = "are collinear; drop one of them" if len(columns) > 1 else "is constant; drop it"
    return InputError(f"Singular design: {listing(columns)} {problem}.")


def _change_basis_in_place(regressors: Expansion, basis: Floats) -> Expansion:
    """`Expansion.in_basis`, without a second copy of a matrix that may be as large as the table."""
    if regressors.evaluator is not None:
        return regressors.in_basis(basis)
    matrices = []
    for matrix in regressors.matrices:
        x = np.require(matrix.distinct, requirements=("C", "W"))
        for rows in row_blocks(*x.shape):
            x[:, rows] = basis.T @ x[:, rows]
        matrices.append(Matrix(x, matrix.index))
    return replace(regressors, basis=basis, matrices=tuple(matrices))


def _aliases(side: Side, evaluator: Evaluator) -> dict[str, tuple[str, ...]]:
    """For each column, the names that it shares with its term's other dummies, such as `C(party):x` and `party:x`.

    They come from the formula, since a level in a column's name may hold any character.
    """
    aliases: dict[str, tuple[str, ...]] = {}
    for term, coded in zip(side.terms, evaluator.spec.structure, strict=True):
        for column in coded.columns:
            # An interaction also has the columns of any margin that the formula leaves out.
            factors = [name for name in term if f":{name}[" in f":{column}" or f":{name}:" in f":{column}:"]
            if factors:
                variables = [_coded_column(side.factors[name]) or name for name in factors]
                aliases[column] = (":".join(factors), ":".join(variables))
    return aliases


def _coded_column(factor: Expression) -> str | None:
    """The column that a factor codes, as in C(party) or relevel(factor(party), "left")."""
    while factor.operation in FACTORS and factor.arguments:
        factor = factor.arguments[0]
    return factor.value if factor.operation == COLUMN else None

"""From a formula's matrices to a model's `Design`: its terms, and the orthonormal columns that the solver works on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError, listing
from debiasbench.core.limits import MAX_COEFFICIENTS, check_size
from debiasbench.core.records.arrays import Floats, row_blocks
from debiasbench.core.records.design import Design, Outcome, largest
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.matrix import Matrix
from debiasbench.questions.formula.expressions import COLUMN, Expression
from debiasbench.questions.formula.functions import FACTORS
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.terms import Side

_QR_ROWS = 20_000
_WELL_APART = 1e-6  # the least eigenvalue of the columns' cosines


def expansion_of(evaluator: Evaluator, arrays: list[Floats]) -> Expansion:
    has_quantity = any(not label.classes for label in evaluator.labels)
    matrices, basis = tuple(map(Matrix.find_repeats, arrays)), np.eye(len(evaluator.names))
    kept = evaluator if has_quantity else None
    return Expansion(evaluator.names, evaluator.labels, kept, matrices, basis, evaluator.is_labelled)


def design_of(model: Model, outcome: Outcome, regressors: Expansion, evaluator: Evaluator, side: Side) -> Design:
    """Refuses columns that are constant or collinear over the whole table."""
    columns, classes = regressors.names, outcome.classes
    with contained(f"Naming the terms of the model {model.name!r}"):
        terms, predictors = tuple(model.terms(columns, classes)), model.predictors(classes)
        to_terms = model.to_terms(columns, classes)
    if len(terms) > MAX_COEFFICIENTS:
        raise InputError(f"The model has {len(terms):,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")
    distinct_rows = sum(matrix.distinct.shape[1] for matrix in regressors.matrices)
    check_size(distinct_rows, predictors * (predictors + 1) // 2, f"a weight for each pair of {len(classes)} classes")

    triangle = _triangle(regressors.matrices)
    scales = np.linalg.norm(triangle, axis=0)
    _, lengths, directions = np.linalg.svd(triangle / np.where(scales > 0, scales, 1))
    if lengths[-1] < 1e-11:
        raise _collinear(largest(directions[-1], list(columns)), evaluator)
    basis, slopes = np.linalg.inv(triangle), predictors * len(columns)
    to_formula, sizes = np.eye(len(terms)), np.ones(len(terms))
    to_formula[:slopes, :slopes], sizes[:slopes] = np.kron(np.eye(predictors), basis), np.tile(scales, predictors)
    if to_terms is not None:
        to_formula, sizes = to_terms @ to_formula, 1 / np.linalg.norm(to_terms / sizes, axis=1)
    aliases = dict(_aliases(side, evaluator))
    return Design(model, outcome, _in_place(regressors, basis), terms, terms, to_formula, sizes, aliases=aliases)


def _aliases(side: Side, evaluator: Evaluator) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each column with the names that it shares with its term's other dummies, such as `C(party):x` and `party:x`.

    They come from the formula, since a level in a column's name may hold any character.
    """
    for term, coded in zip(side.terms, evaluator.spec.structure, strict=True):
        for column in coded.columns:
            # An interaction also has the columns of any margin that the formula leaves out.
            factors = [name for name in term if f":{name}[" in f":{column}" or f":{name}:" in f":{column}:"]
            variables = [_variable(side.factors[name]) or name for name in factors]
            if factors:
                yield column, (":".join(factors), ":".join(variables))


def _variable(factor: Expression) -> str | None:
    """The column that a factor codes, as in C(party) or relevel(factor(party), "left")."""
    while factor.operation in FACTORS and factor.arguments:
        factor = factor.arguments[0]
    return factor.value if factor.operation == COLUMN else None


def _in_place(regressors: Expansion, basis: Floats) -> Expansion:
    """`in_basis`, without a second copy of a matrix that may be as large as the table."""
    if regressors.evaluator is not None:
        return regressors.in_basis(basis)
    arrays = [np.require(matrix.distinct, requirements=("C", "W")) for matrix in regressors.matrices]
    for x in arrays:
        for rows in row_blocks(*x.shape):
            x[:, rows] = basis.T @ x[:, rows]
    matrices = tuple(Matrix(x, matrix.index) for x, matrix in zip(arrays, regressors.matrices, strict=True))
    return replace(regressors, basis=basis, matrices=matrices)


def _collinear(columns: list[str], evaluator: Evaluator) -> InputError:
    if cell := evaluator.empty_cell(columns):
        return InputError(f"{cell} Merge levels, drop that level's rows, or leave the interaction out.")
    problem = "are collinear; drop one of them" if len(columns) > 1 else "is constant; drop it"
    return InputError(f"Singular design: {listing(columns)} {problem}.")


def _triangle(matrices: tuple[Matrix, ...]) -> Floats:
    """The R of a QR decomposition. Cross-products give it far sooner, but lose digits on nearly collinear columns."""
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

"""One estimate from equations that differ by a random split into folds."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root, solver_for
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation
from debiasbench.core.records.estimate import Estimate


def solve_splits(equations: Iterable[Equation]) -> Estimate:
    """The median of the roots over cross-fitting splits (Chernozhukov et al. 2018).

    With β_s and V_s each split's coefficients and sandwich, and β their median, a term's variance is the median of
    V_s + (β_s − β)². A split with no root is an outlier that a median can bear, while such splits are a minority.

    Args:
        equations: One for each split, or for each batch of splits that `CrossFitter.predict` gives.

    Example:
        solve_splits(gold + sample.contrast.scores(values).mean() for values in learner.predict(10))
    """
    first: Root | None = None  # A root is as large as the table, so only this one is kept.
    failures: list[FitError] = []
    coefficients: list[Floats] = []
    covariances: list[Floats] = []
    breads: list[Floats] = []
    for root in _roots(equations):
        if isinstance(root, FitError):
            failures.append(root)
            continue
        first = first or root
        size = len(root.frame.design.terms)
        coefficients.extend(root.coefficients.reshape(-1, size))
        covariances.extend(root.covariance(root.equation).reshape(-1, size, size))
        breads.extend(root.bread.reshape(-1, size, size))
    if first is None or len(failures) >= len(coefficients):
        raise failures[0]

    median = _median(np.array(coefficients))
    deviations = coefficients - median
    with_spread = covariances + deviations[:, None] * deviations[..., None]
    variances = _median(with_spread.diagonal(axis1=1, axis2=2))
    # Medians of single entries need not form a covariance, so the correlations are those of the mean.
    mean = with_spread.mean(axis=0)
    rescaling = np.sqrt(variances / np.maximum(mean.diagonal(), 1e-300))
    return Estimate(
        first.frame.design.terms,
        median,
        mean * rescaling * rescaling[:, None],
        diagnostics={"failed_splits": len(failures)},
        influence=partial(_influence, first, variances),
        bread=np.mean(breads, axis=0),
    )


def _roots(equations: Iterable[Equation]) -> Iterator[Root | FitError]:
    """A batch of splits is solved together where the solver can. Otherwise, or if that fails, each is solved alone."""
    start = None
    for equation in equations:
        if equation.n_splits > 1 and solver_for(equation.frame.design.model).solves_splits_together:
            try:
                start = start or find_root(equation.split(0))
                yield find_root(equation, start)
                continue
            except FitError:
                pass
        for split in range(equation.n_splits):
            try:
                start = find_root(equation.split(split), start)
                yield start
            except FitError as failure:
                yield failure


def _influence(root: Root, variances: Floats) -> Floats:
    """The influences of one split, or their mean over a batch, scaled to the variances over all splits."""
    by_split = root.influence(root.equation)
    influence = by_split.reshape(-1, *by_split.shape[-2:]).mean(axis=0)
    rescaling = np.sqrt(variances / np.maximum((influence**2).sum(axis=1), 1e-300))
    return influence * rescaling[:, None]


def _median(values: Floats) -> Floats:
    """The median along the first axis. On a few values, sorting is several times quicker than `np.median`."""
    ordered = np.sort(values, axis=0)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2

"""One estimate from equations that differ by a random split into folds."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.glm.families import family_of
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation
from debiasbench.core.records.estimate import Estimate


def solve_splits(equations: Iterable[Equation]) -> Estimate:
    """The median of the roots over cross-fitting splits, with the spread between them added to the variance.

    A split with no root is an outlier that a median can bear, while such splits are a minority.

    Args:
        equations: One for each split, or for each batch of splits that `CrossFitter.predict` gives.

    Example:
        solve_splits(gold + sample.contrast.scores(values).mean() for values in learner.predict(10))
    """
    coefficients: list[Floats] = []
    covariances: list[Floats] = []
    breads: list[Floats] = []
    failures, first = list[FitError](), None
    for root in _roots(equations):
        if isinstance(root, FitError):
            failures.append(root)
            continue
        first, terms = first or root, root.frame.design.terms
        coefficients.extend(root.coefficients.reshape(-1, len(terms)))
        covariances.extend(root.covariance(root.equation).reshape(-1, len(terms), len(terms)))
        breads.extend(root.bread.reshape(-1, len(terms), len(terms)))
    if first is None or len(failures) >= len(coefficients):
        raise failures[0]
    centre = _median(np.array(coefficients))
    deviations = coefficients - centre
    spread = covariances + deviations[:, None] * deviations[..., None]
    # Medians of single entries need not form a covariance, so the correlations are those of the mean.
    mean, variances = spread.mean(axis=0), _median(spread.diagonal(axis1=1, axis2=2))
    rescale = np.sqrt(variances / np.maximum(mean.diagonal(), 1e-300))
    covariance, influence = mean * rescale * rescale[:, None], partial(_influence, first, variances)
    diagnostics = {"failed_splits": len(failures)}
    return Estimate(terms, centre, covariance, diagnostics, influence=influence, bread=np.mean(breads, axis=0))


def _roots(equations: Iterable[Equation]) -> Iterator[Root | FitError]:
    """The kernels solve an equation's splits together. If that fails, or there are none, each is solved alone."""
    start = None
    for equation in equations:
        together = None
        if equation.n_splits > 1 and family_of(equation.frame.design.model):
            with suppress(FitError):
                start = start or find_root(equation.split(0))
                together = find_root(equation, start)
        if together:
            yield together
            continue
        for split in range(equation.n_splits):
            try:
                yield (start := find_root(equation.split(split), start))
            except FitError as failure:
                yield failure


def _influence(root: Root, variances: Floats) -> Floats:
    """The influences of one split, or their mean over a batch, scaled to the variances over all splits."""
    influence = root.influence(root.equation)
    influence = influence.reshape(-1, *influence.shape[-2:]).mean(axis=0)
    return influence * np.sqrt(variances / np.maximum((influence**2).sum(axis=1), 1e-300))[:, None]


def _median(values: Floats) -> Floats:
    """The median along the first axis. On a few values, sorting is several times quicker than `np.median`."""
    ordered = np.sort(values, axis=0)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2

"""Any method's estimate, with guarded intervals in place of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from debiasbench.concepts.arrays import Bools, Floats
from debiasbench.concepts.estimate import Estimate
from debiasbench.concepts.sample import Sample
from debiasbench.estimation.guard.boundaries import coefficient_limits, drift_rates
from debiasbench.estimation.guard.few_clusters import cluster_allowance
from debiasbench.estimation.guard.unseen import unseen_variances
from debiasbench.estimation.solving import find_root


@dataclass(frozen=True)
class Guard:
    """What is added to an estimate's own margins. Arrays of (2, terms) have the lower end first."""

    own: Estimate
    unseen: Floats  # variances
    factors: Floats  # on the estimate's own variances
    freedom: Floats | None
    drifts: Callable[[], Floats]
    limits: Floats

    def margins(self, alpha: Any) -> Floats:
        z, (low, high), centres = -ndtri(alpha / 2), self.own.interval(alpha), self.own.centres
        errors = np.maximum([centres - low, high - centres], 0) / z
        quantile = z if self.freedom is None else -stdtrit(self.freedom, alpha / 2)
        return np.sqrt(self.factors * (quantile * errors) ** 2 + z**2 * self.unseen)

    def ends(self, alpha: Any) -> tuple[Floats, Floats]:
        margins = self.margins(alpha)
        if margins.max() >= 1:  # on a log scale, that is a whole share; smaller margins tell every share from zero
            margins = _opened(margins, self.drifts())
        # An estimate beyond a limit keeps its margin from that limit, or its interval could be a single point.
        low, high = (self.own.centres.clip(*self.limits) + margins * [[-1], [1]]).clip(*self.limits)
        return low, high


def _opened(margins: Floats, drifts: Floats) -> Floats:
    """Open the side to which a term drifts. The other margin is a multiple of a tiny share, so its logarithm counts."""
    rates = np.where(drifts == 0, 1, np.abs(drifts))
    damped = np.where((drifts != 0) & (margins > rates), rates * (1 + np.log(np.maximum(margins / rates, 1))), margins)
    return np.where([drifts < 0, drifts > 0], np.inf, damped)


@dataclass(frozen=True)
class _NormalGuarded(Estimate):
    """A normal interval takes one alpha for each term, so all p-values are found at once."""

    least_alpha: ClassVar[float] = 1e-300

    def _holds_zero(self, alphas: Any) -> Bools:
        low, high = self.interval(alphas)
        return (low <= 0) & (high >= 0)


def guarded(estimate: Estimate, sample: Sample, uses_gold: bool = True) -> Estimate:
    """The same coefficients, with intervals that allow for unseen errors, few clusters and boundaries.

    The standard errors become those of normal intervals that are as wide at 95%, before any end is cut or opened.

    Args:
        estimate: Any method's result. Terms that the sample's model lacks keep their own intervals.
        sample: The sample that the method saw.
        uses_gold: False for the uncorrected analysis, whose intervals are only kept within their limits.

    Example:
        guarded(solve(sample.labelled.gold.mean()), sample).interval(0.05)
    """
    design, size = sample.design, len(estimate.terms)
    place = {term: i for i, term in enumerate(design.terms)}
    places = np.array([place.get(term, -1) for term in estimate.terms])

    def by_term(values: Floats, neutral: Any) -> Floats:
        return values if estimate.terms == design.terms else np.where(places >= 0, values[..., places], neutral)

    unseen: Floats = np.zeros((2, size))
    factors: Floats = np.ones(size)
    freedom = None
    if uses_gold:
        is_whole = set(design.terms) <= set(estimate.terms)
        coefficients = np.zeros(len(place)) if is_whole else find_root(sample.labelled.gold.mean()).coefficients
        variances = np.zeros(len(place))
        coefficients[places[places >= 0]] = estimate.centres[places >= 0]
        variances[places[places >= 0]] = estimate.covariance.diagonal()[places >= 0]
        with np.errstate(all="ignore"):
            unseen = by_term(unseen_variances(sample, np.linalg.solve(design.to_formula, coefficients), variances), 0)
        if sample.clusters is not None and estimate.degrees_of_freedom is None:
            factors, freedom = map(by_term, cluster_allowance(sample), (1, 1e9))
        if estimate.tuned_weights and not sample.is_fully_labelled:
            # Weights that were tuned on few units add noise, and hide as much again from the sandwich.
            units = sample.n_expert if sample.clusters is None else len(np.unique(sample.clusters[sample.expert_rows]))
            factors = factors * (1 + estimate.tuned_weights / units) ** 2

    @cache
    def drifts() -> Floats:
        return by_term(drift_rates(sample), 0) if uses_gold else np.zeros(size)

    guard = Guard(
        estimate, unseen, factors, freedom, drifts, by_term(coefficient_limits(sample), [[-np.inf], [np.inf]])
    )

    errors, own_errors = guard.margins(0.05).mean(axis=0) / ndtri(0.975), estimate.std_errors
    stretch = errors / np.where(own_errors > 0, own_errors, np.inf)
    covariance = estimate.covariance * stretch * stretch[:, None]
    np.fill_diagonal(covariance, errors**2)
    is_normal = estimate.ends is None and estimate.draws is None and type(estimate).interval is Estimate.interval
    return (_NormalGuarded if is_normal else Estimate)(
        estimate.terms,
        estimate.coefficients,
        covariance,
        estimate.diagnostics,
        estimate.interval_centres,
        estimate.influence,
        ends=guard.ends,
    )

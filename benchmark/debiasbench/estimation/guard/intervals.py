"""Any method's estimate, with guarded intervals in place of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from debiasbench.concepts.arrays import Bools, Floats
from debiasbench.concepts.estimate import Estimate, Quantities
from debiasbench.concepts.sample import Sample
from debiasbench.estimation.calibration import calibrated
from debiasbench.estimation.groups import absorbed_share
from debiasbench.estimation.guard.boundaries import coefficient_limits, drift_rates
from debiasbench.estimation.guard.few_clusters import cluster_allowance
from debiasbench.estimation.guard.unseen import unseen_variances
from debiasbench.estimation.solving import evaluated, find_root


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
class _Guarded(Estimate):
    derive: Callable[[Quantities], Estimate] | None = field(default=None, repr=False)
    is_joint: bool = True

    @property
    def has_covariances(self) -> bool:
        return self.is_joint

    def derived(self, quantities: Quantities) -> Estimate:
        assert self.derive
        return self.derive(quantities)


@dataclass(frozen=True)
class _NormalGuarded(_Guarded):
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
    return _guarded(estimate, sample, uses_gold, None)


def _guarded(fit: Estimate, sample: Sample, uses_gold: bool, quantities: Quantities | None) -> Estimate:
    """Guard the fit's terms, or these functions of them. To first order, either are `outputs @ θ`."""
    design, own = sample.design, fit if quantities is None else fit.derived(quantities)
    from_terms = np.eye(len(fit.terms)) if fit.terms == design.terms else 1.0 * np.equal.outer(fit.terms, design.terms)
    combinations = from_terms if quantities is None else quantities.jacobian @ from_terms
    outputs = design.to_formula if own is fit and fit.terms == design.terms else combinations @ design.to_formula
    size, is_modelled = len(outputs), outputs.any(axis=1)

    unseen: Floats = np.zeros((2, size))
    factors: Floats = np.ones(size)
    freedom = None
    if uses_gold:
        is_known = from_terms.any(axis=0)
        rest = 0 if is_known.all() else find_root(sample.labelled.gold.mean()).coefficients
        theta = np.linalg.solve(design.to_formula, np.where(is_known, fit.centres @ from_terms, rest))
        with np.errstate(all="ignore"):
            unseen = unseen_variances(sample, theta, outputs, own.covariance.diagonal())
        if sample.clusters is not None and own.degrees_of_freedom is None:
            allowances = np.array([cluster_allowance(sample, codes, outputs) for codes in sample.clusterings])
            factors, freedom = allowances[:, 0].max(axis=0), np.where(is_modelled, allowances[:, 1].min(axis=0), 1e9)
        if sample.fixed_effects is not None:
            factors = factors * _absorbed_factors(sample, theta, outputs, own.covariance.diagonal())
        if own.tuned_weights and not sample.is_fully_labelled:
            # Weights that were tuned on few units add noise, and hide as much again from the sandwich.
            units = sample.n_expert if sample.clusters is None else len(np.unique(sample.clusters[sample.expert_rows]))
            factors = factors * (1 + own.tuned_weights / units) ** 2

    limits = None if quantities is None else quantities.limits
    can_drift = uses_gold and limits is None  # a predicted share stays finite where its log-odds do not

    @cache
    def drifts() -> Floats:
        rates = drift_rates(sample) if can_drift else np.zeros(len(design.terms))
        combined = combinations @ rates  # rates that cancel in a contrast leave only rounding
        return np.where(np.abs(combined) > 0.01 * np.abs(combinations) @ np.abs(rates), combined, 0)

    def derive(further: Quantities) -> Estimate:
        return _guarded(fit, sample, uses_gold, further if quantities is None else quantities.then(further))

    if limits is None:
        limits = np.where(is_modelled, coefficient_limits(sample, outputs), [[-np.inf], [np.inf]])
        if quantities is not None:  # a hypothesis may have a constant
            limits += (quantities.values - quantities.jacobian @ fit.coefficients).round(12)
    guard = Guard(own, unseen, factors, freedom, drifts, limits)

    errors, own_errors = guard.margins(0.05).mean(axis=0) / ndtri(0.975), own.std_errors
    stretch = errors / np.where(own_errors > 0, own_errors, np.inf)
    covariance = own.covariance * stretch * stretch[:, None]
    np.fill_diagonal(covariance, errors**2)
    is_normal = own.ends is None and own.draws is None and type(own).interval is Estimate.interval
    return (_NormalGuarded if is_normal else _Guarded)(
        own.terms,
        own.coefficients,
        covariance,
        own.diagnostics,
        own.interval_centres,
        own.influence,
        ends=guard.ends,
        derive=derive,
        is_joint=fit.has_covariances,
    )


def _absorbed_factors(sample: Sample, theta: Floats, outputs: Floats, variances: Floats) -> Floats:
    """Fixed effects shrink the residuals, and so the variance that would remain if all of their rows had gold."""
    if sample.is_fully_labelled or not sample.annotation_with_answers:
        return np.full(len(outputs), 1 / (1 - absorbed_share(sample, sample.expert_rows)))
    if not (share := absorbed_share(sample, np.arange(sample.n_total))):
        return np.ones(len(outputs))
    root = evaluated(sample.all.scores(calibrated(sample)).mean(), theta)
    root.bread = outputs @ np.linalg.inv(root.hessian)
    return 1 + share / (1 - share) * np.minimum(root.covariance(root.equation).diagonal() / variances.clip(1e-300), 1)

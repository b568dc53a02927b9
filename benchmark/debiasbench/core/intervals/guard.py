"""Any method's estimate, with guarded intervals in place of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from debiasbench.core.estimation.calibration import calibrated
from debiasbench.core.estimation.fixed_effects import absorbed_share
from debiasbench.core.estimation.solving import evaluated, find_root
from debiasbench.core.intervals.boundaries import Separation, coefficient_limits, separation
from debiasbench.core.intervals.few_clusters import Clustering
from debiasbench.core.intervals.two_way import cautious_covariance
from debiasbench.core.intervals.unseen import UnseenErrors, unseen_in_average
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.estimate import Z_95, Estimate, Quantities, critical_value, no_limits
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Margins:
    """What is added to an estimate's published margins. Arrays of (2, terms) have the lower end first."""

    published: Estimate
    unseen: Floats  # variances
    factors: Floats  # on the published variances
    freedom: Floats | None
    separation: Callable[[], Separation | None]
    limits: Floats

    def at(self, alpha: Any) -> Floats:
        """(2, terms): the margins √(factor · (t s)² + z² · unseen), where s is the published margin over z."""
        z = critical_value(alpha)
        t = critical_value(alpha, self.freedom)
        centres = self.published.centres
        low, high = self.published.interval(alpha)
        s = np.maximum([centres - low, high - centres], 0) / z
        return np.sqrt(self.factors * (t * s) ** 2 + z**2 * self.unseen)

    def ends(self, alpha: Any) -> tuple[Floats, Floats]:
        margins = self.at(alpha)
        # On a log scale, a margin of one is a whole share. Smaller ones tell every share from zero.
        separated = self.separation() if margins.max() >= 1 else None
        if separated:
            margins = separated.opened(margins, critical_value(alpha))
        # An estimate beyond a limit keeps its margin from that limit, or its interval could be a single point.
        centres = self.published.centres.clip(*self.limits)
        return (centres - margins[0]).clip(*self.limits), (centres + margins[1]).clip(*self.limits)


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
    return Guard(estimate, sample, uses_gold).estimate(None)


class Guard:
    """Guards one fit's terms, or any functions of them. To first order, either are `outputs @ θ`."""

    def __init__(self, fit: Estimate, sample: Sample, uses_gold: bool) -> None:
        self.fit = fit
        self.sample = sample
        self.uses_gold = uses_gold
        # (the fit's terms, the model's terms): a method may estimate only some of those.
        terms = sample.design.terms
        self.from_terms = np.eye(len(terms)) if fit.terms == terms else 1.0 * np.equal.outer(fit.terms, terms)

    @cached_property
    def theta(self) -> Floats:
        """The fit in the solver's units. The experts' own fit stands in for any term that it lacks."""
        is_known = self.from_terms.any(axis=0)
        rest = 0 if is_known.all() else find_root(self.sample.labelled.gold.mean()).coefficients
        coefficients = np.where(is_known, self.fit.centres @ self.from_terms, rest)
        return self.sample.design.to_theta(coefficients)

    @cached_property
    def unseen_errors(self) -> UnseenErrors:
        return UnseenErrors(self.sample, self.theta)

    @cached_property
    def clusterings(self) -> list[Clustering]:
        return [Clustering(self.sample, clusters, self.theta) for clusters in self.sample.clusterings]

    @cached_property
    def separation(self) -> Separation | None:
        return separation(self.sample)

    def estimate(self, quantities: Quantities | None) -> Estimate:
        """The guarded estimate of these quantities, or else of the fit's own terms."""
        margins = self._margins(quantities)
        published = margins.published
        errors = margins.at(0.05).mean(axis=0) / Z_95
        stretch = errors / np.where(published.std_errors > 0, published.std_errors, np.inf)
        covariance = published.covariance * stretch * stretch[:, None]
        np.fill_diagonal(covariance, errors**2)

        def derive(further: Quantities) -> Estimate:
            return self.estimate(further if quantities is None else quantities.then(further))

        is_normal = published.draws is None and not published.has_custom_ends
        kind = _NormalGuarded if is_normal else _Guarded
        return kind(
            published.terms,
            published.coefficients,
            covariance,
            published.diagnostics,
            published.interval_centres,
            published.influence,
            degrees_of_freedom=published.degrees_of_freedom if margins.freedom is None else margins.freedom,
            ends=margins.ends,
            unseen_shares=np.minimum(margins.unseen.mean(axis=0) / np.maximum(errors**2, 1e-300), 1),
            derive=derive,
            is_joint=self.fit.has_covariances,
        )

    def _margins(self, quantities: Quantities | None) -> Margins:
        sample = self.sample
        published = self.fit if quantities is None else self.fit.derived(quantities)
        combinations = self.from_terms if quantities is None else quantities.jacobian @ self.from_terms
        outputs = combinations @ sample.design.to_formula
        size = len(outputs)
        limits = self._limits(quantities, outputs)
        if not self.uses_gold:
            return Margins(published, np.zeros((2, size)), np.ones(size), None, lambda: None, limits)

        if sample.second_clusters is not None and published.influence is not None:
            published = replace(published, covariance=cautious_covariance(np.asarray(published.influences), sample))
        variances = published.covariance.diagonal()
        freedom = None
        with np.errstate(all="ignore"):
            shortfalls = self.unseen_errors.shortfalls(outputs)
            factors = shortfalls * self._tuning_factors(published, shortfalls)
            unseen = self.unseen_errors.variances(outputs, variances)
            allowances = [clustering.allowance(outputs, quantities, variances) for clustering in self.clusterings]
        if quantities is not None:
            unseen = unseen + unseen_in_average(quantities.squared_moves * np.ones(size))
        if allowances:
            unseen = unseen * allowances[0].rows_per_error ** 2
        if allowances and published.degrees_of_freedom is None:  # The worse of two clusterings counts.
            factors = factors * np.max([allowance.factors for allowance in allowances], axis=0)
            freedom = np.min([allowance.freedom for allowance in allowances], axis=0)
        if sample.fixed_effects is not None:
            factors = factors * self._absorbed_factors(outputs, variances)

        @cache
        def separated() -> Separation | None:
            if quantities is not None and quantities.limits is not None:
                return None  # A predicted share stays finite where its log-odds do not.
            return self.separation.of(combinations) if self.separation else None

        return Margins(published, unseen, factors, freedom, separated, limits)

    def _limits(self, quantities: Quantities | None, outputs: Floats) -> Floats:
        if quantities is not None and quantities.limits is not None:
            return quantities.limits
        limits = np.where(outputs.any(axis=1), coefficient_limits(self.sample, outputs), no_limits(1))
        if quantities is not None:  # A hypothesis may have a constant.
            limits += (quantities.values - quantities.jacobian @ self.fit.coefficients).round(12)
        return limits

    def _tuning_factors(self, published: Estimate, shortfalls: Floats) -> Floats | float:
        """Weights that were tuned on few units add noise, and hide as much again from the sandwich.

        They are also blind to the extremes that the expert rows lack, so that shortfall counts once more.
        """
        sample = self.sample
        if not published.tuned_weights or sample.is_fully_labelled:
            return 1.0
        units = sample.n_expert if sample.clusters is None else len(np.unique(sample.clusters[sample.expert_rows]))
        return shortfalls * (1 + published.tuned_weights / units) ** 2

    def _absorbed_factors(self, outputs: Floats, variances: Floats) -> Floats:
        """What to multiply the variances by, since fixed effects absorb the share s of the residuals' variance.

        A fit on gold alone has the effects of the expert rows, and gets 1 / (1 − s). A correction has those of all
        rows. They shrink only the share r of its variance that would remain if all rows had gold, so it gets
        1 + r s / (1 − s). That variance is measured with the calibrated predictions in place of the gold.
        """
        sample = self.sample
        if sample.is_fully_labelled or not sample.annotation_with_answers:
            return np.full(len(outputs), 1 / (1 - absorbed_share(sample, sample.expert_rows)))
        share = absorbed_share(sample, np.arange(sample.n_total))
        if not share:
            return np.ones(len(outputs))
        root = evaluated(sample.all.scores(calibrated(sample)).mean(), self.theta)
        bread = outputs @ np.linalg.inv(root.hessian)
        with_all_gold = np.diagonal(bread @ root.meat(root.equation) @ bread.T)
        remaining = np.clip(with_all_gold / variances.clip(1e-300), 0, 1)
        return 1 + share / (1 - share) * remaining

"""What a method returns: an estimate, or the reason why there is none."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from debiasbench.core.options import Intervals as Intervals
from debiasbench.core.records.arrays import Bools, Floats

Ends = Callable[[float], tuple[Floats, Floats]]  # from alpha to the intervals' lower and upper ends

ERROR = "error"  # the kind of failure that is no `FitError`, but a fault in the code
Z_95 = ndtri(0.975)  # the standard errors in the margin of a 95% normal interval

_UNSET = np.empty((0, 0))


def critical_value(alpha: Any, degrees_of_freedom: float | Floats | None = None) -> Any:
    """The standard errors in the margin of a 1 − alpha interval: the normal's quantile, or Student's."""
    if degrees_of_freedom is None:
        return -ndtri(alpha / 2)
    return np.minimum(-stdtrit(degrees_of_freedom, alpha / 2), 1e100)  # Its square must stay finite.


def no_limits(count: int) -> Floats:
    """(2, count): the least and the most that an unbounded quantity can be."""
    return np.outer([-np.inf, np.inf], np.ones(count))


@dataclass(frozen=True)
class Failure:
    """Why a fit has no estimate. It reads as "kind: detail"."""

    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass(frozen=True)
class Quantities:
    """Functions of one fit's coefficients, such as contrasts or marginal effects, with their values at that fit."""

    names: tuple[str, ...]
    values: Floats
    jacobian: Floats  # (quantities, the fit's terms)
    limits: Floats | None = None  # (2, quantities): the least and the most that they can be; None for contrasts
    influence: Any = None  # (quantities, units), dense or sparse: their own noise, beside that of the coefficients
    squared_moves: Floats | float = 0.0  # where they average over a label: how far one error of it moves them, squared
    unit_weights: Any = None  # (quantities, units), where they average over clusters: how much of each they hold

    def then(self, contrasts: "Quantities") -> "Quantities":
        """Contrasts of these quantities, as functions of the fit's coefficients."""
        matrix = contrasts.jacobian
        return Quantities(
            contrasts.names,
            contrasts.values,
            jacobian=matrix @ self.jacobian,
            limits=None if self.limits is None else no_limits(len(matrix)),
            influence=None if self.influence is None else matrix @ self.influence,
            squared_moves=(matrix**2 * self.squared_moves).sum(axis=1),
            unit_weights=None if self.unit_weights is None else np.abs(matrix) @ self.unit_weights,
        )


@dataclass(frozen=True)
class Estimate:
    """Coefficients and their uncertainty. Give a covariance, influences, draws or the intervals' ends.

    Args:
        terms: The coefficients' names.
        coefficients: One value for each term.
        covariance: Their covariance. If it is left out, it is derived from the first of the others that is given.
        diagnostics: Numbers that describe the fit, such as a tuned weight.
        interval_centres: The centres of the intervals, if a biased estimate keeps those of an unbiased one.
        influence: What each independent unit adds to the error, as (terms, units), or a function that returns it.
        draws: Bootstrap or posterior draws, as (draws, terms). The intervals are then their percentiles.
        degrees_of_freedom: One number, or one for each term. The intervals then use Student's t.
        ends: A function from alpha to the lower and upper ends, for intervals of any other kind.
        tuned_weights: How many weights each coefficient has had tuned on the expert rows, for guarded intervals.
        bread: How the coefficients answer a change in the equation, as `Root.bread` gives it. Quantiles use it.
        unseen_shares: Set by the guard: the share of each variance that allows for unseen errors.

    Example:
        Estimate(("Intercept", "x"), fit, draws=resampled_fits).interval(0.05)
    """

    terms: tuple[str, ...]
    coefficients: Floats
    covariance: Floats = field(default_factory=lambda: _UNSET)
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    interval_centres: Floats | None = None
    influence: Floats | Callable[[], Floats] | None = field(default=None, repr=False)
    draws: Floats | None = field(default=None, repr=False)
    degrees_of_freedom: float | Floats | None = None
    ends: Ends | None = field(default=None, repr=False)
    tuned_weights: int = 0
    bread: Floats | None = field(default=None, repr=False)
    unseen_shares: Floats | None = field(default=None, repr=False)

    least_alpha: ClassVar[float] = 1e-12  # the smallest that is tried in search of a p-value
    is_nearly_normal: ClassVar[bool] = True  # False if its terms may jump, so that a Wald test of several fails

    def __post_init__(self) -> None:
        if self.covariance is _UNSET:
            object.__setattr__(self, "covariance", self._implied_covariance())

    def _implied_covariance(self) -> Floats:
        influences = self.influences
        if influences is not None:
            return influences @ influences.T
        if self.draws is not None:
            return np.atleast_2d(np.cov(self.draws, rowvar=False))
        if self.ends is not None:
            low, high = self.interval(0.05)
            normal_errors = (high - low) / (2 * Z_95)
            return np.diag(normal_errors**2)
        raise TypeError("An Estimate needs a covariance, influence, draws or ends.")

    @property
    def influences(self) -> Floats | None:
        """Each unit's influence, as (terms, units). It is computed on request, being as large as the table."""
        return self.influence() if callable(self.influence) else self.influence

    @property
    def has_covariances(self) -> bool:
        """False if it was given by its intervals' ends alone, which do not say how its terms covary."""
        is_diagonal = len(self.terms) > 1 and np.count_nonzero(self.covariance) <= len(self.terms)
        return self.ends is None or self.influence is not None or not is_diagonal

    @property
    def has_custom_ends(self) -> bool:
        """Whether its intervals come from a function, or from a subclass, and not from a known distribution."""
        return self.ends is not None or type(self).interval is not Estimate.interval

    @property
    def centres(self) -> Floats:
        return self.coefficients if self.interval_centres is None else self.interval_centres

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    def interval(self, alpha: float = 0.05) -> tuple[Floats, Floats]:
        """The lower and upper ends of the 1 − alpha confidence intervals."""
        if self.ends is not None:
            low, high = self.ends(alpha)
            return np.asarray(low, dtype=float), np.asarray(high, dtype=float)
        if self.draws is not None:
            # The k-th of B draws stands at k / (B + 1), which keeps the level with few draws.
            low, high = np.quantile(self.draws, [alpha / 2, 1 - alpha / 2], axis=0, method="weibull")
            return low, high
        margin = critical_value(alpha, self.degrees_of_freedom) * self.std_errors
        return self.centres - margin, self.centres + margin

    @property
    def p_values(self) -> Floats:
        """The two-sided p-values against zero: for each term, the least alpha whose interval leaves zero out."""
        if self.has_custom_ends:
            return self._least_alphas()
        if self.draws is not None:
            in_tail = np.minimum((self.draws <= 0).sum(axis=0), (self.draws >= 0).sum(axis=0))
            return np.minimum(2 * (in_tail + 1) / (len(self.draws) + 1), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.abs(self.centres / self.std_errors)
        tail = ndtr(-t) if self.degrees_of_freedom is None else stdtr(self.degrees_of_freedom, -t)
        return 2 * tail

    def _least_alphas(self) -> Floats:
        """Bisect on the logarithm of alpha, for all terms at once."""
        accepting = np.full(len(self.terms), self.least_alpha)
        rejecting = np.ones(len(self.terms))
        while rejecting[0] > accepting[0] * 1.00001:
            middle = np.sqrt(accepting) * np.sqrt(rejecting)
            holds_zero = self._holds_zero(middle)
            accepting = np.where(holds_zero, middle, accepting)
            rejecting = np.where(holds_zero, rejecting, middle)
        return rejecting

    def _holds_zero(self, alphas: Floats) -> Bools:
        """Whether each term's interval at its own alpha holds zero."""
        holds = np.zeros(len(alphas), dtype=bool)
        for alpha in set(alphas.tolist()):
            low, high = self.interval(alpha)
            holds |= (alphas == alpha) & (low <= 0) & (high >= 0)
        return holds

    def derived(self, quantities: Quantities) -> "Estimate":
        """The estimate of these quantities by the delta method, with the same kind of intervals.

        With J their Jacobian and e their own influences, a unit's influence u on the coefficients becomes J u + e.
        """
        jacobian, extra = quantities.jacobian, quantities.influence
        covariance = jacobian @ self.covariance @ jacobian.T
        if extra is not None:
            covariance = covariance + extra @ extra.T
            if self.influence is not None:
                cross = extra @ np.asarray(self.influences).T @ jacobian.T
                covariance += cross + cross.T
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))

        def linearised(coefficients: Floats | None) -> Floats | None:
            if coefficients is None:
                return None
            return quantities.values + (coefficients - self.coefficients) @ jacobian.T

        def influence() -> Floats:
            return jacobian @ np.asarray(self.influences) + (0 if extra is None else extra)

        freedom = self.degrees_of_freedom
        if freedom is not None:  # A quantity has the fewest of the terms that enter it.
            freedom = np.where(jacobian != 0, freedom, 1e9).min(axis=1)
        return Estimate(
            quantities.names,
            quantities.values,
            covariance,
            self.diagnostics,
            interval_centres=linearised(self.interval_centres),
            influence=None if self.influence is None else influence,
            draws=linearised(self.draws) if extra is None else None,
            degrees_of_freedom=freedom,
            tuned_weights=self.tuned_weights,
        )

    def moved(self, shift: Floats) -> Self:
        """The same estimate, with `shift` added to its coefficients, draws and ends."""
        draws, ends = self.draws, self.ends
        return self._with(
            coefficients=self.coefficients + shift,
            draws=None if draws is None else draws + shift,
            ends=None if ends is None else lambda alpha: np.add(ends(alpha), shift),
        )

    def with_diagnostics(self, **diagnostics: float) -> Self:
        """The same estimate, with these numbers added to its diagnostics."""
        return self._with(diagnostics={**self.diagnostics, **diagnostics})

    def with_tuned_weights(self, count: int) -> Self:
        """The same estimate, with this number of `tuned_weights`."""
        return self._with(tuned_weights=count)

    def _with(self, **changes: Any) -> Self:
        """A copy keeps a subclass, and with it any interval of its own."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

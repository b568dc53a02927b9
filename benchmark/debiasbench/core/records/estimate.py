"""What a method returns: an estimate, or the reason why there is none."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from debiasbench.core.records.arrays import Bools, Floats

Intervals = Literal["guarded", "published"]  # ours, which allow for unseen errors, or the method's own
Ends = Callable[[float], tuple[Floats, Floats]]  # from alpha to the intervals' lower and upper ends

ERROR = "error"  # the kind of failure that is no `FitError`, but a fault in the code

_UNSET = np.empty((0, 0))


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

    def then(self, contrasts: "Quantities") -> "Quantities":
        """Contrasts of these quantities, as functions of the fit's coefficients."""
        matrix = contrasts.jacobian
        limits = None if self.limits is None else np.outer([-np.inf, np.inf], np.ones(len(matrix)))
        influence = None if self.influence is None else matrix @ self.influence
        squared_moves = (matrix**2 * self.squared_moves).sum(axis=1)
        return Quantities(contrasts.names, contrasts.values, matrix @ self.jacobian, limits, influence, squared_moves)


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
        if self.covariance is not _UNSET:
            return
        if (influences := self.influences) is not None:
            covariance = influences @ influences.T
        elif self.draws is not None:
            covariance = np.atleast_2d(np.cov(self.draws, rowvar=False))
        elif self.ends is not None:  # a normal interval of the same width would have this standard error
            low, high = self.ends(0.05)
            covariance = np.diag((np.subtract(high, low) / (2 * ndtri(0.975))) ** 2)
        else:
            raise TypeError("An Estimate needs a covariance, influence, draws or ends.")
        object.__setattr__(self, "covariance", covariance)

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
        if self.draws is not None:  # the k-th of B draws stands at k / (B + 1), which keeps the level with few draws
            low, high = np.quantile(self.draws, [alpha / 2, 1 - alpha / 2], axis=0, method="weibull")
            return low, high
        freedom = self.degrees_of_freedom
        margin = -(ndtri(alpha / 2) if freedom is None else stdtrit(freedom, alpha / 2)) * self.std_errors
        return self.centres - margin, self.centres + margin

    @property
    def p_values(self) -> Floats:
        """The two-sided p-values against zero: for each term, the least alpha whose interval leaves zero out."""
        if self.ends is not None or type(self).interval is not Estimate.interval:
            return self._least_alphas()
        if self.draws is not None:
            beyond = np.minimum((self.draws <= 0).sum(axis=0), (self.draws >= 0).sum(axis=0))
            return np.minimum(2 * (beyond + 1) / (len(self.draws) + 1), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            z = -np.abs(self.centres / self.std_errors)
        return 2 * (ndtr(z) if self.degrees_of_freedom is None else stdtr(self.degrees_of_freedom, z))

    def _least_alphas(self) -> Floats:
        holds, rejects = np.full(len(self.terms), self.least_alpha), np.ones(len(self.terms))
        while rejects[0] > holds[0] * 1.00001:
            alphas = np.sqrt(holds) * np.sqrt(rejects)
            held = self._holds_zero(alphas)
            holds, rejects = np.where(held, alphas, holds), np.where(held, rejects, alphas)
        return rejects

    def _holds_zero(self, alphas: Floats) -> Bools:
        """Whether each term's interval at its own alpha holds zero."""
        ends = {alpha: self.interval(alpha) for alpha in set(alphas.tolist())}
        return np.array([ends[alpha][0][i] <= 0 <= ends[alpha][1][i] for i, alpha in enumerate(alphas.tolist())])

    def moved(self, shift: Floats) -> Self:
        """The same estimate, with `shift` added to its coefficients, draws and ends."""
        changes: dict[str, Any] = {"coefficients": self.coefficients + shift}
        if self.draws is not None:
            changes["draws"] = self.draws + shift
        if ends := self.ends:
            changes["ends"] = lambda alpha: tuple(end + shift for end in ends(alpha))
        return self._with(changes)

    def derived(self, quantities: Quantities) -> "Estimate":
        """The estimate of these quantities, by the delta method. It has the same kind of intervals."""
        jacobian, extra, freedom = quantities.jacobian, quantities.influence, self.degrees_of_freedom
        covariance = jacobian @ self.covariance @ jacobian.T
        if extra is not None:
            covariance = covariance + extra @ extra.T
            if self.influence is not None:
                shared = extra @ np.asarray(self.influences).T @ jacobian.T
                covariance += shared + shared.T
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))

        def mapped(coefficients: Floats | None) -> Floats | None:
            return None if coefficients is None else quantities.values + (coefficients - self.coefficients) @ jacobian.T

        def influence() -> Floats:
            return jacobian @ np.asarray(self.influences) + (0 if extra is None else extra)

        return Estimate(
            quantities.names,
            quantities.values,
            covariance,
            self.diagnostics,
            mapped(self.interval_centres),
            None if self.influence is None else influence,
            mapped(self.draws if extra is None else None),
            None if freedom is None else np.where(jacobian != 0, freedom, 1e9).min(axis=1),
            tuned_weights=self.tuned_weights,
        )

    def with_diagnostics(self, **diagnostics: float) -> Self:
        """The same estimate, with these numbers added to its diagnostics."""
        return self._with({"diagnostics": {**self.diagnostics, **diagnostics}})

    def with_tuned_weights(self, count: int) -> Self:
        """The same estimate, with this number of `tuned_weights`."""
        return self._with({"tuned_weights": count})

    def _with(self, changes: Mapping[str, Any]) -> Self:
        """A copy keeps a subclass, and with it any interval of its own."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

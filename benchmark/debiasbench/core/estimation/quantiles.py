"""From any method's fit of a smoothed quantile to the quantile itself.

Smoothing biases the quantile of a skewed outcome, and blurs one that lies on a mass point. But only the score on gold
has to be exact: a method's correction is zero on average, however it is smoothed. So the correction is kept as it is at
the smoothed fit θ̃, and the estimate solves

    L[ψ(θ)] = L[ψ̃(θ̃)],

where ψ is the exact score, ψ̃ the smoothed one, and L the mean over the expert rows. That is a linear programme.

An interval inverts the score test, as Woodruff's (1952) does for one quantile and Koenker's (1994) for a regression:
its ends solve the same equation, with the right side moved by the score's margin of error. So it needs no density,
follows the outcome's skew, and is a single value where a mass point leaves no doubt.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import ClassVar

import numpy as np

from debiasbench.core.adapters.sampler import choose
from debiasbench.core.errors import NoRootError
from debiasbench.core.estimation.check_loss import CheckLoss
from debiasbench.core.estimation.system import PlainSystem
from debiasbench.core.models.quantile import Quantile
from debiasbench.core.records.arrays import Bools, Floats, Ints, group_sums
from debiasbench.core.records.estimate import Z_95, Estimate, Quantities
from debiasbench.core.records.sample import Sample

MOST_ROWS = 100_000  # in the linear programme; of more, it takes a random sample
_TRIAL = 2  # 95% margins, by which the score is moved to see which way the fit goes
_MOST_UNCORRECTED_ROWS = 5_000  # With more, an uncorrected fit gets the usual normal interval, which is far quicker.


@dataclass(frozen=True)
class ExactFit:
    """The solution of the exact equation, and what is needed to solve it again with a moved right side."""

    loss: CheckLoss
    total_score: Floats  # L[ψ̃(θ̃)]
    theta: Floats
    to_formula: Floats
    bread: Floats
    covariance: Floats  # of the smoothed estimate, with the exact score's noise
    is_inverted: bool  # False if its intervals keep the smoothed margins

    def reach(self, combination: Floats, margin: float) -> float:
        """How far `combination @ coefficients` moves when the score does as it would for this smoothed margin.

        The margin is negative for the lower end.
        """
        if not self.is_inverted or not combination.any() or np.isinf(margin):
            return margin
        move = self._move(combination, margin)
        return np.copysign(np.inf, margin) if move is None else float(combination @ self.to_formula @ move)

    def stretch(self, combination: Floats, sign: int) -> float:
        """The factor on a smoothed margin that makes it the score's margin along the way that the exact fit takes.

        The smoothed fit takes the way on which the score is least noisy. The exact one may not: a group on a mass
        point stays where it is, and leaves the whole move to the others. A trial move shows the way.
        """
        error = self._standard_error(combination)
        if not (self.is_inverted and error):
            return 1.0
        move = self._move(combination, sign * _TRIAL * Z_95 * error)
        if move is None:
            return 1.0
        gain = abs(float(combination @ self.to_formula @ move))
        if gain <= 1e-9 * error:
            return 1.0
        score_noise = self._standard_error(np.linalg.solve(self.bread.T, move)) / gain
        return float(np.clip(score_noise * self._response(combination) / error, 1, _TRIAL))

    def _standard_error(self, combination: Floats) -> float:
        return max(float(combination @ self.covariance @ combination), 0) ** 0.5

    def _response(self, combination: Floats) -> float:
        """How far a push of one on the score moves the smoothed combination."""
        return float(combination @ self.bread @ (combination @ self.to_formula))

    def _move(self, combination: Floats, margin: float) -> Floats | None:
        push = margin / self._response(combination) * (combination @ self.to_formula)
        theta = self.loss.solve(self.total_score - push)
        return None if theta is None else theta - self.theta

    def rounded(self, values: Floats, combinations: Floats) -> Floats:
        """Without the solver's rounding error, so that a value on a mass point is that very number."""
        error = max(1e-10 * self.loss.unit, 1e-14 * np.abs(self.theta).max())  # of each entry of θ
        errors = error * np.linalg.norm(combinations @ self.to_formula, axis=1)
        digits = -np.ceil(np.log10(np.where(errors > 0, errors, error))).astype(int)
        return np.array(list(map(round, values.tolist(), digits.tolist()))) + 0.0  # Adding zero turns −0 into 0.


def is_smoothed(estimate: Estimate, sample: Sample) -> bool:
    """Whether it is a quantile from our solver. One from an outside library has no bread, and stays as it is."""
    return isinstance(sample.design.model, Quantile) and estimate.bread is not None


def exactly(estimate: Estimate, sample: Sample) -> Estimate:
    """A fit on gold with its published intervals, unsmoothed if it is a quantile."""
    return unsmoothed(*exact_fit(estimate, sample, uses_gold=True)) if is_smoothed(estimate, sample) else estimate


def exact_fit(smoothed: Estimate, sample: Sample, uses_gold: bool) -> tuple[Estimate, ExactFit]:
    """The smoothed estimate with the further noise of the exact score, and the exact equation's solution."""
    design = sample.design
    equation = (sample.labelled.gold if uses_gold else sample.answered.predicted).mean()
    system = PlainSystem(equation)
    [summand] = equation.summands
    assert isinstance(system.model, Quantile)
    # A row whose class is uncertain enters once for each class.
    x, y, weights = (np.concatenate(parts) for parts in zip(*system.rows_of(summand), strict=True))
    table_rows = np.resize(sample.expert_rows if summand.data.on_experts else np.arange(sample.n_total), len(y))
    used = np.flatnonzero(weights > 0)
    if len(used) > MOST_ROWS:
        weights = weights * len(used) / MOST_ROWS
        used = used[choose(len(used), MOST_ROWS, np.random.default_rng(0))]
    x, y, weights, table_rows = x[used], y[used], weights[used], table_rows[used]

    theta = design.to_theta(smoothed.centres)
    smoothed_signs = weights * system.model.smoothed_sign(y - x @ theta)
    total_score = smoothed_signs @ x
    loss = CheckLoss(x, y, weights, system.model.q, nearby=theta)
    solution = loss.solve(total_score)
    if solution is None:
        raise NoRootError("the quantile lies beyond every row that was used")

    bread = np.asarray(smoothed.bread)
    exact_signs = weights * np.where(loss.is_above(), system.model.q, system.model.q - 1)
    step_influences = bread @ (x.T * (exact_signs - smoothed_signs))
    noisier = _with_noise(smoothed, step_influences, table_rows, sample)
    is_inverted = uses_gold or len(used) <= _MOST_UNCORRECTED_ROWS
    return noisier, ExactFit(loss, total_score, solution, design.to_formula, bread, noisier.covariance, is_inverted)


def _with_noise(estimate: Estimate, noise: Floats, rows: Ints, sample: Sample) -> Estimate:
    """The estimate with these rows' influences added to its own."""
    units = sample.independent_units
    extra = group_sums(noise, units[rows], units.max() + 1)
    return estimate.derived(Quantities(estimate.terms, estimate.coefficients, np.eye(len(noise)), influence=extra))


@dataclass(frozen=True)
class _Inverted(Estimate):
    """An exact quantile. Its ends, its p-values and any function of it each solve the linear programme again."""

    derive: Callable[[Quantities], Estimate] | None = field(default=None, repr=False)
    holds_zero: Callable[[Floats], Bools] | None = field(default=None, repr=False)

    is_nearly_normal: ClassVar[bool] = False

    @property
    def has_covariances(self) -> bool:
        return True

    def derived(self, quantities: Quantities) -> Estimate:
        assert self.derive
        return self.derive(quantities)

    def _holds_zero(self, alphas: Floats) -> Bools:
        assert self.holds_zero
        return self.holds_zero(alphas)


def unsmoothed(smoothed: Estimate, exact: ExactFit, quantities: Quantities | None = None) -> Estimate:
    """The exact coefficients, or these functions of them, with the intervals that the smoothed margins imply."""
    asked = quantities or Quantities(smoothed.terms, exact.to_formula @ exact.theta, np.eye(len(smoothed.terms)))
    values = exact.rounded(asked.values, asked.jacobian)
    without_own_noise = replace(asked, influence=None, squared_moves=0.0)
    of_coefficients = smoothed if quantities is None else smoothed.derived(without_own_noise)
    in_all = of_coefficients if asked.influence is None else smoothed.derived(asked)

    @cache
    def margins(alpha: float) -> tuple[Floats, Floats]:
        """(2, terms) each: the smoothed margins that are due to the coefficients, and those due to any other noise."""
        of_fit = np.subtract(of_coefficients.interval(alpha), of_coefficients.centres)
        of_both = np.subtract(in_all.interval(alpha), in_all.centres)
        return of_fit, np.sqrt(np.maximum(of_both**2 - of_fit**2, 0))

    stretches = [[exact.stretch(combination, sign) for combination in asked.jacobian] for sign in (-1, 1)]

    def end(alpha: float, side: int, term: int) -> float:
        of_fit, of_rest = margins(alpha)
        reach = exact.reach(asked.jacobian[term], stretches[side][term] * of_fit[side, term])
        return values[term] + (1 if side else -1) * np.hypot(reach, of_rest[side, term])

    @cache
    def ends(alpha: float) -> tuple[Floats, Floats]:
        low = np.array([end(alpha, 0, term) for term in range(len(values))])
        high = np.array([end(alpha, 1, term) for term in range(len(values))])
        return exact.rounded(low, asked.jacobian), exact.rounded(high, asked.jacobian)

    def holds_zero(alphas: Floats) -> Bools:
        """Only the end that faces zero has to be found."""
        facing = [end(alpha, int(values[term] < 0), term) for term, alpha in enumerate(alphas.tolist())]
        nearest = exact.rounded(np.array(facing), asked.jacobian)
        return np.where(values < 0, nearest >= 0, nearest <= 0)

    def derive(further: Quantities) -> Estimate:
        return unsmoothed(smoothed, exact, further if quantities is None else quantities.then(further))

    # The standard errors are those of normal intervals as wide, as under the guard.
    low, high = ends(0.05)
    errors = np.where(np.isfinite(high - low), (high - low) / (2 * Z_95), in_all.std_errors)
    scaling = errors / np.where(in_all.std_errors > 0, in_all.std_errors, np.inf)
    return _Inverted(
        asked.names,
        values,
        in_all.covariance * np.outer(scaling, scaling),
        smoothed.diagnostics,
        ends=ends,
        derive=derive,
        holds_zero=holds_zero,
    )

"""Where a coefficient meets a boundary: a share at 0 or 1, or a log-scale term whose group has no event."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.calibration import calibrated
from debiasbench.core.estimation.solving import evaluated, find_root
from debiasbench.core.models.linear import Linear
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import no_limits
from debiasbench.core.records.labels import Label, each_class
from debiasbench.core.records.sample import Sample

_PULLS = 1e-6, 1e-8  # Both are so weak that they do not move the fit of a rare class.
_DRIFTS = 0.02  # in the linear predictor, on average over the rows


def coefficient_limits(sample: Sample, outputs: Floats | None = None) -> Floats:
    """(2, terms): the least and the most that each coefficient can be.

    Least squares on labels with classes is a weighted sum Σ a y. So a share lies in [0, 1], and the difference of two
    shares in [−1, 1]. So it is with a quantity whose scale was declared, and that is not transformed.
    Other models have no limits. With `outputs`, the limits are those of `outputs @ θ`.

    Example:
        estimate.coefficients.clip(*coefficient_limits(sample))
    """
    design = sample.design
    outputs = design.to_formula if outputs is None else outputs
    labels = [sample.labels[name] for name in design.outcome.labels]
    is_plain_least_squares = (
        type(design.model) is Linear and not design.regressors.labels and sample.fixed_effects is None
    )
    are_bounded = all(label.classes or (label.scale and not design.reevaluates) for label in labels)
    if not (is_plain_least_squares and labels and are_bounded):
        return no_limits(len(outputs))

    # The range of y, over every combination of classes and of scales' ends.
    total = sample.n_total
    least, most = np.inf, -np.inf
    for values in product(*(_extremes(label, total) for label in labels)):
        y = design.outcome.values(dict(zip(design.outcome.labels, values, strict=True)))
        least = min(least, y.min())
        most = max(most, y.max())

    if design.subset:  # Which rows are inside does not move a share's limits, and hardly moves a slope's.
        inside = calibrated(sample).get(design.subset)
        weights = design.weights if inside is None else design.row_weights({design.subset: inside.clip(1e-6)})
        sample = replace(sample, design=replace(design, weights=weights, subset=None))

    # At θ = 0, the rows' influences with an outcome of one are their weights a.
    scores = sample.all.with_outcome(np.ones((1, total)))
    root = evaluated(scores.mean(), np.zeros(len(design.terms)))
    shares = np.full(total, 1 / total)
    negative, positive = root.moments(outputs @ np.linalg.inv(root.hessian), [scores], None, shares, shares).sizes
    limits = np.array([least * positive - most * negative, most * positive - least * negative])
    is_whole = np.abs(limits - limits.round()) < 1e-9 * np.abs(limits).max(axis=0)
    return np.where(is_whole, limits.round() + 0.0, limits)  # Adding zero turns −0 into 0.


def _extremes(label: Label, rows: int) -> list[Floats]:
    if label.scale:
        return [np.full((1, rows), end) for end in label.scale]
    return each_class(len(label.classes), rows)


class Separation(NamedTuple):
    """How the expert rows leave terms on the log scale unbounded."""

    rates: Floats  # negative for a term that is unbounded below, positive if above, and otherwise zero
    covariance: Floats  # of the terms, in the directions that the expert rows do bound

    def of(self, combinations: Floats) -> "Separation":
        """The same for these combinations of the terms."""
        rates = combinations @ self.rates
        is_real = np.abs(rates) > 0.01 * np.abs(combinations) @ np.abs(self.rates)  # Rates that cancel leave rounding.
        return Separation(np.where(is_real, rates, 0), combinations @ self.covariance @ combinations.T)

    def opened(self, margins: Floats, z: float | Floats) -> Floats:
        """The (2, terms) margins, with the side to which a term drifts left open.

        The other margin is a multiple of a tiny share, so its logarithm counts, beside the noise of the bounded part.
        """
        rates = np.where(self.rates == 0, 1, np.abs(self.rates))
        bounded = np.sqrt(rates**2 + z**2 * self.covariance.diagonal())
        damped = np.minimum(margins, bounded + rates * np.log(np.maximum(margins / rates, 1)))
        return np.where([self.rates < 0, self.rates > 0], np.inf, np.where(self.rates == 0, margins, damped))


def separation(sample: Sample) -> Separation | None:
    """None if the expert rows bound every term.

    If no expert row of a group has the event, its share may be zero and its log-odds minus infinity. The terms at
    stake are those that drift away as a pull on the experts' fit toward even shares fades. The rate is per unit
    of the pull's logarithm, and so is one for a group's dummy.
    """
    design = sample.design
    if design.model.outcome == "number" or not design.outcome.labels:
        return None
    gold = sample.labelled.gold.mean()
    with suppress(FitError):
        find_root(gold)
        return None
    values = dict(sample.cycled_gold)
    for name in design.outcome.labels:
        values[name] = np.full_like(values[name], 1 / len(values[name]))
    pull = sample.all.scores(values).mean()
    try:
        first = find_root(gold + _PULLS[0] * pull)
        second = find_root(gold + _PULLS[1] * pull, start=first)
    except FitError:
        return None
    drift = second.coefficients - first.coefficients
    rates = np.where(np.abs(drift) * design.scales > _DRIFTS, drift / np.log(_PULLS[0] / _PULLS[1]), 0)
    curvatures, directions = np.linalg.eigh(second.hessian)
    is_bounded = curvatures > _PULLS[0]
    spreads = design.to_formula @ directions[:, is_bounded] / np.sqrt(curvatures[is_bounded] * sample.n_expert)
    return Separation(rates, spreads @ spreads.T)

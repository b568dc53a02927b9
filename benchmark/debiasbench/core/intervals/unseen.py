"""An allowance for the errors that the expert rows happen to lack.

The sandwich sees only the errors that were drawn, and with a good annotator there may be none. But the design says
what one would do. If row i were labelled, with probability π, and had the label k, it would move the estimate by

    u = H⁻¹ (ψ(k) − (1 − π) ψ(g)) / (N π),

where g is the prediction of its label. The typical move is w = Σ π u² / Σ π |u|, over all rows and their possible
labels. It is found apart for the moves down and up, since a share near zero can hide only a rise. Each end of an
interval then gets the variance of a few such errors more, much as Agresti and Coull (1998) add a few successes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from debiasbench.core.estimation.calibration import calibrated, in_range
from debiasbench.core.estimation.solving import evaluated
from debiasbench.core.intervals.spreads import outcome_variances
from debiasbench.core.records.arrays import Floats, PerRow, standardised
from debiasbench.core.records.equation import Scores
from debiasbench.core.records.labels import LabelValues, each_class
from debiasbench.core.records.rows import Rows
from debiasbench.core.records.sample import Sample

_ADDED = 2.5  # unseen errors. With none seen in n rows, a share's margin is then 3.1/n, near the exact bound.
_USUAL = 2.5  # root mean square errors of a numeric label, up to which an error is no outlier


class NumericErrors(NamedTuple):
    """How wrong a numeric label's prediction may be."""

    largest: list[PerRow]  # down and up
    usual_share: float  # the size of an error that is no outlier, over that of the largest
    inner_share: float  # of the experts' labels, those that are neither the lowest value nor the highest


class UnseenErrors:
    """The errors that a sample could have held, for the fit θ."""

    def __init__(self, sample: Sample, theta: Floats) -> None:
        self.sample = sample
        self.is_annotated = bool(sample.annotation_with_answers) and not sample.is_fully_labelled
        self.values = calibrated(sample) if self.is_annotated else _gold_on_all_rows(sample)
        self.errors = {
            name: _numeric_errors(sample, name, self.values[name], theta, self.is_annotated)
            for name, label in sample.labels.items()
            if not label.classes
        }
        # The weights turn the sums over `rows` of |N π u| and (N π u)² into N Σ π |u| and N² Σ π u² over the table.
        self.rows: Rows
        if self.is_annotated and sample.predictions_give_hessian:  # All rows show where the leverage is.
            self.rows = sample.all
            self.root = evaluated(sample.all.scores(self.values).mean(), theta)
            self.inverse_hessian = np.linalg.inv(self.root.hessian)
            self.weights = np.ones(sample.n_total), 1 / sample.probabilities
        else:
            self.rows = sample.labelled
            self.root = evaluated(sample.labelled.gold.mean(), theta)
            self.inverse_hessian = np.linalg.pinv(self.root.hessian, rtol=1e-10)
            pi = sample.probabilities[sample.expert_rows]
            self.weights = 1 / pi, 1 / pi**2

    def variances(self, outputs: Floats, seen: Floats) -> Floats:
        """(2, terms): what to add to the variances `seen` of `outputs @ θ`, for the lower ends and the upper ends."""
        bread = outputs @ self.inverse_hessian / self.sample.n_total
        possible = map(self.rows.scores, self._possible_labels())
        sizes, squares = self.root.moments(bread, possible, self._control(), *self.weights)
        typical = squares / np.maximum(sizes, 1e-6 * sizes.sum(axis=0) + 1e-300)
        if not self.errors or len(self.errors) < len(self.values.keys() - {self.sample.design.subset}):
            return _ADDED * typical**2

        # For a number, those moves are of its largest error. That is known to be rare among all expert rows, so a small
        # group is given only its part of it, or else an error of the usual size.
        usual_share = max(errors.usual_share for errors in self.errors.values())
        # A group that shows the pooled variance hides less, unless its labels jump to and from an end of their scale.
        pooled = squares.max(axis=0) * (usual_share / _USUAL) ** 2
        inner_share = min(errors.inner_share for errors in self.errors.values())
        shown = inner_share * np.minimum(seen / np.maximum(pooled, 1e-300), 1)
        usual = (usual_share * typical) ** 2 * (1 - shown / 2)
        return _ADDED * np.maximum(usual, squares / self.sample.n_expert)

    def shortfalls(self, outputs: Floats) -> Floats:
        """For each of `outputs @ θ`, the factor by which the expert rows lack the table's extremes. It is at least one.

            r = Σ v² / π over all rows, divided by Σ v² / π² over the expert rows, where v = H⁻¹ ψ(g).

        This is survey sampling's ratio estimator of a variance. It is needed where H moves with a numeric label, as
        a regressor or through a count's mean: a fit that lacks the extremes then errs most when its sandwich is least.
        """
        sample = self.sample
        design = sample.design
        is_count = design.model.outcome == "count" and bool(self.errors)
        if not self.is_annotated or not (is_count or design.regressors.evaluator):
            return np.ones(len(outputs))
        bread = outputs @ self.inverse_hessian

        def sum_of_squares(rows: Rows, weights: Floats) -> Floats:
            return self.root.moments(bread, [rows.scores(self.values)], None, weights, weights).squares.sum(axis=0)

        expected = sum_of_squares(sample.all, 1 / sample.probabilities)
        seen = sum_of_squares(sample.labelled, 1 / sample.probabilities[sample.expert_rows] ** 2)
        return np.fmax(expected / np.maximum(seen, expected / sample.n_expert), 1)

    def _control(self) -> Scores | None:
        """(1 − π) ψ(g)."""
        sample = self.sample
        pi: PerRow = sample.n_expert / sample.n_total if sample.unequal_probabilities is None else sample.probabilities
        return (1 - pi) * self.rows.scores(self.values) if self.is_annotated else None

    def _possible_labels(self) -> Iterator[LabelValues]:
        """Each label in turn as each of its classes, or as a number that is much lower or much higher.

        A label counts only inside a subset, so there it is taken to be inside.
        """
        subset = self.sample.design.subset
        others = dict(self.values)
        if subset:
            _, others[subset] = each_class(2, self.sample.n_total)
        for name, predicted in self.values.items():
            if name in self.errors:
                options = [in_range(self.sample, name, predicted + error) for error in self.errors[name].largest]
            else:
                options = each_class(len(predicted), self.sample.n_total)
            yield from ({**others, name: option} for option in options)


def unseen_in_average(squared_moves: Floats) -> Floats:
    """The same allowance for an average over a label's values, from the move of a root mean square error."""
    return _ADDED * _USUAL**2 / 2 * squared_moves


def _gold_on_all_rows(sample: Sample) -> LabelValues:
    """The expert rows have their own gold. The others, which are not read, have any valid value."""
    values = sample.cycled_gold
    for name, cycled in values.items():
        cycled[:, sample.expert_rows] = sample.gold_values[name]
    return values


def _numeric_errors(sample: Sample, name: str, predicted: Floats, theta: Floats, is_annotated: bool) -> NumericErrors:
    """An annotator may be wrong by as much as any gold lies below or above its fit on the covariates.

    That is at least the step between two values of the label. A count's errors grow with the root of its size.
    """
    has_gold = sample.has_gold(name)
    rows = sample.expert_rows[has_gold]
    design = sample.design.take(rows)
    gold_values = {label: values.compress(has_gold, axis=1) for label, values in sample.gold_values.items()}
    [gold] = gold_values[name]
    is_outcome = isinstance(design.outcome.source, str) and design.outcome.source == name
    if design.model.outcome == "count" and is_outcome:
        fitted = outcome_variances(design.model, theta, design.regressors.average(gold_values))
        expert_spread = np.sqrt(np.maximum(fitted, 1))
        spread = np.sqrt(np.maximum(predicted, 1))
        residuals = (gold - fitted) / expert_spread
    else:
        expert_spread = spread = np.ones(1)
        is_known = np.logical_not(design.regressors.is_labelled)
        x = standardised(design.regressors.columns(gold_values)[is_known])
        centred = gold - gold.mean()
        slopes = np.linalg.solve(x @ x.T + 1e-9 * len(gold) * np.eye(len(x)), x @ centred)
        residuals = centred - slopes @ x
    mean_square = np.mean(residuals**2)
    if is_annotated:
        prediction_errors = (gold - predicted[0, rows]) / expert_spread
        mean_square = min(mean_square, np.mean(prediction_errors**2))
    step = np.diff(np.unique(gold)).min(initial=np.ptp(gold) or 1)
    usual = max(_USUAL * np.sqrt(mean_square), step)
    largest = [np.minimum(residuals.min() * spread, -step), np.maximum(residuals.max() * spread, step)]
    inner_share = np.mean((gold.min() < gold) & (gold < gold.max()))
    return NumericErrors(largest, usual / max(usual, np.abs(residuals).max()), float(inner_share))

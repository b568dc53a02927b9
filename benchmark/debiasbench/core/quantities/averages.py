"""Averages of one fit's predictions within groups, from which marginal effects and average predictions are made.

An average has noise of its own, beside that of the coefficients, since the rows that it is over are a sample. Published
intervals leave that out and take the covariates as given, as marginaleffects and statsmodels do. A label among the
regressors is never given, nor is a subset by one, so there the average is corrected on the expert rows as the fit was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from debiasbench.core.estimation.calibration import calibrated, consensus
from debiasbench.core.fitting import Fit
from debiasbench.core.records.arrays import Floats, Ints, PerRow, group_sums, take
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Scenario:
    """The table with some variables changed. A row's value f is a weighted sum of its predictions in one or two."""

    weight: PerRow
    regressors: Expansion  # in the formula's own units
    labels: LabelValues  # those that are set
    nudges: Mapping[str, float] = field(default_factory=dict)  # what is added to numeric labels

    def values(self, labels: LabelValues, rows: Ints | None) -> LabelValues:
        """These rows' values of the labels, with the scenario's changes."""
        values = dict(labels)
        for name, fixed in self.labels.items():
            values[name] = take(fixed, rows)
        for name, nudge in self.nudges.items():
            values[name] = values[name] + nudge
        return values


class Average(NamedTuple):
    """The averages of f, by class and then by group."""

    values: Floats
    jacobian: Floats  # (averages, terms)
    influence: sparse.csr_array  # (averages, units): their own noise
    moves: Floats  # how far one more error of a labelled regressor would move them


class _Sums(NamedTuple):
    values: Floats  # Σ share · f, by class and then by group
    jacobian: Floats
    f: Floats  # (classes, rows)


class Averager:
    """Averages one fit's predictions within `groups`, which are each row's code, numbered from zero without gaps.

    `counts_rows` says whether the rows count as a sample.
    """

    def __init__(self, fit: Fit, sample: Sample, groups: Ints, counts_rows: bool) -> None:
        assert fit.estimate
        design = sample.design
        self.sample = sample
        self.groups = groups
        self.n_groups = int(groups.max()) + 1
        self.counts_rows = counts_rows
        self.uses_gold = fit.method.uses_gold
        self.weights = np.ones(sample.n_total) if design.weights is None else design.weights[0]

        # The model's parameters for the formula's own columns.
        to_terms = design.model.to_terms(design.regressors.names, design.outcome.classes)
        self.from_terms = np.eye(len(design.terms)) if to_terms is None else np.linalg.inv(to_terms)
        self.theta = self.from_terms @ fit.estimate.coefficients

        # The labels on all rows. They are empty if only the outcome has any, or if the method has no annotator.
        self.predicted: LabelValues = {}
        if not design.has_known_rows:
            view = fit.method.view(sample, fit.annotator)
            self.predicted = calibrated(view) if self.uses_gold else consensus(view)

    def unit_weights(self, count: int) -> sparse.csr_array:
        """(averages, units): each unit's weight in each of `count` averages, which take the groups in turn."""
        of_groups = self._by_unit(self._shares(self.weights)[None])
        return of_groups[np.arange(count) % self.n_groups]

    def average(self, scenarios: list[Scenario]) -> Average:
        regressors = self.sample.design.regressors.labels
        reads_labels = any(label.name not in scenarios[0].labels for label in regressors)
        if (reads_labels or self.sample.design.subset) and self.uses_gold:
            return self._corrected_average(scenarios)
        labels = self.predicted or (self.sample.cycled_gold if regressors else {})
        shares = self._shares(self.weights * self._predicted_inside) * self._predicted_inside
        values, jacobian, f = self._sums(scenarios, labels, None, shares)
        noise = shares * (f - self._on_rows(values)) if self.counts_rows else np.zeros_like(f)
        return Average(values, jacobian, self._by_unit(noise), np.zeros_like(values))

    @property
    def _predicted_inside(self) -> PerRow:
        """Each row's chance of being inside any subset, as far as the annotators say."""
        subset = self.sample.design.subset
        return self.predicted[subset][1] if subset and self.predicted else 1.0

    def _corrected_average(self, scenarios: list[Scenario]) -> Average:
        """The mean of g + (R/π)(f − g), where f has the gold and g its prediction.

        In a subset, f counts by the experts' label for being inside, and g by its prediction. Without an annotator,
        the average is over the expert rows alone.
        """
        sample = self.sample
        rows = sample.expert_rows
        pi = sample.probabilities
        of_predictions = self._predicted_inside * (1 - sample.is_labelled / pi) if self.predicted else np.zeros_like(pi)
        of_gold = np.zeros_like(pi)
        of_gold[rows] = sample.inside / pi[rows]
        counted = self.weights * (of_predictions + of_gold)
        shares = self._shares(counted)
        gold_shares = (shares * of_gold)[rows]

        values, jacobian, f = self._sums(scenarios, sample.gold_values, rows, gold_shares)
        if self.predicted:
            correction = self._sums(scenarios, self.predicted, None, shares * of_predictions)
            values = values + correction.values
            jacobian = jacobian + correction.jacobian
        means = self._on_rows(values)
        g = correction.f if self.predicted else means

        # Each row's deviation from its group's average, as predicted, and on the expert rows the error of that.
        deviations = self._predicted_inside * (g - means)
        errors = sample.inside * (f - means[:, rows]) - deviations[:, rows]
        if self.counts_rows:
            noise = shares * deviations
            noise[:, rows] += errors * (shares / pi)[rows]
        else:
            noise = np.zeros_like(g)
            noise[:, rows] = errors * (shares / pi * np.sqrt(1 - pi))[rows]

        # A row's error counts with its share over π, which is averaged here over its group.
        leverages = group_sums(shares**2 * (1 / pi - 1), self.groups)
        error_sizes = np.sqrt(np.mean(errors**2, axis=1))
        has_rows = np.bincount(self.groups, counted) > 0
        values = np.where(np.tile(has_rows, len(f)), values, np.nan)
        return Average(values, jacobian, self._by_unit(noise), np.outer(error_sizes, leverages).ravel())

    def _shares(self, counted: Floats) -> Floats:
        """Each row's weight, over its group's total of what is `counted`."""
        totals = np.bincount(self.groups, counted)
        return self.weights / np.where(totals > 0, totals, np.inf)[self.groups]

    def _on_rows(self, averages: Floats) -> Floats:
        """(classes, rows): the averages of each row's group."""
        return averages.reshape(-1, self.n_groups)[:, self.groups]

    def _by_unit(self, noise: Floats) -> sparse.csr_array:
        """From (classes, rows) to (classes × groups, units). It is sparse, since a row belongs to one group."""
        units = self.sample.independent_units
        classes, rows = np.nonzero(noise)
        places = classes * self.n_groups + self.groups[rows], units[rows]
        return sparse.csr_array((noise[classes, rows], places), shape=(len(noise) * self.n_groups, units.max() + 1))

    def _sums(self, scenarios: list[Scenario], labels: LabelValues, rows: Ints | None, shares: Floats) -> _Sums:
        """Over these rows, or over all. By the chain rule, the slope of f in a β is its slope in η times x."""
        groups = take(self.groups, rows)
        constant = np.ones((1, len(groups)))

        def by_group(x: Floats, slopes: Floats) -> Floats:
            """(classes, columns, groups): Σ share · slope · x."""
            if self.n_groups == 1:
                return (shares * slopes @ x.T)[..., None]
            return np.array([group_sums(x * (shares * slope), groups, self.n_groups) for slope in slopes])

        f = gradient = np.zeros(())
        for scenario in scenarios:
            weight = take(scenario.weight, rows) if isinstance(scenario.weight, np.ndarray) else scenario.weight
            for probability, matrix in scenario.regressors.take(rows).weighted(scenario.values(labels, rows)):
                factor = weight if probability is None else weight * probability[0]
                predictions, in_predictors, in_others = self._predictions(matrix.values)
                blocks = [by_group(matrix.values, factor * slopes) for slopes in in_predictors]
                blocks += [by_group(constant, factor * slopes) for slopes in in_others]
                f = f + factor * predictions
                gradient = gradient + np.concatenate(blocks, axis=1)
        jacobian = np.swapaxes(gradient, 1, 2).reshape(-1, len(self.theta)) @ self.from_terms
        return _Sums(group_sums(f * shares, groups, self.n_groups).ravel(), jacobian, f)

    def _predictions(self, x: Floats) -> tuple[Floats, Sequence[Floats], Sequence[Floats]]:
        """(classes, rows): the predictions, and their slopes in each linear predictor and each further parameter.

        A model uses x only through x @ β, so it can be given the linear predictors and a constant as its columns.
        """
        model, count = self.sample.design.model, self.sample.design.predictors
        betas, others = np.split(self.theta, [count * len(x)])
        eta = betas.reshape(count, -1) @ x
        columns = np.vstack([eta, np.ones(x.shape[1])]).T

        def predicted(steps: Floats) -> Floats:
            shifted_betas = np.column_stack([np.eye(count), steps[:count]])
            theta = np.append(shifted_betas, others + steps[count:])
            return model.predict(theta, columns).reshape(len(columns), -1).T

        # Where predictions are differenced again, a long step keeps the rounding error small.
        length = 1e-3 * float(np.abs(eta).max() or 1) if model.outcome == "number" else 1e-3
        slopes = [(predicted(step) - predicted(-step)) / (2 * length) for step in length * np.eye(count + len(others))]
        return predicted(np.zeros(len(slopes))), slopes[:count], slopes[count:]

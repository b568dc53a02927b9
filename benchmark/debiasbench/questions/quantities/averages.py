"""Average marginal effects and average predictions, for any model and any method's fit.

An average has noise of its own, beside that of the coefficients, since the rows that it is over are a sample. Published
intervals leave that out and take the covariates as given, as marginaleffects and statsmodels do. A label among the
regressors is never given, so the average over its values is corrected on the expert rows as the fit was.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from debiasbench.core.errors import InputError, find_name, once_each
from debiasbench.core.estimation.calibration import calibrated, consensus
from debiasbench.core.fitting import Fit
from debiasbench.core.limits import MAX_COEFFICIENTS
from debiasbench.core.notes import note, spell
from debiasbench.core.progress import step
from debiasbench.core.records.arrays import Floats, Ints, PerRow, group_sums, take
from debiasbench.core.records.estimate import Quantities
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.sample import Sample
from debiasbench.questions.formula.values import FormulaValue
from debiasbench.questions.quantities.breakdown import Groups
from debiasbench.questions.quantities.counterfactuals import Counterfactuals

_STEP = 1e-5  # of a derivative, in standard deviations


@dataclass(frozen=True)
class Scenario:
    """The table with some variables changed. A quantity is a weighted sum of the predictions in one or two."""

    weight: PerRow
    regressors: Expansion
    labels: LabelValues  # those that are set
    nudged: Mapping[str, float]  # numeric labels that are moved from their own values

    def values(self, labels: LabelValues, rows: Ints | None) -> LabelValues:
        values = {**labels, **{name: take(own, rows) for name, own in self.labels.items()}}
        return values | {name: values[name] + move for name, move in self.nudged.items()}


def averages(
    fits: Sequence[Fit],
    changes: Counterfactuals,
    groups: Groups,
    at: Mapping[str, Sequence[object]],
    variables: Sequence[str] | None,
    counts_rows: bool,
) -> list[Quantities]:
    """For each fit, the effects of these `variables`, or else the predictions, in each group and `at` these values.

    `counts_rows` says whether the rows count as a sample.
    """
    sample = changes.sample
    design, outcome = sample.design, sample.design.outcome
    classes = [f"{name}:" for name in outcome.classes] if design.model.has_classes else [""]
    if len(classes) * len(groups.names) * np.prod([len(own) for own in at.values()]) > MAX_COEFFICIENTS:
        raise InputError(f"--by and --at make over {MAX_COEFFICIENTS:,} combinations, the limit.")
    averagers, names, found = [_Averager.of(fit, sample, groups) for fit in fits], [], []
    for title, where, scenarios in _cells(changes, at, variables):
        step(f"Averaging {title or where or 'the predictions'}")
        for prefix, group in product(classes, groups.titles):
            given = ", ".join(filter(None, [group, where]))
            names.append(prefix + (" | ".join(filter(None, [title, given])) or "average"))
        found.append([averager.average(scenarios, counts_rows) for averager in averagers])
    if not names:
        raise InputError("The formula has no variable whose effect can be given. Try --quantity predictions.")
    is_chance = design.model.outcome in ("binary", "classes", "ordered") and variables is None
    least = 0 if is_chance or (design.model.outcome == "count" and variables is None) else -np.inf
    limits = np.outer([least, 1 if is_chance else np.inf], np.ones(len(names)))
    quantities = []
    for parts in zip(*found, strict=True):
        values, jacobians, noises, moves = zip(*parts, strict=True)
        noise = sparse.vstack(noises, format="csr")
        influence = noise if noise.nnz else None
        squared_moves = np.concatenate(moves) ** 2
        quantities.append(
            Quantities(tuple(names), np.concatenate(values), np.vstack(jacobians), limits, influence, squared_moves)
        )
    return quantities


def _cells(
    changes: Counterfactuals, at: Mapping[str, Sequence[object]], variables: Sequence[str] | None
) -> Iterator[tuple[str, str, list[Scenario]]]:
    """Each quantity's name, the values that it is at, and its scenarios."""
    sample = changes.sample
    at = once_each(((find_name("variable in --at:", n, changes.variables), own) for n, own in at.items()), "--at")
    valid = sample.cycled_gold if sample.design.regressors.labels else {}

    def scenario(weight: PerRow, settings: Mapping[str, FormulaValue], **nudged: float) -> Scenario:
        labels = {name: values for name, values in settings.items() if name in sample.labels}
        covariates = {name: values for name, values in settings.items() if name not in labels}
        return Scenario(weight, changes.regressors(covariates, valid), labels, nudged)

    for chosen in product(*at.values()):
        where = ", ".join(f"{name}={spell(value)}" for name, value in zip(at, chosen, strict=True))
        fixed = {name: changes.on_all_rows(name, v) for name, v in zip(at, chosen, strict=True)}
        if variables is None:
            yield "", where, [scenario(1.0, fixed)]
        for name in variables or ():
            if levels := changes.levels(name):
                first = changes.reference(name)
                reference = scenario(-1.0, {**fixed, name: changes.on_all_rows(name, first)})
                for level in (level for level in levels if level != first):
                    title = name if (first, *levels) == ("0", "0", "1") else f"{name}: {level} vs {first}"
                    yield title, where, [scenario(1.0, {**fixed, name: changes.on_all_rows(name, level)}), reference]
            elif changes.has_steps(name):
                note(f"{name!r} enters the formula in steps, so it has no slope. Compare predictions --at its values.")
            elif name in sample.labels:
                move = _STEP * float(sample.gold_values[name].std() or 1)
                yield name, where, [scenario(sign / (2 * move), fixed, **{name: sign * move}) for sign in (1, -1)]
            else:  # the steps stay within the variable's range, beyond which a spline or a root may not exist
                known = changes.columns[name]
                values = np.asarray(fixed.get(name, known))
                ends = np.minimum(known.min(), values), np.maximum(known.max(), values)
                low, high = ((values + sign * _STEP * known.std()).clip(*ends) for sign in (-1, 1))
                weight = 1 / (high - low)
                yield name, where, [scenario(weight, {**fixed, name: high}), scenario(-weight, {**fixed, name: low})]


class _Average(NamedTuple):
    """The averages in one set of scenarios, by class and then by group."""

    values: Floats
    jacobian: Floats
    influence: sparse.csr_array  # their own, by unit
    moves: Floats  # how far one more error of a labelled regressor would move them


@dataclass(frozen=True)
class _Averager:
    """Averages one fit's predictions within groups."""

    sample: Sample
    groups: Groups
    theta: Floats  # for the formula's own columns
    from_terms: Floats
    predicted: LabelValues  # the labels on all rows; empty if the method has no annotator
    uses_gold: bool

    @classmethod
    def of(cls, fit: Fit, sample: Sample, groups: Groups) -> "_Averager":
        assert fit.estimate
        design, view = sample.design, fit.method.view(sample, fit.annotator)
        to_terms = design.model.to_terms(design.regressors.names, design.outcome.classes)
        from_terms = np.eye(len(design.terms)) if to_terms is None else np.linalg.inv(to_terms)
        predicted = (calibrated if fit.method.uses_gold else consensus)(view) if design.regressors.labels else {}
        return cls(sample, groups, from_terms @ fit.estimate.coefficients, from_terms, predicted, fit.method.uses_gold)

    def average(self, scenarios: list[Scenario], counts_rows: bool) -> _Average:
        sample, design = self.sample, self.sample.design
        is_free = any(label.name not in scenarios[0].labels for label in design.regressors.labels)
        if is_free and self.uses_gold:
            return self._corrected_average(scenarios, counts_rows)
        labels = self.predicted or (sample.cycled_gold if design.regressors.labels else {})
        shares = self._shares(self._weights)
        values, jacobian, f = self._sums(scenarios, labels, None, shares)
        noise = shares * self._centred(f, values) if counts_rows else np.zeros_like(f)
        return _Average(values, jacobian, self._by_unit(noise), np.zeros_like(values))

    def _corrected_average(self, scenarios: list[Scenario], counts_rows: bool) -> _Average:
        """The mean of g + (R/π)(f − g), where f has the gold and g its prediction.

        Without an annotator, g is the experts' own average.
        """
        sample, rows = self.sample, self.sample.expert_rows
        expansion = sample.is_labelled / sample.probabilities
        shares = self._shares(self._weights if self.predicted else self._weights * expansion)
        expert_shares = (shares * expansion)[rows]
        values, jacobian, f = self._sums(scenarios, sample.gold_values, rows, expert_shares)
        if self.predicted:
            correction, its_jacobian, g = self._sums(scenarios, self.predicted, None, shares * (1 - expansion))
            values, jacobian = values + correction, jacobian + its_jacobian
        else:
            g = values.reshape(len(f), -1)[:, self.groups.codes]
            has_gold = np.bincount(self.groups.codes, expansion) > 0
            values = np.where(np.tile(has_gold, len(f)), values, np.nan)
        errors = (f - g[:, rows]) * expert_shares
        if counts_rows:
            noise = np.nan_to_num(shares * self._centred(g, values))
            noise[:, rows] += errors
        else:
            noise = np.zeros_like(g)
            noise[:, rows] = errors * np.sqrt(1 - sample.probabilities[rows])
        # A row's error counts with its share over π, which is averaged here over its group.
        leverages = group_sums(shares**2 * (1 / sample.probabilities - 1), self.groups.codes)
        sizes = np.sqrt(np.mean((f - g[:, rows]) ** 2, axis=1))
        return _Average(values, jacobian, self._by_unit(noise), np.outer(sizes, leverages).ravel())

    @property
    def _weights(self) -> Floats:
        weights = self.sample.design.weights
        return np.ones(self.sample.n_total) if weights is None else weights[0]

    def _shares(self, counted: Floats) -> Floats:
        """Each row's weight, over its group's total of what is `counted`."""
        totals = np.bincount(self.groups.codes, counted)
        return self._weights / np.where(totals > 0, totals, np.inf)[self.groups.codes]

    def _centred(self, f: Floats, averages: Floats) -> Floats:
        return f - averages.reshape(len(f), -1)[:, self.groups.codes]

    def _by_unit(self, noise: Floats) -> sparse.csr_array:
        """From (classes, rows) to (classes × groups, units). It is sparse, since a row belongs to one group."""
        clusters, size = self.sample.finest_clusters, len(self.groups.names)
        units = np.arange(self.sample.n_total) if clusters is None else clusters
        classes, rows = np.nonzero(noise)
        places = classes * size + self.groups.codes[rows], units[rows]
        return sparse.csr_array((noise[classes, rows], places), shape=(len(noise) * size, units.max() + 1))

    def _sums(
        self, scenarios: list[Scenario], labels: LabelValues, rows: Ints | None, shares: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Σ share · f in each group, its Jacobian, and each row's f."""
        codes, size = take(self.groups.codes, rows), len(self.groups.names)
        f, blocks = np.zeros(()), np.zeros(())

        def sums(x: Floats, weights: Floats) -> Floats:
            return (x @ weights)[:, None] if size == 1 else group_sums(x * weights, codes, size)

        for scenario in scenarios:
            weight = take(scenario.weight, rows) if isinstance(scenario.weight, np.ndarray) else scenario.weight
            for chance, matrix in scenario.regressors.take(rows).weighted(scenario.values(labels, rows)):
                x, factor = matrix.values, weight * (1 if chance is None else chance[0])
                predictions, by_predictor, by_extra = self._predictions(x)
                inputs = [*((x, own) for own in by_predictor), *((np.ones((1, len(codes))), own) for own in by_extra)]
                parts = [[sums(columns, shares * factor * one) for one in slopes] for columns, slopes in inputs]
                f, blocks = f + factor * predictions, blocks + np.concatenate(parts, axis=1)
        jacobian = np.swapaxes(blocks, 1, 2).reshape(-1, len(self.theta)) @ self.from_terms
        return group_sums(f * shares, codes, size).ravel(), jacobian, f

    def _predictions(self, x: Floats) -> tuple[Floats, Sequence[Floats], Sequence[Floats]]:
        """(classes, rows): the predictions, and their slopes in each linear predictor and each further parameter.

        A model uses x only through x @ β, so it can be given the linear predictors as its columns.
        """
        model, count = self.sample.design.model, self.sample.design.predictors
        betas, extras = np.split(self.theta, [count * len(x)])
        columns = np.vstack([betas.reshape(count, -1) @ x, np.ones(x.shape[1])]).T

        def predicted(steps: Floats) -> Floats:
            theta = np.append(np.column_stack([np.eye(count), steps[:count]]), extras + steps[count:])
            return model.predict(theta, columns).reshape(len(columns), -1).T

        # Where predictions are differenced again, a long step keeps the rounding error small.
        length = 1e-3 * (1 if model.outcome != "number" else float(np.abs(columns[:, :-1]).max() or 1))
        slopes = [(predicted(own) - predicted(-own)) / (2 * length) for own in length * np.eye(count + len(extras))]
        return predicted(np.zeros(len(slopes))), slopes[:count], slopes[count:]

"""Least squares within groups (absorbed fixed effects) and between them (a unit's share of documents).

Both replace x by z, which reads the other rows of its group: z = x − Px within, and z = Px between, where P gives the
groups' means. If x is known, that is done once, and every method then sees an ordinary regression.

If a label enters x, the other rows' values are estimated by g + (R/π)(x − g). That makes z noisy, and zz′ too large.
But the noise is independent of the row's own label, so xz′ is unbiased. With m = (x + z)/2 and d = (x − z)/2, its
symmetric part is mm′ − dd′: the score of m, less half of those of d and of −d.

That needs a group's rows to be labelled independently. If whole groups are labelled instead, z is computed from the
gold on the expert rows, and from the predictions on all rows, like any other function of the labels.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from math import prod

import numpy as np

from debiasbench.core.errors import FitError, SingularError, listing
from debiasbench.core.estimation.calibration import calibrated, consensus
from debiasbench.core.estimation.fixed_effects import leverages, projected, shared_projection
from debiasbench.core.records.arrays import Floats, Ints, group_means, group_sums, take
from debiasbench.core.records.expansion import Expansion, WeightedMatrix
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.records.sample import Sample

_SCORE_WEIGHTS = 1, -0.5, -0.5  # of m, d and −d


def regrouped(sample: Sample, uses_gold: bool = True) -> Sample:
    """The sample as a method fits it. Only fixed effects and units' shares change it."""
    if sample.fixed_effects is not None:
        return _within(sample, sample.fixed_effects, uses_gold)
    if sample.units is not None:
        return _between(sample, sample.units, uses_gold)
    return sample


@dataclass(frozen=True)
class _CrossProduct(Expansion):
    """Regressors whose normal equations have (x − centre) z′ in place of xx′.

    A row's z is `own_share · x + from_others`. Each matrix of the plain regressors becomes three: m, d and −d.
    """

    plain: Expansion
    own_share: Floats  # (rows,)
    from_others: Floats  # (columns, rows)
    centre: Floats  # (columns, rows)

    @classmethod
    def of(cls, plain: Expansion, own_share: Floats, from_others: Floats, centre: Floats) -> "_CrossProduct":
        crossed = cls(**vars(plain), plain=plain, own_share=own_share, from_others=from_others, centre=centre)
        return replace(crossed, matrices=crossed._tripled(plain.matrices))

    def _tripled(self, matrices: Iterable[Matrix]) -> tuple[Matrix, ...]:
        tripled = []
        for matrix in matrices:
            x = matrix.values - self.centre
            z = self.own_share * matrix.values + self.from_others
            tripled += [Matrix((x + z) / 2), Matrix((x - z) / 2), Matrix((z - x) / 2)]
        return tuple(tripled)

    def take(self, rows: Ints | None) -> "_CrossProduct":
        return _CrossProduct(
            **vars(Expansion.take(self, rows)),
            plain=self.plain.take(rows),
            own_share=take(self.own_share, rows),
            from_others=take(self.from_others, rows),
            centre=take(self.centre, rows),
        )

    def weighted(self, values: LabelValues) -> list[WeightedMatrix]:
        plain = self.plain.weighted(values)
        matrices = self.matrices or self._tripled(matrix for _, matrix in plain)
        weights = []
        for probability, _ in plain:
            chance = np.ones((1, len(self.own_share))) if probability is None else probability
            weights += [weight * chance for weight in _SCORE_WEIGHTS]
        return list(map(WeightedMatrix, weights, matrices))


@dataclass(frozen=True)
class _WholeGroups:
    """Computes z from any values of the labels, on rows that hold whole groups. It is a `Reevaluator`."""

    plain: Expansion
    groups: Ints  # (effects, rows)
    weights: Floats
    is_within: bool

    @property
    def regressors(self) -> Expansion:
        return replace(self.plain, evaluator=self, matrices=())

    def take(self, rows: Ints) -> "_WholeGroups":
        return _WholeGroups(self.plain.take(rows), self.groups[:, rows], self.weights[rows], self.is_within)

    def matrices(self, values: LabelValues) -> Iterator[Floats]:
        """A row has the same z whatever its own class, since that has gone into the means already."""
        basis = self.plain.basis
        x = self.plain.average(values)
        means = projected(x, self.groups, self.weights)
        z = x - means + basis[0, :, None] if self.is_within else means
        combinations = prod(len(label.classes) or 1 for label in self.plain.labels)
        return repeat(np.linalg.solve(basis.T, z), combinations)


def _labels_whole_groups(sample: Sample, groups: Ints) -> bool:
    """True for whole groups of one effect, and False for rows that were drawn apart. Anything between is refused."""
    if not sample.n_expert or sample.is_fully_labelled:
        return False
    for codes in groups:
        if np.isin(group_means(1.0 * sample.is_labelled, codes), [0, 1]).all():
            return True
    for codes in groups:
        # With rows drawn apart, a group's count is about Poisson, which gives the mean and variance of its pairs.
        counts = np.bincount(codes, sample.is_labelled)
        means = np.bincount(codes, sample.probabilities)
        pairs = counts @ (counts - 1) / 2
        expected = (means @ means - sample.probabilities @ sample.probabilities) / 2
        if pairs > 1.25 * expected + 5 * np.sqrt(expected + np.sum(means**3)):
            raise FitError(
                "the expert rows come in bunches within the units or fixed effects, which biases a label's slope; "
                "label the rest of those groups' rows, or draw rows from the whole table"
            )
    return False


def _within(sample: Sample, groups: Ints, uses_gold: bool) -> Sample:
    """A method that reads only some rows has the fixed effects of those. The intercept stays, and is zero."""
    design, total = sample.design, sample.n_total
    weights = np.ones(total) if design.weights is None else np.maximum(design.weights[0], 1e-12)
    uses_predictions = uses_gold and bool(sample.annotation_with_answers) and not sample.is_fully_labelled
    if uses_predictions:
        rows = np.arange(total)
        values = calibrated(sample)
    elif uses_gold:
        rows = sample.expert_rows
        values = sample.gold_values
        weights = weights / sample.probabilities
    else:
        rows = np.flatnonzero(sample.answered.shares)
        values = {name: answers[:, rows] for name, answers in consensus(sample).items()}

    # The groups' means of x, and then of y.
    used = design.take(rows if len(rows) < total else None)
    x = used.regressors.average(values)
    y = used.outcome.values(values)
    means = np.zeros((len(x) + 1, total))
    if len(rows) < total or design.regressors.labels:
        means[:, rows] = projected(np.vstack([x, y]), groups[:, rows], weights[rows])
    else:
        [matrix] = design.regressors.matrices
        means[:-1] = shared_projection(matrix, x, groups, weights)
        means[-1:] = shared_projection(matrix, y, groups, weights)
    centre = means[:-1] - design.regressors.basis[0, :, None]  # This keeps the intercept's column at one.

    # The solver needs orthonormal columns again.
    x = x - centre[:, rows]
    spreads, directions = np.linalg.eigh((x * weights[rows]) @ x.T / weights[rows].sum())
    if spreads[0] < 1e-11:
        raise SingularError(f"{listing(design.terms_along(directions[:, 0]))} hardly varies within the fixed effects")
    rotation = directions / np.sqrt(spreads)
    plain = design.regressors.rotated(rotation)
    centre = rotation.T @ centre

    regressors: Expansion
    if plain.labels and uses_predictions and _labels_whole_groups(sample, groups):
        regressors = _WholeGroups(plain, groups, weights, is_within=True).regressors
    elif plain.labels and uses_predictions:
        leverage = leverages(groups, weights)
        estimated = _estimated(sample, plain, values)
        others_mean = projected(estimated, groups, weights) - leverage * estimated
        regressors = _CrossProduct.of(plain, 1 - leverage, plain.basis[0, :, None] - others_mean, centre)
    elif plain.evaluator is not None:  # The matrices are made later, and must then be centred.
        regressors = _CrossProduct.of(plain, np.ones(total), -centre, centre)
    else:
        regressors = replace(plain, matrices=tuple(Matrix(matrix.values - centre) for matrix in plain.matrices))
    outcome = replace(design.outcome, offset=means[-1:])
    design = replace(design, outcome=outcome, regressors=regressors, to_formula=design.to_formula @ rotation)
    return replace(sample, design=design, covariates=means)  # A learner may use what was taken out.


def _between(sample: Sample, units: Ints, uses_gold: bool) -> Sample:
    """z is the mean of x over a unit's documents. Each of those weighs one over their number already."""
    plain = sample.design.regressors
    if uses_gold and _labels_whole_groups(sample, units[None]):
        regressors = _WholeGroups(plain, units[None], np.ones(len(units)), is_within=False).regressors
    else:
        if uses_gold:
            x = _estimated(sample, plain, calibrated(sample) or _experts_means(sample))
        else:
            x = plain.average(consensus(sample))
        sizes = np.bincount(units)[units]
        others_total = group_sums(x, units)[:, units] - x
        regressors = _CrossProduct.of(plain, 1 / sizes, others_total / sizes, np.zeros_like(x))
    return replace(sample, design=replace(sample.design, regressors=regressors))


def _experts_means(sample: Sample) -> LabelValues:
    """The prediction of gold without an annotator: on every row, its mean over the expert rows."""
    weights = sample.labelled.shares[sample.expert_rows]
    means = {name: np.average(gold, 1, weights, keepdims=True) for name, gold in sample.gold_values.items()}
    return {name: np.repeat(mean, sample.n_total, axis=1) for name, mean in means.items()}


def _estimated(sample: Sample, regressors: Expansion, predictions: LabelValues) -> Floats:
    """g + (R/π)(x − g) as (columns, rows), which is x on average over the draws of expert rows."""
    x = regressors.average(predictions).copy()
    rows = sample.expert_rows
    if len(rows):
        gold_x = regressors.take(rows).average(sample.gold_values)
        x[:, rows] += (gold_x - x[:, rows]) / sample.probabilities[rows]
    return x

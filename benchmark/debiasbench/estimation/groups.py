"""Least squares within groups (absorbed fixed effects) and between them (a unit's share of documents).

Both replace x by z, which reads the other rows of its group: z = x − Px within, and z = Px between, where P gives the
groups' means. If x is known, that is done once, and every method then sees an ordinary regression.

If a label enters x, the other rows' values are estimated by g + (R/π)(x − g). That makes z noisy, and zz′ too large.
But the noise is independent of the row's own label, so xz′ is unbiased. With m = (x + z)/2 and d = (x − z)/2, its
symmetric part is mm′ − dd′: the score of m, less half of those of d and of −d.

That needs a group's rows to be labelled independently. If whole groups are labelled instead, z is computed from the
gold on the expert rows, and from the predictions on all rows, like any other function of the labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from math import prod

import numpy as np

from debiasbench.concepts.arrays import Floats, Ints, group_sums, take
from debiasbench.concepts.design import Expansion, LabelValues, WeightedMatrix, largest
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.sample import Sample
from debiasbench.errors import FitError, SingularError, listing
from debiasbench.estimation.calibration import calibrated, consensus


def regrouped(sample: Sample, uses_gold: bool = True) -> Sample:
    """The sample as a method fits it. Only fixed effects and units' shares change it."""
    if sample.fixed_effects is not None:
        return _within(sample, sample.fixed_effects, uses_gold)
    if sample.units is not None:
        return _between(sample, sample.units, uses_gold)
    return sample


@dataclass(frozen=True)
class _Noisy(Expansion):
    """Each of the plain matrices x as m, d and −d. A row has z = own · x + others, and x − centre in place of x."""

    plain: Expansion
    own: Floats
    others: Floats
    centre: Floats

    @classmethod
    def of(cls, plain: Expansion, own: Floats, others: Floats, centre: Floats) -> "_Noisy":
        noisy = cls(**vars(plain), plain=plain, own=own, others=others, centre=centre)
        return replace(noisy, matrices=noisy._split(plain.matrices))

    def _split(self, matrices: tuple[Matrix, ...]) -> tuple[Matrix, ...]:
        pairs = [(x.values - self.centre, self.own * x.values + self.others) for x in matrices]
        return tuple(Matrix(own / 2) for x, z in pairs for own in (x + z, x - z, z - x))

    def take(self, rows: Ints | None) -> "_Noisy":
        arrays = {name: take(getattr(self, name), rows) for name in ("own", "others", "centre")}
        return _Noisy(**vars(Expansion.take(self, rows)), plain=self.plain.take(rows), **arrays)

    def weighted(self, values: LabelValues) -> list[WeightedMatrix]:
        plain = self.plain.weighted(values)
        chances = [np.ones((1, len(self.own))) if chance is None else chance for chance, _ in plain]
        matrices = self.matrices or self._split(tuple(matrix for _, matrix in plain))
        return list(zip((sign * own for own in chances for sign in (1, -0.5, -0.5)), matrices, strict=True))


@dataclass(frozen=True)
class _WholeGroups:
    """Computes z from any values of the labels, on rows that hold whole groups. It is a `Reevaluator`."""

    plain: Expansion
    groups: Ints  # (effects, rows)
    weights: Floats
    is_within: bool

    def take(self, rows: Ints) -> "_WholeGroups":
        return _WholeGroups(self.plain.take(rows), self.groups[:, rows], self.weights[rows], self.is_within)

    def matrices(self, values: LabelValues) -> Iterator[Floats]:
        """A row has the same z whatever its own class, since that has gone into the means already."""
        x, basis = self.plain.average(values), self.plain.basis
        means = _fitted(x, self.groups, self.weights)
        z = x - means + basis[0, :, None] if self.is_within else means
        combinations = prod(len(label.classes) or 1 for label in self.plain.labels)
        return repeat(np.linalg.solve(basis.T, z), combinations)

    @property
    def regressors(self) -> Expansion:
        return replace(self.plain, evaluator=self, matrices=())


def _labels_whole_groups(sample: Sample, groups: Ints) -> bool:
    """True for whole groups of one effect, and False for rows that were drawn apart. Anything between is refused."""
    if not sample.n_expert or sample.is_fully_labelled:
        return False
    counts = [np.bincount(codes, sample.is_labelled) for codes in groups]
    if any(not (count % np.bincount(codes).clip(1)).any() for codes, count in zip(groups, counts, strict=True)):
        return True
    for codes, count in zip(groups, counts, strict=True):
        # With rows drawn apart, a group's count is about Poisson, which gives the mean and variance of its pairs.
        means = np.bincount(codes, sample.probabilities)
        pairs = count @ (count - 1) / 2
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
    weights, values = _weights(sample), calibrated(sample) if uses_gold else consensus(sample)
    rows, is_exact = np.arange(total), not uses_gold or sample.is_fully_labelled or not values
    if not uses_gold:
        rows = np.flatnonzero(sample.answered.shares)
    elif is_exact:
        rows, values, weights = sample.expert_rows, sample.gold_values, weights / sample.probabilities
    own = design.take(rows if len(rows) < total else None)
    if not uses_gold:
        values = {name: answers[:, rows] for name, answers in values.items()}
    x, y = own.regressors.average(values), own.outcome.values(values)
    means = np.zeros((len(x) + 1, total))
    if len(rows) < total or design.regressors.labels:
        means[:, rows] = _fitted(np.vstack([x, y]), groups[:, rows], weights[rows])
    else:  # methods share the known regressors, and often the predictions too
        kept = design.regressors.matrices[0].kept
        if kept.get("groups") is not groups:
            kept |= {"groups": groups, "x means": _fitted(x, groups, weights), "y": None}
        if not np.array_equal(kept["y"], y):
            kept |= {"y": y, "y means": _fitted(y, groups, weights)}
        means[:-1], means[-1:] = kept["x means"], kept["y means"]
    centre = means[:-1] - design.regressors.basis[0, :, None]

    # The solver needs orthonormal columns again.
    x = x - centre[:, rows]
    spreads, directions = np.linalg.eigh((x * weights[rows]) @ x.T / weights[rows].sum())
    if spreads[0] < 1e-11:
        names = largest(design.to_formula @ directions[:, 0] * design.scales, list(design.terms))
        raise SingularError(f"{listing(names)} hardly varies within the fixed effects")
    turn = directions / np.sqrt(spreads)
    plain, centre = design.regressors.turned(turn), turn.T @ centre
    if plain.labels and not is_exact and _labels_whole_groups(sample, groups):
        regressors = _WholeGroups(plain, groups, weights, is_within=True).regressors
    elif plain.labels and not is_exact:
        shares, others = _leverages(groups, weights), _estimated(sample, plain, values)
        rest = _fitted(others, groups, weights) - shares * others
        regressors = _Noisy.of(plain, 1 - shares, plain.basis[0, :, None] - rest, centre)
    elif plain.evaluator is not None:
        regressors = _Noisy.of(plain, np.ones(total), -centre, centre)
    else:
        regressors = replace(plain, matrices=tuple(Matrix(matrix.values - centre) for matrix in plain.matrices))
    outcome = replace(design.outcome, offset=means[-1:])
    design = replace(design, outcome=outcome, regressors=regressors, to_formula=design.to_formula @ turn)
    return replace(sample, design=design, covariates=means)  # a learner may use what was taken out


def _between(sample: Sample, units: Ints, uses_gold: bool) -> Sample:
    """Each document weighs one over the size of its unit already."""
    plain, sizes = sample.design.regressors, np.bincount(units)[units]
    if uses_gold and _labels_whole_groups(sample, units[None]):
        whole = _WholeGroups(plain, units[None], np.ones(len(units)), is_within=False)
        return replace(sample, design=replace(sample.design, regressors=whole.regressors))
    values = calibrated(sample) if uses_gold else consensus(sample)
    if not values:
        shares = sample.labelled.shares[sample.expert_rows]
        means = {name: np.average(gold, 1, shares, keepdims=True) for name, gold in sample.gold_values.items()}
        values = {name: np.repeat(mean, sample.n_total, axis=1) for name, mean in means.items()}
    x = _estimated(sample, plain, values) if uses_gold else plain.average(values)
    regressors = _Noisy.of(plain, 1 / sizes, (group_sums(x, units)[:, units] - x) / sizes, np.zeros_like(x))
    return replace(sample, design=replace(sample.design, regressors=regressors))


def _estimated(sample: Sample, regressors: Expansion, predictions: LabelValues) -> Floats:
    """g + (R/π)(x − g), which is x on average over the draws of expert rows."""
    x, rows = regressors.average(predictions).copy(), sample.expert_rows
    if len(rows):
        x[:, rows] += (regressors.take(rows).average(sample.gold_values) - x[:, rows]) / sample.probabilities[rows]
    return x


def _weights(sample: Sample) -> Floats:
    weights = sample.design.weights
    return np.ones(sample.n_total) if weights is None else np.maximum(weights[0], 1e-12)


def _fitted(values: Floats, groups: Ints, weights: Floats) -> Floats:
    """P times each variable: its weighted least-squares fit on the fixed effects."""
    from pyfixest.core.demean import demean

    if not len(weights):
        raise FitError("no row has an expert label")
    scales = np.maximum(values.std(axis=1), 1e-9 * np.abs(values).max(axis=1)).clip(1e-100)[:, None]
    residuals, has_converged = demean(
        (values / scales).T, groups.T.astype(np.uint64), np.asarray(weights, float), tol=1e-9
    )
    if not has_converged:
        raise FitError("the fixed effects are too thinly connected to be absorbed")
    return values - residuals.T * scales


def _leverages(groups: Ints, weights: Floats) -> Floats:
    """The diagonal of P. It is exact for one fixed effect, and for several in a balanced table."""
    own = sum((weights / np.bincount(codes, weights)[codes] for codes in groups), np.zeros(len(weights)))
    return np.minimum(own - (len(groups) - 1) * weights / weights.sum(), 1)


def absorbed_share(sample: Sample, rows: Ints) -> float:
    """The part of the errors' variance on these rows that fixed effects absorb, and that a sandwich thus lacks.

    An effect that lies within the clusters takes nothing from their sums, so it does not count.
    """
    clusterings = [codes[rows] for codes in sample.clusterings]
    effects = [] if sample.fixed_effects is None else list(sample.fixed_effects[:, rows])
    if not (free := [codes for codes in effects if not any(_is_nested(codes, own) for own in clusterings)]):
        return 0.0
    kept = 1 - _leverages(np.array(free), np.ones(len(rows)))
    return float(1 - kept @ kept / max(kept.sum(), 1e-9)) if kept.any() else 0.0


def _is_nested(inner: Ints, outer: Ints) -> bool:
    owners = np.zeros(inner.max() + 1, dtype=outer.dtype)
    owners[inner] = outer
    return bool((owners[inner] == outer).all())

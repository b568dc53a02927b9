"""Predicting gold from all that is known on every row: the annotators, their confidence and the covariates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.calibration import consensus
from debiasbench.core.estimation.glm.families import LINEAR, LOGISTIC
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.learners.folds import Folds
from debiasbench.core.learners.ridge import Ridge
from debiasbench.core.records.arrays import Floats, Ints, standardised
from debiasbench.core.records.design import LabelValues
from debiasbench.core.records.sample import Sample

# Penalties on standardised features. The constant, the consensus and the annotators' own regression are nearly
# free. All else is shrunk by each of the tuned penalties, and the fits are averaged by their leave-one-out loss.
_CONSTANT, _CONSENSUS, _REGRESSION = 0.05, 0.3, 1.0
_TUNED = (0.5, 8, 40, 200, 4000)
_DOUBTS = np.array([3, 0, 0, 0, 0])  # added to those losses: the least penalty is for covariates that clearly matter
_OFF = 1e9
_FURTHEST = 3.0  # standard deviations, beyond which a covariate predicts no more
_GROUP_FOLDS = 10
_LEAST_COUNT = 0.02  # of the mean count, so that a fit on the predictions has a root


@dataclass(frozen=True)
class Predictions:
    """What a `Stacker` predicts for every row."""

    held_out: LabelValues  # no row's prediction has seen its own gold, or its cluster's
    fitted: LabelValues
    calibrated: LabelValues  # from the annotators' consensus alone
    spreads: dict[str, float]  # the root mean square error of each numeric label
    own_fit: Root  # the regression on the consensus


class Stacker:
    """Predicts gold by ridge regression on every annotator, their confidence and the covariates.

    The features are built once. They, and the annotators' own regression, involve no gold.

    Example:
        sample.contrast.scores(Stacker(sample).predict().held_out).mean()
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        annotations = [annotation for annotation in sample.annotations if annotation.answers]
        self.consensus = consensus(sample)
        self.own_fit = _own_fit(sample, self.consensus)
        x = sample.design.regressors.average(self.consensus)
        model, theta = sample.design.model, self.own_fit.theta
        if sample.design.outcome.is_one_of_several:  # every class's fit has the same features, so that shares add up
            shares = self.consensus[sample.design.outcome.labels[0]]
            regression = np.linalg.solve(x @ x.T, x @ shares.T).T @ x
        elif model.outcome == "count" and model.defines_predict:
            regression = model.predict(theta, x.T)[None]
        else:
            regression = theta[: sample.design.predictors * len(x)].reshape(-1, len(x)) @ x
        if sample.design.regressors.labels:
            regression = np.vstack([regression, sample.design.outcome.values(self.consensus)])
        votes = np.vstack([_informative(values) for values in self.consensus.values()])
        blocks = [
            [votes],
            [regression],
            [x, *([] if sample.covariates is None else [sample.covariates])],
            list(_details(sample, are_several=len(annotations) > 1)),
        ]
        self.features, sizes = _features(blocks, sample.n_total)
        outlying = self.features[1 + sizes[0] : 1 + sum(sizes[:3])]
        outlying.clip(-_FURTHEST, _FURTHEST, out=outlying)
        settings = [(_REGRESSION, tuned) for tuned in _TUNED] + [(_OFF, _OFF)]
        counts = 1, *sizes[:2], sum(sizes[2:])
        self.penalties = np.repeat([(_CONSTANT, _CONSENSUS, *setting) for setting in settings], counts, axis=1)

    def predict(self, training: Ints | None = None) -> Predictions:
        """Learn from the expert rows at these positions, or from all."""
        sample = self.sample
        if not sample.design.outcome.is_one_of_several or sample.design.regressors.labels or training is not None:
            return self._learn(slice(None) if training is None else training)
        # The fits of one label's classes share their predictions, which are kept with the matrix that they share too.
        kept, inputs = (
            sample.design.regressors.matrices[0].kept,
            (sample.gold_values, sample.clusters, *sample.annotations),
        )
        earlier, predictions = kept.get("stacked", ((), None))
        if list(map(id, earlier)) != list(map(id, inputs)):
            kept["stacked"] = inputs, (predictions := self._learn(slice(None)))
        return replace(predictions, own_fit=self.own_fit)

    def _learn(self, training: Ints | slice) -> Predictions:
        sample, rows = self.sample, self.sample.expert_rows[training]
        held_out, fitted, calibrated, spreads = {}, {}, {}, {}
        for name, gold in sample.gold_values.items():
            scale = _Scale(gold[:, training], sample.design.reevaluates)
            ridge = Ridge(self.features[:, rows], scale.y, self.penalties, scale.family)
            folds = list(self._held_out_fits(ridge, rows))
            eta = np.empty_like(ridge.residuals) if folds else ridge.without_own_row()
            for members, coefficients in folds:
                own = np.isin(rows, members)
                eta[..., own] = coefficients @ self.features[:, rows[own]]
            weights = scale.weigh(eta[:, :-1])

            def average(values: Floats, weights: Floats = weights) -> Floats:
                return (weights[:, None] @ values[:, :-1])[:, 0]

            everywhere = average(ridge.coefficients) @ self.features
            fitted[name] = scale.values(everywhere.copy())
            if sample.design.model.outcome == "count" and name in sample.design.outcome.labels:
                fitted[name] = np.maximum(fitted[name], _LEAST_COUNT * (gold.mean() or 1))
            calibrated[name] = scale.values(ridge.coefficients[:, -1] @ self.features)
            for members, coefficients in folds:
                everywhere[:, members] = average(coefficients) @ self.features[:, members]
            everywhere[:, rows] = average(eta)
            held_out[name] = scale.values(everywhere)
            spreads[name] = float(np.sqrt(np.mean((held_out[name][:, rows] - gold[:, training]) ** 2)))
        return Predictions(held_out, fitted, calibrated, spreads, self.own_fit)

    def _held_out_fits(self, ridge: Ridge, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Where rows come in clusters or as copies: each fold's rows, and the coefficients without them."""
        if (units := self.sample.fold_units) is not None:
            fold = Folds(units, rows, _GROUP_FOLDS).in_turn()
            for held_out in range(fold.max() + 1):
                inside = fold == held_out
                yield np.flatnonzero(inside), ridge.without(np.flatnonzero(inside[rows]))


class _Scale:
    """How a label is learnt: each class against the rest, or a standardised quantity by least squares."""

    def __init__(self, gold: Floats, stays_in_range: bool) -> None:
        self.gold, self.stays_in_range = gold, stays_in_range
        self.family = LINEAR if len(gold) == 1 else LOGISTIC
        self.y = gold[1:] if len(gold) == 2 else gold if len(gold) > 2 else standardised(gold)

    def weigh(self, eta: Floats) -> Floats:
        """Each penalty's weight, in proportion to its leave-one-out likelihood."""
        y = self.y[:, None]
        if self.family.is_linear:
            loss = y.shape[-1] / 2 * np.log(((y - eta) ** 2).sum(axis=-1) + 1e-12)
        else:
            loss = np.log1p(np.exp(((1 - 2 * y) * eta).clip(max=50))).sum(axis=-1)
        loss += _DOUBTS
        weights = np.exp(loss.min(axis=-1, keepdims=True) - loss)
        return weights / weights.sum(axis=-1, keepdims=True)

    def values(self, eta: Floats) -> Floats:
        if self.family.is_linear:
            values = self.gold.mean() + self.gold.std() * eta
            return values.clip(self.gold.min(), self.gold.max()) if self.stays_in_range else values
        shares = self.family.mean(eta.clip(-30, 30, out=eta))
        return np.vstack([1 - shares, shares]) if len(shares) == 1 else shares / shares.sum(axis=0)


def _own_fit(sample: Sample, answers: LabelValues) -> Root:
    """The regression on the annotators' consensus, pulled toward even shares if it has no root."""
    try:
        return find_root(sample.all.scores(answers).mean())
    except FitError:
        softened = {name: 0.9 * v + 0.1 / len(v) if len(v) > 1 else v + 0.1 for name, v in answers.items()}
        return find_root(sample.all.scores(softened).mean())


def _details(sample: Sample, are_several: bool) -> Iterator[Floats]:
    for annotation in sample.annotations:
        for name, answers in annotation.answers.items():
            if are_several:
                yield _informative(answers.values)
            if not answers.answered.all():
                yield answers.answered[None].astype(float)
            if answers.levels is None and sample.labels[name].classes:
                yield np.log(answers.values + 1e-3)
            if annotation.confidence is not None:
                yield (annotation.confidence - annotation.confidence.mean()) * answers.values
        if annotation.scores is not None:
            yield annotation.scores


def _informative(values: Floats) -> Floats:
    """One of two classes says all."""
    return values[1:] if len(values) == 2 else values


def _features(blocks: list[list[Floats]], rows: int) -> tuple[Floats, list[int]]:
    """A constant and then each block's variables that vary, standardised; and the number of those in each block."""
    features = np.empty((1 + sum(len(variables) for block in blocks for variables in block), rows))
    features[0], filled, sizes = 1, 1, []
    for block in blocks:
        start = filled
        for variables in block:
            own = standardised(variables, out=features[filled : filled + len(variables)])
            for place in np.flatnonzero(own.any(axis=1)):
                features[filled], filled = own[place], filled + 1
        sizes.append(filled - start)
    return features[:filled], sizes

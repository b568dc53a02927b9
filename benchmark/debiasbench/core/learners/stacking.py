"""Predicting gold from every annotator and the covariates, by an average of ridge regressions."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import is_
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.calibration import consensus
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.learners.features import features_of
from debiasbench.core.learners.folds import Folds
from debiasbench.core.learners.ridge import Ridge
from debiasbench.core.records.arrays import Floats, Ints, logistic, standardised
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.records.sample import Sample

# Penalties on standardised features. The constant, the consensus and the annotators' own regression are nearly
# free. All else is shrunk by each of the tuned penalties, and the fits are averaged by their leave-one-out loss.
_CONSTANT, _CONSENSUS, _REGRESSION = 0.05, 0.3, 1.0
_TUNED = (0.5, 8, 40, 200, 4000)
_HANDICAPS = np.array([3, 0, 0, 0, 0])  # on those losses, since the least penalty is for covariates that clearly matter
_OFF = 1e9
_GROUP_FOLDS = 10
_LEAST_COUNT = 0.02  # of the mean count, so that a fit on the predictions has a root


@dataclass(frozen=True)
class Predictions:
    """What a `Stacker` predicts for every row."""

    held_out: LabelValues  # No row's prediction has seen its own gold, or its cluster's.
    fitted: LabelValues
    calibrated: LabelValues  # from the annotators' consensus alone
    spreads: dict[str, float]  # the root mean square error of each label's held-out prediction
    own_fit: Root  # the regression on the consensus


class _Learnt(NamedTuple):
    """The same for one label."""

    held_out: Floats
    fitted: Floats
    calibrated: Floats
    spread: float


# For each design matrix: the gold, clusters and annotators of the last sample, and what was learnt from them.
_last_learnt: WeakKeyDictionary[Matrix, tuple[list[object], dict[str, _Learnt]]] = WeakKeyDictionary()


class Stacker:
    """Predicts gold by ridge regression on every annotator, their confidence and the covariates.

    The features are built once. They, and the annotators' own regression, involve no gold.

    Example:
        sample.contrast.scores(Stacker(sample).predict().held_out).mean()
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        answers = consensus(sample)
        self.own_fit = _own_fit(sample, answers)
        self.features, *counts = features_of(sample, answers, self.own_fit)
        settings = [(_CONSTANT, _CONSENSUS, _REGRESSION, tuned) for tuned in _TUNED]
        consensus_alone = _CONSTANT, _CONSENSUS, _OFF, _OFF
        self.penalties = np.repeat([*settings, consensus_alone], [1, *counts], axis=1)

    def predict(self, training: Ints | None = None) -> Predictions:
        """Learn from the expert rows at these positions, or from all."""
        design = self.sample.design
        if training is None and design.outcome.is_one_of_several and not design.regressors.labels:
            learnt = self._shared_by_classes()
        else:
            learnt = self._learn_all(np.arange(self.sample.n_expert) if training is None else training)
        return Predictions(
            held_out={name: each.held_out for name, each in learnt.items()},
            fitted={name: each.fitted for name, each in learnt.items()},
            calibrated={name: each.calibrated for name, each in learnt.items()},
            spreads={name: each.spread for name, each in learnt.items()},
            own_fit=self.own_fit,
        )

    def _shared_by_classes(self) -> dict[str, _Learnt]:
        """The share of each class is a fit of its own, but all of them have the same predictions."""
        sample = self.sample
        [matrix] = sample.design.regressors.matrices
        inputs: list[object] = [sample.gold_values, sample.clusters, *sample.annotations]
        last_inputs, learnt = _last_learnt.get(matrix, ([], {}))
        if len(inputs) != len(last_inputs) or not all(map(is_, inputs, last_inputs)):
            learnt = self._learn_all(np.arange(sample.n_expert))
            _last_learnt[matrix] = inputs, learnt
        return learnt

    def _learn_all(self, training: Ints) -> dict[str, _Learnt]:
        sample = self.sample
        return {name: self._learn(name, training[sample.has_gold(name)[training]]) for name in sample.gold_values}

    def _learn(self, name: str, training: Ints) -> _Learnt:
        if not len(training):
            raise FitError(f"no expert row has {name!r} to learn from")
        design = self.sample.design
        rows = self.sample.expert_rows[training]
        gold = self.sample.gold_values[name].take(training, axis=1)
        target = _Target(gold, stays_in_range=design.reevaluates)
        ridge = Ridge(self.features[:, rows], target.y, self.penalties, target.has_classes)

        # Each setting's linear predictor on the training rows, from a fit that has not seen them.
        folds = list(self._held_out_fits(ridge, rows))
        validation = np.empty_like(ridge.residuals) if folds else ridge.without_own_row()
        for members, coefficients in folds:
            in_fold = np.isin(rows, members)
            validation[..., in_fold] = coefficients @ self.features[:, rows[in_fold]]
        weights = target.weigh(validation[:, :-1])

        def averaged(by_setting: Floats) -> Floats:
            return (weights[:, None] @ by_setting[:, :-1])[:, 0]

        eta = averaged(ridge.coefficients) @ self.features
        fitted = target.label_values(eta.copy())
        if design.model.outcome == "count" and name in design.outcome.labels:
            fitted = np.maximum(fitted, _LEAST_COUNT * (self.sample.gold_values[name].mean() or 1))
        calibrated = target.label_values(ridge.coefficients[:, -1] @ self.features)

        for members, coefficients in folds:
            eta[:, members] = averaged(coefficients) @ self.features[:, members]
        eta[:, rows] = averaged(validation)
        held_out = target.label_values(eta)
        spread = np.sqrt(np.mean((held_out[:, rows] - gold) ** 2))
        return _Learnt(held_out, fitted, calibrated, float(spread))

    def _held_out_fits(self, ridge: Ridge, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Where rows come in clusters or as copies: each fold's rows, and the coefficients without them."""
        units = self.sample.fold_units
        if units is None:
            return
        folds = Folds(units, rows, _GROUP_FOLDS).in_turn()
        for fold in range(folds.max() + 1):
            inside = folds == fold
            yield np.flatnonzero(inside), ridge.without(np.flatnonzero(inside[rows]))


class _Target:
    """How a label is learnt: each class against the rest, or a standardised quantity by least squares."""

    def __init__(self, gold: Floats, stays_in_range: bool) -> None:
        self.gold = gold
        self.stays_in_range = stays_in_range
        self.has_classes = len(gold) > 1
        if not self.has_classes:
            self.y = standardised(gold)
        else:
            self.y = gold[1:] if len(gold) == 2 else gold

    def weigh(self, eta: Floats) -> Floats:
        """(outcomes, settings): each penalty's weight, in proportion to the likelihood of its held-out η."""
        y = self.y[:, None]
        if self.has_classes:
            loss = np.log1p(np.exp(((1 - 2 * y) * eta).clip(max=50))).sum(axis=-1)
        else:
            loss = y.shape[-1] / 2 * np.log(((y - eta) ** 2).sum(axis=-1) + 1e-12)
        loss += _HANDICAPS
        weights = np.exp(loss.min(axis=-1, keepdims=True) - loss)
        return weights / weights.sum(axis=-1, keepdims=True)

    def label_values(self, eta: Floats) -> Floats:
        """From linear predictors, which are overwritten, to the label's values."""
        if not self.has_classes:
            values = self.gold.mean() + self.gold.std() * eta
            return values.clip(self.gold.min(), self.gold.max()) if self.stays_in_range else values
        shares = logistic(eta.clip(-30, 30, out=eta))
        return np.vstack([1 - shares, shares]) if len(shares) == 1 else shares / shares.sum(axis=0)


def _own_fit(sample: Sample, answers: LabelValues) -> Root:
    """The regression on the annotators' consensus, pulled toward even shares if it has no root."""
    try:
        return find_root(sample.all.scores(answers).mean())
    except FitError:
        softened = {name: _softened(values) for name, values in answers.items()}
        return find_root(sample.all.scores(softened).mean())


def _softened(values: Floats) -> Floats:
    """No class has a probability of zero, and no count is zero."""
    return 0.9 * values + 0.1 / len(values) if len(values) > 1 else values + 0.1

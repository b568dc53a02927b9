"""Predicting gold from an annotator's answers, so that no row's prediction has seen its own gold."""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from debiasbench.core.errors import InputError, unknown
from debiasbench.core.learners.folds import Folds
from debiasbench.core.records.arrays import Floats, Ints, group_sums, standardised
from debiasbench.core.records.labels import Answers, LabelValues
from debiasbench.core.records.sample import Sample

Learner = Callable[[NDArray[np.uint16], int], Floats]  # (each split's fold per row, number of folds) -> predictions

ExtraFeature = Literal["covariates", "confidence"]

_BATCH_VALUES = 320_000
_KNOTS = (0.25, 0.5, 0.75)
_KINK_PENALTY = 5.0


class CrossFitter:
    """Predicts each fold's gold from the expert rows of the other folds. Clusters stay whole.

    Args:
        sample: A sample with one annotator, whose answers the learner reads.
        folds: The number of folds.
        rng: Draws the folds.
        regressor: A scikit-learn regressor. By default, gold is predicted by its mean for each answer.
        features: The learner's inputs beside the answers, as (features, rows).

    Example:
        for values in CrossFitter(sample, 5, rng).predict(10):
            equation = sample.labelled.gold.mean() + sample.contrast.scores(values).mean()
    """

    def __init__(
        self,
        sample: Sample,
        folds: int,
        rng: np.random.Generator,
        regressor: Any = None,
        features: Floats | None = None,
    ) -> None:
        self.folds = Folds.of(sample, folds)
        self.rng = rng
        design = sample.design
        values_per_split = sample.n_total * len(design.terms) * max(1, len(design.regressors.matrices))
        self.batch = 1 if design.reevaluates else max(1, _BATCH_VALUES // values_per_split)
        self.learners = {}
        for name in sample.gold_values:
            answers = sample.annotation.answers[name]
            has_gold = sample.has_gold(name)
            gold = sample.gold_values[name].compress(has_gold, axis=1)
            self.learners[name] = _learner(answers, sample.expert_rows[has_gold], gold, regressor, features, rng)

    def predict(self, splits: int) -> Iterator[LabelValues]:
        """Predictions for each split. Those that fit in the processor's cache come together, on a leading axis."""
        for done in range(0, splits, self.batch):
            fold = self.folds.draw(min(self.batch, splits - done), self.rng)
            batch = {name: learner(fold, self.folds.count) for name, learner in self.learners.items()}
            yield batch if len(fold) > 1 else {name: values[0] for name, values in batch.items()}


def make_regressor(learner: Any) -> Any:
    """A scikit-learn regressor from its class name. A regressor, or None, passes through."""
    if isinstance(learner, str):
        regressors = _regressors()
        if learner not in regressors:
            raise unknown("scikit-learn regressor", learner, regressors)
        try:
            return regressors[learner]()
        except TypeError as error:
            raise InputError(f"{learner} needs arguments; pass it as an object from Python") from error
    if learner is not None and not hasattr(learner, "get_params"):
        raise InputError("Expected a scikit-learn regressor or its class name")
    return learner


@cache
def _regressors() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter="regressor"))


def extra_features(sample: Sample, names: Collection[ExtraFeature]) -> Floats | None:
    """A learner's inputs beside the answers. Covariates are all that the formula knows without an expert."""
    features = []
    if "covariates" in names:
        values = sample.annotation.values
        features += [sample.design.regressors.columns(values), sample.design.outcome.values(values)]
        if sample.covariates is not None:
            features.append(sample.covariates)
    if "confidence" in names and sample.annotation.confidence is not None:
        features += [sample.annotation.confidence * answers.values for answers in sample.annotation.answers.values()]
    return np.vstack(features) if features else None


def _learner(
    answers: Answers,
    rows: Ints,
    gold: Floats,
    regressor: Any,
    features: Floats | None,
    rng: np.random.Generator,
) -> Learner:
    if regressor is None and features is None and answers.levels is not None:
        return _level_means(answers.levels, rows, gold)
    inputs = np.vstack([answers.values, ~answers.answered, *([] if features is None else [features])])
    if regressor is None:
        return _refitted(_smooth_fit(inputs, rows), rows, gold)
    return _refitted(_regressor_fit(regressor, inputs, rng), rows, gold)


def _level_means(levels: Ints, rows: Ints, gold: Floats) -> Learner:
    """The mean of gold for each answer; the overall mean for an answer that the other folds lack."""
    n_levels = int(levels.max()) + 1
    with_counts = np.vstack([np.ones(len(rows)), gold])

    def predict(fold: NDArray[np.uint16], folds: int) -> Floats:
        splits = len(fold)
        # Each row has a cell for each split: its split, its answer and its fold.
        cell = fold.astype(np.intp)
        cell += levels * folds
        cell += np.arange(splits)[:, None] * (n_levels * folds)
        inside = group_sums(np.tile(with_counts, splits), cell[:, rows].ravel(), splits * n_levels * folds)
        inside = inside.reshape(-1, splits, n_levels, folds)
        outside = inside.sum(axis=3, keepdims=True) - inside  # The count comes first, and then the sums of gold.
        outside = np.where(outside[0] > 0, outside, outside.sum(axis=2, keepdims=True))
        means = (outside[1:] / outside[0]).reshape(len(gold), -1)
        return means.take(cell, axis=1, mode="clip").swapaxes(0, 1)

    return predict


_Fit = Callable[[Ints, Floats, Ints], Floats]  # (training rows, their gold, rows to predict) -> predictions


def _refitted(fit: _Fit, rows: Ints, gold: Floats) -> Learner:
    """Fit once per fold, and keep predictions within the range of the gold that the fit has seen."""

    def predict(fold: NDArray[np.uint16], folds: int) -> Floats:
        predictions = np.empty((len(gold), len(fold)))
        for held_out in range(folds):
            training = fold[rows] != held_out
            targets = np.flatnonzero(fold == held_out)
            seen = gold[:, training]
            low, high = seen.min(axis=1, keepdims=True), seen.max(axis=1, keepdims=True)
            predictions[:, targets] = fit(rows[training], seen, targets).clip(low, high)
        if len(gold) > 1:  # The classes' probabilities must add up to one.
            predictions += (1 - predictions.sum(axis=0)) / len(gold)
        return predictions

    return lambda splits, folds: np.array([predict(fold, folds) for fold in splits])


def _smooth_fit(inputs: Floats, rows: Ints) -> _Fit:
    """Least squares on the inputs, plus penalised kinks at the quartiles of the answer."""
    scaled = standardised(inputs)
    kinks = np.abs(scaled[0] - np.quantile(scaled[0], _KNOTS)[:, None])
    basis = np.vstack([np.ones(inputs.shape[1]), scaled, kinks])
    penalty = np.diag([0.0] + [1e-6 * len(rows)] * len(scaled) + [_KINK_PENALTY] * len(kinks))

    def fit(training: Ints, gold: Floats, targets: Ints) -> Floats:
        x = basis.take(training, axis=1)
        return np.linalg.solve(x @ x.T + penalty, x @ gold.T).T @ basis.take(targets, axis=1)

    return fit


def _regressor_fit(regressor: Any, inputs: Floats, rng: np.random.Generator) -> _Fit:
    from sklearn.base import clone

    unseeded = [key for key, value in regressor.get_params().items() if key.endswith("random_state") and value is None]
    seeded = clone(regressor).set_params(**{key: int(rng.integers(2**31)) for key in unseeded})

    def fit(training: Ints, gold: Floats, targets: Ints) -> Floats:
        def predicted(y: Floats) -> Floats:
            return clone(seeded).fit(inputs.T[training], y).predict(inputs.T[targets])

        if len(gold) == 2:  # One of two classes says all.
            second = predicted(gold[1])
            return np.array([1 - second, second])
        return np.array([predicted(y) for y in gold])

    return fit

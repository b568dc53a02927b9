"""Active labelling: after a random pilot, draw the rows whose labels would teach the most.

The rows are split into folds, and each fold's probabilities come from the pilot rows of the other folds. A
row's second-wave probability q is thus the same whether or not it fell into the pilot, and its chance of being
labelled in either wave is exactly π₁ + (1 − π₁) q. Weighting by that is unbiased, with no approximation.
"""

from contextlib import suppress

import numpy as np

from debiasbench.concepts.arrays import Floats, Ints
from debiasbench.concepts.design import LabelValues
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.sampler import Experts, Sampler, Selection, capped, choose, systematic
from debiasbench.errors import FitError
from debiasbench.estimation.sandwich import Root
from debiasbench.learners.folds import Folds
from debiasbench.learners.stacking import Stacker

_PILOT_SHARE = 0.3
_UNIFORM_SHARE = 0.2
_FOLDS = 5


class Active(Sampler):
    """After a random pilot, the rows whose predicted error would move the coefficients most."""

    name = "active"
    citation = "after Zrnic and Candès (2024), ICML"

    def unsupported(self, sample: Sample) -> str | None:
        return None if sample.annotation_with_answers else "needs an annotator's prediction of the label"

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        if sample.n_expert:  # the labels that there are serve as the pilot
            return _second_wave(sample, size, rng)
        choose(sample.n_total, sample.n_total, rng)  # stored results were drawn after this step of the generator
        pilot = experts(choose(sample.n_total, round(_PILOT_SHARE * size), rng))
        if size < sample.n_total:
            with suppress(FitError):  # a pilot too small to learn from gives way to a uniform sample
                return _second_wave(pilot, size - pilot.n_expert, rng)
        return Selection(choose(sample.n_total, size, rng))


def _second_wave(pilot: Sample, size: int, rng: np.random.Generator) -> Selection:
    """The pilot's rows and about `size` more, with every row's probability of being labelled in either wave."""
    [fold] = Folds.of(pilot, _FOLDS).draw(1, rng)
    first, second = wave_probabilities(pilot, size, fold.astype(np.intp))
    more = systematic(np.flatnonzero(~pilot.is_labelled), second, rng)
    return Selection(np.union1d(pilot.expert_rows, more), np.minimum(first + (1 - first) * second, 1))


def wave_probabilities(pilot: Sample, size: int, fold: Ints) -> tuple[Floats, Floats]:
    """Each row's probability of being in the pilot, and of being drawn next if it is not."""
    first = pilot.unequal_probabilities
    if first is None:
        first = (np.bincount(fold, pilot.is_labelled) / np.bincount(fold))[fold]
    worth, second = _worth(pilot, fold), np.zeros(pilot.n_total)
    rate = size / (1 - first).sum()
    for members in (fold == held_out for held_out in np.unique(fold)):
        relative = worth[members] / worth[members].mean() if worth[members].any() else np.ones(members.sum())
        second[members] = capped((1 - _UNIFORM_SHARE) * relative + _UNIFORM_SHARE, 1 - first[members], rate)
    return first, second


def _worth(pilot: Sample, fold: Ints) -> Floats:
    """Predicted error × leverage: how far a row's label is expected to move the coefficients, in standard errors."""
    stacker = Stacker(pilot)
    predictions = {name: values.copy() for name, values in stacker.consensus.items()}
    spreads = {name: np.zeros(pilot.n_total) for name in predictions}
    for held_out in np.unique(fold):
        learnt = stacker.predict(np.flatnonzero(fold[pilot.expert_rows] != held_out))
        members = fold == held_out
        for name in predictions:
            predictions[name][:, members] = learnt.fitted[name][:, members]
            spreads[name][members] = learnt.spreads[name]
    root = stacker.own_fit.settled()  # a change in the sixth digit would draw other rows
    del stacker  # its features are as large as the design matrix
    scales = (root.bread @ root.hessian * root.bread).sum(axis=1)
    return np.sqrt(_expected_moves(pilot, root, predictions, spreads, 1 / scales))


def _expected_moves(
    sample: Sample, root: Root, predictions: LabelValues, spreads: LabelValues, weights: Floats
) -> Floats:
    """The variance of each row's influence over what its gold might be, in a weighted sum over the terms."""
    total = np.zeros(sample.n_total)
    for name, values in predictions.items():
        outcomes: list[Floats]
        if sample.labels[name].classes:
            chances, outcomes = values, [np.broadcast_to(c[:, None], values.shape) for c in np.eye(len(values))]
        else:
            chances, outcomes = np.full((2, 1), 0.5), [values - spreads[name], values + spreads[name]]
            if sample.design.reevaluates:
                known = sample.annotation_with_answers.values[name] if sample.annotation_with_answers else values
                outcomes = [outcome.clip(known.min(), known.max()) for outcome in outcomes]
        first, *others = (sample.all.scores({**predictions, name: outcome}) for outcome in outcomes)
        mean = np.zeros((len(weights), sample.n_total))
        for chance, other in zip(chances[1:], others, strict=True):
            move = root.row_influence(other - first)
            total += chance * np.einsum("j,ji,ji->i", weights, move, move)
            mean += np.multiply(chance, move, out=move)
        total -= np.einsum("j,ji,ji->i", weights, mean, mean)
    return np.maximum(total, 0)

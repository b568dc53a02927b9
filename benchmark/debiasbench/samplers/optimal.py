"""Draw the rows whose labels would move the chosen terms most: π is in proportion to leverage × likely error.

Probabilities are exact over any number of rounds. The rows stand in folds that are drawn apart, and a fold learns only
from the labels of the folds before it. So no row's chance q in a round depends on whether it was drawn before, not even
by way of other rows, and its chance over all rounds is 1 − Π(1 − q).
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from debiasbench.concepts.arrays import Floats, Ints
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.sampler import Experts, Sampler, Selection, capped, fixed_folds, stratum_shares, systematic
from debiasbench.errors import FitError
from debiasbench.learners.beliefs import Beliefs, as_drawn_for
from debiasbench.learners.stacking import Stacker

_UNIFORM_SHARE = 0.2  # of the labels, so that no row's weight is huge where the beliefs are wrong


class Optimal(Sampler):
    """The rows whose likely errors would move the chosen terms most. It needs no pilot."""

    name = "optimal"
    citation = "debiasbench, after Neyman (1934)"

    term: tuple[str, ...] = ()  # by default all, each in its own standard errors
    whole_clusters: bool = False

    def unsupported(self, sample: Sample) -> str | None:
        sample.design.find_terms(self.term)
        if self.whole_clusters and sample.clusters is None:
            return "needs --cluster to draw whole clusters"
        return None if sample.annotation_with_answers else "needs an annotator's prediction of the label"

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        return self.next_round(sample, size, rng, fixed_folds(sample))

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        total = sample.n_total
        if size == total - sample.n_expert:
            return Selection(np.arange(total))
        units = sample.clusters if self.whole_clusters and sample.clusters is not None else np.arange(total)
        held = sample.probabilities
        if sample.unequal_probabilities is None and not sample.labels_whole_clusters:
            held = stratum_shares(sample.expert_rows, folds)  # given their counts, the folds were drawn apart
        probabilities, is_drawn = np.empty(total), sample.is_labelled.copy()
        for rows, weights, quota in self._folds(sample, size, folds, units):
            own = np.unique(units[rows], return_inverse=True)[1] if self.whole_clusters else np.arange(len(rows))
            counts = np.bincount(own)
            chances = _top_up(np.bincount(own, weights) / counts, np.bincount(own, held[rows]) / counts, counts, quota)
            drawn = systematic(np.flatnonzero(np.bincount(own, ~is_drawn[rows])), chances, rng)
            is_drawn[rows] |= np.isin(own, drawn)
            probabilities[rows] = held[rows] + (1 - held[rows]) * chances[own]
        return Selection(np.flatnonzero(is_drawn), np.minimum(probabilities, 1))

    def _folds(self, sample: Sample, size: int, folds: Ints, units: Ints) -> Iterator[tuple[Ints, Floats, float]]:
        """Each fold's rows, their weights and its number of new labels, which depends on no earlier round."""
        sample = as_drawn_for(sample)
        design, assumed = sample.design, Beliefs.assumed(sample)
        terms = [design.terms.index(term) for term in design.find_terms(self.term) or design.targets]
        root = assumed.fit(sample)

        def weights(beliefs: Beliefs) -> Floats:
            variances = beliefs.variances(sample, root, terms)
            worth = 1 / np.maximum(variances.sum(axis=1), 1e-300) @ variances
            worth = np.sqrt(np.bincount(units, worth)[units] / np.bincount(units)[units])
            return (1 - _UNIFORM_SHARE) * worth / (worth.mean() or 1) + _UNIFORM_SHARE

        first = weights(assumed)
        quotas = np.bincount(folds, capped(first, np.ones(sample.n_total), size / sample.n_total))
        if quotas[quotas > 0].min() >= 2:  # whole numbers make the first round exactly as large as was asked
            quotas = np.diff(quotas.cumsum().round(), prepend=0)
        stacker = None
        with suppress(FitError):  # Where nothing can be learnt, the assumptions serve.
            stacker = Stacker(sample) if sample.n_expert >= Beliefs.fewest_labels else None
        for fold in np.flatnonzero(quotas):
            own, training = first, np.flatnonzero(folds[sample.expert_rows] < fold)
            if stacker and len(training) >= Beliefs.fewest_labels:
                with suppress(FitError):
                    own = weights(assumed.taught(stacker, training))
            rows = np.flatnonzero(folds == fold)
            yield rows, own[rows], quotas[fold]


def _top_up(weights: Floats, held: Floats, sizes: Ints, count: float) -> Floats:
    """The chances q that lift the probabilities from `held` toward a multiple of the weights, for `count` rows."""
    if not held.any():
        return capped(weights, sizes * 1.0, count / sizes.sum())
    low, high = 0.0, 1 / weights.min()
    for _ in range(50):
        scale = (low + high) / 2
        gains = (scale * weights).clip(held, 1) - held
        low, high = (scale, high) if gains @ sizes < count else (low, scale)
    return gains / np.maximum(1 - held, 1e-12)

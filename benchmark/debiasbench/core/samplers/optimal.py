"""Draw the rows whose labels would move the chosen terms most: π is in proportion to leverage × likely error.

Where rows differ in cost, π is also divided by the root of that, which gives the least variance for a total cost.

Probabilities are exact over any number of rounds. The rows stand in folds that are drawn apart, and a fold learns only
from the labels of the folds before it. So no row's chance q in a round depends on whether it was drawn before, not even
by way of other rows, and its chance over all rounds is 1 − Π(1 − q).
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from debiasbench.core.adapters.sampler import (
    Experts,
    Sampler,
    Selection,
    fixed_folds,
    inclusion_probabilities,
    stratum_shares,
    systematic,
)
from debiasbench.core.errors import FitError
from debiasbench.core.learners.beliefs import Beliefs, as_drawn_for
from debiasbench.core.learners.stacking import Stacker
from debiasbench.core.records.arrays import Floats, Ints, group_means, renumbered
from debiasbench.core.records.sample import Sample
from debiasbench.core.samplers.uniform import FEWEST_CLUSTERS

_UNIFORM_SHARE = 0.2  # So many of the labels are spread evenly, in case the beliefs are wrong.


class _Fold(NamedTuple):
    rows: Ints
    weights: Floats  # of those rows
    quota: float  # its number of new labels, which depends on no earlier round


class Optimal(Sampler):
    """The rows whose likely errors would move the chosen terms most. It needs no pilot."""

    name = "optimal"
    citation = "debiasbench, after Neyman (1934)"
    uses_costs = True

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
        earlier = sample.probabilities
        if sample.unequal_probabilities is None and not sample.labels_whole_clusters:
            earlier = stratum_shares(sample.expert_rows, folds)  # Given their counts, the folds were drawn apart.

        # A unit is drawn as one: a cluster, or else a row.
        units = sample.clusters if self.whole_clusters and sample.clusters is not None else np.arange(total)
        if self.whole_clusters and not sample.n_expert:
            size = max(size, FEWEST_CLUSTERS * total // len(np.unique(units)))
        probabilities = np.empty(total)
        is_drawn = sample.is_labelled.copy()
        for rows, weights, quota in self._folds(sample, size, folds, units):
            unit = renumbered(units[rows]) if self.whole_clusters else np.arange(len(rows))
            chances = _top_up(group_means(weights, unit), group_means(earlier[rows], unit), np.bincount(unit), quota)
            candidates = np.flatnonzero(np.bincount(unit, ~is_drawn[rows]))
            is_drawn[rows] |= np.isin(unit, systematic(candidates, chances, rng))
            probabilities[rows] = earlier[rows] + (1 - earlier[rows]) * chances[unit]
        return Selection(np.flatnonzero(is_drawn), np.minimum(probabilities, 1))

    def _folds(self, sample: Sample, size: int, folds: Ints, units: Ints) -> Iterator[_Fold]:
        sample = as_drawn_for(sample)
        design = sample.design
        terms = [design.terms.index(term) for term in design.find_terms(self.term) or design.targets]
        assumed = Beliefs.assumed(sample)
        root = assumed.fit(sample)
        cost_roots = 1.0 if sample.costs is None else np.sqrt(group_means(sample.costs, units)[units])

        def weights_under(beliefs: Beliefs) -> Floats:
            """Neyman's allocation: the root of a row's share of the terms' variances."""
            variances = beliefs.variances(sample, root, terms)
            shares = 1 / np.maximum(variances.sum(axis=1), 1e-300) @ variances
            worth = np.sqrt(group_means(shares, units)[units])
            return ((1 - _UNIFORM_SHARE) * worth / (worth.mean() or 1) + _UNIFORM_SHARE) / cost_roots

        prior_weights = weights_under(assumed)
        quotas = np.bincount(folds, inclusion_probabilities(prior_weights, size / sample.n_total))
        if quotas[quotas > 0].min() >= 2:  # Whole numbers make the first round exactly as large as was asked.
            quotas = np.diff(quotas.cumsum().round(), prepend=0)

        stacker = None
        with suppress(FitError):  # Where nothing can be learnt, the assumptions serve.
            stacker = Stacker(sample) if sample.n_expert >= Beliefs.fewest_labels else None
        for fold in np.flatnonzero(quotas):
            weights = prior_weights
            training = np.flatnonzero(folds[sample.expert_rows] < fold)
            if stacker and len(training) >= Beliefs.fewest_labels:
                with suppress(FitError):
                    weights = weights_under(assumed.taught(stacker, training))
            rows = np.flatnonzero(folds == fold)
            yield _Fold(rows, weights[rows], quotas[fold])


def _top_up(weights: Floats, earlier: Floats, sizes: Ints, count: float) -> Floats:
    """The chances q that lift units' probabilities from `earlier` to c · weight, where that is larger.

    Bisection finds the c that adds `count` rows on average. `sizes` are the units' numbers of rows.
    """
    if not earlier.any():
        return inclusion_probabilities(weights, count / sizes.sum(), sizes)
    low, high = 0.0, 1 / weights.min()
    for _ in range(50):
        scale = (low + high) / 2
        gains = (scale * weights).clip(earlier, 1) - earlier
        if gains @ sizes < count:
            low = scale
        else:
            high = scale
    return gains / np.maximum(1 - earlier, 1e-12)

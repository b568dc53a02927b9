import numpy as np

from debiasbench.concepts.arrays import Ints
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.sampler import Experts, Sampler, Selection, choose


class Uniform(Sampler):
    """A simple random sample."""

    name = "uniform"
    has_equal_probabilities = True

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        return Selection(choose(sample.n_total, size, rng))

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        if sample.unequal_probabilities is not None or sample.strata is not None:
            return super().next_round(sample, size, rng, folds)
        left = np.flatnonzero(~sample.is_labelled)  # two simple random samples make one
        return Selection(np.union1d(sample.expert_rows, left[choose(len(left), size, rng)]))

import numpy as np

from debiasbench.concepts.sample import Sample
from debiasbench.concepts.sampler import Experts, Sampler, Selection, choose


class Uniform(Sampler):
    """A simple random sample."""

    name = "uniform"
    has_equal_probabilities = True

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        return Selection(choose(sample.n_total, size, rng))

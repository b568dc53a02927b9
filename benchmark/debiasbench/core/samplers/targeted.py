import numpy as np

from debiasbench.core.adapters.sampler import Experts, Sampler, Selection, fixed_folds
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.design import first_slope
from debiasbench.core.records.sample import Sample
from debiasbench.core.samplers.optimal import Optimal


class Targeted(Sampler):
    """The optimal sampler, aimed at the formula's first slope. One design thus serves many data sets."""

    name = "targeted"
    citation = Optimal.citation

    def unsupported(self, sample: Sample) -> str | None:
        return Optimal().unsupported(sample)

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        return self.next_round(sample, size, rng, fixed_folds(sample))

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        return Optimal(term=tuple(first_slope(sample.design.targets))).next_round(sample, size, rng, folds)

import numpy as np

from debiasbench.core.adapters.sampler import Experts, Sampler, Selection, choose, fixed_folds
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.sample import Sample
from debiasbench.core.samplers.optimal import Optimal

_PILOT_SHARE = 0.3


class Active(Sampler):
    """After a uniform pilot, the rows whose predicted errors would move the coefficients most."""

    name = "active"
    citation = "after Zrnic and Candès (2024), ICML"

    term: tuple[str, ...] = ()  # by default all

    def unsupported(self, sample: Sample) -> str | None:
        return Optimal(term=self.term).unsupported(sample)

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        pilot = experts(choose(sample.n_total, max(1, round(_PILOT_SHARE * size)), rng))
        return self.next_round(pilot, size - pilot.n_expert, rng, fixed_folds(sample))

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        if not sample.n_expert:  # This round is the pilot.
            return Selection(choose(sample.n_total, size, rng))
        return Optimal(term=self.term).next_round(sample, size, rng, folds)

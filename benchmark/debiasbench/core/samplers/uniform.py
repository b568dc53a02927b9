import numpy as np

from debiasbench.core.adapters.sampler import Experts, Sampler, Selection, choose
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.sample import Sample

FEWEST_CLUSTERS = 2  # One shows no variance.


class Uniform(Sampler):
    """A simple random sample, of rows or of whole clusters."""

    name = "uniform"
    has_equal_probabilities = True

    whole_clusters: bool = False

    def unsupported(self, sample: Sample) -> str | None:
        return "needs --cluster to draw whole clusters" if self.whole_clusters and sample.clusters is None else None

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        if not self.whole_clusters or sample.clusters is None:
            return Selection(choose(sample.n_total, size, rng))
        clusters = np.unique(sample.clusters)
        count = max(round(len(clusters) * size / sample.n_total), FEWEST_CLUSTERS)
        drawn = clusters[choose(len(clusters), count, rng)]
        return Selection(np.flatnonzero(np.isin(sample.clusters, drawn)))

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        if sample.unequal_probabilities is not None or sample.strata is not None or self.whole_clusters:
            return super().next_round(sample, size, rng, folds)
        left = np.flatnonzero(~sample.is_labelled)  # Two simple random samples make one.
        return Selection(np.union1d(sample.expert_rows, left[choose(len(left), size, rng)]))

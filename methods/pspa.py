import numpy as np

from debiasbench import EVERY_FEATURE, Estimate, Method, Sample, find_root, weights_by_term


class PSPA(Method):
    """PPI++ with one weight per coefficient, in one step from the experts' fit.

    The weights act on the influence functions. R's pspa puts them on the scores instead, so the two
    agree only for a mean.
    """

    name = "pspa"
    citation = "after Miao, Miao, Wu, Zhao and Lu (2023), arXiv:2311.14220"
    supports = EVERY_FEATURE

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        expert = find_root(sample.labelled.gold.mean())
        correction = sample.unlabelled.predicted.mean() - sample.labelled.predicted.mean()
        influence, noise = expert.influence(expert.equation), expert.influence(correction)
        omega = weights_by_term(influence, noise).clip(0, 1)
        estimate = expert.estimate(influence + omega[:, None] * noise).moved(omega * expert.shift(correction))
        return estimate.with_tuned_weights(1)

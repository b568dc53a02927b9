from typing import Literal

import numpy as np

from debiasbench import EVERY_FEATURE, Estimate, FitError, Method, Sample, find_root, weights_by_term


class PTD(Method):
    """Predict, then debias: add the gap between two fits on the predictions to the experts' fit.

    The estimate is β + ω (γ_U − γ_L). β is fitted on gold, and the γ on the unlabelled and labelled rows' predictions.
    """

    name = "ptd"
    citation = "Chen and Chen (2000), JRSS B 62(3); Kluger, Lu, Zrnic, Wang and Bates (2025)"
    supports = EVERY_FEATURE

    omega: Literal["diagonal", "identity"] = "diagonal"

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        expert = find_root(sample.labelled.gold.mean())
        if sample.is_fully_labelled:
            return expert.estimate()
        try:
            rest = find_root(sample.unlabelled.predicted.mean())
            same = find_root(sample.labelled.predicted.mean(), start=rest)
        except FitError:
            if self.omega == "identity":
                raise
            return expert.estimate()  # A gap of unbounded variance gets no weight.
        influence = expert.influence(expert.equation)
        gap = rest.influence(rest.equation) - same.influence(same.equation)
        omega = weights_by_term(influence, gap) if self.omega == "diagonal" else np.ones(len(gap))
        shift = omega * (rest.coefficients - same.coefficients)
        estimate = expert.estimate(influence + omega[:, None] * gap).moved(shift)
        return estimate.with_tuned_weights(1 if self.omega == "diagonal" else 0)

import numpy as np

from debiasbench import (
    EVERY_FEATURE,
    CrossFitter,
    Estimate,
    Feature,
    Method,
    Sample,
    extra_features,
    find_root,
    solve,
    weight_matrix,
)


class RePPI(Method):
    """Recalibrate the prediction on held-out expert rows, then weight its correction by a matrix.

    It solves L[s] + M (U[h] − L[h]) = 0, where h is the score on the recalibrated prediction at the experts' fit.
    """

    name = "reppi"
    citation = "Ji, Lei and Zrnic (2025), arXiv:2501.09731"
    supports = EVERY_FEATURE - {Feature.CLUSTERS, Feature.UNEQUAL_PROBABILITIES}

    def departure(self) -> str:
        return "It solves one equation where the paper averages three, and takes its weights from the expert rows."

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        expert = find_root(sample.labelled.gold.mean())
        if sample.is_fully_labelled:
            return expert.estimate()
        [recalibrated] = CrossFitter(sample, 3, rng, features=extra_features(sample, ["covariates"])).predict(1)
        h = expert.frozen(sample.unlabelled.scores(recalibrated))
        h_labelled = expert.frozen(sample.labelled.scores(recalibrated))
        weights = weight_matrix(expert.group_scores(sample.labelled.gold), expert.row_scores(h), sample)
        estimate = solve(expert.equation + weights @ (h.mean() - h_labelled.mean()), start=expert)
        return estimate.with_tuned_weights(len(weights))

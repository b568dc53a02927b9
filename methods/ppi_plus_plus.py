import numpy as np

from debiasbench import EVERY_FEATURE, Equation, Estimate, FitError, Method, Root, Sample, find_root, solve


class PPIPlusPlus(Method):
    """PPI with the predictions weighted by how much they help."""

    name = "ppi++"
    citation = "Angelopoulos, Duchi and Zrnic (2023), arXiv:2311.01453"
    supports = EVERY_FEATURE

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        gold = sample.labelled.gold.mean()
        if sample.is_fully_labelled:
            return solve(gold).with_diagnostics(weight=0.0)
        correction = sample.unlabelled.predicted.mean() - sample.labelled.predicted.mean()
        try:
            pilot = find_root(gold + correction)
        except FitError:
            pilot = find_root(gold)
        weight = best_weight(sample, pilot.pooled(), gold, correction)
        estimate = find_root(gold + weight * correction, start=pilot).pooled().estimate()
        return estimate.with_diagnostics(weight=weight).with_tuned_weights(1)


def best_weight(sample: Sample, pilot: Root, gold: Equation, correction: Equation) -> float:
    """The λ in [0, 1] that minimises the summed variances of the coefficients."""
    if sample.clusters is None and sample.unequal_probabilities is None:
        n, total, labelled, everywhere = sample.n_expert, sample.n_total, sample.labelled, sample.all.predicted
        gain = pilot.comovement(labelled.gold, labelled.predicted)
        cost = pilot.comovement(everywhere, everywhere) * total / (total - 1) * total / (total - n)
    else:
        noise = pilot.influence(correction)
        gain, cost = float(np.vdot(noise - pilot.influence(gold + correction), noise)), float(np.vdot(noise, noise))
    return min(max(gain / cost, 0.0), 1.0) if cost > 1e-20 * abs(gain) > 0 else 0.0

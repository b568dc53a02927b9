import numpy as np

from debiasbench import EVERY_FEATURE, Equation, Estimate, FitError, Method, Root, Sample, find_root, solve

NEGLIGIBLE = 1e-20


class PPIPlusPlus(Method):
    """PPI with the predictions weighted by how much they help.

    It solves L[s] + λ (U[ŝ] − L[ŝ]) = 0, where s is the score on gold and ŝ that on the predictions.
    """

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
        weight = power_tuning_weight(sample, pilot.pooled(), gold, correction)
        estimate = find_root(gold + weight * correction, start=pilot).pooled().estimate()
        return estimate.with_diagnostics(weight=weight).with_tuned_weights(1)


def power_tuning_weight(sample: Sample, pilot: Root, gold: Equation, correction: Equation) -> float:
    """The λ that minimises the summed variances of the coefficients.

        λ = tr(H⁻¹ Cov(s, ŝ) H⁻¹) / ((1 + n / (N − n)) tr(H⁻¹ Var(ŝ) H⁻¹)), cut to [0, 1]

    With clusters or unequal probabilities, the same ratio is taken from the units' influences.
    """
    if sample.clusters is None and sample.unequal_probabilities is None:
        n, total = sample.n_expert, sample.n_total
        predicted = sample.all.predicted
        variance = pilot.comovement(predicted, predicted) * total / (total - 1)
        gain = pilot.comovement(sample.labelled.gold, sample.labelled.predicted)
        cost = variance * total / (total - n)
    else:
        noise = pilot.influence(correction)
        of_gold = pilot.influence(gold + correction) - noise
        gain = -float(np.vdot(of_gold, noise))
        cost = float(np.vdot(noise, noise))
    if not cost > NEGLIGIBLE * abs(gain):  # Constant predictions say nothing.
        return 0.0
    return min(max(gain / cost, 0.0), 1.0)

import numpy as np

from debiasbench import (
    EVERY_FEATURE,
    Estimate,
    Method,
    Sample,
    by_unit,
    corrected_answers,
    error_rates,
    find_root,
    has_one_binary_regressor,
)


class BALS(Method):
    """Undo a binary regressor's error rates, assuming that errors depend on the true label alone."""

    name = "bals"
    citation = "Nguimkeu, Rosenman and Tennekoon (2021), as used by Bisbee and Spirling (2025)"
    supports = EVERY_FEATURE
    known_failures = dict.fromkeys(["consistency", "coverage"], "it is biased where errors depend on other variables")

    def unsupported(self, sample: Sample) -> str | None:
        if not has_one_binary_regressor(sample):
            return "needs a linear model whose only label is a binary regressor"
        return super().unsupported(sample)

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        [label] = sample.labels
        rows = sample.answered
        errors = error_rates(sample, label)
        w = corrected_answers(sample.annotation.answers[label].given, errors.rates)
        # Weighting each class's score by W gives the normal equations with ΣW in place of ΣW².
        root = find_root(rows.scores({label: w}).mean())

        # The rates are estimates too. The equation is linear in W, with ∂W/∂α = (W − 1, W)/(1 − α₀ − α₁).
        per_w = rows.scores({label: np.outer([-1, 1], np.ones(sample.n_total))})
        per_rate = np.array([root.shift((per_w * slope).mean()) for slope in w * [[-1], [1]]]).T
        influence = root.row_influence(root.equation)
        influence[:, sample.expert_rows] += per_rate @ errors.influence / (1 - errors.rates.sum())
        estimate = root.estimate(by_unit(influence, sample))
        return estimate.with_diagnostics(false_positive=errors.rates[0], false_negative=errors.rates[1])

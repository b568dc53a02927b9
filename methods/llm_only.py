import numpy as np

from debiasbench import EVERY_FEATURE, Estimate, Method, Sample, solve


class LLMOnly(Method):
    """Fit on the LLM's labels as if they were right: the uncorrected analysis."""

    name = "llm-only"
    supports = EVERY_FEATURE
    debiases = False
    uses_gold = False
    known_failures = dict.fromkeys(["consistency", "coverage"], "it takes the annotator's errors for truth")

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        return solve(sample.answered.predicted.mean())

import numpy as np

from debiasbench import EVERY_FEATURE, Estimate, Method, Sample, solve


class LLMOnly(Method):
    """Fit on the LLM's labels as if they were right: the uncorrected analysis."""

    name = "llm-only"
    supports = EVERY_FEATURE
    debiases = False
    uses_gold = False
    known_failures = dict.fromkeys(["consistency", "coverage"], "it takes the annotator's errors for truth")

    def unsupported(self, sample: Sample) -> str | None:
        if any(answers.is_rescaled for annotation in sample.annotations for answers in annotation.answers.values()):
            return "would answer on the annotator's scale, which is not the experts'"
        return super().unsupported(sample)

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        return solve(sample.answered.predicted.mean())

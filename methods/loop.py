from typing import Literal

import numpy as np
from pydantic import Field

from debiasbench import Estimate, Feature, Method, Sample, forest_imputer, least_squares_imputer, loop_estimate


class LOOP(Method):
    """In an experiment, adjust for the baseline covariates and the LLM's scores, leaving each unit out."""

    name = "loop"
    citation = "Wu and Gagnon-Bartsch (2018), Evaluation Review 42(4); Gagnon-Bartsch et al. (2023)"
    supports = frozenset({Feature.EXPERIMENT})

    imputation: Literal["least-squares", "forest"] = "least-squares"
    trees: int = Field(100, ge=10, le=10_000)

    def unsupported(self, sample: Sample) -> str | None:
        if not sample.trial:
            return "needs a randomised experiment"
        if self.annotators == "one" and all(annotation.scores is None for annotation in sample.annotations):
            return "needs an LLM's scores"
        return self.lacking_support(sample)

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        assert sample.trial
        scores = [annotation.scores for annotation in sample.annotations if annotation.scores is not None]
        impute = forest_imputer(self.trees, rng) if self.imputation == "forest" else least_squares_imputer
        return loop_estimate(sample, np.vstack([sample.trial.baseline, *scores]), impute)


class LOOPBaseline(LOOP):
    """In an experiment, adjust for the baseline covariates alone, leaving each unit out."""

    name = "loop-baseline"
    annotators = "none"
    debiases = False

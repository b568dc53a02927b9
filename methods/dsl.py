from typing import Any

import numpy as np
from pydantic import Field, field_validator

from debiasbench import (
    EVERY_FEATURE,
    CrossFitter,
    Estimate,
    ExtraFeature,
    Method,
    Sample,
    extra_features,
    make_regressor,
    solve,
    solve_splits,
)


class DSL(Method):
    """Predict gold from the LLM's label, and correct that prediction on the expert rows.

    It solves L[s] + (A − L)[g] = 0, where s is the score on gold and g that on its cross-fitted prediction.
    """

    name = "dsl"
    citation = "Egami, Hinck, Stewart and Wei (2023), NeurIPS 36"
    supports = EVERY_FEATURE

    folds: int = Field(5, ge=2, le=100)
    splits: int = Field(10, ge=1, le=1000)
    learner: Any = None  # a scikit-learn regressor or its class name; by default, the mean per answer
    features: tuple[ExtraFeature, ...] = ()

    @field_validator("learner")
    @classmethod
    def _is_regressor(cls, learner: Any) -> Any:
        make_regressor(learner)
        return learner

    def departure(self) -> str:
        return "By default it predicts gold by its mean for each answer, where R's dsl grows a random forest."

    def unsupported(self, sample: Sample) -> str | None:
        if "confidence" in self.features and all(a.confidence is None for a in sample.annotations):
            return "was asked to use a confidence, which this annotator lacks"
        return super().unsupported(sample)

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        gold = sample.labelled.gold.mean()
        if sample.is_fully_labelled:
            return solve(gold)
        features = extra_features(sample, self.features)
        learner = CrossFitter(sample, self.folds, rng, make_regressor(self.learner), features)
        return solve_splits(gold + sample.contrast.scores(values).mean() for values in learner.predict(self.splits))

"""What kind of study a question belongs to. A regression is the plain kind, and `trials` adds the other."""

from collections.abc import Mapping

import numpy as np

from debiasbench.core import defaults
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.model import Model
from debiasbench.core.records.question import Question
from debiasbench.core.records.sample import Feature, Sample
from debiasbench.questions.encoding import encode_table


class Study:
    """A regression on a table of texts. Shared code asks a study, so that it needs no branch for trials."""

    # What reports call the table's rows, and what some of them have.
    unit = "rows"
    gold = "an expert label"

    def encode(self, population: Population, model: Model) -> Sample:
        return encode_table(population, model)

    def check(self, sample: Sample) -> None:
        """Refuse a user's table that does not fit what its question declares."""

    def track(self, sample: Sample) -> str:
        """The part of the leaderboard in which the sample is ranked."""
        outcome = sample.design.model.outcome
        if outcome == "classes":
            return "multi-class"
        if Feature.LABELLED_REGRESSOR in sample.features:
            return "regressor"
        label = next(iter(sample.labels.values()), None)
        is_binary = outcome == "binary" or (outcome != "ordered" and label and label.classes)
        if not is_binary:
            return "numeric"
        return "shares" if len(sample.design.terms) == 1 else "binary"

    def default_methods(self, sample: Sample) -> list[str]:
        """The methods that `estimate` fits unless it is given some."""
        return [defaults.RECOMMENDED, *defaults.CORRECTIONS] if sample.annotation_with_answers else []

    def truth(self, sample: Sample) -> Mapping[str, float] | None:
        """For a fully labelled sample, the terms' true values in the tables of `redraw`, if those are known."""
        return None

    def redraw(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """The fully labelled table for one repetition of a benchmark."""
        return sample

    def describe(self, question: Question) -> str:
        """What reports add to the model and its formula."""
        return ""

    def score_tests(self, sample: Sample) -> dict[str, float | None]:
        """For each annotator that gives scores, the p-value of the test that they add nothing."""
        return {}

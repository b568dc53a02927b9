"""What each row's gold is likely to be before an expert has seen it, and how far it would move the coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import evaluated, find_root
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.learners.stacking import Stacker
from debiasbench.core.records.arrays import Floats, Ints, standardised
from debiasbench.core.records.labels import LabelValues, each_class
from debiasbench.core.records.sample import Annotation, Sample

TRUST = 0.7  # An annotator is taken to know a class this often, and to guess otherwise.
ERROR_SHARE = 0.6  # a number's error, in standard deviations of the annotators' mean answer
_BY_CONFIDENCE = 0.2  # how far the trust moves for an annotator's least and most confident answers
_PRIOR_LABELS = 50  # What is learnt from this many expert labels counts as much as those assumptions.
_NORMAL_POINTS = -1.35, -0.42, 0.42, 1.35  # equally likely, with a variance of one


@dataclass(frozen=True)
class Beliefs:
    values: LabelValues  # each class's probability, or the expected number
    spreads: LabelValues  # for each numeric label, the standard deviation of every row's gold

    fewest_labels: ClassVar[int] = 15  # from which anything is learnt

    @classmethod
    def assumed(cls, sample: Sample) -> "Beliefs":
        """From the annotators alone. A row is less certain where they disagree, or have little confidence."""
        annotations = sample.annotations_with_answers
        doubts = np.array([_doubts(annotation, sample.n_total) for annotation in annotations])[:, None]
        values, spreads = {}, {}
        for name, label in sample.labels.items():
            answers = np.array([annotation.values[name] for annotation in annotations])
            if label.classes:
                trust = TRUST - _BY_CONFIDENCE * doubts
                guess = 1 / len(label.classes)
                values[name] = np.mean(trust * answers + (1 - trust) * guess, axis=0)
                continue
            mean = answers.mean(axis=0)
            disagreement = standardised(answers).var(axis=0)
            variances = 1 + disagreement + doubts.mean(axis=0) / 2
            if sample.design.model.outcome == "count" and name in sample.design.outcome.labels:
                mean = np.maximum(mean, 0) + 0.1  # No group is taken to be without events.
                variances = variances * (mean + 0.5)
            values[name] = mean
            spreads[name] = ERROR_SHARE * (mean.std() or 1) * np.sqrt(variances / variances.mean())
        return cls(values, spreads)

    def taught(self, stacker: Stacker, training: Ints) -> "Beliefs":
        """After learning from the expert rows at these positions among the sample's expert rows."""
        sample = stacker.sample
        predictions = stacker.predict(training)
        weight = len(training) / (len(training) + _PRIOR_LABELS)
        values = {name: prior + weight * (predictions.fitted[name] - prior) for name, prior in self.values.items()}

        # A ridge regression of the errors' sizes, on the assumed spread and the prediction, shows where they are large.
        spreads = {}
        for name, prior in self.spreads.items():
            known = training[sample.has_gold(name)[training]]
            rows = sample.expert_rows[known]
            [sizes] = np.abs(sample.gold_values[name][:, known] - predictions.held_out[name][:, rows])
            x = standardised(np.vstack([prior, predictions.fitted[name]])).clip(-3, 3)
            gram = x[:, rows] @ x[:, rows].T + _PRIOR_LABELS * np.eye(len(x))
            slopes = np.linalg.solve(gram, x[:, rows] @ (sizes - sizes.mean()))
            relative_sizes = 1 + slopes @ x / (sizes.mean() or 1)
            learnt = predictions.spreads[name] * np.maximum(relative_sizes, 0.3)
            spreads[name] = learnt[None] if learnt.any() else prior
        return Beliefs(values, spreads)

    def fit(self, sample: Sample) -> Root:
        """The regression on all rows, with these values as their gold. A sampler weighs the rows by its influences."""
        whole = replace(
            sample,
            expert_rows=np.arange(sample.n_total),
            gold_values=self.values,
            unequal_probabilities=None,
            strata=None,
        )
        equation = whole.all.scores(self.values).mean()
        # A root's H is only within the solver's tolerance, and a change in its sixth digit would draw other rows.
        return evaluated(equation, find_root(equation).theta)

    def variances(self, sample: Sample, root: Root, terms: list[int]) -> Floats:
        """(terms, rows): the variance of each row's influence on these terms, over what its gold might be.

        With u a row's influence less that under its first possible label, this is E[u²] − E[u]².
        """
        total = np.zeros((len(terms), sample.n_total))
        for name in self.values:
            possible = self._possible_gold(sample, name)
            _, first = next(possible)
            baseline = sample.all.scores({**self.values, name: first})
            mean = np.zeros_like(total)
            for probability, gold in possible:
                u = root.bread[terms] @ root.row_scores(sample.all.scores({**self.values, name: gold}) - baseline)
                weighted = probability * u
                mean += weighted
                total += np.multiply(weighted, u, out=u)
            total -= np.square(mean, out=mean)
        return np.maximum(total, 0, out=total) / sample.n_total**2

    def _possible_gold(self, sample: Sample, name: str) -> Iterator[tuple[Floats | float, Floats]]:
        """The probability of each value that a label might have on every row, and that value."""
        values = self.values[name]
        if name not in self.spreads:
            yield from zip(values, each_class(len(values), sample.n_total), strict=True)
            return
        # A canonical score is linear in y, so two points give its variance exactly.
        points = (-1, 1) if sample.design.model.is_canonical else _NORMAL_POINTS
        seen = sample.annotation_with_answers.values[name] if sample.annotation_with_answers else values
        for point in points:
            gold = values + point * self.spreads[name]
            yield 1 / len(points), gold.clip(seen.min(), seen.max()) if sample.design.reevaluates else gold


def as_drawn_for(sample: Sample) -> Sample:
    """With any fixed effects or units' shares worked in from the annotators alone, since a draw must read no gold."""
    if sample.fixed_effects is None and sample.units is None:
        return sample
    return replace(sample, design=regrouped(sample.draw(None, np.arange(0))).design)


def _doubts(annotation: Annotation, rows: int) -> Floats:
    """From 1 on the least confident row to −1 on the most. Ranks make the scale of a confidence irrelevant."""
    if annotation.confidence is None:
        return np.zeros(rows)
    ranks = pd.Series(annotation.confidence).rank().to_numpy()
    return 1 - 2 * ((ranks - 0.5) / rows)

"""What each row's gold is likely to be before an expert has seen it, and how far it would move the coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.intervals.unseen import each_class
from debiasbench.core.learners.stacking import Stacker
from debiasbench.core.records.arrays import Floats, Ints, standardised
from debiasbench.core.records.design import LabelValues
from debiasbench.core.records.sample import Sample

TRUST = 0.7  # an annotator is taken to know a class this often, and to guess otherwise
ERROR_SHARE = 0.6  # a number's error, in standard deviations of the annotators' mean answer
_BY_CONFIDENCE = 0.2  # how far the trust moves for an annotator's least and most confident answers
_PRIOR_LABELS = 50  # what is learnt from this many expert labels counts as much as those assumptions
_NORMAL_POINTS = -1.35, -0.42, 0.42, 1.35  # equally likely, with a variance of one


@dataclass(frozen=True)
class Beliefs:
    values: LabelValues  # each class's probability, or the expected number
    spreads: LabelValues  # for each numeric label, the standard deviation of every row's gold

    fewest_labels: ClassVar[int] = 15  # from which anything is learnt

    @classmethod
    def assumed(cls, sample: Sample) -> "Beliefs":
        """From the annotators alone. A row is less certain where they disagree, or have little confidence."""
        annotations = [annotation for annotation in sample.annotations if annotation.answers]
        doubts = [np.zeros(1) if a.confidence is None else 1 - 2 * _ranks(a.confidence) for a in annotations]
        values, spreads = {}, {}
        for name, label in sample.labels.items():
            answers = np.array([annotation.values[name] for annotation in annotations])
            if label.classes:
                trusts = [TRUST - _BY_CONFIDENCE * doubt for doubt in doubts]
                guess = 1 / len(label.classes)
                own = [trust * given + (1 - trust) * guess for trust, given in zip(trusts, answers, strict=True)]
                values[name] = np.mean(own, axis=0)
                continue
            mean = values[name] = answers.mean(axis=0)
            variances = 1 + standardised(answers).var(axis=0) + sum(doubts) / len(doubts) / 2
            if sample.design.model.outcome == "count" and name in sample.design.outcome.labels:
                values[name] = mean = np.maximum(mean, 0) + 0.1  # no group is taken to be without events
                variances = variances * (mean + 0.5)
            spreads[name] = ERROR_SHARE * (mean.std() or 1) * np.sqrt(variances / variances.mean())
        return cls(values, spreads)

    def taught(self, stacker: Stacker, training: Ints) -> "Beliefs":
        """After learning from the expert rows at these positions among the sample's expert rows."""
        sample, predictions = stacker.sample, stacker.predict(training)
        rows, share = sample.expert_rows[training], len(training) / (len(training) + _PRIOR_LABELS)
        values = {name: own + share * (predictions.fitted[name] - own) for name, own in self.values.items()}
        spreads = {}
        for name, assumed in self.spreads.items():
            sizes = np.abs(sample.gold_values[name][:, training] - predictions.held_out[name][:, rows])[0]
            x = standardised(np.vstack([assumed, predictions.fitted[name]])).clip(-3, 3)
            ridge = x[:, rows] @ x[:, rows].T + _PRIOR_LABELS * np.eye(len(x))
            trend = np.linalg.solve(ridge, x[:, rows] @ (sizes - sizes.mean())) @ x / (sizes.mean() or 1)
            learnt = predictions.spreads[name] * np.maximum(1 + trend, 0.3)
            spreads[name] = learnt[None] if learnt.any() else assumed
        return Beliefs(values, spreads)

    def fit(self, sample: Sample) -> Root:
        """The regression on all rows, with these values as their gold."""
        whole = replace(sample, expert_rows=np.arange(sample.n_total), gold_values=self.values, strata=None)
        root = find_root(replace(whole, unequal_probabilities=None).all.scores(self.values).mean())
        return root.settled()  # a change in the sixth digit would draw other rows

    def variances(self, sample: Sample, root: Root, terms: list[int]) -> Floats:
        """(terms, rows): the variance of each row's influence on these terms, over what its gold might be."""
        total = np.zeros((len(terms), sample.n_total))
        for name in self.values:
            outcomes = self._outcomes(sample, name)
            first, mean = sample.all.scores({**self.values, name: next(outcomes)[1]}), np.zeros_like(total)
            for chance, outcome in outcomes:
                move = root.bread[terms] @ root.row_scores(sample.all.scores({**self.values, name: outcome}) - first)
                mean += (weighted := chance * move)
                total += np.multiply(weighted, move, out=move)
            total -= np.square(mean, out=mean)
        return np.maximum(total, 0, out=total) / sample.n_total**2

    def _outcomes(self, sample: Sample, name: str) -> Iterator[tuple[Floats | float, Floats]]:
        """What a label's gold might be on every row, each with its probability."""
        values = self.values[name]
        if name not in self.spreads:
            yield from zip(values, each_class(len(values), sample.n_total), strict=True)
            return
        points = (-1, 1) if sample.design.model.is_canonical else _NORMAL_POINTS
        known = sample.annotation_with_answers.values[name] if sample.annotation_with_answers else values
        for point in points:
            outcome = values + point * self.spreads[name]
            yield 1 / len(points), outcome.clip(known.min(), known.max()) if sample.design.reevaluates else outcome


def as_drawn_for(sample: Sample) -> Sample:
    """With any fixed effects or units' shares worked in from the annotators alone, since a draw must read no gold."""
    if sample.fixed_effects is None and sample.units is None:
        return sample
    return replace(sample, design=regrouped(sample.draw(None, np.arange(0))).design)


def _ranks(values: Floats) -> Floats:
    """From 0 to 1, so that a confidence's scale and calibration do not matter."""
    return (pd.Series(values).rank().to_numpy() - 0.5) / len(values)

"""The groups of rows over which methods average scores, and each row's weight in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasbench.core.errors import FitError, MissingClassError, listing
from debiasbench.core.records.arrays import PerRow
from debiasbench.core.records.design import Design, LabelValues, Observations
from debiasbench.core.records.equation import Frame, Scores, Summand, Weights
from debiasbench.core.records.labels import Answers, Label

_SPARE_ROWS = 10


@dataclass
class RowGroups:
    """The means L, U, A and A − L of one sample, and the data that they are means of."""

    frame: Frame
    labels: Mapping[str, Label]
    answers: Mapping[str, Answers]  # those of the first annotator

    def all(self) -> "Rows":
        return Rows(self.frame, 1 / self.frame.n_total, None, False, self)

    def labelled(self) -> "LabelledRows":
        return LabelledRows(self.frame, None, self._expert_weights, False, self)

    def unlabelled(self) -> "Rows":
        n, total = len(self.frame.expert_rows), self.frame.n_total
        if n == total:
            return self.labelled()  # so that U − L vanishes
        if total - n < len(self.frame.design.terms) + _SPARE_ROWS:
            return self.all()  # so few rows cannot show their own variance
        share = 1 / (total - n)
        if self.frame.probabilities is None:
            return Rows(self.frame, share, -share, True, self)
        return Rows(self.frame, share, -share * n * self._expert_weights, False, self)

    def contrast(self) -> "Rows":
        return Rows(self.frame, 1 / self.frame.n_total, -self._expert_weights, False, self)

    def answered(self) -> "Rows":
        answered = np.logical_and.reduce([answers.answered for answers in self.answers.values()])
        return self.all() if answered.all() else Rows(self.frame, answered / max(answered.sum(), 1), None, False, self)

    @property
    def _expert_weights(self) -> PerRow:
        """1 / (N π), which is 1 / n in a simple random sample."""
        pi, rows = self.frame.probabilities, self.frame.expert_rows
        return 1 / (max(len(rows), 1) if pi is None else pi[rows] * self.frame.n_total)

    @cached_property
    def predicted(self) -> Observations:
        return self.frame.design.observations({name: answers.values for name, answers in self.answers.items()})

    @cached_property
    def predicted_on_experts(self) -> Observations:
        return self.on_experts(self.predicted)

    @cached_property
    def gold(self) -> Observations:
        frame = self.frame
        if not len(frame.expert_rows):
            raise FitError("no row has an expert label")
        regressors = [label.name for label in frame.design.regressors.labels]
        for name, gold in frame.gold_values.items():
            is_share = frame.design.model.outcome == "number" and name not in regressors
            if self.labels[name].classes and not is_share and not (seen := gold.any(axis=1)).all():
                absent = listing(np.array(self.labels[name].class_names)[~seen])
                raise MissingClassError(f"no expert row has {name} = {absent}")
        is_part = self._expert_design is not frame.design
        return self._expert_design.observations(frame.gold_values, on_experts=is_part)

    @cached_property
    def _expert_design(self) -> Design:
        design, rows = self.frame.design, self.frame.expert_rows
        return design if len(rows) == self.frame.n_total else design.take(rows)

    def on_experts(self, data: Observations) -> Observations:
        """The expert rows of data on all rows. They share the matrices of the gold, so that kernels can merge them."""
        if self._expert_design is self.frame.design:
            return data
        return data.take(self.frame.expert_rows, self._expert_design.regressors.matrices)


@dataclass(slots=True)
class Rows(Weights):
    """A group of rows, such as `sample.unlabelled`."""

    groups: RowGroups

    @property
    def predicted(self) -> Scores:
        """ŝ: the scores with the annotator's answers in place of the labels."""
        on_all = [] if self.of_all is None else [Summand(self.groups.predicted)]
        return Scores(self, on_all, [] if self.of_experts is None else [Summand(self.groups.predicted_on_experts)])

    def scores(self, values: LabelValues) -> Scores:
        """The scores with any values in place of the labels, such as a learner's predictions."""
        return self.observed(self.frame.design.observations(values))

    def observed(self, data: Observations) -> Scores:
        """The scores on any x and y of all rows."""
        on_experts = [] if self.of_experts is None else [Summand(self.groups.on_experts(data))]
        return Scores(self, [] if self.of_all is None else [Summand(data)], on_experts)


class LabelledRows(Rows):
    """The expert rows, which alone have gold."""

    @property
    def gold(self) -> Scores:
        """s: the scores on the experts' labels."""
        return Scores(self, [], [Summand(self.groups.gold)])

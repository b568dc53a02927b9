"""The groups of rows over which methods average scores, and each row's weight in them.

With R = 1 on the n expert rows of N, each labelled with probability π:

    A, over all rows:            1 / N
    L, over the expert rows:     R / (N π)
    U, over the other rows:      (1 − n R / (N π)) / (N − n), so that A = (n/N) L + (1 − n/N) U
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasbench.core.errors import FitError, MissingClassError, listing
from debiasbench.core.records.arrays import Floats, PerRow
from debiasbench.core.records.design import Design, Observations
from debiasbench.core.records.equation import Frame, Scores, Summand, Weights
from debiasbench.core.records.labels import Answers, Label, LabelValues

_SPARE_ROWS = 10  # Fewer unlabelled rows than this beyond the number of terms cannot show their own variance.


@dataclass
class RowGroups:
    """The means L, U, A and A − L of one sample, and the data that they are means of."""

    frame: Frame
    labels: Mapping[str, Label]
    answers: Mapping[str, Answers]  # those of the first annotator

    def all(self) -> "Rows":
        return self._rows(1 / self.frame.n_total)

    def labelled(self) -> "LabelledRows":
        return LabelledRows(self.frame, None, self._expert_weights, is_two_sample=False, groups=self)

    def unlabelled(self) -> "Rows":
        n_expert = len(self.frame.expert_rows)
        n_other = self.frame.n_total - n_expert
        if not n_other:
            return self.labelled()  # U − L then vanishes.
        if n_other < len(self.frame.design.terms) + _SPARE_ROWS:
            return self.all()
        share = 1 / n_other
        if self.frame.probabilities is None:
            return self._rows(share, -share, is_two_sample=True)
        return self._rows(share, -share * n_expert * self._expert_weights)

    def contrast(self) -> "Rows":
        return self._rows(1 / self.frame.n_total, -self._expert_weights)

    def answered(self) -> "Rows":
        answered = np.logical_and.reduce([answers.answered for answers in self.answers.values()])
        return self.all() if answered.all() else self._rows(answered / max(answered.sum(), 1))

    def _rows(self, of_all: PerRow, of_experts: PerRow | None = None, is_two_sample: bool = False) -> "Rows":
        return Rows(self.frame, of_all, of_experts, is_two_sample, self)

    @property
    def _expert_weights(self) -> PerRow:
        """1 / (N π), which is 1 / n in a simple random sample."""
        frame = self.frame
        if frame.probabilities is None:
            return 1 / max(len(frame.expert_rows), 1)
        return 1 / (frame.probabilities[frame.expert_rows] * frame.n_total)

    @cached_property
    def predicted(self) -> Observations:
        return self.frame.design.observations({name: answers.values for name, answers in self.answers.items()})

    @cached_property
    def predicted_on_experts(self) -> Observations:
        return self.on_experts(self.predicted)

    @cached_property
    def gold(self) -> Observations:
        if not len(self.frame.expert_rows):
            raise FitError("no row has an expert label")
        self._check_classes()
        return self._expert_design.observations(self.frame.gold_values, on_experts=not self._is_fully_labelled)

    def on_experts(self, data: Observations) -> Observations:
        """The expert rows of data on all rows. They share the matrices of the gold, so that kernels can merge them."""
        if self._is_fully_labelled:
            return data
        return data.take(self.frame.expert_rows, self._expert_design.regressors.matrices)

    def _check_classes(self) -> None:
        """A class without an expert row has no coefficient. Only as a share does it have an estimate, which is zero."""
        design = self.frame.design
        regressors = [label.name for label in design.regressors.labels]
        for name, gold in self.frame.gold_values.items():
            is_share = design.model.outcome == "number" and name not in regressors
            if is_share or name == design.subset or not self.labels[name].classes:
                continue
            is_absent = ~gold.any(axis=1)
            if is_absent.any():
                absent = np.array(self.labels[name].class_names)[is_absent]
                raise MissingClassError(f"no expert row has {name} = {listing(absent)}")

    @property
    def _is_fully_labelled(self) -> bool:
        return len(self.frame.expert_rows) == self.frame.n_total

    @cached_property
    def _expert_design(self) -> Design:
        design = self.frame.design
        return design if self._is_fully_labelled else design.take(self.frame.expert_rows)


@dataclass(slots=True)
class Rows(Weights):
    """A group of rows, such as `sample.unlabelled`."""

    groups: RowGroups

    @property
    def predicted(self) -> Scores:
        """ŝ: the scores with the annotator's answers in place of the labels."""
        on_all = [] if self.of_all is None else [Summand(self.groups.predicted)]
        on_experts = [] if self.of_experts is None else [Summand(self.groups.predicted_on_experts)]
        return Scores(self, on_all, on_experts)

    def scores(self, values: LabelValues) -> Scores:
        """The scores with any values in place of the labels, such as a learner's predictions."""
        return self._scores(self.frame.design.observations(values))

    def with_outcome(self, y: Floats) -> Scores:
        """The scores with any y, as (1, rows) or (classes − 1, rows). No label may be among the regressors."""
        return self._scores(self.frame.design.with_outcome(y))

    def _scores(self, data: Observations) -> Scores:
        on_all = [] if self.of_all is None else [Summand(data)]
        on_experts = [] if self.of_experts is None else [Summand(self.groups.on_experts(data))]
        return Scores(self, on_all, on_experts)


class LabelledRows(Rows):
    """The expert rows, which alone have gold."""

    @property
    def gold(self) -> Scores:
        """s: the scores on the experts' labels."""
        return Scores(self, [], [Summand(self.groups.gold)])

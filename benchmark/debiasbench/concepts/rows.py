"""Groups of a sample's rows, whose scores can be averaged."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from debiasbench.concepts.arrays import Floats, PerRow
from debiasbench.concepts.design import LabelValues
from debiasbench.concepts.scores import Scores

if TYPE_CHECKING:
    from debiasbench.concepts.sample import Sample


@dataclass(slots=True)
class Rows:
    """A row's share in the group's mean is `of_all`, plus `of_experts` if it is an expert row."""

    sample: "Sample"
    of_all: PerRow | None
    of_experts: PerRow | None = None
    stratified: bool = False

    @property
    def shares(self) -> Floats:
        shares = np.full(self.sample.n_total, 0.0 if self.of_all is None else self.of_all)
        if self.of_experts is not None:
            shares[self.sample.expert_rows] += self.of_experts
        return shares

    def is_same(self, other: "Rows") -> bool:
        own, others = (self.of_all, self.of_experts), (other.of_all, other.of_experts)
        return all(a is b or np.array_equal(a, b) for a, b in zip(own, others, strict=True))  # type: ignore[arg-type]

    @property
    def predicted(self) -> Scores:
        """ŝ: the scores with the annotator's answers in place of the labels."""
        on_all = [] if self.of_all is None else self.sample.predicted_parts
        return Scores(self, on_all, [] if self.of_experts is None else self.sample.predicted_expert_parts)

    def scores(self, values: LabelValues) -> Scores:
        """The scores with any values in place of the labels, such as a learner's predictions."""
        parts = self.sample.design.parts(values)
        on_experts = [] if self.of_experts is None else self.sample.on_experts(parts)
        return Scores(self, [] if self.of_all is None else parts, on_experts)


class LabelledRows(Rows):
    @property
    def gold(self) -> Scores:
        """s: the scores on the experts' labels."""
        return Scores(self, [], self.sample.gold_parts)

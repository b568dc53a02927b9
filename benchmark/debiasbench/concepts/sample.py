"""What a researcher holds: covariates and predictions for N rows, and gold for n of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from debiasbench.concepts.arrays import Bools, Floats, Ints, PerRow, take
from debiasbench.concepts.design import Design, LabelValues
from debiasbench.concepts.labels import Answers, Label
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.question import Question
from debiasbench.concepts.rows import LabelledRows, Rows
from debiasbench.concepts.scores import Part
from debiasbench.errors import FitError, MissingClassError, listing


class Feature(Enum):
    """What a sample may have beyond a labelled outcome in a simple random sample."""

    LABELLED_REGRESSOR = "a label among the regressors"
    MULTINOMIAL = "a multinomial model"
    UNEQUAL_PROBABILITIES = "unequal labelling probabilities"
    CLUSTERS = "clusters"
    EXPERIMENT = "a randomised experiment"


@dataclass(frozen=True)
class Annotation:
    """One annotator's work on every row."""

    name: str
    answers: Mapping[str, Answers]  # by label
    confidence: Floats | None = None
    scores: Floats | None = None  # (scores, rows): predictions used as covariates in an experiment
    by_arm: Floats | None = None  # (2, rows): its predictions under control and under treatment

    def take(self, rows: Ints | None) -> "Annotation":
        answers = {label: answers.take(rows) for label, answers in self.answers.items()}
        return Annotation(
            self.name, answers, take(self.confidence, rows), take(self.scores, rows), take(self.by_arm, rows)
        )

    @property
    def values(self) -> LabelValues:
        return {label: answers.values for label, answers in self.answers.items()}


@dataclass(frozen=True)
class Trial:
    """The assignment of a randomised experiment, and its baseline covariates."""

    treated: Bools
    probability: float
    baseline: Floats  # (covariates, rows), without a constant

    def take(self, rows: Ints | None) -> "Trial":
        return Trial(take(self.treated, rows), self.probability, take(self.baseline, rows))


@dataclass(frozen=True)
class Sample:
    """Read-only, and without the unlabelled rows' gold."""

    question: Question
    design: Design
    labels: Mapping[str, Label]
    n_total: int
    expert_rows: Ints  # in ascending order
    gold_values: LabelValues  # (classes or 1, expert rows) for each label
    annotations: tuple[Annotation, ...]
    unequal_probabilities: Floats | None = None
    clusters: Ints | None = None
    origins: Ints | None = None  # in a resampled table, the row that each row is a copy of
    trial: Trial | None = None

    @property
    def n_expert(self) -> int:
        return len(self.expert_rows)

    @property
    def is_fully_labelled(self) -> bool:
        return self.n_expert == self.n_total

    @property
    def annotation(self) -> Annotation:
        """The annotator of a method that takes one."""
        return self.annotations[0]

    @property
    def annotation_with_answers(self) -> Annotation | None:
        """The first annotator that predicts the labels; in an experiment, some give scores only."""
        return next((annotation for annotation in self.annotations if annotation.answers), None)

    @cached_property
    def is_labelled(self) -> Bools:
        marked = np.zeros(self.n_total, dtype=bool)
        marked[self.expert_rows] = True
        return take(marked, None)

    @property
    def labelled_share_by_cluster(self) -> Floats:
        assert self.clusters is not None
        return np.bincount(self.clusters, self.is_labelled) / np.bincount(self.clusters)

    @property
    def labels_whole_clusters(self) -> bool:
        return self.clusters is not None and not (self.labelled_share_by_cluster % 1).any()

    @property
    def fold_units(self) -> Ints | None:
        """The groups that a learner must not split between training and prediction: clusters, or copies of a row."""
        return self.clusters if self.origins is None else self.origins

    @cached_property
    def probabilities(self) -> Floats:
        """π: each row's probability of being labelled."""
        equal = take(np.full(self.n_total, self.n_expert / self.n_total), None)
        return equal if self.unequal_probabilities is None else self.unequal_probabilities

    @property
    def all(self) -> Rows:
        """A: the plain mean."""
        return Rows(self, 1 / self.n_total)

    @property
    def labelled(self) -> LabelledRows:
        """L: the mean over the expert rows, weighted by 1/π."""
        return LabelledRows(self, None, self._expert_shares)

    @property
    def unlabelled(self) -> Rows:
        """U: the mean over the other rows. Under any π, it is what makes A = (n/N)·L + (1 − n/N)·U."""
        if self.is_fully_labelled:
            return self.labelled  # so that U − L vanishes
        share = 1 / (self.n_total - self.n_expert)
        if self.unequal_probabilities is None:
            return Rows(self, share, -share, stratified=True)
        return Rows(self, share, -share * self.n_expert * self._expert_shares)

    @property
    def contrast(self) -> Rows:
        """A − L: all rows less the expert rows. It is zero on average, whatever the predictions."""
        return Rows(self, 1 / self.n_total, -self._expert_shares)

    @property
    def _expert_shares(self) -> PerRow:
        pi = self.unequal_probabilities
        return 1 / (max(self.n_expert, 1) if pi is None else pi[self.expert_rows] * self.n_total)

    @property
    def answered(self) -> Rows:
        """The mean over the rows on which the annotator gave a label."""
        answered = np.logical_and.reduce([answers.answered for answers in self.annotation.answers.values()])
        return self.all if answered.all() else Rows(self, answered / max(answered.sum(), 1))

    @cached_property
    def predicted_parts(self) -> list[Part]:
        return self.design.parts(self.annotation.values)

    @cached_property
    def predicted_expert_parts(self) -> list[Part]:
        return self.on_experts(self.predicted_parts)

    @cached_property
    def gold_parts(self) -> list[Part]:
        if not self.n_expert:
            raise FitError("no row has an expert label")
        for name, gold in self.gold_values.items():
            if self.labels[name].classes and not (seen := gold.any(axis=1)).all():
                absent = listing(np.array(self.labels[name].class_names)[~seen])
                raise MissingClassError(f"no expert row has {name} = {absent}")
        return self._expert_design.parts(self.gold_values)

    @cached_property
    def _expert_design(self) -> Design:
        return self.design if self.is_fully_labelled else self.design.take(self.expert_rows)

    @cached_property
    def expert_matrices(self) -> dict[Matrix, Matrix]:
        """The expert rows of each of the design's matrices."""
        return dict(zip(self.design.regressors.matrices, self._expert_design.regressors.matrices, strict=True))

    def on_experts(self, parts: list[Part]) -> list[Part]:
        if self.is_fully_labelled:
            return parts
        rows, matrices = self.expert_rows, self.expert_matrices
        return [part.take(rows, matrices.get(part.matrix) or part.matrix.take(rows)) for part in parts]

    def is_on_experts(self, part: Part) -> bool:
        """Whether it leaves rows out."""
        return part.target.shape[-1] < self.n_total

    @property
    def cycled_gold(self) -> LabelValues:
        """The experts' labels repeated over all rows: valid values, for looking at the design as a whole."""
        return {name: gold[:, np.arange(self.n_total) % self.n_expert] for name, gold in self.gold_values.items()}

    @property
    def features(self) -> set[Feature]:
        present = {
            Feature.LABELLED_REGRESSOR: bool(self.design.regressors.labels),
            Feature.MULTINOMIAL: self.question.model == "multinomial",
            Feature.UNEQUAL_PROBABILITIES: self.unequal_probabilities is not None,
            Feature.CLUSTERS: self.clusters is not None,
            Feature.EXPERIMENT: self.trial is not None,
        }
        return {feature for feature, is_present in present.items() if is_present}

    def with_annotations(self, annotations: tuple[Annotation, ...]) -> "Sample":
        return replace(self, annotations=annotations)

    def draw(self, rows: Ints | None, expert_rows: Ints, probabilities: Floats | None = None) -> "Sample":
        """Take `rows` (None for all), and keep the gold of those at positions `expert_rows` among them."""
        sources = expert_rows if rows is None else rows[expert_rows]
        if not self.is_labelled[sources].all():
            raise ValueError("Only rows with gold can be drawn as expert rows.")
        gold_positions = sources if self.is_fully_labelled else np.searchsorted(self.expert_rows, sources)
        return replace(
            self,
            design=self.design.take(rows),
            n_total=self.n_total if rows is None else len(rows),
            expert_rows=take(expert_rows, None),
            gold_values={name: take(gold, gold_positions) for name, gold in self.gold_values.items()},
            annotations=tuple(annotation.take(rows) for annotation in self.annotations),
            unequal_probabilities=take(probabilities, None),
            clusters=take(self.clusters, rows),
            origins=take(self.origins, rows),
            trial=self.trial and self.trial.take(rows),
        )

"""What a researcher holds: covariates and predictions for N rows, and gold for n of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Bools, Floats, Ints, renumbered, take
from debiasbench.core.records.design import Design
from debiasbench.core.records.equation import Frame
from debiasbench.core.records.labels import Answers, Label, LabelValues
from debiasbench.core.records.question import Question
from debiasbench.core.records.rows import LabelledRows, RowGroups, Rows


class Feature(Enum):
    """What a sample may have beyond a labelled outcome in a simple random sample."""

    LABELLED_REGRESSOR = "a label among the regressors"
    MULTINOMIAL = "an outcome with several classes"
    UNEQUAL_PROBABILITIES = "unequal labelling probabilities"
    CLUSTERS = "clusters"
    WEIGHTS = "survey weights"
    SUBSET = "a subset by a label"  # Being inside it is a row's weight, so such a sample has WEIGHTS too.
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


class Arrays(NamedTuple):
    """A sample as plain arrays, for an outside library. Rows come first, and X is in the formula's own units.

    y is (rows,), or (rows, classes) for an outcome with more than two classes. A label that is missing or a
    probability enters the predicted X and y as its expectation.
    """

    X: Floats  # the n expert rows, with the experts' labels
    y: Floats
    X_predicted: Floats  # all N rows, with the annotator's answers in place of the labels
    y_predicted: Floats
    is_labelled: Bools  # marks the expert rows among all N, in the order of X
    columns: tuple[str, ...]  # the names of the columns of X


@dataclass(frozen=True)
class Sample:
    """The data that a method fits. It is read-only, and does not hold the unlabelled rows' gold."""

    question: Question
    design: Design
    labels: Mapping[str, Label]
    n_total: int
    expert_rows: Ints  # in ascending order
    gold_values: LabelValues  # (classes or 1, expert rows) for each label
    annotations: tuple[Annotation, ...]
    unequal_probabilities: Floats | None = None
    clusters: Ints | None = None
    strata: Ints | None = None  # if a fixed number of rows was labelled in each
    covariates: Floats | None = None  # (covariates, rows): known on every row, but not in the model
    groups: Mapping[str, Ints] = field(default_factory=dict)  # the columns that a sampler asked for, as codes
    origins: Ints | None = None  # in a resampled table, the row that each row is a copy of
    trial: Trial | None = None
    second_clusters: Ints | None = None  # allowed for after a method's fit, from its influences
    fixed_effects: Ints | None = None  # (effects, rows); they are absorbed before a method sees the sample
    units: Ints | None = None  # if a label's mean over each unit's documents is a regressor
    costs: Floats | None = None  # what each row costs to label, for a sampler that `uses_costs`

    @property
    def clusterings(self) -> list[Ints]:
        """None, one or two ways in which the rows are clustered."""
        return [codes for codes in (self.clusters, self.second_clusters) if codes is not None]

    @property
    def finest_clusters(self) -> Ints | None:
        """The clusters over which influences are added up. With two clusterings, those are the cells of both."""
        if self.clusters is None or self.second_clusters is None:
            return self.clusters
        return renumbered(self.clusters * (self.second_clusters.max() + 1) + self.second_clusters)

    @property
    def independent_units(self) -> Ints:
        """Each row's place among the influences: its finest cluster, or else its own position."""
        clusters = self.finest_clusters
        return np.arange(self.n_total) if clusters is None else clusters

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
    def annotations_with_answers(self) -> list[Annotation]:
        """The annotators that predict the labels. In an experiment, some give scores only."""
        return [annotation for annotation in self.annotations if annotation.answers]

    @property
    def annotation_with_answers(self) -> Annotation | None:
        """The first of those."""
        return next(iter(self.annotations_with_answers), None)

    @cached_property
    def is_labelled(self) -> Bools:
        marked = np.zeros(self.n_total, dtype=bool)
        marked[self.expert_rows] = True
        return take(marked, None)

    @property
    def inside(self) -> Floats:
        """For each expert row, 1 inside the question's subset and 0 outside it. A tie between coders is shared."""
        return np.ones(self.n_expert) if self.design.subset is None else self.gold_values[self.design.subset][1]

    def has_gold(self, label: str) -> Bools:
        """The expert rows on which this label is an expert's. Outside a subset, any valid value stands in for it."""
        return np.ones(self.n_expert, dtype=bool) if label == self.design.subset else self.inside > 0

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
        if self.unequal_probabilities is not None:
            return self.unequal_probabilities
        return take(np.full(self.n_total, self.n_expert / self.n_total), None)

    @property
    def all(self) -> Rows:
        """A: the plain mean over all rows."""
        return self._rows.all()

    @property
    def labelled(self) -> LabelledRows:
        """L: the mean over the expert rows, weighted by 1/π."""
        return self._rows.labelled()

    @property
    def unlabelled(self) -> Rows:
        """U: the mean over the other rows. Under any π, it is what makes A = (n/N)·L + (1 − n/N)·U."""
        return self._rows.unlabelled()

    @property
    def contrast(self) -> Rows:
        """A − L: all rows less the expert rows. It is zero on average, whatever the predictions."""
        return self._rows.contrast()

    @property
    def answered(self) -> Rows:
        """The mean over the rows on which the annotator gave a label."""
        return self._rows.answered()

    @cached_property
    def _rows(self) -> RowGroups:
        frame = Frame(
            self.design,
            self.n_total,
            self.expert_rows,
            self.gold_values,
            self.unequal_probabilities,
            self.clusters,
            self.strata,
        )
        return RowGroups(frame, self.labels, self.annotation.answers if self.annotations else {})

    def arrays(self) -> Arrays:
        """X, y and the first annotator's predictions as plain arrays, for a method that wraps an outside library.

        Example:
            X, y, X_predicted, y_predicted, is_labelled, columns = sample.arrays()
        """
        if Feature.WEIGHTS in self.features or (self.fixed_effects is not None and self.design.regressors.labels):
            raise FitError("plain arrays cannot hold weights, subsets, units' shares or a label among absorbed effects")

        def x_and_y(design: Design, values: LabelValues) -> tuple[Floats, Floats]:
            y = design.model_outcome(design.outcome.values(values))
            return design.regressors.columns(values).T, y.copy()

        x, y = x_and_y(self.design.take(self.expert_rows), self.gold_values)
        x_predicted, y_predicted = x_and_y(self.design, self.annotation.values)
        return Arrays(x, y, x_predicted, y_predicted, self.is_labelled, self.design.regressors.names)

    @property
    def cycled_gold(self) -> LabelValues:
        """The experts' labels repeated over all rows: valid values, for looking at the design as a whole."""
        return {name: gold[:, np.arange(self.n_total) % self.n_expert] for name, gold in self.gold_values.items()}

    @property
    def predictions_give_hessian(self) -> bool:
        """Whether H can be measured on predicted labels. A predicted number lacks the spread that H may depend on."""
        if self.design.regressors.evaluator is not None:
            return False
        numbers = {name for name, label in self.labels.items() if not label.classes}
        return not numbers or (self.design.model.is_canonical and numbers <= set(self.design.outcome.labels))

    @property
    def features(self) -> set[Feature]:
        present = {
            Feature.LABELLED_REGRESSOR: bool(self.design.regressors.labels),
            Feature.MULTINOMIAL: self.design.model.has_classes,
            Feature.UNEQUAL_PROBABILITIES: self.unequal_probabilities is not None,
            Feature.CLUSTERS: self.clusters is not None,
            Feature.WEIGHTS: self.design.weights is not None or self.design.subset is not None,
            Feature.SUBSET: self.design.subset is not None,
            Feature.EXPERIMENT: self.trial is not None,
        }
        return {feature for feature, is_present in present.items() if is_present}

    def with_annotations(self, annotations: tuple[Annotation, ...]) -> "Sample":
        return replace(self, annotations=annotations)

    def draw(
        self, rows: Ints | None, expert_rows: Ints, probabilities: Floats | None = None, strata: Ints | None = None
    ) -> "Sample":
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
            strata=take(strata, None),
            covariates=take(self.covariates, rows),
            groups={name: take(codes, rows) for name, codes in self.groups.items()},
            origins=take(self.origins, rows),
            trial=self.trial and self.trial.take(rows),
            second_clusters=take(self.second_clusters, rows),
            fixed_effects=take(self.fixed_effects, rows),
            units=take(self.units, rows),
            costs=take(self.costs, rows),
        )

"""What was analysed: the rows, the model, the coding and the annotators' agreement with the experts."""

from collections.abc import Iterator, Sequence

import numpy as np

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.diagnostics.identification import few_labelled_clusters
from debiasbench.core.errors import listing
from debiasbench.core.notes import series
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.labels import NOT_CODABLE, UNCLASSIFIED
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.documents import reliabilities
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.studies import study_of
from debiasbench.questions.subset import inside_only
from debiasbench.render.agreement import agreement_tables, describe_coders, describe_dropped
from debiasbench.render.blocks import Section, Text, p_in_words

# With fewer expert labels than either of these, published intervals are flagged.
_FEW_LABELS = 50
_FEW_LABELS_PER_TERM = 10
_MOST_COUNTED = 12  # More numbers than this are given by their range.
_FEWEST_CLUSTERS = 8  # Guarded intervals have been measured down to this many.
_INTERVALS = {
    "guarded": "guarded, so they allow for errors that the expert rows happen to lack.",
    "published": "as published. They are too narrow where the expert rows hold few of the annotator's errors.",
}


def sample_section(
    population: Population,
    sample: Sample,
    intervals: Intervals,
    notes: Sequence[str] = (),
    model: str = "",
    with_coding: bool = True,
) -> Section:
    """Describe what a result rests on. `notes` are the result's own, and `model` replaces the usual description."""
    texts = [
        Text(describe_rows(population, sample), lead="Rows:"),
        Text(model or describe_model(sample), lead="Model:"),
    ]
    labels = "; ".join(_labels_read(population))
    if labels:
        texts.append(Text(f"{labels}.", lead="Labels:"))
    codings = "; ".join(_codings(sample))
    if codings and with_coding:
        texts.append(Text(f"{codings}.", lead="Coding:"))
    texts += [Text(describe_coders(reliability), lead="Coders:") for reliability in reliabilities(population, sample)]
    texts.append(Text(_INTERVALS[intervals], lead="Intervals:"))

    p_values = [p for p in study_of(sample.question).score_tests(sample).values() if p is not None]
    if p_values:  # A table's annotators share one set of scores.
        test = f"{p_in_words(p_values[0])} in the test that they add nothing to the baseline."
        texts.append(Text(f"{test} No estimator depends on it.", lead="Scores:"))

    for note in [*_outside_answers(inside_only(population), sample), *notes, *_cautions(sample, intervals)]:
        texts.append(Text(note, lead="Note:"))
    return Section("", [*texts, *agreement_tables(agreements(sample), sample.n_total)])


def describe_rows(population: Population, sample: Sample) -> str:
    """Say how many rows were used, labelled and dropped."""
    n_rows = len(population.table)
    text = f"{n_rows:,} used, "
    if sample.n_total < n_rows:
        text += f"averaged within the {sample.n_total:,} randomised clusters, which weigh equally; "
    text += f"{sample.n_expert:,} with {study_of(sample.question).gold}"
    if population.drawn and sample.n_expert:
        text += f", drawn {population.drawn}"
    dropped = f"Dropped: {describe_dropped(population.dropped) or 'none'}."
    return " ".join([f"{text}.", *describe_subset(population, sample), dropped])


def describe_subset(population: Population, sample: Sample) -> Iterator[str]:
    """Say which rows the question is about, if not all."""
    if isinstance(population, TablePopulation) and population.row_subset:
        yield f"These are the rows where {population.row_subset}; {len(population.outside):,} others are left out."
    if sample.design.subset:
        condition = sample.question.subset
        where = f"where {condition}" if condition else f"that experts would not mark {NOT_CODABLE!r}"
        n_inside = round(sample.inside.sum())
        among = f", as {n_inside:,} of the {sample.n_expert:,} expert rows are" if sample.n_expert else ""
        yield f"The estimates are for the rows {where}{among}."


def whole_subset(population: Population) -> str:
    """The subset's conditions, on covariates and on labels."""
    of_rows = population.row_subset if isinstance(population, TablePopulation) else ""
    return " and ".join(filter(None, [of_rows, population.question.subset]))


def _labels_read(population: Population) -> Iterator[str]:
    """Count the documents with each value of a label, or give the range of many numbers. A tie counts as its first."""
    for name in population.question.labels:
        cells = Cells.read(population.table[name])
        if len(cells.meanings) > _MOST_COUNTED and not cells.words.any():
            yield f"{name!r} runs from {cells.meanings[0]:g} to {cells.meanings[-1]:g}"
        elif cells.meanings:
            counts = zip(cells.names, cells.counts, strict=True)
            yield f"{name!r} is {series([f'{listing([value])} ({count:,})' for value, count in counts])}"


def describe_model(sample: Sample, with_reading: bool = True) -> str:
    """Name the model and its formula. `with_reading` adds how its coefficients are to be read."""
    question = sample.question
    model = sample.design.model
    text = f"{model.title}, {question.formula}{study_of(question).describe(question)}{describe_errors(sample)}."
    if with_reading and model.reading:
        text += f" {model.reading}."
    return text


def describe_errors(sample: Sample) -> str:
    """Return what follows a model's name: its units, weights and clusters."""
    question = sample.question
    text = ""
    if question.unit:
        text += f"; one observation for each {question.unit!r}"
    if question.weights:
        text += f"; weighted by {question.weights!r}"
    clusters = [f"{name!r} ({n_clusters:,} clusters)" for name, n_clusters in cluster_counts(sample)]
    if clusters:
        text += f"; errors clustered by {series(clusters)}"
    return text


def cluster_counts(sample: Sample) -> list[tuple[str | None, int]]:
    """Return each column by which the errors are clustered, with its number of clusters."""
    question = sample.question
    names = [question.cluster or question.unit, question.second_cluster]
    return [(name, int(codes.max()) + 1) for name, codes in zip(names, sample.clusterings, strict=False)]


def _codings(sample: Sample) -> Iterator[str]:
    """Say how the classes of the outcome, of the regressors and of annotators' probabilities became numbers."""
    design = sample.design
    if design.model.outcome == "ordered":
        yield f"the outcome's classes rise in the order {listing(design.outcome.classes, most=20)}"
    elif design.outcome.classes:
        yield _dummy_coding("the outcome", design.outcome.classes)

    for label in design.regressors.labels:
        if label.is_number and len(label.classes) == 2:
            yield f"{label.name!r} is {label.class_names[1]} against {label.class_names[0]}"
        elif label.classes:
            yield _dummy_coding(repr(label.name), label.class_names)

    for annotation in sample.annotations:
        for name, answers in annotation.answers.items():
            label = sample.labels[name]
            if answers.levels is None and label.classes and not answers.is_rescaled:
                yield f"{annotation.name!r} is the probability of {label.class_names[label.scored_class]!r}"


def _dummy_coding(subject: str, classes: Sequence[str]) -> str:
    if len(classes) > 2:
        return f"{subject} compares {listing(classes[1:])} with the reference class {classes[0]!r}"
    return f"{subject} is 1 for {classes[1]!r} and 0 for {classes[0]!r}"


def _outside_answers(population: Population, sample: Sample) -> Iterator[str]:
    """Name each annotator's commonest answers that are none of the experts' classes."""
    for annotator, annotation in zip(population.annotators, sample.annotations, strict=True):
        for name, column in annotator.columns.items():
            answers = annotation.answers.get(name)  # A label that only enters a threshold is no longer there.
            if not answers or answers.levels is None or answers.answered.all():
                continue
            cells = Cells.read(population.table[column])
            spellings = cells.names
            known = (*sample.labels[name].classes, UNCLASSIFIED)
            outside = [spellings[place] for place in np.argsort(-cells.counts) if cells.meanings[place] not in known]
            if outside:
                yield (
                    f"{column!r} also answers {listing(outside, most=3)}, which no expert did. If that stands for "
                    "one of the experts' classes, map it with --recode. If it is a class of its own, the model "
                    "lacks it: label more rows."
                )


def _cautions(sample: Sample, intervals: Intervals) -> Iterator[str]:
    """Warn where there are too few expert labels, or too few clusters with any, for the intervals to hold."""
    n_terms = len(sample.design.terms)
    if intervals == "published" and sample.n_expert < max(_FEW_LABELS, _FEW_LABELS_PER_TERM * n_terms):
        yield f"With {sample.n_expert:,} expert labels for {n_terms:,} coefficients, intervals may be too narrow."
    n_clusters = few_labelled_clusters(sample)
    if n_clusters and (intervals == "published" or n_clusters < _FEWEST_CLUSTERS):
        yield f"With expert labels in only {n_clusters} clusters, intervals may be too narrow."

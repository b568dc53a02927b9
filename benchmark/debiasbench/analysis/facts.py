"""What was analysed: the rows, the model, the coding and the annotators' agreement with the experts."""

from collections.abc import Iterator, Sequence

import numpy as np

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.diagnostics.identification import few_labelled_clusters
from debiasbench.core.errors import listing
from debiasbench.core.notes import series
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.documents import reliabilities
from debiasbench.questions.studies import study_of
from debiasbench.render.agreement import agreement_tables, describe_coders, describe_dropped
from debiasbench.render.blocks import Block, Section, Text, p_in_words

_FEW_LABELS_PER_TERM = 10
_FEWEST_CLUSTERS = 8  # for which guarded intervals have been measured
_INTERVALS = {
    "guarded": "guarded, so they allow for errors that the expert rows happen to lack.",
    "published": "as published. They are too narrow where the expert rows hold few of the annotator's errors.",
}


def sample_section(
    population: Population,
    sample: Sample,
    intervals: Intervals,
    notes: Sequence[Text] = (),
    model: str = "",
    with_coding: bool = True,
) -> Section:
    blocks: list[Block] = [
        Text(describe_rows(population, sample), lead="Rows:"),
        Text(model or describe_model(sample), lead="Model:"),
    ]
    if codings := _codings(sample) if with_coding else []:
        blocks.append(Text(f"{'; '.join(codings)}.", lead="Coding:"))
    blocks += [Text(describe_coders(own), lead="Coders:") for own in reliabilities(population, sample)]
    blocks.append(Text(_INTERVALS[intervals], lead="Intervals:"))
    for p in study_of(sample.question).score_tests(sample).values():
        if p is not None:
            test = f"{p_in_words(p)} in the test that they add nothing to the baseline. No estimator depends on it."
            blocks.append(Text(test, lead="Scores:"))
            break  # a table's annotators share one set of scores
    blocks += [Text(text, lead="Note:") for text in _outside_answers(population, sample)]
    blocks += [*notes, *(Text(caution, lead="Note:") for caution in _cautions(sample, intervals))]
    if found := agreements(sample):
        blocks += agreement_tables(found, sample.n_total)
    return Section("", blocks)


def describe_rows(population: Population, sample: Sample) -> str:
    rows = len(population.table)
    text = f"{rows:,} used, "
    if sample.n_total < rows:
        text += f"averaged within the {sample.n_total:,} randomised clusters, which weigh equally; "
    text += f"{sample.n_expert:,} with {study_of(sample.question).gold}"
    if population.drawn and sample.n_expert:
        text += f", drawn {population.drawn}"
    return f"{text}. Dropped: {describe_dropped(population.dropped) or 'none'}."


def describe_model(sample: Sample, with_reading: bool = True) -> str:
    question = sample.question
    text = f"{sample.design.model.title}, {question.formula}{study_of(question).describe(question)}"
    text += describe_errors(sample)
    if with_reading and (reading := sample.design.model.reading):
        text += f". {reading}"
    return f"{text}."


def describe_errors(sample: Sample) -> str:
    """What follows a model's name: its units, weights and clusters."""
    question, text = sample.question, ""
    if question.unit:
        text += f"; one observation for each {question.unit!r}"
    if question.weights:
        text += f"; weighted by {question.weights!r}"
    named = zip((question.cluster or question.unit, question.second_cluster), sample.clusterings, strict=False)
    if clusters := [f"{name!r} ({codes.max() + 1:,} clusters)" for name, codes in named]:
        text += f"; errors clustered by {series(clusters)}"
    return text


def _codings(sample: Sample) -> list[str]:
    outcome = sample.design.outcome
    sentences = [_coding("the outcome", outcome.classes)] if outcome.classes else []
    if sample.design.model.outcome == "ordered":
        sentences = [f"the outcome's classes rise in the order {listing(outcome.classes, most=20)}"]
    for label in sample.design.regressors.labels:
        if label.is_number and len(label.classes) == 2:
            sentences.append(f"{label.name!r} is {label.class_names[1]} against {label.class_names[0]}")
        elif label.classes:
            sentences.append(_coding(repr(label.name), label.class_names))
    for annotation in sample.annotations:
        for name, answers in annotation.answers.items():
            if answers.levels is None and (label := sample.labels[name]).classes:
                sentences.append(f"{annotation.name!r} is the probability of {label.class_names[label.scored_class]!r}")
    return sentences


def _coding(subject: str, classes: Sequence[str]) -> str:
    if len(classes) > 2:
        return f"{subject} compares {listing(classes[1:])} with the reference class {classes[0]!r}"
    return f"{subject} is 1 for {classes[1]!r} and 0 for {classes[0]!r}"


def _outside_answers(population: Population, sample: Sample) -> Iterator[str]:
    for annotator, annotation in zip(population.annotators, sample.annotations, strict=True):
        for name, column in annotator.columns.items():
            answers = annotation.answers.get(name)  # a label that only enters a threshold is no longer there
            if answers and answers.levels is not None and not answers.answered.all():
                cells, known = Cells.read(population.table[column]), (*sample.labels[name].classes, UNCLASSIFIED)
                names = cells.names
                if outside := [names[i] for i in np.argsort(-cells.counts) if cells.meanings[i] not in known]:
                    yield (
                        f"{column!r} also answers {listing(outside, most=3)}, which no expert did. If that stands for "
                        "one of the experts' classes, map it with --recode. If it is a class of its own, the model "
                        "lacks it: label more rows."
                    )


def _cautions(sample: Sample, intervals: Intervals) -> list[str]:
    cautions = []
    if intervals == "published" and sample.n_expert < max(50, _FEW_LABELS_PER_TERM * len(sample.design.terms)):
        cautions.append(
            f"With {sample.n_expert:,} expert labels for {len(sample.design.terms):,} coefficients, "
            "intervals may be too narrow."
        )
    if (n := few_labelled_clusters(sample)) and (intervals == "published" or n < _FEWEST_CLUSTERS):
        cautions.append(f"With expert labels in only {n} clusters, intervals may be too narrow.")
    return cautions

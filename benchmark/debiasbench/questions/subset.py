"""A subset by a label, such as the posts about the economy. Being inside it is one more label, which weighs each score.

The experts and each annotator say in their own columns whether a row is inside. A row that coders marked as not codable
is outside. The formula's labels matter only inside, so they are coded, and learnt, from the rows there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, Ints, take
from debiasbench.core.records.labels import NOT_CODABLE, Answers, Label
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.documents import class_codes, counted, ratings_of
from debiasbench.questions.formula.conditions import as_formula, holds, parse_conditions
from debiasbench.questions.population import formula_of, possible_values_of
from debiasbench.questions.refusals import read_column
from debiasbench.questions.subset_votes import Ballot, annotator_votes, expert_votes, label_value

AnyPopulation = TypeVar("AnyPopulation", bound=Population)

CODABLE = "codable"  # The label of being inside, where no condition was given.


@dataclass(frozen=True)
class Subset:
    """Each row's chance of being inside, by the experts and by each annotator. It is NaN where they do not say."""

    name: str
    gold: Floats
    answers: list[Floats]
    population: Population  # The same rows, without the labels that put a row outside, or that lie on such a row.


def subset_of(population: Population) -> Subset | None:
    """Return None if the question is about every row."""
    table = population.table
    question = population.question
    uncodable = [name for name in question.labels if _has_uncodable(population, name)]
    if not (question.subset or uncodable):
        return None
    conditions = parse_conditions(question.subset, list(map(str, table.columns)))
    asked = as_formula(conditions)
    deciding = [name for name in question.labels if name in asked.columns or name in uncodable]

    ratings = {name: population.ratings.get(name) or ratings_of(read_column(table, name)) for name in question.labels}
    possible = possible_values_of(population)
    votes = {}
    for name in deciding:
        gold = Cells.read(possible.get(name, ratings[name].cells))
        has_classes = name in class_codes(population) or len(gold.meanings) == 2
        ratings[name] = counted(ratings[name], has_classes)
        answers = [read_column(table, annotator.columns[name]) for annotator in population.annotators]
        votes[name] = [expert_votes(ratings[name], has_classes), *(annotator_votes(each, gold) for each in answers)]
    ballot = Ballot(votes, table, n_sources=1 + len(population.annotators))
    for name in uncodable:
        ballot.require_codable(name)
    for condition in conditions:
        ballot.require(condition)
    gold_shares, *answer_shares = ballot.shares()
    title = question.subset or CODABLE
    if not (possible or (gold_shares > 0).any()):
        n_expert = np.count_nonzero(~np.isnan(gold_shares))
        raise InputError(f"None of the {n_expert:,} expert rows is inside the subset ({title}). Label more rows.")

    # A formula's label keeps only the cells that leave their row inside. So N/A is no class of a rate among the rest.
    inside = table.copy(deep=False)
    for name in set(question.labels) & set(formula_of(population).columns):
        is_kept = gold_shares[ratings[name].rows] != 0
        if name in deciding:
            is_kept &= ballot.passed(name, 0, len(is_kept))
            for source, annotator in enumerate(population.annotators, start=1):
                column = annotator.columns[name]
                inside[column] = _without_unused(table[column].where(ballot.passed(name, source, len(table))))
        kept = ratings[name].where(is_kept)
        ratings[name] = replace(kept, cells=_without_unused(kept.cells))
        inside[name] = ratings[name].first(table.index)
    within = replace(population, table=inside, ratings={name: ratings[name] for name in population.ratings})
    return Subset(title, gold_shares, answer_shares, within)


def inside_only(population: AnyPopulation) -> AnyPopulation:
    """The population without the labels that lie outside its question."""
    subset = subset_of(population)
    if not subset:
        return population
    return replace(population, table=subset.population.table, ratings=subset.population.ratings)


def classes_inside(population: Population, label: str, classes: Sequence[str]) -> list[str]:
    """Return those of a label's declared classes that no condition on that label alone rules out."""
    cells = Cells.read(pd.Series(classes, dtype=object))
    is_inside = cells.filled & (cells.positions_in([NOT_CODABLE]) < 0)
    for condition in parse_conditions(population.question.subset, list(map(str, population.table.columns))):
        if classes and condition.columns == (label,):
            is_inside[is_inside] = holds(condition, {label: label_value(cells, is_inside, label, condition)})
    return list(compress(classes, is_inside))


def _has_uncodable(population: Population, label: str) -> bool:
    rated = population.ratings.get(label)
    column = rated.cells if rated else population.table.get(label)
    if column is None or pd.api.types.is_numeric_dtype(column):
        return False
    return NOT_CODABLE in Cells.read(column).meanings


def _without_unused(column: pd.Series) -> pd.Series:
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def for_formula(population: Population) -> Population:
    """The population without the labels that only its subset uses."""
    question = population.question
    conditions = parse_conditions(question.subset, list(map(str, population.table.columns)))
    of_subset = set(as_formula(conditions).columns) - set(formula_of(population).columns)
    labels = tuple(name for name in question.labels if name not in of_subset)
    return replace(
        population,
        question=replace(question, labels=labels),
        annotators=[
            replace(each, columns={name: each.columns[name] for name in labels}) for each in population.annotators
        ],
        ratings={name: population.ratings[name] for name in labels if name in population.ratings},
    )


def with_subset(sample: Sample, subset: Subset) -> Sample:
    """From the sample of the formula's labels, whose expert rows are inside, to that with all expert rows."""
    _check_design(sample)
    expert_rows = np.flatnonzero(~np.isnan(subset.gold))
    _check_rows(sample, subset)
    # On the rows outside, any valid value stands in for a formula's label.
    places = np.searchsorted(sample.expert_rows, expert_rows).clip(max=sample.n_expert - 1)
    gold = {name: take(values, places) for name, values in sample.gold_values.items()}
    gold[subset.name] = _two_classes(subset.gold[expert_rows])
    annotations = [
        replace(annotation, answers={**annotation.answers, subset.name: _as_answers(shares)})
        for annotation, shares in zip(sample.annotations, subset.answers, strict=True)
    ]
    return replace(
        sample,
        question=subset.population.question,
        design=replace(sample.design, subset=subset.name),
        labels={**sample.labels, subset.name: Label(subset.name, (0.0, 1.0), ("outside", "inside"))},
        expert_rows=expert_rows,
        gold_values=gold,
        annotations=tuple(annotations),
    )


def _two_classes(shares: Floats) -> Floats:
    return np.array([1 - shares, shares])


def _as_answers(shares: Floats) -> Answers:
    answered: Bools = ~np.isnan(shares)
    are_classes = np.isin(shares[answered], (0, 1)).all()
    levels: Ints | None = np.where(answered, shares, 2).astype(np.intp) if are_classes else None
    return Answers(np.where(answered, _two_classes(shares), 0), answered, levels)


def _check_rows(sample: Sample, subset: Subset) -> None:
    """A row with a formula's label must be known to be inside, and one that is inside must have those labels."""
    if not sample.labels:
        return
    cells = read_column(subset.population.table, sample.question.labels[0])
    cells.refuse(sample.is_labelled & np.isnan(subset.gold), f"It lacks a label for {subset.name}. Fill that in.")
    cells.refuse(~sample.is_labelled & (subset.gold > 0), f"It is inside the subset ({subset.name}), so fill it in.")


def _check_design(sample: Sample) -> None:
    """Groups' means would need every row's place in the subset, and a treatment may change that place."""
    question = sample.question
    cause = "A subset by a label" if question.subset else f"Leaving out the rows that are {NOT_CODABLE!r}"
    remedy = "" if question.subset else f" To count them as a class instead, add --recode '{NOT_CODABLE}=CLASS'."
    if sample.fixed_effects is not None:
        raise InputError(f"{cause} does not go with absorbed effects. Write those as terms, as in C(firm).{remedy}")
    if question.treatment:
        raise InputError(f"{cause} may undo an experiment's randomisation. Leave out --treatment.{remedy}")
    if question.unit:
        raise InputError(f"{cause} does not go with --unit. Use --cluster, with a row for each document.{remedy}")

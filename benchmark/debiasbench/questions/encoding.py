"""From a table to a `Sample`. After this, a method needs neither pandas nor the formula."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError
from debiasbench.core.limits import check_size
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.design import Outcome
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.labels import Label, LabelValues
from debiasbench.core.records.question import Annotator
from debiasbench.core.records.sample import Annotation, Sample
from debiasbench.inputs.cells import Cells, label_with_classes
from debiasbench.questions.clustering import cluster_codes, group_codes, with_groups
from debiasbench.questions.coding import apply_references, coding_of
from debiasbench.questions.design import FormulaSample, design_of, expansion_of
from debiasbench.questions.documents import counted
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.formula.thresholds import split_thresholds
from debiasbench.questions.formula.unit_means import resolve_unit_means
from debiasbench.questions.labels import read_annotator, read_gold
from debiasbench.questions.population import formula_of, possible_values_of
from debiasbench.questions.refusals import check_covariates, check_roles, check_values, read_column
from debiasbench.questions.subset import for_formula, subset_of, with_subset


def encode_table(population: Population, model: Model) -> Sample:
    """The rows on which the question's labels are filled in become the expert rows."""
    table = population.table
    subset = subset_of(population)
    if subset:
        sample = with_subset(_encode_formula(for_formula(subset.population), model), subset)
    else:
        sample = _encode_formula(population, model)

    probabilities = None
    if population.probability:
        cells = read_column(table, population.probability)
        is_small_pilot = bool(possible_values_of(population))
        probabilities = _labelling_probabilities(cells, sample.expert_rows, is_small_pilot)
    strata = group_codes(table, population.strata) if population.strata else None
    return sample.draw(None, sample.expert_rows, probabilities, strata)


def _encode_formula(population: Population, model: Model) -> Sample:
    """The sample as if its expert rows were a simple random one."""
    table = population.table
    question = population.question
    formula = formula_of(population)
    frame = table[[name for name in formula.columns if name not in question.labels]]
    if question.unit:
        units = cluster_codes(table, question.unit)
        formula, frame = resolve_unit_means(formula, frame, question.labels, units, question.unit)
        if formula.outcome and formula.outcome in frame:  # The unit's outcome is now on each of its documents.
            table = table.assign(**{formula.outcome: frame[formula.outcome]})
    check_covariates(frame)
    check_roles(question, formula)

    # The labels and the outcome are coded from the experts' cells, or from their possible values if those are too few.
    cells = {name: read_column(table, name) for name in (*question.labels, formula.outcome) if name}
    known = possible_values_of(population)
    possible = {name: Cells.read(known[name].rename(name)) for name in question.labels if name in known}
    codings, gold = _code_variables(population, model, formula, cells, possible)
    labels = {name: codings[name] for name in question.labels}
    expert_rows = _expert_rows([cells[name] for name in labels], len(table))
    annotations = [_annotation(annotator, labels, table) for annotator in population.annotators]

    # The matrices' columns are fixed with any valid value of each label on every row.
    every_row = np.arange(len(table))
    if possible:
        valid = _cycled({name: read_gold(labels[name], possible[name]) for name in labels}, every_row)
        for name, values in valid.items():
            values[:, expert_rows] = gold[name]
        formula, labels, valid, annotations = split_thresholds(formula, frame, labels, valid, every_row, annotations)
        gold = {name: values[:, expert_rows] for name, values in valid.items()}
    else:
        formula, labels, gold, annotations = split_thresholds(formula, frame, labels, gold, expert_rows, annotations)
        valid = _cycled(gold, every_row)

    if formula.outcome is None:
        outcome = _transformed_outcome(model, expansion_of(*Evaluator.build(formula.left, frame, labels, valid)))
    else:
        outcome = _outcome(model, codings[formula.outcome], cells[formula.outcome], formula.outcome in question.labels)
    evaluator, matrices = Evaluator.build(formula.right, frame, labels, valid, model.predictors(outcome.classes))
    regressors = expansion_of(evaluator, matrices)
    del matrices  # Where rows repeat, the expansion holds far less.
    sample: Sample = FormulaSample(
        question=question,
        design=design_of(model, outcome, regressors, evaluator, formula.right),
        labels=labels,
        n_total=len(table),
        expert_rows=expert_rows,
        gold_values=gold,
        annotations=tuple(annotations),
        right_side=formula.right,
        model_spec=evaluator.spec,
    )
    sample = with_groups(sample, table, formula)
    check_values(sample, valid)
    return sample


def _code_variables(
    population: Population,
    model: Model,
    formula: ParsedFormula,
    columns: Mapping[str, Cells],
    possible: Mapping[str, Cells],
) -> tuple[dict[str, Label], dict[str, Floats]]:
    """The coding of each label and of the outcome, and each label's values on the expert rows."""

    def coding(name: str, cells: Cells) -> Label:
        if name in population.schemes:
            return population.schemes[name]
        if name in population.ratings and name in formula.equated and len(cells.meanings) > 1:
            return label_with_classes(cells)  # The mean of the codes 1 and 3 is not the class 2.
        annotators = (annotator for annotator in population.annotators if name in annotator.columns)
        answers = (read_column(population.table, annotator.columns[name]) for annotator in annotators)
        return coding_of(cells, model, formula, answers)

    given = dict(columns)
    ratings = {}
    for name, every_rating in population.ratings.items():  # A class that is always outvoted is no class of the gold.
        has_classes = bool(coding(name, Cells.read(counted(every_rating).cells)).classes)
        ratings[name] = counted(every_rating, has_classes)
        given[name] = Cells.read(ratings[name].cells)
    codings = {name: coding(name, cells) for name, cells in {**given, **possible}.items()}

    question = population.question
    if question.reference is not None:
        references = apply_references(question.reference, codings)
        if model.outcome == "ordered" and formula.outcome in references:
            raise InputError(
                f"An outcome with ordered classes has no reference class. Leave {formula.outcome!r} out of it."
            )
        codings |= references

    held = sum(len(codings[name].classes) for name in question.labels) * (1 + len(population.annotators))
    check_size(len(population.table), held, f"{held:,} classes over the experts and annotators")
    gold = {name: read_gold(codings[name], given[name]) for name in question.labels}
    gold |= {name: ratings[name].means(gold[name]) for name in ratings}
    return codings, gold


def _cycled(values: LabelValues, rows: Ints) -> dict[str, Floats]:
    """Each label's values, repeated until they fill these rows."""
    return {name: array[:, rows % array.shape[1]] for name, array in values.items()}


def _expert_rows(labels: Sequence[Cells], n_rows: int) -> Ints:
    if not labels:
        return np.arange(n_rows)
    has_any = np.logical_or.reduce([cells.filled for cells in labels])
    for cells in labels:
        cells.refuse(
            has_any & ~cells.filled,
            "An expert row needs every label, unless it lies outside a --subset.",
        )
    return np.flatnonzero(has_any)


def _transformed_outcome(model: Model, expression: Expansion) -> Outcome:
    if len(expression.names) != 1 or model.has_classes:
        raise InputError("A transformed outcome must be one number per row. Put classes in a column.")
    return Outcome(expression.in_basis(np.eye(1)))


def _outcome(model: Model, coding: Label, cells: Cells, is_label: bool) -> Outcome:
    source: str | Floats = coding.name
    if not is_label:
        cells.refuse(~cells.filled, "Fill it in, or drop the row.")
        source = read_gold(coding, cells)
    if coding.classes and coding.is_number and model.outcome == "number":
        return Outcome(source, coding=np.array([coding.classes], dtype=float))
    return Outcome(source, coding.class_names)


def _annotation(annotator: Annotator, labels: Mapping[str, Label], table: pd.DataFrame) -> Annotation:
    def numbers(columns: Sequence[str] | None) -> Floats | None:
        return np.array([_filled_with_mean(table, column) for column in columns]) if columns else None

    if annotator.name in ("all", "none"):
        raise InputError(f"Results use {annotator.name!r} for methods without one annotator. Rename that column.")
    answers = {
        name: read_annotator(labels[name], read_column(table, column)) for name, column in annotator.columns.items()
    }
    confidence = _filled_with_mean(table, annotator.confidence) if annotator.confidence else None
    return Annotation(annotator.name, answers, confidence, numbers(annotator.scores), numbers(annotator.by_arm))


def _filled_with_mean(table: pd.DataFrame, column: str) -> Floats:
    """A column's numbers, with their mean in its empty cells."""
    cells = read_column(table, column)
    numbers = cells.numbers
    cells.refuse(cells.filled & ~np.isfinite(numbers), "It must be a number.")
    if not cells.filled.any():
        raise InputError(f"Column {column!r} is empty.")
    return np.where(cells.filled, numbers, numbers[cells.filled].mean())


def _labelling_probabilities(cells: Cells, expert_rows: Ints, is_small_pilot: bool) -> Floats | None:
    """Each row's π, or None where they all equal n/N. Those of a pilot too small to code the labels stay as given."""
    values = cells.numbers
    cells.refuse(~((values > 0) & (values <= 1)), "A labelling probability must lie in (0, 1], on every row.")
    are_equal = np.allclose(values, len(expert_rows) / len(values), rtol=1e-6, atol=0)
    if not len(expert_rows) or (are_equal and not is_small_pilot):
        return None
    return values

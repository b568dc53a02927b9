"""Reading and checking the labels of a population, and choosing a model that suits them."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.labels import NOT_CODABLE, Label
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.value_labels import coded_as, match_codings
from debiasbench.questions import ambiguous_cells, plausibility
from debiasbench.questions.answers import tidy_answers
from debiasbench.questions.columns import Resolution
from debiasbench.questions.documents import counted, ratings_of
from debiasbench.questions.drawn_rows import check_marked_rows
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.other_scales import put_on_scale
from debiasbench.questions.pairing import check_filled_down, check_independent, check_shifts, check_some_agree
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.scheme import Scheme, check_schemes


def check_documents(resolution: Resolution, documents: Documents) -> None:
    """Refuse a table that marks drawn rows which have no label. A labelling folder has its own record of them."""
    options = resolution.options
    if not (options.assume_random or options.labelling):
        check_marked_rows(documents.table, resolution.labels[0])


def with_labels_read(
    population: TablePopulation, resolution: Resolution, all_ratings: Mapping[str, Ratings]
) -> TablePopulation:
    """Bring the annotators' answers into the experts' coding, and refuse labels that cannot be read as they stand."""
    table = population.table
    options = resolution.options
    written = {name: all_ratings[name].cells if all_ratings else table[name] for name in resolution.labels}
    check_schemes(written, options)
    tidy_answers(table, options)
    match_codings(table, options.labels, resolution.quantities)
    ratings = {}
    for name, given in all_ratings.items():
        kept = given.on_rows(population.kept)
        ratings[name] = replace(kept, cells=coded_as(table, kept.cells, options.labels.get(name, ())))

    for name, columns in options.labels.items():
        scheme = Scheme.of(options, name)
        gold = _codable(table[name])
        answers = [Cells.read(table[column]) for column in dict.fromkeys(columns)]
        labels = ratings.get(name) or ratings_of(gold)
        if not options.assume_clean:
            ambiguous_cells.check_filler(gold, answers)
        if not (options.assume_clean or scheme.is_declared):
            ambiguous_cells.check_spellings(*_side_by_side(labels, table, columns))
        for cells in answers:
            if not options.assume_perfect:
                check_independent(gold, cells)
            on_scale = put_on_scale(table, cells, gold, scheme.numbers, _has_classes(name, resolution))
            if not options.assume_clean:
                check_filled_down(gold, on_scale)
                check_some_agree(gold, on_scale)
                check_shifts(labels.where(_codable(labels.cells).filled), on_scale)

        if scheme.classes and resolution.outcome_kind(name) == "ordered" and gold.words.any():
            table[name] = scheme.ordered(table[name])
            if ratings:
                ratings[name] = replace(ratings[name], cells=scheme.ordered(ratings[name].cells))
    return replace(population, ratings=ratings)


def with_labels_checked(
    population: TablePopulation, resolution: Resolution, needs_every_class: bool
) -> TablePopulation:
    """Check the experts' labels that are in the question, and choose a model if none was asked for."""
    table = population.table
    ratings = population.ratings
    evidence = {}
    schemes = dict(population.schemes)
    for name, columns in resolution.options.labels.items():
        gold = Cells.read(table[name])
        answers = [Cells.read(table[column]) for column in columns]
        if needs_every_class:
            plausibility.check_declared_classes(gold, answers)
        _check_label(ratings.get(name) or ratings_of(gold), table, answers, resolution)
        check_regressor(gold, answers, resolution)
        # Each label that counts is set beside the answers on its document.
        evidence[name] = _side_by_side(counted(ratings[name]), table, columns) if ratings else (gold, answers)

        scale = Scheme.of(resolution.options, name).scale
        is_quantity = resolution.outcome_kind(name) in (None, "number") and name not in resolution.formula.equated
        if scale and is_quantity and gold.meanings and not (gold.words.any() or _has_classes(name, resolution)):
            schemes[name] = Label(name, scale=scale)
    return with_suitable_model(replace(population, schemes=schemes), resolution, evidence)


def with_suitable_model(
    population: TablePopulation, resolution: Resolution, evidence: Mapping[str, tuple[Cells, list[Cells]]]
) -> TablePopulation:
    """Unless a model was asked for, the one that suits the outcome. `evidence` has each label's values and answers."""
    outcome = resolution.formula.outcome
    if resolution.model or resolution.options.treatment or not outcome:
        return population
    is_categorical = outcome in resolution.formula.categorical
    if outcome in evidence and Scheme.of(resolution.options, outcome).scale and not is_categorical:
        model = "linear"
    else:
        values, answers = evidence.get(outcome) or (Cells.read(population.table[outcome]), [])
        model = plausibility.infer_model(values, answers, is_categorical)
    return replace(population, question=replace(population.question, model=model))


def _check_label(ratings: Ratings, table: pd.DataFrame, annotators: list[Cells], resolution: Resolution) -> None:
    """Where no scheme says what the labels can be, refuse those that are ambiguous."""
    options = resolution.options
    formula = resolution.formula
    name = str(ratings.cells.name)
    gold, answers = _side_by_side(ratings, table, options.labels[name])
    kind = resolution.outcome_kind(name)
    if _has_classes(name, resolution):
        plausibility.check_class_codes(gold)
    if Scheme.of(options, name).is_declared:
        return
    ambiguous_cells.check_unanswered(gold, Scheme.of(options, name).named)
    if options.assume_clean:
        return
    is_model_at_stake = not kind if name == formula.outcome else name in formula.right.bare | formula.categorical
    ambiguous_cells.check_marks(gold, annotators, is_model_at_stake)
    if kind == "ordered" or not _has_classes(name, resolution):
        ambiguous_cells.check_codes(gold, answers)


def check_regressor(gold: Cells, annotators: list[Cells], resolution: Resolution) -> None:
    """Refuse a label that the formula takes for a quantity, if its values look like class codes."""
    name = str(gold.column.name)
    formula = resolution.formula
    is_undeclared = name in formula.right.bare - formula.categorical and not Scheme.of(resolution.options, name).scale
    if is_undeclared and plausibility.are_class_codes(gold, annotators):
        raise InputError(
            f"The label {name!r} holds {listing(gold.names)}, which look like class codes. Write "
            f"C({quote(name)}) for one dummy for each, or I({quote(name)}) if it is a quantity."
        )


def _has_classes(name: str, resolution: Resolution) -> bool:
    """Whether the question takes a label's numbers for classes."""
    return name in resolution.formula.categorical or resolution.outcome_kind(name) in ("classes", "ordered")


def _codable(column: pd.Series) -> Cells:
    """An expert's cells, of which those that put their row outside the question count as empty."""
    cells = Cells.read(column)
    if NOT_CODABLE not in cells.meanings:
        return cells
    return Cells.read(column.mask(cells.codes == cells.meanings.index(NOT_CODABLE)))


def _side_by_side(ratings: Ratings, table: pd.DataFrame, annotators: tuple[str, ...]) -> tuple[Cells, list[Cells]]:
    """Each label that a coder gave, and the annotators' answers on its row."""
    return Cells.read(ratings.cells), [Cells.read(table[column].iloc[ratings.rows]) for column in annotators]

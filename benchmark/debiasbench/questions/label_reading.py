"""Reading and checking the labels of a population, and choosing a model that suits them."""

from collections.abc import Mapping
from dataclasses import replace

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.value_labels import coded_as, match_codings
from debiasbench.questions import plausibility
from debiasbench.questions.answers import tidy_answers
from debiasbench.questions.columns import Resolution
from debiasbench.questions.documents import check_copies, counted, likely_ids
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.scheme import check_schemes


def check_documents(resolution: Resolution, documents: Documents) -> None:
    """Refuse a table whose rows are not one document each."""
    options = resolution.options
    table = documents.table
    if not (options.id or options.assume_random or options.labelling):
        ids = [name for name in likely_ids(list(table)) if name not in options.cluster]
        compared = [] if options.cluster or options.unit else resolution.covariates + options.annotator_columns
        check_copies(table, Cells.read(table[resolution.labels[0]]).filled, ids, compared)


def with_labels_read(
    population: TablePopulation, resolution: Resolution, all_ratings: Mapping[str, Ratings]
) -> TablePopulation:
    """Refuse cells that are not on a declared scheme, and bring the annotators' answers into the experts' coding."""
    table = population.table
    annotators_by_label = resolution.options.labels
    written = {name: all_ratings[name].cells if all_ratings else table[name] for name in resolution.labels}
    check_schemes(written, resolution.options)
    tidy_answers(table, resolution.options)
    match_codings(table, annotators_by_label, resolution.quantities)
    ratings = {}
    for name, given in all_ratings.items():
        kept = given.on_rows(population.kept)
        ratings[name] = Ratings(kept.rows, coded_as(table, kept.cells, annotators_by_label.get(name, ())))
    return replace(population, ratings=ratings)


def with_labels_checked(
    population: TablePopulation, resolution: Resolution, needs_every_class: bool
) -> TablePopulation:
    """Check the experts' labels, and choose a model if none was asked for."""
    table = population.table
    ratings = population.ratings
    annotators_by_label = resolution.options.labels
    evidence = {}
    for name, columns in annotators_by_label.items():
        gold = Cells.read(table[name])
        answers = [Cells.read(table[column]) for column in columns]
        if needs_every_class:
            plausibility.check_declared_classes(gold, answers)
        _check_label(gold, Cells.read(ratings[name].cells) if ratings else gold, answers, resolution)
        check_regressor(gold, answers, resolution)
        if ratings:  # Each label that counts is set beside the answers on its document.
            counting = counted(ratings[name])
            gold = Cells.read(counting.cells)
            answers = [Cells.read(table[column].iloc[counting.rows]) for column in columns]
        evidence[name] = gold, answers
    return with_suitable_model(population, resolution, evidence)


def with_suitable_model(
    population: TablePopulation, resolution: Resolution, evidence: Mapping[str, tuple[Cells, list[Cells]]]
) -> TablePopulation:
    """Unless a model was asked for, the one that suits the outcome. `evidence` has each label's values and answers."""
    outcome = resolution.formula.outcome
    if resolution.model or resolution.options.treatment or not outcome:
        return population
    values, answers = evidence.get(outcome) or (Cells.read(population.table[outcome]), [])
    model = plausibility.infer_model(values, answers, outcome in resolution.formula.categorical)
    return replace(population, question=replace(population.question, model=model))


def _check_label(gold: Cells, ratings: Cells, annotators: list[Cells], resolution: Resolution) -> None:
    """`gold` has a cell for each row, and `ratings` one for each label that a coder gave."""
    options = resolution.options
    name = str(gold.column.name)
    kind = resolution.outcome_kind(name)
    has_classes = name in resolution.formula.categorical or kind in ("classes", "ordered")
    if has_classes:
        plausibility.check_class_codes(ratings)
    if not options.assume_clean:
        plausibility.check_strays(ratings, annotators, kind == "count")
    for answers in annotators:
        if not (options.assume_clean or has_classes):
            plausibility.check_scale(gold, answers)
        if not (options.assume_perfect or options.labelling):  # A folder's record shows that no answer was changed.
            plausibility.check_independent(gold, answers)


def check_regressor(gold: Cells, annotators: list[Cells], resolution: Resolution) -> None:
    """Refuse a label that the formula takes for a quantity, if its values look like class codes."""
    name = str(gold.column.name)
    formula = resolution.formula
    if name in formula.right.bare - formula.categorical and plausibility.are_class_codes(gold, annotators):
        raise InputError(
            f"The label {name!r} holds {listing(gold.names)}, which look like class codes. Write "
            f"C({quote(name)}) for one dummy for each, or I({quote(name)}) if it is a quantity."
        )

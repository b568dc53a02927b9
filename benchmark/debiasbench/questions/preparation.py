"""From a table's documents to its population: the complete rows, their design, and labels that are checked."""

from dataclasses import replace

import numpy as np

from debiasbench.core.adapters.dataset import Provenance
from debiasbench.core.errors import InputError
from debiasbench.core.records.question import Question
from debiasbench.inputs.cells import Cells
from debiasbench.questions.clustering import group_codes
from debiasbench.questions.columns import Resolution
from debiasbench.questions.covariates import complete_rows, only_rows, tidy_covariate
from debiasbench.questions.expert_labels import PROBABILITY, Documents, add_recorded_draw, expert_draw
from debiasbench.questions.formula.conditions import holds, joined_by_and
from debiasbench.questions.formula.unit_means import needed_by_units
from debiasbench.questions.formula.values import column_value
from debiasbench.questions.label_reading import check_documents, with_labels_checked, with_labels_read
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.option_rules import annotators_of
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.subset import inside_only

_PROVENANCE = Provenance(gold="the table's own labels", annotators="the table's own columns", licence="")


def checked_population(
    resolution: Resolution, documents: Documents, folder: LabellingFolder | None, needs_every_class: bool
) -> TablePopulation:
    """The population of a table that has expert labels."""
    check_documents(resolution, documents)
    population = complete_population(resolution, documents, folder)
    population = with_labels_read(population, resolution, documents.ratings)
    checked = with_labels_checked(inside_only(population), resolution, needs_every_class)
    return replace(population, question=checked.question, schemes=checked.schemes)


def complete_population(
    resolution: Resolution, documents: Documents, folder: LabellingFolder | None
) -> TablePopulation:
    """The documents that have every covariate, and how their expert rows were drawn. No label is read yet."""
    options = resolution.options
    formula = resolution.formula
    table = documents.table.copy(deep=False)
    needed = resolution.covariates
    if options.weights:  # A row without weight is no part of the population.
        table[options.weights] = table[options.weights].mask(Cells.read(table[options.weights]).numbers == 0)
        needed = list(dict.fromkeys([*needed, options.weights]))
    record = folder.record if folder else None
    if record:
        assert documents.places is not None
        add_recorded_draw(table, record, documents.places)
        needed.append(PROBABILITY)

    units = None
    unit_needs = []
    if options.unit:
        units = group_codes(table, options.unit)
        unit_needs = [names for names in needed_by_units(formula, resolution.labels) if names != (options.weights,)]
    table, kept, dropped = complete_rows(table, needed, formula.outcome, resolution.coded, units, unit_needs)
    if record and PROBABILITY in dropped:
        dropped[f"{' or '.join(record.settings.lacking)} at the first draw"] = dropped.pop(PROBABILITY)

    draw = expert_draw(table, options, record, Cells.read(table[resolution.labels[0]]).filled)
    population = TablePopulation(
        table,
        _question(resolution),
        annotators_of(options),
        _PROVENANCE,
        probability=draw.probability,
        strata=draw.strata,
        drawn=draw.description,
        dropped=dropped,
        parsed={options.formula: formula},
        kept=kept,
    )
    return _in_subset(population, resolution)


def _in_subset(population: TablePopulation, resolution: Resolution) -> TablePopulation:
    """Leave out the rows that a condition on covariates excludes.

    The rest keep their probabilities. Their number in each stratum is no longer fixed, so the strata go.
    """
    conditions = resolution.subset_by(labels=False)
    if not conditions:
        return population
    table = population.table
    is_inside = np.ones(len(table), dtype=bool)
    for condition in conditions:
        columns = {name: tidy_covariate(table[name], name in resolution.coded) for name in condition.columns}
        is_inside &= holds(condition, {name: column_value(column) for name, column in columns.items()})
    text = joined_by_and(conditions)
    if not is_inside.any():
        raise InputError(f"No row is inside the subset ({text}).")
    outside = np.flatnonzero(population.kept)[~is_inside]
    kept = population.kept.copy()
    kept[outside] = False
    table = only_rows(table, is_inside, resolution.covariates)
    return replace(population, table=table, kept=kept, strata=None, row_subset=text, outside=outside)


def _question(resolution: Resolution) -> Question:
    options = resolution.options
    clusters = iter(options.cluster)
    return Question(
        options.formula,
        resolution.model or "linear",
        resolution.labels,
        options.reference,
        cluster=next(clusters, None),
        second_cluster=next(clusters, None),
        treatment=options.treatment,
        treatment_probability=options.treatment_probability,
        weights=options.weights,
        unit=options.unit,
        subset=joined_by_and(resolution.subset_by(labels=True)) or None,
    )

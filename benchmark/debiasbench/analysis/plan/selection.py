"""`plan --select`: one round of rows to label, with every row's probability over all rounds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.analysis.options import PlanOptions
from debiasbench.analysis.plan.forecast import expected_std_errors
from debiasbench.analysis.plan.result import Round
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.adapters.sampler import Sampler, fixed_folds
from debiasbench.core.defaults import NEXT_ROUND
from debiasbench.core.errors import FitError, InputError, find_name
from debiasbench.core.notes import note
from debiasbench.core.progress import step
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.ids import ids_of
from debiasbench.questions import studies
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.labelling.new_round import SheetWriter
from debiasbench.questions.labelling.record import UNCOVERED
from debiasbench.questions.table_to_label import TableToLabel, Unlabelled
from debiasbench.render.table_files import joined, write_table

TO_LABEL = "to_label"

_FEW_CLUSTERS = 15


class TableToDrawFrom(TableToLabel):
    """It may have rows that its labelling folder lacks, since the round will cover them."""

    @cached_property
    def folder(self) -> LabellingFolder | None:
        folder = super().folder
        return folder and replace(folder, takes_new_rows=True)


def has_new_rows(sample: Sample) -> bool:
    """Whether some rows are newer than every round, so that the labels so far are no sample of this table."""
    return bool((sample.probabilities == UNCOVERED).any())


def find_sampler(options: PlanOptions, registry: Registry) -> Sampler:
    """The sampler that was asked for. One that can aim at terms, and has none yet, aims at those of the plan."""
    sampler = registry.resolve(Sampler, options.design or NEXT_ROUND)
    if options.cost and not sampler.uses_costs:
        raise InputError(f"The design {sampler.title} takes no account of --cost. Use --design {NEXT_ROUND}.")
    if options.terms and "term" in type(sampler).model_fields and "term" not in sampler.changed_options:
        return sampler.model_copy(update={"term": options.terms})
    return sampler


def load_to_label(
    table: TableToLabel, registry: Registry, columns: Sequence[str], shown: Sequence[str], cost: str | None = None
) -> tuple[Unlabelled, Sample]:
    """The sample has the expert labels that there are, which may be none. A sampler will read the `columns`."""
    population = table.load(registry, [*columns, *shown, *filter(None, [cost])])
    sample = studies.encode(population, columns)
    if sample.n_total != len(population.table):
        raise InputError("--select chooses rows, so it cannot be honoured where whole clusters were randomised.")
    if sample.n_expert and not has_new_rows(sample):
        table.check(sample)
    return population, replace(sample, costs=_costs(population.table, cost) if cost else None)


def _costs(table: pd.DataFrame, name: str) -> Floats:
    """Even an empty text takes a look, so a cost of zero counts as the least of the others."""
    cells = Cells.read(table[find_name("column", name, table.columns)])
    costs = cells.numbers
    cells.refuse(~(np.isfinite(costs) & (costs >= 0)), "With --cost, every row needs a number that is not negative.")
    if not costs.any():
        raise InputError(f"Every cost in {name!r} is zero.")
    return np.maximum(costs, costs[costs > 0].min())


def draw_round(
    table: TableToLabel, population: Unlabelled, sample: Sample, sampler: Sampler, options: PlanOptions
) -> Round:
    """Draw about `options.select` rows, and write them to the labelling folder, or else to `options.out`."""
    n_unlabelled = sample.n_total - sample.n_expert
    size = options.select or 0
    if not 0 < size <= n_unlabelled:
        raise InputError(f"--select must lie between 1 and the {n_unlabelled:,} unlabelled rows, not {size:,}.")
    step("Drawing rows")
    documents = population.documents
    rng = generator(options.seed, "select", sample.n_expert)
    folds = fixed_folds(sample, None if documents.places is None else documents.places[population.kept])
    try:
        with contained(f"Drawing rows with the sampler {sampler.name!r}"):
            reason = sampler.unsupported(sample)
            if reason:
                raise InputError(f"The design {sampler.title} {reason}.")
            drawn = sampler.next_round(sample, size, rng, folds)
        probabilities = drawn.probabilities
        if probabilities is None:
            probabilities = np.full(sample.n_total, len(drawn.rows) / sample.n_total)
        if has_new_rows(sample):
            _check_covered(sample, probabilities, sampler)
        forecast = _forecast(sample, probabilities)
    except FitError as failure:
        raise InputError(
            f"The model cannot be fitted on the annotators' answers ({failure}). Simplify it."
        ) from failure
    new_rows = np.setdiff1d(drawn.rows, sample.expert_rows)
    if not len(new_rows):
        raise InputError(f"The design {sampler.title} drew no row. Raise --select.")
    if sample.clusters is not None:
        _warn_of_few_clusters(sample.clusters, drawn.rows)

    # The marks have a row for every document. One that is left out of the analysis has no probability.
    marks = pd.DataFrame({TO_LABEL: 0, "probability": np.nan}, pd.RangeIndex(len(population.kept)))
    kept = np.flatnonzero(population.kept)
    marks.loc[kept[new_rows], TO_LABEL] = 1
    marks.loc[kept, "probability"] = probabilities
    if population.folder:
        assert documents.ids is not None
        selection = joined(documents.ids.to_frame(), marks)
        shuffled = replace(drawn, rows=rng.permutation(new_rows))
        writer = SheetWriter(population, options, options.show, options.overlap, options.seed)
        sheet = next(iter(writer.new_rows(sample, shuffled, sampler.title)))
    else:
        selection = _marked_table(table.whole, population.id, marks, options.out)
        sheet = None
    cost = None if sample.costs is None else float(sample.costs[new_rows].sum())
    return Round(population, sample, sampler.title, len(new_rows), selection, forecast, sheet, cost)


def _check_covered(sample: Sample, probabilities: Floats, sampler: Sampler) -> None:
    """Refuse a round that leaves a new row without a chance, and say how many labels the new rows can expect."""
    chances = probabilities[sample.probabilities == UNCOVERED]
    if chances.min() < 1000 * UNCOVERED:
        raise InputError(f"The design {sampler.title} gives some of the new rows no chance. Raise --select.")
    note(f"The table has {len(chances):,} new rows. This round covers them, with about {chances.sum():,.0f} labels.")


def _forecast(sample: Sample, probabilities: Floats) -> pd.DataFrame:
    """Each term's expected standard error with these probabilities, and with equal ones that cost as much."""
    uniform = np.full(sample.n_total, np.average(probabilities, weights=sample.costs))
    std_errors, uniform_std_errors = expected_std_errors(sample, [probabilities, uniform])
    forecast = pd.DataFrame(
        {"term": sample.design.terms, "std_error": std_errors, "uniform_std_error": uniform_std_errors}
    )
    return forecast[forecast["term"].isin(sample.design.targets)].reset_index(drop=True)


def _warn_of_few_clusters(clusters: Ints, expert_rows: Ints) -> None:
    n_labelled = len(np.unique(clusters[expert_rows]))
    if n_labelled < min(_FEW_CLUSTERS, clusters.max() / 2):
        note(
            f"The labels fall in only {n_labelled} clusters, so the intervals will be far wider than is forecast here."
        )


def _marked_table(table: pd.DataFrame, id_column: str | None, marks: pd.DataFrame, out: Path | None) -> pd.DataFrame:
    """The whole table with the marks as two more columns, which is also written to `out`."""
    if len(table) > len(marks):  # A document has a row for each coder.
        marks = marks.iloc[pd.factorize(ids_of(table[id_column]))[0]]
    names = marks.columns
    round_number = 1
    while marks.columns.isin(table.columns).any():  # An earlier round's columns stay.
        round_number += 1
        marks = marks.set_axis(names + f"_{round_number}", axis="columns")
    if out:
        write_table(table, marks, out, overwrite=None, as_text=True)
        to_label, probability = marks.columns
        note(
            f"Wrote {out}. Have experts label all {marks[to_label].sum():,} rows with {to_label} = 1, then "
            f"run estimate on it with --probability {probability}. Or use --labelling DIR, for a sheet that "
            "hides the annotators' answers from the coders."
        )
    return joined(table, marks)

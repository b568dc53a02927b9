"""Adding a round to a labelling folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from debiasbench.core.adapters.sampler import Selection
from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.sample import Sample
from debiasbench.questions.labelling.blank_sheet import blank_sheet
from debiasbench.questions.labelling.record import BEFORE, NEVER, DrawSettings, RoundRecord, digest
from debiasbench.questions.options import TableOptions
from debiasbench.questions.scheme import Scheme
from debiasbench.questions.table_to_label import Unlabelled, label_of


def write_round(
    population: Unlabelled,
    sample: Sample,
    drawn: Selection,
    design: str,
    seed: int,
    shown: Sequence[str],
    options: TableOptions,
) -> Path:
    """Write the sheet and the record. `drawn` has the new rows, in the order in which coders are to see them."""
    folder = population.folder
    table = population.documents.table
    ids = population.documents.ids
    assert folder
    assert ids is not None
    last = folder.record or _before_first_round(population, ids, has_pilot=bool(sample.n_expert))
    before = last.settings
    shown = _shown_columns(population, shown or [name for name in before.shown if name in table], str(ids.name))
    # A label of an earlier round keeps its column, or its rows would be no sample of known probabilities.
    choices = {name: label_of(name, classes) for name, classes in before.classes.items()} | population.choices

    places = population.documents.places  # Each of the table's rows has this place in the record.
    if places is None:
        places = np.arange(len(table))
    eligible = places[population.kept]
    equal_share = (sample.n_expert + len(drawn.rows)) / sample.n_total
    rows = last.rows.copy()
    rows.loc[eligible, "probability"] = equal_share if drawn.probabilities is None else drawn.probabilities
    rows.loc[eligible, "stratum"] = 0 if drawn.strata is None else drawn.strata
    rows.loc[eligible[drawn.rows], "round"] = last.number + 1

    all_rows = np.argsort(places)  # The table's rows, in the record's order.
    drawn_rows = all_rows[rows["round"].to_numpy() > BEFORE]
    cluster = population.question.cluster if _took_whole_clusters(sample, drawn.rows) else None
    scales = {name: Scheme.of(options, name).scale for name in population.choices}
    settings = replace(
        before,
        id=population.id,
        designs=[*before.designs, design],
        seeds=[*before.seeds, seed],
        coders=[*before.coders, []],
        overlaps=[*before.overlaps, 1.0],
        scales=before.scales | {name: list(scale) for name, scale in scales.items() if scale},
        kind=_kind_of_probabilities(last, drawn, len(eligible)),
        cluster=before.cluster or cluster,
        classes={name: list(label.class_names) for name, label in choices.items()},
        ordered=sorted({*before.ordered, *population.ordered}),
        digests=before.digests | {name: digest(table[name].iloc[all_rows]) for name in population.used},
        shown={name: digest(table[name].iloc[drawn_rows]) for name in sorted({*shown, *before.shown}) if name in table},
    )

    new_rows = np.flatnonzero(population.kept)[drawn.rows]
    cells = pd.DataFrame({ids.name: ids.array[new_rows], **{name: table[name].array[new_rows] for name in shown}})
    path = folder.write(RoundRecord(settings, rows), blank_sheet(cells, choices))

    asked = [f"{name!r} ({listing(label.class_names) or 'a number'})" for name, label in choices.items()]
    hint = "" if shown else " The sheet has ids only; --show adds the texts."
    note(
        f"Wrote {path}. Have experts fill in {' and '.join(asked)} on all {len(new_rows):,} rows, and save their "
        f"sheets in that folder. Then give --labelling {folder.path} to estimate.{hint}"
    )
    return path


def _before_first_round(population: Unlabelled, ids: pd.Series, has_pilot: bool) -> RoundRecord:
    """Return the record that the first round adds to. It has any labels of the table, also those on dropped rows."""
    rows = pd.DataFrame({"id": ids.array, "round": NEVER, "probability": np.nan, "stratum": 0})
    for ratings in population.documents.ratings.values():
        rows.loc[ratings.rows, "round"] = BEFORE
    settings = DrawSettings(
        id=population.id,
        designs=[],
        seeds=[],
        coders=[],
        overlaps=[],
        kind="equal",
        has_pilot=has_pilot,
        earlier=population.earlier,
        cluster=None,
        lacking=list(population.dropped),
        classes={},
        scales={},
        ordered=[],
        digests={},
        shown={},
    )
    return RoundRecord(settings, rows)


def _kind_of_probabilities(
    last: RoundRecord, drawn: Selection, n_eligible: int
) -> Literal["equal", "strata", "unequal"]:
    if last.number and last.rows["probability"].count() != n_eligible:  # Some rows had a chance earlier, but not now.
        return "unequal"
    if drawn.strata is not None:
        return "strata"
    return "equal" if drawn.probabilities is None else "unequal"


def _took_whole_clusters(sample: Sample, new_rows: Ints) -> bool:
    """Whether the new rows complete every cluster that they are in, some cluster has several, and some is left."""
    if sample.clusters is None:
        return False
    unlabelled = np.bincount(sample.clusters, ~sample.is_labelled)
    taken = np.bincount(sample.clusters[new_rows], minlength=len(unlabelled))
    completes_each = (taken == unlabelled)[taken > 0].all()
    return bool(completes_each and taken.max() > 1 and taken.sum() < unlabelled.sum())


def _shown_columns(population: Unlabelled, names: Sequence[str], id_column: str) -> list[str]:
    """Return the columns to show to coders, and refuse any that would sway them.

    An expert who sees an annotator's answer leans toward it, which hides the errors that are to be corrected.
    """
    columns = [find_name("column", name, population.documents.table.columns) for name in names]
    shown = [name for name in dict.fromkeys(columns) if name != population.id]
    hidden = {*population.choices, population.probability}
    for annotator in population.annotators:
        hidden |= {*annotator.columns.values(), annotator.confidence, *annotator.scores}
    telling = [name for name in shown if name in hidden]
    if telling:
        raise InputError(f"--show would let coders see {listing(telling)}, which would sway them. Leave that out.")
    if id_column.casefold() in map(str.casefold, [*shown, *population.choices]):
        raise InputError(f"The sheet would have two columns called {id_column!r}. Name the documents' ids with --id.")
    return shown

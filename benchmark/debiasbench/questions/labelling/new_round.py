"""Adding a round to a labelling folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.adapters.sampler import Selection
from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.sample import Sample
from debiasbench.questions.labelling.blank_sheet import blank_sheet
from debiasbench.questions.labelling.record import BEFORE, NEVER, DrawSettings, RoundRecord, digest
from debiasbench.questions.table_to_label import Unlabelled, label_of


def write_round(
    population: Unlabelled, sample: Sample, drawn: Selection, design: str, seed: int, shown: Sequence[str]
) -> Path:
    """Write the sheet and the record. `drawn` has the new rows, in the order in which coders are to see them."""
    documents, folder = population.documents, population.folder
    assert folder
    assert documents.ids is not None
    table, ids, last = documents.table, documents.ids, folder.record
    shown = _shown(population, shown or [c for c in (last.settings.shown if last else ()) if c in table], str(ids.name))
    # A label of an earlier round keeps its column, or its rows would be no sample of known probabilities.
    choices = {name: label_of(name, own) for name, own in (last.settings.classes if last else {}).items()}
    choices |= population.choices
    by_cluster = _took_whole_clusters(sample, drawn.rows)
    places = np.arange(len(table)) if documents.places is None else documents.places
    own, order = places[population.kept], np.argsort(places)
    fresh = {"id": ids.array, "round": NEVER, "probability": np.nan, "stratum": 0}
    rows = last.rows.copy() if last else pd.DataFrame(fresh)
    if not last:  # labels on dropped rows are the pilot's too
        rows.loc[np.concatenate([ratings.rows for ratings in documents.ratings.values()]), "round"] = BEFORE
    covers_all = not last or rows["probability"].notna().sum() == len(own)
    equal = (sample.n_expert + len(drawn.rows)) / sample.n_total
    rows.loc[own, "probability"] = equal if drawn.probabilities is None else drawn.probabilities
    rows.loc[own, "stratum"] = 0 if drawn.strata is None else drawn.strata
    rows.loc[own[drawn.rows], "round"] = last.number + 1 if last else 1
    seen, checked = order[rows["round"].to_numpy() > BEFORE], {*shown, *(last.settings.shown if last else ())}
    digests = {name: digest(table[name].iloc[order]) for name in population.used}
    is_unequal = not covers_all or (drawn.probabilities is not None and drawn.strata is None)
    settings = DrawSettings(
        id=population.id,
        designs=[*(last.settings.designs if last else ()), design],
        seeds=[*(last.settings.seeds if last else ()), seed],
        kind="unequal" if is_unequal else "equal" if drawn.strata is None else "strata",
        has_pilot=last.settings.has_pilot if last else bool(sample.n_expert),
        earlier=last.settings.earlier if last else population.earlier,
        cluster=(last and last.settings.cluster) or (population.question.cluster if by_cluster else None),
        lacking=last.settings.lacking if last else list(population.dropped),
        classes={name: list(label.class_names) for name, label in choices.items()},
        ordered=sorted({*population.ordered, *(last.settings.ordered if last else ())}),
        digests=(last.settings.digests if last else {}) | digests,
        shown={name: digest(table[name].iloc[seen]) for name in sorted(checked) if name in table},
    )
    new = np.flatnonzero(population.kept)[drawn.rows]
    cells = pd.DataFrame({ids.name: ids.array[new], **{name: table[name].array[new] for name in shown}})
    path = folder.write(RoundRecord(settings, rows), blank_sheet(cells, choices))
    asked = [f"{name!r} ({listing(label.class_names) or 'a number'})" for name, label in choices.items()]
    note(
        f"Wrote {path}. Have experts fill in {' and '.join(asked)} on all {len(new):,} rows, and save their sheets in "
        f"that folder. Then give --labelling {folder.path} to estimate."
        + " The sheet has ids only; --show adds the texts."
        * (not shown)
    )
    return path


def _took_whole_clusters(sample: Sample, new: Ints) -> bool:
    """Whether the new rows complete every cluster that they are in, and some have several."""
    if sample.clusters is None:
        return False
    left = np.bincount(sample.clusters, ~sample.is_labelled)
    taken = np.bincount(sample.clusters[new], minlength=len(left))
    return bool((taken == left)[taken > 0].all() and taken.max() > 1 and taken.sum() < left.sum())


def _shown(population: Unlabelled, names: Sequence[str], id_column: str) -> list[str]:
    """An expert who sees an annotator's answer leans toward it, which hides the errors that are to be corrected."""
    table = population.documents.table
    shown = [
        name for name in dict.fromkeys(find_name("column", n, table.columns) for n in names) if name != population.id
    ]
    hidden = {c for a in population.annotators for c in (*a.columns.values(), a.confidence, *a.scores)}
    if telling := [name for name in shown if name in {*hidden, *population.choices, population.probability}]:
        raise InputError(f"--show would let coders see {listing(telling)}, which would sway them. Leave that out.")
    if id_column.casefold() in (name.casefold() for name in (*shown, *population.choices)):
        raise InputError(f"The sheet would have two columns called {id_column!r}. Name the documents' ids with --id.")
    return shown

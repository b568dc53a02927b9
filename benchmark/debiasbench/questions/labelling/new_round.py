"""Adding to a labelling folder: a round of new rows, a further label on the same rows, or a sheet of disagreements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from debiasbench.core.adapters.sampler import Selection
from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import note, series
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.labels import Label
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator
from debiasbench.questions.documents import disagreements
from debiasbench.questions.labelling.blank_sheet import blank_sheet
from debiasbench.questions.labelling.coders import assign, check_names
from debiasbench.questions.labelling.filled_sheets import DISPUTED, RESOLVE
from debiasbench.questions.labelling.record import (
    BEFORE,
    NEVER,
    SAME_ROWS,
    UNCOVERED,
    DrawSettings,
    RoundRecord,
    digest,
)
from debiasbench.questions.options import TableOptions, distinct_names
from debiasbench.questions.scheme import Scheme
from debiasbench.questions.table_to_label import Unlabelled, label_of

Written = dict[Path, int]  # Each new sheet, with its number of rows.


@dataclass(frozen=True)
class SheetWriter:
    population: Unlabelled
    options: TableOptions
    show: Sequence[str]
    overlap: float | None
    seed: int

    def new_rows(self, sample: Sample, drawn: Selection, design: str) -> Written:
        """Write a round. `drawn` has the new rows, in the order in which coders are to see them."""
        population = self.population
        last = self._last_record(has_pilot=bool(sample.n_expert))
        eligible = self._places[population.kept]
        equal_share = (sample.n_expert + len(drawn.rows)) / sample.n_total
        rows = last.with_new_rows(self._ids.iloc[np.argsort(self._places)])
        rows.loc[eligible, "probability"] = equal_share if drawn.probabilities is None else drawn.probabilities
        _leave_uncovered(rows, self._places[population.outside])
        rows.loc[eligible, "stratum"] = 0 if drawn.strata is None else drawn.strata
        rows.loc[eligible[drawn.rows], "round"] = last.number + 1

        before = last.settings
        cluster = population.question.cluster if _took_whole_clusters(sample, drawn.rows) else None
        lacking = [name for name in population.dropped if name in population.documents.table]
        has_grown = len(rows) > len(last.rows)
        settings = replace(
            before,
            kind=_kind_of_probabilities(last, drawn, len(eligible)),
            cluster=before.cluster or cluster,
            lacking=list(dict.fromkeys([*before.lacking, *lacking])) if has_grown else before.lacking,
            digests={} if has_grown else before.digests,  # Those of the columns that the table still has are made anew.
        )
        # A label of an earlier round keeps its column, or its rows would be no sample of known probabilities.
        choices = {name: label_of(name, classes) for name, classes in before.classes.items()} | population.choices
        new_rows = np.flatnonzero(population.kept)[drawn.rows]
        return self._write_round(RoundRecord(settings, rows), design, new_rows, choices)

    def same_rows(self) -> Written:
        """Write a round that draws no row, and asks for the new labels on all rows so far."""
        folder = self.population.folder
        assert folder
        assert folder.record
        choices = {name: label for name, label in self.population.choices.items() if not folder.has_asked(name)}
        if not choices:
            raise InputError(
                f"--same-rows asks for a further label, but {folder.path} has {listing(self.population.choices)} "
                "already. Name the new one with --label."
            )
        drawn = np.argsort(self._places)[folder.record.rows["round"].to_numpy() > NEVER]
        shuffled = generator(self.seed, SAME_ROWS, folder.record.number).permutation(drawn)
        return self._write_round(folder.record, SAME_ROWS, shuffled, choices)

    def disagreements(self) -> Written:
        """Write a sheet of the rows on which the coders differ and that have no final label, if there are any."""
        population = self.population
        folder = population.folder
        assert folder
        disputed = {name: disagreements(population.documents.ratings[name]) for name in population.choices}
        given = pd.DataFrame({name + DISPUTED: labels for name, labels in disputed.items() if len(labels)})
        if given.empty:
            return {}
        rows = generator(self.seed, RESOLVE).permutation(given.index.to_numpy())
        cells = pd.concat([self._cells(rows), given.loc[rows].reset_index(drop=True)], axis="columns")
        choices = {name: label for name, label in population.choices.items() if len(disputed[name])}
        taken = {path.stem for path in folder.sheets}
        stem = next(f"{RESOLVE}{number}" for number in count(1) if f"{RESOLVE}{number}" not in taken)
        path = folder.path / f"{stem}.xlsx"
        folder.write({path.name: blank_sheet(cells, choices)})
        note(
            f"Wrote {path}. Have the {len(rows):,} disagreements settled in {series(list(map(repr, choices)))}, and "
            "save the sheet in that folder. Its labels are final."
        )
        return {path: len(rows)}

    def _write_round(self, record: RoundRecord, design: str, rows: Ints, choices: Mapping[str, Label]) -> Written:
        """Add the round to the `record`'s settings, and write that with a sheet of these rows for each coder."""
        population = self.population
        table = population.documents.table
        folder = population.folder
        assert folder
        before = record.settings
        coders, overlap = self._coders(before)
        cells = self._cells(rows)
        shown = cells.columns[1:]

        all_rows = np.argsort(self._places)  # The table's rows, in the record's order.
        drawn_rows = all_rows[record.rows["round"].to_numpy() > BEFORE]
        earlier = folder.record.settings.digests if folder.record else {}
        used = [name for name in (*population.used, *earlier) if name in table]
        digests = {name: digest(table[name].iloc[all_rows]) for name in used}
        ever_shown = sorted({*shown, *before.shown} & set(table))
        shown_digests = {name: digest(table[name].iloc[drawn_rows]) for name in ever_shown}
        classes = {name: list(label.class_names) for name, label in choices.items()}
        declared = {name: Scheme.of(self.options, name).scale for name in population.choices}
        scales = {name: list(scale) for name, scale in declared.items() if scale}
        settings = replace(
            before,
            id=population.id,
            designs=[*before.designs, design],
            seeds=[*before.seeds, self.seed],
            coders=[*before.coders, coders],
            overlaps=[*before.overlaps, overlap],
            classes=before.classes | classes,
            scales=before.scales | scales,
            ordered=sorted({*before.ordered, *population.ordered}),
            digests=before.digests | digests,
            shown=shown_digests,
        )
        record = replace(record, settings=settings)

        files = {record.name: record.content()}
        written = {}
        rng = generator(self.seed, "coders", record.number)
        for coder, is_theirs in assign(len(rows), coders, overlap, rng).items():
            name = f"round-{record.number}-{coder}".removesuffix("-") + ".xlsx"
            files[name] = blank_sheet(cells[is_theirs], choices)
            written[folder.path / name] = int(is_theirs.sum())
        folder.write(files)

        asked = [f"{name!r} ({listing(label.class_names) or 'a number'})" for name, label in choices.items()]
        sheets = series([f"{path} ({n_rows:,} rows)" for path, n_rows in written.items()])
        hint = "" if len(shown) else " The sheet has ids only; --show adds the texts."
        note(
            f"Wrote {sheets}. Have experts fill in {' and '.join(asked)} on every row, and save their sheets in "
            f"that folder. Then give --labelling {folder.path} to estimate.{hint}"
        )
        return written

    def _coders(self, before: DrawSettings) -> tuple[list[str], float]:
        """This round's coders and their overlap. Each is by default that of the round before."""
        coders = list(distinct_names(self.options.coder_names)) or next(reversed(before.coders), [])
        check_names(coders)
        if self.overlap is None:
            return coders, next(reversed(before.overlaps), 1.0)
        if len(coders) < 2:
            raise InputError("--overlap is the share of rows that several coders label. Name each with --coder.")
        return coders, self.overlap

    @property
    def _ids(self) -> pd.Series:
        assert self.population.documents.ids is not None
        return self.population.documents.ids

    @property
    def _places(self) -> Ints:
        """Each of the table's rows has this place in the record."""
        places = self.population.documents.places
        return np.arange(len(self._ids)) if places is None else places

    def _cells(self, rows: Ints) -> pd.DataFrame:
        """The ids of these rows, and the columns to show. By default those are the ones of the earlier rounds."""
        table = self.population.documents.table
        record = self.population.folder.record if self.population.folder else None
        earlier = [name for name in record.settings.shown if name in table] if record else []
        shown = _shown_columns(self.population, self.show or earlier, str(self._ids.name))
        return pd.DataFrame(
            {self._ids.name: self._ids.array[rows], **{name: table[name].array[rows] for name in shown}}
        )

    def _last_record(self, has_pilot: bool) -> RoundRecord:
        """The record that a round adds to. Before the first, it has the table's labels, also those on dropped rows."""
        population = self.population
        if population.folder and population.folder.record:
            return population.folder.record
        rows = pd.DataFrame({"id": self._ids.array, "round": NEVER, "probability": np.nan, "stratum": 0})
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


def _leave_uncovered(rows: pd.DataFrame, outside: Ints) -> None:
    """The rows outside a round's subset keep what chance they had. Those with none wait for a round, as new rows do."""
    waiting = outside[rows["probability"].isna().to_numpy()[outside]]
    if (rows["round"].to_numpy()[waiting] == BEFORE).any():
        raise InputError(
            "The table has labels outside --subset, whose probabilities this round would not record. Draw the folder's "
            "first round without it."
        )
    rows.loc[waiting, "probability"] = UNCOVERED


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

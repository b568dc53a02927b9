"""Joining a labelling folder to the table that its rows were drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells, meaning
from debiasbench.questions.labelling.filled_sheets import read_sheets, sheet_files
from debiasbench.questions.labelling.record import BEFORE, NEVER, RoundRecord, digest, is_same

ROW = "row"  # the sheets' column of ids, if the table has none


@dataclass(frozen=True)
class LabellingFolder:
    path: Path
    record: RoundRecord | None  # None before the first round
    sheets: list[Path]

    @classmethod
    def open(cls, path: Path, data: object) -> "LabellingFolder":
        if path.exists() and not path.is_dir():
            raise InputError(f"--labelling takes a folder, but {path} is a file.")
        return cls(path, RoundRecord.latest(path), sheet_files(path, data))

    def match(self, table: pd.DataFrame, ids: pd.Series) -> Ints:
        """Each row's place in the record. The table may have been sorted or given further columns, but no more."""
        assert self.record
        recorded, settings = pd.Index(self.record.rows["id"]), self.record.settings
        places, cause = recorded.get_indexer(ids), f"The table has changed since round {self.record.number} was drawn"
        if (places < 0).any() or len(places) != len(recorded):
            changes = {"new": ids[places < 0], "gone": recorded.difference(ids)}
            said = [f"{len(own):,} rows are {how} ({listing(own, most=3)})" for how, own in changes.items() if len(own)]
            raise InputError(
                f"{cause}: {' and '.join(said)}. The probabilities in {self.path} hold for the earlier table, so use "
                "that one."
            )
        order = np.argsort(places)
        drawn = order[self.record.rows["round"].to_numpy() > BEFORE]
        for digests, rows in (settings.digests, order), (settings.shown, drawn):
            for name in digests.keys() & set(table):
                if not is_same(digest(table[name].iloc[rows]), digests[name]):
                    order_matters = "" if settings.id else " The draw had no --id, so the rows must keep their order."
                    raise InputError(
                        f"{cause}: column {name!r} holds other values.{order_matters} Use the earlier table, or give "
                        "the changed column a new name if its rows are still the same documents."
                    )
        return places

    def ratings(
        self, table: pd.DataFrame, places: Ints, own: Mapping[str, Ratings], coders: Mapping[str, Sequence[str]]
    ) -> dict[str, Ratings]:
        """The sheets' labels, together with the table's `own`. Every drawn row must have one, and no other row."""
        assert self.record
        ids, rounds = self.record.rows["id"].iloc[places], self.record.rows["round"].to_numpy()[places]
        drawn = pd.Series(np.flatnonzero(rounds > BEFORE), pd.Index(ids[rounds > BEFORE]))
        columns = {name: list(dict.fromkeys([name, *coders.get(name, ())])) for name in own}
        found = {}
        settings = self.record.settings
        shown = table.iloc[drawn.to_numpy()][[name for name in settings.shown if name in table]]
        sheets_by_label, seen = read_sheets(self.sheets, settings.id or ROW, drawn, columns, shown)
        if absent := {c for name, own in coders.items() for c in own if c != name} - seen - set(table):
            raise InputError(f"--coders names {listing(sorted(absent))}, but no sheet has that column, nor the table.")
        for name, sheets in sheets_by_label.items():
            if (is_extra := rounds[own[name].rows] == NEVER).any():
                extra = listing(ids.iloc[own[name].rows[is_extra]])
                raise InputError(
                    f"The table has {name!r} on rows that were not drawn: {extra}. "
                    "Their probabilities are unknown, so empty those cells."
                )
            _note_twins(sheets)
            found[name] = _with_own(Ratings.joined(sheets), own[name]) if sheets else own[name]
            if len(blank := np.setdiff1d(np.flatnonzero(rounds > NEVER), found[name].rows)):
                raise self._blank(name, ids.iloc[blank], int(rounds[blank].min()), rounds)
            if name in settings.ordered:
                found[name] = _in_order(found[name], settings.classes[name])
        return found

    def _blank(self, name: str, ids: pd.Series, number: int, rounds: Ints) -> InputError:
        if number == BEFORE:
            return InputError(f"The table has lost its labels in {name!r} for {listing(ids)}. Restore them.")
        read = listing(path.name for path in self.sheets) or "none"
        untouched = len(ids) == int((rounds == number).sum()) and number == int(rounds.max())
        redraw = f" To draw this round again instead, delete its sheet and record from {self.path}." * untouched
        return InputError(
            f"{len(ids):,} drawn rows are blank in {name!r}, from round {number} on: {listing(ids, most=5)}. Leaving "
            f"them out would bias the result, since coders skip the hard ones. Have them labelled, and save the sheet "
            f"in {self.path} as .xlsx or .csv. Sheets found: {read}.{redraw}"
        )

    def write(self, record: RoundRecord, sheet: bytes) -> Path:
        """Add a round. No file is ever replaced."""
        files = {self.path / record.name: record.content(), self.path / f"round-{record.number}.xlsx": sheet}
        if taken := [path for path in files if path.exists()]:
            raise InputError(f"{taken[0]} exists, and is never overwritten. Rename it, or name another --labelling.")
        self.path.mkdir(parents=True, exist_ok=True)
        written = []
        try:
            for path, content in files.items():
                with path.open("xb") as file:
                    written.append(path)
                    file.write(content)
        except BaseException:
            for path in written:
                path.unlink()
            raise
        return written[-1]


def _in_order(ratings: Ratings, classes: Sequence[str]) -> Ratings:
    """Words as a factor in the order of the sheets' drop-down, if they are all from it."""
    cells, places = Cells.read(ratings.cells), {meaning(name): i for i, name in enumerate(classes)}
    if not cells.words.any() or not set(cells.meanings) <= places.keys():
        return ratings
    codes = np.array([places[value] for value in cells.meanings])[cells.codes]
    factor = pd.Categorical.from_codes(codes, list(classes)).remove_unused_categories()
    return Ratings(ratings.rows, pd.Series(factor, ratings.cells.index, name=ratings.cells.name))


def _with_own(sheets: Ratings, own: Ratings) -> Ratings:
    """A label that was copied from a sheet into the table is not one more coder's."""
    both = Ratings.joined([sheets, own])
    pairs = pd.MultiIndex.from_arrays([both.rows, Cells.read(both.cells).codes])
    is_copy = np.isin(own.rows, sheets.rows)
    if (differs := is_copy & ~pairs[len(sheets.rows) :].isin(pairs[: len(sheets.rows)])).any():
        Cells.read(own.cells).refuse(differs, "The sheets give that row another label. Keep it in one place only.")
    return Ratings.joined([sheets, own.where(~is_copy)])


def _note_twins(sheets: Sequence[Ratings]) -> None:
    seen: dict[tuple[object, ...], Ratings] = {}
    for sheet in (sheet for sheet in sheets if len(sheet.rows)):
        order = np.argsort(sheet.rows, kind="stable")
        twin = seen.setdefault((sheet.rows[order].tobytes(), *digest(sheet.cells.iloc[order])), sheet)
        if twin is not sheet:
            names = [own.cells.index[0].partition(" of ")[2] for own in (twin, sheet)]
            note(f"{listing(names)} agree on every row, and count as two coders. If one is a copy, remove it.")

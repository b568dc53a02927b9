"""Joining a labelling folder to the table that its rows were drawn from."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells, meaning
from debiasbench.questions.labelling.filled_sheets import merge_copy, read_sheets, sheet_files
from debiasbench.questions.labelling.record import BEFORE, NEVER, RoundRecord, digest, has_digest

ROW = "row"  # The sheets' column of ids, if the table has none.


@dataclass(frozen=True)
class LabellingFolder:
    path: Path
    record: RoundRecord | None  # That of the latest round, or None before the first.
    sheets: list[Path]

    @classmethod
    def open(cls, path: Path, data: object) -> "LabellingFolder":
        """`data` is the table's source, which is no sheet even if it lies in the folder."""
        if path.exists() and not path.is_dir():
            raise InputError(f"--labelling takes a folder, but {path} is a file.")
        return cls(path, RoundRecord.latest(path), sheet_files(path, data))

    def match(self, table: pd.DataFrame, ids: pd.Series) -> Ints:
        """Return each row's place in the record. The table may have been sorted or given more columns, but no more."""
        assert self.record
        settings = self.record.settings
        changed = f"The table has changed since round {self.record.number} was drawn"
        recorded = pd.Index(self.record.rows["id"])
        places = recorded.get_indexer(ids)
        if (places < 0).any() or len(places) != len(recorded):
            changes = []
            for how, rows in (("new", ids[places < 0]), ("gone", recorded.difference(ids))):
                if len(rows):
                    changes.append(f"{len(rows):,} rows are {how} ({listing(rows, most=3)})")
            raise InputError(
                f"{changed}: {' and '.join(changes)}. The probabilities in {self.path} hold for the earlier table, so "
                "use that one."
            )

        all_rows = np.argsort(places)  # The table's rows, in the record's order.
        drawn_rows = all_rows[self.record.rows["round"].to_numpy() > BEFORE]
        for digests, rows in ((settings.digests, all_rows), (settings.shown, drawn_rows)):
            for name, recorded_digest in digests.items():
                if name in table and not has_digest(table[name].iloc[rows], recorded_digest):
                    order_matters = "" if settings.id else " The draw had no --id, so the rows must keep their order."
                    raise InputError(
                        f"{changed}: column {name!r} holds other values.{order_matters} Use the earlier table, or give "
                        "the changed column a new name if its rows are still the same documents."
                    )
        return places

    def ratings(
        self, table: pd.DataFrame, places: Ints, in_table: Mapping[str, Ratings], coders: Mapping[str, Sequence[str]]
    ) -> dict[str, Ratings]:
        """Return the sheets' labels together with those `in_table`. Every drawn row must have one, and no other row."""
        assert self.record
        settings = self.record.settings
        ids = self.record.rows["id"].iloc[places]
        rounds = self.record.rows["round"].to_numpy()[places]
        drawn_rows = np.flatnonzero(rounds > BEFORE)
        drawn = pd.Series(drawn_rows, pd.Index(ids.iloc[drawn_rows]))
        columns = {name: list(dict.fromkeys([name, *coders.get(name, ())])) for name in in_table}
        shown = table[[name for name in settings.shown if name in table]].iloc[drawn_rows]
        sheets_by_label, seen = read_sheets(self.sheets, settings.id or ROW, drawn, columns, shown)
        absent = set(chain(*coders.values())).difference(coders, seen, table.columns)
        if absent:
            raise InputError(f"--coders names {listing(sorted(absent))}, but no sheet has that column, nor the table.")

        found = {}
        for name, sheets in sheets_by_label.items():
            ratings = in_table[name]
            undrawn = ratings.rows[rounds[ratings.rows] == NEVER]
            if len(undrawn):
                raise InputError(
                    f"The table has {name!r} on rows that were not drawn: {listing(ids.iloc[undrawn])}. "
                    "Their probabilities are unknown, so empty those cells."
                )
            if sheets:
                _note_twins(sheets)
                ratings = _with_table_labels(Ratings.joined(sheets), ratings)
            blank = np.setdiff1d(np.flatnonzero(rounds > NEVER), ratings.rows)
            if len(blank):
                raise self._blank_error(name, ids.iloc[blank], rounds[blank].min(), rounds)
            found[name] = _in_order(ratings, settings.classes[name]) if name in settings.ordered else ratings
        return found

    def _blank_error(self, name: str, ids: pd.Series, first_round: int, rounds: Ints) -> InputError:
        if first_round == BEFORE:
            return InputError(f"The table has lost its labels in {name!r} for {listing(ids)}. Restore them.")
        sheets = listing(path.name for path in self.sheets) or "none"
        message = (
            f"{len(ids):,} drawn rows are blank in {name!r}, from round {first_round} on: {listing(ids, most=5)}. "
            "Leaving them out would bias the result, since coders skip the hard ones. Have them labelled, and save the "
            f"sheet in {self.path} as .xlsx or .csv. Sheets found: {sheets}."
        )
        if first_round == rounds.max() and len(ids) == (rounds == first_round).sum():  # Nobody has begun this round.
            message += f" To draw this round again instead, delete its sheet and record from {self.path}."
        return InputError(message)

    def write(self, record: RoundRecord, sheet: bytes) -> Path:
        """Add a round's two files, or neither, and return the sheet's path. No file is ever replaced."""
        sheet_path = self.path / f"round-{record.number}.xlsx"
        files = {self.path / record.name: record.content(), sheet_path: sheet}
        for path in files:
            if path.exists():
                raise InputError(f"{path} exists, and is never overwritten. Rename it, or name another --labelling.")
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            for path, content in files.items():
                with path.open("xb") as file:
                    undo.callback(path.unlink)
                    file.write(content)
            undo.pop_all()
        return sheet_path


def _with_table_labels(sheets: Ratings, in_table: Ratings) -> Ratings:
    """A label that was copied from a sheet into the table is not one more coder's."""
    merged, differs = merge_copy(sheets, in_table)
    Cells.read(in_table.cells).refuse(differs, "The sheets give that row another label. Keep it in one place only.")
    return merged


def _in_order(ratings: Ratings, classes: Sequence[str]) -> Ratings:
    """Turn words into a factor in the order of the sheets' drop-down, if they are all from it."""
    cells = Cells.read(ratings.cells)
    codes = cells.positions_in([meaning(name) for name in classes])
    if not cells.words.any() or (codes < 0).any():
        return ratings
    factor = pd.Categorical.from_codes(codes, list(classes)).remove_unused_categories()
    return Ratings(ratings.rows, pd.Series(factor, ratings.cells.index, name=ratings.cells.name))


def _note_twins(sheets: Sequence[Ratings]) -> None:
    """Say so if two sheets have the same labels on the same rows."""
    files: dict[tuple[object, ...], str] = {}
    for sheet in sheets:
        if not len(sheet.rows):
            continue
        order = np.argsort(sheet.rows, kind="stable")
        content = (sheet.rows[order].tobytes(), *digest(sheet.cells.iloc[order]))
        file = sheet.cells.index[0].partition(" of ")[2]  # Its rows are named as in "2 of round-1.xlsx".
        if content in files:
            twins = listing([files[content], file])
            note(f"{twins} agree on every row, and count as two coders. If one is a copy, remove it.")
        files.setdefault(content, file)

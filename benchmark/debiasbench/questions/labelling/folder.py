"""Joining a labelling folder to the table that its rows were drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells
from debiasbench.questions.documents import with_not_codable
from debiasbench.questions.labelling.coders import check_names
from debiasbench.questions.labelling.copies import merge_sheets, note_sheets, with_table_labels
from debiasbench.questions.labelling.files import RECORD, add_files, finish_adding, round_of, visible_files
from debiasbench.questions.labelling.filled_sheets import SheetReader
from debiasbench.questions.labelling.record import BEFORE, NEVER, SAME_ROWS, RoundRecord, has_digest
from debiasbench.questions.options import TableOptions, distinct_names
from debiasbench.questions.scheme import Scheme

ROW = "row"  # The sheets' column of ids, if the table has none.


@dataclass(frozen=True)
class LabellingFolder:
    path: Path
    record: RoundRecord | None  # That of the latest whole round, or None before the first.
    sheets: list[Path]  # The files that may be sheets.
    unfinished: list[Path]  # What is left of a round whose writing was cut short.
    # What a round that is about to be written will make up for.
    takes_new_rows: bool = False
    takes_new_labels: bool = False

    @classmethod
    def open(cls, path: Path, data: object) -> "LabellingFolder":
        """`data` is the table's source, which is no sheet even if it lies in the folder."""
        if path.exists() and not path.is_dir():
            raise InputError(f"--labelling takes a folder, but {path} is a file.")
        finish_adding(path)
        files = visible_files(path, data)
        records = [file for file in path.glob("*") if RECORD.fullmatch(file.name)]
        record = None
        unfinished = []
        for file in sorted(records, key=lambda file: round_of(file) or 0, reverse=True):
            sheets = [sheet for sheet in files if round_of(sheet) == round_of(file)]
            record = _whole_record(file, sheets)
            if record:
                break
            note(f"{file} is left out: its round was never written whole.")
            unfinished += [file, *sheets]
        return cls(path, record, [file for file in files if file not in unfinished], unfinished)

    def match(self, table: pd.DataFrame, ids: pd.Series) -> Ints:
        """Return each row's place in the record. The table may have been sorted. New rows follow the recorded ones."""
        assert self.record
        settings = self.record.settings
        changed = f"The table has changed since round {self.record.number} was drawn"
        recorded = pd.Index(self.record.rows["id"])
        places = recorded.get_indexer(ids)
        is_new = places < 0
        if (~is_new).sum() < len(recorded):
            gone = recorded.difference(ids)
            raise InputError(
                f"{changed}: {len(gone):,} rows are gone ({listing(gone, most=3)}). The probabilities in {self.path} "
                "hold for a table with those rows, so restore them. --subset leaves rows out of a question."
            )
        places[is_new] = len(recorded) + np.arange(is_new.sum())

        all_rows = np.argsort(places)[: len(recorded)]  # The table's rows, in the record's order.
        drawn_rows = all_rows[self.record.rows["round"].to_numpy() > BEFORE]
        for digests, rows in ((settings.digests, all_rows), (settings.shown, drawn_rows)):
            for name, recorded_digest in digests.items():
                if name in table and not has_digest(table[name].iloc[rows], recorded_digest):
                    order_matters = "" if settings.id else " The draw had no --id, so the rows must keep their order."
                    raise InputError(
                        f"{changed}: column {name!r} holds other values.{order_matters} Use the earlier table, or give "
                        "the changed column a new name if its rows are still the same documents."
                    )
        if is_new.any() and not self.takes_new_rows:
            raise InputError(
                f"{changed}: {is_new.sum():,} rows are new ({listing(ids[is_new], most=3)}), and have had no chance of "
                "a label. Draw a round on this table with plan --select K, which covers them, or use the earlier table."
            )
        return places

    def ratings(
        self,
        table: pd.DataFrame,
        ids: pd.Series,
        places: Ints,
        in_table: Mapping[str, Ratings],
        coders: Mapping[str, Sequence[str]],
        options: TableOptions,
    ) -> dict[str, Ratings]:
        """Return the sheets' labels together with those `in_table`. Every drawn row must have one, and no other row."""
        assert self.record
        settings = self.record.settings
        rounds = self.record.at(places)["round"].to_numpy()
        for name, ratings in in_table.items():
            undrawn = ratings.rows[rounds[ratings.rows] == NEVER]
            if len(undrawn):
                raise InputError(
                    f"The table has {name!r} on rows that were not drawn: {listing(ids.iloc[undrawn])}. "
                    "Their probabilities are unknown, so move those labels to a column of another name."
                )

        drawn_rows = np.flatnonzero(rounds > NEVER)
        names = distinct_names([*options.coder_names, *chain(*settings.coders)])
        check_names(names)

        def read(labels: Sequence[str]) -> SheetReader:
            reader = SheetReader(
                self.path,
                settings,
                settings.id or ROW,
                pd.Series(drawn_rows, pd.Index(ids.iloc[drawn_rows])),
                table[[name for name in settings.shown if name in table]].iloc[drawn_rows],
                {name: list(dict.fromkeys([name, *coders.get(name, ())])) for name in labels},
                names,
                options,
            )
            for path in self.sheets:
                reader.read(path)
            return reader

        reader = read(list(in_table))
        absent = set(chain(*coders.values())).difference(coders, reader.seen, table.columns)
        if absent:
            raise InputError(f"--coders names {listing(sorted(absent))}, but no sheet has that column, nor the table.")
        found = dict(in_table)
        n_counted = np.zeros(len(reader.sheets), dtype=np.intp)
        for name in in_table if reader.sheets else ():
            in_sheets, sources = merge_sheets(reader.sheets, name)
            n_counted += np.bincount(sources, minlength=len(n_counted))
            found[name] = with_table_labels(in_sheets, in_table[name])
        note_sheets(reader.sheets, n_counted, names)
        for sentence in reader.skipped:
            note(sentence)

        due = {name: found[name] for name in found if self.has_asked(name) or not self.takes_new_labels}
        others = [name for name in settings.classes if name.casefold() not in map(str.casefold, found)]
        marks = []  # A blank row may be marked as not codable in a label that this question does not name.
        if others and reader.sheets and any(len(np.setdiff1d(drawn_rows, given.rows)) for given in due.values()):
            sheets = read(others).sheets
            marks = [merge_sheets(sheets, name)[0] for name in others]
        due |= with_not_codable({name: given for name, given in due.items() if self.has_asked(name)}, marks)

        for name, ratings in due.items():
            # Outside a subset, a row may need only the label that puts it there.
            excusing = due.values() if options.subset and len(ratings.rows) else [ratings]
            blank = np.setdiff1d(drawn_rows, np.concatenate([given.rows for given in excusing]))
            if len(blank):
                raise self._blank_error(name, ids.iloc[blank], rounds[blank].min(), rounds, reader.skipped)
            if name in settings.ordered:
                ratings = _in_order(ratings, settings.classes[name])
            found[name] = replace(ratings, rounds=rounds[ratings.rows])
        return found

    def has_asked(self, label: str) -> bool:
        """Whether some round has asked for this label."""
        return self.record is not None and label.casefold() in map(str.casefold, self.record.settings.classes)

    def _blank_error(
        self, name: str, ids: pd.Series, first_round: int, rounds: Ints, skipped: Sequence[str]
    ) -> InputError:
        assert self.record
        designs = self.record.settings.designs
        if not self.has_asked(name):
            return InputError(
                f"{len(ids):,} drawn rows are blank in {name!r}, which no round in {self.path} has asked for. Check "
                "its name, or ask for it on the rows drawn so far with plan --same-rows."
            )
        if first_round == BEFORE and SAME_ROWS not in designs:
            return InputError(f"The table has lost its labels in {name!r} for {listing(ids)}. Restore them.")
        sheets = listing(path.name for path in self.sheets) or "none"
        message = (
            f"{len(ids):,} drawn rows are blank in {name!r}, from round {first_round} on: {listing(ids, most=5)}. "
            "Leaving them out would bias the result, since coders skip the hard ones. Have them labelled, and save the "
            f"sheet in {self.path} as .xlsx or .csv. Files found: {sheets}."
        )
        is_untouched = first_round == len(designs) and len(ids) == (rounds == first_round).sum()
        if is_untouched and not skipped:
            message += " To draw this round again before anyone has begun it, move its files out of the folder."
        return InputError(" ".join([message, *skipped]))

    def write(self, files: Mapping[str, bytes]) -> None:
        """Add these files, all or none. Those of an unfinished round make way for them, under hidden names."""
        for path in self.unfinished:
            path.rename(path.with_name(f".unfinished-{path.stat().st_mtime_ns}-{path.name}"))
        add_files(self.path, files)


def _whole_record(path: Path, sheets: Sequence[Path]) -> RoundRecord | None:
    """Read a record, unless it or its only sheet was cut short before any sheet of its round was written."""
    if any(sheet.stat().st_size for sheet in sheets):
        return RoundRecord.read(path)
    is_complete = path.read_bytes()[4:].endswith(b"PAR1")  # A Parquet file starts and ends so.
    return RoundRecord.read(path) if is_complete and not sheets else None


def _in_order(ratings: Ratings, classes: Sequence[str]) -> Ratings:
    """Turn words into a factor in the order of the sheets' drop-down, if they are all from it."""
    cells = Cells.read(ratings.cells)
    scheme = Scheme(tuple(classes))
    if not cells.words.any() or not scheme.holds(cells).all():
        return ratings
    return replace(ratings, cells=scheme.ordered(ratings.cells))

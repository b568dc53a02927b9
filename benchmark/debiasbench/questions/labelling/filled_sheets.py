"""Reading the sheets that coders sent back, whatever they are called and however they are sorted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.ratings import FINAL, Ratings
from debiasbench.inputs.cells import Cells, joint_codes
from debiasbench.inputs.formats.excel import visible_sheets
from debiasbench.inputs.ids import ids_in_file
from debiasbench.inputs.reader import read_table
from debiasbench.questions.documents import ratings_in
from debiasbench.questions.labelling.blank_sheet import CLASSES_TAB
from debiasbench.questions.labelling.coders import coder_of
from debiasbench.questions.labelling.files import round_of
from debiasbench.questions.labelling.record import SAME_ROWS, DrawSettings
from debiasbench.questions.options import TableOptions
from debiasbench.questions.scheme import Scheme

# A sheet has final labels if its file's name starts so, or if it has a column whose name ends so.
RESOLVE = "resolve-"
DISPUTED = ": the coders gave"

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXTS = (".csv", ".tsv", ".tab", ".txt")


@dataclass(frozen=True)
class Sheet:
    title: str  # Its file, and its tab if there are several.
    ratings: dict[str, Ratings]  # By label.


@dataclass
class SheetReader:
    """It reads a folder's files one by one, and keeps the sheets, and why anything else is none."""

    folder: Path
    settings: DrawSettings
    id_column: str
    drawn: pd.Series  # The drawn rows' positions in the table, by id.
    shown: pd.DataFrame  # What the coders saw, in the order of `drawn`.
    columns: Mapping[str, Sequence[str]]  # Those that may hold each label.
    coders: Sequence[str]
    options: TableOptions

    sheets: list[Sheet] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # Sentences.
    seen: set[str] = field(default_factory=set)  # Those of `columns` that some sheet has.

    def read(self, path: Path) -> None:
        file = path.relative_to(self.folder).as_posix()
        if path.suffix.lower() not in (*_WORKBOOKS, *_TEXTS):
            self.skipped.append(f"{file} is not read: a sheet is an Excel, OpenDocument or delimited text file.")
        elif not path.stat().st_size:
            self.skipped.append(f"{file} is empty.")
        elif path.suffix.lower() in _TEXTS:
            self._read_tab(path, None, file)
        else:
            tabs = [tab for tab in visible_sheets(path) if tab != CLASSES_TAB]
            for tab in tabs:
                self._read_tab(path, tab, f"{file}, tab {tab!r}" if len(tabs) > 1 else file)
            for tab in _hidden_tabs(path):
                self.skipped.append(
                    f"{file} has the hidden tab {tab!r}, which is not read. Unhide it if it has labels."
                )
            if not tabs:
                self.skipped.append(f"{file} shows no cell.")

    def _read_tab(self, path: Path, tab: str | None, title: str) -> None:
        headers: list[list[str]] = []  # The reader may try several rows as the header.
        try:
            table = self._table(path, tab, headers)
        except InputError as error:
            has_ids = any(self._has_ids(header) for header in headers)
            is_garbled = any("\ufffd" in name for name in chain(*headers[:1]))
            if has_ids or (not headers and path.suffix.lower() != ".txt"):
                raise
            lack = f"It has no column {self.id_column!r}, only {listing(chain(*headers[:1]))}."
            reason = lack if headers and not is_garbled else error
            self.skipped.append(f"{title} is skipped. {reason} If it is a sheet, head its ids with {self.id_column!r}.")
            return

        filled = {}
        for label, sources in self.columns.items():
            for name in table.columns.intersection(sources):
                table[name] = Scheme.of(self.options, label).read(table[name])
                filled[name] = Cells.read(table[name]).filled
            used = [name for name in sources if name in filled and filled[name].any()]
            if label in used and len(used) > 1:
                raise InputError(
                    f"{path} has labels in {label!r} and in the coders' columns. Leave out --coders to use the "
                    "former, or rename that column to use the latter."
                )
        self.seen.update(filled)
        table = table[np.logical_or.reduce([np.zeros(len(table), dtype=bool), *filled.values()])]
        places = self._places(ids_in_file(table[self.id_column], path), path)
        table.index = pd.Index([f"{row} of {title}" for row in table.index], name="row")
        for name in set(self.shown) & set(table):
            _check_texts(table[name], self.shown[name], places)

        coder = FINAL
        if len(table) and not (path.name.startswith(RESOLVE) or any(name.endswith(DISPUTED) for name in table)):
            coder = coder_of([tab or "", *path.relative_to(self.folder).with_suffix("").parts[::-1]], self.coders)
        if coder != FINAL and SAME_ROWS not in self.settings.designs:  # Every sheet was sent out with every label.
            lacking = [name for name, sources in self.columns.items() if filled.keys().isdisjoint(sources)]
            self.skipped += [f"{title} has no column {name!r}." for name in lacking if name in self.settings.classes]
        rows = self.drawn.to_numpy()[places]
        ratings = {name: ratings_in(table, name, sources, rows, coder) for name, sources in self.columns.items()}
        self.sheets.append(Sheet(title, ratings))

    def _table(self, path: Path, tab: str | None, headers: list[list[str]]) -> pd.DataFrame:
        """Return a sheet with its columns named as in the table, and add the headers that were tried to `headers`."""

        def read(texts: Sequence[str], encoding: str | None) -> pd.DataFrame:
            def choose(header: list[str]) -> list[str]:
                headers.append(header)
                return self._chosen(header) + [name for name in texts if header.count(name) == 1]

            return read_table(path, choose, codes=lambda names: [names[0], *texts], sheet=tab, encoding=encoding)

        encoding = encoding_of(path, self.options.encoding)
        try:
            table = read(list(self.shown), encoding)
        except InputError:  # The texts are not essential, and may be in an encoding that nobody named.
            table = read((), encoding)
        proper_names = {name.casefold(): name for name in chain([self.id_column], *self.columns.values())}
        return table.rename(columns=lambda name: proper_names.get(name.casefold(), name))

    def _has_ids(self, header: Sequence[str]) -> bool:
        return self.id_column.casefold() in map(str.casefold, header)

    def _chosen(self, header: list[str]) -> list[str]:
        """Choose a sheet's ids and labels, which may be in another case. It need not have every label."""
        chosen = [find_name("column", self.id_column, header)]
        known = set(map(str.casefold, chain(self.settings.classes, *self.columns.values())))
        for label, sources in self.columns.items():
            present = [name for name in header if name.casefold() in map(str.casefold, sources)]
            if known.isdisjoint(map(str.casefold, header)) or len(set(map(str.casefold, present))) < len(present):
                raise InputError(
                    f"A sheet needs one column called {label!r}, but its columns are {listing(header)}. "
                    "Rename the coder's column, name the coders' columns with --coders, or move notes elsewhere."
                )
            chosen += present
        return chosen + [name for name in header if name.endswith(DISPUTED)]

    def _places(self, ids: pd.Series, path: Path) -> Ints:
        """Return the places of a sheet's ids among those that were drawn, and refuse any other."""
        drawn = self.drawn.index
        places = drawn.get_indexer(ids)
        foreign = ids[places < 0]
        if foreign.empty:
            return places
        number = max(round_of(path) or 0, len(self.settings.designs) + 1)
        record = f"round-{number}.record.parquet"
        if foreign.str.lstrip("0").isin(drawn.str.lstrip("0")).all():
            remedy = "A spreadsheet seems to have dropped their leading zeros. Restore them, with the column as text."
        elif number == round_of(path):
            remedy = f"Its round's record, {record}, is missing or damaged. Restore it: only it has the probabilities."
        else:
            remedy = (
                f"If they are of a later round, restore its record, {record}. Otherwise correct the ids, or move "
                "those rows to a file outside the folder, since they have no known probability."
            )
        raise InputError(f"{path} has labels for ids that were not drawn: {listing(foreign)}. {remedy}")


def encoding_of(source: object, encoding: str | None) -> str | None:
    """A study's files come from different programs, so --encoding is only for those that have one and are not UTF-8."""
    if not (encoding and isinstance(source, str | Path)):
        return None
    path = Path(source).expanduser()
    if not path.is_file() or path.suffix.lower() in (*_WORKBOOKS, ".parquet", ".pq"):
        return None
    content = path.read_bytes()
    is_utf8 = b"\0" not in content and content.decode(errors="ignore").encode() == content
    return None if is_utf8 else encoding


def _hidden_tabs(path: Path) -> list[str]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with path.open("rb") as file:
        tabs = CalamineWorkbook.from_filelike(file).sheets_metadata
    return [tab.name for tab in tabs if tab.visible != SheetVisibleEnum.Visible and tab.name != CLASSES_TAB]


def _check_texts(returned: pd.Series, sent: pd.Series, places: Ints) -> None:
    """A text may come back mangled, but if it is another row's, then the sheet was sorted without its ids."""
    before, after = joint_codes(sent, returned)
    is_moved = (after != before[places]) & (after >= 0) & np.isin(after, before)
    if is_moved.sum() > 1:
        Cells.read(returned).refuse(
            is_moved, "That belongs to another id, as if the sheet had been sorted without its ids. Put them right."
        )

"""Reading the sheets that coders sent back, whatever they are called and however they are sorted."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells, joint_codes
from debiasbench.inputs.formats.excel import visible_sheets
from debiasbench.inputs.ids import ids_in_file
from debiasbench.inputs.reader import read_table
from debiasbench.questions.documents import ratings_in

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SHEETS = (*_WORKBOOKS, ".csv", ".tsv")


class _NoSheetError(InputError):
    """A file that has no ids, such as a codebook."""


def sheet_files(folder: Path, data: object) -> list[Path]:
    """Return the tables in a folder and its subfolders, but for the data itself and open workbooks' lock files."""
    data_file = Path(data).expanduser().resolve() if isinstance(data, str | Path) else None
    files = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _SHEETS and not is_hidden and path.resolve() != data_file:
            files.append(path)
    return files


def read_sheets(
    paths: Sequence[Path], id_column: str, drawn: pd.Series, columns: Mapping[str, Sequence[str]], shown: pd.DataFrame
) -> tuple[dict[str, list[Ratings]], set[str]]:
    """Return each label's ratings by coder, and those of `columns` that some sheet has.

    Args:
        paths: The files that may hold sheets.
        id_column: The name of their ids.
        drawn: The drawn rows' positions in the table, by id.
        columns: Those that may hold each label.
        shown: What the coders saw, in the order of `drawn`.
    """
    by_coder: dict[str, dict[tuple[Path, int], Ratings]] = {name: {} for name in columns}
    seen: set[str] = set()
    for path in paths:
        for tab, sheet in enumerate(_read_tabs(path, id_column, columns, list(shown))):
            filled = {name: Cells.read(sheet[name]).filled for name in chain(*columns.values()) if name in sheet}
            seen.update(filled)
            sheet = sheet[np.logical_or.reduce(list(filled.values()))]
            places = _places_among(drawn.index, ids_in_file(sheet[id_column], path), path)
            sheet.index = pd.Index([f"{row} of {path.name}" for row in sheet.index], name="row")
            for name in set(shown) & set(sheet):
                _check_texts(sheet[name], shown[name], places)

            coder = (path.with_suffix(""), tab)  # Files that differ only in their extension are one sheet, saved twice.
            for name, sources in columns.items():
                used = [column for column in sources if column in filled and filled[column].any()]
                if name in used and len(used) > 1:
                    raise InputError(
                        f"{path} has labels in {name!r} and in the coders' columns. Leave out --coders to use the "
                        "former, or remove that column."
                    )
                ratings = ratings_in(sheet, name, sources, drawn.to_numpy()[places])
                if coder in by_coder[name]:
                    ratings = _saved_twice(by_coder[name][coder], ratings)
                by_coder[name][coder] = ratings
    return {name: list(coders.values()) for name, coders in by_coder.items()}, seen


def merge_copy(first: Ratings, copy: Ratings) -> tuple[Ratings, Bools]:
    """Add a copy's ratings of further rows. Also mark those of its ratings that contradict the first ones."""
    first_codes, copy_codes = joint_codes(first.cells, copy.cells)
    known = pd.MultiIndex.from_arrays([first.rows, first_codes])
    is_known = pd.MultiIndex.from_arrays([copy.rows, copy_codes]).isin(known)
    is_new_row = ~np.isin(copy.rows, first.rows)
    return Ratings.joined([first, copy.where(is_new_row)]), ~is_new_row & ~is_known


def _saved_twice(first: Ratings, second: Ratings) -> Ratings:
    merged, differs = merge_copy(first, second)
    if differs.any():
        here = differs.argmax()
        there = (first.rows == second.rows[here]).argmax()
        raise InputError(
            f"Row {second.cells.index[here]} and row {first.cells.index[there]} give one document different labels. "
            "Remove the older file, or rename one if they are two coders' work."
        )
    return merged


def _read_tabs(
    path: Path, id_column: str, columns: Mapping[str, Sequence[str]], shown: Sequence[str]
) -> Iterator[pd.DataFrame]:
    """Yield each sheet of a file, with its columns named as in the table. A workbook may have a tab for each coder."""
    proper_names = {name.casefold(): name for name in chain([id_column], *columns.values())}

    def read(tab: str | None, texts: Sequence[str]) -> pd.DataFrame:
        choose = partial(_sheet_columns, id_column, columns, texts)
        return read_table(path, choose, codes=lambda names: [names[0], *texts], sheet=tab)

    tabs = visible_sheets(path) if path.suffix.lower() in _WORKBOOKS else [None]
    for tab in tabs:
        try:
            sheet = read(tab, shown)
        except InputError as error:
            if isinstance(error.__cause__, _NoSheetError):
                source = f"{path}, tab {tab!r}," if tab else path
                note(f"{source} is skipped: it has no column {id_column!r}.")
                continue
            sheet = read(tab, ())  # Excel may have saved the texts in another encoding.
        yield sheet.rename(columns=lambda name: proper_names.get(name.casefold(), name))


def _sheet_columns(
    id_column: str, columns: Mapping[str, Sequence[str]], texts: Sequence[str], header: list[str]
) -> list[str]:
    """Choose a sheet's ids, its labels and the texts that it still has. Ids and labels may be in another case."""
    if id_column.casefold() not in map(str.casefold, header):
        raise _NoSheetError
    chosen = [find_name("column", id_column, header)]
    for label, sources in columns.items():
        present = [name for name in header if name.casefold() in map(str.casefold, sources)]
        if not present or len(set(map(str.casefold, present))) < len(present):
            raise InputError(
                f"A sheet needs one column called {label!r}, but its columns are {listing(header)}. "
                "Rename the coder's column, name the coders' columns with --coders, or move notes out of the folder."
            )
        chosen += present
    return chosen + [name for name in texts if header.count(name) == 1]


def _places_among(drawn: pd.Index, ids: pd.Series, path: Path) -> Ints:
    """Return the places of a sheet's ids among those that were drawn, and refuse any other."""
    places = drawn.get_indexer(ids)
    foreign = ids[places < 0]
    if foreign.empty:
        return places
    if foreign.str.lstrip("0").isin(drawn.str.lstrip("0")).all():
        remedy = "A spreadsheet seems to have dropped their leading zeros. Restore them, with the column as text."
    else:
        remedy = "Such a row has no known probability. Correct its id, or delete it from the sheet."
    raise InputError(f"{path} has labels for ids that were not drawn: {listing(foreign)}. {remedy}")


def _check_texts(returned: pd.Series, sent: pd.Series, places: Ints) -> None:
    """A text may come back mangled, but if it is another row's, then the sheet was sorted without its ids."""
    before, after = joint_codes(sent, returned)
    is_moved = (after != before[places]) & (after >= 0) & np.isin(after, before)
    if is_moved.sum() > 1:
        Cells.read(returned).refuse(
            is_moved, "That belongs to another id, as if the sheet had been sorted without its ids. Put them right."
        )

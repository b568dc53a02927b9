"""Reading the sheets that coders sent back, whatever they are called and however they are sorted."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.formats.excel import visible_sheets
from debiasbench.inputs.ids import ids_of
from debiasbench.inputs.reader import read_table
from debiasbench.questions.documents import ratings_in

_WORKBOOKS, _TEXT = (".xlsx", ".xlsm", ".xls", ".ods"), (".csv", ".tsv")


class _NoSheetError(InputError):
    """A file that has no ids, such as a codebook."""


def sheet_files(folder: Path, data: object) -> list[Path]:
    """The tables in a folder and its subfolders, but for the data itself and the lock files of open workbooks."""
    own = Path(data).expanduser().resolve() if isinstance(data, str | Path) else None
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (*_WORKBOOKS, *_TEXT)
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and path.resolve() != own
    ]


def read_sheets(
    paths: Sequence[Path], id_column: str, drawn: pd.Series, columns: Mapping[str, Sequence[str]], shown: pd.DataFrame
) -> tuple[dict[str, list[Ratings]], set[str]]:
    """Each label's ratings by coder, and the columns that some sheet has.

    Args:
        paths: The files that may hold sheets.
        id_column: The name of their ids.
        drawn: The drawn rows' positions in the table, by id.
        columns: Those that may hold each label.
        shown: What the coders saw, in the order of `drawn`.
    """
    found: dict[str, dict[tuple[Path, int], Ratings]] = {name: {} for name in columns}
    seen: set[str] = set()
    for path in paths:
        for number, sheet in enumerate(_sheets(path, id_column, columns, list(shown))):
            filled = {c: Cells.read(sheet[c]).filled for own in columns.values() for c in own if c in sheet}
            sheet, seen = sheet[np.logical_or.reduce(list(filled.values()))], seen | set(filled)
            try:
                ids = ids_of(sheet[id_column])
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            if (is_foreign := (places := drawn.index.get_indexer(ids)) < 0).any():
                raise _not_drawn(path, ids[is_foreign], drawn.index)
            sheet.index = pd.Index([f"{row} of {path.name}" for row in sheet.index], name="row")
            for name in set(shown) & set(sheet):
                _check_texts(sheet[name], shown[name], places)
            for name, own in columns.items():
                if len(used := [c for c in own if c in filled and filled[c].any()]) > 1 and name in used:
                    raise InputError(
                        f"{path} has labels in {name!r} and in the coders' columns. Leave out --coders to use the "
                        "former, or remove that column."
                    )
                ratings, key = ratings_in(sheet, name, own, drawn.to_numpy()[places]), (path.with_suffix(""), number)
                found[name][key] = _one_coder(found[name][key], ratings) if key in found[name] else ratings
    return {name: list(by_coder.values()) for name, by_coder in found.items()}, seen


def _check_texts(returned: pd.Series, sent: pd.Series, places: Ints) -> None:
    """A text may come back mangled, but if it is another row's, then the sheet was sorted without its ids."""
    codes = Cells.read(pd.concat([sent.astype(object), returned.astype(object)])).codes
    before, after = codes[: len(sent)], codes[len(sent) :]
    is_moved = (after != before[places]) & (after >= 0) & np.isin(after, before)
    if is_moved.sum() > 1:
        Cells.read(returned).refuse(
            is_moved, "That belongs to another id, as if the sheet had been sorted without its ids. Put them right."
        )


def _sheets(
    path: Path, id_column: str, columns: Mapping[str, Sequence[str]], shown: Sequence[str]
) -> Iterator[pd.DataFrame]:
    """A workbook may have a tab for each coder."""
    labels = [column for own in columns.values() for column in own]
    wanted = {name.casefold(): name for name in (id_column, *labels)}

    def read(tab: str | None, texts: Sequence[str]) -> pd.DataFrame:
        def choose(header: list[str]) -> list[str]:
            return _choose(id_column, columns, header) + [name for name in texts if header.count(name) == 1]

        return read_table(path, choose, codes=lambda names: [names[0], *texts], sheet=tab)

    for tab in visible_sheets(path) if path.suffix.lower() in _WORKBOOKS else [None]:
        try:
            sheet = read(tab, shown)
        except InputError as error:
            if isinstance(error.__cause__, _NoSheetError):
                note(f"{path}{f', tab {tab!r},' * bool(tab)} is skipped: it has no column {id_column!r}.")
                continue
            sheet = read(tab, ())  # Excel may have saved the texts in another encoding
        yield sheet.rename(columns=lambda name: wanted.get(name.casefold(), name))


def _choose(id_column: str, columns: Mapping[str, Sequence[str]], header: list[str]) -> list[str]:
    def present(names: Sequence[str]) -> list[str]:
        return [name for name in header if name.casefold() in map(str.casefold, names)]

    labels = {name: present(own) for name, own in columns.items()}
    if not present([id_column]):
        raise _NoSheetError
    chosen = [find_name("column", id_column, header)]
    for name, own in labels.items():
        if not own or len(set(map(str.casefold, own))) < len(own):
            raise InputError(
                f"A sheet needs one column called {name!r}, but its columns are {listing(header)}. "
                "Rename the coder's column, name the coders' columns with --coders, or move notes out of the folder."
            )
        chosen += own
    return chosen


def _one_coder(first: Ratings, second: Ratings) -> Ratings:
    """Files that differ only in their extension are one sheet, saved twice."""
    both = Ratings.joined([first, second])
    pairs = pd.DataFrame({"row": both.rows, "code": Cells.read(both.cells).codes})
    is_new = ~np.isin(second.rows, first.rows)
    known = pd.MultiIndex.from_frame(pairs[: len(first.rows)])
    if (differs := ~is_new & ~pd.MultiIndex.from_frame(pairs[len(first.rows) :]).isin(known)).any():
        here, there = second.cells.index[differs][0], first.cells.index[first.rows == second.rows[differs][0]][0]
        raise InputError(
            f"Row {here} and row {there} give one document different labels. Remove the older file, or rename one "
            "if they are two coders' work."
        )
    return Ratings.joined([first, second.where(is_new)])


def _not_drawn(path: Path, ids: pd.Series, drawn: pd.Index) -> InputError:
    if ids.str.lstrip("0").isin(drawn.str.lstrip("0")).all():
        remedy = "A spreadsheet seems to have dropped their leading zeros. Restore them, with the column as text."
    else:
        remedy = "Such a row has no known probability. Correct its id, or delete it from the sheet."
    return InputError(f"{path} has labels for ids that were not drawn: {listing(ids)}. {remedy}")

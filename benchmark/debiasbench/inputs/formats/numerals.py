"""Numbers written as text: which mark is the decimal one, and which digits are ids."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.inputs.cells import meaning, row_name
from debiasbench.inputs.formats.values import EXACT_BELOW

TEXT = pd.StringDtype("pyarrow")

_SPACES = " \u00a0\u202f\u2009'’"  # these only ever separate thousands
_ROUNDED_BY_EXCEL = r"\d\.\d+E\+(1[5-9]|2\d)"
_EVIDENCE_ROWS = 1000
_FIRST_ROWS = 20_000
_EVIDENCE_SHARE = 0.1  # a rare number among words says nothing about other columns


def _notation(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(([{thousands}]\d{{3}})+|([{_SPACES}]\d{{3}})+))"
    return rf"[-+−]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


_WITH_POINT, _WITH_COMMA = _notation(".", ","), _notation(",", ".")


@dataclass(frozen=True)
class Notation:
    """How a table writes its numbers."""

    marks: frozenset[str]  # the decimal marks that its first rows prove
    point_is_usual: bool  # as in a comma-separated file

    @classmethod
    def of(cls, columns: Iterable[pd.Series], point_is_usual: bool) -> "Notation":
        marks: frozenset[str] = frozenset()
        for column in columns:
            head = column.head(_EVIDENCE_ROWS).dropna().str.strip()
            if "." in marks and _floats(head) is not None:
                continue  # it could prove nothing new
            point, comma = _fits(head, point_is_usual)
            if (point | comma).sum() >= _EVIDENCE_SHARE * len(head):
                marks |= _marks(point, comma)
        return cls(marks, point_is_usual)

    def are_plain(self, cells: pd.Series) -> bool:
        """Whether these cells are all short numbers that can be read in one way only."""
        mark = next(iter(self.marks)) if len(self.marks) == 1 else "." * (self.point_is_usual and not self.marks)
        number = rf"-?(0|[1-9]\d{{0,14}})([{mark}]\d+)?([eE]-\d+)?|NA"
        return bool(mark and cells.notna().any() and cells.dropna().str.fullmatch(number).all())

    def portable(self, column: pd.Series) -> pd.Series:
        """The column as typed, unless it holds numbers that a comma-separated copy would read otherwise."""
        if self.point_is_usual:
            return column
        try:
            plain = self.plain(column)
        except InputError as error:
            note(f"{error} It is kept as typed.")
            return column
        return column if to_numbers(plain).dtype == TEXT else plain

    def plain(self, column: pd.Series) -> pd.Series:
        """Rewrite numbers such as 1.234,5 as 1234.5, and leave other cells alone.

        1.234 and 1,234 follow the other numbers in their column, or else those in the other columns.
        """
        cells = column.str.strip()
        if (is_blank := cells == "").any():
            cells = cells.mask(is_blank.fillna(False))
        if self.marks == {"."} and _floats(cells) is not None:
            return cells
        point, comma = _fits(cells, self.point_is_usual)
        if not (point | comma).any():
            return cells
        marks = _marks(point, comma) or self.marks
        if len(marks) != 1:
            doubtful = "," if self.point_is_usual and not marks else "[.,]"
            _refuse_ambiguous(cells, point & comma & cells.str.contains(doubtful, na=False))
        comma &= ~point | (marks == {","})
        plain = cells.mask(comma, cells.str.replace(".", "", regex=False).str.replace(",", ".", regex=False))
        return plain.mask(point | comma, plain.str.replace(f"[,{_SPACES}]", "", regex=True))


def _fits(cells: pd.Series, point_is_usual: bool) -> tuple[pd.Series, pd.Series]:
    """Of the cells with a mark, those that are numbers with a decimal point, and with a decimal comma."""
    marked = cells.str.contains(f"[.,{_SPACES}]", na=False)
    if not marked.any():
        return marked, marked
    point, comma = (cells.str.fullmatch(form, na=False) for form in (_WITH_POINT, _WITH_COMMA))
    if point_is_usual and 2 * (marked & comma).sum() <= (point | comma).sum():
        comma &= point  # an occasional 1,2 is likelier two answers than a number
    return marked & point, marked & comma


def _marks(point: pd.Series, comma: pd.Series) -> frozenset[str]:
    """The decimal marks that some cell proves."""
    return frozenset(mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any())


def _refuse_ambiguous(cells: pd.Series, rows: pd.Series) -> None:
    if rows.any():
        cell = cells[rows].iloc[0]
        raise InputError(
            f"Column {cells.name!r} has {cell!r} in {row_name(cells, rows.to_numpy(bool))}, which could be "
            f"{cell.replace(',', '.')} or {cell.replace(',', '').replace('.', '')}. Save the table as "
            "comma-separated text with decimal points and no thousands separators, or store the cells as numbers."
        )


def read_columns(columns: list[pd.Series], notation: Notation, codes: Collection[str]) -> list[pd.Series]:
    """Columns of text as numbers where they hold numbers. The digits of `codes` stay as typed."""
    for i, column in enumerate(columns):  # in place, to free each column's text as soon as it is read
        if column.dtype == TEXT:
            columns[i] = notation.plain(column) if column.name in codes else to_numbers(notation.plain(column))
        if columns[i].dtype == TEXT:
            refuse_rounded(column, column.str.fullmatch(_ROUNDED_BY_EXCEL, na=False))
    return columns


def refuse_rounded(cells: pd.Series, rows: pd.Series) -> None:
    """Refuse numbers that are too long for a spreadsheet, since distinct ids may have become one."""
    if rows.any():
        raise InputError(
            f"Column {cells.name!r} has {cells[rows].iloc[0]} in {row_name(cells, rows.to_numpy(bool))}, which a "
            "spreadsheet has rounded. Import ids again from their source, as text; give a quantity a larger unit."
        )


def to_numbers(cells: pd.Series) -> pd.Series:
    """Numbers, if each cell is one or is missing. Ids such as 007, or too long for a number, stay text."""
    if cells.str.contains(r"^0\d", na=False).any():
        return cells
    if (floats := _floats(cells)) is None:
        is_word = ~cells.str.fullmatch(_WITH_POINT, na=True)
        if any(meaning(word) is not None for word in cells[is_word].unique()):
            return cells
        cells = cells.mask(is_word)
        if (floats := _floats(cells)) is None:
            return cells
    if not (floats > np.floor(floats)).any() and cells.str.fullmatch(r"-?\d{1,18}", na=True).all():
        return cells.astype("int64[pyarrow]").astype("Int64")
    return cells if (floats.abs() >= EXACT_BELOW).any() else floats


def numbers_if_lossless(cells: pd.Series) -> pd.Series:
    """Numbers, if writing them out gives the same text."""
    numbers = to_numbers(cells)
    is_same = cells.notna().any() and all(  # the first rows often settle it
        (numbers.iloc[rows].astype(TEXT).fillna("") == cells.iloc[rows].fillna("")).all()
        for rows in (slice(_FIRST_ROWS), slice(_FIRST_ROWS, None))
    )
    return numbers if is_same else cells


def _floats(cells: pd.Series) -> pd.Series | None:
    try:
        return cells.astype("float64[pyarrow]").astype(float)
    except ValueError:
        return None

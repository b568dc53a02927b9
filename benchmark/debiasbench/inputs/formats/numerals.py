"""Numbers written as text: which mark is the decimal one, and which digits are ids."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.inputs.cells import INERT, meaning, row_name
from debiasbench.inputs.formats.values import EXACT_BELOW

TEXT = pd.StringDtype("pyarrow")

_SPACES = " \u00a0\u202f\u2009'’"  # These only ever separate thousands.
_ROUNDED_BY_EXCEL = r"\d\.\d+E\+(1[5-9]|2\d)"
_EVIDENCE_ROWS = 1000
_FIRST_ROWS = 20_000
_MOST_ANSWERS = 2_000  # A column of more distinct numbers is no coder's.
_EVIDENCE_SHARE = 0.1  # A rare number among words says nothing about other columns.


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(([{thousands}]\d{{3}})+|([{_SPACES}]\d{{3}})+))"
    return rf"[-+−]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


_WITH_POINT = _number_pattern(decimal=".", thousands=",")
_WITH_COMMA = _number_pattern(decimal=",", thousands=".")


@dataclass(frozen=True)
class Notation:
    """How a table writes its numbers."""

    marks: set[str]  # The decimal marks that its first rows prove.
    point_is_usual: bool  # It is in a comma-separated file.

    @classmethod
    def of(cls, columns: Iterable[pd.Series], point_is_usual: bool) -> "Notation":
        marks: set[str] = set()
        for column in columns:
            head = column.head(_EVIDENCE_ROWS).dropna().str.strip()
            if "." in marks and _floats(head) is not None:
                continue  # It could prove nothing new.
            fits_point, fits_comma = _readings(head, point_is_usual)
            if (fits_point | fits_comma).sum() >= _EVIDENCE_SHARE * len(head):
                marks |= _proven_marks(fits_point, fits_comma)
        return cls(marks, point_is_usual)

    def are_plain(self, cells: pd.Series) -> bool:
        """Whether these cells are all short numbers that can be read in one way only."""
        marks = {"."} if self.point_is_usual and not self.marks else self.marks
        if len(marks) != 1 or cells.isna().all():
            return False
        [mark] = marks
        return bool(cells.dropna().str.fullmatch(rf"-?(0|[1-9]\d{{0,14}})([{mark}]\d+)?([eE]-\d+)?|NA").all())

    def portable(self, column: pd.Series) -> pd.Series:
        """Return the column as typed, unless it holds numbers that a comma-separated copy would read otherwise."""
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
        is_blank = (cells == "").fillna(False)
        if is_blank.any():
            cells = cells.mask(is_blank)
        if self.marks == {"."} and _floats(cells) is not None:
            return cells
        fits_point, fits_comma = _readings(cells, self.point_is_usual)
        is_number = fits_point | fits_comma
        if not is_number.any():
            return cells

        marks = _proven_marks(fits_point, fits_comma) or self.marks
        if len(marks) != 1:
            doubtful = "," if self.point_is_usual and not marks else "[.,]"
            _refuse_ambiguous(cells, fits_point & fits_comma & cells.str.contains(doubtful, na=False))
        has_decimal_comma = fits_comma if marks == {","} else fits_comma & ~fits_point
        cells = cells.mask(has_decimal_comma, cells.str.replace(".", "").str.replace(",", "."))
        return cells.mask(is_number, cells.str.replace(f"[,{_SPACES}]", "", regex=True))


def _readings(cells: pd.Series, point_is_usual: bool) -> tuple[pd.Series, pd.Series]:
    """Of the cells with a mark, return those that can be read with a decimal point, and with a decimal comma."""
    has_mark = cells.str.contains(f"[.,{_SPACES}]", na=False)
    if not has_mark.any():
        return has_mark, has_mark
    fits_point = cells.str.fullmatch(_WITH_POINT, na=False)
    fits_comma = cells.str.fullmatch(_WITH_COMMA, na=False)
    if point_is_usual and (has_mark & fits_comma).sum() <= (fits_point | fits_comma).sum() / 2:
        fits_comma &= fits_point  # An occasional 1,2 is likelier two answers than a number.
    return has_mark & fits_point, has_mark & fits_comma


def _proven_marks(fits_point: pd.Series, fits_comma: pd.Series) -> set[str]:
    """Return each decimal mark that is the only way to read some cell."""
    proofs = {".": fits_point & ~fits_comma, ",": fits_comma & ~fits_point}
    return {mark for mark, rows in proofs.items() if rows.any()}


def _refuse_ambiguous(cells: pd.Series, rows: pd.Series) -> None:
    if rows.any():
        cell = cells[rows].iloc[0]
        raise InputError(
            f"Column {cells.name!r} has {cell!r} in {row_name(cells, rows.to_numpy(bool))}, which could be "
            f"{cell.replace(',', '.')} or {cell.replace(',', '').replace('.', '')}. Save the table as "
            "comma-separated text with decimal points and no thousands separators, or store the cells as numbers."
        )


def read_columns(columns: list[pd.Series], notation: Notation, codes: Collection[str]) -> list[pd.Series]:
    """Turn columns of text into numbers where they hold numbers. The digits of `codes` stay as typed."""
    for i, column in enumerate(columns):  # The list changes in place, which frees each text as soon as it is read.
        if column.dtype != TEXT:
            continue
        if column.str.startswith("'", na=False).any():
            column = column.str.replace(INERT, r"\1", regex=True)
        plain = notation.plain(column)
        columns[i] = plain if column.name in codes else to_numbers(plain)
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
    """Return numbers, if each cell is one or is missing. Ids such as 007, or too long for a number, stay text.

    So does a column with N/A or an empty list, either of which may be a coder's answer.
    """
    if cells.str.contains(r"^0\d", na=False).any():
        return cells
    floats = _floats(cells)
    if floats is None:  # The only words may be spellings of "missing".
        is_word = ~cells.str.fullmatch(_WITH_POINT, na=True)
        words = cells[is_word].unique()
        if any(meaning(word) is not None for word in words):
            return cells
        if any(word.casefold() in ("n/a", "[]") for word in words) and cells.nunique() <= _MOST_ANSWERS:
            return cells
        cells = cells.mask(is_word)
        floats = _floats(cells)
    if floats is None:
        return cells

    has_fractions = (floats > np.floor(floats)).any()
    if not has_fractions and cells.str.fullmatch(r"-?\d{1,18}", na=True).all():
        return cells.astype("int64[pyarrow]").astype("Int64")
    return cells if (floats.abs() >= EXACT_BELOW).any() else floats


def numbers_if_lossless(cells: pd.Series) -> pd.Series:
    """Return numbers, if writing them out gives the same text."""
    if cells.isna().all():
        return cells
    numbers = to_numbers(cells)
    for rows in (slice(_FIRST_ROWS), slice(_FIRST_ROWS, None)):  # The first rows often settle it.
        written = numbers.iloc[rows].astype(TEXT)
        if (written.fillna("") != cells.iloc[rows].fillna("")).any():
            return cells
    return numbers


def _floats(cells: pd.Series) -> pd.Series | None:
    try:
        return cells.astype("float64[pyarrow]").astype(float)
    except ValueError:
        return None

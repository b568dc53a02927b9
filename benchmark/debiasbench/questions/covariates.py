"""A covariate's cells as what they look like: numbers, or categories whose codes stay as typed."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note, spell
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.inputs.cells import Cells, category_key, commonest_first, tidy_text
from debiasbench.questions.formula.reader import quote

_PLAIN_ID = r"(?:0|[1-9][0-9]{0,14})"
_AMOUNT = r"\W?\s?(\d[\d.,]*)\s?\W??"
_RANGE = re.compile(rf"{_AMOUNT}\s?[-–—]\s?{_AMOUNT}")
_OPEN_BAND = re.compile(rf"[<>≤≥]=?{_AMOUNT}|{_AMOUNT}\+|[(\[].+,.+[)\]]")


def complete_rows(
    table: pd.DataFrame,
    columns: Sequence[str],
    outcome: str | None,
    coded: Collection[str],
    units: Ints | None = None,
    needed_by_units: Sequence[tuple[str, ...]] = (),
) -> tuple[pd.DataFrame, Bools, dict[str, int]]:
    """Tidy the columns that no expert would fill in, and drop the rows that lack one.

    For each set of columns in `needed_by_units`, it is enough that one row of the same unit has them.

    Returns the complete rows, their mask, and the number of rows that each column cost.
    """
    filled = {}
    for name in columns:
        if name == outcome:
            filled[name] = Cells.read(table[name]).filled
        else:
            table[name] = tidy_covariate(table[name], name in coded)
            filled[name] = table[name].notna().to_numpy()

    needed_by_rows = [(name,) for name in filled if (name,) not in needed_by_units]
    complete = np.ones(len(table), dtype=bool)
    dropped = {}
    for names in (*needed_by_rows, *needed_by_units):
        has_them = np.logical_and.reduce([filled[name] for name in names])
        if units is not None and names in needed_by_units:
            has_them = np.isin(units, units[complete & has_them])
        n_dropped = int((complete & ~has_them).sum())
        if n_dropped:
            dropped[" or ".join(names)] = n_dropped
        complete &= has_them
    if not complete.any():
        raise InputError(f"Every row lacks a value in {listing(dropped)}.")

    return only_rows(table, complete, columns) if dropped else table, complete, dropped


def only_rows(table: pd.DataFrame, kept: Bools, covariates: Sequence[str]) -> pd.DataFrame:
    """Return these rows, without the covariates' levels that only the others have."""
    table = table[kept].copy()
    for name in set(table.select_dtypes("category")) & set(covariates):
        table[name] = table[name].cat.remove_unused_categories()
    return table


def tidy_covariate(column: pd.Series, is_coded: bool) -> pd.Series:
    """Return numbers as floats, words and codes as a categorical, and every spelling of "missing" as NaN.

    In a column that `is_coded`, numbers are names, so that 1.1 and 1.10 differ.
    """
    as_factor = f"C({quote(str(column.name))})"
    if is_coded and pd.api.types.is_integer_dtype(column) and (column.abs() > 2**53).any():
        column = column.astype("string")  # Long ids do not fit a float.
    is_text = isinstance(column.dtype, pd.StringDtype) and column.notna().any()
    if is_text and column.str.fullmatch(_PLAIN_ID, na=True).all():
        column = column.astype("string[pyarrow]").astype("float64[pyarrow]")  # This is only a quicker way.
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy() if column.dtype == float else column.to_numpy(float, na_value=np.nan)
        return pd.Series(numbers, column.index, name=column.name, copy=False)
    if pd.api.types.is_datetime64_any_dtype(column) and not is_coded:
        raise InputError(
            f"Column {column.name!r} holds dates. Turn them into a number, such as the year, "
            f"or write {as_factor} for one dummy per date."
        )

    cells = Cells.read(column)
    if not cells.meanings:
        raise InputError(f"Column {column.name!r} is empty.")
    if cells.words.any():
        if not is_coded:
            _refuse_spoilt_numbers(cells, as_factor)
        return _categories(cells)
    if is_coded and not set(map(category_key, column[cells.filled].unique())) <= set(cells.names):
        return _categories(cells)  # Some code, such as 1.10 or 007, is not spelt as its number is.
    _refuse_padded_twins(column, as_factor)
    return pd.Series(cells.numbers, column.index, name=column.name)


def _refuse_spoilt_numbers(cells: Cells, as_factor: str) -> None:
    """Refuse words in a column that is mostly numbers, since each number would get a dummy."""
    looks_numeric = np.array([_looks_numeric(text) for text in cells.names])
    if cells.counts[looks_numeric].sum() > cells.filled.sum() / 2:
        cells.refuse(
            cells.words,
            "The column looks numeric, but this is no plain number. Correct or empty the cell, "
            f"or write {as_factor} if each value is a category.",
        )


def _looks_numeric(text: str) -> bool:
    """Numbers with units or separators do, such as 1,200, 45% or $3, and so do dates. Bands such as 18-24 do not."""
    band = _RANGE.fullmatch(text)
    if band:
        low, high = map(_whole_part, band.groups())
        return high < low  # It is a date such as 2020-03.
    has_letters = any(map(str.isalpha, text.replace("e-", "").replace("e+", "")))
    return any(map(str.isdigit, text)) and not has_letters and not _OPEN_BAND.fullmatch(text)


def _whole_part(amount: str) -> int:
    without_cents = re.sub(r"\.\d{1,2}$", "", amount)
    return int(re.sub(r"\D", "", without_cents)[:18])


def _refuse_padded_twins(column: pd.Series, as_factor: str) -> None:
    """01 and 001 in one column are two codes rather than one number."""
    texts = pd.Series(column.dropna().unique()).astype(str).str.strip().drop_duplicates()
    padded = texts[texts.str.fullmatch(r"0\d+")]
    digits = padded.str.lstrip("0")
    repeated = digits[digits.duplicated()]
    if len(repeated):
        twins = padded[digits == min(repeated)]
        raise InputError(
            f"Column {column.name!r} holds {listing(twins[:2])}, which are one number but two codes. "
            f"Write {as_factor} if each is a category, or store the cells as numbers."
        )


def _categories(cells: Cells) -> pd.Series:
    """Return the column as a categorical, with its levels in the order of their meanings."""
    column = cells.column
    codes, distinct = pd.factorize(column.where(cells.filled))
    places = np.empty(len(distinct), dtype=np.intp)  # Each distinct cell's place among the meanings.
    places[codes[cells.filled]] = cells.codes[cells.filled]
    names = _level_names(cells, [tidy_text(spell(cell)) for cell in distinct.tolist()], codes, places)

    in_order = sorted(zip(places.tolist(), names, strict=True))
    levels = list(dict.fromkeys(name for _, name in in_order))
    level_codes = np.append(pd.Index(levels).get_indexer(names), -1)
    return pd.Series(pd.Categorical.from_codes(level_codes[codes], levels), column.index, name=column.name)


def _level_names(cells: Cells, texts: list[str], codes: Ints, places: Ints) -> list[str]:
    """Name each distinct cell's level. Words that differ only in case share one, under their commonest spelling."""
    names = list(texts)
    n_spellings = np.bincount(places)[places]
    variants: dict[str, list[int]] = {}
    for i in commonest_first(texts, codes):
        if not isinstance(cells.meanings[places[i]], str):
            names[i] = category_key(texts[i])
        elif n_spellings[i] > 1:
            variants.setdefault(category_key(texts[i]), []).append(i)

    merges = []
    for members in variants.values():
        spellings = list(dict.fromkeys(texts[i] for i in members))
        are_ids = sum(map(_has_inner_capitals, spellings)) > 1  # As dQwW and DqWw are.
        if len(spellings) > 1 and not are_ids:
            for i in members:
                names[i] = spellings[0]
            merges.append(f"{listing(spellings[1:], most=3)} as {spellings[0]!r}")
    if merges:
        shown = "; ".join(merges[:5])
        more = f", and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        note(f"In column {cells.column.name!r}, words that differ only in case are merged: {shown}{more}.")
    return names


def _has_inner_capitals(text: str) -> bool:
    rest = text[1:]
    return " " not in text and rest not in (rest.lower(), rest.upper())

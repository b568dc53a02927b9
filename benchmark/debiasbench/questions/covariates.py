"""A covariate's cells as what they look like: numbers, or categories whose codes stay as typed."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note, spell
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.inputs.cells import Cells, category_key, commonest_first
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula

_PLAIN_ID = r"(?:0|[1-9][0-9]{0,14})"
_AMOUNT = r"\W?\s?(\d[\d.,]*)\s?\W??"
_RANGE = re.compile(rf"{_AMOUNT}\s?[-–—]\s?{_AMOUNT}")
_OPEN_BAND = re.compile(rf"[<>≤≥]=?{_AMOUNT}|{_AMOUNT}\+|[(\[].+,.+[)\]]")


def complete_rows(
    table: pd.DataFrame,
    columns: Sequence[str],
    formula: ParsedFormula,
    units: Ints | None = None,
    needed_by_units: Sequence[tuple[str, ...]] = (),
) -> tuple[pd.DataFrame, Bools, dict[str, int]]:
    """Tidy the columns that no expert would fill in. Returns the rows that have them all, and the others' counts.

    For each set of columns in `needed_by_units`, it is enough that one row of the same unit has them.
    """
    filled = {}
    for name in columns:
        if name != formula.outcome:
            table[name] = tidy_covariate(table[name], name in formula.coded)
        filled[name] = Cells.read(table[name]).filled if name == formula.outcome else table[name].notna().to_numpy()
    needed_by_rows = [(name,) for name in filled if (name,) not in needed_by_units]
    complete, dropped = np.ones(len(table), dtype=bool), {}
    for names in (*needed_by_rows, *needed_by_units):
        kept = np.logical_and.reduce([complete, *(filled[name] for name in names)])
        if units is not None and names in needed_by_units:
            kept = complete & np.isin(units, units[kept])
        if kept.sum() < complete.sum():
            dropped[" or ".join(names)] = int(complete.sum() - kept.sum())
        complete = kept
    if not complete.any():
        raise InputError(f"Every row lacks a value in {listing(dropped)}.")
    if dropped:
        table = table[complete].copy()
        for name in set(table.select_dtypes("category")) & set(columns):
            table[name] = table[name].cat.remove_unused_categories()
    return table, complete, dropped


def tidy_covariate(column: pd.Series, is_coded: bool) -> pd.Series:
    """Numbers as floats, words and codes as a categorical, and every spelling of "missing" as NaN."""
    name = quote(str(column.name))
    if is_coded and pd.api.types.is_integer_dtype(column) and (column.abs() > 2**53).any():
        column = column.astype("string")  # long ids do not fit a float
    if (
        isinstance(column.dtype, pd.StringDtype)
        and column.notna().any()
        and column.str.fullmatch(_PLAIN_ID, na=True).all()
    ):
        column = column.astype("string[pyarrow]").astype("float64[pyarrow]")  # the same result as below, but sooner
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy() if column.dtype == float else column.to_numpy(float, na_value=np.nan)
        return pd.Series(numbers, column.index, name=column.name, copy=False)
    if pd.api.types.is_datetime64_any_dtype(column) and not is_coded:
        raise InputError(
            f"Column {column.name!r} holds dates. Turn them into a number, such as the year, "
            f"or write C({name}) for one dummy per date."
        )
    cells = Cells.read(column)
    if not cells.meanings:
        raise InputError(f"Column {column.name!r} is empty.")
    if not cells.words.any():
        typed = {category_key(cell) for cell in column[cells.filled].unique()} if is_coded else set()
        if typed <= set(cells.names):
            _refuse_padded_twins(cells)
            return pd.Series(cells.numbers, column.index, name=column.name)
    elif not is_coded:
        looks_numeric = np.array([_looks_numeric(text) for text in cells.names])
        if 2 * cells.counts[looks_numeric].sum() > cells.filled.sum():
            cells.refuse(
                cells.words,
                "The column looks numeric, but this is no plain number. Correct or empty the cell, "
                f"or write C({name}) if each value is a category.",
            )
    return _categories(cells)


def _looks_numeric(text: str) -> bool:
    """Numbers with units or separators do, such as 1,200, 45% or $3, and so do dates. Bands such as 18-24 do not."""
    if ends := _RANGE.fullmatch(text):
        low, high = (int(re.sub(r"\D", "", re.sub(r"\.\d{1,2}$", "", end))[:18]) for end in ends.groups())
        return high < low  # as in 2020-03
    has_letters = any(map(str.isalpha, text.replace("e-", "").replace("e+", "")))
    return any(map(str.isdigit, text)) and not has_letters and not _OPEN_BAND.fullmatch(text)


def _refuse_padded_twins(cells: Cells) -> None:
    """01 and 001 in one column are two codes rather than one number."""
    texts = pd.Series(cells.column.dropna().unique()).astype(str).str.strip().drop_duplicates()
    padded = texts[texts.str.fullmatch(r"0\d+")]
    if len(twins := padded[padded.str.lstrip("0").duplicated(keep=False)].sort_values(key=lambda t: t.str.lstrip("0"))):
        raise InputError(
            f"Column {cells.column.name!r} holds {listing(twins[:2])}, which are one number but two codes. "
            f"Write C({quote(str(cells.column.name))}) if each is a category, or store the cells as numbers."
        )


def _categories(cells: Cells) -> pd.Series:
    """Words that differ only in case become one category, under their commonest spelling."""
    column = cells.column
    codes, distinct = pd.factorize(column.where(cells.filled))
    typed = [unicodedata.normalize("NFC", " ".join(spell(cell).split())) for cell in distinct.tolist()]
    meant = np.empty(len(typed), dtype=np.intp)  # each distinct cell's place among the meanings
    meant[codes[cells.filled]] = cells.codes[cells.filled]
    is_alone = np.bincount(meant)[meant] == 1
    alike: dict[str, list[int]] = {}
    for i in commonest_first(typed, codes):
        if not (is_alone[i] and isinstance(cells.meanings[meant[i]], str)):
            alike.setdefault(category_key(typed[i]), []).append(i)
    names, merges = np.array(typed, dtype=object), []
    for key, members in alike.items():
        first, *others = spellings = list(dict.fromkeys(typed[i] for i in members))
        if not isinstance(cells.meanings[meant[members[0]]], str):
            names[members] = key
        elif others and sum(map(_has_inner_capitals, spellings)) < 2:  # two would be ids, such as dQwW and DqWw
            names[members] = first
            merges.append(f"{listing(others, most=3)} as {first!r}")
    if merges:
        more = f", and {len(merges) - 5:,} more" * (len(merges) > 5)
        note(f"In column {column.name!r}, words that differ only in case are merged: {'; '.join(merges[:5])}{more}.")
    levels = list(dict.fromkeys(name for _, name in sorted(zip(meant.tolist(), names, strict=True))))
    places = np.append(pd.Index(levels).get_indexer(names), -1)
    return pd.Series(pd.Categorical.from_codes(places[codes], levels), column.index, name=column.name)


def _has_inner_capitals(text: str) -> bool:
    return " " not in text and text[1:] not in (text[1:].lower(), text[1:].upper())

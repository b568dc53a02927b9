"""What a cell means, however it was typed: `Yes` is `yes `, `1` is `1.0` and `True`, `NA` is nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.limits import MAX_CLASSES
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.core.records.labels import Label, Meaning

_MISSING = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_TRUTH = {"true": 1.0, "false": 0.0}


def meaning(cell: object) -> Meaning | None:
    """A number, a case-folded word, or None for an empty cell."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split()).casefold()
    if cell is None or text in _MISSING:
        return None
    if len(text) > 15 and text.isdigit():  # an id, which a float would merge with its neighbours
        return text
    try:
        return _TRUTH[text] if text in _TRUTH else float(text.replace("_", " ").replace("−", "-"))
    except ValueError:
        return text


def category_key(cell: object) -> str:
    """What makes two cells one category. Words may differ in case, but codes, which hold a digit, are as typed."""
    text = " ".join(unicodedata.normalize("NFKC", spell(cell)).split())
    if text.casefold() in _TRUTH:
        return spell(_TRUTH[text.casefold()])
    text = re.sub(r"^(-?(?:0|[1-9]\d*))\.0*$", r"\1", text)
    return re.sub(r"[^\W_]+", lambda run: run[0] if any(map(str.isdigit, run[0])) else run[0].casefold(), text)


def commonest_first(spellings: Iterable[object], codes: Ints) -> list[int]:
    """The positions of a factorised column's distinct cells. Ties go by spelling, so row order plays no part."""
    texts = np.array([str(cell) for cell in spellings], dtype=object)
    order = np.argsort(texts, kind="stable")
    return order[np.argsort(-np.bincount(codes[codes >= 0], minlength=len(texts))[order], kind="stable")].tolist()


def row_name(column: pd.Series, rows: Bools) -> str:
    """Name the first marked row as its table does, such as "row 17"."""
    return f"{column.index.name or 'row'} {column.index[rows.argmax()]}"


@dataclass(frozen=True)
class Cells:
    """A column reduced to its distinct meanings, in sorted order or a categorical's own."""

    column: pd.Series
    meanings: list[Meaning]
    spellings: dict[Meaning, str]  # how each word is most often typed
    codes: Ints  # positions in `meanings`; -1 for an empty cell

    @classmethod
    def read(cls, column: pd.Series) -> "Cells":
        if pd.api.types.is_numeric_dtype(column):
            codes, numbers = pd.factorize(column.to_numpy(float, na_value=np.nan), sort=True)
            return cls(column, numbers.tolist(), {}, codes)
        is_ordered = isinstance(column.dtype, pd.CategoricalDtype)
        try:
            codes, typed = pd.factorize(column, sort=is_ordered)
        except (TypeError, NotImplementedError) as error:
            raise InputError(f"Column {column.name!r} holds lists or records, not single values.") from error
        read = [meaning(cell) for cell in typed]
        meanings = list(dict.fromkeys(value for value in read if value is not None))
        if not is_ordered or not any(isinstance(value, str) for value in meanings):
            meanings.sort(key=lambda value: (isinstance(value, str), value))
        spellings: dict[Meaning, str] = {}
        cells = list(typed)
        for i in commonest_first(cells, codes) if len(meanings) < len(cells) else range(len(cells)):
            if isinstance(value := read[i], str):
                spellings.setdefault(value, unicodedata.normalize("NFC", str(cells[i]).strip()))
        position: dict[Meaning | None, int] = {value: i for i, value in enumerate(meanings)}
        return cls(column, meanings, spellings, np.array([*(position.get(v, -1) for v in read), -1])[codes])

    @property
    def filled(self) -> Bools:
        return self.codes >= 0

    @property
    def names(self) -> list[str]:
        return [self.spellings.get(value) or spell(value) for value in self.meanings]

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.filled], minlength=len(self.meanings))

    @property
    def words(self) -> Bools:
        """The rows that hold a word."""
        return np.array([*(isinstance(value, str) for value in self.meanings), False])[self.codes]

    @property
    def numbers(self) -> Floats:
        """Each row's number, or NaN."""
        values = [math.nan if isinstance(value, str) else value for value in self.meanings]
        return np.array([*values, math.nan])[self.codes]

    @property
    def is_whole(self) -> bool:
        """Whether every filled cell holds a whole number."""
        return all(isinstance(value, float) and value.is_integer() for value in self.meanings)

    def refuse(self, rows: Bools, problem: str) -> None:
        """Raise an error that names the first of these rows, if there is one."""
        if rows.any():
            cell = self.column.iloc[rows.argmax()]
            shown = repr(spell(cell)[:60]) if self.filled[rows.argmax()] else "no value"
            others = f" (and {rows.sum() - 1:,} more like it)" if rows.sum() > 1 else ""
            raise InputError(
                f"Column {self.column.name!r} has {shown} in {row_name(self.column, rows)}{others}. {problem}"
            )


def label_with_classes(cells: Cells) -> Label:
    """The label whose classes are a column's distinct values."""
    name, names = str(cells.column.name), dict(zip(cells.meanings, cells.names, strict=True))
    if len(names) < 2:
        raise InputError(f"Column {name!r} has one class only ({listing(cells.names)}); it needs two.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"Column {name!r} has {len(names):,} classes; the limit is {MAX_CLASSES}.")
    return Label(name, tuple(names), tuple(names.values()))

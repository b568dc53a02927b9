"""What a cell means, however it was typed: `Yes` is `yes `, `1` is `1.0` and `True`, `NA` is nothing."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.limits import MAX_CLASSES
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.core.records.labels import Label, Meaning

_MISSING = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "[]"}
_IS_VALUE = "\u2060"  # After one of those words, this invisible mark says that it is a value after all.
MAY_BE_ANSWERS = tuple(word + _IS_VALUE for word in ("n/a", "na", "[]"))  # People write these; programs write the rest.
INERT = r"^'(\s*[-=+@])"  # The apostrophe only keeps a spreadsheet from running a text as a formula.
_TRUTH = {"true": 1.0, "false": 0.0}


def meaning(cell: object) -> Meaning | None:
    """Return a number, a case-folded word, or None for an empty cell."""
    text = tidy_text(cell, "NFKC").casefold()
    if cell is None or text in _MISSING:
        return None
    if text in _TRUTH:
        return _TRUTH[text]
    if len(text) > 15 and text.isdigit():  # This is an id, which a float would merge with its neighbours.
        return text
    try:
        return float(text.replace("_", " ").replace("−", "-"))  # Python would read 1_0 as 10.
    except ValueError:
        return text


def as_value(cell: object) -> str:
    """Return a cell's text so that it counts as a value, even if it is spelt as a missing one, as N/A is."""
    text = spell(cell)
    return text.strip() + _IS_VALUE if meaning(text) is None else text


def value_of(cell: object) -> Meaning:
    """Return the meaning of a cell that is known to be a value."""
    value = meaning(as_value(cell))
    assert value is not None
    return value


def keeping(column: pd.Series, values: Collection[Meaning | None]) -> pd.Series:
    """Return the column in which words such as N/A count as values, if they are among these."""
    if pd.api.types.is_numeric_dtype(column) or not any(str(value).endswith(_IS_VALUE) for value in values):
        return column
    words = column[~Cells.read(column).filled].dropna().unique()
    kept = {word: as_value(word) for word in words if value_of(word) in values}
    if not kept:
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(kept)
    return column.replace(kept)


def tidy_text(cell: object, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Return a cell's text in one Unicode form, with single spaces between its words and none around them."""
    return " ".join(unicodedata.normalize(form, str(cell)).split())


def category_key(cell: object) -> str:
    """Return what makes two cells one category. Words may differ in case, but codes, which hold a digit, may not."""
    text = tidy_text(spell(cell), "NFKC").removesuffix(_IS_VALUE)
    if text.casefold() in _TRUTH:
        return spell(_TRUTH[text.casefold()])
    text = re.sub(r"^(-?(?:0|[1-9]\d*))\.0*$", r"\1", text)  # 2.0 is 2.
    return re.sub(r"[^\W_]+", lambda word: word[0] if any(map(str.isdigit, word[0])) else word[0].casefold(), text)


def commonest_first(distinct: Iterable[object], codes: Ints) -> list[int]:
    """Order the positions of a factorised column's distinct cells. Ties go by spelling, so row order plays no part."""
    texts = np.array([str(cell) for cell in distinct], dtype=object)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    by_spelling = np.argsort(texts, kind="stable")
    return by_spelling[np.argsort(-counts[by_spelling], kind="stable")].tolist()


def row_name(column: pd.Series, rows: Bools) -> str:
    """Name the first marked row as its table does, such as "row 17"."""
    return f"{column.index.name or 'row'} {column.index[rows.argmax()]}"


@dataclass(frozen=True)
class Cells:
    """A column reduced to its distinct meanings, in sorted order or a categorical's own."""

    column: pd.Series
    meanings: list[Meaning]
    spellings: dict[Meaning, str]  # How each word is most often typed.
    codes: Ints  # Each row's position in `meanings`, or -1 for an empty cell.

    @classmethod
    def read(cls, column: pd.Series) -> "Cells":
        if pd.api.types.is_numeric_dtype(column):
            codes, numbers = pd.factorize(column.to_numpy(float, na_value=np.nan), sort=True)
            return cls(column, numbers.tolist(), {}, codes)

        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        try:
            codes, distinct = pd.factorize(column, sort=is_factor)
        except (TypeError, NotImplementedError) as error:
            raise InputError(f"Column {column.name!r} holds lists or records, not single values.") from error
        typed = list(distinct)
        meant = [meaning(cell) for cell in typed]
        meanings = [value for value in dict.fromkeys(meant) if value is not None]
        if not is_factor or not any(isinstance(value, str) for value in meanings):
            meanings.sort(key=lambda value: (isinstance(value, str), value))

        spellings: dict[Meaning, str] = {}
        has_variants = len(meanings) < len(typed)
        for i in commonest_first(typed, codes) if has_variants else range(len(typed)):
            value = meant[i]
            if isinstance(value, str):
                spellings.setdefault(value, unicodedata.normalize("NFC", str(typed[i]).strip()))

        position: dict[Meaning | None, int] = {value: i for i, value in enumerate(meanings)}
        new_codes = np.array([position.get(value, -1) for value in [*meant, None]])
        return cls(column, meanings, spellings, new_codes[codes])

    @property
    def filled(self) -> Bools:
        return self.codes >= 0

    @property
    def texts(self) -> list[str]:
        """Each meaning as a cell that has it."""
        return [self.spellings.get(value) or spell(value) for value in self.meanings]

    @property
    def names(self) -> list[str]:
        """Each meaning as it is shown to people."""
        return [text.removesuffix(_IS_VALUE) for text in self.texts]

    @property
    def counts(self) -> Ints:
        """The number of rows that have each meaning."""
        return np.bincount(self.codes[self.filled], minlength=len(self.meanings))

    @property
    def words(self) -> Bools:
        """The rows that hold a word."""
        return self.per_row([isinstance(value, str) for value in self.meanings], empty=False)

    @property
    def numbers(self) -> Floats:
        """Each row's number, or NaN."""
        return self.per_row([np.nan if isinstance(value, str) else value for value in self.meanings], empty=np.nan)

    @property
    def is_whole(self) -> bool:
        """Whether every filled cell holds a whole number."""
        return all(isinstance(value, float) and value.is_integer() for value in self.meanings)

    def per_row(self, values: Sequence[object], empty: object, dtype: type | None = None) -> Any:
        """Turn a value for each meaning into an array with a value for each row."""
        return np.array([*values, empty], dtype)[self.codes]

    def positions_in(self, classes: Sequence[Meaning | None], outside: int = -1) -> Ints:
        """Return each row's position among these classes, or `outside` if it holds none of them."""
        position = {value: i for i, value in enumerate(classes)}
        return self.per_row([position.get(value, outside) for value in self.meanings], outside)

    def rewritten(self, values: Sequence[object], empty: object = None) -> pd.Series:
        """Return the column with one of these values in place of each meaning."""
        return pd.Series(self.per_row(values, empty, object), self.column.index, name=self.column.name)

    def refuse(self, rows: Bools, problem: str) -> None:
        """Raise an error that names the first of these rows, if there is one."""
        if not rows.any():
            return
        first = rows.argmax()
        shown = repr(spell(self.column.iloc[first]).removesuffix(_IS_VALUE)[:60]) if self.filled[first] else "no value"
        others = f" (and {rows.sum() - 1:,} more like it)" if rows.sum() > 1 else ""
        raise InputError(f"Column {self.column.name!r} has {shown} in {row_name(self.column, rows)}{others}. {problem}")


def joint_codes(first: pd.Series, second: pd.Series) -> list[Ints]:
    """Number the meanings of two columns alike, so that their cells can be compared. An empty cell is -1."""
    both = pd.concat([first.astype(object), second.astype(object)])
    return np.split(Cells.read(both).codes, [len(first)])


def label_with_classes(cells: Cells) -> Label:
    """Return the label whose classes are a column's distinct values."""
    name = str(cells.column.name)
    n_classes = len(cells.meanings)
    if n_classes < 2:
        raise InputError(f"Column {name!r} has one class only ({listing(cells.names)}); it needs two.")
    if n_classes > MAX_CLASSES:
        raise InputError(f"Column {name!r} has {n_classes:,} classes; the limit is {MAX_CLASSES}.")
    return Label(name, tuple(cells.meanings), tuple(cells.names))

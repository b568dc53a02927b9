"""Columns that store codes and name them, as Stata, SPSS and Hugging Face's ClassLabel do."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import listing
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import Meaning
from debiasbench.inputs.cells import Cells, meaning

_CODEBOOKS = "codebooks"  # the key in DataFrame.attrs of {column: {word: code}}


def name_classes(table: pd.DataFrame, column: str, labels: Mapping[float, str]) -> None:
    """Replace codes by their labels, in the codes' order. A code without a label becomes missing."""
    uses = Counter(map(meaning, labels.values()))
    names = {
        code: label if uses[meaning(label)] == 1 else f"{label} ({spell(code)})"
        for code, label in sorted(labels.items())
    }
    table[column] = pd.Categorical(table[column].map(names), list(names.values())).remove_unused_categories()
    _keep_codebook(table, column, names)


def apply_value_labels(table: pd.DataFrame, column: str, labels: Mapping[float, str], quiet: bool) -> None:
    """A column with a label on every value holds classes. Any other is a scale, and stays numeric."""
    labels = {code: label for code, label in labels.items() if label.strip() and meaning(label) != code}
    values = set(table[column].dropna().unique().tolist())
    if values <= labels.keys():
        name_classes(table, column, labels)
        return
    _keep_codebook(table, column, labels)
    if not quiet and (used := sorted(values & labels.keys())):
        shown = listing(f"{spell(code)} = {labels[code]}" for code in used)
        note(f"Column {column!r} is read as numbers, because only some of its values have labels: {shown}.")


def _keep_codebook(table: pd.DataFrame, column: str, labels: Mapping[float, str]) -> None:
    words = {label: float(code) for code, label in labels.items() if isinstance(meaning(label), str)}
    table.attrs.setdefault(_CODEBOOKS, {})[column] = words


def match_codings(table: pd.DataFrame, labels: Mapping[str, Sequence[str]], quantities: Collection[str] = ()) -> None:
    """Put each expert column and its annotators' in one coding: words if they can be, else codes.

    `quantities` are the columns that the model needs as numbers.
    """
    codebooks: Mapping[str, Mapping[str, float]] = table.attrs.get(_CODEBOOKS, {})
    for gold in dict.fromkeys([*labels, *quantities]):
        group = [gold, *labels.get(gold, ())]
        if not any(codebooks.get(column) for column in group):
            continue
        cells = {column: Cells.read(table[column]) for column in group}
        has_scores = any((read.numbers % 1 > 0).any() for read in cells.values())
        as_codes = gold in quantities or has_scores or not cells[gold].words.any()
        experts_book = codebooks.get(gold) or {
            w: c for own in group for w, c in codebooks.get(own, {}).items() if as_codes
        }
        for column, read in cells.items():
            own_book = codebooks.get(column, {})
            if as_codes:
                codes = {meaning(word): code for word, code in {**own_book, **experts_book}.items()}
                table[column] = _translated(read, codes)
            elif column != gold:
                table[column] = _as_words(read, own_book or experts_book, cells[gold].meanings)


def _as_words(answers: Cells, codebook: Mapping[str, float], classes: list[Meaning]) -> pd.Series:
    """Name the codes among the answers, unless they are another set of codes, such as 0/1 against 1/2."""
    given = {value for value in answers.meanings if isinstance(value, float)}
    needed = {code for word, code in codebook.items() if meaning(word) in classes}
    if given <= set(codebook.values()) or needed <= given:
        return _translated(answers, {code: word for word, code in codebook.items()})
    return answers.column


def _translated(cells: Cells, mapping: Mapping[Meaning | None, Meaning]) -> pd.Series:
    if mapping.keys().isdisjoint(cells.meanings):
        return cells.column
    values = [mapping.get(value, cells.spellings.get(value, value)) for value in cells.meanings]
    return pd.Series(np.array([*values, np.nan], dtype=object)[cells.codes], cells.column.index).infer_objects()


def pool_codebooks(table: pd.DataFrame, gold: str, coders: Sequence[str]) -> None:
    """Give a label the codebooks of its coders' columns."""
    if codebooks := table.attrs.get(_CODEBOOKS):
        codebooks[gold] = {word: code for name in coders for word, code in codebooks.get(name, {}).items()}


def coded_as(table: pd.DataFrame, cells: pd.Series, annotators: Sequence[str]) -> pd.Series:
    """More cells of a column, as codes if `match_codings` has turned that column into codes."""
    codebooks = table.attrs.get(_CODEBOOKS, {})
    codebook = codebooks.get(cells.name) or {
        w: code for own in annotators for w, code in codebooks.get(own, {}).items()
    }
    if not codebook or Cells.read(table[cells.name]).words.any():
        return cells
    return _translated(Cells.read(cells), {meaning(word): code for word, code in codebook.items()}).rename(cells.name)


def add_codebooks(table: pd.DataFrame, other: pd.DataFrame) -> None:
    if codebooks := other.attrs.get(_CODEBOOKS):
        table.attrs[_CODEBOOKS] = codebooks | table.attrs.get(_CODEBOOKS, {})

"""Columns that store codes and name them, as Stata, SPSS and Hugging Face's ClassLabel do."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import listing
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import Meaning
from debiasbench.inputs.cells import Cells, meaning

Codebook = Mapping[str, float]  # Each word's code.

_CODEBOOKS = "codebooks"  # The key in DataFrame.attrs of each column's codebook.


def name_classes(table: pd.DataFrame, column: str, labels: Mapping[float, str]) -> None:
    """Replace codes by their labels, in the codes' order. A code without a label becomes missing."""
    uses = Counter(map(meaning, labels.values()))
    names = {}
    for code, label in sorted(labels.items()):
        names[code] = label if uses[meaning(label)] == 1 else f"{label} ({spell(code)})"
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
    labelled = sorted(values & labels.keys())
    if labelled and not quiet:
        shown = listing(f"{spell(code)} = {labels[code]}" for code in labelled)
        note(f"Column {column!r} is read as numbers, because only some of its values have labels: {shown}.")


def match_codings(
    table: pd.DataFrame,
    labels: Mapping[str, Sequence[str]],
    quantities: Collection[str] = (),
    possible: dict[str, pd.Series] | None = None,
) -> None:
    """Put each expert column and its annotators' in one coding: words if they can be, else codes.

    `quantities` are the columns that the model needs as numbers. While the experts' cells are too few to show their
    coding, each label's `possible` values show it, and are recoded with them.
    """
    possible = possible or {}
    for gold in dict.fromkeys([*labels, *quantities]):
        annotators = labels.get(gold, ())
        if not _codebook(table, gold, *annotators):
            continue
        columns = {name: Cells.read(table[name]) for name in (gold, *annotators)}
        experts = Cells.read(possible[gold]) if gold in possible else columns[gold]
        has_scores = any((cells.numbers % 1 > 0).any() for cells in columns.values())
        if gold in quantities or has_scores or not experts.words.any():
            shared = _codebook(table, gold) or _codebook(table, *annotators)
            for name, cells in columns.items():
                table[name] = _as_codes(cells, _codebook(table, name) | shared)
            if gold in possible:
                possible[gold] = _as_codes(experts, _codebook(table, gold) | shared)
        else:
            del columns[gold]
            for name, cells in columns.items():
                table[name] = _as_words(cells, _codebook(table, name) or _codebook(table, gold), experts.meanings)


def coded_as(table: pd.DataFrame, cells: pd.Series, annotators: Sequence[str]) -> pd.Series:
    """Return more cells of a column, as codes if `match_codings` has turned that column into codes."""
    codebook = _codebook(table, cells.name) or _codebook(table, *annotators)
    if not codebook or Cells.read(table[cells.name]).words.any():
        return cells
    return _as_codes(Cells.read(cells), codebook)


def pool_codebooks(table: pd.DataFrame, gold: str, coders: Sequence[str]) -> None:
    """Give a label the codebooks of its coders' columns."""
    if table.attrs.get(_CODEBOOKS):
        table.attrs[_CODEBOOKS][gold] = _codebook(table, *coders)


def add_codebooks(table: pd.DataFrame, other: pd.DataFrame) -> None:
    """Give a table the codebooks of a joined one, for the columns that have none."""
    if other.attrs.get(_CODEBOOKS):
        table.attrs[_CODEBOOKS] = other.attrs[_CODEBOOKS] | table.attrs.get(_CODEBOOKS, {})


def _keep_codebook(table: pd.DataFrame, column: str, labels: Mapping[float, str]) -> None:
    codebook = {label: float(code) for code, label in labels.items() if isinstance(meaning(label), str)}
    table.attrs.setdefault(_CODEBOOKS, {})[column] = codebook


def _codebook(table: pd.DataFrame, *columns: str) -> dict[str, float]:
    """Return these columns' codebooks as one."""
    pooled: dict[str, float] = {}
    for column in columns:
        pooled |= table.attrs.get(_CODEBOOKS, {}).get(column, {})
    return pooled


def _as_codes(cells: Cells, codebook: Codebook) -> pd.Series:
    return _translated(cells, {meaning(word): code for word, code in codebook.items()})


def _as_words(answers: Cells, codebook: Codebook, classes: list[Meaning]) -> pd.Series:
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
    return cells.rewritten(values, empty=np.nan).infer_objects()

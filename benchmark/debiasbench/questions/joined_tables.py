"""The further tables of `--join`. They are read first and as text, since their headers help to resolve the question."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import note
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.formats.numerals import TEXT, to_numbers
from debiasbench.inputs.reader import Source, read_table
from debiasbench.questions.columns import Resolution
from debiasbench.questions.options import TableOptions


def read_joined(options: TableOptions, main: Source, extra: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Each table by its name, with its ids first and then any column that the options or `extra` may mean."""
    names = [options.formula, *options.labels, *options.coder_columns, *options.columns_named(), *extra]
    text = unicodedata.normalize("NFC", "\n".join(names)).casefold()

    def choose(header: list[str]) -> list[str]:
        mentioned = [name for name in header if re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text)]
        return list(dict.fromkeys([find_name("column", str(options.id), header), *mentioned]))

    tables = {}
    for number, source in enumerate(options.join, 1):
        name = source if isinstance(source, str) else f"joined table {number}"
        has_main_format = isinstance(main, str | Path) and Path(name).suffix == Path(main).suffix
        tables[name] = read_table(source, choose, codes=list, encoding=options.encoding if has_main_format else None)
        if tables[name].columns.has_duplicates:
            raise InputError(f"{name} has two columns of a name that is needed. Rename one.")
    return tables


def header_of_all(header: Sequence[str], others: Mapping[str, pd.DataFrame]) -> list[str]:
    """The main table's header, followed by those of the others' columns that are new by more than their case."""
    names = list(header)
    for other in others.values():
        for name in other.columns[1:]:
            if name.casefold() not in map(str.casefold, names):
                names.append(name)
    return names


def needed_part(other: pd.DataFrame, columns: Sequence[str], resolution: Resolution) -> pd.DataFrame:
    """The needed columns of a table to join, spelt as in `columns`, and with numbers wherever they are no codes."""
    spellings = {name.casefold(): name for name in columns}
    other = other.rename(columns=lambda name: spellings[name.casefold()])
    other = other[[name for name in other if name in resolution.to_read]]
    numeric = set(other.select_dtypes("string")) - set(resolution.codes)
    return other.assign(**{name: to_numbers(other[name].astype(TEXT)) for name in numeric})


def those_that_add(others: Mapping[str, pd.DataFrame], labels: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Name and leave out each table that has no value in any column that the question uses."""
    adding = {name: other for name, other in others.items() if other.notna().any().sum() > 1}
    for name in others:
        if name not in adding:
            note(
                f"{name} adds nothing to the question: it has no value in {listing(labels)}, nor in another column "
                "that is used. If it has labels under another name, rename that column, or name it with --coders."
            )
    return adding


def check_join_order(table: pd.DataFrame, others: Mapping[str, pd.DataFrame], options: TableOptions) -> None:
    """With the experts' file as the table, every document without gold would be left out."""
    answers_elsewhere = set(options.annotator_columns) - set(table)
    for name, other in others.items():
        if answers_elsewhere.isdisjoint(other) or other[options.id].nunique() <= table[options.id].nunique():
            continue
        if all(label in table and Cells.read(table[label]).filled.all() for label in options.labels):
            raise InputError(
                f"The table has expert rows only, and {name} has more documents. Give the file with all documents "
                "first, and the experts' file to --join."
            )

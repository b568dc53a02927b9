"""Writing a user's table with new columns, without losing a file."""

import os
from pathlib import Path

import pandas as pd
from pyarrow import ArrowException

from debiasbench.core.errors import InputError, listing
from debiasbench.core.files import atomic
from debiasbench.render.formats import inert

REPLY_SUFFIX = "_reply"  # This ends the name of the column that holds a model's own words.

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMATS = [*_SEPARATORS, ".parquet"]
_LINE_END = "\r\n"  # With "\n" alone, a cell that holds a carriage return would go unquoted.


def joined(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Put new columns beside a table's own, row by row."""
    return pd.concat([table, added.set_axis(table.index)], axis="columns")


def check_destination(out: Path, source: object) -> None:
    """Refuse a file that could not or must not be written, before any work is spent on its content."""
    if out.suffix.lower() not in _FORMATS or out.is_dir():
        raise InputError(f"--out must name a file that ends in one of {listing(_FORMATS)}, not {str(out)!r}.")
    if isinstance(source, str | Path):
        given = Path(source).expanduser()
        if given.exists() and out.exists() and out.samefile(given):
            raise InputError(f"--out is the input, {source}, which is never overwritten. Name a new file.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {out}: {folder} is no folder that you can write to. Name another --out.")


def write_table(
    table: pd.DataFrame, added: pd.DataFrame, out: Path, overwrite: bool | None, as_text: bool = False
) -> None:
    """Write the table with its new columns. An existing file is replaced only on request, or by its exact copy.

    `overwrite` is None for a command that has no --overwrite. With `as_text`, none of the table's own texts can run
    as a formula in a spreadsheet.
    """
    separator = _SEPARATORS.get(out.suffix.lower())
    try:
        with atomic(out) as partial:
            if separator:
                whole = joined(table, _with_inert_replies(added))
                if as_text:
                    whole = whole.apply(_inert_texts).rename(columns=inert)
                whole.to_csv(partial, sep=separator, index=False, lineterminator=_LINE_END)
            else:
                joined(table, added).to_parquet(partial, index=False)
            if out.exists() and not overwrite and out.read_bytes() != partial.read_bytes():
                remedy = "" if overwrite is None else ", or replace it with --overwrite"
                raise InputError(f"{out} exists with other content. Name another --out{remedy}.")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}. Name another --out.") from error
    except ArrowException as error:
        raise InputError(f"Parquet cannot hold this table ({error.args[-1]}). Write a .csv file instead.") from error


def _inert_texts(column: pd.Series) -> pd.Series:
    """A signed number stays as it is, although it may be held as text."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    texts = column.astype("string")
    is_signed_number = texts.str.fullmatch(r"[-+][\d.,]+([eE][-+]?\d+)?", na=False)
    is_formula = texts.str.match(r"\s*[-=+@]", na=False) & ~is_signed_number
    return texts.mask(is_formula, "'" + texts) if is_formula.any() else column


def _with_inert_replies(added: pd.DataFrame) -> pd.DataFrame:
    """Keep a spreadsheet from running a model's reply as a formula. The first new column holds the label."""
    replies = [name for name in added.columns[1:] if name == added.columns[0] + REPLY_SUFFIX]
    return added.assign(**{name: added[name].map(inert) for name in replies})

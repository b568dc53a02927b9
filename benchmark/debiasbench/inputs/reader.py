"""The one reader for users' tables."""

import re
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.progress import step
from debiasbench.inputs.formats import arrow, delimited, excel, json_records, nested, r_data, stata_spss
from debiasbench.inputs.formats.request import Chooser, TableRequest

__all__ = ["Chooser", "Source", "read_table"]

Source: TypeAlias = pd.DataFrame | Path | str  # Or a Hugging Face Dataset or DatasetDict.


class FileFormat(NamedTuple):
    name: str
    suffixes: str
    read: Callable[[Path, TableRequest], pd.DataFrame]
    options: tuple[str, ...] = ()  # Those of sheet, split and encoding that apply to it.


_FORMATS = (
    FileFormat("delimited text", ".csv .tsv .tab .txt .csv.gz .tsv.gz .tab.gz .txt.gz", delimited.read, ("encoding",)),
    FileFormat("JSON", ".jsonl .ndjson .json .jsonl.gz .ndjson.gz .json.gz", json_records.read, ("encoding",)),
    FileFormat("Parquet", ".parquet .pq", arrow.read_parquet),
    FileFormat("an Excel workbook", ".xlsx .xlsm .xls .ods", excel.read, ("sheet",)),
    FileFormat("Stata data", ".dta", stata_spss.read, ("encoding",)),
    FileFormat("SPSS data", ".sav .zsav", stata_spss.read, ("encoding",)),
    FileFormat("R data", ".rds .rdata .rda", r_data.read, ("sheet", "encoding")),
)
_FOLDER = FileFormat("a folder of data", "", arrow.read_folder, ("split",))
_HUB_PREFIX = "hf://datasets/"


def read_table(
    source: Source,
    choose: Chooser = list,
    *,
    codes: Chooser | None = None,
    sheet: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read the chosen columns of a table. The index numbers the rows as the user sees them.

    With the default `choose`, every column is returned, and text becomes numbers only where nothing is lost.
    `codes` picks, from the chosen columns, those whose digits stay text.
    """
    request = TableRequest(choose, sheet, split, encoding, codes)
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, request)
    if not isinstance(source, str | Path):
        return arrow.read_dataset(source, request)

    step(f"Reading {source}")
    try:
        if isinstance(source, str) and _is_hub_id(source):
            return arrow.read_hub(source.removeprefix(_HUB_PREFIX), request)
        return _read_path(Path(source).expanduser(), request)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Check the path and its permissions.") from error


def _read_frame(frame: pd.DataFrame, request: TableRequest) -> pd.DataFrame:
    request.allow((), "a DataFrame")
    if request.verbatim:
        return frame.set_axis(list(request.columns(frame.columns).values()), axis="columns")

    columns = dict(enumerate(column for _, column in frame.items()))
    fields = {position: nested.fields_in(column) for position, column in columns.items() if _holds_records(column)}
    chosen = nested.choose_fields(request, list(frame.columns), fields)
    table = nested.table_of(chosen, columns, frame.index, request)
    table.attrs = deepcopy(frame.attrs)
    return table


def _holds_records(column: pd.Series) -> bool:
    """Judge by the first filled cell, since looking at all of a long column is slow."""
    return column.dtype == object and any(isinstance(cell, dict | list) for cell in column.dropna().head(1))


def _is_hub_id(text: str) -> bool:
    """Whether this is owner/name, with no file extension and no local folder of the owner's name."""
    match = re.fullmatch(r"(?P<owner>\w[\w-]*)/[\w.-]+", text)
    has_extension = re.search(r"\.[A-Za-z]\w*$", text)
    if match and not has_extension:
        return not Path(match["owner"]).exists()
    return text.startswith(_HUB_PREFIX)


def _read_path(path: Path, request: TableRequest) -> pd.DataFrame:
    if not path.exists():
        raise InputError("no such file or folder. Check the path; a Hugging Face data set is named as owner/name.")
    kind = _FOLDER if path.is_dir() else _format_of(path)
    request.allow(kind.options, kind.name)
    try:
        return kind.read(path, request)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # Each library fails on a damaged file in its own ways.
        detail = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"It cannot be read as {kind.name} ({detail}). Check that it is complete and in that format, "
            "or export it again."
        ) from error


def _format_of(path: Path) -> FileFormat:
    name = path.name.lower()
    for kind in _FORMATS:
        if name.endswith(tuple(kind.suffixes.split())):
            return kind
    if re.search(r"\.(pkl|pickle|joblib)(\.\w+)?$", name):
        raise InputError("Pickles are never read, because loading one can run code. Save the table as Parquet or CSV.")
    usual = ", ".join(kind.suffixes.split()[0] for kind in _FORMATS)
    raise InputError(f"Its extension names no known format. Rename it, unpack it, or save it as one of {usual}.")

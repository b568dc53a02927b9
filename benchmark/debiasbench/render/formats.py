"""A frame of records as CSV or JSON, with its text kept as text."""

import json
import math

import pandas as pd

from debiasbench.core.notes import printable


def inert(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell


def to_csv(frame: pd.DataFrame, digits: int | None = None) -> str:
    """Write a frame as CSV, with its numbers in full or to some significant digits."""
    texts = {name: frame[name].map(_csv_cell) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    harmless = frame.assign(**texts).rename(columns=_csv_cell)
    return harmless.to_csv(index=False, lineterminator="\n", float_format=digits and f"%.{digits}g")


def _csv_cell(cell: object) -> object:
    return inert(printable(cell)) if isinstance(cell, str) else cell


def to_json(frame: pd.DataFrame) -> str:
    """Write a frame as a JSON list of records."""
    records = [{key: _json_cell(cell) for key, cell in record.items()} for record in frame.to_dict("records")]
    text = json.dumps(records, indent=1, ensure_ascii=False)
    # JSON escapes the low control characters, but not those that reverse text or that start a terminal's commands.
    return "".join(char if char == printable(char) else json.dumps(char)[1:-1] for char in text) + "\n"


def _json_cell(cell: object) -> object:
    """JSON has no NaN or infinity, so they become null."""
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell

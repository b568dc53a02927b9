"""A frame as CSV, JSON or LaTeX, with its text kept as text."""

import json
import math
import re

import pandas as pd

from debiasbench.core.notes import printable

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "\n": " ",
}


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _csv_cell(cell: object) -> object:
    return inert(printable(cell)) if isinstance(cell, str) else cell


def to_csv(frame: pd.DataFrame, digits: int | None = None) -> str:
    texts = {name: frame[name].map(_csv_cell) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    return (
        frame.assign(**texts)
        .rename(columns=_csv_cell)
        .to_csv(index=False, lineterminator="\n", float_format=digits and f"%.{digits}g")
    )


def to_json(frame: pd.DataFrame) -> str:
    records = [
        {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in row.items()}
        for row in frame.to_dict("records")
    ]
    text = json.dumps(records, indent=1, ensure_ascii=False)
    # JSON escapes the low control characters, but not those that reverse text or that start a terminal's commands.
    return "".join(c if c == printable(c) else json.dumps(c)[1:-1] for c in text) + "\n"


def to_latex(frame: pd.DataFrame) -> str:
    """A booktabs table."""
    alignment = "".join("r" if pd.api.types.is_numeric_dtype(frame[name]) else "l" for name in frame)
    cells = frame.astype(object).map(_latex_cell).rename(columns=_latex_cell)
    return cells.to_latex(index=False, column_format=alignment)


def _latex_cell(cell: object) -> str:
    if isinstance(cell, float):
        if math.isnan(cell):
            return "--"
        if math.isinf(cell):
            return r"$-\infty$" if cell < 0 else r"$\infty$"
        digits, _, exponent = f"{cell:.4g}".partition("e")
        return rf"${digits} \times 10^{{{int(exponent)}}}$" if exponent else f"${digits}$"
    return latex_text(cell)


def latex_text(text: object) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def latex_number(text: str) -> str:
    """A cell of formatted numbers, with real minus signs and powers of ten."""
    text = re.sub(r"(?<=\d)e([-+]\d+)", lambda power: rf"$\times 10^{{{int(power[1])}}}$", latex_text(text))
    return re.sub(r"(?<![\w{])-(?=[\d∞])", "$-$", text).replace("∞", r"$\infty$").replace("–", "--")

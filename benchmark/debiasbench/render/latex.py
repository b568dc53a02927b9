"""A report's tables as LaTeX, for the booktabs package."""

import re
from collections.abc import Iterator, Sequence

from debiasbench.core.notes import printable
from debiasbench.render.blocks import Section, Table, Value

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "\n": " ",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def to_latex(sections: Sequence[Section]) -> str:
    """Write each table as a tabular, with its titles and its caption as comments above it."""
    lines: list[str] = []
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Table):
                lines += _comments(section.title, block.title, block.caption)
                lines += _tabular(block)
    return "\n".join(lines)


def _comments(*texts: str) -> list[str]:
    return ["% " + " ".join(printable(text).split()) for text in texts if text]


def _tabular(table: Table) -> Iterator[str]:
    alignment = "".join("r" if is_numeric else "l" for is_numeric in table.is_numeric)
    yield from [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _latex_line(table.columns)]
    group = ""
    for place, row in enumerate(table.rows):
        if place == 0 or row.starts_block or row.group != group:
            yield r"\midrule"
        if row.group and row.group != group:
            yield rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\emph{{{_latex_cell(row.group)}}}}} \\"
        group = row.group
        yield _latex_line(row.cells)
    yield from [r"\bottomrule", r"\end{tabular}", ""]


def _latex_line(cells: Sequence[str | Value]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def _latex_cell(cell: str | Value) -> str:
    """Escape a cell's text. Numbers also get real minus signs and powers of ten."""
    text = printable(cell).translate(_ESCAPES)
    if not isinstance(cell, Value):
        return text
    text = re.sub(r"(?<=\d)e([-+]\d+)", lambda power: rf"$\times 10^{{{int(power[1])}}}$", text)
    text = re.sub(r"(?<![\w{])-(?=[\d∞])", "$-$", text)
    return text.replace("∞", r"$\infty$").replace("–", "--")

"""A report in a terminal."""

from collections.abc import Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from debiasbench.core.notes import printable
from debiasbench.render.blocks import Section, Table, Text

_GUTTER = 3  # This many characters part two columns.


def to_terminal(sections: Sequence[Section], console: Console) -> None:
    """Print the sections' paragraphs and tables."""
    for section in sections:
        if section.title:
            console.print(_styled(f"\n{section.title}", "bold"))
        follows_table = False
        for block in section.blocks:
            if isinstance(block, Table):
                _print_table(block, console)
            elif isinstance(block, Text):
                if follows_table:
                    console.print()
                _print_paragraph(block, console)
            follows_table = isinstance(block, Table)


def _styled(text: object, style: str = "") -> RichText:
    """Return text in which neither rich nor the terminal will read any markup."""
    return RichText(printable(text), style=style)


def _print_paragraph(paragraph: Text, console: Console) -> None:
    lead = f"{paragraph.lead} " if paragraph.lead else ""
    line = RichText.assemble((lead, "bold"), printable(paragraph.text), style="dim" if paragraph.is_aside else "")
    console.print(line, soft_wrap=not console.is_terminal)


def _print_table(table: Table, console: Console) -> None:
    heading = _styled(f"\n{table.title}", "bold") if table.title else ""
    for part in _split_to_fit(table, console.width):
        console.print(heading)
        console.print(_rich_table(part))
        for group in dict.fromkeys(row.group for row in part.rows if row.group):
            _print_paragraph(Text(f"{group}.", is_aside=True), console)
        heading = ""
    if table.caption:
        _print_paragraph(Text(table.caption, is_aside=True), console)


def _split_to_fit(table: Table, width: int) -> list[Table]:
    """Split a table whose numbers do not fit the terminal into parts that each repeat the rows' names.

    Only a table that has names on the left and nothing but numbers on the right can be split.
    """
    n_names = table.is_numeric.count(False)
    if any(table.is_numeric[:n_names]):
        return [table]

    widths = [
        _GUTTER + max(len(str(cell)) for cell in [title, *table.column(place)])
        for place, title in enumerate(table.columns)
    ]
    room = width + _GUTTER - min(sum(widths[:n_names]), width // 2)  # Long names are folded.
    runs: list[list[int]] = [[]]
    for place in range(n_names, len(widths)):
        if runs[-1] and sum(widths[runs[-1][0] : place + 1]) > room:
            runs.append([])
        runs[-1].append(place)

    first, *rest = (table.with_columns([*range(n_names), *run]) for run in runs)
    parts = [first]
    for part in rest:
        filled = [row for row in part.rows if any(map(str, row.cells[n_names:]))]
        parts.append(replace(part, rows=filled))
    return parts


def _rich_table(table: Table) -> RichTable:
    grid = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False)
    for title, is_numeric in zip(table.columns, table.is_numeric, strict=True):
        grid.add_column(_styled(title), justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold")
    group = ""
    for row in table.rows:
        if row.starts_block or row.group != group:
            grid.add_section()
        group = row.group
        grid.add_row(*(_styled(cell, "red" if getattr(cell, "is_bad", False) else "") for cell in row.cells))
    return grid

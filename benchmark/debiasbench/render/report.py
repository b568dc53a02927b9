"""Blocks as a terminal view, as Markdown and as one self-contained HTML page."""

import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from io import StringIO
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from debiasbench.core.notes import printable
from debiasbench.render import formats
from debiasbench.render.blocks import Parts, Picture, Row, Section, Table, Text, Value

if TYPE_CHECKING:
    from jinja2 import Environment


class Report(ABC):
    """What a command returns. It shows well in a terminal and in a notebook."""

    @property
    def context(self) -> list[Section]:
        """What the results rest on."""
        return []

    @property
    @abstractmethod
    def results(self) -> list[Section]:
        """What `to_frame` holds, laid out for reading."""

    @property
    def conclusions(self) -> list[Section]:
        return []

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @property
    def sections(self) -> list[Section]:
        return [*self.context, *self.results, *self.conclusions]

    def to_markdown(self) -> str:
        return to_markdown(self.results)

    def to_html(self) -> str:
        """The results as a fragment of a page."""
        return _templates().get_template("fragment.html").render(sections=self.results)

    def to_latex(self) -> str:
        """For booktabs."""
        return formats.to_latex(self.to_frame())

    def __repr__(self) -> str:
        text = StringIO()
        to_terminal(self.sections, Console(file=text, width=110, force_jupyter=False))
        return text.getvalue()

    def _repr_html_(self) -> str:
        return _templates().get_template("fragment.html").render(sections=self.sections)


def to_terminal(sections: Sequence[Section], console: Console) -> None:
    for section in sections:
        if section.title:
            console.print(RichText(f"\n{printable(section.title)}", style="bold"))
        for block, above in zip(section.blocks, [None, *section.blocks], strict=False):
            if isinstance(block, Text):
                if isinstance(above, Table):
                    console.print()
                lead = (f"{block.lead} " if block.lead else "", "bold")
                console.print(
                    RichText.assemble(lead, printable(block.text), style="dim" * block.is_aside),
                    soft_wrap=not console.is_terminal,
                )
            elif isinstance(block, Table):
                for panel in _panels(block, console.width):
                    _terminal_table(panel, console)


def _panels(table: Table, width: int) -> list[Table]:
    """A table whose numbers do not fit the terminal is printed in several parts, each with the rows' names."""
    widths = [
        3 + max(len(str(cell)) for cell in column)
        for column in zip(table.columns, *(r.cells for r in table.rows), strict=True)
    ]
    is_numeric = table.is_numeric
    names = is_numeric.index(True) if any(is_numeric) and all(is_numeric[is_numeric.index(True) :]) else len(widths)
    room, parts = width - min(sum(widths[:names]), width // 2), [list[int]()]
    for place in range(names, len(widths)):
        if parts[-1] and sum(widths[i] for i in (*parts[-1], place)) > room + 3:
            parts.append([])
        parts[-1].append(place)
    panels = [table.with_columns([*range(names), *part]) for part in parts]
    panels[1:] = [
        replace(own, rows=[row for row in own.rows if any(map(str, row.cells[names:]))]) for own in panels[1:]
    ]
    return [
        replace(own, title=own.title * (i == 1), caption=own.caption * (i == len(panels)))
        for i, own in enumerate(panels, 1)
    ]


def _terminal_table(table: Table, console: Console) -> None:
    grid = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False)
    for title, is_numeric in zip(table.columns, table.is_numeric, strict=True):
        grid.add_column(
            RichText(printable(title)), justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold"
        )
    groups = list(dict.fromkeys(row.group for row in table.rows if row.group))
    for row, above in zip(table.rows, [None, *table.rows], strict=False):
        if above and (above.group != row.group or row.starts_block):
            grid.add_section()
        grid.add_row(*(RichText(printable(cell), style="red" * getattr(cell, "is_bad", False)) for cell in row.cells))
    console.print(RichText(f"\n{printable(table.title)}", style="bold") if table.title else "")
    console.print(grid)
    for line in filter(None, [*(f"{group}." for group in groups), table.caption]):
        console.print(RichText(printable(line), style="dim"), soft_wrap=not console.is_terminal)


def to_markdown(sections: Sequence[Section], title: str = "", subtitle: str = "") -> str:
    head = [f"# {_escape(title)}", _escape(subtitle)] if title else []
    return "\n\n".join([*head, *_markdown(sections, level=2)]) + "\n"


def _markdown(sections: Sequence[Section], level: int) -> Iterator[str]:
    for section in sections:
        if section.title:
            yield f"{'#' * level} {_escape(section.title)}"
        # Parts become sub-sections, so they come last.
        for block in sorted(section.blocks, key=lambda block: isinstance(block, Parts)):
            if isinstance(block, Text):
                yield (f"**{_escape(block.lead)}** " if block.lead else "") + _escape(block.text)
            elif isinstance(block, Picture):
                yield f"![{_escape(block.description)}](figures/{block.name})"
            elif isinstance(block, Table):
                yield from _markdown_table(block)
            else:
                yield from _markdown(block.sections, level + 1)


def _markdown_table(table: Table) -> Iterator[str]:
    lines = [list(map(_escape, table.columns)), ["--:" if right else "---" for right in table.is_numeric]]
    group = ""
    for row in table.rows:
        if row.group != group and (group := row.group):
            lines.append(["", f"*{_escape(group)}*", *[""] * (len(table.columns) - 2)])
        lines.append([_escape(str(cell)) for cell in row.cells])
    if table.title:
        yield f"**{_escape(table.title)}**"
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    if table.caption:
        yield _escape(table.caption)


def _escape(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", " ".join(printable(text).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_latex(sections: Sequence[Section]) -> str:
    """Each table as a booktabs tabular, with its caption as a comment."""
    lines = []
    for table in (block for section in sections for block in section.blocks if isinstance(block, Table)):
        lines += [f"% {' '.join(printable(text).split())}" for text in (table.title, table.caption) if text]
        lines += [rf"\begin{{tabular}}{{{''.join('lr'[right] for right in table.is_numeric)}}}", r"\toprule"]
        for i, row in enumerate([Row(table.columns), *table.rows]):
            lines += [r"\midrule"] * (i == 1 or row.starts_block)
            cells = [formats.latex_number(c.text) if isinstance(c, Value) else formats.latex_text(c) for c in row.cells]
            lines.append(" & ".join(cells) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def to_html(
    sections: Sequence[Section],
    title: str,
    subtitle: str,
    images: Mapping[str, bytes],
    template: str = "page.html",
    **more: object,
) -> str:
    page = _templates().get_template(template)
    return page.render(sections=sections, title=title, subtitle=subtitle, images=images, **more)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["base64"] = lambda content: b64encode(content).decode()
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates

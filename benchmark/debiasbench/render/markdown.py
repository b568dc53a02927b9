"""A report as Markdown."""

import re
from collections.abc import Iterator, Sequence

from debiasbench.core.notes import printable
from debiasbench.render.blocks import Block, Picture, Section, Table, Text


def to_markdown(sections: Sequence[Section], title: str = "", subtitle: str = "") -> str:
    """Write sections as Markdown, which refers to each picture by its file in figures/."""
    head = [f"# {_escape(title)}", _escape(subtitle)] if title else []
    return "\n\n".join([*head, *_paragraphs(sections, level=2)]) + "\n"


def _paragraphs(blocks: Sequence[Block], level: int) -> Iterator[str]:
    """Yield the blocks' paragraphs. Sections among them get headings of this level."""
    for block in blocks:
        if isinstance(block, Text):
            lead = f"**{_escape(block.lead)}** " if block.lead else ""
            yield lead + _escape(block.text)
        elif isinstance(block, Picture):
            yield f"![{_escape(block.description)}](figures/{block.name})"
        elif isinstance(block, Table):
            yield from _table_paragraphs(block)
        else:
            if block.title:
                yield f"{'#' * level} {_escape(block.title)}"
            yield from _paragraphs(block.blocks, level + 1)


def _table_paragraphs(table: Table) -> Iterator[str]:
    alignments = ["--:" if is_numeric else "---" for is_numeric in table.is_numeric]
    lines = [list(map(_escape, table.columns)), alignments]
    group = ""
    for row in table.rows:
        if row.group and row.group != group:
            padding = [""] * (len(table.columns) - 2)
            lines.append(["", f"*{_escape(row.group)}*", *padding])
        group = row.group
        lines.append(list(map(_escape, row.cells)))

    if table.title:
        yield f"**{_escape(table.title)}**"
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    if table.caption:
        yield _escape(table.caption)


def _escape(text: object) -> str:
    """Put text on one line, and keep Markdown, HTML and GitHub's maths from reading any of it."""
    line = " ".join(printable(text).split())
    line = re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

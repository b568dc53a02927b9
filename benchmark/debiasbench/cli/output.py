"""Printing a report: results on stdout, anything else on stderr."""

import sys
from typing import TYPE_CHECKING, TextIO

from debiasbench.cli.options import Format

if TYPE_CHECKING:
    from debiasbench.render.report import Report


def show(report: "Report", form: Format) -> None:
    from rich.console import Console

    from debiasbench.render import formats
    from debiasbench.render.terminal import to_terminal

    def console(stream: TextIO) -> Console:
        return Console(file=stream, width=None if stream.isatty() else 160)

    to_terminal(report.context, console(sys.stderr))
    if form == Format.table:
        to_terminal(report.results, console(sys.stdout))
    elif form in (Format.csv, Format.json):
        sys.stdout.write((formats.to_csv if form == Format.csv else formats.to_json)(report.to_frame()))
    else:
        sys.stdout.write(getattr(report, f"to_{form}")())
    to_terminal(report.conclusions, console(sys.stdout if form == Format.table else sys.stderr))

"""How a command's result is shown, with the flags that say so. Results go to stdout, and all else to stderr."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO, get_args

from debiasbench.core.options import Option, Options, one_of

if TYPE_CHECKING:
    from debiasbench.render.blocks import Section

OutputFormat = Literal["table", "csv", "json", "latex", "markdown", "html"]


class Output(Options):
    """For a command that only writes files."""

    def show(self, result: Any) -> None:
        pass


class Printed(Output):
    format: Annotated[
        OutputFormat,
        one_of("format", OutputFormat),
        Option(f"How to print the result: {', '.join(get_args(OutputFormat))}.", "NAME"),
    ] = "table"

    def show(self, result: Any) -> None:
        from debiasbench.render import formats

        _print_sections(result.context, sys.stderr)
        if self.format == "table":
            _print_sections(result.results, sys.stdout)
        elif self.format == "csv":
            sys.stdout.write(formats.to_csv(result.to_frame()))
        elif self.format == "json":
            sys.stdout.write(formats.to_json(result.to_frame()))
        else:
            sys.stdout.write(getattr(result, f"to_{self.format}")())
        _print_sections(result.conclusions, sys.stdout if self.format == "table" else sys.stderr)


class Plotted(Printed):
    plot: Annotated[Path | None, Option("Also write the plot, as .png, .pdf or .svg.", "FILE")] = None

    def show(self, result: Any) -> None:
        if self.plot:  # Files come first, so that a command that fails prints no result.
            result.plot(self.plot)
        super().show(result)


class Paged(Plotted):
    report: Annotated[Path | None, Option("Also write one page to hand to a co-author.", "FILE.html")] = None

    def show(self, result: Any) -> None:
        if self.report:
            result.report(self.report)
        super().show(result)


class PrintedChecks(Printed):
    def show(self, result: Any) -> None:
        super().show(result)
        sys.exit(0 if result.passed else 1)


class PrintedProblems(Output):
    def show(self, result: list[str]) -> None:
        print("\n".join(result) or "The pages match the results, and no problem was found.")
        sys.exit(1 if result else 0)


def _print_sections(sections: "list[Section]", stream: TextIO) -> None:
    from rich.console import Console

    from debiasbench.render.terminal import to_terminal

    to_terminal(sections, Console(file=stream, width=None if stream.isatty() else 160))

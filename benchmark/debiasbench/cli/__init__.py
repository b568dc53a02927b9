"""The command line. Its flags are generated from the options of the Python function of the same name."""

import sys
from io import TextIOWrapper

import typer

from debiasbench.cli.commands import COMMANDS
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # On Windows, redirected output would be in a code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _build_app(sys.argv[1:])(prog_name="debiasbench")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # The disk may be full, or a folder may not be writable.
        note(f"Error: {error}. Finished work is kept; repeat the command once this is put right.")
        sys.exit(2)


def _build_app(arguments: list[str]) -> typer.Typer:
    """Only the command that is asked for can run, so the others get no flags and import nothing."""
    app = typer.Typer(
        help="Benchmark and apply methods that correct regressions on LLM labels.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    asked = next((word for word in arguments if word in COMMANDS), None)
    for name, command in COMMANDS.items():
        register = app.command(name, help=command.summary)
        if name == asked:
            from debiasbench.cli.flags import callback_for

            register(callback_for(name, command))
        else:
            register(lambda: None)
    return app

"""The command line. Each command is a thin call to the Python function of the same name."""

import sys
from contextlib import suppress
from copy import copy
from io import TextIOWrapper
from typing import Any

from typer import Context
from typer.main import get_command

from debiasbench.cli.commands import app
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # on Windows, redirected output would be in a code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        commands: Any = get_command(app)
        if len(sys.argv) > 1 and (command := commands.commands.get(sys.argv[1])):
            _refuse_conflicts(command, sys.argv[2:])
        commands(prog_name="debiasbench")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # such as a full disk or a folder that cannot be written
        note(f"Error: {error}. Finished work is kept; repeat the command once this is put right.")
        sys.exit(2)


def _refuse_conflicts(command: Any, arguments: list[str]) -> None:
    """Of a flag that is given twice, the parser would silently keep the last. A copy that keeps all shows them."""
    single = [copy(p) for p in command.params if p.param_type_name == "option" and not p.multiple]
    for option in single:
        option.multiple = True
    collecting = copy(command)
    collecting.params = [*single, *(p for p in command.params if p.param_type_name != "option" or p.multiple)]
    given = {}
    with suppress(Exception):  # the real parser reports anything else that is wrong
        given = collecting.make_parser(Context(collecting)).parse_args(list(arguments))[0]
    for option in single:
        if isinstance(values := given.get(option.name), list) and len(distinct := dict.fromkeys(values)) > 1:
            if option.secondary_opts:
                raise InputError(f"Give {option.opts[0]} or {option.secondary_opts[0]}, not both.")
            shown = "" if option.name in ("tracking_uri", "endpoint", "key_variable") else f", as {listing(distinct)}"
            raise InputError(
                f"{option.opts[0]} takes one value, but is given {len(values)} times{shown}. Give it once."
            )

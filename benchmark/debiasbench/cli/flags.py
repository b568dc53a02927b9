"""From declared options to Typer's flags, and from the flags' texts back to a call of the Python function.

Typer only collects texts. The options' types convert and check them, as they do for Python and YAML.
"""

from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import Any

import typer

import debiasbench
from debiasbench.cli import output
from debiasbench.cli.commands import Command
from debiasbench.core.errors import InputError, listing
from debiasbench.core.options import Option, Options


def callback_for(name: str, command: Command) -> Callable[..., None]:
    """The function that runs a command. Typer reads the flags from its signature."""
    options: type[Options] = resolve_name(f"debiasbench.{command.options}")
    output_options: type[output.Output] = getattr(output, command.output)

    def callback(**texts: Any) -> None:
        given = _keywords(options, texts)
        if command.complete:
            command.complete(given)
        chosen_output = output_options.read(_keywords(output_options, texts))
        options.read(given)  # A wrong value is refused before the numerical libraries are imported.
        arguments = []
        for keyword, option in options.declared().items():
            if option.is_positional and option.is_repeatable:
                arguments = given.pop(keyword)
        chosen_output.show(getattr(debiasbench, name)(*arguments, **given))

    vars(callback)["__signature__"] = Signature([*_parameters(options), *_parameters(output_options)])
    return callback


def _parameters(options: type[Options]) -> Iterator[Parameter]:
    def parameter(name: str, kind: Any, declaration: Any) -> Parameter:
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=kind, default=declaration)

    for name, option in options.declared().items():
        field = options.model_fields[name]
        default = ... if field.is_required() else None
        shown: dict[str, Any] = {
            "help": option.help,
            "metavar": option.metavar or None,
            "rich_help_panel": option.panel or None,
            "show_default": False,
        }
        if option.is_positional:
            yield parameter(name, list[str] if option.is_repeatable else str, typer.Argument(default, **shown))
        elif field.annotation is bool:
            yield parameter(name, bool, typer.Option(False, option.flag, **shown))
            if field.default:
                shown["help"] = f"The opposite of {option.flag}."
                yield parameter(f"no_{name}", bool, typer.Option(False, _negated(option), **shown))
        else:
            # Every flag collects all of its texts. Otherwise the parser would silently keep the last of two.
            if option.is_repeatable:
                shown["help"] += " Repeatable."
            yield parameter(name, list[str], typer.Option(default, option.flag, **shown))


def _keywords(options: type[Options], texts: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those options that were given."""
    given: dict[str, Any] = {}
    for name, option in options.declared().items():
        typed = texts[name]
        if texts.get(f"no_{name}"):
            if typed:
                raise InputError(f"Give {option.flag} or {_negated(option)}, not both.")
            given[name] = False
        elif typed:
            is_collected = isinstance(typed, list) and not option.is_positional
            given[name] = _value(option, typed) if is_collected else typed
    return given


def _value(option: Option, texts: list[str]) -> Any:
    distinct = dict.fromkeys(texts)
    if len(distinct) > 1 and not option.is_repeatable:
        shown = "" if option.is_secret else f", as {listing(distinct)}"
        raise InputError(f"{option.flag} takes one value, but is given {len(texts)} times{shown}. Give it once.")
    if option.read:
        return option.read(texts, option)
    return texts if option.is_repeatable else texts[0]


def _negated(option: Option) -> str:
    return option.flag.replace("--", "--no-")

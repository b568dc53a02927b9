"""An option is one typed field, from which its flag, its keyword, its help and the columns to read follow."""

import re
import subprocess
import sys
from pkgutil import resolve_name
from typing import Annotated

import pytest

import debiasbench
from debiasbench import Dataset, InputError
from debiasbench.analysis import options as analysis_options
from debiasbench.cli import main
from debiasbench.cli.commands import COMMANDS, Command
from debiasbench.core.options import ColumnRole, Option, documented
from debiasbench.questions.options import TableOptions
from debiasbench.questions.table import UserTable
from support import registry, simulate

QUESTION = {"formula": "logit ~ x", "labels": {"logit": "logit_llm"}}


class WithBatch(TableOptions):
    """The whole declaration of a new option. In the package, this field would stand in `TableOptions` itself."""

    batches: Annotated[tuple[str, ...], Option("A row's batch.", "COL", flag="--batch", role=ColumnRole.CODES)] = ()


class TryOptions(WithBatch, analysis_options.AnalysisOptions):
    pass


class TableWithBatch(WithBatch, UserTable):
    pass


@documented(TryOptions)
def try_it(data, formula, **keywords):
    """Print the batches that were read."""
    options = TryOptions.read({"data": data, "formula": formula, **keywords})
    table = TableWithBatch.of(data, options).load().table
    print(list(table), sorted(set(table["Batch"])))


@pytest.fixture
def shell(monkeypatch, capsys):
    """Run the command line in this process, and return its exit code and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["debiasbench", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_a_new_field_gives_a_flag_a_keyword_a_config_key_help_and_a_column(shell, monkeypatch, capsys):
    monkeypatch.setitem(COMMANDS, "try_it", Command("Try it.", "analysis.options:TryOptions"))
    monkeypatch.setattr(analysis_options, "TryOptions", TryOptions, raising=False)
    monkeypatch.setattr(debiasbench, "try_it", try_it, raising=False)
    simulate(200).assign(Batch=["1.1", "1.10"] * 100).to_csv("table.csv", index=False)
    read = "['x', 'logit_llm', 'Batch', 'logit'] ['1.1', '1.10']\n"  # The name is respelt, and the codes are as typed.

    flags = "--formula", "logit ~ x", "--label", "logit=logit_llm", "--batch", "batch"
    assert shell("try_it", "table.csv", *flags) == (0, read)
    try_it("table.csv", **QUESTION, batches=["batch"])
    assert capsys.readouterr().out == read
    assert "Batch" in TableWithBatch.configure({"path": "table.csv", **QUESTION, "batches": ["batch"]}, "").load().table
    assert re.search(
        r"--batch +COL +A row's batch. Repeatable.", re.sub(r"\x1b\[.*?m", "", shell("try_it", "--help")[1])
    )
    assert "batches: A row's batch." in try_it.__doc__


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_option_of_a_command_and_an_example(name, shell):
    options = resolve_name(f"debiasbench.{COMMANDS[name].options}")
    assert set(options.declared()) == set(options.model_fields) - set(options.omitted)
    docstring = getattr(debiasbench, name).__doc__
    assert f"{name}(" in docstring.partition("Example:")[2]
    code, text = shell(name, "--help")
    assert code == 0
    for keyword, option in options.declared().items():
        assert f"\n    {keyword}: " in docstring
        assert option.is_positional or option.flag[:12] in re.sub(r"\x1b\[.*?m", "", text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: debiasbench.estimate("t.csv", **QUESTION, weight="w"),
            "Unknown option 'weight'. Did you mean 'weights'",
        ),
        (lambda: debiasbench.run(method="dsl"), "Unknown option 'method'. Did you mean 'methods'"),
        (lambda: debiasbench.verify("results", cell=1), "Unknown option 'cell'. Did you mean 'cells'"),
        (lambda: debiasbench.plan("t.csv", **QUESTION, power="high"), "--power: Input should be a valid number"),
    ],
)
def test_a_wrong_keyword_or_value_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_secret_that_is_given_twice_is_not_repeated(shell):
    code, text = shell(
        "log", "results", "--tracking-uri", "sqlite:///first.db", "--tracking-uri", "sqlite:///second.db"
    )
    assert (code, text) == (2, "Error: --tracking-uri takes one value, but is given 2 times. Give it once.\n")


def test_a_table_records_the_options_that_were_given_and_no_others():
    table = registry().create(Dataset, "table", {"path": "t.csv", **QUESTION, "strata": "a+b", "scores": "a+b"})
    assert table.folder is None
    assert table.changed_options == {
        "path": "t.csv",
        "formula": "logit ~ x",
        "labels": {"logit": ("logit_llm",)},
        "strata": ("a+b",),
        "scores": ("a", "b"),
    }


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["estimat"], "numpy debiasbench.core.options"),
        (["plan", "--help"], "numpy pandas debiasbench.bench debiasbench.annotation"),
        (["compare", "--help"], "numpy pandas debiasbench.analysis debiasbench.annotation"),
        (["annotate", "--help"], "numpy pandas debiasbench.bench debiasbench.analysis debiasbench.questions"),
    ],
)
def test_flags_are_built_without_numerical_libraries_or_other_products(arguments, unwanted):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from debiasbench.cli import main; main()"
    printed = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True).stdout
    imported = set(printed.splitlines()[-1].split())
    assert "typer" in imported
    assert not imported & set(unwanted.split())

"""The package's structure: imports run one way, and the public names are all that a contribution needs."""

import ast
import inspect
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import debiasbench

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "benchmark" / "debiasbench"


def imports(path):
    """The package's modules that a file imports, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "debiasbench":
            for name in node.names:
                inner = PACKAGE.joinpath(*node.module.split(".")[1:], name.name)
                yield (
                    f"{node.module}.{name.name}" if inner.with_suffix(".py").exists() or inner.is_dir() else node.module
                )


def test_neither_modules_nor_folders_import_each_other_in_a_cycle():
    modules, folders = {}, defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        modules[name] = set(imports(path))
        if name != "debiasbench":
            own = name.split(".")[1]
            folders[own] |= {module.split(".")[1] for module in modules[name] if "." in module} - {own}
    assert len(list(TopologicalSorter(modules).static_order())) > 100
    order = list(TopologicalSorter(folders).static_order())
    assert order.index("concepts") < order.index("estimation") < order.index("inputs") < order.index("reports")


def test_method_files_import_the_public_names_alone():
    assert {module for path in (ROOT / "methods").glob("*.py") for module in imports(path)} == {"debiasbench"}


def test_every_public_name_is_documented_and_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in dir(debiasbench):
        assert f"`{name}`" in reference or f"`{name}(" in reference, name
        if inspect.isfunction(item := getattr(debiasbench, name)):
            assert item.__doc__, name


def test_the_import_paths_of_the_first_manual_work():
    from debiasbench.estimation.crossfit import CrossFitter
    from debiasbench.inputs.downloads import fetch

    assert CrossFitter is debiasbench.CrossFitter
    assert list(inspect.signature(fetch).parameters) == ["folder", "name", "url", "sha256"]


@pytest.mark.parametrize("name", ["estimate", "shares", "diagnose", "plan", "compare", "run", "annotate"])
def test_help_shows_every_keyword_of_a_command_and_an_example(name):
    command = getattr(debiasbench, name)
    parameters = inspect.signature(command).parameters
    assert not any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    assert name == "run" or {"labels", "sheet"} <= set(parameters)
    assert f"{name}(" in command.__doc__.partition("Example:")[2]

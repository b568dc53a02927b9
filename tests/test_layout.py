"""The package's structure: imports run one way, and the public names are all that a contribution needs."""

import ast
import inspect
from collections import Counter
from graphlib import TopologicalSorter

import debiasbench
from support import ROOT

PACKAGE = ROOT / "benchmark" / "debiasbench"
SHARED = ["core", "inputs", "questions", "render"]
MAY_IMPORT = {
    "core": [],
    "inputs": ["core"],
    "questions": ["core", "inputs"],
    "render": ["core"],
    "bench": SHARED,
    "analysis": SHARED,
    "annotation": ["core", "inputs", "render"],
    "cli": [*SHARED, "bench", "analysis", "annotation"],
}


def imports(path):
    """The package's modules that a file imports, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "debiasbench":
            for name in node.names:
                inner = PACKAGE.joinpath(*node.module.split(".")[1:], name.name)
                yield (
                    f"{node.module}.{name.name}" if inner.with_suffix(".py").exists() or inner.is_dir() else node.module
                )


def module_imports():
    return {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): set(imports(path))
        for path in PACKAGE.rglob("*.py")
    }


def test_no_modules_import_each_other_in_a_cycle():
    assert len(list(TopologicalSorter(module_imports()).static_order())) > 100


def test_each_folder_imports_only_those_below_it():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)
    for module, imported in module_imports().items():
        folder = module.partition(".")[2].partition(".")[0]
        if folder in MAY_IMPORT and folder != "cli":
            # The public names would lead to every folder, so only the command line may import them.
            reached = {name.partition(".")[2].partition(".")[0] for name in imported}
            assert reached <= {folder, *MAY_IMPORT[folder]}, module


def test_only_the_choice_of_solver_knows_of_the_kernels():
    kernels = "debiasbench.core.estimation.glm"
    users = {module for module, imported in module_imports().items() if any(kernels in name for name in imported)}
    assert {module for module in users if kernels not in module} == {"debiasbench.core.estimation.solving"}


def test_the_benchmarks_folders_import_one_way():
    may_import = {
        "store": [],
        "runner": ["store"],
        "board": ["store"],
        "tracking": ["store", "board"],
        "conformance": ["runner"],
        "validity": ["store", "runner"],
    }
    for folder, below in may_import.items():
        imported = {name for path in (PACKAGE / "bench" / folder).glob("*.py") for name in imports(path)}
        reached = {name.split(".")[2] for name in imported if name.startswith("debiasbench.bench.")}
        assert reached <= {folder, *below}, folder


def test_no_two_types_have_one_name():
    trees = [ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_tests_mirror_the_folders():
    assert set(MAY_IMPORT) <= {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}


def test_method_files_import_the_public_names_alone():
    assert {module for path in (ROOT / "methods").glob("*.py") for module in imports(path)} == {"debiasbench"}


def test_every_public_name_is_documented_and_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in dir(debiasbench):
        assert f"`{name}`" in reference or f"`{name}(" in reference, name
        if inspect.isfunction(item := getattr(debiasbench, name)):
            assert item.__doc__, name


def test_the_manuals_path_for_downloads_works():
    from debiasbench.inputs.downloads import fetch

    assert list(inspect.signature(fetch).parameters) == ["folder", "name", "url", "sha256"]

"""Finding adapters by name, in the built-in folders and in users' plug-in files."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from debiasbench.core.adapters.adapter import Adapter, brief
from debiasbench.core.adapters.containment import describe, printing_to_stderr
from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.option_text import read_options
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.notes import note

Kind = TypeVar("Kind", bound=Adapter)

_KINDS: tuple[type[Adapter], ...] = Method, Dataset, Model, Sampler

_CORE = Path(__file__).resolve().parents[1]
_PACKAGE = _CORE.parent
# A wheel carries the methods, data sets and configs inside the package. In the repository they are at the top.
BUILTIN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]
_FOLDERS = _CORE / "models", _CORE / "samplers", BUILTIN / "methods", BUILTIN / "datasets"

_SOURCES: dict[str, bytes] = {}  # Each plug-in's code as it was run, by its module's name.


class Registry:
    """The built-in adapters and those of the given plug-in files. A broken file costs only itself."""

    def __init__(self, plugins: Iterable[str | Path] = ()) -> None:
        self._adapters: dict[tuple[str, str], type[Adapter]] = {}
        self.by_file: dict[Path, list[type[Adapter]]] = {}
        builtin = [path for folder in _FOLDERS for path in sorted(folder.glob("[!_]*.py"))]
        for path in dict.fromkeys(Path(path).resolve() for path in (*builtin, *plugins)):
            if not path.is_file():
                raise InputError(f"There is no plug-in file {path}.")
            try:
                with printing_to_stderr():
                    self._add_file(path)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                note(f"Skipped the broken plug-in {path}: {describe(error)}")

    def _add_file(self, path: Path) -> None:
        if path.is_relative_to(_CORE):
            module = import_module(f"debiasbench.core.{path.parent.name}.{path.stem}")
        else:
            module = _run_plugin(path, path.read_bytes())
        for adapter in list(vars(module).values()):
            is_defined_here = inspect.isclass(adapter) and adapter.__module__ == module.__name__
            if not (is_defined_here and issubclass(adapter, Adapter)):
                continue
            if "name" not in vars(adapter):
                if adapter.__subclasses__():
                    continue  # It is a base that other adapters share.
                raise InputError(f"{adapter.__name__} needs a name")
            if inspect.isabstract(adapter):
                raise InputError(f"{adapter.__name__} lacks {', '.join(adapter.__abstractmethods__)}()")
            if self._adapters.setdefault((adapter.kind, adapter.name), adapter) is not adapter:
                raise InputError(f"another {adapter.kind} is already called {adapter.name!r}")
            self.by_file.setdefault(path, []).append(adapter)

    def all(self, kind: type[Kind]) -> dict[str, type[Kind]]:
        """The adapters of one kind, in the order of their names."""
        return {name: adapter for (_, name), adapter in sorted(self._adapters.items()) if issubclass(adapter, kind)}

    def of_every_kind(self) -> list[type[Adapter]]:
        return [adapter for kind in _KINDS for adapter in self.all(kind).values()]

    def find(self, kind: type[Kind], name: str) -> type[Kind]:
        adapters = self.all(kind)
        if name not in adapters:
            raise unknown(kind.kind, name, adapters)
        return adapters[name]

    def create(self, kind: type[Kind], name: str, options: Mapping[str, Any]) -> Kind:
        return self.find(kind, name).configure(options, f"{kind.kind} {name!r}")

    def resolve(self, kind: type[Kind], entry: object) -> Kind:
        """An adapter from its name and options, as `split_entry` reads them. An adapter itself passes through."""
        return entry if isinstance(entry, kind) else self.create(kind, *split_entry(entry))


@cache
def builtin_registry() -> Registry:
    return Registry()


def split_entry(entry: object) -> tuple[str, dict[str, Any]]:
    """An adapter's name and options, from `name`, `name:key=value,…` or `{name: {key: value}}`."""
    if isinstance(entry, str):
        name, _, text = entry.partition(":")
        return name.strip(), read_options(text, f"the options of {name!r}") if text else {}
    if isinstance(entry, Mapping) and len(entry) == 1:
        [(name, options)] = entry.items()
        if options is None or isinstance(options, Mapping):
            return str(name), dict(options or {})
    raise InputError(f"Expected a name, or a name with its options indented below it, not {brief(entry)}.")


@cache
def _run_plugin(path: Path, source: bytes) -> ModuleType:
    """Run a file once for each version of its text, as a module that workers can receive by value."""
    if path.suffix != ".py":
        raise InputError("a plug-in is a .py file")
    name = f"debiasbench_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _SOURCES[name] = source
    exec(compile(source, path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)
    return module


def source_checksum(adapter: Adapter) -> str:
    """A checksum of the code, outside this package, that defines an adapter and the adapters that it extends."""
    digest = hashlib.sha256()
    for base in type(adapter).__mro__:
        if issubclass(base, Adapter) and not base.__module__.startswith("debiasbench."):
            digest.update(_code_of(base))
    return digest.hexdigest()


def _code_of(adapter: type[Adapter]) -> bytes:
    """The plug-in or the script that defines a class, or the class's pickle if it was typed into a notebook."""
    try:
        return _SOURCES.get(adapter.__module__) or Path(inspect.getfile(adapter)).read_bytes()
    except (OSError, TypeError):
        return cloudpickle.dumps(adapter)

"""Finding adapters: one loader reads the built-in folders and users' plug-in files, by path."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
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
MethodSpec = str | Method | Mapping[str, Any]

KINDS: tuple[type[Adapter], ...] = Method, Dataset, Model, Sampler

_PACKAGE = Path(__file__).parents[2]
_CORE = _PACKAGE / "core"
BUILTIN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]


class Registry:
    """The built-in adapters and those of the given plug-in files. A broken file costs only itself."""

    def __init__(self, plugins: Iterable[str | Path] = ()) -> None:
        self._adapters: dict[tuple[str, str], type[Adapter]] = {}
        self.by_file: dict[Path, list[type[Adapter]]] = {}
        folders = _CORE / "models", _CORE / "samplers", BUILTIN / "methods", BUILTIN / "datasets"
        builtin = [path for folder in folders for path in sorted(folder.glob("[!_]*.py"))]
        for path in dict.fromkeys(Path(path).resolve() for path in (*builtin, *plugins)):
            if not path.is_file():
                raise InputError(f"There is no plug-in file {path}.")
            try:
                with printing_to_stderr():
                    self._add(_module(path), path)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                note(f"Skipped the broken plug-in {path}: {describe(error)}")

    def _add(self, module: ModuleType, path: Path) -> None:
        for adapter in list(vars(module).values()):
            is_own = inspect.isclass(adapter) and adapter.__module__ == module.__name__
            if not (is_own and issubclass(adapter, Adapter)):
                continue
            if "name" not in vars(adapter):
                if adapter.__subclasses__():
                    continue  # a shared base
                raise InputError(f"{adapter.__name__} needs a name")
            if inspect.isabstract(adapter):
                raise InputError(f"{adapter.__name__} lacks {', '.join(adapter.__abstractmethods__)}()")
            if self._adapters.setdefault((adapter.kind, adapter.name), adapter) is not adapter:
                raise InputError(f"another {adapter.kind} is already called {adapter.name!r}")
            self.by_file.setdefault(path, []).append(adapter)

    def all(self, kind: type[Kind]) -> dict[str, type[Kind]]:
        return {name: a for (_, name), a in sorted(self._adapters.items()) if issubclass(a, kind)}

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
        name, _, options = entry.partition(":")
        return name.strip(), read_options(options, f"the options of {name!r}") if options else {}
    if isinstance(entry, Mapping) and len(entry) == 1:
        [(name, options)] = entry.items()
        if options is None or isinstance(options, Mapping):
            return str(name), dict(options or {})
    raise InputError(f"Expected a name, or a name with its options indented below it, not {brief(entry)}.")


def source_checksum(adapter: Adapter) -> str:
    """A checksum of the code that defines an adapter and the adapters that it extends."""
    digest = hashlib.sha256()
    for base in type(adapter).__mro__:
        if issubclass(base, Adapter) and not base.__module__.startswith("debiasbench."):
            source = getattr(sys.modules.get(base.__module__), "__plugin_source__", None)
            digest.update(source or _unfiled_source(base))
    return digest.hexdigest()


def _unfiled_source(adapter: type[Adapter]) -> bytes:
    """The code of a class from a script, or its pickle if it was typed into a notebook."""
    try:
        return Path(inspect.getfile(adapter)).read_bytes()
    except (OSError, TypeError):
        return cloudpickle.dumps(adapter)


def _module(path: Path) -> ModuleType:
    """Models and samplers that belong to the package are imported as its modules. Any other file is run."""
    if path.parent.parent == _CORE.resolve():
        return import_module(f"debiasbench.core.{path.parent.name}.{path.stem}")
    return _load(path, path.read_bytes())


@cache
def _load(path: Path, source: bytes) -> ModuleType:
    """Run a file once per version of its text, as a module that workers can receive by value."""
    name = f"debiasbench_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    spec = spec_from_file_location(name, path)
    if spec is None:
        raise InputError("a plug-in is a .py file")
    module = sys.modules[name] = module_from_spec(spec)
    vars(module)["__plugin_source__"] = source
    exec(compile(source, path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)
    return module

"""`list`: the adapters and configs that there are."""

import builtins
from dataclasses import dataclass
from typing import Any

import pandas as pd

from debiasbench.bench.options import ListOptions
from debiasbench.bench.runner.config import builtin_configs, read_settings
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.options import documented
from debiasbench.render.blocks import Row, Section, Table
from debiasbench.render.report import Report


@dataclass(frozen=True, repr=False)
class Catalogue(Report):
    entries: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.entries

    @property
    def results(self) -> builtins.list[Section]:
        tables = []
        for kind, entries in self.entries.groupby("kind", sort=False):
            columns = ["name", "summary"]
            if entries["options"].any():
                columns.append("options")
            rows = [Row(cells) for cells in entries[columns].to_numpy().tolist()]
            tables.append(Table(f"{kind.capitalize()}s", [name.capitalize() for name in columns], rows))
        return [Section("", tables)]


@documented(ListOptions)
def list(**keywords: Any) -> Catalogue:
    """The methods, data sets, models, samplers and built-in configs.

    Example:
        list().to_frame()
    """
    entries = []
    for adapter in Registry(ListOptions.read(keywords).plugins).of_every_kind():
        # Every method has the option `one_annotator`, but it matters only to one that combines annotators.
        combines = issubclass(adapter, Method) and adapter.annotators == "all"
        options = [name for name in adapter.model_fields if name != "one_annotator" or combines]
        entries.append((adapter.kind, adapter.name, adapter.summary(), ", ".join(options), adapter.citation))
    for name in builtin_configs():
        settings, _ = read_settings(name)
        entries.append(("config", name, settings["description"], "", ""))
    return Catalogue(pd.DataFrame(entries, columns=["kind", "name", "summary", "options", "citation"]))

"""`list`: the adapters and configs that there are."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from debiasbench.bench.runner.config import builtin_configs, read_settings
from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import KINDS, Registry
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
            columns = ["name", "summary"] + ["options"] * bool(entries["options"].any())
            rows = [Row(cells) for cells in entries[columns].to_numpy().tolist()]
            tables.append(Table(f"{kind.capitalize()}s", [name.capitalize() for name in columns], rows))
        return [Section("", tables)]


def list(*, plugins: Sequence[str | Path] = ()) -> Catalogue:
    """The methods, data sets, models, samplers and built-in configs."""
    registry = Registry(plugins)
    adapters: builtins.list[type[Adapter]] = [a for kind in KINDS for a in registry.all(kind).values()]
    entries = [(a.kind, a.name, a.summary(), ", ".join(_own_options(a)), a.citation) for a in adapters]
    entries += [("config", name, read_settings(name)[0]["description"], "", "") for name in builtin_configs()]
    return Catalogue(pd.DataFrame(entries, columns=["kind", "name", "summary", "options", "citation"]))


def _own_options(adapter: type[Adapter]) -> builtins.list[str]:
    combines = issubclass(adapter, Method) and adapter.annotators == "all"
    return [name for name in adapter.model_fields if name != "one_annotator" or combines]

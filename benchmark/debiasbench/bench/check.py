"""`check`: conformance checks for adapters."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from debiasbench.bench.conformance.datasets import check_dataset
from debiasbench.bench.conformance.methods import check_method
from debiasbench.bench.conformance.models import check_model
from debiasbench.bench.conformance.results import CheckResult
from debiasbench.bench.conformance.samplers import check_sampler
from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import KINDS, Registry, split_entry
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.render.blocks import Row, Section, Table
from debiasbench.render.report import Report


@dataclass(frozen=True, repr=False)
class Checks(Report):
    outcomes: dict[str, list[CheckResult]]  # by adapter

    @property
    def passed(self) -> bool:
        return all(outcome.status != "failed" for outcomes in self.outcomes.values() for outcome in outcomes)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"adapter": title, **asdict(o)} for title, own in self.outcomes.items() for o in own)

    @property
    def results(self) -> list[Section]:
        tables = [
            Table(title, ["Check", "Result", "Detail"], [Row([o.check, o.status, o.detail]) for o in own])
            for title, own in self.outcomes.items()
        ]
        return [Section("", tables)]


def check(*subjects: str | Path | Adapter, plugins: Sequence[str | Path] = ()) -> Checks:
    """Check adapters of any kind.

    Example:
        assert check("my_method.py").passed

    Args:
        subjects: Adapters, each given as `NAME[:key=value,…]`, as a Python file or as an object.
        plugins: Python files with adapters that the subjects name.
    """
    files = [Path(subject) for subject in subjects if not isinstance(subject, Adapter) and str(subject).endswith(".py")]
    registry = Registry([*plugins, *files])
    outcomes: dict[str, list[CheckResult]] = {}
    for subject in subjects:
        for kind, options in [(subject, {})] if isinstance(subject, Adapter) else _find(str(subject), registry):
            title = f"{kind.kind} {kind.name}"
            if isinstance(kind, Adapter):
                outcomes[title] = _check(kind, registry)
            elif needed := [key for key, f in kind.model_fields.items() if f.is_required() and key not in options]:
                outcomes[title] = [CheckResult("options", "skipped", f"It needs {listing(needed)}.")]
            else:
                adapter = kind.configure(options, title)
                outcomes[f"{title}:{adapter.variant}".rstrip(":")] = _check(adapter, registry)
    return Checks(outcomes)


def _find(subject: str, registry: Registry) -> list[tuple[type[Adapter] | Adapter, dict[str, object]]]:
    if subject.endswith(".py"):
        if not (found := registry.by_file.get(Path(subject).resolve())):
            raise InputError(f"{subject} defines no method, data set, model or sampler that can be loaded.")
        return [(kind, {}) for kind in found]
    name, options = split_entry(subject)
    adapters = [adapter for kind in KINDS for adapter in registry.all(kind).values()]
    if not (named := [adapter for adapter in adapters if adapter.name == name]):
        raise unknown("adapter", name, [adapter.name for adapter in adapters])
    return [(adapter, options) for adapter in named]


def _check(adapter: Adapter, registry: Registry) -> list[CheckResult]:
    try:
        with contained(f"Checking the {adapter.kind} {adapter.name!r}"):
            match adapter:
                case Method():
                    return check_method(adapter)
                case Model():
                    return check_model(adapter)
                case Sampler():
                    return check_sampler(adapter)
            assert isinstance(adapter, Dataset)
            return check_dataset(adapter, registry)
    except InputError as error:
        return [CheckResult("running", "failed", str(error))]

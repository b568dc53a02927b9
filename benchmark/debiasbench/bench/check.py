"""`check`: conformance checks for adapters."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.bench.conformance.datasets import check_dataset
from debiasbench.bench.conformance.methods import check_method
from debiasbench.bench.conformance.models import check_model
from debiasbench.bench.conformance.results import CheckResult
from debiasbench.bench.conformance.samplers import check_sampler
from debiasbench.bench.options import CheckOptions
from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Registry, split_entry
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.options import documented
from debiasbench.render.blocks import Row, Section, Table
from debiasbench.render.report import Report


@dataclass(frozen=True, repr=False)
class Checks(Report):
    outcomes: dict[str, list[CheckResult]]  # By adapter.

    @property
    def passed(self) -> bool:
        return all(outcome.status != "failed" for outcomes in self.outcomes.values() for outcome in outcomes)

    def to_frame(self) -> pd.DataFrame:
        """One record for each adapter and check."""
        records = []
        for title, outcomes in self.outcomes.items():
            records += [{"adapter": title, **asdict(outcome)} for outcome in outcomes]
        return pd.DataFrame(records)

    @property
    def results(self) -> list[Section]:
        tables = []
        for title, outcomes in self.outcomes.items():
            rows = [Row([outcome.check, outcome.status, outcome.detail]) for outcome in outcomes]
            tables.append(Table(title, ["Check", "Result", "Detail"], rows))
        return [Section("", tables)]


@documented(CheckOptions)
def check(*subjects: str | Path | Adapter, **keywords: Any) -> Checks:
    """Check adapters of any kind.

    Example:
        assert check("my_method.py").passed
    """
    options = CheckOptions.read({"subjects": subjects, **keywords})
    if not subjects:
        raise InputError("Name an adapter or a Python file to check.")
    files = [str(subject) for subject in subjects if not isinstance(subject, Adapter) and str(subject).endswith(".py")]
    registry = Registry([*options.plugins, *files])
    outcomes = {}
    for subject in subjects:
        if isinstance(subject, Adapter):
            outcomes[f"{subject.kind} {subject.name}"] = _run_checks(subject, registry)
            continue
        classes, settings = _adapters_meant(str(subject), registry)
        for cls in classes:
            title = f"{cls.kind} {cls.name}"
            missing = [key for key, field in cls.model_fields.items() if field.is_required() and key not in settings]
            if missing:
                outcomes[title] = [CheckResult("options", "skipped", f"It needs {listing(missing)}.")]
            else:
                adapter = cls.configure(settings, title)
                outcomes[f"{title}:{adapter.variant}".rstrip(":")] = _run_checks(adapter, registry)
    return Checks(outcomes)


def _adapters_meant(subject: str, registry: Registry) -> tuple[list[type[Adapter]], dict[str, Any]]:
    """All the adapters of a file, or those of any kind with this name, and the options that they were given."""
    if subject.endswith(".py"):
        defined = registry.by_file.get(Path(subject).resolve())
        if not defined:
            raise InputError(f"{subject} defines no method, data set, model or sampler that can be loaded.")
        return defined, {}
    name, settings = split_entry(subject)
    named = [adapter for adapter in registry.of_every_kind() if adapter.name == name]
    if not named:
        raise unknown("adapter", name, [adapter.name for adapter in registry.of_every_kind()])
    return named, settings


def _run_checks(adapter: Adapter, registry: Registry) -> list[CheckResult]:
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

"""`check`: conformance checks for methods and data sets."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from debiasbench.concepts.adapter import Adapter
from debiasbench.concepts.dataset import Dataset
from debiasbench.concepts.method import Method
from debiasbench.conformance.datasets import check_dataset
from debiasbench.conformance.methods import check_method
from debiasbench.conformance.outcome import Outcome
from debiasbench.errors import InputError, listing, unknown
from debiasbench.guard import guarded
from debiasbench.registry import Registry, split_entry
from debiasbench.reports.blocks import Row, Section, Table
from debiasbench.reports.render import Report


@dataclass(frozen=True, repr=False)
class Checks(Report):
    outcomes: dict[str, list[Outcome]]  # by adapter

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
    """Check methods or data sets, each given as `NAME[:key=value,…]`, as a Python file or as an object."""
    files = [Path(subject) for subject in subjects if not isinstance(subject, Adapter) and str(subject).endswith(".py")]
    registry = Registry([*plugins, *files])
    outcomes: dict[str, list[Outcome]] = {}
    for subject in subjects:
        for kind, options in [(subject, {})] if isinstance(subject, Adapter) else _find(str(subject), registry):
            title = f"{kind.kind} {kind.name}"
            if isinstance(kind, Adapter):
                outcomes[title] = _check(kind)
            elif needed := [key for key, f in kind.model_fields.items() if f.is_required() and key not in options]:
                outcomes[title] = [Outcome("options", "skipped", f"It needs {listing(needed)}.")]
            else:
                adapter = kind.configure(options, title)
                outcomes[f"{title}:{adapter.variant}".rstrip(":")] = _check(adapter)
    return Checks(outcomes)


def _find(subject: str, registry: Registry) -> list[tuple[type[Adapter] | Adapter, dict[str, object]]]:
    if subject.endswith(".py"):
        if not (found := registry.by_file.get(Path(subject).resolve())):
            raise InputError(f"{subject} defines no method or data set that can be loaded.")
        return [(kind, {}) for kind in found]
    name, options = split_entry(subject)
    kinds: dict[str, type[Adapter]] = {**registry.all(Dataset), **registry.all(Method)}
    if name not in kinds:
        raise unknown("method or data set", name, kinds)
    return [(kinds[name], options)]


def _check(adapter: Adapter) -> list[Outcome]:
    assert isinstance(adapter, Method | Dataset)
    try:
        with guarded(f"Checking the {adapter.kind} {adapter.name!r}"):
            return check_method(adapter) if isinstance(adapter, Method) else check_dataset(adapter)
    except InputError as error:
        return [Outcome("running", "failed", str(error))]

"""What `estimate`, `diagnose` and `plan` share: a user's table as a checked sample, and fits on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from debiasbench import studies
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.estimate import Estimate, Failure, Intervals
from debiasbench.concepts.method import Method
from debiasbench.concepts.sample import Sample
from debiasbench.errors import InputError, unknown
from debiasbench.estimation.attempts import attempt
from debiasbench.experiments.config import resolve_methods
from debiasbench.experiments.draws import generator
from debiasbench.inputs.reader import Source
from debiasbench.inputs.table import UserTable
from debiasbench.registry import MethodSpec, Registry, builtin_registry


@dataclass(frozen=True)
class Fit:
    method: Method
    annotator: str
    estimate: Estimate | None = None
    failure: Failure | None = None  # why there is no estimate, although the method applies
    obstacle: str | None = None  # why the method does not apply

    @property
    def problem(self) -> str:
        if self.obstacle:
            return f"is not applicable: it {self.obstacle}"
        return f"has no estimate ({self.failure})" if self.failure else ""

    @property
    def title(self) -> str:
        return self.method.title + (f" ({self.annotator})" if self.annotator not in ("none", "all") else "")


def load(
    data: Source, formula: str, question: Mapping[str, Any], registry: Registry | None = None
) -> tuple[Population, Sample]:
    table = UserTable.configure({"path": data, "formula": formula, **question}, "the question")
    return studies.load(table, registry or builtin_registry())


def find_methods(specs: Iterable[MethodSpec], registry: Registry) -> list[Method]:
    """The methods, with the yardstick first."""
    return [entry.method for entry in resolve_methods(specs, registry)]


def fit_all(sample: Sample, methods: Iterable[Method], seed: int, intervals: Intervals) -> list[Fit]:
    if seed < 0:
        raise InputError(f"--seed cannot be negative, but is {seed}.")
    fits = []
    for method in methods:
        for annotator, view in method.views(sample).items():
            if reason := method.obstacle(view):
                fits.append(Fit(method, annotator, obstacle=reason))
            elif isinstance(result := attempt(method, view, generator(seed, method.name), intervals), Failure):
                fits.append(Fit(method, annotator, failure=result))
            else:
                fits.append(Fit(method, annotator, result))
    return fits


def check_intervals(intervals: str) -> None:
    if intervals not in get_args(Intervals):
        raise unknown("kind of intervals", intervals, get_args(Intervals))


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"--{name} must lie between 0 and 1, not {value:g}.")

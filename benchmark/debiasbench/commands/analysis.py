"""What `estimate`, `diagnose` and `plan` share: a user's table as a checked sample, and fits on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from debiasbench.concepts.dataset import Population
from debiasbench.concepts.estimate import Estimate
from debiasbench.concepts.method import Method
from debiasbench.concepts.sample import Sample
from debiasbench.errors import InputError
from debiasbench.experiments.config import resolve_methods
from debiasbench.experiments.draws import generator
from debiasbench.inputs.reader import Source
from debiasbench.inputs.table import UserTable
from debiasbench.registry import MethodSpec, Registry


@dataclass(frozen=True)
class Fit:
    method: Method
    annotator: str
    estimate: Estimate | None
    problem: str = ""  # why there is no estimate

    @property
    def title(self) -> str:
        return self.method.title + (f" ({self.annotator})" if self.annotator not in ("none", "all") else "")


def load(data: Source, formula: str, question: Mapping[str, Any]) -> tuple[Population, Sample]:
    table = UserTable.configure({"path": data, "formula": formula, **question}, "the question")
    population = table.load()
    sample = population.encode()
    table.check(sample)
    return population, sample


def find_methods(specs: Iterable[MethodSpec], plugins: Sequence[str | Path]) -> list[Method]:
    """The methods, with `expert-only` first."""
    return [entry.method for entry in resolve_methods([specs] if isinstance(specs, str) else specs, Registry(plugins))]


def fit_all(sample: Sample, methods: Iterable[Method], seed: int) -> list[Fit]:
    if seed < 0:
        raise InputError(f"--seed cannot be negative, but is {seed}.")
    fits = []
    for method in methods:
        for annotator, view in method.views(sample).items():
            if reason := method.obstacle(view):
                fits.append(Fit(method, annotator, None, f"is not applicable: it {reason}"))
            elif isinstance(result := method.attempt(view, generator(seed, method.name)), str):
                fits.append(Fit(method, annotator, None, f"has no estimate ({result})"))
            else:
                fits.append(Fit(method, annotator, result))
    return fits


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"--{name} must lie between 0 and 1, not {value:g}.")

"""What `estimate`, `diagnose` and `plan` share: a user's table as a checked sample, and fits on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, get_args

from debiasbench import studies
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.estimate import Failure, Intervals
from debiasbench.concepts.method import Method
from debiasbench.concepts.sample import Sample
from debiasbench.defaults import UNCORRECTED
from debiasbench.errors import InputError, unknown
from debiasbench.estimation.attempts import Fit, attempt
from debiasbench.experiments.config import resolve_methods
from debiasbench.experiments.draws import generator
from debiasbench.inputs.reader import Source
from debiasbench.inputs.table import UserTable
from debiasbench.progress import step
from debiasbench.registry import MethodSpec, Registry, builtin_registry


def load(
    data: Source, formula: str, question: Mapping[str, Any], registry: Registry | None = None, keep: Sequence[str] = ()
) -> tuple[Population, Sample]:
    table = UserTable.configure({"path": data, "formula": formula, **question}, "the question")
    return studies.load(table, registry or builtin_registry(), keep)


def find_methods(specs: Iterable[MethodSpec], registry: Registry) -> list[Method]:
    """The methods, with the yardstick first."""
    return [entry.method for entry in resolve_methods(specs, registry)]


def methods_to_show(specs: Sequence[MethodSpec] | None, registry: Registry) -> Callable[[Sample], list[Method]]:
    """Those asked for, or a sample's defaults, after the two baselines. A wrong name is refused at once."""
    asked = find_methods(listed(specs or ()), registry)[1:]

    def choose(sample: Sample) -> list[Method]:
        beside = [UNCORRECTED] * bool(sample.annotation_with_answers)
        return find_methods(
            [*beside, *(asked if specs else studies.study_of(sample.question).default_methods(sample))], registry
        )

    return choose


def listed(values: Sequence[Any]) -> list[Any]:
    """One name may stand for a list of one."""
    return [values] if isinstance(values, str) else list(values)


def fit_all(sample: Sample, methods: Iterable[Method], seed: int, intervals: Intervals) -> list[Fit]:
    if seed < 0:
        raise InputError(f"--seed cannot be negative, but is {seed}.")
    fits = []
    for method in methods:
        for annotator, view in method.views(sample).items():
            step(f"Fitting {Fit(method, annotator).title}")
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

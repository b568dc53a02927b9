"""What `estimate`, `diagnose` and `plan` share: a user's table as a checked sample, and fits on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, get_args

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import MethodSpec, Registry, builtin_registry
from debiasbench.core.defaults import UNCORRECTED, YARDSTICK
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.reader import Source
from debiasbench.questions import studies
from debiasbench.questions.table import UserTable


def load(
    data: Source, formula: str, question: Mapping[str, Any], registry: Registry | None = None, keep: Sequence[str] = ()
) -> tuple[Population, Sample]:
    table = UserTable.configure({"path": data, "formula": formula, **question}, "the question")
    return studies.load(table, registry or builtin_registry(), keep)


def find_methods(specs: Iterable[MethodSpec], registry: Registry) -> list[Method]:
    """The methods, with the yardstick first."""
    methods = [registry.resolve(Method, spec) for spec in (YARDSTICK, *specs)]
    return list({method.title: method for method in methods}.values())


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


def check_intervals(intervals: str) -> None:
    if intervals not in get_args(Intervals):
        raise unknown("kind of intervals", intervals, get_args(Intervals))


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"--{name} must lie between 0 and 1, not {value:g}.")

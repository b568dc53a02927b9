"""What is fitted on a data set: each method with each annotator, sampler and kind of interval, at its grid points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from debiasbench.bench.runner.entries import MethodEntry
from debiasbench.bench.runner.grids import Experiment
from debiasbench.bench.store.checksums import checksum, solver_checksum
from debiasbench.bench.store.records import GridPoint, Skipped
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import builtin_registry, source_checksum
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample


class Schedule(NamedTuple):
    """An experiment as it runs on one data set."""

    experiment: Experiment
    samplers: list[Sampler]
    grid: list[GridPoint]


@dataclass(frozen=True)
class Contender:
    """One method with one annotator, sampler and kind of interval."""

    method: Method
    annotator: str
    sampler: Sampler
    points: frozenset[GridPoint]  # where it runs
    fit_key: str  # a checksum of all that its numbers depend on, but for the kind of interval
    fit_group: str  # equal for the contenders that differ only in what follows the method's `fit`
    is_plugin: bool
    intervals: Intervals = "published"

    @cached_property
    def key(self) -> str:
        """The name under which its fits are stored and found again."""
        return checksum(self.fit_key, self.intervals)

    @property
    def columns(self) -> dict[str, str]:
        """How the stored tables name it."""
        return {
            "design": self.sampler.title,
            "annotator": self.annotator,
            "method": self.method.title,
            "intervals": self.intervals,
            "key": self.key,
        }


def make_contenders(
    methods: Sequence[MethodEntry], schedules: Sequence[Schedule], sample: Sample, case_key: str
) -> tuple[list[Contender], list[Skipped]]:
    """Return the contenders that apply, and why any method or sampler has none.

    The first of `methods` is expert-only. On a uniform sample and as published, it is the yardstick that all others
    are measured against, so that contender comes first and runs at every grid point.
    """
    uniform = builtin_registry().resolve(Sampler, UNIFORM)
    everywhere = frozenset(point for schedule in schedules for point in schedule.grid)
    expert_only = methods[0].method
    [(annotator, view)] = expert_only.views(sample).items()
    yardstick = _contender(expert_only, annotator, view, uniform, everywhere, case_key)

    listed = {sampler.title: sampler for schedule in schedules for sampler in schedule.samplers}
    contenders = [yardstick]
    skipped: list[Skipped] = []
    for title, sampler in ({UNIFORM: uniform} | listed).items():
        with contained(f"Asking whether the sampler {sampler.name!r} applies"):
            reason = sampler.unsupported(sample)
        if reason:
            skipped.append(Skipped(None, title, reason))
            continue
        for method, _, kinds in methods:
            # The uniform sampler is always there for expert-only, even if the config does not list it.
            is_only_yardstick = title not in listed and method.name == expert_only.name
            points = everywhere if is_only_yardstick else _points(method, sampler, schedules)
            if not points:
                continue
            views = method.views(_like_a_draw(sample, sampler))
            reasons = {annotator: method.why_inapplicable(view) for annotator, view in views.items()}
            usable = [
                _contender(method, name, views[name], sampler, points, case_key) for name in views if not reasons[name]
            ]
            for kind in kinds:
                contenders += [replace(contender, intervals=kind) for contender in usable]
            is_explained = any(entry.method == method.title and entry.design == UNIFORM for entry in skipped)
            if not usable and not is_explained:
                skipped.append(Skipped(method.title, title, str(next(iter(reasons.values())))))
    # The sort is stable, so the stored rows keep the config's order within each kind of interval.
    others = [contender for contender in contenders if contender.key != yardstick.key]
    return [yardstick, *sorted(others, key=lambda contender: contender.intervals != "published")], skipped


def _like_a_draw(sample: Sample, sampler: Sampler) -> Sample:
    """Return the sample with the features that the sampler's draws will have, for asking whether a method applies."""
    return sample if sampler.has_equal_probabilities else replace(sample, unequal_probabilities=sample.probabilities)


def _points(method: Method, sampler: Sampler, schedules: Sequence[Schedule]) -> frozenset[GridPoint]:
    """Return the grid points of the experiments that have this sampler and this method."""
    points: set[GridPoint] = set()
    for experiment, samplers, grid in schedules:
        if sampler in samplers and method.name not in experiment.without:
            points.update(grid)
    return frozenset(points)


def _contender(
    method: Method, annotator: str, view: Sample, sampler: Sampler, points: frozenset[GridPoint], case_key: str
) -> Contender:
    adapters = method, sampler, view.design.model
    code = [(adapter.name, source_checksum(adapter), adapter.options_key) for adapter in adapters], solver_checksum()
    # These options act before or after the method's `fit`.
    outside_fit = {"one_annotator": False}
    if not method.takes_bias_step:
        outside_fit["bias_step"] = False
    fit_options = method.model_copy(update=outside_fit).options_key
    seen = [annotation.name for annotation in view.annotations]
    return Contender(
        method,
        annotator,
        sampler,
        points,
        fit_key=checksum(case_key, code, annotator),
        fit_group=checksum((method.name, fit_options, sampler.title), seen),
        is_plugin=method.name not in builtin_registry().all(Method),
    )

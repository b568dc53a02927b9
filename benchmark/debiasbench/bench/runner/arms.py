"""What is fitted on a data set: each method with each annotator, sampler and kind of interval, at its grid points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from debiasbench.bench.runner.config import MethodEntry
from debiasbench.bench.runner.grids import Experiment
from debiasbench.bench.store.checksums import checksum, solver_checksum
from debiasbench.bench.store.records import GridPoint, Skipped
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry, source_checksum
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Arm:
    """One method with one annotator, sampler and kind of interval. Its key covers all that its numbers depend on."""

    method: Method
    annotator: str
    sampler: Sampler
    fit_key: str  # of all but the kind of interval
    own_fit: str  # equal for the arms that differ only in what follows the method's own fit
    cells: frozenset[GridPoint]
    is_plugin: bool
    intervals: Intervals = "published"

    @cached_property
    def key(self) -> str:
        return checksum(self.fit_key, self.intervals)

    @property
    def design(self) -> str:
        """The sampler, as results name it."""
        return self.sampler.title


def make_arms(
    methods: Sequence[MethodEntry],
    uniform: Sampler,
    experiments: Sequence[tuple[Experiment, Sequence[Sampler]]],
    sample: Sample,
    case_key: str,
) -> tuple[list[Arm], list[Skipped]]:
    """The arms that apply, and the reason for each method that has none. The yardstick comes first, at every point."""
    grids = [(experiment, samplers, experiment.cells(sample.n_total)) for experiment, samplers in experiments]
    everywhere = frozenset(cell for _, _, cells in grids for cell in cells)
    [yardstick] = _arms_of(methods[0].method, uniform, methods[0].method.views(sample), everywhere, case_key)
    arms, skipped = [yardstick], list[Skipped]()
    for sampler in {own.title: own for own in (uniform, *(s for _, own in experiments for s in own))}.values():
        with contained(f"Asking whether the sampler {sampler.name!r} applies"):
            if reason := sampler.unsupported(sample):
                skipped.append(Skipped(None, sampler.title, reason))
                continue
        probe = (
            sample if sampler.has_equal_probabilities else replace(sample, unequal_probabilities=sample.probabilities)
        )
        for method, _, kinds in methods:
            points = frozenset(
                cell
                for experiment, samplers, cells in grids
                if sampler in samplers and method.name not in experiment.without
                for cell in cells
            )
            if sampler is uniform and method.name == yardstick.method.name:
                points = everywhere
            views = method.views(probe) if points else {}
            reasons = {annotator: method.obstacle(view) for annotator, view in views.items()}
            usable = {annotator: view for annotator, view in views.items() if reasons[annotator] is None}
            own = _arms_of(method, sampler, usable, points, case_key)
            arms += [new for kind in kinds for arm in own if (new := replace(arm, intervals=kind)).key != yardstick.key]
            if views and not usable and not any((s.method, s.design) == (method.title, UNIFORM) for s in skipped):
                skipped.append(Skipped(method.title, sampler.title, str(next(iter(reasons.values())))))
    return sorted(arms, key=lambda arm: arm.intervals != "published"), skipped


def _arms_of(
    method: Method, sampler: Sampler, views: Mapping[str, Sample], cells: frozenset[GridPoint], case_key: str
) -> list[Arm]:
    if not views:
        return []
    adapters = method, sampler, next(iter(views.values())).design.model
    code = [(own.name, source_checksum(own), own.options_key) for own in adapters], solver_checksum()
    # These options act before and after `fit`.
    outside = {"one_annotator": False} | ({} if method.takes_bias_step else {"bias_step": False})
    inside = method.name, method.model_copy(update=outside).options_key, sampler.title
    return [
        Arm(
            method,
            annotator,
            sampler,
            fit_key=checksum(case_key, code, annotator),
            own_fit=checksum(inside, [annotation.name for annotation in view.annotations]),
            cells=cells,
            is_plugin=method.name not in _built_in(),
        )
        for annotator, view in views.items()
    ]


@cache
def _built_in() -> frozenset[str]:
    return frozenset(Registry().all(Method))

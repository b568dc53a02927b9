"""One task: a few repetitions of one data set, over its whole grid."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from time import perf_counter

import numpy as np

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.runner.fits import Fits
from debiasbench.bench.runner.interval_scores import ALPHA
from debiasbench.bench.store.records import UNREPEATABLE, GridPoint
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.method import Method
from debiasbench.core.fitting import attempt
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.estimate import ERROR, Estimate, Failure
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator

Outcome = tuple[int, Floats | Failure, float]  # an arm, what came of it, and the seconds that it took


@dataclass(frozen=True)
class FitTask:
    case: Case
    repetitions: range
    wanted: Bools  # (arm, cell, repetition)


def run_task(task: FitTask) -> Fits:
    case, fits = task.case, Fits.empty(task.case, task.repetitions)
    with warnings.catch_warnings(action="ignore"):  # what matters about a fit is recorded with it
        for r, repetition in enumerate(task.repetitions):
            with contained(f"Making a table of the data set {case.dataset!r}"):
                table = case.tables.table(generator(*case.seed, repetition))
            for c in np.flatnonzero(task.wanted[:, :, r].any(axis=0)):
                outcomes = list(_fit(case, table, case.cells[c], repetition, np.flatnonzero(task.wanted[:, c, r])))
                if repetition == 0:
                    outcomes = _repeatable(case, table, case.cells[c], outcomes)
                for a, scored, seconds in outcomes:
                    fits.seconds[a, c, r] = seconds
                    if isinstance(scored, Failure):
                        fits.failures[a, c, r] = str(scored)
                    else:
                        fits.values[:, a, c, r] = scored
    return fits


def _fit(case: Case, table: Sample, cell: GridPoint, repetition: int, arms: Iterable[int]) -> Iterator[Outcome]:
    seed, samples = (*case.seed, cell.n_total, cell.n_expert, repetition), dict[str, Sample]()
    for _, same_fit in groupby(sorted(arms, key=lambda a: case.arms[a].own_fit), lambda a: case.arms[a].own_fit):
        once = _Once()
        for a in same_fit:
            arm = case.arms[a]
            if arm.design not in samples:
                with contained(f"One draw of the sampler {arm.design!r}"):
                    samples[arm.design] = case.tables.draw(table, cell, arm.sampler, generator(*seed))
            view, rng = arm.method.view(samples[arm.design], arm.annotator), generator(*seed, arm.method.name)
            start = perf_counter() - once.seconds
            result = attempt(arm.method, view, rng, arm.intervals, once)
            seconds = perf_counter() - start
            yield a, result if isinstance(result, Failure) else _scored(result, case.reference.terms), seconds


@dataclass
class _Once:
    """A method's own fit, made once for the arms that differ only in what follows it."""

    estimate: Estimate | None = None
    seconds: float = 0

    def __call__(self, method: Method, sample: Sample, rng: np.random.Generator) -> Estimate:
        if self.estimate is None:
            start = perf_counter()
            self.estimate = method.fit(sample, rng)
            self.seconds = perf_counter() - start
        return self.estimate


def _repeatable(case: Case, table: Sample, cell: GridPoint, outcomes: list[Outcome]) -> list[Outcome]:
    """A plug-in may have skipped `check`. It could then top the ranking by remembering its earlier fits."""
    first = {a: own for a, own, _ in outcomes if case.arms[a].is_plugin and not isinstance(own, Failure)}
    list(_fit(case, table, cell, 1, first))
    changed = [
        a
        for a, again, _ in _fit(case, table, cell, 0, first)
        if not isinstance(again, Failure) and not np.allclose(again, first[a], rtol=1e-4, atol=1e-12)
    ]
    failure = Failure(UNREPEATABLE, "the same sample and generator gave another answer after other fits")
    return [(a, failure if a in changed else own, seconds) for a, own, seconds in outcomes]


def _scored(estimate: Estimate, terms: tuple[str, ...]) -> Floats | Failure:
    values = np.array([estimate.coefficients, estimate.std_errors, *estimate.interval(ALPHA)])
    if estimate.terms == terms:
        return values
    if missing := [term for term in terms if term not in estimate.terms]:
        return Failure(ERROR, f"the estimate has no term {missing[0]!r}")
    return values[:, [estimate.terms.index(term) for term in terms]]

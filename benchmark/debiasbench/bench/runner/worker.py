"""One task: a few repetitions of one case, over its whole grid.

Each draw and each fit has its own seed, so no number depends on what else is in the run.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from time import perf_counter
from typing import NamedTuple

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


class FitTask(NamedTuple):
    """The arguments of `make_fits`."""

    case: Case
    repetitions: range
    wanted: Bools  # (arm, grid point, repetition)


class _TimedFit(NamedTuple):
    values: Floats | Failure  # (4, terms): the estimates, standard errors and both ends of the intervals
    seconds: float


def make_fits(case: Case, repetitions: range, wanted: Bools) -> Fits:
    fits = Fits.empty(case, repetitions)
    with warnings.catch_warnings(action="ignore"):  # What matters about a fit is recorded with it.
        for offset, repetition in enumerate(repetitions):
            with contained(f"Making a table of the data set {case.about.dataset!r}"):
                table = case.source.table(generator(*case.seed, repetition))
            for place, point in enumerate(case.grid):
                by_arm = _fit_arms(case, table, point, repetition, np.flatnonzero(wanted[:, place, offset]))
                if repetition == 0:
                    by_arm |= _unrepeatable(case, table, point, by_arm)
                for arm, (values, seconds) in by_arm.items():
                    fits.seconds[arm, place, offset] = seconds
                    if isinstance(values, Failure):
                        fits.failures[arm, place, offset] = str(values)
                    else:
                        fits.values[:, arm, place, offset] = values
    return fits


def _fit_arms(
    case: Case, table: Sample, point: GridPoint, repetition: int, arms: Iterable[int]
) -> dict[int, _TimedFit]:
    """Fit the arms with these numbers. All arms of one sampler see the same sample."""

    def fit_group(number: int) -> str:
        return case.arms[number].fit_group

    seed = *case.seed, point.n_total, point.n_expert, repetition
    samples: dict[str, Sample] = {}
    by_arm = {}
    for _, numbers in groupby(sorted(arms, key=fit_group), fit_group):
        shared_fit = _SharedFit()
        for number in numbers:
            arm = case.arms[number]
            sampler_title = arm.sampler.title
            if sampler_title not in samples:
                with contained(f"One draw of the sampler {sampler_title!r}"):
                    samples[sampler_title] = case.source.draw(table, point, arm.sampler, generator(*seed))
            view = arm.method.view(samples[sampler_title], arm.annotator)
            rng = generator(*seed, arm.method.name)
            start = perf_counter() - shared_fit.seconds  # An arm is charged for the fit that it reuses.
            result = attempt(arm.method, view, rng, arm.intervals, shared_fit)
            seconds = perf_counter() - start
            by_arm[number] = _TimedFit(_scored_values(result, case.reference.terms), seconds)
    return by_arm


@dataclass
class _SharedFit:
    """A method's `fit`, made once for the arms that differ only in what follows it."""

    estimate: Estimate | None = None
    seconds: float = 0

    def __call__(self, method: Method, sample: Sample, rng: np.random.Generator) -> Estimate:
        if self.estimate is None:
            start = perf_counter()
            self.estimate = method.fit(sample, rng)
            self.seconds = perf_counter() - start
        return self.estimate


def _scored_values(result: Estimate | Failure, terms: tuple[str, ...]) -> Floats | Failure:
    if isinstance(result, Failure):
        return result
    values = np.array([result.coefficients, result.std_errors, *result.interval(ALPHA)])
    if result.terms == terms:
        return values
    for term in terms:
        if term not in result.terms:
            return Failure(ERROR, f"the estimate has no term {term!r}")
    return values[:, [result.terms.index(term) for term in terms]]


def _unrepeatable(case: Case, table: Sample, point: GridPoint, by_arm: dict[int, _TimedFit]) -> dict[int, _TimedFit]:
    """Return a failure for each plug-in whose first fit comes out otherwise after a fit on another sample.

    A plug-in may have skipped `check`. It could then top the ranking by remembering its earlier fits.
    """
    first = {
        number: values
        for number, (values, _) in by_arm.items()
        if case.arms[number].is_plugin and not isinstance(values, Failure)
    }
    _fit_arms(case, table, point, 1, first)
    failure = Failure(UNREPEATABLE, "the same sample and generator gave another answer after other fits")
    return {
        number: _TimedFit(failure, by_arm[number].seconds)
        for number, (again, _) in _fit_arms(case, table, point, 0, first).items()
        if not isinstance(again, Failure) and not np.allclose(again, first[number], rtol=1e-4, atol=1e-12)
    }

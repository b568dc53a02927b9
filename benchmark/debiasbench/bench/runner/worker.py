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
    wanted: Bools  # (contender, grid point, repetition)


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
                by_contender = _fit_contenders(case, table, point, repetition, np.flatnonzero(wanted[:, place, offset]))
                if repetition == 0:
                    by_contender |= _unrepeatable(case, table, point, by_contender)
                for contender, (values, seconds) in by_contender.items():
                    fits.seconds[contender, place, offset] = seconds
                    if isinstance(values, Failure):
                        fits.failures[contender, place, offset] = str(values)
                    else:
                        fits.values[:, contender, place, offset] = values
    return fits


def _fit_contenders(
    case: Case, table: Sample, point: GridPoint, repetition: int, contenders: Iterable[int]
) -> dict[int, _TimedFit]:
    """Fit the contenders with these numbers. All contenders of one sampler see the same sample."""

    def fit_group(number: int) -> str:
        return case.contenders[number].fit_group

    seed = *case.seed, point.n_total, point.n_expert, repetition
    samples: dict[str, Sample] = {}
    by_contender = {}
    for _, numbers in groupby(sorted(contenders, key=fit_group), fit_group):
        shared_fit = _SharedFit()
        for number in numbers:
            contender = case.contenders[number]
            sampler_title = contender.sampler.title
            if sampler_title not in samples:
                with contained(f"One draw of the sampler {sampler_title!r}"):
                    samples[sampler_title] = case.source.draw(table, point, contender.sampler, generator(*seed))
            view = contender.method.view(samples[sampler_title], contender.annotator)
            rng = generator(*seed, contender.method.name)
            start = perf_counter() - shared_fit.seconds  # A contender is charged for the fit that it reuses.
            result = attempt(contender.method, view, rng, contender.intervals, shared_fit)
            seconds = perf_counter() - start
            by_contender[number] = _TimedFit(_scored_values(result, case.reference.terms), seconds)
    return by_contender


@dataclass
class _SharedFit:
    """A method's `fit`, made once for the contenders that differ only in what follows it."""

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


def _unrepeatable(
    case: Case, table: Sample, point: GridPoint, by_contender: dict[int, _TimedFit]
) -> dict[int, _TimedFit]:
    """Return a failure for each plug-in whose first fit comes out otherwise after a fit on another sample.

    A plug-in may have skipped `check`. It could then top the ranking by remembering its earlier fits.
    """
    first = {
        number: values
        for number, (values, _) in by_contender.items()
        if case.contenders[number].is_plugin and not isinstance(values, Failure)
    }
    _fit_contenders(case, table, point, 1, first)
    failure = Failure(UNREPEATABLE, "the same sample and generator gave another answer after other fits")
    return {
        number: _TimedFit(failure, by_contender[number].seconds)
        for number, (again, _) in _fit_contenders(case, table, point, 0, first).items()
        if not isinstance(again, Failure) and not np.allclose(again, first[number], rtol=1e-4, atol=1e-12)
    }

"""One task: a few repetitions of one data set, over its whole grid."""

import warnings
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from debiasbench.concepts.arrays import Bools, Floats
from debiasbench.concepts.estimate import ERROR, Estimate, Failure
from debiasbench.concepts.sample import Sample
from debiasbench.containment import contained
from debiasbench.estimation.attempts import attempt
from debiasbench.experiments.cases import Case
from debiasbench.experiments.draws import generator
from debiasbench.experiments.fits import Fits
from debiasbench.experiments.interval_scores import ALPHA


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
                cell = case.cells[c]
                seed = *case.seed, cell.n_total, cell.n_expert, repetition
                samples: dict[str, Sample] = {}
                for a in np.flatnonzero(task.wanted[:, c, r]):
                    arm = case.arms[a]
                    if arm.design not in samples:
                        with contained(f"One draw of the sampler {arm.design!r}"):
                            samples[arm.design] = case.tables.draw(table, cell, arm.sampler, generator(*seed))
                    view, rng = arm.method.view(samples[arm.design], arm.annotator), generator(*seed, arm.method.name)
                    start = perf_counter()
                    result = attempt(arm.method, view, rng, arm.intervals)
                    fits.seconds[a, c, r] = perf_counter() - start
                    scored = result if isinstance(result, Failure) else _scored(result, case.reference.terms)
                    if isinstance(scored, Failure):
                        fits.failures[a, c, r] = str(scored)
                    else:
                        fits.values[:, a, c, r] = scored
    return fits


def _scored(estimate: Estimate, terms: tuple[str, ...]) -> Floats | Failure:
    values = np.array([estimate.coefficients, estimate.std_errors, *estimate.interval(ALPHA)])
    if estimate.terms == terms:
        return values
    if missing := [term for term in terms if term not in estimate.terms]:
        return Failure(ERROR, f"the estimate has no term {missing[0]!r}")
    return values[:, [estimate.terms.index(term) for term in terms]]

"""Running a method: its own fit, and then what is done for every method alike."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite

import numpy as np

from debiasbench.core.adapters.containment import describe, printing_to_stderr
from debiasbench.core.adapters.method import Method
from debiasbench.core.errors import FitError, InputError, NoRootError
from debiasbench.core.estimation.bias_step import with_bias_step
from debiasbench.core.estimation.quantiles import exact_fit, is_smoothed, unsmoothed
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.intervals.guard import guarded
from debiasbench.core.intervals.two_way import with_two_way_errors
from debiasbench.core.progress import step
from debiasbench.core.records.estimate import ERROR, Estimate, Failure, Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator

Fitter = Callable[[Method, Sample, np.random.Generator], Estimate]


@dataclass(frozen=True)
class Fit:
    """What came of one method with one annotator, on a user's table."""

    method: Method
    annotator: str
    estimate: Estimate | None = None
    failure: Failure | None = None  # why there is no estimate, although the method applies
    inapplicable: str | None = None  # why the method does not apply

    @property
    def problem(self) -> str:
        if self.inapplicable:
            return f"is not applicable: it {self.inapplicable}"
        return f"has no estimate ({self.failure})" if self.failure else ""

    @property
    def title(self) -> str:
        if self.annotator in ("none", "all"):
            return self.method.title
        return f"{self.method.title} ({self.annotator})"


def attempt(
    method: Method, sample: Sample, rng: np.random.Generator, intervals: Intervals, fit: Fitter | None = None
) -> Estimate | Failure:
    """The estimate, or the reason why there is none. A method's fault costs only this result.

    `fit` is called in place of the method's own, so that a caller can reuse an earlier one.
    """
    try:
        with printing_to_stderr():
            sample = regrouped(sample, method.uses_gold)
            estimate = with_two_way_errors(partial(_checked_fit, fit or type(method).fit, method, rng), sample)
        if not is_smoothed(estimate, sample):
            return _with_intervals(estimate, sample, method, intervals)
        smoothed, exact = exact_fit(estimate, sample, method.uses_gold)
        return unsmoothed(_with_intervals(smoothed, sample, method, intervals), exact)
    except FitError as failure:
        return Failure(failure.kind, failure.detail)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Failure(ERROR, describe(error))


def _with_intervals(estimate: Estimate, sample: Sample, method: Method, intervals: Intervals) -> Estimate:
    if intervals == "published":
        return estimate
    estimate = guarded(estimate, sample, method.uses_gold)
    if not _is_finite(estimate):
        raise NoRootError("the fit predicts an impossibly large outcome for a row with extreme covariates")
    return estimate


def _checked_fit(fit: Fitter, method: Method, rng: np.random.Generator, sample: Sample) -> Estimate:
    estimate = fit(method, sample, rng)
    size = len(estimate.terms)
    if estimate.coefficients.shape != (size,) or estimate.covariance.shape != (size, size):
        raise ValueError("the estimate's terms, coefficients and covariance differ in size")
    if not _is_finite(estimate):
        raise ValueError("the estimate or its standard error is not finite")
    return with_bias_step(estimate, sample) if method.bias_step and not method.takes_bias_step else estimate


def _is_finite(estimate: Estimate) -> bool:
    return all(map(isfinite, (estimate.coefficients + estimate.std_errors).tolist()))


def fit_all(sample: Sample, methods: Iterable[Method], seed: int, intervals: Intervals) -> list[Fit]:
    """Each method with each annotator that it takes."""
    if seed < 0:
        raise InputError(f"--seed cannot be negative, but is {seed}.")
    fits = []
    for method in methods:
        for annotator, view in method.views(sample).items():
            step(f"Fitting {Fit(method, annotator).title}")
            reason = method.why_inapplicable(view)
            if reason:
                fits.append(Fit(method, annotator, inapplicable=reason))
                continue
            result = attempt(method, view, generator(seed, method.name), intervals)
            if isinstance(result, Failure):
                fits.append(Fit(method, annotator, failure=result))
            else:
                fits.append(Fit(method, annotator, result))
    return fits


def failures(fits: Sequence[Fit]) -> list[str]:
    """Why some fits have no estimate. It is an error if no correction has one. The yardstick is the first fit."""
    titles_by_problem = defaultdict(list)
    for fit in fits:
        if fit.problem:
            titles_by_problem[fit.problem].append(fit.title)
    problems = [f"{' / '.join(titles)} {problem}." for problem, titles in titles_by_problem.items()]
    corrections = [fit for fit in fits[1:] if fit.method.uses_gold]
    if not any(fit.estimate for fit in corrections or fits):
        raise InputError(" ".join(problems))
    return problems

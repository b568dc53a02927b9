"""Running a method: its own fit, and then what is done for every method alike."""

from math import isfinite

import numpy as np

from debiasbench.concepts.estimate import ERROR, Estimate, Failure, Intervals
from debiasbench.concepts.method import Method
from debiasbench.concepts.sample import Sample
from debiasbench.containment import describe, watched
from debiasbench.errors import FitError


def attempt(method: Method, sample: Sample, rng: np.random.Generator, intervals: Intervals) -> Estimate | Failure:
    """The estimate, or the reason why there is none. A method's fault costs only this result."""
    try:
        with watched(f"One fit of the method {method.name!r}"):
            estimate = method.fit(sample, rng)
        size = len(estimate.terms)
        if estimate.coefficients.shape != (size,) or estimate.covariance.shape != (size, size):
            raise ValueError("the estimate's terms, coefficients and covariance differ in size")
        if not all(map(isfinite, (estimate.coefficients + estimate.std_errors).tolist())):
            raise ValueError("the estimate or its standard error is not finite")
    except FitError as failure:
        return Failure(failure.kind, failure.detail)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Failure(ERROR, describe(error))
    return estimate

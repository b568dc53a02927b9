"""Whether intervals cover, judged on as few simulated samples as settle it."""

from collections.abc import Callable, Mapping

import numpy as np

from debiasbench.bench.conformance.results import CheckError
from debiasbench.core.records.arrays import Bools
from debiasbench.core.records.estimate import Estimate

_LEAST_COVERAGE = 0.9
_LOOKS = {100: 0.03, 200: 0.02, 400: 0.0}  # after so many samples, coverage this far above the least is a pass


def check_coverage(fit: Callable[[int], Estimate], truth: Mapping[str, float]) -> None:
    """`fit` gives the estimate on the sample with this number."""
    hits, values = list[Bools](), np.array(list(truth.values()))
    for count, margin in _LOOKS.items():
        while len(hits) < count:
            estimate = fit(len(hits))
            low, high = np.array(estimate.interval(0.05))[:, [estimate.terms.index(term) for term in truth]]
            hits.append((low <= values) & (values <= high))
        shares = np.mean(hits, axis=0)
        if shares.min() >= _LEAST_COVERAGE + margin - 1e-9:
            return
        if shares.min() < _LEAST_COVERAGE - 4 * margin:
            raise CheckError(f"{list(truth)[shares.argmin()]!r} was covered in {shares.min():.0%} of {count} samples.")

"""Whether intervals cover, judged on as few simulated samples as decide it."""

from collections.abc import Callable, Mapping

import numpy as np

from debiasbench.bench.conformance.results import CheckError
from debiasbench.core.records.arrays import Bools
from debiasbench.core.records.estimate import Estimate

_LEAST_COVERAGE = 0.9
_MARGINS = {100: 0.03, 200: 0.02, 400: 0.0}  # by the number of samples so far


def check_coverage(fit: Callable[[int], Estimate], truth: Mapping[str, float]) -> None:
    """Test the worst term's coverage sequentially. `fit` gives the estimate on the sample with this number.

    It passes at one margin above the least coverage, and fails at four below. Between them, more samples are drawn.
    """
    true_values = np.array(list(truth.values()))
    hits: list[Bools] = []
    for samples, margin in _MARGINS.items():
        for number in range(len(hits), samples):
            estimate = fit(number)
            places = [estimate.terms.index(term) for term in truth]
            low, high = np.array(estimate.interval())[:, places]
            hits.append((low <= true_values) & (true_values <= high))
        coverage = np.mean(hits, axis=0)
        worst = coverage.min()
        if worst >= _LEAST_COVERAGE + margin - 1e-9:
            return
        if worst < _LEAST_COVERAGE - 4 * margin:
            raise CheckError(f"{list(truth)[coverage.argmin()]!r} was covered in {worst:.0%} of {samples} samples.")

"""What a method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import erfc, sqrt
from statistics import NormalDist

import numpy as np

from debiasbench.concepts.arrays import Floats

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Estimate:
    terms: tuple[str, ...]
    coefficients: Floats
    covariance: Floats
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    interval_centres: Floats | None = None  # where a biased estimate keeps the intervals of an unbiased one

    @property
    def centres(self) -> Floats:
        return self.coefficients if self.interval_centres is None else self.interval_centres

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    def interval(self, alpha: float = 0.05) -> tuple[Floats, Floats]:
        """The lower and upper ends of the 1 − alpha confidence intervals."""
        centres, margin = self.centres, -_NORMAL.inv_cdf(alpha / 2) * self.std_errors
        return centres - margin, centres + margin

    @property
    def p_values(self) -> Floats:
        """Two-sided, against zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array([erfc(abs(z) / sqrt(2)) for z in self.centres / self.std_errors])

    def moved(self, shift: Floats) -> "Estimate":
        return replace(self, coefficients=self.coefficients + shift)

    def with_diagnostics(self, **diagnostics: float) -> "Estimate":
        noted = {**self.diagnostics, **diagnostics}
        return Estimate(self.terms, self.coefficients, self.covariance, noted, self.interval_centres)

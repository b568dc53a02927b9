from math import sqrt
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from debiasbench import Annotator, Dataset, Population, Provenance, Question

TRUTH = {"Intercept": 1.0, "d": 1.0, "x": 0.5}


class SimulatedRegressor(Dataset):
    """Simulated y = 1 + d + 0.5 x + ε, where the binary regressor d is misclassified."""

    name = "simulated-regressor"
    citation = "after Bisbee and Spirling (2025)"

    rows: int = Field(4_000, ge=20, le=10_000_000)
    error_rate: float = Field(0.2, ge=0, lt=1)
    prevalence: float = Field(0.3, gt=0, lt=1)
    control_correlation: float = Field(0, gt=-1, lt=1)  # of x with d
    label_correlation: float = Field(0, ge=-1, le=1)  # of the errors with d
    outcome_correlation: float | None = Field(None, ge=-1, le=1)  # of the errors with y; None: only through d

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not all(0 <= rate <= 1 for rate in self._rates()):
            rates = " and ".join(f"{rate:.2f}" for rate in self._rates())
            raise ValueError(f"this error_rate, prevalence and label_correlation would need error rates of {rates}")
        self._noise_loading()
        return self

    def load(self) -> Population:
        return Population(
            self.generate(np.random.default_rng(0)),
            Question("y ~ d + x", "linear", labels=("d",)),
            [Annotator("simulated-llm", {"d": "simulated-llm"})],
            Provenance(gold="simulated", annotators="simulated", licence="MIT", simulated=True),
            truth=TRUTH,
            regenerate=self.generate,
        )

    def generate(self, rng: np.random.Generator) -> pd.DataFrame:
        d = (rng.random(self.rows) < self.prevalence).astype(int)
        x_noise, noise, error_noise = rng.normal(size=(3, self.rows))
        rho = self.control_correlation
        x = rho * (d - self.prevalence) / _spread(self.prevalence) + sqrt(1 - rho**2) * x_noise
        loading = self._noise_loading()
        errs = loading * noise + sqrt(1 - loading**2) * error_noise > np.array(self._thresholds())[d]
        y = TRUTH["Intercept"] + TRUTH["d"] * d + TRUTH["x"] * x + noise
        return pd.DataFrame({"y": y, "d": d, "x": x, "simulated-llm": d ^ errs})

    def _rates(self) -> tuple[float, float]:
        """The false positive and false negative rates."""
        covariance = self.label_correlation * _spread(self.error_rate) * _spread(self.prevalence)
        return self.error_rate - covariance / (1 - self.prevalence), self.error_rate + covariance / self.prevalence

    def _thresholds(self) -> list[float]:
        """A row is wrong when a standard normal exceeds its class's threshold."""
        return [-NormalDist().inv_cdf(min(max(rate, 1e-15), 1 - 1e-15)) for rate in self._rates()]

    def _noise_loading(self) -> float:
        """That normal's correlation with ε, such that the errors have the asked correlation with y."""
        if self.outcome_correlation is None:
            return 0.0
        slope = TRUTH["d"] * _spread(self.prevalence) + TRUTH["x"] * self.control_correlation
        y_spread = sqrt(slope**2 + TRUTH["x"] ** 2 * (1 - self.control_correlation**2) + 1)
        density = np.average(
            [*map(NormalDist().pdf, self._thresholds())], weights=[1 - self.prevalence, self.prevalence]
        )
        through_d = self.label_correlation * slope / y_spread
        reach = float(density) / _spread(self.error_rate) / y_spread if self.error_rate else 0.0
        if abs(self.outcome_correlation - through_d) > reach:
            raise ValueError(
                f"with these settings, outcome_correlation must lie between {through_d - reach:.2f} "
                f"and {through_d + reach:.2f}"
            )
        return (self.outcome_correlation - through_d) / reach if reach else 0.0


def _spread(share: float) -> float:
    return sqrt(share * (1 - share))

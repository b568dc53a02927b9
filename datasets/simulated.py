from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.core.records.arrays import Floats

COEFFICIENTS = {"Intercept": -0.5, "x1": 0.8, "x2": -0.6, "x3": 0.7}
Accuracy = Annotated[float, Field(ge=0.5, le=1)]


class Simulated(Dataset):
    """Simulated rows with known coefficients, and annotators of set accuracy. Needs no files."""

    name = "simulated"

    rows: int = Field(5_000, ge=20, le=10_000_000)
    model: Literal["logit", "linear", "poisson"] = "logit"
    accuracy: tuple[Accuracy, ...] = Field((0.9, 0.75), min_length=1, max_length=20)  # one annotator for each
    effect_size: float = Field(1, gt=0, le=4)  # multiplies every coefficient
    dependence: float = Field(0.8, ge=0, le=1)  # how strongly errors gather where x1 is high

    def load(self) -> Population:
        return Population(
            self.generate(np.random.default_rng(0)),
            Question("y ~ x1 + x2 + x3", self.model, labels=("y",)),
            [Annotator(name, {"y": name}) for name in self._annotators()],
            Provenance(gold="simulated", annotators="simulated", licence="MIT", simulated=True),
            truth=self._truth(),
            regenerate=self.generate,
        )

    def generate(self, rng: np.random.Generator) -> pd.DataFrame:
        x1 = rng.normal(size=self.rows)
        x2 = rng.normal(size=self.rows)
        x3 = rng.integers(2, size=self.rows)
        eta = np.column_stack([np.ones(self.rows), x1, x2, x3]) @ list(self._truth().values())
        y = self._outcome(eta, rng)
        table = {"y": y, "x1": x1, "x2": x2, "x3": x3}
        for name, accuracy in self._annotators().items():
            # tanh averages to zero, so the overall accuracy is the one asked for.
            errs = rng.random(self.rows) < (1 - accuracy) * (1 + self.dependence * np.tanh(2 * x1))
            table[name] = np.where(errs, self._mistake(y, rng), y)
        return pd.DataFrame(table)

    def _truth(self) -> dict[str, float]:
        return {term: self.effect_size * value for term, value in COEFFICIENTS.items()}

    def _annotators(self) -> dict[str, float]:
        return {f"simulated-{100 * accuracy:g}": accuracy for accuracy in self.accuracy}

    def _outcome(self, eta: Floats, rng: np.random.Generator) -> Floats:
        if self.model == "logit":
            return (rng.logistic(size=self.rows) < eta).astype(float)
        return rng.normal(eta) if self.model == "linear" else rng.poisson(np.exp(eta)).astype(float)

    def _mistake(self, y: Floats, rng: np.random.Generator) -> Floats:
        """The other class, or an overstated number."""
        if self.model == "logit":
            return 1 - y
        return y + (rng.normal(2, 1, self.rows) if self.model == "linear" else rng.integers(1, 6, self.rows))

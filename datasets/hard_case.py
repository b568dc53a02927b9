from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit, logit, ndtr, ndtri

from debiasbench import Annotator, Dataset, Floats, Population, Provenance, Question

Case = Literal["share", "log-odds", "logit", "groups", "group-means", "counts", "clusters", "regressor", "skewed"]
Truth = dict[str, float]
GROUP_TERMS = "y ~ 0 + C(group)"
QUESTIONS: dict[Case, tuple[str, str]] = {
    "share": ("y ~ 1", "linear"),
    "log-odds": ("y ~ 1", "logit"),
    "logit": ("y ~ x + d", "logit"),
    "groups": (GROUP_TERMS, "linear"),
    "group-means": (GROUP_TERMS, "linear"),
    "counts": (GROUP_TERMS, "poisson"),
    "clusters": ("y ~ treated + x", "linear"),
    "regressor": ("outcome ~ y + x", "linear"),
    "skewed": ("y ~ x", "linear"),
}


class HardCase(Dataset):
    """Simulated studies in which the sandwich fails: rare errors, rare classes, small groups or few clusters."""

    name = "hard-case"

    case: Case = "share"
    rows: int = Field(3_000, ge=100, le=10_000_000)
    share: float = Field(0.3, gt=0, le=0.5)  # of the class coded 1
    accuracy: float = Field(0.97, ge=0.5, lt=1)
    errors: Literal["both", "up", "down"] = "both"  # the annotator's answer is too high, too low or either
    groups: int = Field(10, ge=2, le=100)  # or clusters

    def load(self) -> Population:
        table, truth = self._simulate(np.random.default_rng(0))
        return Population(
            table,
            Question(*QUESTIONS[self.case], labels=("y",), cluster="group" if self.case == "clusters" else None),
            [Annotator("simulated", {"y": "llm"})],
            Provenance(gold="simulated", annotators="simulated", licence="MIT", simulated=True),
            truth=truth,
            regenerate=lambda rng: self._simulate(rng)[0],
        )

    def _simulate(self, rng: np.random.Generator) -> tuple[pd.DataFrame, Truth]:
        x, noise = rng.normal(size=(2, self.rows))
        d = rng.integers(2, size=self.rows)
        group = rng.permutation(self.rows) % self.groups
        if self.case == "clusters":  # The largest is three times the smallest.
            sizes = np.linspace(1, 3, self.groups)
            group = rng.choice(self.groups, self.rows, p=sizes / sizes.sum())
        table = pd.DataFrame({"x": x, "d": d, "group": group, "treated": group % 2})
        y, truth = self._gold(table, noise, rng)
        if self.case == "regressor":
            table["outcome"] = 1 + y + 0.5 * x + rng.normal(size=self.rows)
        return table.assign(y=y, llm=self._answers(y, rng)), truth

    def _gold(self, table: pd.DataFrame, noise: Floats, rng: np.random.Generator) -> tuple[Floats, Truth]:
        x, d, group, treated = (table[name].to_numpy() for name in ("x", "d", "group", "treated"))
        chance = ndtr(noise)
        means = self.share * np.linspace(0.2, 1.8, self.groups)
        by_group = {f"C(group)[{g}]": mean for g, mean in enumerate(means)}
        match self.case:
            case "logit":
                intercept = logit(self.share)
                truth = {"Intercept": intercept, "x": 0.8, "d": -0.5}
                return 1.0 * (chance < expit(intercept + 0.8 * x - 0.5 * d)), truth
            case "groups":
                return 1.0 * (chance < means[group]), by_group
            case "group-means":
                return means[group] + noise, by_group
            case "counts":
                return 1.0 * rng.poisson(3 * means[group]), {term: np.log(3 * mean) for term, mean in by_group.items()}
            case "clusters":  # A fifth of the latent variance is shared within a cluster.
                latent = np.sqrt(0.2) * rng.normal(size=self.groups)[group] + np.sqrt(0.8) * noise
                truth = {"Intercept": self.share, "treated": 0.2, "x": 0.0}
                return 1.0 * (latent < ndtri(self.share + 0.2 * treated)), truth
            case "skewed":
                return 0.5 * x + np.exp(noise), {"Intercept": np.exp(0.5), "x": 0.5}
            case "regressor":
                return 1.0 * (chance < self.share), {"Intercept": 1, "y": 1, "x": 0.5}
        return 1.0 * (chance < self.share), {"Intercept": self.share if self.case == "share" else logit(self.share)}

    def _answers(self, y: Floats, rng: np.random.Generator) -> Floats:
        """The errors are shared equally between their directions, as far as the classes have rows for that."""
        chance = rng.random(self.rows)
        if self.case == "skewed":  # It misses the size of large values, and is noisy besides.
            return np.minimum(y, np.quantile(y, self.accuracy)) + 0.3 * rng.normal(size=self.rows)
        if self.case == "group-means":
            return y + 0.3 + 0.5 * rng.normal(size=self.rows)
        rate = (1 - self.accuracy) / (2 if self.errors == "both" else 1)
        can_rise = (y == 0) | (self.case == "counts")
        can_fall = y > 0
        rises = (self.errors != "down") & can_rise & (chance < rate / can_rise.mean())
        falls = (self.errors != "up") & can_fall & (1 - chance < min(rate / max(can_fall.mean(), 1e-9), 0.8))
        return y + rises - falls

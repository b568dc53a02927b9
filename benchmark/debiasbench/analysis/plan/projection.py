"""Precision at other sample sizes: variance = sampling/N + labelling · (1/n − 1/N)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from debiasbench.core.estimation.sandwich import by_unit
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Projection:
    """Both variances are per row, with one value for each term."""

    sampling: Floats  # what remains when experts label everything
    labelling: Floats  # what the LLM's errors add

    @classmethod
    def from_pilot(cls, sample: Sample, estimate: Estimate) -> "Projection":
        sampling = _fully_labelled_variances(sample)
        unlabelled = 1 / sample.n_expert - 1 / sample.n_total
        return cls(sampling * sample.n_total, np.maximum(estimate.std_errors**2 - sampling, 0) / unlabelled)

    def std_errors(self, n_expert: Ints | int, n_total: Ints | int) -> Floats:
        """With the terms along the last axis."""
        n, total = np.asarray(n_expert)[..., None], np.asarray(n_total)[..., None]
        return np.sqrt(self.sampling / total + self.labelling * (1 / n - 1 / total))

    def experts_needed(self, std_errors: Floats, n_total: int) -> Floats:
        """Infinite where even labelling every row falls short."""
        slack = std_errors**2 - self.sampling / n_total
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(slack > 0, np.ceil(1 / (slack / self.labelling + 1 / n_total) - 1e-9), np.inf)


def _fully_labelled_variances(sample: Sample) -> Floats:
    """Each coefficient's variance if every row were labelled, estimated from the expert rows."""
    expert = find_root(sample.labelled.gold.mean())
    influence, pi = expert.row_influence(expert.equation), sample.probabilities
    own = np.einsum("ji,ji,i->j", influence, influence, pi)
    if sample.clusters is None:
        return own
    if sample.labels_whole_clusters:
        return (by_unit(influence * np.sqrt(pi), sample) ** 2).sum(axis=1)
    pairs = (by_unit(influence, sample) ** 2).sum(axis=1) - (influence**2).sum(axis=1)
    return own + np.maximum(pairs, 0)


def power(effects: Floats, std_errors: Floats, alpha: float) -> Floats:
    """Of the two-sided test against zero."""
    critical, z = -ndtri(alpha / 2), np.abs(effects) / np.maximum(std_errors, 1e-150)
    return ndtr(z - critical) + ndtr(-z - critical)


def std_errors_for_power(effects: Floats, wanted: float, alpha: float) -> Floats:
    return np.abs(effects) / (ndtri(wanted) - ndtri(alpha / 2))


def best_split(
    projection: Projection, held: tuple[int, int], budget: float, prices: tuple[float, float], most_rows: int
) -> tuple[int, int]:
    """The (n, N) within reach of a budget for more labels that cuts the terms' variances most, on average."""
    (n, total), (expert_price, llm_price) = held, prices
    affordable = min(most_rows - total, budget // llm_price if llm_price else np.inf)
    more_rows = np.unique(
        np.append(np.linspace(0, affordable, 2001), np.geomspace(1, affordable + 1, 2001) - 1).round()
    )
    experts = np.minimum(n + (budget - more_rows * llm_price) // expert_price, total + more_rows).astype(np.intp)
    totals = total + more_rows.astype(np.intp)
    relative = (projection.std_errors(experts, totals) / projection.std_errors(n, total)) ** 2
    best = np.nanmean(relative, axis=1).argmin()
    return int(experts[best]), int(totals[best])

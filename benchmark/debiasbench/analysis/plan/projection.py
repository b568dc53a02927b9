"""A pilot's precision, projected to other numbers of expert labels (n) and of rows (N)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from debiasbench.core.estimation.sandwich import by_unit
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample

_BUDGET_STEPS = 2001  # So many ways to split a budget are tried on an even scale, and again on a log scale.


@dataclass(frozen=True)
class Projection:
    """The two parts of a corrected estimate's variance, each per row and with shape (terms,).

    Var(θ̂) = sampling / N + labelling · (1/n − 1/N)
    """

    sampling: Floats  # What remains when experts label everything.
    labelling: Floats  # What the LLM's errors add.

    @classmethod
    def from_pilot(cls, sample: Sample, estimate: Estimate) -> "Projection":
        """Split a pilot's variance: whatever a fully labelled table would not have is due to labelling."""
        fully_labelled = _fully_labelled_variances(sample)
        excess = np.maximum(estimate.std_errors**2 - fully_labelled, 0)
        return cls(fully_labelled * sample.n_total, excess / (1 / sample.n_expert - 1 / sample.n_total))

    def std_errors(self, n_expert: Ints | int, n_total: Ints | int) -> Floats:
        """Return the standard errors at sizes of shape (…), with shape (…, terms)."""
        n = np.expand_dims(n_expert, -1)
        total = np.expand_dims(n_total, -1)
        return np.sqrt(self.sampling / total + self.labelling * (1 / n - 1 / total))

    def experts_needed(self, std_errors: Floats, n_total: int) -> Floats:
        """Return the n at which each term has the given standard error, or ∞ if labelling every row falls short.

        n = 1 / ((se² − sampling / N) / labelling + 1/N), rounded up
        """
        slack = std_errors**2 - self.sampling / n_total
        with np.errstate(divide="ignore", invalid="ignore"):
            needed = 1 / (slack / self.labelling + 1 / n_total)
        return np.where(slack > 0, np.ceil(needed - 1e-9), np.inf)


def _fully_labelled_variances(sample: Sample) -> Floats:
    """Return each coefficient's sandwich variance if every row were labelled, with shape (terms,).

    It is the Horvitz–Thompson estimate from the expert rows. Their influences ψ_i in the experts' own fit already hold
    a weight 1/π_i, so a product of two is multiplied by π_i where the two were drawn together, and by 1 otherwise:

        Σ_i π_i ψ_i² + Σ_{i ≠ j in one cluster} ψ_i ψ_j      if rows were drawn one by one
        Σ_clusters (Σ_{i in it} √π_i ψ_i)²                   if whole clusters were
    """
    root = find_root(sample.labelled.gold.mean())
    influence = root.row_influence(root.equation)  # (terms, rows)
    probabilities = sample.probabilities
    single_rows = np.einsum("ji,ji,i->j", influence, influence, probabilities)
    if sample.clusters is None:
        return single_rows
    if sample.labels_whole_clusters:
        return np.square(by_unit(influence * np.sqrt(probabilities), sample)).sum(axis=1)
    pairs = np.square(by_unit(influence, sample)).sum(axis=1) - np.square(influence).sum(axis=1)
    return single_rows + np.maximum(pairs, 0)


def power(effects: Floats, std_errors: Floats, alpha: float) -> Floats:
    """Return the power of the two-sided z test against zero, for arrays of shape (terms,).

    Φ(z − c) + Φ(−z − c), where z = |effect| / se and c = Φ⁻¹(1 − α/2)
    """
    critical = -ndtri(alpha / 2)
    z = np.abs(effects) / np.maximum(std_errors, 1e-150)
    return ndtr(z - critical) + ndtr(-z - critical)


def std_errors_for_power(effects: Floats, wanted: float, alpha: float) -> Floats:
    """Return the standard errors at which that test has the wanted power, leaving aside its far tail.

    se = |effect| / (Φ⁻¹(power) + Φ⁻¹(1 − α/2))
    """
    return np.abs(effects) / (ndtri(wanted) - ndtri(alpha / 2))


def best_split(
    projection: Projection, held: tuple[int, int], budget: float, prices: tuple[float, float], most_rows: int
) -> tuple[int, int]:
    """Return the n and N within reach of a budget that minimise the mean over the terms of Var(n, N) / Var(now).

    `held` is the n and N that there are now, and `prices` are those of an expert's label and of an LLM's. Whatever is
    not spent on further rows goes to expert labels.
    """
    n_expert, n_total = held
    expert_price, llm_price = prices
    affordable = min(most_rows - n_total, budget // llm_price if llm_price else np.inf)
    even_steps = np.linspace(0, affordable, _BUDGET_STEPS)
    log_steps = np.geomspace(1, affordable + 1, _BUDGET_STEPS) - 1
    more_rows = np.union1d(even_steps.round(), log_steps.round())
    more_experts = (budget - more_rows * llm_price) // expert_price

    totals = (n_total + more_rows).astype(np.intp)
    experts = np.minimum(n_expert + more_experts, totals).astype(np.intp)
    variance_ratios = (projection.std_errors(experts, totals) / projection.std_errors(*held)) ** 2
    best = np.nanmean(variance_ratios, axis=1).argmin()
    return int(experts[best]), int(totals[best])

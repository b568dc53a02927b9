"""The checks for a sampler, on a simulated table with a binary outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasbench.bench.conformance.coverage import check_coverage
from debiasbench.bench.conformance.results import CheckError, CheckResult, run_checks
from debiasbench.bench.conformance.simulated_studies import BINARY
from debiasbench.bench.runner.draws import label
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.estimation.solving import solve
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample

_ROWS = 2_000
_EXPERTS = 400
_DRAWS = 100


@dataclass(frozen=True)
class SamplerUnderTest:
    sampler: Sampler

    def table(self, seed: int) -> Sample:
        """Return a fully labelled table. Any column that the sampler asks for holds four groups."""
        table = BINARY.fully_labelled(_ROWS, np.random.default_rng(seed))
        groups = np.digitize(table["x"], [-1, 0, 1])
        columns = self.sampler.columns
        return BINARY.encode(table.assign(**{name: groups for name in columns if name not in table}), columns)

    def draw(self, table: Sample, seed: int) -> Sample:
        return label(table, _EXPERTS, self.sampler, np.random.default_rng([1, seed]))

    @cached_property
    def draws(self) -> list[Sample]:
        table = self.table(0)
        return [self.draw(table, seed) for seed in range(_DRAWS)]


def determinism(subject: SamplerUnderTest) -> None:
    """The same seed gives the same rows; draw random numbers from `rng` only."""
    if not np.array_equal(subject.draw(subject.table(0), 0).expert_rows, subject.draws[0].expert_rows):
        raise CheckError("two draws differ.")


def size(subject: SamplerUnderTest) -> None:
    """It labels the number of rows asked for, on average."""
    mean = np.mean([draw.n_expert for draw in subject.draws])
    if abs(mean - _EXPERTS) > 0.02 * _EXPERTS:
        raise CheckError(f"it labels {mean:,.0f} rows for {_EXPERTS:,}.")


def probabilities(subject: SamplerUnderTest) -> None:
    """Every row can be drawn, with the probability that is stated: its weight R/π is one on average."""
    stated = np.array([draw.probabilities for draw in subject.draws])  # (draws, rows)
    if not ((stated > 0) & (stated <= 1)).all():
        raise CheckError("a probability lies outside (0, 1].")
    if subject.sampler.has_equal_probabilities and np.ptp(stated) > 1e-12:
        raise CheckError("they are declared equal, but are not.")
    # R/π − 1 has mean zero and variance 1/π − 1, so each row's z over the draws should be standard normal.
    is_labelled = np.array([draw.is_labelled for draw in subject.draws])
    surplus = (is_labelled / stated - 1).sum(axis=0)
    variance = (1 / stated - 1).sum(axis=0)
    z = surplus / np.sqrt(np.maximum(variance, 1e-12))
    if (z**2).mean() > 1.25 or abs(z.mean()) * np.sqrt(_ROWS) > 5:
        raise CheckError("rows are drawn more or less often than stated.")


def coverage(subject: SamplerUnderTest) -> None:
    """The experts' 95% intervals hold the truth in at least 90% of its samples, for every term."""

    def expert_fit(seed: int) -> Estimate:
        sample = subject.draw(subject.table(seed), seed)
        return solve(sample.labelled.gold.mean())

    check_coverage(expert_fit, BINARY.truth)


def check_sampler(sampler: Sampler) -> list[CheckResult]:
    subject = SamplerUnderTest(sampler)
    reason = sampler.unsupported(subject.table(0))
    if reason:
        return [CheckResult("applicability", "failed", f"It does not apply to the simulated study: it {reason}.")]
    return run_checks([determinism, size, probabilities, coverage], {"": subject}, {})

"""The checks for a sampler, on a simulated table with a binary outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasbench.bench.conformance.coverage import check_coverage
from debiasbench.bench.conformance.results import CheckError, CheckResult, run_checks
from debiasbench.bench.conformance.scenarios import BINARY
from debiasbench.bench.runner.draws import label
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.estimation.solving import solve
from debiasbench.core.records.sample import Sample

_ROWS, _EXPERTS, _DRAWS = 2_000, 400, 100


@dataclass(frozen=True)
class SamplerUnderTest:
    sampler: Sampler

    def table(self, seed: int) -> Sample:
        """Any column that the sampler asks for holds four groups."""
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
    if abs((mean := np.mean([draw.n_expert for draw in subject.draws])) - _EXPERTS) > 0.02 * _EXPERTS:
        raise CheckError(f"it labels {mean:,.0f} rows for {_EXPERTS:,}.")


def probabilities(subject: SamplerUnderTest) -> None:
    """Every row can be drawn, with the probability that is stated: its weight R/π is one on average."""
    stated = np.array([draw.probabilities for draw in subject.draws])
    if not ((stated > 0) & (stated <= 1)).all():
        raise CheckError("a probability lies outside (0, 1].")
    if subject.sampler.has_equal_probabilities and np.ptp(stated) > 1e-12:
        raise CheckError("they are declared equal, but are not.")
    surplus = np.array([draw.is_labelled for draw in subject.draws]) / stated - 1
    z = surplus.sum(axis=0) / np.sqrt(np.maximum((1 / stated - 1).sum(axis=0), 1e-12))  # one for each row
    if (z**2).mean() > 1.25 or abs(z.mean()) * np.sqrt(_ROWS) > 5:
        raise CheckError("rows are drawn more or less often than stated.")


def coverage(subject: SamplerUnderTest) -> None:
    """The experts' 95% intervals hold the truth in at least 90% of its samples, for every term."""
    check_coverage(lambda seed: solve(subject.draw(subject.table(seed), seed).labelled.gold.mean()), dict(BINARY.truth))


def check_sampler(sampler: Sampler) -> list[CheckResult]:
    subject = SamplerUnderTest(sampler)
    if reason := sampler.unsupported(subject.table(0)):
        return [CheckResult("applicability", "failed", f"It does not apply to the simulated study: it {reason}.")]
    return run_checks([determinism, size, probabilities, coverage], {"": subject}, {})

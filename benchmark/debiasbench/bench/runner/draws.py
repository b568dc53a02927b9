"""Where a case's tables come from, and how a sample is drawn from one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from debiasbench.bench.runner.reference import fit_reference
from debiasbench.bench.store.records import GridPoint
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.sampler import Sampler, choose
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample
from debiasbench.questions.studies import encode, study_of


@dataclass(frozen=True)
class TableSource:
    """A source of fully labelled tables. It gives the same one each time, unless its study redraws it."""

    sample: Sample

    def truth(self) -> Mapping[str, float] | None:
        """Return the terms to score and their true values, where these are known."""
        return study_of(self.sample.question).truth(self.sample)

    def full_fit(self) -> Estimate:
        """Return the fit with gold on every row."""
        return fit_reference(self.sample)

    def table(self, rng: np.random.Generator) -> Sample:
        """Return the fully labelled table for one repetition."""
        return study_of(self.sample.question).redraw(self.sample, rng)

    def draw(self, table: Sample, point: GridPoint, sampler: Sampler, rng: np.random.Generator) -> Sample:
        """Take N of the table's rows, and have the sampler choose the n whose gold is kept."""
        if point.n_total < table.n_total:
            rows = choose(table.n_total, point.n_total, rng)
            table = table.draw(rows, np.arange(point.n_total))
        return label(table, point.n_expert, sampler, rng)


@dataclass(frozen=True)
class SimulatedSource(TableSource):
    """Tables with known coefficients, made afresh for each repetition."""

    population: Population

    def truth(self) -> Mapping[str, float] | None:
        return self.population.truth

    def table(self, rng: np.random.Generator) -> Sample:
        if not self.population.regenerate:
            return self.sample
        fresh = replace(self.population, table=self.population.regenerate(rng))
        return encode(fresh, list(self.sample.groups))


def label(table: Sample, size: int, sampler: Sampler, rng: np.random.Generator) -> Sample:
    """Return a fully labelled table with only the gold that a sampler selects. The sampler sees no other."""

    def experts(rows: Ints) -> Sample:
        return table.draw(None, np.unique(rows))

    unlabelled = experts(np.arange(0))
    selection = sampler.select(unlabelled, size, rng, experts)
    return table.draw(None, selection.rows, selection.probabilities, selection.strata)

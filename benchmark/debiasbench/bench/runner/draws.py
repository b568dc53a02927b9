"""Drawing samples. Each draw has its own seed, so no number depends on what else is in the run."""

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
class Tables:
    """Where a data set's fully labelled tables come from. Unless its study redraws it, there is one fixed table."""

    sample: Sample

    def truth(self) -> Mapping[str, float] | None:
        """The terms to score and their true values, where these are known."""
        return study_of(self.sample.question).truth(self.sample)

    def reference(self) -> Estimate:
        return fit_reference(self.sample)

    def table(self, rng: np.random.Generator) -> Sample:
        """The fully labelled table for one repetition."""
        return study_of(self.sample.question).redraw(self.sample, rng)

    def draw(self, table: Sample, cell: GridPoint, sampler: Sampler, rng: np.random.Generator) -> Sample:
        """Take N of the table's rows, and have the sampler choose the n whose gold is kept."""
        if cell.n_total < table.n_total:
            table = table.draw(choose(table.n_total, cell.n_total, rng), np.arange(cell.n_total))
        return label(table, cell.n_expert, sampler, rng)


@dataclass(frozen=True)
class Simulated(Tables):
    """A table with known coefficients, made afresh for each repetition."""

    population: Population

    def truth(self) -> Mapping[str, float] | None:
        return self.population.truth

    def table(self, rng: np.random.Generator) -> Sample:
        if regenerate := self.population.regenerate:
            return encode(replace(self.population, table=regenerate(rng)), list(self.sample.groups))
        return self.sample


def label(table: Sample, size: int, sampler: Sampler, rng: np.random.Generator) -> Sample:
    """A fully labelled table with only the gold that a sampler selects. The sampler sees no other."""

    def experts(rows: Ints) -> Sample:
        return table.draw(None, np.unique(rows))

    selection = sampler.select(experts(np.arange(0)), size, rng, experts)
    return table.draw(None, selection.rows, selection.probabilities, selection.strata)

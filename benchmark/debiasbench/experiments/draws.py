"""Drawing samples. Each draw has its own seed, so no number depends on what else is in the run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from debiasbench.concepts.arrays import Ints
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.estimate import Estimate
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.trials import observed_effect, outcomes, reassigned
from debiasbench.errors import FitError
from debiasbench.estimation.active import PILOT_SHARE, second_wave
from debiasbench.estimation.reference import fit_reference
from debiasbench.experiments.grids import Cell

UNIFORM, ACTIVE = "uniform", "active"


def generator(*parts: int | str) -> np.random.Generator:
    """A generator seeded by whole numbers and names."""
    return np.random.default_rng([crc32(part.encode()) if isinstance(part, str) else part for part in parts])


@dataclass(frozen=True)
class Source:
    """Where a data set's fully labelled rows come from: one fixed table, whose own fit is the reference."""

    sample: Sample

    def truth(self) -> Mapping[str, float] | None:
        """The terms to score and their true values, where these are known."""
        return None

    def reference(self) -> Estimate:
        return fit_reference(self.sample)

    def table(self, rng: np.random.Generator) -> Sample:
        """The fully labelled table for one repetition."""
        return self.sample

    def draw(self, table: Sample, cell: Cell, rng: np.random.Generator) -> Sample:
        rows = None if cell.n_total == table.n_total else choose(table.n_total, cell.n_total, rng)
        return table.draw(rows, choose(cell.n_total, cell.n_expert, rng))


@dataclass(frozen=True)
class Simulated(Source):
    """A table with known coefficients, made afresh for each repetition."""

    population: Population

    def truth(self) -> Mapping[str, float] | None:
        return self.population.truth

    def table(self, rng: np.random.Generator) -> Sample:
        regenerate = self.population.regenerate
        return replace(self.population, table=regenerate(rng)).encode() if regenerate else self.sample


@dataclass(frozen=True)
class Rerandomised(Source):
    """A trial, assigned afresh for each repetition, with its observed effect as the truth."""

    def truth(self) -> Mapping[str, float]:
        assert self.sample.trial
        return {self.sample.design.terms[1]: observed_effect(outcomes(self.sample), self.sample.trial.treated)}

    def table(self, rng: np.random.Generator) -> Sample:
        assert self.sample.trial
        return reassigned(self.sample, rng.random(self.sample.n_total) < self.sample.trial.probability)


def draw_actively(table: Sample, cell: Cell, rng: np.random.Generator) -> Sample:
    """The rows of the uniform draw, labelled in two waves with the same expected number of expert labels."""
    whole = Source(table).draw(table, Cell(cell.n_total, cell.n_total), rng)
    pilot_size = round(PILOT_SHARE * cell.n_expert)
    pilot = whole.draw(None, choose(cell.n_total, pilot_size, rng))
    if cell.n_expert < cell.n_total:
        with suppress(FitError):  # a pilot too small to learn from is followed by a uniform wave
            more, probabilities = second_wave(pilot, cell.n_expert - pilot_size, rng)
            return whole.draw(None, np.union1d(pilot.expert_rows, more), probabilities)
    return whole.draw(None, choose(cell.n_total, cell.n_expert, rng))


def choose(among: int, size: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.choice(among, size, replace=False, shuffle=False))

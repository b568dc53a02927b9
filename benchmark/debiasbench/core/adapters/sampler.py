"""The adapter for a sampling design: which rows experts label, and with what probability."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.sample import Sample

Experts = Callable[[Ints], Sample]  # labels these rows, and returns the sample with their gold alone

_FOLDS = 5


@dataclass(frozen=True)
class Selection:
    """The rows that experts label, and how they were drawn."""

    rows: Ints  # in ascending order
    probabilities: Floats | None = None  # π for every row of the table; None if they are all equal
    strata: Ints | None = None  # every row's stratum, numbered from zero, if a fixed number was drawn from each


class Sampler(Adapter):
    """A sampler supplies `weights`, or `select` if it draws in a way of its own.

    Example:
        class Unsure(Sampler):
            name = "unsure"

            def weights(self, sample):
                return 1.2 - sample.annotation.confidence
    """

    kind = "sampler"
    has_equal_probabilities: ClassVar[bool] = False

    def weights(self, sample: Sample) -> Floats:
        """A positive number for each row, to which its probability is proportional. The sample holds no gold."""
        return np.ones(sample.n_total)

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        """Draw `size` rows, or that many on average. A sampler with a pilot has it labelled by `experts`."""
        weights = np.asarray(self.weights(sample), dtype=float)
        if weights.shape != (sample.n_total,) or not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError("weights() must give every row a positive number")
        probabilities = capped(weights, np.ones(sample.n_total), size / sample.n_total)
        return Selection(systematic(np.arange(sample.n_total), probabilities, rng), probabilities)

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        """The sample's expert rows and about `size` more, with each row's probability over all rounds.

        By default a round is a fresh draw from the whole table, which may hit rows that are labelled already.
        `folds` splits the rows in the same way in every round, for a sampler that learns from earlier labels.
        """
        total, held = sample.n_total, sample.probabilities

        def experts(rows: Ints) -> Sample:
            raise InputError(f"The sampler {self.name!r} needs a pilot within its draw, so it suits benchmarks only.")

        def fresh(count: int) -> tuple[Selection, Floats]:
            drawn = self.select(sample.draw(None, np.arange(0)), count, rng, experts)
            return drawn, np.full(total, count / total) if drawn.probabilities is None else drawn.probabilities

        drawn, chances = fresh(size)
        if not sample.n_expert:
            return drawn
        drawn, chances = fresh(min(total, round(size * size / max(float(chances @ (1 - held)), 1e-9))))
        rows, strata = np.union1d(sample.expert_rows, drawn.rows), drawn.strata
        if strata is not None and sample.strata is not None and _are_same_groups(strata, sample.strata):
            return Selection(rows, stratum_shares(rows, strata), strata)
        return Selection(rows, held + (1 - held) * chances)

    def unsupported(self, sample: Sample) -> str | None:
        """Why the sampler does not apply to samples like this one, if it does not."""
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that it reads from `sample.groups`."""
        return ()


def choose(among: int, size: int, rng: np.random.Generator) -> Ints:
    """A simple random sample of `size` positions, in ascending order."""
    return np.sort(rng.choice(among, size, replace=False, shuffle=False))


def _are_same_groups(first: Ints, second: Ints) -> bool:
    return len(np.unique(first * (second.max() + 1) + second)) == first.max() + 1 == second.max() + 1


def fixed_folds(sample: Sample, keys: Ints | None = None) -> Ints:
    """Folds for `next_round` that keep clusters whole. They follow the rows' `keys`, or else their order."""
    keys = np.arange(sample.n_total) if keys is None else keys
    units = sample.fold_units
    if units is None:
        return keys % _FOLDS
    least = np.full(units.max() + 1, keys.max())
    np.minimum.at(least, units, keys)
    return np.argsort(np.argsort(least, kind="stable"))[units] % _FOLDS


def stratum_shares(rows: Ints, strata: Ints) -> Floats:
    """For each row of the table, the share of its stratum that is among `rows`."""
    sizes = np.bincount(strata)
    return np.bincount(strata[rows], minlength=len(sizes))[strata] / sizes[strata]


def systematic(rows: Ints, probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Draw from these rows in a random order. That keeps each probability, and the count within one of their sum."""
    candidates = rng.permutation(rows)
    marks = np.floor(np.append(0, probabilities[candidates].cumsum()) + rng.random())
    return np.sort(candidates[np.diff(marks) > 0])


def capped(weights: Floats, available: Floats, rate: float) -> Floats:
    """Probabilities in proportion to the weights but at most one, which average `rate` on the available rows."""
    is_certain = np.zeros(len(weights), dtype=bool)
    while True:
        mass = (weights * available)[~is_certain].sum()
        scale = (rate * available.sum() - available[is_certain].sum()) / mass if mass > 0 else 0.0
        if not (exceeds := ~is_certain & (scale * weights >= 1)).any():
            return np.where(is_certain, 1, scale * weights)
        is_certain |= exceeds

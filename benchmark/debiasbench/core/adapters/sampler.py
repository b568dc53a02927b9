"""The adapter for a sampler: which rows experts label, and with what probability."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.sample import Sample

Experts = Callable[[Ints], Sample]  # It labels these rows, and returns the sample with their gold alone.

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
    uses_costs: ClassVar[bool] = False  # whether it reads `sample.costs`

    def weights(self, sample: Sample) -> Floats:
        """A positive number for each row, to which its probability is proportional. The sample holds no gold."""
        return np.ones(sample.n_total)

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        """Draw `size` rows, or that many on average. A sampler with a pilot has it labelled by `experts`."""
        weights = np.asarray(self.weights(sample), dtype=float)
        if weights.shape != (sample.n_total,) or not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError("weights() must give every row a positive number")
        probabilities = inclusion_probabilities(weights, size / sample.n_total)
        return Selection(systematic(np.arange(sample.n_total), probabilities, rng), probabilities)

    def next_round(self, sample: Sample, size: int, rng: np.random.Generator, folds: Ints) -> Selection:
        """The sample's expert rows and about `size` more, with each row's probability over all rounds.

        By default a round is a fresh draw from the whole table, with chances q. A row's π then becomes π + (1 − π) q.
        `folds` splits the rows in the same way in every round, for a sampler that learns from earlier labels.
        """
        total, earlier = sample.n_total, sample.probabilities
        unlabelled = sample.draw(None, np.arange(0))

        def experts(rows: Ints) -> Sample:
            raise InputError(f"The sampler {self.name!r} needs a pilot within its draw, so it suits benchmarks only.")

        def fresh_draw(count: int) -> tuple[Selection, Floats]:
            drawn = self.select(unlabelled, count, rng, experts)
            return drawn, np.full(total, count / total) if drawn.probabilities is None else drawn.probabilities

        drawn, chances = fresh_draw(size)
        if not sample.n_expert:
            return drawn

        # Some of the draw hits rows that are labelled already, so it is made again, and that much larger.
        new_rows = max(float(chances @ (1 - earlier)), 1e-9)
        drawn, chances = fresh_draw(min(total, round(size * size / new_rows)))
        rows = np.union1d(sample.expert_rows, drawn.rows)
        if drawn.strata is not None and sample.strata is not None and _are_same_groups(drawn.strata, sample.strata):
            return Selection(rows, stratum_shares(rows, drawn.strata), drawn.strata)
        return Selection(rows, earlier + (1 - earlier) * chances)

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


def systematic(rows: Ints, probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Systematic sampling in a random order, which keeps each probability, and the count within one of their sum.

    The rows' probabilities are laid end to end from a random start. A row is drawn if its part holds a whole number.
    """
    candidates = rng.permutation(rows)
    boundaries = np.append(0, probabilities[candidates].cumsum()) + rng.random()
    is_drawn = np.diff(np.floor(boundaries)) > 0
    return np.sort(candidates[is_drawn])


def inclusion_probabilities(weights: Floats, rate: float, sizes: Ints | None = None) -> Floats:
    """π = min(c · weight, 1), with the c at which the share `rate` of all rows is drawn on average.

    Each weight is of one row, or else of a group with as many rows as `sizes` says.
    """
    rows = np.ones(len(weights)) if sizes is None else sizes
    is_certain = np.zeros(len(weights), dtype=bool)
    while True:
        left_to_draw = rate * rows.sum() - rows[is_certain].sum()
        weight_left = (weights * rows)[~is_certain].sum()
        scale = left_to_draw / weight_left if weight_left > 0 else 0.0
        exceeds = ~is_certain & (scale * weights >= 1)
        if not exceeds.any():
            return np.where(is_certain, 1, scale * weights)
        is_certain |= exceeds


def stratum_shares(rows: Ints, strata: Ints) -> Floats:
    """For each row of the table, the share of its stratum that is among `rows`."""
    sizes = np.bincount(strata)
    counts = np.bincount(strata[rows], minlength=len(sizes))
    return counts[strata] / sizes[strata]


def fixed_folds(sample: Sample, keys: Ints | None = None) -> Ints:
    """Folds for `next_round` that keep clusters whole. They follow the rows' `keys`, or else their order."""
    keys = np.arange(sample.n_total) if keys is None else keys
    units = sample.fold_units
    if units is None:
        return keys % _FOLDS
    least_keys = np.full(units.max() + 1, keys.max())
    np.minimum.at(least_keys, units, keys)
    ranks = np.argsort(np.argsort(least_keys, kind="stable"))
    return ranks[units] % _FOLDS


def _are_same_groups(first: Ints, second: Ints) -> bool:
    combinations = np.unique(first * (second.max() + 1) + second)
    return len(combinations) == first.max() + 1 == second.max() + 1

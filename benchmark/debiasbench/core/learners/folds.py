"""Splitting rows into folds, so that each can be predicted from the others."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Ints
from debiasbench.core.records.sample import Sample


class Folds:
    """Folds that keep units whole, and that hold equal numbers of the units with a label.

    Args:
        units: Each row's unit, such as its cluster, numbered from zero; or the number of rows, if each is a unit.
        labelled_rows: The positions of the rows that have a label.
        count: How many folds to make. There are fewer if fewer units have a label.
    """

    def __init__(self, units: Ints | int, labelled_rows: Ints, count: int) -> None:
        self.units = None if isinstance(units, int) else units
        self.n_units = units if isinstance(units, int) else int(units.max()) + 1
        self.labelled = labelled_rows if self.units is None else np.unique(self.units[labelled_rows])
        self.count = min(count, len(self.labelled))

    @classmethod
    def of(cls, sample: Sample, count: int) -> Self:
        return cls(sample.n_total if sample.fold_units is None else sample.fold_units, sample.expert_rows, count)

    def draw(self, splits: int, rng: np.random.Generator) -> NDArray[np.uint16]:
        """Each row's fold in several random splits, as (splits, rows)."""
        if self.count < 2:
            raise FitError("cross-fitting needs expert labels on at least two rows or clusters")
        fold = rng.integers(self.count, size=(splits, self.n_units), dtype=np.uint16)
        fold[:, self.labelled] = rng.permuted(np.broadcast_to(self._dealt, (splits, len(self.labelled))), axis=1)
        return fold if self.units is None else fold[:, self.units]

    def in_turn(self) -> Ints:
        """Each row's fold when the labelled units are dealt out in order. Other units are in none, and get −1."""
        fold = np.full(self.n_units, -1)
        fold[self.labelled] = self._dealt
        return fold if self.units is None else fold[self.units]

    @property
    def _dealt(self) -> Ints:
        return np.arange(len(self.labelled)) % self.count

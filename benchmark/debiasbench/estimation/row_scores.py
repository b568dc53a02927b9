"""Rows' scores at one θ, made from residuals a piece at a time: whole, they outgrow the design matrix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from debiasbench.concepts.arrays import Floats, add_at, put, row_blocks
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.scores import Part


@dataclass(slots=True)
class RowScores:
    """They cover the expert rows alone, unless a part is on all rows."""

    sample: Sample
    residuals: list[tuple[Part, Floats]]  # the parts on all rows come first

    @property
    def rows(self) -> int:
        return self.residuals[0][1].shape[-1]

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        experts, size = self.sample.expert_rows, len(self.sample.design.terms)
        for rows in row_blocks(size, self.rows):
            total: Floats | None = None
            for part, residuals in self.residuals:
                is_sparse = residuals.shape[-1] < self.rows
                own = slice(*experts.searchsorted([rows.start, rows.stop])) if is_sparse else rows
                products = residuals[..., None, own] * part.matrix.values[:, own]
                scores = part.mix(products.reshape(*products.shape[:-3], size, products.shape[-1]))
                if total is None:
                    total = scores
                else:
                    total = add_at(total, experts[own] - rows.start, scores) if is_sparse else total + scores
            assert total is not None
            yield rows, total

    def columns(self, factor: Floats | None = None) -> Floats:
        """One for each row that they cover, multiplied by a matrix if one is given."""
        columns = None
        for rows, scores in self.pieces():
            piece = scores if factor is None else factor @ scores
            if piece.shape[-1] == self.rows:
                return piece
            columns = np.empty((*piece.shape[:-1], self.rows)) if columns is None else columns
            columns[..., rows] = piece
        assert columns is not None
        return columns

    def table_columns(self, factor: Floats | None = None) -> Floats:
        """The same for every row of the table."""
        columns = self.columns(factor)
        if self.rows == self.sample.n_total:
            return columns
        return put(np.zeros((*columns.shape[:-1], self.sample.n_total)), self.sample.expert_rows, columns)

    def products(self, other: "RowScores", groups: Floats) -> Floats:
        """Σ s t′, with the scores centred within the groups of rows that the lines of `groups` mark."""
        products = own_sums = other_sums = np.zeros(())
        others = None if other is self else other.pieces()
        for rows, own in self.pieces():
            theirs = own if others is None else next(others)[1]
            products = products + own @ theirs.mT
            own_sums, other_sums = own_sums + own @ groups[:, rows].T, other_sums + theirs @ groups[:, rows].T
        return products - own_sums / groups.sum(axis=1) @ other_sums.mT

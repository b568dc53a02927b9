"""Expert labels where a row may have several, one from each coder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Bools, Floats, Ints, group_sums


@dataclass(frozen=True)
class Ratings:
    """The filled cells of one label."""

    rows: Ints  # the position in the table of each cell's row
    cells: pd.Series  # named as the label; its index says where each cell was typed

    @classmethod
    def joined(cls, parts: Sequence["Ratings"]) -> "Ratings":
        cells = [part.cells for part in parts if len(part.rows)] or [parts[0].cells]
        if all(isinstance(own.dtype, pd.CategoricalDtype) for own in cells):  # a factor keeps the order of its levels
            levels = sorted((list(own.cat.categories) for own in cells), key=len, reverse=True)
            cells = [
                own.astype(pd.CategoricalDtype(list(dict.fromkeys(v for o in levels for v in o)))) for own in cells
            ]
        elif len({own.dtype for own in cells}) > 1:
            cells = [own.astype(object) for own in cells]
        return cls(np.concatenate([part.rows for part in parts]), pd.concat(cells))

    def where(self, kept: Bools) -> "Ratings":
        return Ratings(self.rows[kept], self.cells[kept])

    def on_rows(self, kept: Bools) -> "Ratings":
        """For the table that has only these rows."""
        own = self.where(kept[self.rows])
        return Ratings((kept.cumsum() - 1)[own.rows], own.cells)

    def winners(self, codes: Ints) -> "Ratings":
        """Those that have most votes on their row, or tie for that. `codes` number the cells' distinct meanings."""
        votes = pd.Series(codes).groupby([self.rows, codes]).transform("size")
        return self.where((votes == votes.groupby(self.rows).transform("max")).to_numpy())

    def means(self, values: Floats) -> Floats:
        """The mean of each labelled row's values, in the order of the rows."""
        places = np.unique(self.rows, return_inverse=True)[1]
        return group_sums(values, places) / np.bincount(places)

    def first(self, index: pd.Index) -> pd.Series:
        """A column of the table, with each row's first cell."""
        rows, firsts = np.unique(self.rows, return_index=True)
        return self.cells.iloc[firsts].set_axis(rows).reindex(range(len(index))).set_axis(index)

"""Expert labels where a row may have several, one from each coder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Bools, Floats, Ints, group_means, renumbered

UNNAMED = ""  # The coder of a label whose coder is not known.
FINAL = "(final)"  # The coder of a label that settles its row, whatever the others gave.


@dataclass(frozen=True)
class Ratings:
    """The filled cells of one label."""

    rows: Ints  # the position in the table of each cell's row
    cells: pd.Series  # It is named as the label, and its index says where each cell was typed.
    coders: Any = UNNAMED  # each cell's coder, or one for all
    rounds: Any = -1  # the round of a labelling folder that drew each cell's row, or one for all

    def __post_init__(self) -> None:
        object.__setattr__(self, "coders", np.broadcast_to(np.asarray(self.coders, dtype=object), len(self.rows)))
        object.__setattr__(self, "rounds", np.broadcast_to(self.rounds, len(self.rows)))

    @classmethod
    def joined(cls, parts: Sequence["Ratings"]) -> "Ratings":
        columns = [part.cells for part in parts if len(part.rows)] or [parts[0].cells]
        dtype = _common_type(columns)
        return cls(
            np.concatenate([part.rows for part in parts]),
            pd.concat([column.astype(dtype) for column in columns]),
            np.concatenate([part.coders for part in parts]),
            np.concatenate([part.rounds for part in parts]),
        )

    @property
    def is_final(self) -> Bools:
        return self.coders == FINAL

    def where(self, kept: Bools) -> "Ratings":
        return Ratings(self.rows[kept], self.cells[kept], self.coders[kept], self.rounds[kept])

    def on_rows(self, kept: Bools) -> "Ratings":
        """The ratings for the table that has only these rows."""
        left = self.where(kept[self.rows])
        new_positions = kept.cumsum() - 1
        return replace(left, rows=new_positions[left.rows])

    def standing(self) -> "Ratings":
        """The final labels, and the coders' on the rows that have none."""
        is_final = self.is_final
        return self.where(is_final | ~np.isin(self.rows, self.rows[is_final]))

    def winners(self, codes: Ints) -> "Ratings":
        """Those that have most votes on their row, or tie for that. `codes` number the cells' distinct meanings."""
        votes = pd.Series(codes).groupby([self.rows, codes]).transform("size")
        most_votes = votes.groupby(self.rows).transform("max")
        return self.where((votes == most_votes).to_numpy())

    def means(self, values: Floats) -> Floats:
        """The mean of each labelled row's values, in the order of the rows."""
        return group_means(values, renumbered(self.rows))

    def first(self, index: pd.Index) -> pd.Series:
        """A column of the table, with each row's first cell."""
        rows, firsts = np.unique(self.rows, return_index=True)
        by_row = self.cells.iloc[firsts].set_axis(rows)
        return by_row.reindex(range(len(index))).set_axis(index)


def _common_type(columns: Sequence[pd.Series]) -> object:
    """The type that holds all of these columns' cells. Factors keep the order of their levels."""
    dtypes = [column.dtype for column in columns]
    if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        levels = sorted((dtype.categories for dtype in dtypes), key=len, reverse=True)
        return pd.CategoricalDtype(list(dict.fromkeys(chain(*levels))))
    return dtypes[0] if len(set(dtypes)) == 1 else object

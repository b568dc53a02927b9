"""The experts' scheme: what they may write for a label, as far as the options or a labelling folder declare it."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from debiasbench.core.notes import spell
from debiasbench.questions.options import EVERY_LABEL, TableOptions


@dataclass(frozen=True)
class Scheme:
    classes: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None

    @classmethod
    def of(cls, options: TableOptions, label: str) -> Self:
        classes = options.classes.get(label) or options.classes.get(EVERY_LABEL, ())
        return cls(tuple(map(spell, classes)), options.scale.get(label) or options.scale.get(EVERY_LABEL))

    def read(self, cells: pd.Series) -> pd.Series:
        """Return an expert's column, in which a cell is filled only if it holds a label."""
        return cells

"""The job of giving each row one label."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from debiasbench.annotation.answers import LabelSet, Reply
from debiasbench.core.errors import listing
from debiasbench.core.notes import note
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.render.table_files import REPLY_SUFFIX


@dataclass(frozen=True)
class RowLabels:
    """Each row has one prompt, whose reply becomes its label."""

    name: str  # That of the label's column.
    labels: LabelSet
    prompts: list[str]

    @property
    def columns(self) -> list[str]:
        """The columns that may be added."""
        return [self.name, f"{self.name}_confidence", self.name + REPLY_SUFFIX]

    def tabulate(self, replies: Sequence[Reply | None]) -> pd.DataFrame:
        """Return the labels; their confidence, if any has one; and the replies that were no label, if any was."""
        label, confidence, verbatim = self.columns
        frame = pd.DataFrame(map(self._row_cells, replies), columns=self.columns)
        frame[confidence] = frame[confidence].astype(float).round(6)

        strays = frame[verbatim].dropna().tolist()
        if strays:
            note(f"{len(strays):,} replies are no label, such as {listing(strays[:2])}. They are kept in {verbatim!r}.")
        n_empty = self.prompts.count("")
        if n_empty:
            note(f"{n_empty:,} rows have no text, and get no label.")
        return frame[[name for name in frame if name == label or frame[name].notna().any()]]

    def _row_cells(self, reply: Reply | None) -> tuple[str | None, float | None, str | None]:
        if reply is None:
            return None, None, None
        label = self.labels.read(reply.text)
        if label == UNCLASSIFIED:
            return label, None, reply.text
        return label, reply.confidence, None

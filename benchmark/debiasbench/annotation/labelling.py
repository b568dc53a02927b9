"""One label for each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.annotation.answers import LabelSet, Reply
from debiasbench.core.errors import listing
from debiasbench.core.notes import note
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.render.table_files import REPLY_SUFFIX


@dataclass(frozen=True)
class Labelling:
    name: str
    labels: LabelSet
    prompts: list[str]

    @property
    def columns(self) -> list[str]:
        return [self.name, f"{self.name}_confidence", self.name + REPLY_SUFFIX]

    def tabulate(self, replies: Sequence[Reply | None]) -> pd.DataFrame:
        """The label; its confidence, if any row has one; and the replies that were no label, if any was."""
        label, confidence, verbatim = self.columns
        frame = pd.DataFrame(map(self._cells, replies), columns=self.columns).astype({confidence: float})
        frame[confidence] = frame[confidence].round(6)
        if strays := frame[verbatim].dropna().tolist():
            note(f"{len(strays):,} replies are no label, such as {listing(strays[:2])}. They are kept in {verbatim!r}.")
        if empty := self.prompts.count(""):
            note(f"{empty:,} rows have no text, and get no label.")
        return frame[[name for name in frame if name == label or frame[name].notna().any()]]

    def _cells(self, reply: Reply | None) -> tuple[str | None, float | None, str | None]:
        if reply is None:
            return None, np.nan, None
        if (label := self.labels.read(reply.text)) == UNCLASSIFIED:
            return label, np.nan, reply.text
        return label, reply.confidence, None

"""`plan --resolve` and `plan --same-rows`: sheets for rows that are drawn already."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from debiasbench.analysis.options import PlanOptions
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.labelling.new_round import SheetWriter
from debiasbench.questions.table_to_label import TableToLabel
from debiasbench.render.blocks import Row, Section, Table, Text, count
from debiasbench.render.report import Report


@dataclass(frozen=True, repr=False)
class Sheets(Report):
    """The sheets that were written."""

    sheets: dict[Path, int]  # Each with its number of rows.

    @property
    def sheet(self) -> Path | None:
        """The first of them."""
        return next(iter(self.sheets), None)

    def to_frame(self) -> pd.DataFrame:
        """Each sheet's path and number of rows."""
        return pd.DataFrame({"sheet": list(map(str, self.sheets)), "n_rows": list(self.sheets.values())})

    @property
    def results(self) -> list[Section]:
        if not self.sheets:
            return [Section("", [Text("No disagreement between coders is left to settle, so no sheet is written.")])]
        rows = [Row([str(path), count(n_rows)]) for path, n_rows in self.sheets.items()]
        return [Section("", [Table("Sheets to fill in", ["Sheet", "Rows"], rows)])]

    def plot(self, path: str | Path) -> None:
        note(f"{path} is not written: --resolve and --same-rows project nothing.")


class _TableWithNewLabels(TableToLabel):
    @cached_property
    def folder(self) -> LabellingFolder | None:
        folder = super().folder
        return folder and replace(folder, takes_new_labels=True)


def write_sheets(options: PlanOptions, registry: Registry) -> Sheets:
    table = (_TableWithNewLabels if options.same_rows else TableToLabel).of(options.data, options)
    if not (table.folder and table.folder.record):
        raise InputError(f"{options.labelling} has no round yet. Check the path, or draw one with plan --select.")
    writer = SheetWriter(table.load(registry, options.show), options, options.show, options.overlap, options.seed)
    return Sheets(writer.same_rows() if options.same_rows else writer.disagreements())

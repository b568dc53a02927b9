"""The result of `shares`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.analysis.corrected import Corrected
from debiasbench.analysis.facts import describe_errors
from debiasbench.analysis.layout import as_block, in_columns, to_decimals
from debiasbench.core.errors import listing
from debiasbench.questions.quantities.breakdown import Groups
from debiasbench.render.blocks import BLANK, Row, Section, Table, Value, count, describe_level

COLUMNS = ["method", "annotator", "class", "group", "n_rows", "n_expert", "estimate", "std_error", "ci_low", "ci_high"]

_FEWEST_POINTS = 4  # With fewer groups than this, no line is drawn over time.
_RARE = 0.02  # A class whose intervals mostly stay under this share gets a second decimal.


@dataclass(frozen=True, repr=False)
class Shares(Corrected):
    """Each class's share in each group, and any differences between groups, by several methods."""

    groups: Groups
    by: Sequence[str]

    _shows_coding = False

    @property
    def _label(self) -> str:
        return self.sample.design.outcome.labels[0]

    @property
    def title(self) -> str:
        return f"Shares of {self._label} by {' and '.join(self.by)}" if self.by else f"Shares of {self._label}"

    @property
    def _model(self) -> str:
        within = f", within each value of {listing(self.by)}" if self.by else ""
        return f"the share of each class of {self._label!r}{within}{describe_errors(self.sample)}."

    @property
    def _estimand(self) -> str:
        return f"We estimated {self._model}"

    @property
    def results(self) -> list[Section]:
        records = self._shown(self.records)
        columns = list(records["column"].unique())
        head = ["Class", "Group", "Rows", "Expert labels", *columns]
        level = describe_level(self.alpha)
        is_share = records["group"].isin(self.groups.names)

        footer = [Row([row.cells[0], "", BLANK, BLANK, *row.cells[1:]]) for row in self._sample_rows(records)]
        rows = self._class_rows(records[is_share], columns) + as_block(footer)
        tables = [Table(self.title, head, rows, f"In percent, with {level}.{self._advice}")]
        if not is_share.all():
            rows = self._class_rows(records[~is_share], columns)
            tables.append(Table("Differences between groups", head, rows, f"In percentage points, with {level}."))
        return [Section("", [table.without_blank_columns() for table in tables])]

    def _class_rows(self, records: pd.DataFrame, columns: list[str]) -> list[Row]:
        """Lay out a row for each class, or with groups a block for each class and a row for each group."""
        order = {group: place for place, group in enumerate(self.groups.names)}
        rows = []
        for name, of_class in records.groupby("class", sort=False):
            reach = of_class[["ci_low", "ci_high"]].abs().max(axis="columns")
            decimals = 2 if reach.median() < _RARE else 1
            by_group = sorted(of_class.groupby("group", sort=False), key=lambda group: order.get(group[0], 0))
            for place, (group, of_group) in enumerate(by_group):
                names: list[str | Value] = ["" if place else str(name), "", BLANK, BLANK]
                if self.by:
                    names[1:] = [str(group), count(of_group["n_rows"].iloc[0]), count(of_group["n_expert"].iloc[0])]
                cells = in_columns(_percent_cells(of_group, decimals), columns)
                rows.append(Row([*names, *cells], starts_block=bool(self.by) and place == 0))
        return rows

    def _figure(self, kind: str) -> bytes:
        from debiasbench.analysis.fits_plot import draw_fits
        from debiasbench.analysis.shares.plot import draw_over_time

        records = self._shown(self.records)
        records = records[records["group"].isin(self.groups.names)]
        title = f"{self.title}{self._where}, with {describe_level(self.alpha)}"
        if not self.by:
            return draw_fits(records.assign(term=records["class"]), title, "percent", kind)

        classes = records["class"].unique()
        if len(classes) == 2:  # One class is the other's mirror image.
            records = records[records["class"] == classes[1]]
            title = title.replace(f"Shares of {self._label}", f"Share with {self._label} = {classes[1]}", 1)
        if self.groups.places and len(self.groups.places) >= _FEWEST_POINTS:
            places = dict(zip(self.groups.names, self.groups.places, strict=True))
            records = records.assign(place=records["group"].map(places))
            return draw_over_time(records, title, self.reported.method.title, kind)
        terms = records["class"] + ": " + records["group"] if len(classes) > 2 else records["group"]
        return draw_fits(records.assign(term=terms), title, "percent", kind)


def _percent_cells(records: pd.DataFrame, decimals: int) -> dict[str, Value]:
    """Return each column's share in percent, with its interval if it has one."""
    cells = {}
    for record in records.itertuples():
        share, low, high = (to_decimals(100 * x, decimals) for x in (record.estimate, record.ci_low, record.ci_high))
        text = share if np.isnan(record.ci_low) else f"{share} [{low}, {high}]"
        cells[record.column] = Value(text, record.estimate)
    return cells

"""The result of `shares`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.analysis.corrected import Corrected
from debiasbench.analysis.facts import describe_errors
from debiasbench.analysis.layout import BLANK, rounded, sample_rows, with_column_titles
from debiasbench.core.errors import listing
from debiasbench.questions.quantities.breakdown import Groups
from debiasbench.render.blocks import Row, Section, Table, Value, count

COLUMNS = ["method", "annotator", "class", "group", "n_rows", "n_expert", "estimate", "std_error", "ci_low", "ci_high"]

_FEWEST_POINTS = 4  # for a line over time


@dataclass(frozen=True, repr=False)
class Shares(Corrected):
    groups: Groups
    by: Sequence[str]

    @property
    def title(self) -> str:
        return f"Shares of {self.sample.question.labels[0]}" + f" by {' and '.join(self.by)}" * bool(self.by)

    @property
    def _estimand(self) -> str:
        return f"We estimated {self._model[0]}"

    @property
    def _model(self) -> tuple[str, bool]:
        groups = f", within each value of {listing(self.by)}" * bool(self.by)
        return (
            f"the share of each class of {self.sample.question.labels[0]!r}{groups}{describe_errors(self.sample)}.",
            False,
        )

    @property
    def results(self) -> list[Section]:
        records = with_column_titles(self._shown)
        is_share, fits = records["group"].isin(self.groups.names), records.drop_duplicates("column")
        columns, uses_gold = list(fits["column"]), {fit.method.title: fit.method.uses_gold for fit in self.fits}
        footer = sample_rows([self.sample] * len(columns), list(fits["annotator"]), list(fits["method"].map(uses_gold)))
        rows = self._rows(records[is_share], columns)
        rows += [Row([row.cells[0], "", BLANK, BLANK, *row.cells[1:]], starts_block=row.starts_block) for row in footer]
        head = ["Class", "Group", "Rows", "Expert labels", *columns]
        tables = [Table(self.title, head, rows, f"In percent, with {self._level}.{self._advice}")]
        if not is_share.all():
            caption = f"In percentage points, with {self._level}."
            tables.append(Table("Differences between groups", head, self._rows(records[~is_share], columns), caption))
        return [Section("", [table.without_blank_columns() for table in tables])]

    def _rows(self, records: pd.DataFrame, columns: list[str]) -> list[Row]:
        """Shares under one percent get a second decimal."""
        rows, order = [], {name: i for i, name in enumerate(self.groups.names)}
        for name, of_class in records.groupby("class", sort=False):
            digits = 1 + bool(of_class[["ci_low", "ci_high"]].abs().max(axis="columns").median() < 0.02)
            by_group = sorted(of_class.groupby("group", sort=False), key=lambda pair: order.get(pair[0], 0))
            for i, (group, own) in enumerate(by_group):
                cells = {}
                for r in own.itertuples():
                    value, low, high = (rounded(100 * x, digits) for x in (r.estimate, r.ci_low, r.ci_high))
                    cells[r.column] = Value(value if np.isnan(r.ci_low) else f"{value} [{low}, {high}]", r.estimate)
                sizes = [count(own[key].iloc[0]) if self.by else BLANK for key in ("n_rows", "n_expert")]
                names = ["" if i else str(name), str(group) if self.by else ""]
                rows.append(
                    Row([*names, *sizes, *(cells.get(c, BLANK) for c in columns)], starts_block=bool(self.by and not i))
                )
        return rows

    def _figure(self, kind: str) -> bytes:
        from debiasbench.analysis.shares.plot import over_time
        from debiasbench.render.forest_plot import forest

        records, title = with_column_titles(self._shown), f"{self.title}, with {self._level}"
        records = records[records["group"].isin(self.groups.names)]
        classes = list(records["class"].unique())
        if len(classes) == 2 and self.by:  # one is the other's mirror image
            records, label = records[records["class"] == classes[1]], self.sample.question.labels[0]
            title = title.replace(f"Shares of {label}", f"Share with {label} = {classes[1]}", 1)
        if self.groups.places and len(self.groups.places) >= _FEWEST_POINTS:
            places = dict(zip(self.groups.names, self.groups.places, strict=True))
            return over_time(
                records.assign(place=records["group"].map(places)), title, self.reported.method.title, kind
            )
        terms = records["class"] + ": " + records["group"] if len(classes) > 2 else records["group"]
        return forest(records.assign(term=terms if self.by else records["class"]), title, None, kind, is_share=True)

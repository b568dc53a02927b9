"""Shares along time or another number, with one panel for each class."""

from math import ceil
from textwrap import fill

import pandas as pd

from debiasbench.core.defaults import UNCORRECTED
from debiasbench.render.plotting import export, figure, legend, palette, panel_grid, percent_ticks


def draw_over_time(records: pd.DataFrame, title: str, method: str, kind: str) -> bytes:
    """Draw one method's shares with their band, and the uncorrected ones, against each group's `place`."""
    records = records[records["method"].isin([method, UNCORRECTED])].dropna(subset="place")
    first_annotator = records.groupby("method")["annotator"].transform("first")
    records = records[records["annotator"] == first_annotator]
    colours = palette(records["method"])
    classes = records.groupby("class", sort=False)
    across = 2 if len(classes) == 4 else min(len(classes), 3)

    groups = records.drop_duplicates("group").sort_values("place")
    most_ticks = 8 if across == 1 else 4
    ticks = groups[:: ceil(len(groups) / most_ticks)]

    with figure(max(7.5, 3.3 * across), 1.6 + 2.3 * ceil(len(classes) / across), fill(title, 80)) as fig:
        grid = panel_grid(fig, len(classes), across)
        for axes, (name, of_class) in zip(grid, classes, strict=True):
            for line, shares in of_class.groupby("method"):
                shares = shares.set_index("place").reindex(groups["place"])  # A group with no estimate leaves a gap.
                colour = colours[line]
                axes.plot(shares["estimate"], "o-" if line == method else "--", color=colour, markersize=3.5)
                if line == method:
                    axes.fill_between(shares.index, shares["ci_low"], shares["ci_high"], color=colour, alpha=0.18, lw=0)
            axes.set_title(fill(name, 36) if len(classes) > 1 else "")
            axes.set_xticks(ticks["place"], ticks["group"])
        grid[0].set_ylim(bottom=0)
        percent_ticks(grid[0].yaxis)
        legend(fig, colours)
        return export(fig, kind)

"""Shares along time or another number: one panel for each class."""

from math import ceil
from textwrap import fill

import numpy as np
import pandas as pd

from debiasbench.core.defaults import UNCORRECTED
from debiasbench.render.plotting import as_percent, figure, legend, palette, render


def over_time(records: pd.DataFrame, title: str, method: str, kind: str) -> bytes:
    """One method's shares with their band, and the uncorrected ones. `records` have each group's `place`."""
    records = records[records["method"].isin([method, UNCORRECTED])].dropna(subset="place")
    records = records[records["annotator"] == records.groupby("method")["annotator"].transform("first")]
    classes, colours = records["class"].unique(), palette(records["method"].unique())
    groups = records.drop_duplicates("group").sort_values("place")
    across = min(len(classes), 2 if len(classes) == 4 else 3)
    down = ceil(len(classes) / across)
    ticks = groups[:: ceil(len(groups) / (8 if across == 1 else 4))]
    with figure(max(7.5, 3.3 * across), 1.6 + 2.3 * down) as fig:
        grid = fig.subplots(down, across, sharey=True, squeeze=False).ravel()
        for name, axes in zip(classes, grid, strict=False):
            for line, own in records[records["class"] == name].groupby("method"):
                own = own.set_index("place").reindex(groups["place"])  # a group with no estimate leaves a gap
                style = "o-" if line == method else "--"
                axes.plot(own.index, own["estimate"], style, color=colours[str(line)], markersize=3.5)
                if line == method:
                    ends = np.asarray(own[["ci_low", "ci_high"]], dtype=float).T
                    axes.fill_between(own.index, *ends, color=colours[method], alpha=0.18, linewidth=0)
            axes.set_title(fill(name, 36) if len(classes) > 1 else "")
            axes.set_xticks(ticks["place"], ticks["group"])
        for axes in grid[len(classes) :]:
            axes.set_visible(False)
        grid[0].set_ylim(bottom=0)
        grid[0].yaxis.set_major_formatter(as_percent)
        fig.suptitle(fill(title, 80), fontweight="bold")
        legend(fig, colours)
        return render(fig, kind)
